package admin

import (
	"net/http"
	"slices"

	"github.com/ringonce/ringonce/internal/admin/api"
	"github.com/ringonce/ringonce/internal/admin/peer"
	"github.com/ringonce/ringonce/internal/kafka"
)

// setPause pauses or resumes a destination, and returns the destination's status. Each of the
// relay's partitions stores the pause for itself, so an error can leave it on only some of them.
// The request is safe to repeat.
func (a *API) setPause(r *request, paused bool) (none api.Destination, err error) {
	body, err := readBody[api.Remark](r)
	if err != nil {
		return none, err
	}
	if err := checkWhy(body.Why); err != nil {
		return none, err
	}
	name := r.PathValue("name")
	change := peer.PauseRequest{Destination: name}
	if paused {
		change.Pause = &api.Pause{Who: r.user, Why: body.Why}
	}
	roles, err := a.peers.Roles(r.Context())
	if err != nil {
		return none, err
	}
	if !slices.Contains(roles, kafka.Relay) {
		return none, noSuchDestination()
	}

	view := a.peers.View(r.Context())
	replies, missing := askAll(r.Context(), a, peer.SetPause, view.All(kafka.Relay), change)
	applied := 0
	for _, reply := range replies {
		if knowsDestination := reply.Value; knowsDestination {
			applied++
		}
	}
	if applied > 0 {
		a.log.Info("destination decided", "destination", name, "paused", paused, "who", r.user)
	}
	switch {
	case len(missing) > 0:
		return none, problem(http.StatusServiceUnavailable, "the change holds on %d of %d partitions, so ask again; %s",
			applied, len(replies), api.DescribeMissing(missing))
	case applied == 0:
		return none, noSuchDestination()
	case applied < len(replies):
		return none, problem(http.StatusServiceUnavailable, "only the owners of %d of %d partitions know this destination; "+
			"ask again once all relays have the same configuration", applied, len(replies))
	}
	// A new partition inherits the pauses once, and may have done so just before this change.
	if err := view.CheckCurrent(r.Context()); err != nil {
		return none, problem(http.StatusServiceUnavailable, "the change holds on %d partitions, but ask again, because %v", applied, err)
	}

	for _, destination := range a.statusOf(r.Context(), view, kafka.Relay).Destinations {
		if destination.Name == name {
			return destination, nil
		}
	}
	// The change was made, so the request succeeds even though no partition reports the destination.
	return api.Destination{Name: name, Deliveries: map[string]int64{}}, nil
}

func noSuchDestination() error {
	return problem(http.StatusNotFound, "the relay has no destination with this name; the names are the keys under `destinations`")
}
