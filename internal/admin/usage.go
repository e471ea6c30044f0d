package admin

import (
	"context"
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"sync"
	"time"

	"github.com/ringonce/ringonce/internal/admin/api"
	"github.com/ringonce/ringonce/internal/admin/peer"
	"github.com/ringonce/ringonce/internal/admin/usage"
	"github.com/ringonce/ringonce/internal/books"
	"github.com/ringonce/ringonce/internal/event"
	"github.com/ringonce/ringonce/internal/kafka"
	"github.com/ringonce/ringonce/internal/ledger"
)

// usage answers GET /v1/usage, from the totals of all partitions.
func (a *API) usage(out *answerStream, r *request, query url.Values) error {
	terms, err := api.ParseUsageTerms(query)
	if err != nil {
		return problem(http.StatusBadRequest, "%v", err)
	}
	zone := a.cfg.Usage.Zone()
	days := terms.Days(a.today())
	summary := api.UsageSummary{TimeZone: zone.String(), From: days.First, To: days.Last}
	ledgers, err := a.peers.Ledgers(r.Context())
	if err != nil {
		return err
	}
	// This comes before the totals, so a call that ends meanwhile is in at least one of the two.
	if !terms.AsCSV {
		if summary.MayChange, err = a.mayChange(r.Context(), ledgers, days, &terms.Filter); err != nil {
			return err
		}
	}
	table := usage.NewTable(&terms)
	gaps, err := ledgers.Totals(r.Context(), ledger.TotalsQuery{Days: days, Filter: terms.Filter, ByDay: terms.By.Day}, table.Add)
	if err != nil {
		return err
	}
	if err := table.Err(); err != nil {
		return problem(http.StatusBadRequest, "%v", err)
	}
	if terms.AsCSV {
		out.offerCSV(fmt.Sprintf("usage-%s-%s", days.First, days.Last))
		return usage.RowsCSV(out, terms.By).Write(table.Rows())
	}
	summary.Total = table.Total()
	summary.Coverage = usage.CoverageOf(gaps, days.First.Start(zone), zone)
	summary.Notes = table.Notes(&summary)
	return writeList(out, summary, "rows", table.Rows())
}

// mayChange finds out why the usage of some days may not be final. It looks in the order in which an
// event moves on, so that one which moves meanwhile is not missed.
func (a *API) mayChange(ctx context.Context, ledgers peer.Ledgers, days ledger.Days, filter *ledger.Filter) (api.MayChange, error) {
	since, until := days.Period(a.cfg.Usage.Zone())
	m := api.MayChange{PeriodNotOver: time.Now().Before(until), UnhandledEvents: a.unhandledEvents(ctx, ledgers)}
	var mu sync.Mutex
	err := ledgers.Each(ctx, func(ctx context.Context, partition int32) error {
		letters, err := a.countBillingLetters(ctx, partition, since, filter)
		if err != nil {
			return err
		}
		open, timedOut, err := a.countUnended(ctx, partition, peer.UnendedQuery{Since: since, Until: until, Filter: *filter})
		mu.Lock()
		defer mu.Unlock()
		m.DeadLetters += letters
		m.OpenCalls += open
		m.TimedOutCalls += timedOut
		return err
	})
	if err != nil {
		return m, err
	}
	m.Unreconciled, err = a.unreconciled(ctx, ledgers, days, filter)
	return m, err
}

// unreconciled lists, for each source of calls in the filter's environments, the days that have begun
// and on which the source is not known to agree with its provider.
func (a *API) unreconciled(
	ctx context.Context, ledgers peer.Ledgers, days ledger.Days, filter *ledger.Filter,
) (found []api.Unreconciled, err error) {
	days.Last = min(days.Last, a.today())
	if days.Last < days.First {
		return nil, nil
	}
	all, err := ledgers.Books(ctx, days)
	if err != nil {
		return nil, err
	}
	sources := a.cfg.Current().Sources
	for _, book := range all {
		if source, isKnown := sources[book.Source]; !isKnown || !slices.Contains(filter.Environment, source.Environment) {
			continue
		}
		unreconciled := api.Unreconciled{Source: book.Source}
		for i := range book.Entries {
			if entry := &book.Entries[i]; entry.State() != books.Agrees {
				unreconciled.Days = append(unreconciled.Days, entry.Day)
			}
		}
		if len(unreconciled.Days) > 0 {
			found = append(found, unreconciled)
		}
	}
	return found, nil
}

// unhandledEvents returns the processor's lag, or nil if that of some partition is not known.
func (a *API) unhandledEvents(ctx context.Context, ledgers peer.Ledgers) *int64 {
	ctx, cancel := context.WithTimeout(ctx, readTimeout)
	defer cancel()
	lags := a.peers.Lags(ctx, kafka.Processor)
	var sum int64
	for _, place := range ledgers.InUse(kafka.Processor) {
		lag, isKnown := lags[place.Partition]
		if !isKnown {
			return nil
		}
		sum += lag
	}
	return &sum
}

// countUnended counts one partition's calls with no end.
func (a *API) countUnended(ctx context.Context, partition int32, query peer.UnendedQuery) (open, timedOut int64, err error) {
	query.Limit = api.MaxCalls
	for {
		answer, err := peer.AskLedger(ctx, a.peers, peer.UnendedCalls, partition, query)
		if err != nil {
			return 0, 0, err
		}
		for i := range answer.Value.Calls {
			if answer.Value.Calls[i].State == api.CallTimedOut {
				timedOut++
			} else {
				open++
			}
		}
		if query.From = answer.Value.Next; len(query.From) == 0 {
			return open, timedOut, nil
		}
	}
}

// countBillingLetters counts those of a partition's unclosed dead letters that can change a bill. It
// leaves out the relay's, since usage counts an effect whether or not it has been delivered.
func (a *API) countBillingLetters(ctx context.Context, partition int32, since time.Time, filter *ledger.Filter) (count int64, err error) {
	owner := peer.RolePartition{Role: kafka.Processor, Partition: partition}
	query := api.LetterFilter{Status: api.Unclosed, Since: since, Limit: api.MaxLetters}
	for {
		pageCtx, cancel := context.WithTimeout(ctx, writeTimeout)
		answer, err := peer.Ask(pageCtx, a.peers, peer.ListLetters, owner, query)
		cancel()
		if err != nil {
			return 0, fmt.Errorf("partition %d does not answer: %w", partition, err)
		}
		for i := range answer.Value.Letters {
			if canChangeBill(&answer.Value.Letters[i].Cause, filter) {
				count++
			}
		}
		if query.After = answer.Value.Next; query.After == "" {
			return count, nil
		}
	}
}

// canChangeBill reports whether a dead letter of the processor may stand for usage that passes the
// filter. What the dead letter does not say, such as its labels or an unreadable record's tenant,
// counts as passing. An answer matters because some ends take their duration from it.
func canChangeBill(cause *event.Cause, filter *ledger.Filter) bool {
	if cause.Type != "" && cause.Type != event.Ended && cause.Type != event.Answered {
		return false
	}
	// A conflict with no first meaning is about an event that had another key before. Its approval may
	// take the call away from a scope that the dead letter does not name.
	mayMoveCall := cause.Conflict != nil && len(cause.Conflict.First) == 0
	scope, err := event.ParseScope(cause.Scope)
	if mayMoveCall || err != nil {
		return true
	}
	byScope := *filter
	byScope.Labels = nil
	return byScope.AllowsCustomer(ledger.Customer{Scope: scope})
}
