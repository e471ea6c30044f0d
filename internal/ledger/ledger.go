package ledger

import (
	"time"

	"github.com/ringonce/ringonce/dedup"
	"github.com/ringonce/ringonce/internal/event"
)

// EndTimes returns the times at which a call's end may have been dated, as far as they are known.
type EndTimes func(scope event.Scope, callSID string) ([]time.Time, error)

// Store is a partition's state, including what the current batch has written.
type Store interface {
	dedup.Store
	// Limit takes a bound on the work of a full batch, and returns the bound for this batch.
	Limit(full int) int
}

// Ledger is one partition's line items and totals. It is not safe for concurrent use.
type Ledger struct {
	store    Store
	zone     *time.Location
	endTimes EndTimes
	summary  summary
	// pending has the entries that were added since the last flush.
	pending []*Entry
	// hasChanges says that there is something to flush.
	hasChanges bool
}

// Open returns the ledger in a partition's state. If its totals were counted in another time zone, it
// is recounting.
func Open(store Store, zone *time.Location, endTimes EndTimes) (*Ledger, error) {
	s, err := loadSummary(store)
	if err != nil {
		return nil, err
	}
	if s.zone != zone.String() && s.pages > 0 {
		s.recountFrom = []byte(totalsPrefix)
	}
	s.zone = zone.String()
	return &Ledger{store: store, zone: zone, endTimes: endTimes, summary: s}, nil
}

// UseOutbox tells the ledger the topic id of the outbox. If the outbox has been lost and created again,
// the ledger may lack its last effects, and starts again at the beginning of the new one.
func (l *Ledger) UseOutbox(id [16]byte, now time.Time) {
	if id != l.summary.outbox && l.summary.next > 0 {
		l.NoteGap(now)
		l.summary.next = 0
	}
	l.summary.outbox = id
}

// ContinueIn makes a ledger that has had all of its outbox go on in another outbox, at the offset next.
func (l *Ledger) ContinueIn(id [16]byte, next int64) {
	l.summary.outbox = id
	l.summary.next = next
	l.hasChanges = true
}

// Next returns the outbox offset from which the ledger needs the effects.
func (l *Ledger) Next() int64 { return l.summary.next }

// Add takes the entries of a range of the outbox, which must start at [Ledger.Next] or before it, and
// ends before the offset next. It skips the entries that it has had. It writes nothing.
func (l *Ledger) Add(entries []*Entry, next int64) {
	for _, entry := range entries {
		if entry.offset >= l.summary.next {
			l.pending = append(l.pending, entry)
			l.summary.lastPublished = entry.line.Current().Published
		}
	}
	if next > l.summary.next {
		l.summary.next = next
		l.hasChanges = true
	}
}

// NoteGap records that the outbox has lost effects which were published before the given time, and
// which the ledger has not had.
func (l *Ledger) NoteGap(until time.Time) {
	gap := Gap{From: l.summary.lastPublished, To: toMillisecond(until)}
	l.summary.gaps = append(l.summary.gaps, gap)
	l.hasChanges = true
}

// Unflushed reports whether [Ledger.Flush] has anything to write, and how many entries wait for it.
func (l *Ledger) Unflushed() (hasChanges bool, entries int) { return l.hasChanges, len(l.pending) }

// Flush writes all that has been added.
func (l *Ledger) Flush() error {
	if !l.hasChanges {
		return nil
	}
	changes := totalChanges{}
	// The ends are written first, so that each correction finds its call in the store.
	l.writeEnds()
	for _, entry := range l.pending {
		if err := l.trackTimeout(entry); err != nil {
			return err
		}
		if entry.effectType != event.Corrected {
			continue
		}
		if err := l.correct(entry, changes); err != nil {
			return err
		}
	}
	if err := changes.apply(l.store); err != nil {
		return err
	}
	if len(l.summary.newPages) >= maxNewPages {
		if err := l.addNewPagesToTotals(); err != nil {
			return err
		}
	}
	l.summary.save(l.store)
	l.pending = nil
	l.hasChanges = false
	return nil
}

// writeEnds writes a line for each pending end.
func (l *Ledger) writeEnds() {
	type draft struct {
		lines []*Line
		size  int
	}
	byMinute := map[minute]*draft{}
	var drafts []*draft
	for _, entry := range l.pending {
		if entry.effectType != event.Ended {
			continue
		}
		line := &entry.line
		m := minuteOf(line.Time)
		d := byMinute[m]
		if d == nil || d.size >= maxPageBytes {
			d = &draft{}
			byMinute[m] = d
			drafts = append(drafts, d)
		}
		d.lines = append(d.lines, line)
		d.size += line.size()
	}
	for _, d := range drafts {
		lines := make([]Line, len(d.lines))
		for i, line := range d.lines {
			lines[i] = *line
		}
		l.addPage(lines)
	}
}

// addPage writes lines of one minute as a new page.
func (l *Ledger) addPage(lines []Line) {
	l.summary.pages++
	p := &page{minute: minuteOf(lines[0].Time), number: l.summary.pages, lines: lines}
	l.store.Set(p.key(), p.encode())
	l.summary.newPages = append(l.summary.newPages, p.minute)
}
