package processor

import (
	"github.com/ringonce/ringonce/dedup"
	"github.com/ringonce/ringonce/internal/event"
	"github.com/ringonce/ringonce/internal/lifecycle"
)

// This file has the side roads of step 2 in [task.process].
//
// To refuse a key is to keep its receipt without applying its event, and to file a dead letter.
// Later copies then find the receipt refused, and are not taken for duplicates of an applied event.
// Only an approval ends the refusal.

// recordInWindow counts a copy in its call's receipts, and returns what the dedup window knew of
// the key before. The comparison itself is [dedup.Subject.Record].
func (t *task) recordInWindow(in *incoming, c *call) (dedup.Judgement, error) {
	found, err := t.record(in, c)
	if err != nil {
		return found, err
	}
	if in.Claim != nil {
		c.receipts.KeepFor(in.Claim.Keep) // a `once` rule may keep its key for longer than the window
	}
	// Most later copies give no effect and name no lineage. They are spared the read of the stored one.
	if isExactCopy(in, found) && lifecycle.LineageOf(in.Event) == (lifecycle.Lineage{}) {
		return found, nil
	}
	return found, t.learnLineage(in, c)
}

// record counts a copy in the call's receipts. The first copy of a key also gives the receipt its note.
func (t *task) record(in *incoming, c *call) (dedup.Judgement, error) {
	found, err := c.receipts.Record(in.key, in.meaning, t.clock.now)
	if err != nil {
		return found, err
	}
	c.scope = in.Scope
	if found.Match == dedup.Unseen {
		note := newReceiptNote(t.keyer, in)
		c.setNote(in.key, &note)
		err = c.noteIfListed(in)
	}
	in.call = c
	in.attempts = found.Attempts
	in.wasRefused = found.Refused
	return found, err
}

// isExactCopy reports whether a copy agrees with the earlier copies of its key, and adds nothing.
func isExactCopy(in *incoming, found dedup.Judgement) bool {
	return found.Match == dedup.Same && found.Standing.Covers(in.meaning)
}

// amend takes a copy that agrees with the earlier ones and has a field that they lacked. The copy
// completes an event that is still held, or corrects an end whose bill it changes. If it does
// neither, it is a duplicate.
func (t *task) amend(in *incoming, c *call, found dedup.Judgement) (event.Verdict, error) {
	fuller := found.Standing.With(in.meaning)
	if in.Event.Type == event.Ended && !in.Event.IsProvisional {
		c.Confirm(in.key, in.ReorderWait())
	}
	if err := c.noteIfFinal(in); err != nil {
		return noVerdict, err
	}
	effects, changed := c.Amend(t.calls.rules, t.clock.now, in.Event, found.Standing, fuller)
	if !changed {
		return event.VerdictDuplicate, nil
	}
	if err := c.noteIfListed(in); err != nil {
		return noVerdict, err
	}
	return c.heldOrApplied(in.key), t.emit(c, effects)
}

// rejectCopyOfRefused takes a copy that agrees with a refused event. It files another dead letter
// only if approving the existing one would lose what this copy adds.
func (t *task) rejectCopyOfRefused(in *incoming, c *call, found dedup.Judgement) error {
	if found.Standing.Covers(in.meaning) {
		return nil // the first copy's dead letter stands for both
	}
	other, err := t.findInOtherScope(in, c)
	if err != nil {
		return err
	}
	if other != nil {
		return nil // the approval of a scope conflict applies all that the copies have said
	}
	return t.fileBeyondWindow(in, c)
}

// fileNewConflict files a copy that disagrees with the earlier ones. Its verdict is conflict, unless
// the key was refused because the call is in another scope. No applied meaning stands then, so the
// copy is one more scope conflict, and its verdict is dead.
func (t *task) fileNewConflict(in *incoming, c *call, found dedup.Judgement) (event.Verdict, error) {
	if in.completesFormerEnd {
		return t.replaceFormerEnd(in, c, found)
	}
	if found.Refused {
		other, err := t.findInOtherScope(in, c)
		if err != nil {
			return noVerdict, err
		}
		if other != nil {
			return event.VerdictDead, t.fileScopeConflict(in, c, other)
		}
	}
	return event.VerdictConflict, t.fileKeyConflict(in, c, found)
}

// refuseBeyondWindow refuses a new key whose event is so old that an earlier receipt may have expired.
func (t *task) refuseBeyondWindow(in *incoming, c *call) error {
	c.receipts.Refuse(in.key)
	return t.fileBeyondWindow(in, c)
}

// refuseIfKnownElsewhere refuses a new key if applying its event could bill the call a second time,
// under another tenant or account. It returns noVerdict if the event may be applied.
func (t *task) refuseIfKnownElsewhere(in *incoming, c *call) (event.Verdict, error) {
	hasEnded, err := t.hasEndedUnderAnotherKey(in)
	if err != nil {
		return noVerdict, err
	}
	if hasEnded {
		return event.VerdictConflict, t.refuseRekeyed(in, c)
	}
	other, err := t.findInOtherScope(in, c)
	if err != nil || other == nil {
		return noVerdict, err
	}
	c.receipts.Refuse(in.key)
	c.Learn(other.Lineage()) // for the effect that an approval gives
	return event.VerdictDead, t.fileScopeConflict(in, c, other)
}
