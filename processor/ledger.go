package processor

import (
	"fmt"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/ringonce/ringonce/internal/admin/peer"
	"github.com/ringonce/ringonce/internal/event"
	"github.com/ringonce/ringonce/internal/ledger"
)

const (
	// The ledger is not flushed with every batch, since the outbox has whatever a crash loses. But many
	// waiting entries would make the garbage collector run more often, which costs more than the writes.
	flushLedgerAfter   = 10 * time.Second
	flushLedgerEntries = 256
	// maxRecentEntries is about how many entries are kept while the ledger catches up.
	maxRecentEntries = 4096
)

// ledgerFeed gives a partition's ledger the effects of the outbox, in order. A task that has just
// opened reads from Kafka what the ledger lacks. Only this task writes to its partition of the outbox,
// so after that it takes each batch's effects from memory, once they have committed.
//
// A dry run and an offline task have no feed. The methods may be called on nil.
type ledgerFeed struct {
	ledger *ledger.Ledger
	// flushAt is zero while the ledger has nothing to flush.
	flushAt time.Time

	// uncommitted has the batch's effects that the ledger has a use for, and last is the batch's last
	// effect of any type. The records get their offsets when they are produced.
	uncommitted []uncommittedEntry
	last        *kgo.Record

	// backlog is nil once the ledger has caught up.
	backlog *outboxBacklog
	// recent has the entries of all that this task has committed in the offsets [recentFrom, recentNext).
	// They let the ledger catch up although the outbox keeps growing.
	recent                 []*ledger.Entry
	recentFrom, recentNext int64
}

type uncommittedEntry struct {
	entry  *ledger.Entry
	record *kgo.Record
}

// openLedger opens the partition's ledger, and starts to read what it lacks. Any goroutine may call wake.
func (t *task) openLedger(outboxID [16]byte, wake func()) error {
	opened, err := ledger.Open(t.tx, t.cfg.Usage.Zone(), t.endTimes)
	if err != nil {
		return err
	}
	opened.UseOutbox(outboxID, t.clock.wall())
	t.ledgerFeed = &ledgerFeed{ledger: opened, backlog: t.readOutbox(t.partition, opened.Next(), wake)}
	return nil
}

// endTimes implements [ledger.EndTimes] from the receipt of the call's end.
func (t *task) endTimes(scope event.Scope, callSID string) ([]time.Time, error) {
	end := &event.Event{Scope: scope, CallSID: callSID, Type: event.Ended}
	end.Key = t.keyer.Key(end)
	receipts, err := t.window.Subject(t.keyer.Subject(end), t.clock.now)
	if err != nil {
		return nil, err
	}
	c := call{receipts: receipts}
	note, isKnown, err := c.findNote(end.Key)
	if err != nil || !isKnown {
		return nil, err
	}
	return []time.Time{note.happened, note.receivedAt}, nil
}

// produced takes an effect's record, which the batch is going to commit.
func (f *ledgerFeed) produced(effect *event.Effect, record *kgo.Record) {
	if f == nil {
		return
	}
	if entry := ledger.NewEntry(effect); entry != nil {
		f.uncommitted = append(f.uncommitted, uncommittedEntry{entry: entry, record: record})
	}
	f.last = record
}

// committed passes on the effects of the batch that has just committed.
func (f *ledgerFeed) committed() {
	if f == nil || f.last == nil {
		return
	}
	entries := make([]*ledger.Entry, len(f.uncommitted))
	for i, u := range f.uncommitted {
		u.entry.Place(u.record.Offset, u.record.Timestamp)
		entries[i] = u.entry
	}
	firstOffset := f.last.Offset
	if len(entries) > 0 {
		firstOffset = f.uncommitted[0].record.Offset
	}
	f.recentNext = f.last.Offset + 1
	f.uncommitted = nil
	f.last = nil
	switch {
	case f.backlog == nil:
		f.ledger.GoBackTo(firstOffset)
		f.ledger.Add(entries, f.recentNext)
	case len(f.recent) < maxRecentEntries:
		f.recent = append(f.recent, entries...)
	default:
		f.recent = nil
		f.recentFrom = f.recentNext
	}
}

// work does the ledger's part of a batch.
func (f *ledgerFeed) work(now time.Time) error {
	if f == nil {
		return nil
	}
	f.takeBacklog()
	if f.ledger.IsRecounting() {
		return f.ledger.Recount()
	}
	if _, entries := f.ledger.Unflushed(); entries < flushLedgerEntries && (f.flushAt.IsZero() || now.Before(f.flushAt)) {
		return nil
	}
	f.flushAt = time.Time{}
	return f.ledger.Flush()
}

// due returns when there is more work, or zero for never. Call it once the batch has all its effects.
func (f *ledgerFeed) due(now time.Time) time.Time {
	if f == nil {
		return time.Time{}
	}
	if f.ledger.IsRecounting() {
		return now
	}
	hasChanges, _ := f.ledger.Unflushed()
	if f.flushAt.IsZero() && (hasChanges || f.last != nil) {
		f.flushAt = now.Add(flushLedgerAfter)
	}
	return f.flushAt
}

// takeBacklog adds the next part that has been read from Kafka, if there is one.
func (f *ledgerFeed) takeBacklog() {
	if f.backlog == nil {
		return
	}
	part, ok := f.backlog.take()
	if !ok {
		return
	}
	if !part.lostUntil.IsZero() {
		f.ledger.NoteGap(part.lostUntil)
	}
	f.ledger.GoBackTo(part.next)
	f.ledger.Add(part.entries, part.next)
	if part.reachedEnd && part.next >= f.recentFrom {
		f.ledger.Add(f.recent, f.recentNext)
		f.recent = nil
		f.close()
	}
}

func (f *ledgerFeed) close() {
	if f != nil && f.backlog != nil {
		f.backlog.stop()
		f.backlog = nil
	}
}

// whyNotReady says why the ledger can't answer a query yet, or returns "" if it can.
func (f *ledgerFeed) whyNotReady() string {
	switch {
	case f.backlog != nil:
		return f.backlog.describe(f.ledger.Next())
	case f.ledger.IsRecounting():
		return "its usage is being counted again, because usage.time_zone has changed"
	default:
		return ""
	}
}

// fromLedger turns a query of the ledger into the answer to a peer's question.
func fromLedger[In, Out any](query func(*ledger.Ledger, *In) (Out, error)) func(*task, In) (peer.FromLedger[Out], error) {
	return func(t *task, in In) (answer peer.FromLedger[Out], err error) {
		f := t.ledgerFeed
		answer.Zone = t.cfg.Usage.Zone().String()
		if answer.NotReady = f.whyNotReady(); answer.NotReady != "" {
			return answer, nil
		}
		if err := f.ledger.Flush(); err != nil {
			return answer, fmt.Errorf("write the ledger: %w", err)
		}
		answer.Gaps = f.ledger.Gaps()
		answer.Value, err = query(f.ledger, &in)
		return answer, err
	}
}
