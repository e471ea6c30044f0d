package processor

import (
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/ringonce/ringonce/dedup"
	"github.com/ringonce/ringonce/internal/callstate"
	"github.com/ringonce/ringonce/internal/event"
	"github.com/ringonce/ringonce/internal/source"
)

// noVerdict is the result for a record that was forwarded. It gets its verdict where it went.
const noVerdict event.Verdict = ""

// Handle takes the next record of the events topic.
func (t *task) Handle(record *kgo.Record) error {
	t.clock.observe(record.Timestamp)

	if callstate.IsGrowRecord(t.keyer, record) {
		return t.adopt(record)
	}
	approved, err := callstate.ReadApproval(t.keyer, record)
	if err != nil {
		return err
	}
	if approved != nil {
		return t.handleApproval(approved, record.Offset)
	}

	in := t.begin(record)
	in.isLive = true
	span := t.startRecordSpan(in)
	in.forwardedBy, in.isSecondTry = readSecondTry(record)
	verdict, err := t.process(in)
	if err != nil {
		return err
	}
	t.reportVerdict(in, verdict)
	if err := in.noteCopy(); err != nil {
		return err
	}
	t.reportRecordSpan(span, in)
	t.countVerdict(in)
	return t.answerSender(in, source.AwaitedAs(record))
}

// process takes one record through the four steps, and returns its verdict. Only the first copy of
// an event reaches the end. Every other record leaves by a side road on the way.
func (t *task) process(in *incoming) (event.Verdict, error) {
	now := t.clock.now

	// 1. Decode: turn the record into an event, with its idempotency key and its meaning.
	if err := t.decode(in); err != nil {
		return noVerdict, err
	}
	switch {
	case len(in.parts) > 0: // a batch of events, which may be of many calls
		t.forwardParts(in)
		return noVerdict, nil
	case in.Ignored(): // valid, and of a kind that gives no event
		t.markIgnored(in)
		return event.VerdictIgnored, nil
	case in.Err != nil:
		return event.VerdictDead, t.rejectUndecodable(in, in.Err)
	case !in.isJudgedHere():
		return noVerdict, t.forward(in)
	}

	// 2. Judge: ask the dedup window whether it has seen the key, and with which meaning.
	c, err := t.calls.get(t.keyer.Subject(in.Event), now)
	if err != nil {
		return noVerdict, err
	}
	if err := t.useFormerMeaning(in, c); err != nil {
		return noVerdict, err
	}
	overLimit, err := t.checkLimits(in, c)
	if err != nil {
		return noVerdict, err
	}
	if overLimit != nil {
		return event.VerdictDead, t.rejectUndecodable(in, overLimit)
	}
	found, err := t.recordInWindow(in, c)
	if err != nil {
		return noVerdict, err
	}
	switch found.Match {
	case dedup.Same: // the key is known, and this copy agrees with the earlier ones
		switch {
		case found.Refused: // the first copy is a dead letter, so nothing was applied
			return event.VerdictDead, t.rejectCopyOfRefused(in, c, found)
		case found.Standing.Covers(in.meaning): // it says nothing new
			return event.VerdictDuplicate, c.noteIfFinal(in)
		default: // it adds a field, such as an end's duration
			return t.amend(in, c, found)
		}
	case dedup.NewConflict: // the key is known, and this copy disagrees
		return t.fileNewConflict(in, c, found)
	case dedup.KnownConflict: // it disagrees in a way that has been filed before
		return event.VerdictConflict, t.fileAgainIfListed(in, c, found)
	case dedup.Unseen: // the key is new, but the event may still have had its effect
		if in.IsTooOld || t.window.MayHaveForgotten(in.Event.When(), now) {
			return event.VerdictDead, t.refuseBeyondWindow(in, c)
		}
		if verdict, err := t.refuseIfKnownElsewhere(in, c); verdict != noVerdict || err != nil {
			return verdict, err
		}
	}

	// 3. Transition: the call's state machine applies the event, or holds it until its turn.
	if err := c.noteIfShared(in); err != nil {
		return noVerdict, err
	}
	effects := c.Accept(in.roomForEffect[:0], t.calls.rules, now, in.Event, in.ReorderWait())

	// 4. Emit: add the effects to the outbox, in the batch's transaction.
	if err := t.emit(c, effects); err != nil {
		return noVerdict, err
	}
	if err := t.followUp(in, c); err != nil {
		return noVerdict, err
	}
	return c.heldOrApplied(in.key), nil
}

// followUp does what a newly accepted event causes besides its own effect.
func (t *task) followUp(in *incoming, c *call) error {
	if err := t.completeEarlierEnd(in, c); err != nil {
		return err
	}
	return t.sendClaims(in)
}
