package peer

// This file finds out which days have changed since the books said that they agree.

import (
	"context"
	"slices"
	"sync"

	"github.com/ringonce/ringonce/internal/books"
	"github.com/ringonce/ringonce/internal/ledger"
)

// UsageBySource asks for a page of the usage, added up by source and day.
const UsageBySource Question[ledger.TotalsQuery, FromLedger[SourceUsagePage]] = "usage-by-source"

// SourceUsagePage is one page of the answer to [UsageBySource].
type SourceUsagePage struct {
	Sources map[string]books.Usage `json:"sources"`
	// Next is empty in the last page.
	Next []byte `json:"next,omitempty"`
}

// UsageBySource returns each source's usage on some days. It fails unless every partition answers.
func (l Ledgers) UsageBySource(ctx context.Context, days ledger.Days) (map[string]books.Usage, error) {
	var mu sync.Mutex
	sums := map[string]books.Usage{}
	add := func(page *SourceUsagePage) {
		mu.Lock()
		defer mu.Unlock()
		for source, usage := range page.Sources {
			if sums[source] == nil {
				sums[source] = books.Usage{}
			}
			for day, amount := range usage {
				sums[source].Add(day, amount)
			}
		}
	}
	err := l.Each(ctx, func(ctx context.Context, partition int32) error {
		query := ledger.TotalsQuery{Days: days, ByDay: true}
		for {
			answer, err := AskLedger(ctx, l.client, UsageBySource, partition, query)
			if err != nil {
				return err
			}
			add(&answer.Value)
			if query.From = answer.Value.Next; len(query.From) == 0 {
				return nil
			}
		}
	})
	return sums, err
}

// MarkOutdated gives the state [books.Outdated] to each day that agreed, and whose usage has changed since.
// It asks the partitions nothing if no day agrees.
func (l Ledgers) MarkOutdated(ctx context.Context, all []SourceBook) error {
	var agreeing []ledger.Day
	for i := range all {
		for _, entry := range all[i].Entries {
			if entry.State() == books.Agrees {
				agreeing = append(agreeing, entry.Day)
			}
		}
	}
	if len(agreeing) == 0 {
		return nil
	}
	usage, err := l.UsageBySource(ctx, ledger.Days{First: slices.Min(agreeing), Last: slices.Max(agreeing)})
	if err != nil {
		return err
	}
	for i := range all {
		all[i].NoteUsage(usage[all[i].Source])
	}
	return nil
}
