package transfer

// This file copies the events to a new installation, which has a secret and a state of its own.

import (
	"context"
	"errors"
	"slices"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/ringonce/ringonce/internal/callstate"
	"github.com/ringonce/ringonce/internal/kafka"
	"github.com/ringonce/ringonce/internal/source"
)

// replace copies the events, unless the new installation would then repeat or lose effects.
func (t *transfer) replace(ctx context.Context) (err error) {
	if err := t.to.find(ctx, (*kafka.Cluster).Existing); err != nil {
		return err
	}
	if err := t.checkOrderOfSteps(ctx); err != nil {
		return err
	}
	if t.processors, err = t.scratch.load(ctx, &t.from, t.from.Topics.Changelog); err != nil {
		return err
	}
	ranges, err := t.ranges(ctx)
	if err != nil {
		return err
	}
	if t.Settled {
		err = t.checkLosses(ctx, ranges)
	} else if t.to.HasAnyStarted() && !t.Force {
		err = t.checkAllIsLearned(ctx, ranges)
	}
	if err != nil {
		return err
	}
	return t.copyEvents(ctx, ranges, t.copiesOf)
}

// checkOrderOfSteps refuses a transfer if the operator has skipped a step, so that calls would be
// billed twice or never.
func (t *transfer) checkOrderOfSteps(ctx context.Context) error {
	if err := t.requireOtherTopics(); err != nil {
		return err
	}
	if t.hasSameSecret() {
		return errors.New("the new installation has the old one's secret and state; add --state to copy the events that it lacks")
	}
	if err := t.requireStopped(ctx, kafka.Processor); err != nil {
		return err
	}
	switch {
	case t.Settled && t.to.HasAnyStarted():
		return errors.New("the new installation has had destinations, which would be sent all of the past; " +
			"start another, without any")
	case !t.Settled && len(t.from.cfg.Destinations) > 0 && !t.to.HasAnyStarted():
		return errors.New("the new installation has had no destination yet, so what is not settled would reach none; " +
			"copy with --settled, then run it with destinations")
	}
	return nil
}

// copiesOf returns what to write for one record. It leaves out approvals, grow records and claims, which
// the old installation wrote for itself and signed with its own secret. No copy has a pass.
func (t *transfer) copiesOf(record *kgo.Record) ([]*kgo.Record, error) {
	if t.isInstruction(record) {
		return nil, nil
	}
	whole, parts := t.from.sources.Read(t.from.keyer, record)
	if whole.Claim != nil {
		return nil, nil
	}
	if t.Settled {
		got, err := t.progressOf(record, &whole)
		if err != nil || got != settled {
			return nil, err
		}
	}
	return t.stamped(whole, parts), nil
}

// isInstruction reports whether a record is an approval or a grow record, and so has no event of its own.
func (t *transfer) isInstruction(record *kgo.Record) bool {
	return callstate.IsApproval(t.from.keyer, record) || callstate.IsGrowRecord(t.from.keyer, record)
}

// progress is how far the old processor has come with a record's event.
type progress int

const (
	// unjudged is for a record that is unread, gave no event, or was forwarded. A batch is forwarded too.
	// The copy of a forwarded record has its own progress, on the partition where it went.
	unjudged progress = iota
	// held is for an event that waits for an earlier event of its call.
	held
	// settled is for an event that has had its effect, or will have none.
	settled
)

func (t *transfer) progressOf(record *kgo.Record, arrival *source.Arrival) (progress, error) {
	if record.Offset >= t.handled(record.Partition) || arrival.Event == nil {
		return unjudged, nil
	}
	wasForwarded, err := t.wasForwarded(record, arrival)
	if err != nil || wasForwarded {
		return unjudged, err
	}
	arrival.Event.Key = arrival.Key(t.from.keyer) // The subject id is derived from it.
	key := callstate.OpenCallKey(t.from.keyer.Subject(arrival.Event))
	openCall, err := t.processors[record.Partition].Get(key)
	if err != nil {
		return unjudged, err
	}
	_, heldKeys, _, err := callstate.HeldIn(key, openCall)
	if slices.Contains(heldKeys, arrival.Event.Key) {
		return held, err
	}
	return settled, err
}

// wasForwarded reports whether the old processor has sent a handled record on to another partition.
func (t *transfer) wasForwarded(record *kgo.Record, arrival *source.Arrival) (bool, error) {
	if !slices.Contains(kafka.PathOf([]byte(arrival.RouteKey()), t.from.Counts().All), record.Partition) {
		return true, nil
	}
	value, err := t.processors[record.Partition].Get(callstate.OffsetMarkKey(record.Offset))
	if err != nil || value == nil {
		return false, err
	}
	mark, err := callstate.DecodeOffsetMark(value)
	// Before a growth, a record leaves its own partition only if its former subject was not known there.
	hasLeftFormerSubject := mark.Kind == callstate.MarkSettled && arrival.RouteKey() != arrival.CallSID
	return mark.Kind == callstate.MarkForwarded || hasLeftFormerSubject, err
}
