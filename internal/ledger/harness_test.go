package ledger

import (
	"maps"
	"slices"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/ringonce/ringonce/internal/event"
)

var (
	november = time.Date(2026, 11, 10, 12, 0, 0, 0, time.UTC)
	acme     = event.Scope{Tenant: "acme", Provider: "twilio", Account: "AC1", Environment: "live"}
	globex   = event.Scope{Tenant: "globex", Provider: "twilio", Account: "AC2", Environment: "live"}
)

func zoneNamed(t require.TestingT, name string) *time.Location {
	zone, err := time.LoadLocation(name)
	require.NoError(t, err)
	return zone
}

// mapStore is a store in memory, which counts the pages that scans have passed.
type mapStore struct {
	values       map[string][]byte
	pagesScanned int
}

func (s *mapStore) Get(key []byte) ([]byte, error) { return s.values[string(key)], nil }
func (s *mapStore) Set(key, value []byte)          { s.values[string(key)] = value }
func (s *mapStore) Delete(key []byte)              { delete(s.values, string(key)) }

func (s *mapStore) Scan(from, to []byte, visit func(key, value []byte) bool) error {
	for _, key := range slices.Sorted(maps.Keys(s.values)) {
		if key < string(from) || key >= string(to) {
			continue
		}
		if key[:2] == pagePrefix {
			s.pagesScanned++
		}
		if !visit([]byte(key), s.values[key]) {
			break
		}
	}
	return nil
}

// books drives a ledger as the processor does, with an outbox of its own.
type books struct {
	*Ledger
	t      require.TestingT
	store  *mapStore
	outbox []*Entry
	// receipts has the time of each call's end.
	receipts map[string]time.Time
}

func newBooks(t require.TestingT, zone string) *books {
	b := &books{t: t, store: &mapStore{values: map[string][]byte{}}, receipts: map[string]time.Time{}}
	b.reopen(zone)
	return b
}

// reopen drops what has not been flushed, as a crash does, and adds the outbox from the ledger's offset.
func (b *books) reopen(zone string) {
	endTimes := func(_ event.Scope, callSID string) ([]time.Time, error) { return []time.Time{b.receipts[callSID]}, nil }
	var err error
	b.Ledger, err = Open(b.store, zoneNamed(b.t, zone), endTimes)
	require.NoError(b.t, err)
	b.Add(b.outbox, int64(len(b.outbox)))
}

// bill is an end's outcome and duration.
type bill struct{ outcome, duration string }

func completed(duration string) bill { return bill{outcome: "completed", duration: duration} }

func (b bill) meaning() (m event.Meaning) {
	for _, fact := range []event.Fact{{Field: event.FieldOutcome, Value: b.outcome}, {Field: event.FieldDuration, Value: b.duration}} {
		if fact.Value != "" {
			m = append(m, fact)
		}
	}
	return m
}

func endOf(scope event.Scope, callSID string, at time.Time, billed bill) *event.Event {
	e := &event.Event{Scope: scope, CallSID: callSID, Type: event.Ended, Time: at}
	e.Data.SetBill(billed.meaning())
	e.Data.Provider = `{"outcome":"the provider's own","duration_seconds":9999}`
	return e
}

func (b *books) publish(effect event.Effect, published time.Time) {
	entry := NewEntry(&effect)
	entry.Place(int64(len(b.outbox)), published)
	b.outbox = append(b.outbox, ReadEntry(int64(len(b.outbox)), published, effect.JSON()))
	b.Add([]*Entry{entry}, int64(len(b.outbox)))
}

func (b *books) end(scope event.Scope, callSID string, at time.Time, billed bill) {
	b.publish(event.Effect{Event: endOf(scope, callSID, at, billed)}, at)
}

// correction returns the effect that gives a call the bill of e, in place of old in the scope former.
func correction(e *event.Event, former event.Scope, old bill) event.Effect {
	c := &event.Correction{Revision: 1, Corrects: "fx_1", Old: old.meaning()}
	if former != e.Scope {
		c.FormerScope = former.String()
	}
	return event.Effect{Event: e, Correction: c}
}

func (b *books) settle() {
	for b.IsRecounting() {
		require.NoError(b.t, b.Recount())
	}
	require.NoError(b.t, b.Flush())
}

// rows returns all the pages of a query's rows.
func (b *books) rows(query TotalsQuery) (rows []Row) {
	b.settle()
	for {
		page, err := b.Totals(&query)
		require.NoError(b.t, err)
		rows = append(rows, page.Rows...)
		if query.From = page.Next; query.From == nil {
			return rows
		}
	}
}

func (b *books) usage(days Days, filter Filter) (sum Usage) {
	for _, row := range b.rows(TotalsQuery{Days: days, Filter: filter}) {
		sum = sum.Plus(row.Usage)
	}
	return sum
}

// items returns all the pages of some days' line items.
func (b *books) items(days Days, filter Filter, limit int) (items []Item) {
	b.settle()
	since, until := days.Period(b.zone)
	query := LinesQuery{From: Position{Time: since}, Until: until, Filter: filter, Limit: limit}
	for {
		page, err := b.Lines(&query)
		require.NoError(b.t, err)
		require.LessOrEqual(b.t, len(page.Items), limit)
		items = append(items, page.Items...)
		if page.Next == nil {
			return items
		}
		query.From = *page.Next
	}
}

func monthOf(t time.Time) Days { return DayOf(t, time.UTC).Month() }

func (*mapStore) Limit(full int) int { return full }
