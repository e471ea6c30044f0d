package admin

import (
	"context"
	"fmt"
	"net/http"
	"slices"
	"time"

	"github.com/ringonce/ringonce/internal/admin/api"
	"github.com/ringonce/ringonce/internal/admin/peer"
	"github.com/ringonce/ringonce/internal/kafka"
	"github.com/ringonce/ringonce/internal/source/provider"
)

const (
	// eraseStepTimeout is how long each of an erasure's three steps waits for its partitions, so that a
	// partition without an owner leaves time for the later steps.
	eraseStepTimeout = writeTimeout * 3 / 10
	// localStateSlack is what a process gets to compact its local state.
	localStateSlack = time.Hour
)

// eraser is one request to erase a call, on its way through the partitions.
type eraser struct {
	*API
	request    peer.EraseRequest
	retentions []kafka.Retention
	result     api.Erasure
}

// erase answers POST /v1/calls/{call_sid}/erase, and is safe to repeat. It takes three steps:
//
//  1. The processor's first partition of the call's path records who asked, and applies admin.second_approver.
//  2. The processor's other partitions follow. Any on the path may have the call, and a misplaced record
//     can be a dead letter in any at all.
//  3. The relay's partitions come last, and so also cover every effect that the processor had published.
func (a *API) erase(r *request) (none api.Erasure, err error) {
	body, err := readBody[api.ErasureRequest](r)
	if err != nil {
		return none, err
	}
	if err := checkWhy(body.Why); err != nil {
		return none, err
	}
	callSID := r.PathValue("call_sid")
	if err := provider.CheckID("the call's id", callSID); err != nil {
		return none, problem(http.StatusBadRequest, "%v", err)
	}
	e := &eraser{API: a, result: api.Erasure{CallSID: callSID}}
	e.request = peer.EraseRequest{
		CallSID:        callSID,
		Entry:          api.ErasureEntry{Time: time.Now().UTC().Truncate(time.Microsecond), Who: r.user, Why: body.Why},
		IsDryRun:       body.DryRun,
		SecondApprover: a.cfg.Admin.SecondApprover,
	}
	if e.retentions, err = a.peers.Retentions(r.Context()); err != nil {
		return none, err
	}
	if err := e.askPartitions(r.Context()); err != nil {
		return none, err
	}
	e.conclude()
	if !body.DryRun {
		a.log.Info("erasure", "call_sid", callSID, "who", r.user, "state", e.result.State)
	}
	return e.result, nil
}

func (e *eraser) askPartitions(ctx context.Context) error {
	roles, err := e.peers.Roles(ctx)
	if err != nil {
		return err
	}
	view := e.peers.View(ctx)
	path := view.PathOf(e.request.CallSID)
	first := peer.RolePartition{Role: kafka.Processor, Partition: path[0]}
	e.ask(ctx, e.cluster.Topics.Changelog, []peer.RolePartition{first}, nil)
	if missing := e.result.Unavailable; len(missing) > 0 {
		return problem(http.StatusServiceUnavailable, "the erasure must begin in the call's own partition, so ask again; %s",
			api.DescribeMissing(missing))
	}
	if e.result.NeedsSecondOperator && !e.request.IsDryRun {
		return nil
	}

	others := slices.DeleteFunc(view.InUse(kafka.Processor), func(p peer.RolePartition) bool { return p == first })
	e.ask(ctx, e.cluster.Topics.Changelog, others, nil)
	if slices.Contains(roles, kafka.Relay) {
		if err := e.askRelay(ctx, view, path); err != nil {
			return err
		}
	}
	if e.request.IsDryRun || len(e.result.Unavailable) > 0 {
		return nil
	}
	// A new partition gets its ancestors' erasures, but may have got them just before this one.
	if err := view.CheckCurrent(ctx); err != nil {
		return fmt.Errorf("the erasure may not be complete, so ask again: %w", err)
	}
	return nil
}

// askRelay takes the last step. Each partition of the call's path has its own end of the outbox.
func (e *eraser) askRelay(ctx context.Context, view *peer.View, path []int32) error {
	outboxEnds := map[int32]int64{}
	for _, partition := range path {
		end, err := e.peers.OutboxEnd(ctx, partition)
		if err != nil {
			return fmt.Errorf("the relay was not asked, so ask again: %w", err)
		}
		outboxEnds[partition] = end
	}
	e.ask(ctx, e.cluster.Topics.RelayChangelog, view.InUse(kafka.Relay), outboxEnds)
	return nil
}

// ask has some partitions of one role do their parts, and adds their replies to the result. outboxEnds is
// nil for the processor.
func (e *eraser) ask(ctx context.Context, changelog string, partitions []peer.RolePartition, outboxEnds map[int32]int64) {
	ctx, cancel := context.WithTimeout(ctx, eraseStepTimeout)
	defer cancel()
	i := slices.IndexFunc(e.retentions, func(r kafka.Retention) bool { return r.Topic == changelog })
	replies, missing := everywhere(partitions, func(target peer.RolePartition) (peer.Answer[peer.EraseReply], error) {
		request := e.request
		request.SegmentAge = e.retentions[i].SegmentAge
		request.OutboxEnd = outboxEnds[target.Partition]
		return peer.Ask(ctx, e.peers, peer.Erase, target, request)
	})
	e.result.Unavailable = append(e.result.Unavailable, missing...)
	for _, reply := range replies {
		part := reply.Value
		e.result.IsKnown = e.result.IsKnown || part.IsKnown || len(part.Items) > 0
		e.result.NeedsSecondOperator = e.result.NeedsSecondOperator || part.NeedsSecondOperator
		e.result.Items = append(e.result.Items, part.Items...)
		e.result.History = append(e.result.History, part.History...)
	}
}

// conclude sets the result's state. It gives dates only if they hold, or would hold after a dry run.
func (e *eraser) conclude() {
	switch {
	case e.request.IsDryRun:
		e.result.State = api.ErasurePlanned
		e.addDates()
	case e.result.NeedsSecondOperator:
		e.result.State = api.ErasureRequested
	case len(e.result.Unavailable) > 0:
		e.result.State = api.ErasureIncomplete
	default:
		e.result.State = api.ErasureDone
		e.addDates()
	}
}

// addDates says by when each place has lost what the erasure did not reach at once.
func (e *eraser) addDates() {
	now := time.Now().UTC().Truncate(time.Second)
	latest := now.Add(e.cfg.Kafka.KeepUnusedState + localStateSlack)
	e.result.Remains = []api.Remainder{{Place: "local state", GoneBy: latest}}
	isBounded := true
	for _, r := range e.retentions {
		remainder := api.Remainder{Place: r.Topic}
		if r.Unbounded == "" {
			remainder.GoneBy = now.Add(r.Longest)
		} else {
			remainder.Problem = "Kafka has no limit in " + r.Unbounded
			isBounded = false
		}
		if remainder.GoneBy.After(latest) {
			latest = remainder.GoneBy
		}
		e.result.Remains = append(e.result.Remains, remainder)
	}
	if isBounded {
		e.result.GoneBy = latest
	}
}
