package lifecycle

import (
	"github.com/ringonce/ringonce/internal/base/wire"
	"github.com/ringonce/ringonce/internal/event"
)

const (
	progressVersion = 1
	pendingVersion  = 1
)

// AppendProgress encodes the part of the call that is kept with its receipts.
func (c *Call) AppendProgress(w wire.Writer) []byte {
	p := &c.progress
	w.Byte(progressVersion)
	w.Byte(byte(p.phase))
	w.Bool(p.timedOut)
	w.Int(p.nextSequence)
	w.Time(p.latestTime)
	w.Time(p.lastHeard)
	w.Uint(p.effects)
	return w
}

// AppendPending encodes the part that is kept only while the call is open. It has the
// held events, and so may have personal data.
func (c *Call) AppendPending(w wire.Writer) []byte {
	p := &c.pending
	w.Byte(pendingVersion)
	p.scope.Write(&w)
	w.Text(p.callSID)
	w.Text(p.lineage.Parent)
	w.Text(p.lineage.Root)
	w.Bytes(p.labels)
	w.Uint(uint64(len(p.held)))
	for _, h := range p.held {
		h.event.Write(&w)
		w.Time(h.arrived)
		w.Time(h.due)
	}
	return w
}

// Load is the inverse of [Call.AppendProgress] and [Call.AppendPending]. Either value may be nil. If the caller
// knows the call's scope or its id, the result shares those strings.
func Load(storedProgress, storedPending []byte, scope event.Scope, callSID string) (Call, error) {
	var c Call
	if storedProgress != nil {
		r := wire.NewReader("a call's progress", progressVersion, storedProgress)
		c.progress = progress{
			phase:        phase(r.Byte()),
			timedOut:     r.Bool(),
			nextSequence: r.Int(),
			latestTime:   r.Time(),
			lastHeard:    r.Time(),
			effects:      r.Uint(),
		}
		if err := r.Finish(); err != nil {
			return Call{}, err
		}
	}
	if storedPending == nil {
		return c, nil
	}
	r := wire.NewReader("an open call", pendingVersion, storedPending)
	p := &c.pending
	p.scope = event.ReadScopeLike(r, scope)
	p.callSID = r.TextLike(callSID)
	p.lineage.Parent = r.Text()
	p.lineage.Root = r.Text()
	p.labels = r.Bytes()
	for range r.Count() {
		e := event.ReadEvent(r, p.scope, p.callSID)
		p.held = append(p.held, heldEvent{event: e, arrived: r.Time(), due: r.Time()})
	}
	return c, r.Finish()
}
