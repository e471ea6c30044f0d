package processor

import (
	"cmp"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/ringonce/ringonce/dedup"
	"github.com/ringonce/ringonce/internal/admin/api"
	"github.com/ringonce/ringonce/internal/callstate"
	"github.com/ringonce/ringonce/internal/event"
	"github.com/ringonce/ringonce/internal/lifecycle"
	"github.com/ringonce/ringonce/internal/stream/replay"
)

const (
	// rewindHeader marks a forwarded record as a second try. Its value is the id of the rewind in whose
	// figures the record's verdict counts. It is empty after an approval, or a reset of the group's offsets.
	rewindHeader = "ringonce-rewind"
	// maxRewindIDSize bounds the header's value, which any producer can set.
	maxRewindIDSize = 64
)

// Replay takes a record that a rewind reads again.
//
// It judges the record anew only if it gave no event the first time. Any other record has had its
// effect. If today's configuration reads such a record differently, that is a conflict for a person
// to decide, and never a second effect.
func (t *task) Replay(job replay.Job, record *kgo.Record) error {
	if callstate.IsApproval(t.keyer, record) || callstate.IsGrowRecord(t.keyer, record) {
		return nil
	}
	in := t.begin(record)
	in.rewindID = job.ID
	if err := t.decode(in); err != nil {
		return err
	}
	if err := t.rewindRecord(in); err != nil {
		return err
	}
	if in.verdict != noVerdict { // a forwarded record is counted where it went
		t.tx.Count(job.ID, in.rewindOutcome())
	}
	return nil
}

// rewindRecord chooses what to do with a decoded record, and reports its verdict.
func (t *task) rewindRecord(in *incoming) error {
	mark, err := t.marks.get(in.record.Offset)
	if err != nil {
		return err
	}
	verdict := event.VerdictReplayed
	switch {
	case mark.Kind == callstate.MarkSettled, mark.Kind == callstate.MarkForwarded:
		in.Err = nil // it was discarded or forwarded, so it counts as replayed even if it can't be read
	case mark.Kind == callstate.MarkUnjudged && (in.Event != nil || len(in.parts) > 0):
		return t.rewindUnjudged(in)
	case in.Event == nil:
		// It gives no event today, or it is a batch whose parts are replayed where they went.
	case t.wasForwardedWithoutMark(in):
		// It was forwarded, and is replayed where it went.
	case t.window.MayHaveForgotten(in.record.Timestamp, t.clock.now):
		in.isTooOld = true // Kafka deletes whole segments, so a record can outlive its receipt
	default:
		if verdict, err = t.compareWithPast(in); err != nil {
			return err
		}
	}
	t.reportVerdict(in, verdict)
	return nil
}

// wasForwardedWithoutMark reports whether a record's keys show that it can't have been judged here. An event's
// former subject and its own must both be on the path. After a growth, this partition may pass the former
// subject on, and the route key then does not change to the event's own subject as it did at first.
func (t *task) wasForwardedWithoutMark(in *incoming) bool {
	isEventOnPath := t.isOnPath([]byte(in.RouteKey())) && t.isOnPath([]byte(in.CallSID))
	return !isEventOnPath && !t.isOnPath(in.record.Key)
}

// rewindUnjudged judges a record that gave no event at first and does today. It closes the record's
// dead letter, if there is one.
func (t *task) rewindUnjudged(in *incoming) error {
	if err := t.processAgain(in); err != nil {
		return err
	}
	if in.filedUndecodable {
		return nil
	}
	closed, err := t.resolve(t.undecodableID(in.record.Offset), "after a rewind, "+in.describeResult())
	if err != nil {
		return err
	}
	if closed {
		t.tx.Count(in.rewindID, api.LettersClosed)
	}
	return nil
}

// processAgain sends a record that gave no event at first through the pipeline, for a rewind or an
// approval, and reports its verdict.
func (t *task) processAgain(in *incoming) error {
	if err := t.marks.remove(in.record.Offset); err != nil {
		return err
	}
	in.isSecondTry = true
	verdict, err := t.process(in)
	if err != nil {
		return err
	}
	t.reportVerdict(in, verdict)
	return in.noteCopy()
}

// compareWithPast takes a record that was judged here, and that gives an event today.
//
// After an edit, that event may be of another call than the record was. A receipt would make this
// partition know that call, although another partition of the call's path may hold it. Both would then
// apply the call's events. So such a record is filed without a receipt.
func (t *task) compareWithPast(in *incoming) (event.Verdict, error) {
	if in.isJudgedHere() || !t.history().HasGrown() || !t.isOnPath([]byte(in.CallSID)) {
		return t.compareWithReceipt(in)
	}
	// An event with a former subject is routed by that subject, and its receipts are under its own.
	calls, err := t.calls.inEveryScope(t.keyer.Call(in.CallSID), t.clock.now)
	if err != nil {
		return noVerdict, err
	}
	if len(calls) > 0 {
		return t.compareWithReceipt(in)
	}
	return t.fileAsOtherCall(in)
}

// fileAsOtherCall files a conflict, once, that leaves no receipt. Its id makes [task.isEventOf] refuse an approval.
func (t *task) fileAsOtherCall(in *incoming) (event.Verdict, error) {
	id := t.keyer.OtherCallLetterID(in.key, in.meaning)
	filed, err := t.deadLetters.Get(id)
	if err != nil {
		return noVerdict, err
	}
	if filed != nil {
		return event.VerdictReplayed, nil // also if a person has discarded it
	}
	in.filedConflict = true
	_, err = t.file(in, event.Cause{
		ID:     id,
		Reason: event.KeyConflict,
		Detail: "this event was handled before as another call's: its source's mapping has been edited since; " +
			"settle the call by hand, and discard this letter",
		Conflict: &event.Conflict{Second: in.meaning},
	}, event.SubjectID{})
	return event.VerdictConflict, err
}

// compareWithReceipt checks that an event which was judged before still has the key and the meaning
// that it had then. It files a conflict if it does not.
func (t *task) compareWithReceipt(in *incoming) (event.Verdict, error) {
	c, err := t.calls.get(t.keyer.Subject(in.Event), t.clock.now)
	if err != nil {
		return noVerdict, err
	}
	// An event that was applied with a credential in its data was not applied wrongly.
	if in.MeaningLacksCredential() {
		if err := t.useFormerMeaning(in, c); err != nil {
			return noVerdict, err
		}
	}
	found, err := c.receipts.Peek(in.key, in.meaning)
	if err != nil {
		return noVerdict, err
	}
	in.attempts = found.Attempts
	saysMore := !found.Standing.Covers(in.meaning)
	if in.Event.Type == event.Ended {
		// An unanswered call that had no duration, and has 0 s today, needs no correction.
		saysMore = !lifecycle.BillsTheSame(found.Standing, found.Standing.With(in.meaning))
	}
	if found.Match == dedup.Same && saysMore && !found.Overruled {
		return t.fileFullerReading(in, c, found)
	}
	if found.Match == dedup.Same || found.Match == dedup.KnownConflict {
		return event.VerdictReplayed, nil
	}
	if found.Match == dedup.NewConflict && hasFullerReport(in, found.Standing) {
		// That report gets the conflict. Approving this one would give a correction without a duration.
		return event.VerdictReplayed, nil
	}
	// The meaning or the key is new. It is recorded, so that the next rewind knows it.
	if found, err = t.record(in, c); err != nil {
		return noVerdict, err
	}
	if err := in.noteReread(c, found.Attempts); err != nil {
		return noVerdict, err
	}
	if found.Match == dedup.NewConflict {
		return event.VerdictConflict, t.fileKeyConflict(in, c, found)
	}
	return event.VerdictConflict, t.refuseRekeyed(in, c)
}

// hasFullerReport reports whether a record is a provisional end, and another copy has given the
// duration that it lacks.
func hasFullerReport(in *incoming, standing event.Meaning) bool {
	return in.isProvisional && in.meaning.Get(event.FieldDuration) == "" && standing.Get(event.FieldDuration) != ""
}

// fileFullerReading takes a record in which today's configuration finds more than any copy has said,
// such as an end's duration. It files that as a conflict, once.
func (t *task) fileFullerReading(in *incoming, c *call, found dedup.Judgement) (event.Verdict, error) {
	if found.Refused {
		// The key has a dead letter already. Its approval must have all that the copies said.
		recorded, err := c.receipts.Record(in.key, in.meaning, t.clock.now)
		if err != nil {
			return noVerdict, err
		}
		return event.VerdictReplayed, in.noteReread(c, recorded.Attempts)
	}
	filed, err := t.deadLetters.Get(t.keyer.MeaningLetterID(event.KeyConflict, in.key, in.meaning))
	if err != nil {
		return noVerdict, err
	}
	if filed != nil {
		return event.VerdictReplayed, nil // also if a person has discarded it
	}
	return event.VerdictConflict, t.fileEvent(in, c, event.Cause{
		Reason: event.KeyConflict,
		Detail: "this " + string(in.Event.Type) + " says more than it did when it was handled: " +
			"its source's mapping has been edited since",
		Conflict: &event.Conflict{
			EffectID: event.EffectID(in.key, in.Event.Type, 0),
			First:    found.Standing,
			Second:   in.meaning,
		},
	})
}

// rewindOutcome returns the figure of a rewind in which the record counts.
func (in *incoming) rewindOutcome() replay.Outcome {
	switch {
	case in.filedConflict:
		return api.Conflict
	case in.isTooOld, in.verdict == event.VerdictDead && in.Event != nil:
		return api.TooOld
	case in.verdict == event.VerdictApplied, in.verdict == event.VerdictHeld:
		return api.Applied
	case len(in.parts) > 0, in.Err == nil:
		return api.Replayed
	case in.Ignored():
		return api.Ignored
	default:
		return api.Undecodable
	}
}

// passOnSecondTry marks a record that is forwarded for a second try, so that the partition which judges
// it is as strict as this one would be. A rewind counts the record where it sets out.
func (t *task) passOnSecondTry(in *incoming, forwarded *kgo.Record) {
	if !in.isSecondTry {
		return
	}
	id := cmp.Or(in.rewindID, in.forwardedBy)
	forwarded.Headers = append(forwarded.Headers, kgo.RecordHeader{Key: rewindHeader, Value: []byte(id)})
	if in.rewindID != "" {
		t.tx.Count(in.rewindID, api.Forwarded)
	}
}

// readSecondTry reads what [task.passOnSecondTry] has added to a record. A forged header can only make the
// judgement stricter, so it has no signature.
func readSecondTry(record *kgo.Record) (rewindID string, isSecondTry bool) {
	for _, header := range record.Headers {
		if header.Key == rewindHeader && len(header.Value) <= maxRewindIDSize {
			return string(header.Value), true
		}
	}
	return "", false
}
