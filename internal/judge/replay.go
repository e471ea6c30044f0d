package judge

import (
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/ringonce/ringonce/dedup"
	"github.com/ringonce/ringonce/internal/event"
)

// Replay judges anew only a record that gave no event the first time. Any other
// has had its effect, so if today's configuration reads it differently, that is
// a conflict for a person to decide, and never a second effect.
func (t *Task) Replay(record *kgo.Record) error {
	if t.isRedrive(record) {
		return nil
	}
	d := t.read(record)
	marked, err := t.marks.get(record.Offset)
	switch {
	case err != nil:
		return err
	case d.Event == nil && (len(d.parts) == 0 || marked.kind != markUnjudged):
	case marked.kind == markUnjudged:
		if err := t.judgeAnew(d); err != nil || d.undecodable {
			return err
		}
		return t.resolve(t.undecodableID(record.Offset), "after a rewind, "+d.result())
	// It was discarded, or forwarded. A forward's copy is replayed where it went.
	case marked.kind == markSettled, !t.belongsHere([]byte(d.CallSID)) && !t.belongsHere(record.Key):
	// Kafka deletes whole segments, so a record can outlive its receipt.
	case t.window.MayHaveForgotten(record.Timestamp, t.clock.now):
	default:
		return t.replayEvent(d)
	}
	t.note(d, event.VerdictReplayed, 0)
	return nil
}

func (t *Task) replayEvent(d *delivery) error {
	c, err := t.calls.get(t.keyer.Subject(d.Event), t.clock.now)
	if err != nil {
		return err
	}
	found, err := c.receipts.Peek(d.key, d.meaning)
	if err != nil {
		return err
	}
	if found.Match == dedup.Same && found.Refused && !found.Standing.Covers(d.meaning) {
		_, err = c.receipts.Record(d.key, d.meaning, t.clock.now) // an approval must have all that its copies said
	}
	if found.Match == dedup.Same || found.Match == dedup.KnownConflict {
		t.note(d, event.VerdictReplayed, found.Attempts)
		return err
	}
	// Remembered, so that another rewind, or a live copy, writes no second letter and no effect.
	first := noteOf(d.Event)
	first.rekeyed = true
	if found, err = c.record(d, t.clock.now, first); err != nil {
		return err
	}
	t.note(d, event.VerdictConflict, found.Attempts)
	if found.Match == dedup.NewConflict {
		return t.writeConflict(d, c, found)
	}
	c.receipts.Refuse(d.key)
	return t.writeMeaningLetter(d, c, event.Cause{
		Reason:   event.KeyConflict,
		Detail:   "this record was handled before under another key: its source's tenant, account, environment or mapping has been edited since",
		Conflict: &event.Conflict{Second: d.meaning},
	})
}
