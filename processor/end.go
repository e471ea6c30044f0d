package processor

import (
	"github.com/ringonce/ringonce/internal/event"
)

// This file has the ends whose bill depends on another event of their call.
//
// Some ends take their outcome or their duration from the call's answer; see [event.FromAnswer].
// The two events can come in either order. The receipts have both of their times, so whichever
// comes second completes the end.

// completeFromAnswer gives an end what it takes from its call's answer, if that has come.
func (t *task) completeFromAnswer(in *incoming) error {
	end := in.Event
	if end.Type != event.Ended || end.FromAnswer == event.NothingFromAnswer {
		return nil
	}
	c, err := t.calls.get(t.keyer.Subject(end), t.clock.now)
	if err != nil {
		return err
	}
	answer, wasAnswered, err := c.findNote(t.keyer.KeyOfOnly(event.Answered, end))
	if err != nil || !wasAnswered {
		return err
	}
	in.meaning = end.FromAnswer.Apply(in.meaning, answer.happened, end.Time)
	end.Data.SetBill(in.meaning)
	end.IsProvisional = false
	return nil
}

// noteIfFinal stores the time and the [event.FromAnswer] of an end's full report in the end's receipt.
// An answer that comes later then completes that report, and not a shorter one that came first.
func (c *call) noteIfFinal(in *incoming) error {
	if !in.Event.IsFinal {
		return nil
	}
	note, err := c.noteOf(in.key)
	if err != nil {
		return err
	}
	note.fromAnswer = in.Event.FromAnswer
	note.happened = in.Event.Time
	c.setNote(in.key, &note)
	return nil
}

// completeEarlierEnd is called for an event that the call has just accepted. If that is the answer,
// and the end came first, the end gets what it takes from the answer: in place if the end is still
// held, and otherwise by a correction.
func (t *task) completeEarlierEnd(in *incoming, c *call) error {
	if in.Event.Type != event.Answered || !c.HasEnd() {
		return nil
	}
	key := t.keyer.KeyOfOnly(event.Ended, in.Event)
	note, _, err := c.findNote(key)
	if err != nil || note.fromAnswer == event.NothingFromAnswer {
		return err
	}
	found, err := c.receipts.Peek(key, nil)
	if err != nil {
		return err
	}
	completed := note.fromAnswer.Apply(found.Standing, in.Event.Time, note.happened)
	if found.Standing.Covers(completed) {
		return nil
	}
	// Overrule keeps the meaning that it replaces as a conflict, unless that meaning is empty. No copy has
	// disagreed here, so the first call empties it.
	c.receipts.Overrule(key, nil, t.clock.now)
	c.receipts.Overrule(key, completed, t.clock.now)

	// The data of an end that has been released is gone, so its correction has the answer's.
	end := *in.Event
	end.Type = event.Ended
	end.Key = key
	end.Time = note.happened
	c.Confirm(key, in.ReorderWait())
	effects := c.Complete(t.calls.rules, t.clock.now, &end, found.Standing, completed)
	return t.emit(c, effects)
}

// yieldToEarlierReport gives an end the bill of an earlier report of the same end, if the two differ by
// no more than the end's [event.Leeway]. The end is then a duplicate, and not a conflict.
func (t *task) yieldToEarlierReport(in *incoming) error {
	end := in.Event
	if end.Leeway == (event.Leeway{}) {
		return nil
	}
	c, err := t.calls.get(t.keyer.Subject(end), t.clock.now)
	if err != nil {
		return err
	}
	first, isKnown, err := c.findNote(in.key)
	if err != nil || !isKnown {
		return err
	}
	found, err := c.receipts.Peek(in.key, in.meaning)
	if err != nil {
		return err
	}
	if end.Leeway.Admits(in.meaning, found.Standing, first.happened.Sub(end.Time)) {
		in.meaning = found.Standing
		end.Data.SetBill(in.meaning)
	}
	return nil
}
