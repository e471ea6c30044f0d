package admin

import (
	"context"
	"encoding/hex"
	"fmt"
	"maps"
	"net/http"
	"slices"
	"time"

	"github.com/ringonce/ringonce/internal/admin/api"
	"github.com/ringonce/ringonce/internal/admin/charge"
	"github.com/ringonce/ringonce/internal/admin/peer"
	"github.com/ringonce/ringonce/internal/event"
	"github.com/ringonce/ringonce/internal/kafka"
)

// optionalTimeout is how long a timeline waits for the processor's partitions that are not on the call's
// path. Those know of the call only if a producer wrote a record to the wrong partition, and the
// processor could not decode or map it. A timeline counts as complete without them.
const optionalTimeout = time.Second

// timeline answers GET /v1/calls/{call_sid}.
func (a *API) timeline(r *request) (api.Timeline, error) {
	return a.timelineOfCall(r.Context(), a.peers.View(r.Context()), r.PathValue("call_sid"))
}

func (a *API) timelineOfCall(ctx context.Context, view *peer.View, callSID string) (api.Timeline, error) {
	timeline := api.Timeline{CallSID: callSID, Calls: []api.Call{}}
	roles, err := a.peers.Roles(ctx)
	if err != nil {
		return timeline, err
	}
	path := view.PathOf(callSID)
	isOnPath := func(partition int32) bool { return slices.Contains(path, partition) }
	// Operations are partitioned by their idempotency keys, so any partition may have the call's.
	hasOperations := kafka.StoresOperations(a.cfg.Current())
	partitions := slices.DeleteFunc(view.InUse(roles...), func(p peer.RolePartition) bool {
		return p.Role == kafka.Relay && !hasOperations && !isOnPath(p.Partition)
	})

	isOptional := func(role string, partition int32) bool { return role == kafka.Processor && !isOnPath(partition) }
	optionalCtx, cancel := context.WithTimeout(ctx, optionalTimeout)
	defer cancel()
	replies, missing := everywhere(partitions, func(target peer.RolePartition) (peer.Answer[api.Timeline], error) {
		if isOptional(target.Role, target.Partition) {
			return peer.Ask(optionalCtx, a.peers, peer.Timeline, target, callSID)
		}
		return peer.Ask(ctx, a.peers, peer.Timeline, target, callSID)
	})
	timeline.Unavailable = slices.DeleteFunc(missing, func(u api.Unavailable) bool { return isOptional(u.Role, u.Partition) })
	const notFound = "no call has this id: none of its events has been processed yet, or dedup.window has passed since the last"
	timeline, err = mergeTimelines(timeline, replies, notFound)
	timeline.Charges = a.chargesOf(&timeline, replies, isOnPath)
	return timeline, err
}

// timelineOfKey answers GET /v1/keys/{key}.
func (a *API) timelineOfKey(r *request) (api.Timeline, error) {
	key, err := hex.DecodeString(r.PathValue("key"))
	if err != nil || len(key) != len(event.Key{}) {
		return api.Timeline{}, problem(http.StatusBadRequest, "an idempotency key has 32 hexadecimal digits, as in a receipt or a log line")
	}
	const notFound = "no call has this key: its record has not been processed yet or gave no event, or dedup.window has passed since"
	return a.timelineOfHash(r.Context(), a.peers.View(r.Context()), event.CallHash(key), notFound)
}

// timelineOfHash asks all partitions, because a call's hash reveals neither the call's id nor its partition.
func (a *API) timelineOfHash(ctx context.Context, view *peer.View, hash event.CallHash, notFound string) (api.Timeline, error) {
	timeline := api.Timeline{Calls: []api.Call{}}
	roles, err := a.peers.Roles(ctx)
	if err != nil {
		return timeline, err
	}
	replies, missing := askAll(ctx, a, peer.TimelineOfKey, view.InUse(roles...), hash)
	timeline.Unavailable = missing
	timeline, err = mergeTimelines(timeline, replies, notFound)
	if i := slices.IndexFunc(replies, knowsCall); i >= 0 {
		// The call's path has the partition that knows the call, and may go on to any of its descendants.
		history := view.Counts().All
		knower := replies[i].Partition
		mayBeOnPath := func(partition int32) bool {
			return history.IsOnPath(partition, knower) || history.IsOnPath(knower, partition)
		}
		timeline.Charges = a.chargesOf(&timeline, replies, mayBeOnPath)
	}
	return timeline, err
}

// knowsCall reports whether a reply has events or effects, which only a partition on the call's path can have.
func knowsCall(r reply[api.Timeline]) bool {
	return slices.ContainsFunc(r.Value.Calls, func(call api.Call) bool { return len(call.Events)+len(call.Effects) > 0 })
}

// chargesOf gives the verdicts for a merged timeline. They need both roles' replies for every partition of
// the call's path, since a call that one partition has forgotten may have been charged again from another.
func (a *API) chargesOf(timeline *api.Timeline, replies []reply[api.Timeline], isOnPath func(partition int32) bool) []api.Charge {
	destinations := slices.Sorted(maps.Keys(a.cfg.Current().Destinations))
	var facts []*api.RelayFacts
	for _, reply := range replies {
		switch {
		case !isOnPath(reply.Partition):
		case reply.err != nil:
			why := fmt.Sprintf("the %s's partition %d does not answer; look again later", reply.Role, reply.Partition)
			return charge.Unknown(destinations, why)
		case reply.Role == kafka.Relay:
			facts = append(facts, reply.Value.Relay)
		}
	}
	if len(facts) == 0 || slices.Contains(facts, nil) {
		return charge.Unknown(destinations, "the relay runs an earlier release, which can't tell")
	}
	return charge.Of(timeline, charge.MergeFacts(facts))
}

// mergeTimelines adds the partitions' parts to a timeline. If nothing is known about the call, the error is
// a 404 with the text notFound.
func mergeTimelines(timeline api.Timeline, replies []reply[api.Timeline], notFound string) (api.Timeline, error) {
	var fromRelay []api.Effect
	for _, reply := range replies {
		part := reply.Value
		timeline.Ignored = append(timeline.Ignored, part.Ignored...)
		timeline.DeadLetters = append(timeline.DeadLetters, part.DeadLetters...)
		timeline.Erasures = append(timeline.Erasures, part.Erasures...)
		timeline.Operations = append(timeline.Operations, part.Operations...)
		if reply.Role == kafka.Processor {
			completeOtherValues(part.Calls)
			timeline.Calls = append(timeline.Calls, part.Calls...)
		} else if len(part.Calls) > 0 {
			// The relay knows no scopes, and reports all its effects in one call.
			fromRelay = append(fromRelay, part.Calls[0].Effects...)
		}
	}
	addDeliveries(&timeline, fromRelay)
	slices.SortFunc(timeline.DeadLetters, func(a, b api.Letter) int { return a.Opened.Compare(b.Opened) })
	slices.SortFunc(timeline.Operations, func(a, b api.OperationDetail) int { return a.CreatedAt.Compare(b.CreatedAt) })
	switch {
	case !timeline.IsEmpty():
		return timeline, nil
	case len(timeline.Unavailable) > 0:
		return timeline, unavailable(timeline.Unavailable)
	default:
		return timeline, api.NewProblem(http.StatusNotFound, notFound)
	}
}

// completeOtherValues is for a processor of the first release, which does not say what has become of a conflict.
func completeOtherValues(calls []api.Call) {
	for _, call := range calls {
		for i := range call.Events {
			e := &call.Events[i]
			for _, meaning := range e.Conflicts[min(len(e.OtherValues), len(e.Conflicts)):] {
				e.OtherValues = append(e.OtherValues, api.OtherValue{Meaning: meaning, Status: api.ValueUndecided})
			}
		}
	}
}

// addDeliveries attaches the relay's deliveries to the timeline's effects. The relay may know
// effects that the processor did not report, and those go into an extra call with an empty scope.
func addDeliveries(timeline *api.Timeline, fromRelay []api.Effect) {
	if len(fromRelay) == 0 {
		return
	}
	unattached := map[string][]api.Delivery{} // By the effect's id.
	for _, effect := range fromRelay {
		unattached[effect.ID] = append(unattached[effect.ID], effect.Deliveries...)
	}
	attach := func(effect *api.Effect) {
		effect.Deliveries = unattached[effect.ID]
		for i := range effect.Deliveries {
			effect.Deliveries[i].Key = effect.ID
		}
		delete(unattached, effect.ID)
	}
	for _, call := range timeline.Calls {
		for i := range call.Effects {
			attach(&call.Effects[i])
		}
	}
	onlyInRelay := api.Call{Events: []api.Event{}}
	for _, effect := range fromRelay {
		attach(&effect)
		if effect.Deliveries != nil {
			onlyInRelay.Effects = append(onlyInRelay.Effects, effect)
		}
	}
	if onlyInRelay.Effects != nil {
		timeline.Calls = append(timeline.Calls, onlyInRelay)
	}
}
