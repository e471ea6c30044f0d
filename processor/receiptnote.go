package processor

import (
	"cmp"
	"fmt"
	"time"

	"github.com/ringonce/ringonce/internal/base/wire"
	"github.com/ringonce/ringonce/internal/event"
)

const receiptNoteVersion = 1

// The bits of an encoded note's flags. flagHappened, flagCorrected and flagRelated say which optional
// fields follow. The two highest bits hold an [event.FromAnswer].
const (
	flagLate = 1 << iota
	flagRekeyed
	flagHappened
	flagCorrected
	flagRelated
	flagTodaysMeaning

	fromAnswerShift = 6
)

// receiptNote is what the processor stores with each receipt, as its [dedup.Subject.Note]: when the
// event came, and which effects it has given. A timeline is built from the notes, and they number
// the corrections. A note has no personal data.
type receiptNote struct {
	eventType event.Type
	// Both times are stored to the millisecond. happened is the provider's time, and may be zero.
	receivedAt, happened time.Time
	// sequence is that of the event's effect, and zero until there is one.
	sequence uint64
	// late says that the effect was marked late.
	late bool
	// rekeyed says that the event had its effect under another key; see rekey.go.
	rekeyed bool
	// parent is the parent call that an end's effect named.
	parent string
	// origin is the [event.Keyer.Origin] of an event that is no end. It is stored in parent's place.
	origin string
	// hasTodaysMeaning says that the first copy was read with a corrected mapping, and not with the
	// former one; see [task.useFormerMeaning].
	hasTodaysMeaning bool
	// fromAnswer says what an end takes from its call's answer.
	fromAnswer  event.FromAnswer
	corrections []notedCorrection
}

// notedCorrection is one correction of an event's effect.
type notedCorrection struct {
	sequence uint64
	// old is the meaning that the correction replaced.
	old event.Meaning
}

// newReceiptNote returns the note for the first copy of a key.
func newReceiptNote(keyer *event.Keyer, in *incoming) receiptNote {
	e := in.Event
	note := receiptNote{
		eventType:        e.Type,
		receivedAt:       e.ReceivedAt,
		happened:         e.Time,
		hasTodaysMeaning: in.MayHaveFormerMeaning(),
		fromAnswer:       e.FromAnswer,
	}
	if !e.HappensOnce() {
		note.origin = keyer.Origin(e)
	}
	return note
}

// findNote returns a key's note, and reports false if the key has no receipt.
func (c *call) findNote(key event.Key) (note receiptNote, found bool, err error) {
	value, err := c.receipts.Note(key)
	if err != nil || value == nil {
		return note, false, err
	}
	note, err = decodeReceiptNote(value)
	return note, true, err
}

// noteOf returns the note of a key that has a receipt.
func (c *call) noteOf(key event.Key) (receiptNote, error) {
	value, err := c.receipts.Note(key)
	if err != nil {
		return receiptNote{}, fmt.Errorf("read a receipt: %w", err)
	}
	return decodeReceiptNote(value)
}

// setNote stores the note of a key whose receipt was just recorded or read.
func (c *call) setNote(key event.Key, note *receiptNote) {
	encoded := note.appendTo(c.arena.Scratch())
	c.receipts.SetNote(key, c.arena.Keep(encoded))
}

// noteEffect records an effect in its event's note. It also completes the effect with what only the
// note knows: a correction's revision, and the parent that a corrected end named.
func (c *call) noteEffect(effect *event.Effect) error {
	if effect.Event.Type == event.TimedOut {
		c.timeoutSequence = effect.Sequence
		return nil
	}
	note, err := c.noteOf(effect.Event.Key)
	if err != nil {
		return err
	}
	// An end's corrections name the same parent as the end, so that a destination's filter takes all
	// of them or none.
	if effect.Event.Type == event.Ended {
		values := &effect.Event.Data.Values
		if note.sequence == 0 && len(note.corrections) == 0 {
			note.parent = values[event.FieldParentCallSID]
		} else {
			values[event.FieldParentCallSID] = note.parent
		}
	}
	if effect.Correction != nil {
		note.corrections = append(note.corrections, notedCorrection{sequence: effect.Sequence, old: effect.Correction.Old})
		effect.Correction.Revision = uint64(len(note.corrections))
	} else {
		note.sequence = effect.Sequence
		note.late = effect.Late
	}
	c.setNote(effect.Event.Key, &note)
	return nil
}

// effectIDs lists the effects that the key has given, or will give once its event is released.
func (n *receiptNote) effectIDs(key event.Key) []string {
	var ids []string
	if !n.rekeyed {
		ids = append(ids, event.EffectID(key, n.eventType, 0))
	}
	for i := range n.corrections {
		ids = append(ids, event.EffectID(key, event.Corrected, uint64(i+1)))
	}
	return ids
}

func (n *receiptNote) flags() byte {
	flags := byte(n.fromAnswer) << fromAnswerShift
	if n.late {
		flags |= flagLate
	}
	if n.rekeyed {
		flags |= flagRekeyed
	}
	if !n.happened.IsZero() {
		flags |= flagHappened
	}
	if len(n.corrections) > 0 {
		flags |= flagCorrected
	}
	if n.parent != "" || n.origin != "" {
		flags |= flagRelated
	}
	if n.hasTodaysMeaning {
		flags |= flagTodaysMeaning
	}
	return flags
}

func (n *receiptNote) appendTo(w wire.Writer) []byte {
	flags := n.flags()
	w.Byte(receiptNoteVersion)
	w.Byte(flags)
	n.eventType.Write(&w)
	w.Uint(n.sequence)
	w.Int(n.receivedAt.UnixMilli())
	if flags&flagHappened != 0 {
		w.Int(n.happened.UnixMilli() - n.receivedAt.UnixMilli()) // a difference takes fewer bytes
	}
	if flags&flagRelated != 0 {
		w.Text(cmp.Or(n.parent, n.origin))
	}
	if flags&flagCorrected != 0 {
		w.Uint(uint64(len(n.corrections)))
		for _, correction := range n.corrections {
			w.Uint(correction.sequence)
			correction.old.Write(&w)
		}
	}
	return w
}

func decodeReceiptNote(value []byte) (receiptNote, error) {
	r := wire.NewReader("a receipt's note", receiptNoteVersion, value)
	flags := r.Byte()
	n := receiptNote{
		late:             flags&flagLate != 0,
		rekeyed:          flags&flagRekeyed != 0,
		hasTodaysMeaning: flags&flagTodaysMeaning != 0,
		fromAnswer:       event.FromAnswer(flags >> fromAnswerShift),
	}
	n.eventType = event.ReadType(r)
	n.sequence = r.Uint()
	n.receivedAt = time.UnixMilli(r.Int()).UTC()
	if flags&flagHappened != 0 {
		n.happened = time.UnixMilli(n.receivedAt.UnixMilli() + r.Int()).UTC()
	}
	if flags&flagRelated != 0 && n.eventType == event.Ended {
		n.parent = r.Text()
	} else if flags&flagRelated != 0 {
		n.origin = r.Text()
	}
	if flags&flagCorrected != 0 {
		for range r.Count() {
			n.corrections = append(n.corrections, notedCorrection{sequence: r.Uint(), old: event.ReadMeaning(r)})
		}
	}
	return n, r.Finish()
}
