package reconcile

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"time"

	"github.com/ringonce/ringonce/internal/base/memory"
	"github.com/ringonce/ringonce/internal/base/timeutil"
	"github.com/ringonce/ringonce/internal/event"
	"github.com/ringonce/ringonce/internal/ledger"
	"github.com/ringonce/ringonce/internal/source/callapi"
	"github.com/ringonce/ringonce/internal/stream/store"
)

const (
	// margin is how far beyond the period both sides are read, since they may date a call differently.
	// A call whose two dates are further apart is found through its receipts, or by asking the API for it.
	margin = 15 * time.Minute
	// fileSettleTime takes the place of api.settle_time for a file.
	fileSettleTime = time.Minute
	// linesPerPage is how many line items are asked for at once.
	linesPerPage = 5000
)

// run is one call of [Reconciler.Run].
type run struct {
	*Reconciler
	Options
	comparison
	// api is nil if the list is a file.
	api     *callapi.Client
	keyer   *event.Keyer
	scratch *scratch
	summary Summary
	// fetched counts the calls that the API has been asked for one by one.
	fetched           int
	uncheckedAccounts map[string]bool
}

// Run compares the calls of one source. Differences are no error. With an error, the summary has no
// days unless every call has been compared.
func (r *Reconciler) Run(ctx context.Context, options Options) (Summary, error) {
	run, err := r.newRun(options)
	if err != nil {
		return Summary{}, err
	}
	// After a failure of the disk the work may never return, and so must not share its result.
	results := make(chan Summary, 1)
	err = store.UseTemporary(options.Dir, cmp.Or(options.Memory, memory.Budget(r.cfg.Memory)), func(db *store.DB) error {
		run.scratch = openScratch(db)
		defer run.scratch.close()
		if err := run.compare(ctx); err != nil {
			return err
		}
		err := run.apply(ctx)
		run.summary.sum()
		results <- run.summary
		return err
	})
	select {
	case summary := <-results:
		return summary, err
	default:
		return Summary{}, err
	}
}

func (r *Reconciler) newRun(options Options) (*run, error) {
	sources := r.sources.Get()
	src, err := sources.named(options.Source)
	if err != nil {
		return nil, err
	}
	run := &run{Reconciler: r, Options: options, keyer: r.newKeyer(), uncheckedAccounts: map[string]bool{}}
	via := event.ViaFile
	settleTime := fileSettleTime
	if options.File == nil {
		if run.api, err = sources.client(src); err != nil {
			return nil, err
		}
		via = event.ViaAPI
		settleTime = src.API.SettleTime
	}
	now := r.now()
	until := timeutil.Earliest(options.Until, now.Add(-settleTime).Truncate(time.Millisecond))
	if until.Before(options.Since) {
		until = options.Since
	}
	run.comparison = comparison{
		scopes:         newScopes(sources.Set, src),
		since:          options.Since,
		until:          until,
		installed:      r.began,
		includeEarlier: options.IncludeEarlier,
		window:         r.cfg.Dedup.Window,
		asOf:           now,
	}
	run.summary = Summary{
		Source: src.Name,
		Via:    via,
		Since:  options.Since.UTC(),
		Until:  until.UTC(),
		Days:   daysOf(options.Since, until, r.cfg.Usage.Zone()),
	}
	return run, nil
}

// compare does all of the run that changes nothing.
func (r *run) compare(ctx context.Context) error {
	// The list can take long to read, so it is better to learn first whether the partitions answer.
	if err := r.checkPartitionsAnswer(ctx); err != nil {
		return err
	}
	if err := r.readList(ctx); err != nil {
		return err
	}
	if err := r.awaitProcessor(ctx); err != nil {
		return err
	}
	if err := r.readLines(ctx); err != nil {
		return err
	}
	if err := r.walk(ctx); err != nil {
		return err
	}
	r.summary.UncheckedAccounts = slices.Sorted(maps.Keys(r.uncheckedAccounts))
	r.summary.sum()
	return nil
}

func (r *run) checkPartitionsAnswer(ctx context.Context) error {
	partitions, err := r.processor(ctx)
	if err != nil {
		return err
	}
	_, _, err = partitions.Lines(ctx, ledger.LinesQuery{Limit: 1})
	return err
}

func (r *run) progress(step Step, done, total int64) {
	if r.Progress != nil {
		r.Progress(step, done, total)
	}
}

// awaitProcessor waits until the processor has handled the events that have been received so far.
func (r *run) awaitProcessor(ctx context.Context) error {
	partitions, err := r.processor(ctx)
	if err != nil {
		return err
	}
	var backlog int64
	return partitions.AwaitProcessor(ctx, func(left int64) {
		backlog = max(backlog, left)
		r.progress(Waiting, backlog-left, backlog)
	})
}

// readLines adds to the temporary database the line items that the provider's calls may have.
func (r *run) readLines(ctx context.Context) error {
	partitions, err := r.processor(ctx)
	if err != nil {
		return err
	}
	query := ledger.LinesQuery{
		From:   ledger.Position{Time: r.since.Add(-margin)},
		Until:  r.until.Add(margin),
		Filter: ledger.Filter{Provider: r.providers},
		Limit:  linesPerPage,
	}
	var done int64
	for {
		page, gaps, err := partitions.Lines(ctx, query)
		if err != nil {
			return err
		}
		r.gaps = gaps
		for i := range page.Items {
			if r.Line != nil {
				r.Line(&page.Items[i])
			}
			if err := r.scratch.addLine(&page.Items[i]); err != nil {
				return err
			}
		}
		done += int64(len(page.Items))
		r.progress(Reading, done, 0)
		if page.Next == nil {
			return nil
		}
		query.From = *page.Next
	}
}

// dayOf returns the counts of the day that a time of the period is in. A call with no time counts in the last day.
func (r *run) dayOf(t time.Time) *Day {
	days := r.summary.Days
	if t.IsZero() {
		return &days[len(days)-1]
	}
	return &days[ledger.DayOf(t, r.cfg.Usage.Zone())-days[0].Day]
}
