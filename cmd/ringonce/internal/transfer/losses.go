package transfer

// This file counts what a new installation can't learn from the old one's events, and would therefore
// bill again or never deliver.

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/ringonce/ringonce/internal/callstate"
	"github.com/ringonce/ringonce/internal/event"
	"github.com/ringonce/ringonce/internal/kafka"
	"github.com/ringonce/ringonce/internal/relay"
	"github.com/ringonce/ringonce/internal/relay/destination"
	"github.com/ringonce/ringonce/internal/source"
)

// survey is one count of the losses.
type survey struct {
	*transfer
	// unexplained has the keys of the old receipts for which no judged record has been read so far.
	unexplained *set
	// timedOut has the ids of the calls that have timed out and have not ended since.
	timedOut *set
	// These have the ids or the keys of the losses that [survey.takeEvent] has found.
	repeatedTimeouts, corrections, maskedEvents *set
}

// loss is one kind of thing that the new installation would get wrong.
type loss struct {
	what  string
	count int64
}

// checkLosses checks that the settled events tell the new installation all that it must not repeat.
func (t *transfer) checkLosses(ctx context.Context, ranges []kafka.Bounds) error {
	receipts, err := t.scratch.receiptsOf(t.processors)
	if err != nil {
		return err
	}
	s := &survey{
		transfer:         t,
		unexplained:      receipts,
		timedOut:         t.scratch.newSet(),
		repeatedTimeouts: t.scratch.newSet(),
		corrections:      t.scratch.newSet(),
		maskedEvents:     t.scratch.newSet(),
	}
	if err := s.findTimedOutCalls(ctx); err != nil {
		return err
	}
	if err := s.readEvents(ctx, ranges, eachRecord(s.takeEvent)); err != nil || s.Force {
		return err
	}
	unfinished, operations, err := s.countRelayState(ctx)
	if err != nil {
		return err
	}
	// While the topic has every record, a receipt without one has only a key that today's sources don't give.
	var forgotten int64
	if slices.ContainsFunc(ranges, func(bounds kafka.Bounds) bool { return bounds.Start > 0 }) {
		if forgotten, err = countCalls(s.unexplained); err != nil {
			return err
		}
	}
	return refusalFor([]loss{
		{"calls and business keys whose events have left " + s.from.Topics.Events + ", so that a retry would be billed again", forgotten},
		{"approved corrections, which could be approved and billed again", s.corrections.size},
		{"events whose key depends on a masked value, so that a retry would have its effect again", s.maskedEvents.size},
		{"calls that have timed out, and would time out again", s.repeatedTimeouts.size},
		{"operations, which a retry would run again", operations},
		{"unfinished deliveries, which only the old relays can finish", unfinished},
	})
}

// refusalFor returns an error that lists the losses, or nil if all their counts are zero.
func refusalFor(losses []loss) error {
	var lines strings.Builder
	for _, l := range losses {
		if l.count > 0 {
			fmt.Fprintf(&lines, "  %s: %d\n", l.what, l.count)
		}
	}
	if lines.Len() == 0 {
		return nil
	}
	return errors.New("nothing was copied, because the new installation would not know of the old one's\n" + lines.String() +
		"Copy with --state instead, which carries all of these. If you accept the losses, add --force. " +
		"docs/guides/move-to-another-cluster.md has the steps")
}

// findTimedOutCalls fills s.timedOut from the outbox. It leaves out a timeout that no destination takes.
func (s *survey) findTimedOutCalls(ctx context.Context) error {
	destinations, err := s.startedDestinations()
	if err != nil {
		return err
	}
	take := func(effect *event.Published) error {
		takes := func(d *destination.Destination) bool { return d.Takes(effect) }
		switch {
		case effect.Type == event.Ended:
			return s.timedOut.remove([]byte(effect.Subject))
		case effect.Type == event.TimedOut && (len(destinations) == 0 || slices.ContainsFunc(destinations, takes)):
			return s.timedOut.add([]byte(effect.Subject))
		default:
			return nil
		}
	}
	// A call's later partitions have higher numbers, so its end is read after its timeout.
	for partition := range int32(len(s.processors)) {
		if err := s.readEffects(ctx, partition, 0, take); err != nil {
			return err
		}
	}
	return nil
}

// takeEvent notes what a record of the old events topic tells the new installation, and what it does not.
func (s *survey) takeEvent(record *kgo.Record) error {
	approved, err := callstate.ReadApproval(s.from.keyer, record)
	if approved != nil && approved.Reason == event.KeyConflict {
		return s.corrections.add([]byte(approved.ID))
	}
	if err != nil || s.isInstruction(record) {
		return err
	}
	arrival, _ := s.from.sources.Read(s.from.keyer, record)
	if arrival.Claim != nil && record.Offset >= s.handled(record.Partition) {
		return errors.New("a `once` rule's effect is half made; run the old processors for a moment, and run this again")
	}
	if arrival.Event == nil {
		return nil
	}
	key := arrival.Key(s.from.keyer)
	if s.dependsOnMaskedValue(&arrival) {
		if err := s.maskedEvents.add(key[:]); err != nil {
			return err
		}
	}
	got, err := s.progressOf(record, &arrival)
	if err != nil || got == unjudged {
		return err
	}
	if err := s.unexplained.remove(key[:]); err != nil {
		return err
	}
	hasTimedOut, err := s.timedOut.has([]byte(arrival.CallSID))
	if err != nil || !hasTimedOut {
		return err
	}
	return s.repeatedTimeouts.add([]byte(arrival.CallSID))
}

// dependsOnMaskedValue reports whether an event's key depends on a hash of what redaction has removed. That
// hash was made with the old secret, so the new gateway gives a retry of the event another key.
func (s *survey) dependsOnMaskedValue(arrival *source.Arrival) bool {
	if arrival.Event.Hidden == "" && arrival.Event.UnmaskedKey == (event.Key{}) {
		return false
	}
	bare := *arrival.Event
	bare.Hidden = ""
	bare.UnmaskedKey = event.Key{}
	return s.from.keyer.Key(&bare) != arrival.Key(s.from.keyer)
}

// countRelayState counts the old relay's unfinished deliveries and its operations.
func (s *survey) countRelayState(ctx context.Context) (unfinished, operations int64, err error) {
	relays, err := s.scratch.load(ctx, &s.from, s.from.Topics.RelayChangelog)
	if err != nil {
		return 0, 0, err
	}
	if unfinished, err = s.countUnreadEffects(ctx, relays); err != nil {
		return 0, 0, err
	}
	for _, partition := range relays {
		for _, queue := range partition.queues {
			unfinished += queue.Unfinished()
		}
		err := partition.each(func(key, _ []byte) error {
			if relay.IsOperationKey(key) {
				operations++
			}
			return nil
		})
		if err != nil {
			return 0, 0, err
		}
	}
	return unfinished, operations, nil
}

// countCalls counts the calls to which some idempotency keys belong.
func countCalls(keys *set) (calls int64, err error) {
	var last event.CallHash
	err = keys.each(func(key []byte) {
		if hash := event.CallHash(key); hash != last { // The keys are sorted, and start with that hash.
			calls++
			last = hash
		}
	})
	return calls, err
}
