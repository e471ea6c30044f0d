package processor

import (
	"github.com/ringonce/ringonce/internal/base/wire"
	"github.com/ringonce/ringonce/internal/event"
	"github.com/ringonce/ringonce/internal/lifecycle"
)

// A call's lineage is the ids of its parent call and its root call. The state machine keeps it only
// while the call is open. This file keeps it afterwards, for a recording or a late end.

// learnLineage gives a call the lineage that an event names. A call that had closed first gets back
// the lineage that was stored for it.
func (t *task) learnLineage(in *incoming, c *call) error {
	if c.lacksLineage {
		stored, err := t.loadLineage(in, c)
		if err != nil {
			return err
		}
		c.Learn(stored)
		c.lacksLineage = false
	}
	c.Learn(lifecycle.LineageOf(in.Event))
	return nil
}

// loadLineage reads the lineage of a call that has closed.
func (t *task) loadLineage(in *incoming, c *call) (lifecycle.Lineage, error) {
	extra, err := c.loadExtra()
	lineage := extra.lineage
	if err != nil || lineage.Parent != "" || !c.HasEnd() {
		return lineage, err
	}
	// A call that an earlier release closed has its parent only in the receipt note of its end.
	endKey := t.keyer.KeyOfOnly(event.Ended, in.Event)
	end, _, err := c.findNote(endKey)
	lineage.Parent = end.parent
	return lineage, err
}

// saveLineage stores the lineage of a call that is not open, if it has any.
func (c *call) saveLineage() error {
	if c.Lineage() == (lifecycle.Lineage{}) {
		return nil
	}
	return c.updateExtra(func(extra *callExtra) { extra.lineage = extra.lineage.With(c.Lineage()) })
}

const callExtraVersion = 1

// callExtra holds the facts that only few calls have. It is stored as the receipts'
// [dedup.Subject.Extra], so it lasts as long as they do, and is read only when it is needed.
type callExtra struct {
	// lineage is that of a call that has closed. An open call has it in its open-call record.
	lineage lifecycle.Lineage
	// isShared says that the call has had an event from a source with shares_calls.
	isShared bool
	// endVia is set if the bill of the call's end is from a provider's list of calls. It is stored only then.
	endVia event.Via
	// copyLogs is the encoded [copyLogs]. Few readers of the extra need it decoded.
	copyLogs string
}

func (c *call) loadExtra() (callExtra, error) {
	var extra callExtra
	value, err := c.receipts.Extra()
	if err != nil || value == nil {
		return extra, err
	}
	r := wire.NewReader("a call's extras", callExtraVersion, value)
	extra.lineage.Parent = r.Text()
	extra.lineage.Root = r.Text()
	extra.isShared = r.Bool()
	if r.HasMore() {
		extra.endVia = event.Via(r.Text())
	}
	if r.HasMore() {
		extra.copyLogs = r.Text()
	}
	return extra, r.Finish()
}

// updateExtra applies a change to the call's extra, and writes the result only if it differs.
func (c *call) updateExtra(change func(*callExtra)) error {
	before, err := c.loadExtra()
	if err != nil {
		return err
	}
	after := before
	change(&after)
	if after != before {
		c.saveExtra(after)
	}
	return nil
}

func (c *call) saveExtra(extra callExtra) {
	w := c.arena.Scratch()
	w.Byte(callExtraVersion)
	w.Text(extra.lineage.Parent)
	w.Text(extra.lineage.Root)
	w.Bool(extra.isShared)
	if extra.endVia != "" || extra.copyLogs != "" {
		w.Text(string(extra.endVia))
	}
	if extra.copyLogs != "" {
		w.Text(extra.copyLogs)
	}
	c.receipts.SetExtra(c.arena.Keep(w))
}
