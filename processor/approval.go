package processor

import (
	"slices"

	"github.com/tidwall/gjson"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/ringonce/ringonce/dedup"
	"github.com/ringonce/ringonce/internal/admin/api"
	"github.com/ringonce/ringonce/internal/callstate"
	"github.com/ringonce/ringonce/internal/deadletter"
	"github.com/ringonce/ringonce/internal/event"
	"github.com/ringonce/ringonce/internal/kafka"
)

// An approval takes two steps. Redrive writes the dead letter, signed, to the events topic, and
// handleApproval carries it out when the task reads that record. So the events topic has the cause
// of every effect in its place.
//
// An approval is identified by its dead letter's id and round, and not by an idempotency key. So the
// dedup window can't swallow it, and a second copy of it does nothing.
//
// Other records may change the call between the two steps. The approval therefore has the version that
// the person saw, and approveEvent checks it again. See review.go.

// Redrive implements [deadletter.Executor]. published is the dead letter as its topic has it.
func (t *task) Redrive(dead *deadletter.Letter, _ *deadletter.DecisionRequest, published []byte) error {
	if gjson.GetBytes(published, "record.truncated").Bool() {
		if dead.IsErased {
			return errErasedRecord
		}
		return deadletter.RefusalError("its record was too large to keep; raise gateway.max_body and rewind, or discard it")
	}
	value := callstate.EncodeApproval(published, dead.Now.Version)
	t.tx.Produce(&kgo.Record{
		Topic:     t.cluster.Topics.Events,
		Partition: t.partition,
		Key:       []byte(dead.Subject),
		Value:     value,
		Headers:   []kgo.RecordHeader{callstate.SignApproval(t.keyer, value)},
	})
	return nil
}

// Settle implements [deadletter.Executor], for a dead letter that a person has closed without
// approving it. It marks an undecodable record, so that no rewind applies what was discarded.
func (t *task) Settle(dead *deadletter.Letter, _ *deadletter.DecisionRequest) error {
	ref, err := decodeDeadLetterRef(dead.Ref)
	if err != nil {
		return err
	}
	mark, err := t.marks.get(ref.offset)
	if err != nil {
		return err
	}
	if mark.Kind == callstate.MarkUnjudged && dead.Reason == event.Undecodable {
		t.marks.set(ref.offset, callstate.OffsetMark{Kind: callstate.MarkSettled, SetAt: t.clock.now})
	}
	return t.releaseReceipts(ref)
}

// resolve closes a dead letter whose record has been dealt with, and reports whether it was unclosed.
func (t *task) resolve(id, why string) (closed bool, err error) {
	dead, err := t.deadLetters.Resolve(id, why)
	if err != nil || dead == nil {
		return false, err
	}
	ref, err := decodeDeadLetterRef(dead.Ref)
	if err != nil {
		return false, err
	}
	return true, t.releaseReceipts(ref)
}

// releaseReceipts lets the receipts expire that a closed dead letter was keeping.
func (t *task) releaseReceipts(ref deadLetterRef) error {
	if ref.subject == (event.SubjectID{}) {
		return nil
	}
	c, err := t.calls.get(ref.subject, t.clock.now)
	if err != nil {
		return err
	}
	if c.unclosedDeadLetters > 0 {
		c.unclosedDeadLetters--
	}
	return nil
}

// handleApproval carries out the approval that the events topic has at an offset. It decodes the dead
// letter's record with today's configuration, and resolves the dead letter if that succeeds.
func (t *task) handleApproval(approved *callstate.Approval, offset int64) error {
	dead, err := t.deadLetters.Get(approved.ID)
	if err != nil || dead == nil {
		return err
	}
	isAwaited := dead.Status == api.Redriving && dead.Round == approved.Round
	// A restored state may be older than the decision, and then its dead letter does not show it.
	isFromBeforeRestore := t.recovery.mayHaveHandled(offset)
	if !isAwaited && (!isFromBeforeRestore || dead.Status.IsClosed()) {
		return nil
	}

	in := t.begin(kafka.RecordOf(approved.Record))
	if err := t.decode(in); err != nil {
		return err
	}
	switch {
	case dead.Reason == event.Undecodable && dead.Type == "": // the record gave no event
		if err := t.processAgain(in); err != nil {
			return err
		}
	case !t.isEventOf(dead, in):
		return t.deadLetters.Reopen(dead,
			"today's configuration reads this record as another event, or as another call's; undo the edit, or discard it")
	case dead.Reason == event.Undecodable: // the event was applied, and a `once` rule failed
		t.reportVerdict(in, event.VerdictReplayed)
		if err := t.sendClaims(in); err != nil {
			return err
		}
	default:
		return t.approveEvent(dead, approved, in, isFromBeforeRestore)
	}
	if in.filedUndecodable {
		return nil // the same dead letter has been opened again
	}
	_, err = t.resolve(dead.ID, in.describeResult())
	return err
}

// isEventOf reports whether a dead letter's record still decodes to the event that was filed.
func (t *task) isEventOf(dead *deadletter.Letter, in *incoming) bool {
	if in.Event == nil || in.key.String() != dead.IdempotencyKey || !t.isOnPath([]byte(in.CallSID)) {
		return false
	}
	if dead.Reason == event.Undecodable {
		return true
	}
	// The id of any other dead letter is derived from the meaning, so it shows whether that has changed.
	// An end may have been filed before its call's answer came.
	meanings := []event.Meaning{in.meaning, in.ownMeaning}
	// An event that was refused before its mapping was corrected is applied as it reads today. That does
	// not hold for a conflict, where a person has chosen between the values that the dead letter shows.
	if dead.Reason != event.KeyConflict && in.MayHaveFormerMeaning() {
		if former, wasEvent := in.FormerMeaning(t.keyer); wasEvent {
			meanings = append(meanings, former)
		}
	}
	return slices.ContainsFunc(meanings, func(m event.Meaning) bool {
		return t.keyer.MeaningLetterID(dead.Reason, in.key, m) == dead.ID
	})
}

// approveEvent carries out the approval of a conflict or of a refused event.
func (t *task) approveEvent(dead *deadletter.Letter, approved *callstate.Approval, in *incoming, isFromBeforeRestore bool) error {
	c, err := t.calls.get(t.keyer.Subject(in.Event), t.clock.now)
	if err != nil {
		return err
	}
	review, err := t.reviewEvent(dead, in, c)
	if err != nil {
		return err
	}
	isStale := approved.Seen != review.Version(approved.Round)
	if approved.Seen == "" {
		// An earlier release wrote the approval. If that release has carried it out too, the restored
		// state must do the same.
		isStale = review.Changed && !isFromBeforeRestore
	}
	if isStale {
		return t.deadLetters.Reopen(dead, "the call changed between the approval and its turn, so nothing was applied")
	}
	isLost, err := t.hasLostCorrection(in, c)
	if err != nil {
		return err
	}
	if isLost && !isFromBeforeRestore {
		return t.deadLetters.Reopen(dead, "this event was corrected before the state was lost, "+
			"and the restored state does not know how; settle it at the destination, and discard this letter")
	}
	verdict, err := t.overrule(in, c, dead.Reason)
	if err != nil {
		return err
	}
	t.reportVerdict(in, verdict)
	_, err = t.resolve(dead.ID, in.describeResult())
	return err
}

// overrule makes an approved copy count, against what the dedup window said of it. reason is why it
// was filed. The receipt may have changed since then, if another dead letter of its key was approved.
func (t *task) overrule(in *incoming, c *call, reason event.Reason) (event.Verdict, error) {
	found, err := c.receipts.Peek(in.key, in.meaning)
	if err != nil {
		return noVerdict, err
	}
	in.attempts = found.Attempts
	note, err := c.noteOf(in.key) // the dead letter has kept the receipt from expiring
	if err != nil {
		return noVerdict, err
	}
	if err := t.learnLineage(in, c); err != nil {
		return noVerdict, err
	}
	switch {
	case found.Refused && note.rekeyed:
		return event.VerdictApplied, t.correctRekeyed(in, c, found.Standing)
	case found.Refused:
		return t.applyRefused(in, c, found, reason)
	case isExactCopy(in, found):
		// Another dead letter that said the same was approved first.
		c.receipts.Overrule(in.key, found.Standing.With(in.meaning), t.clock.now)
		return event.VerdictDuplicate, nil
	case reason == event.KeyConflict:
		return t.correct(in, c, found)
	// In the other cases the copy was approved as its key's first, and another has become that since.
	case found.Match == dedup.Same:
		c.receipts.Overrule(in.key, found.Standing.With(in.meaning), t.clock.now)
		return t.amend(in, c, found)
	default:
		return event.VerdictConflict, t.fileKeyConflict(in, c, found)
	}
}

// correct lets an approved conflict's meaning stand, and emits the correction.
func (t *task) correct(in *incoming, c *call, found dedup.Judgement) (event.Verdict, error) {
	chosen := chosenOver(found, in.meaning)
	c.receipts.Overrule(in.key, chosen, t.clock.now)
	if err := c.noteVia(in); err != nil {
		return noVerdict, err
	}
	effects := c.Correct(t.calls.rules, t.clock.now, in.Event, found.Standing, chosen)
	return c.heldOrApplied(in.key), t.emit(c, effects)
}

// chosenOver returns the meaning that stands once a conflict with the given meaning has been approved.
func chosenOver(found dedup.Judgement, approved event.Meaning) event.Meaning {
	if found.Match == dedup.Same { // it only adds to what stands
		return found.Standing.With(approved)
	}
	return found.Standing.ReplacedBy(approved)
}

// applyRefused ends a key's refusal, and takes its event through steps 3 and 4 of [task.process].
// Only the approval of a scope conflict lets an event into a second scope.
func (t *task) applyRefused(in *incoming, c *call, found dedup.Judgement, reason event.Reason) (event.Verdict, error) {
	meaning := in.meaning
	if reason != event.ScopeConflict {
		other, err := t.findInOtherScope(in, c)
		if err != nil {
			return noVerdict, err
		}
		if other != nil {
			return event.VerdictDead, t.fileScopeConflict(in, c, other)
		}
	} else if found.Match == dedup.Same {
		// Later copies that said more got no dead letter of their own, so this one carries it all.
		meaning = meaning.With(found.Standing)
		in.Event.Data.Adopt(meaning)
	}
	c.receipts.Overrule(in.key, meaning, t.clock.now)

	if err := c.noteVia(in); err != nil {
		return noVerdict, err
	}
	if err := c.noteIfShared(in); err != nil {
		return noVerdict, err
	}
	effects := c.Accept(nil, t.calls.rules, t.clock.now, in.Event, in.ReorderWait())
	if err := t.emit(c, effects); err != nil {
		return noVerdict, err
	}
	return c.heldOrApplied(in.key), t.followUp(in, c)
}

// describeResult says, for a resolved dead letter's history, what has come of its record.
func (in *incoming) describeResult() string {
	if in.verdict == noVerdict {
		return "it was sent on to its call's partition"
	}
	return "its verdict is now " + string(in.verdict)
}
