package admin

import (
	"context"
	"net/http"
	"net/url"
	"slices"
	"time"

	"github.com/ringonce/ringonce/internal/admin/api"
	"github.com/ringonce/ringonce/internal/admin/peer"
	"github.com/ringonce/ringonce/internal/event"
	"github.com/ringonce/ringonce/internal/kafka"
)

const (
	// searchTimeout is how long the search for an effect may take. With the questions that follow it, the
	// answer comes within the minute that the console and the commands wait.
	searchTimeout = 45 * time.Second
	// nameCallTimeout is how long each role may take to tell the id of an effect's call.
	nameCallTimeout = 3 * time.Second
)

// effect answers GET /v1/effects/{id}.
func (a *API) effect(out *answerStream, r *request, _ url.Values) error {
	id, ok := api.ParseEffectID(r.PathValue("id"))
	if !ok {
		return problem(http.StatusBadRequest, "an effect's id is fx_ and 32 hexadecimal digits, as in the header Idempotency-Key")
	}
	view := a.peers.View(r.Context())
	hit, err := a.searchEffect(r.Context(), view, id)
	if err != nil {
		return err
	}
	callSID := a.nameCall(r.Context(), hit)

	ctx, cancel := context.WithTimeout(r.Context(), readTimeout)
	defer cancel()
	var found api.FoundEffect
	if callSID != "" {
		found.Timeline, err = a.timelineOfCall(ctx, view, callSID)
	} else {
		found.Timeline, err = a.timelineOfHash(ctx, view, hit.Call, effectNotFound)
	}
	if err != nil {
		return err
	}
	for _, call := range found.Calls {
		if i := slices.IndexFunc(call.Effects, func(e api.Effect) bool { return e.ID == id.String() }); i >= 0 {
			found.Effect = call.Effects[i]
			found.Scope = call.Scope
			api.WriteJSON(out.w, http.StatusOK, found)
			return nil
		}
	}
	if len(found.Unavailable) > 0 {
		return unavailable(found.Unavailable)
	}
	return problem(http.StatusNotFound, effectNotFound) // Its receipt has expired, and is not swept yet.
}

const effectNotFound = "no effect has this id: it is another installation's, or dedup.window has passed since its call and its deliveries"

// searchEffect searches the relay's deliveries, and then the processor's receipts. Receipts take longer to
// search, and are needed only for an effect that no destination has taken.
func (a *API) searchEffect(ctx context.Context, view *peer.View, id event.PackedEffectID) (*peer.EffectHit, error) {
	ctx, cancel := context.WithTimeout(ctx, searchTimeout)
	defer cancel()
	roles, err := a.peers.Roles(ctx)
	if err != nil {
		return nil, err
	}
	var allMissing []api.Unavailable
	for _, role := range slices.Backward(roles) {
		hit, missing := view.FindEffect(ctx, role, id)
		if hit != nil {
			return hit, nil
		}
		allMissing = append(allMissing, missing...)
	}
	switch {
	case len(allMissing) > 0:
		return nil, unavailable(allMissing)
	case ctx.Err() != nil:
		return nil, problem(http.StatusServiceUnavailable,
			"the search did not finish within %s, so the effect may still exist; search for its call's id instead", searchTimeout)
	default:
		return nil, problem(http.StatusNotFound, effectNotFound)
	}
}

// nameCall returns the id of an effect's call, or "" if no role can tell it.
func (a *API) nameCall(ctx context.Context, hit *peer.EffectHit) string {
	// An effect has the same partition in both roles.
	for _, role := range slices.Compact([]string{hit.Role, kafka.Processor}) {
		ctx, cancel := context.WithTimeout(ctx, nameCallTimeout)
		answer, err := peer.Ask(ctx, a.peers, peer.NameCall, peer.RolePartition{Role: role, Partition: hit.Partition}, hit.EffectPlace)
		cancel()
		if err == nil && answer.Value != "" {
			return answer.Value
		}
	}
	return ""
}
