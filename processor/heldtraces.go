package processor

import (
	"cmp"
	"slices"

	"github.com/ringonce/ringonce/dedup"
	"github.com/ringonce/ringonce/internal/base/tracing"
	"github.com/ringonce/ringonce/internal/base/wire"
	"github.com/ringonce/ringonce/internal/callstate"
	"github.com/ringonce/ringonce/internal/event"
	"github.com/ringonce/ringonce/internal/lifecycle"
)

const heldTraceVersion = 1

// heldTraces keeps the trace context of each held event that has one, until the event is released. A
// context has a key of its own, because the first release could not read a held event with another field.
type heldTraces struct {
	store dedup.Store
	// stored says which events have a context in the store, so that the others cost no read.
	stored map[heldID]bool
}

// heldID identifies a held event.
type heldID struct {
	subject event.SubjectID
	key     event.Key
}

func (id heldID) storeKey() []byte {
	return slices.Concat([]byte(callstate.HeldTracePrefix), id.subject[:], id.key[:])
}

// openHeldTraces finds the stored contexts. It deletes those of events that are no longer held, which
// an earlier release leaves behind if it has owned the partition meanwhile.
func openHeldTraces(cs *calls) (*heldTraces, error) {
	h := &heldTraces{store: cs.store, stored: map[heldID]bool{}}
	var subject event.SubjectID
	var open lifecycle.Call
	var loadErr error
	scanErr := scanPrefix(h.store, callstate.HeldTracePrefix, func(key, _ []byte) bool {
		var id heldID
		key = key[len(callstate.HeldTracePrefix):]
		n := copy(id.subject[:], key)
		copy(id.key[:], key[n:])
		if id.subject != subject {
			subject = id.subject
			if open, loadErr = cs.loadHeldEvents(subject); loadErr != nil {
				return false
			}
		}
		if open.Holds(id.key) {
			h.stored[id] = true
		} else {
			h.store.Delete(id.storeKey())
		}
		return true
	})
	return h, cmp.Or(loadErr, scanErr)
}

// loadHeldEvents returns a call's state machine with its stored held events, and without its progress.
func (cs *calls) loadHeldEvents(id event.SubjectID) (lifecycle.Call, error) {
	stored, err := cs.loadOpenCall(id)
	if err != nil {
		return lifecycle.Call{}, err
	}
	return lifecycle.Load(nil, stored.Pending, event.Scope{}, "")
}

// keep stores a held event's context, unless an earlier copy of the event has given it one.
func (h *heldTraces) keep(id heldID, trace tracing.Context) {
	if h.stored[id] {
		return
	}
	w := wire.NewWriter(heldTraceVersion)
	w.Text(string(trace))
	h.store.Set(id.storeKey(), w)
	h.stored[id] = true
}

// take returns and deletes the context of an event that is being released. It is empty if there is none.
func (h *heldTraces) take(id heldID) (tracing.Context, error) {
	if !h.stored[id] {
		return "", nil
	}
	key := id.storeKey()
	value, err := h.store.Get(key)
	if err != nil {
		return "", err
	}
	h.store.Delete(key)
	delete(h.stored, id)
	r := wire.NewReader("a held event's trace context", heldTraceVersion, value)
	trace := tracing.Context(r.Text())
	return trace, r.Finish()
}
