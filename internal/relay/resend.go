package relay

import (
	"encoding/json"
	"fmt"
	"slices"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/ringonce/ringonce/internal/admin/api"
	"github.com/ringonce/ringonce/internal/base/tracing"
	"github.com/ringonce/ringonce/internal/base/wire"
	"github.com/ringonce/ringonce/internal/erasure"
	"github.com/ringonce/ringonce/internal/event"
	"github.com/ringonce/ringonce/internal/relay/delivery"
	"github.com/ringonce/ringonce/internal/relay/dispatch"
	"github.com/ringonce/ringonce/internal/stream/replay"
)

// Replay handles one effect of a resend. If the effect is to be sent, it is queued again under its old
// id, and at its old place in its call's queue.
func (t *task) Replay(job replay.Job, record *kgo.Record) error {
	plan, err := t.resends.plan(job, record)
	if err != nil || !plan.sends() {
		return err
	}
	q := t.queueOf(t.resends.selection.Destination)
	it, err := q.find(plan.id)
	if err != nil {
		return err
	}
	now := q.waitFrom(t.tx.Now())
	if plan.past == nil {
		it = &item{id: plan.id, Delivery: delivery.New(plan.effect, now)}
	} else {
		if it == nil {
			// The past delivery was under a former name, or is forgotten. This queue has no dead letter for it.
			it = &item{id: plan.id, Delivery: plan.past}
			it.HasLetter = false
		}
		it.Resend(now, plan.outcome == api.Forced)
	}
	it.payload = effectPayload{plan.effect}
	if err := q.overtakeUntried(it); err != nil {
		return err
	}
	t.traces.add(q.name, it.id, tracing.FromRecord(record))
	return q.enqueue(it)
}

// SkipsBelow implements [stream.Skipper].
func (t *task) SkipsBelow(job replay.Job) (int64, error) { return t.resends.SkipsBelow(job) }

// overtakeUntried schedules a resent effect in place of a later effect of its call that has not been
// tried yet. So a new destination that is paused gets a call's past before its present.
func (q *queue) overtakeUntried(resent *item) error {
	id, found, err := q.calls.first(resent.id.subject)
	if err != nil || !found || id.offset < resent.id.offset {
		return err
	}
	first, err := q.get(id)
	if err != nil {
		return err
	}
	if first.UndoStart() {
		resent.Start(resent.Wait)
	}
	return nil
}

// resendPlanner decides what a resend does with each effect. It only reads the state, so the dry run
// of a resend is a planner without a task.
type resendPlanner struct {
	*Relay
	*setup
	tx       transaction
	keyer    *event.Keyer
	recovery Recovery
	erasures *erasure.Marks

	// job is the resend that was last planned for, and selection has its terms.
	job       replay.Job
	selection api.Selection
	// metas caches the stored queues for that resend. It is read again only when an effect seems to be
	// one that its destination has not seen yet.
	metas map[string]queueMeta
}

// resendPlan is what a resend does with one effect.
type resendPlan struct {
	// outcome is empty for an effect that the resend does not select.
	outcome replay.Outcome
	effect  *event.Published
	id      deliveryID
	// past is the effect's earlier delivery, or a stand-in for one that is forgotten. It is nil if the
	// effect was certainly never queued for the destination.
	past *delivery.Delivery
}

func (p *resendPlan) sends() bool {
	return p.outcome == api.NeverSent || p.outcome == api.Repeated || p.outcome == api.Forced
}

// Replay implements [stream.Replayer] for a dry run. It counts the effect, and sends nothing.
func (r *resendPlanner) Replay(job replay.Job, record *kgo.Record) error {
	_, err := r.plan(job, record)
	return err
}

// SkipsBelow implements [stream.Skipper]. A new destination starts at the outbox's end, which is ahead of
// a relay that lags. The effects in between reach that destination only through a resend.
func (r *resendPlanner) SkipsBelow(job replay.Job) (int64, error) {
	if err := r.switchTo(job); err != nil {
		return 0, err
	}
	metas, err := readQueueMetas(r.tx)
	return metas[r.selection.Destination].nextOffset, err
}

// plan decides about one record of the outbox, and adds it to the resend's figures if it is selected.
func (r *resendPlanner) plan(job replay.Job, record *kgo.Record) (resendPlan, error) {
	if err := r.switchTo(job); err != nil {
		return resendPlan{}, err
	}
	effect := r.selectedEffect(record)
	if effect == nil {
		return resendPlan{}, nil
	}
	s := r.senderOf(r.selection.Destination)
	if s == nil {
		r.tx.Count(job.ID, api.Unconfigured)
		return resendPlan{outcome: api.Unconfigured}, nil
	}
	if !s.Takes(effect) {
		return resendPlan{}, nil
	}

	var err error
	if record.Offset >= r.metas[s.Name].nextOffset {
		if r.metas, err = readQueueMetas(r.tx); err != nil {
			return resendPlan{}, err
		}
	}
	plan := resendPlan{effect: effect, id: deliveryID{subject: r.keyer.SubjectOf(effect), offset: record.Offset}}
	plan.effect = erasedIfCovered(r.erasures, plan.id, effect)
	if plan.past, err = r.pastOf(&plan, s, record); err != nil {
		return resendPlan{}, err
	}
	plan.outcome = r.outcomeOf(&plan, s)
	r.tx.Count(job.ID, plan.outcome)
	return plan, nil
}

// switchTo reads a resend's terms, unless they are those of the last record.
func (r *resendPlanner) switchTo(job replay.Job) error {
	if job == r.job {
		return nil
	}
	r.job = job
	r.selection = api.Selection{}
	r.metas = nil
	if err := json.Unmarshal([]byte(job.Terms), &r.selection); err != nil {
		return fmt.Errorf("%w: the terms of a resend: %w", wire.ErrUnreadable, err)
	}
	return nil
}

// selectedEffect returns a record's effect if it is of the resend's calls and types, and otherwise nil.
// A correction also counts as being of the type that it corrects.
func (r *resendPlanner) selectedEffect(record *kgo.Record) *event.Published {
	effect, err := r.readEffect(record)
	if err != nil {
		return nil
	}
	if calls := r.selection.Calls; len(calls) > 0 && !slices.Contains(calls, effect.Subject) {
		return nil
	}
	if types := r.selection.Types; len(types) > 0 && !effect.Type.Matches(types) && !effect.About().Matches(types) {
		return nil
	}
	return effect
}

// outcomeOf decides from an effect's past whether sending it is safe, forced or refused.
func (r *resendPlanner) outcomeOf(plan *resendPlan, s *sender) replay.Outcome {
	past := plan.past
	policy := s.Policy()
	if plan.effect.IsErased {
		policy = s.PolicyAfterErasure()
	}
	isNotQueuedYet := plan.id.offset >= r.metas[s.Name].nextOffset
	switch {
	case isNotQueuedYet, past != nil && !past.IsFinished():
		return api.Unfinished
	case past == nil:
		return api.NeverSent
	case past.State == delivery.Delivered && past.IsRemembered(policy, r.tx.Now().Add(dispatch.StartWithin)):
		return api.Repeated
	case r.selection.Force:
		return api.Forced
	case past.State == delivery.Discarded:
		return api.WasDiscarded
	default:
		return api.MayHaveIt
	}
}

// pastOf finds an effect's earlier delivery, under the destination's name or a former one. If there is
// none, but it may have been swept or lost in a restore, pastOf returns a stand-in for it.
func (r *resendPlanner) pastOf(plan *resendPlan, s *sender, record *kgo.Record) (*delivery.Delivery, error) {
	names := []string{s.Name}
	for name, meta := range r.metas {
		if meta.isFormerNameOf(r.metas[s.Name]) {
			names = append(names, name)
		}
	}
	var standIn *delivery.Delivery
	if since := r.recovery.mayHaveSentSince(record); !since.IsZero() {
		standIn = delivery.Forgotten(plan.effect, since)
	}
	for _, name := range names {
		value, err := r.tx.Get(deliveryKey(name, plan.id))
		if err != nil {
			return nil, err
		}
		if value != nil && name != s.Name && s.KeysBelongToName {
			return delivery.Forgotten(plan.effect, record.Timestamp), nil // The destination would not know its id.
		}
		if value != nil {
			return delivery.Decode(value)
		}
		sweptTo, err := readSweptTo(r.tx, name)
		if err != nil {
			return nil, err
		}
		if plan.id.offset < sweptTo {
			standIn = delivery.Forgotten(plan.effect, record.Timestamp)
		}
	}
	return standIn, nil
}
