package admin

import (
	"crypto/rand"
	"net/http"
	"slices"

	"github.com/ringonce/ringonce/internal/admin/api"
	"github.com/ringonce/ringonce/internal/admin/peer"
	"github.com/ringonce/ringonce/internal/kafka"
	"github.com/ringonce/ringonce/internal/relay/delivery"
)

// retryDestination answers POST /v1/destinations/{name}/retry. Each of the relay's partitions starts its
// own part, so an error can leave some of them started. The request is safe to repeat.
func (a *API) retryDestination(r *request) (none api.Retry, err error) {
	body, err := readBody[api.Remark](r)
	if err != nil {
		return none, err
	}
	if err := checkWhy(body.Why); err != nil {
		return none, err
	}
	roles, err := a.peers.Roles(r.Context())
	if err != nil {
		return none, err
	}
	if !slices.Contains(roles, kafka.Relay) {
		return none, noSuchDestination()
	}

	name := r.PathValue("name")
	asked := peer.RetryRequest{Destination: name, ID: rand.Text()}
	replies, missing := askAll(r.Context(), a, peer.StartRetry, a.peers.View(r.Context()).InUse(kafka.Relay), asked)
	retry := api.Retry{Destination: name}
	var pause *api.Pause
	var known, started int
	for _, reply := range replies {
		part := reply.Value
		if part == nil {
			continue
		}
		known++
		if part.Paused != nil {
			pause = part.Paused
		} else if part.Configured {
			started++
			countIn(&retry, part)
		}
	}
	if started > 0 {
		a.log.Info("destination retried", "destination", name, "who", r.user, "why", body.Why,
			"retrying", retry.Retrying, "pending", retry.Pending)
	}

	switch {
	case started == len(replies):
		return retry, nil
	case pause != nil:
		return none, problem(http.StatusConflict,
			"%s was paused by %s, and a retry does not override a pause; resume the destination first", name, pause.Who)
	case len(missing) > 0:
		return none, problem(http.StatusServiceUnavailable, "the retry has started on %d of %d partitions, so ask again; %s",
			started, len(replies), api.DescribeMissing(missing))
	case known == 0:
		return none, noSuchDestination()
	default:
		return none, problem(http.StatusConflict, "the owners of %d of %d partitions lack this destination in their configuration; "+
			"put it there, and ask again", len(replies)-started, len(replies))
	}
}

// countIn adds one partition's deliveries to a retry's counts.
func countIn(retry *api.Retry, part *api.Destination) {
	count := func(state delivery.State) int64 { return part.Deliveries[state.String()] }
	retry.Retrying += count(delivery.RetryWait)
	retry.Pending += count(delivery.Pending)
	retry.NotSent += count(delivery.Dead) + count(delivery.Unknown)
}
