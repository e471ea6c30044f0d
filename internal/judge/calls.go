package judge

import (
	"bytes"
	"cmp"
	"fmt"
	"time"

	"github.com/ringonce/ringonce/dedup"
	"github.com/ringonce/ringonce/internal/event"
	"github.com/ringonce/ringonce/internal/lifecycle"
	"github.com/ringonce/ringonce/internal/wire"
)

const (
	openCallVersion = 1
	// These bound a transaction when many timers are due at once.
	timersPerBatch     = 5000
	timerBytesPerBatch = 8 << 20
)

// calls loads and saves the state machines of one partition. A call's progress
// lives with its receipts. While it is open it also has a record of its own,
// with its held events and the time at which to wake it.
type calls struct {
	store  dedup.Store
	window *dedup.Window
	rules  lifecycle.Rules
	emit   func(*call, []event.Effect) error

	loaded map[event.SubjectID]*call // in this batch
	timers timers
}

// call is a state machine, and what the store has for it.
type call struct {
	lifecycle.Call
	summary
	receipts *dedup.Subject
	stored   openCall
}

// openCall is the record of a call that is open. It is zero for any other.
type openCall struct {
	// wake is no later than the call is due. It may be earlier, which spares a
	// write for each event that merely puts the timeout off.
	wake    time.Time
	pending []byte
}

func openCallKey(id event.SubjectID) []byte { return append([]byte(openCallPrefix), id[:]...) }

func decodeOpenCall(value []byte) (openCall, error) {
	r := wire.NewReader("an open call", openCallVersion, value)
	open := openCall{wake: r.Time(), pending: r.Bytes()}
	return open, r.Finish()
}

func (o openCall) encode() []byte {
	w := wire.NewWriter(openCallVersion)
	w.Time(o.wake)
	w.Bytes(o.pending)
	return w
}

// HeldIn gives the events that a call holds, if a changelog's record is the one that has them.
func HeldIn(key, value []byte) (subject event.SubjectID, held []event.Key, found bool, err error) {
	id, found := bytes.CutPrefix(key, []byte(openCallPrefix))
	if copy(subject[:], id); !found || value == nil {
		return subject, nil, found, nil
	}
	open, err := decodeOpenCall(value)
	c, loadErr := lifecycle.Load(nil, open.pending)
	return subject, c.HeldKeys(), true, cmp.Or(err, loadErr)
}

func (c *call) verdictFor(key event.Key) event.Verdict {
	if c.Holds(key) {
		return event.VerdictHeld
	}
	return event.VerdictApplied
}

// record counts a delivery, and notes the first of its key.
func (c *call) record(d *delivery, now time.Time) (dedup.Judgement, error) {
	found, err := c.receipts.Record(d.key, d.meaning, now)
	if c.scope = d.Scope; found.Match == dedup.Unseen {
		first := noteOf(d.Event)
		c.receipts.SetNote(d.key, first.encode())
	}
	return found, err
}

// get returns a call as it is at the given time. Whatever was due has happened,
// whether or not its timer has fired, so batching changes no result.
func (cs *calls) get(id event.SubjectID, now time.Time) (*call, error) {
	c := cs.loaded[id]
	if c == nil {
		var err error
		if c, err = cs.load(id, now); err != nil {
			return nil, fmt.Errorf("load a call: %w", err)
		}
		cs.loaded[id] = c
	}
	if err := cs.emit(c, c.Advance(cs.rules, now)); err != nil {
		return nil, err
	}
	_, open := c.Due(cs.rules)
	c.receipts.Pin(open || c.letters > 0)
	if forgotten, err := c.receipts.Expire(now); err != nil {
		return nil, err
	} else if forgotten {
		c.Call, c.summary = lifecycle.Call{}, summary{}
	}
	return c, nil
}

func (cs *calls) load(id event.SubjectID, now time.Time) (*call, error) {
	receipts, err := cs.window.Subject(id, now)
	if err != nil {
		return nil, err
	}
	c := &call{receipts: receipts}
	if receipts.Pinned() {
		value, err := cs.store.Get(openCallKey(id))
		if err == nil && value != nil {
			c.stored, err = decodeOpenCall(value)
		}
		if err != nil {
			return nil, err
		}
	}
	var progress []byte
	if c.summary, progress, err = decodeSummary(receipts.State()); err == nil {
		c.Call, err = lifecycle.Load(progress, c.stored.pending)
	}
	return c, err
}

// finish advances the calls that are due, saves all that were loaded, and returns
// when the next one is due.
func (cs *calls) finish(now time.Time) (time.Time, error) {
	if err := cs.timers.refill(cs.store, now); err != nil {
		return time.Time{}, err
	}
	for fired, size := 0, 0; fired < timersPerBatch && size < timerBytesPerBatch; fired++ {
		id, ok := cs.timers.popDue(now)
		if !ok {
			break
		}
		c, err := cs.get(id, now)
		if err != nil {
			return time.Time{}, err
		}
		size += len(c.stored.pending)
	}
	for id, c := range cs.loaded {
		if err := cs.emit(c, c.Advance(cs.rules, now)); err != nil {
			return time.Time{}, err
		}
		cs.save(id, c, now)
	}
	clear(cs.loaded)
	return cs.timers.next(), nil
}

func (cs *calls) save(id event.SubjectID, c *call, now time.Time) {
	due, open := c.Due(cs.rules)
	c.receipts.SetState(c.encode(c.Progress()))
	c.receipts.Pin(open || c.letters > 0)
	if !open {
		if c.stored.pending != nil {
			cs.store.Delete(openCallKey(id))
		}
		return
	}
	pending := c.Pending()
	if bytes.Equal(pending, c.stored.pending) && c.stored.wake.After(now) && !c.stored.wake.After(due) {
		return
	}
	cs.store.Set(openCallKey(id), openCall{due, pending}.encode())
	cs.timers.add(id, due)
}
