package processor

import (
	"errors"
	"fmt"
	"slices"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/ringonce/ringonce/dedup"
	"github.com/ringonce/ringonce/internal/base/tracing"
	"github.com/ringonce/ringonce/internal/callstate"
	"github.com/ringonce/ringonce/internal/event"
	"github.com/ringonce/ringonce/internal/partitioning"
	"github.com/ringonce/ringonce/internal/source"
)

var errTooLarge = errors.New("its effect would be larger than the outbox takes; " +
	"raise gateway.max_body and the topics' max.message.bytes, then rewind")

// incoming is one record on its way through the processor. Most records are a copy of an event.
type incoming struct {
	record *kgo.Record
	// isLive says that the record is being read for the first time, and not by a rewind or from a dead letter.
	isLive bool
	// rewindID names the rewind that is reading the record again. It is empty for a live record.
	rewindID string
	// forwardedBy names the rewind that has sent a live record here, if any has.
	forwardedBy string
	// isSecondTry says that the record gave no event when it was first read, and that a rewind or
	// an approval has brought it back.
	isSecondTry bool
	// trace is the trace context for whatever the record causes.
	trace tracing.Context

	// [task.decode] sets these.
	isDecoded bool
	source.Arrival
	// step is where the event goes. wasOnPath says that this partition is on the path of the key by which
	// the record came, or of the key by which it goes on.
	step      partitioning.Step
	wasOnPath bool
	// parts are the events of a record that is a batch. Each is judged on its own call's partition.
	parts   []source.Arrival
	key     event.Key
	meaning event.Meaning
	// ownMeaning is the meaning without what the event takes from others of its call.
	ownMeaning event.Meaning
	// isProvisional is the event's own [event.Event.IsProvisional], which its call's answer may clear.
	isProvisional bool
	// completesFormerEnd says that this is the full report of an end whose shorter report was read with
	// a former mapping, and that under that mapping the two agree.
	completesFormerEnd bool

	// roomForEffect spares the usual record an allocation.
	roomForEffect [1]event.Effect

	// The rest is what came of the record.
	verdict event.Verdict
	// attempts counts the copies of its key so far.
	attempts uint64
	// call is the call whose receipts have counted it, if any.
	call *call
	// wasRefused says that an earlier copy of its key was refused.
	wasRefused bool
	// filedUndecodable and filedConflict say that it has given a dead letter of that kind.
	filedUndecodable, filedConflict bool
	// isTooOld says that a rewind left it alone, because its receipt may have expired.
	isTooOld bool
}

// begin starts the work on a record. The result is valid until the next call of begin.
func (t *task) begin(record *kgo.Record) *incoming {
	t.current = incoming{record: record, trace: tracing.FromRecord(record)}
	return &t.current
}

// decode reads the record with its source's settings, and derives its key and its meaning. If the
// record gives no event, in.Err says why.
func (t *task) decode(in *incoming) error {
	if in.isDecoded {
		return nil // a rewind or an approval has looked at the record before it sent it to process
	}
	in.isDecoded = true
	in.Arrival, in.parts = t.sources.Get().Read(t.keyer, in.record)
	if t.isTooLarge(in) {
		in.parts = nil
		in.Refuse(errTooLarge)
	}
	if in.Event == nil {
		in.key = in.Key(t.keyer)
		return nil
	}
	if err := t.routeAndRecognise(in); err != nil {
		return err
	}
	in.key = in.Event.Key
	in.meaning = t.keyer.Meaning(in.Event)
	in.ownMeaning = in.meaning
	in.isProvisional = in.Event.IsProvisional
	if !in.isJudgedHere() {
		return nil
	}
	if err := t.yieldToEarlierReport(in); err != nil {
		return err
	}
	return t.completeFromAnswer(in)
}

// routeAndRecognise finds the event's next step, and sets the event's key. Only the partition that has a
// call's receipts may recognise an event, because any other would stamp a wrong answer on the record.
func (t *task) routeAndRecognise(in *incoming) error {
	if err := t.route(in); err != nil {
		return err
	}
	if !in.isJudgedHere() {
		in.Event.Key = in.Key(t.keyer)
		return nil
	}
	routeKey := in.RouteKey()
	if err := in.Recognise(t.keyer, history{task: t}); err != nil {
		return err
	}
	if in.RouteKey() == routeKey {
		return nil
	}
	return t.route(in) // The event is not known under its former subject, and its own has another path.
}

// isTooLarge reports whether the record would lead to a write that Kafka refuses, which would fail
// every commit of its batch, for ever. A record that Kafka has accepted can be far larger than the
// topic's limit, because that limit is on compressed batches.
func (t *task) isTooLarge(in *incoming) bool {
	// A JSON escape takes at most six bytes for one, so a small event need not be encoded to be sure.
	const worstGrowth = 6
	limit := t.cluster.MaxPayloadBytes()
	switch {
	case slices.ContainsFunc(in.parts, func(part source.Arrival) bool { return len(part.Body) > limit }):
		return true
	case in.Event == nil:
		return false
	case len(in.Body) > limit:
		return true
	case worstGrowth*in.Event.Size() < limit:
		return false
	default:
		effect := event.Effect{Event: in.Event}
		return len(effect.JSON()) > limit
	}
}

// checkLimits returns the limit that an event is over, if any: a value that can't be believed, or
// calls.max_events. A copy that says nothing new is over no limit, since its first copy was let
// through by an earlier release, or under another calls.max_events.
func (t *task) checkLimits(in *incoming, c *call) (overLimit, err error) {
	badValue := in.CheckLimits()
	// The end is what bills, so even a full call takes it.
	isFull := c.receipts.Count() >= int64(t.cfg.Calls.MaxEvents) && in.Event.Type != event.Ended
	if badValue == nil && !isFull {
		return nil, nil
	}
	found, err := c.receipts.Peek(in.key, in.meaning)
	if err != nil {
		return nil, err
	}
	saysNothingNew := found.Match == dedup.KnownConflict || isExactCopy(in, found)
	switch {
	case badValue != nil && !saysNothingNew:
		return badValue, nil
	case isFull && found.Match == dedup.Unseen:
		return fmt.Errorf("its call has had %d events already; raise calls.max_events, then rewind", t.cfg.Calls.MaxEvents), nil
	default:
		return nil, nil
	}
}

// markIgnored remembers an ignored record, so that a timeline can show it, and so that a rewind
// judges it again under a configuration that may read it as an event.
func (t *task) markIgnored(in *incoming) {
	mark := callstate.OffsetMark{Kind: callstate.MarkUnjudged, SetAt: t.clock.now}
	if in.CallSID != "" {
		mark.IgnoredKey = t.marks.addIgnored(t.keyer.Call(in.CallSID), in)
	}
	t.marks.set(in.record.Offset, mark)
	in.attempts = 1
}

// rejectUndecodable files a record that gives no usable event as a dead letter. The record leaves no
// receipt. Its offset is marked, so that a rewind judges it again.
func (t *task) rejectUndecodable(in *incoming, cause error) error {
	in.Refuse(cause)
	t.marks.set(in.record.Offset, callstate.OffsetMark{Kind: callstate.MarkUnjudged, SetAt: t.clock.now})
	in.attempts = 1
	return t.fileUndecodable(in, cause)
}
