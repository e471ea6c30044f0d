package processor

import (
	"bytes"
	"cmp"
	"fmt"
	"slices"
	"time"

	"github.com/ringonce/ringonce/dedup"
	"github.com/ringonce/ringonce/internal/base/slab"
	"github.com/ringonce/ringonce/internal/base/wire"
	"github.com/ringonce/ringonce/internal/callstate"
	"github.com/ringonce/ringonce/internal/erasure"
	"github.com/ringonce/ringonce/internal/event"
	"github.com/ringonce/ringonce/internal/lifecycle"
)

const (
	// These bound a transaction when many timers are due at once.
	timersPerBatch     = 5000
	timerBytesPerBatch = 8 << 20
)

// calls loads and saves the state machines of one partition. A call is loaded at its first use in
// a batch, and saved once, when the batch finishes.
//
// A call's progress is stored with its receipts. While the call is open, it also has a
// [callstate.OpenCall], with its held events and the time at which to wake it.
type calls struct {
	store    transaction
	window   *dedup.Window
	rules    lifecycle.Rules
	erasures *erasure.Marks
	// emit takes the effects that the passing of time gives: released events and timeouts.
	emit func(*call, []event.Effect) error
	// overdue is nil in a dry run and in an offline task.
	overdue *overdueCalls

	// batch has the calls of this batch, and loaded has them by their ids.
	batch  slab.Slab[call]
	loaded map[event.SubjectID]*call
	// byHash has, for each call id, the call that was loaded last. Its sibling leads to the others.
	byHash map[event.CallHash]*call
	timers timers
	arena  wire.Arena
	// lastScope is that of the call that was loaded last. The next one usually has the same.
	lastScope event.Scope
	// current is the task's current record, whose call is usually the one that is being loaded.
	current *incoming
}

var unusedCalls slab.Pool[call]

// call is one call in one scope: its state machine, and what the store has about it. It is valid
// until the batch finishes.
type call struct {
	lifecycle.Call
	callSummary
	receipts *dedup.Subject
	// arena is the partition's, for encoding what is stored.
	arena *wire.Arena
	// stored is the record that the store has. It is zero unless the call was open when it was loaded.
	stored callstate.OpenCall
	// sibling is the call with the same id in another scope that this batch loaded before it, if any.
	sibling *call
	// lacksLineage says that the call had closed, and has not been given its stored lineage yet.
	lacksLineage bool
	// delayedUntil is when to wake a silent call whose timeout is delayed. It is zero while the call
	// waits for its provider's answer.
	delayedUntil time.Time
}

// heldOrApplied returns the verdict of an event that the state machine has accepted.
func (c *call) heldOrApplied(key event.Key) event.Verdict {
	if c.Holds(key) {
		return event.VerdictHeld
	}
	return event.VerdictApplied
}

// pinIfUnfinished keeps the receipts from expiring while the call is open or a dead letter needs them.
func (c *call) pinIfUnfinished(isOpen bool) { c.receipts.Pin(isOpen || c.unclosedDeadLetters > 0) }

// get returns a call as it is at the given time. Whatever was due by then has happened, whether or
// not its timer has fired, so the size of a batch changes no result.
func (cs *calls) get(id event.SubjectID, now time.Time) (*call, error) {
	c := cs.loaded[id]
	if c == nil {
		var err error
		if c, err = cs.load(id, now); err != nil {
			return nil, fmt.Errorf("load a call: %w", err)
		}
		hash := event.CallHash(id[:])
		c.sibling = cs.byHash[hash]
		cs.byHash[hash] = c
		cs.loaded[id] = c
	}
	if err := cs.advance(c, now); err != nil {
		return nil, err
	}
	// The call may just have closed, and its receipts may then be past the window.
	_, isOpen := c.Due(cs.rules)
	c.pinIfUnfinished(isOpen)
	expired, err := c.receipts.Expire(now)
	if err != nil {
		return nil, err
	}
	if expired {
		c.Call = lifecycle.Call{}
		c.callSummary = callSummary{}
	}
	return c, nil
}

// advance lets time pass for a call, and emits the effects that this gives.
func (cs *calls) advance(c *call, now time.Time) error {
	if err := cs.emit(c, c.Release(cs.rules, now)); err != nil || !c.IsSilent(cs.rules, now) {
		return err
	}
	if until, isDelayed := cs.overdue.delays(c, now); isDelayed {
		c.delayedUntil = until
		return nil
	}
	return cs.emit(c, c.Advance(cs.rules, now))
}

// inEveryScope returns the calls that have one call id, those that began in this batch included.
// It scans the store.
func (cs *calls) inEveryScope(hash event.CallHash, now time.Time) ([]*call, error) {
	ids, err := cs.window.SubjectsWith(hash[:])
	if err != nil {
		return nil, err
	}
	for c := cs.byHash[hash]; c != nil; c = c.sibling {
		if !slices.Contains(ids, c.receipts.ID()) {
			ids = append(ids, c.receipts.ID())
		}
	}
	var found []*call
	for _, id := range ids {
		c, err := cs.get(id, now)
		if err != nil {
			return nil, err
		}
		if c.receipts.Count() > 0 {
			found = append(found, c)
		}
	}
	return found, nil
}

// load reads a call from the store. It returns an empty call for an id that the store lacks.
func (cs *calls) load(id event.SubjectID, now time.Time) (*call, error) {
	receipts, err := cs.window.Subject(id, now)
	if err != nil {
		return nil, err
	}
	c := cs.batch.New(&unusedCalls)
	c.receipts = receipts
	c.arena = &cs.arena
	// Every open call is pinned, so the other calls are spared this read.
	if receipts.Pinned() {
		if c.stored, err = cs.loadOpenCall(id); err != nil {
			return nil, err
		}
	}
	c.lacksLineage = receipts.Count() > 0 && c.stored.Pending == nil
	var progress []byte
	if c.callSummary, progress, err = decodeCallSummary(receipts.State(), cs.lastScope); err != nil {
		return nil, err
	}
	cs.lastScope = cmp.Or(c.scope, cs.lastScope)
	if c.Call, err = lifecycle.Load(progress, c.stored.Pending, c.scope, cs.current.CallSID); err != nil {
		return nil, err
	}
	return c, nil
}

func (cs *calls) loadOpenCall(id event.SubjectID) (callstate.OpenCall, error) {
	value, err := cs.store.Get(callstate.AppendOpenCallKey(cs.arena.Scratch(), id))
	if err != nil || value == nil {
		return callstate.OpenCall{}, err
	}
	return callstate.DecodeOpenCall(value)
}

// finish advances the calls that are due, saves all that were loaded, and returns when the next
// call is due.
func (cs *calls) finish(now time.Time) (time.Time, error) {
	if err := cs.timers.refill(cs.store, now); err != nil {
		return time.Time{}, err
	}
	maxFired := cs.store.Limit(timersPerBatch)
	maxSize := cs.store.Limit(timerBytesPerBatch)
	for fired, size := 0, 0; fired < maxFired && size < maxSize; fired++ {
		id, ok := cs.timers.popDue(now)
		if !ok {
			break
		}
		c, err := cs.get(id, now)
		if err != nil {
			return time.Time{}, err
		}
		size += len(c.stored.Pending)
	}
	for c := range cs.batch.All() {
		// The clock may have moved since the batch last used this call.
		if err := cs.advance(c, now); err != nil {
			return time.Time{}, err
		}
		if err := cs.save(c, now); err != nil {
			return time.Time{}, err
		}
	}
	cs.batch.Release(&unusedCalls)
	clear(cs.loaded)
	clear(cs.byHash)
	return cs.timers.next(), nil
}

// save puts a call's progress with its receipts, and writes or deletes its open-call record.
func (cs *calls) save(c *call, now time.Time) error {
	id := c.receipts.ID()
	due, isOpen := c.Due(cs.rules)
	arena := &cs.arena
	progress := arena.Keep(c.AppendProgress(arena.Scratch()))
	c.receipts.SetState(arena.Keep(c.appendWith(arena.Scratch(), progress)))
	c.pinIfUnfinished(isOpen)
	isDelayed := c.IsSilent(cs.rules, now)
	if isDelayed {
		due = cmp.Or(c.delayedUntil, due)
	} else {
		cs.overdue.forget(id)
	}
	if !isOpen {
		if c.stored.Pending != nil {
			cs.store.Delete(cs.openCallKey(id))
		}
		return c.saveLineage()
	}
	if mark := cs.erasures.Of(event.CallHash(id[:])); !mark.Time.IsZero() {
		c.EraseHeld(mark.Time)
	}
	pending := c.AppendPending(arena.Scratch())
	wakesInTime := c.stored.Wake.After(now) && !c.stored.Wake.After(due)
	awaitsAnswer := isDelayed && c.delayedUntil.IsZero()
	if (wakesInTime || awaitsAnswer) && bytes.Equal(pending, c.stored.Pending) {
		return nil
	}
	open := callstate.OpenCall{Wake: due, Pending: arena.Keep(pending)}
	value := arena.Keep(open.Append(arena.Scratch()))
	cs.store.Set(cs.openCallKey(id), value)
	cs.timers.add(id, due)
	return nil
}

// openCallKey returns a key that the store may keep.
func (cs *calls) openCallKey(id event.SubjectID) []byte {
	return cs.arena.Keep(callstate.AppendOpenCallKey(cs.arena.Scratch(), id))
}

const callSummaryVersion = 1

// callSummary is what the processor knows of a call besides its state machine. It is stored with
// the state machine's progress, as the receipts' [dedup.Subject.State].
type callSummary struct {
	scope event.Scope
	// unclosedDeadLetters counts the dead letters whose approval would need the receipts.
	unclosedDeadLetters uint64
	// timeoutSequence is the sequence of the call's timed-out effect, which has no receipt, or zero.
	timeoutSequence uint64
}

func (s *callSummary) appendWith(w wire.Writer, progress []byte) []byte {
	w.Byte(callSummaryVersion)
	s.scope.Write(&w)
	w.Uint(s.unclosedDeadLetters)
	w.Uint(s.timeoutSequence)
	w.Bytes(progress)
	return w
}

func decodeCallSummary(value []byte, likelyScope event.Scope) (s callSummary, progress []byte, err error) {
	if value == nil {
		return s, nil, nil
	}
	r := wire.NewReader("a call's summary", callSummaryVersion, value)
	s.scope = event.ReadScopeLike(r, likelyScope)
	s.unclosedDeadLetters = r.Uint()
	s.timeoutSequence = r.Uint()
	progress = r.Bytes()
	return s, progress, r.Finish()
}
