package runner

import (
	"context"
	"crypto/rand"
	"fmt"
	"log/slog"
	"os"
	"slices"
	"sync"
	"time"

	"github.com/ringonce/ringonce/config"
	"github.com/ringonce/ringonce/dedup"
	"github.com/ringonce/ringonce/internal/admin/peer"
	"github.com/ringonce/ringonce/internal/base/memory"
	"github.com/ringonce/ringonce/internal/base/timeutil"
	"github.com/ringonce/ringonce/internal/books"
	"github.com/ringonce/ringonce/internal/ledger"
	"github.com/ringonce/ringonce/internal/reconcile"
)

const (
	// partitionPause is the wait after the partition has not taken a read or a write of the books.
	partitionPause = 200 * time.Millisecond
	// maxRechecks is how often the result of applying is looked at. The second look is for the ends that
	// the first finds still held.
	maxRechecks = 2
	// recheckAfter is the wait before the first look. It outlasts the default reorder_wait.
	recheckAfter = 3 * time.Second
)

// worker does the runs of one source, for one term of its partition and one version of its settings.
type worker struct {
	runner   *Runner
	cfg      *config.Config
	log      *slog.Logger
	source   string
	schedule books.Schedule
	term     *term
	// began is when the installation did.
	began time.Time
	stop  context.CancelFunc
	woken chan struct{}

	mu sync.Mutex
	// book is the books as they were last read or written. It is nil at first.
	book    *books.Book
	running *books.Progress
}

func (r *Runner) newWorker(cfg *config.Config, name string, owned *term, stop context.CancelFunc) *worker {
	return &worker{
		runner:   r,
		cfg:      cfg,
		log:      r.log.With("source", name),
		source:   name,
		schedule: peer.ScheduleOf(cfg, name),
		term:     owned,
		began:    r.installation.Began(),
		stop:     stop,
		woken:    make(chan struct{}, 1),
	}
}

// work does whatever run is due, until ctx ends.
func (w *worker) work(ctx context.Context) {
	for ctx.Err() == nil {
		due, err := w.step(ctx)
		if err != nil {
			// The partition is starting or moving. The books say what is left to do.
			due = time.Now().Add(partitionPause)
		}
		var timeout <-chan time.Time
		if !due.IsZero() {
			timeout = time.After(time.Until(due))
		}
		select {
		case <-ctx.Done():
		case <-w.woken:
		case <-timeout:
		}
	}
}

// step does one run, if one is due. It returns when to take the next step, or zero if only a request
// can bring more work. Its error is the partition's or the context's, and never the provider's.
func (w *worker) step(ctx context.Context) (time.Time, error) {
	book, err := w.update(ctx, nil, nil)
	if err != nil {
		return time.Time{}, err
	}
	now := time.Now()
	var next time.Time
	for _, request := range book.Runs.Waiting {
		if !request.Due.After(now) {
			return now, w.runRequest(ctx, request)
		}
		next = timeutil.Earliest(next, request.Due)
	}
	if w.schedule.Every == 0 {
		return next, nil
	}
	if scheduled := w.schedule.Next(book.Runs); scheduled.After(now) {
		return timeutil.Earliest(next, scheduled), nil
	}
	return now, w.runScheduled(ctx)
}

// update stores some results and a change of the runs, either of which may be nil, in one transaction.
// It returns the schedule's days as they are then.
func (w *worker) update(ctx context.Context, results []books.Entry, change func(*books.Runs)) (books.Book, error) {
	var book books.Book
	err := w.runner.inPartition(ctx, w.term.partition, func(state dedup.Store) (err error) {
		store := books.Store{State: state, Source: w.source}
		if err := store.Record(results); err != nil {
			return err
		}
		if change != nil {
			if err := store.ChangeRuns(change); err != nil {
				return err
			}
		}
		book, err = store.Read(w.schedule.Days(time.Now()), w.schedule.Zone)
		return err
	})
	if err != nil {
		return books.Book{}, err
	}
	w.mu.Lock()
	defer w.mu.Unlock()
	w.book = &book
	return book, nil
}

// runRequest does a run that an operator has asked for, or a recheck.
func (w *worker) runRequest(ctx context.Context, request books.Request) error {
	result := w.run(ctx, request)
	if ctx.Err() != nil {
		return ctx.Err()
	}
	ended := books.Ended{Request: request, Finished: time.Now().UTC(), Applied: result.summary.Applied, Error: textOf(result.err)}
	recheck := w.recheckOf(request, result)
	_, err := w.update(ctx, result.entries, func(runs *books.Runs) {
		runs.End(ended)
		runs.AddRecheck(recheck)
	})
	return err
}

// runScheduled reconciles the days that are due, the latest first, until a range of them fails.
func (w *worker) runScheduled(ctx context.Context) error {
	started := time.Now().UTC()
	book, err := w.update(ctx, nil, func(runs *books.Runs) {
		runs.Started = started
		runs.Unfinished = timeutil.Earliest(runs.Unfinished, started)
	})
	if err != nil {
		return err
	}
	due, failure := w.dueDays(ctx, book.Entries, started)
	for _, days := range books.Ranges(due) {
		request := books.Request{Days: days, Apply: true, By: books.BySchedule}
		result := w.run(ctx, request)
		if ctx.Err() != nil {
			return ctx.Err()
		}
		if err := w.recordScheduled(ctx, request, result); err != nil {
			return err
		}
		if result.summary.Unreadable > 0 {
			failure = fmt.Errorf("the provider's list has %s that can't be read; `ringonce reconcile` says why",
				books.Calls(result.summary.Unreadable))
		}
		if result.err != nil {
			// Some providers keep only a few weeks of calls. An older day's failure is only in that day's entry.
			if days.Last >= ledger.DayOf(started, w.schedule.Zone)-1 {
				failure = result.err
			}
			break
		}
	}
	if ctx.Err() != nil {
		return ctx.Err()
	}
	finished := time.Now().UTC()
	_, err = w.update(ctx, nil, func(runs *books.Runs) {
		runs.Unfinished = time.Time{}
		runs.Finished = finished
		runs.Error = textOf(failure)
		runs.Failures++
		if failure == nil {
			runs.Failures = 0
		}
	})
	return err
}

// dueDays returns the entries whose days a scheduled run checks.
func (w *worker) dueDays(ctx context.Context, entries []books.Entry, now time.Time) ([]books.Entry, error) {
	firstDay := ledger.DayOf(w.began, w.schedule.Zone)
	book := books.Book{Entries: slices.DeleteFunc(slices.Clone(entries), func(e books.Entry) bool { return e.Day < firstDay })}
	ledgers, err := w.runner.peers.Ledgers(ctx)
	if err != nil {
		return nil, err
	}
	usage, err := ledgers.UsageBySource(ctx, w.schedule.Days(now))
	if err != nil {
		return nil, err
	}
	book.NoteUsage(usage[w.source])
	return slices.DeleteFunc(book.Entries, func(e books.Entry) bool { return !w.schedule.IsDue(e, now) }), nil
}

// recordScheduled stores the result of one range of a scheduled run.
func (w *worker) recordScheduled(ctx context.Context, request books.Request, result result) error {
	var recovered int64
	for _, entry := range result.entries {
		if entry.Check != nil && entry.Check.IsApplied() {
			recovered += entry.Check.Plan.Bills
		}
	}
	recheck := w.recheckOf(request, result)
	now := time.Now().UTC()
	_, err := w.update(ctx, result.entries, func(runs *books.Runs) {
		runs.AddRecheck(recheck)
		if recovered > 0 {
			runs.Recovered += recovered
			runs.LastRecovered = now
		}
	})
	return err
}

// recheckOf returns the run that looks at what a run has applied, or nil if none is needed.
func (w *worker) recheckOf(request books.Request, result result) *books.Request {
	wait := recheckAfter
	needsRecheck := func(day reconcile.Day) bool { return day.Applied > 0 }
	if request.Rechecks > 0 {
		wait = max(w.cfg.Sources[w.source].ReorderWait, w.cfg.Calls.EndWait)
		needsRecheck = func(day reconcile.Day) bool { return day.Pending > 0 && request.Rechecks < maxRechecks }
	}
	days := slices.DeleteFunc(slices.Clone(result.summary.Days), func(day reconcile.Day) bool { return !needsRecheck(day) })
	if len(days) == 0 {
		return nil
	}
	return &books.Request{
		ID:       rand.Text(),
		Days:     ledger.Days{First: days[0].Day, Last: days[len(days)-1].Day},
		By:       request.By,
		User:     request.User,
		Due:      time.Now().UTC().Add(wait),
		Rechecks: request.Rechecks + 1,
	}
}

// result is what came of one run.
type result struct {
	summary reconcile.Summary
	entries []books.Entry
	err     error
}

// run reconciles a request's days, and logs what came of it.
func (w *worker) run(ctx context.Context, request books.Request) (r result) {
	r.summary, r.entries, r.err = w.reconcile(ctx, request)
	log := w.log.With("from", request.Days.First.String(), "to", request.Days.Last.String(), "by", string(request.By))
	switch {
	case ctx.Err() != nil:
	case r.err != nil:
		log.Warn("could not reconcile", "error", r.err)
	default:
		log.Info("reconciled", "missing", r.summary.Missing, "differs", r.summary.Differs, "extra", r.summary.Extra,
			"applied", r.summary.Applied)
	}
	return r
}

func (w *worker) reconcile(ctx context.Context, request books.Request) (reconcile.Summary, []books.Entry, error) {
	w.setProgress(&books.Progress{Request: request, Started: time.Now().UTC(), Step: "waiting for another source's run"})
	defer w.setProgress(nil)
	if err := w.runner.permits.Acquire(ctx, 1); err != nil {
		return reconcile.Summary{}, nil, err
	}
	defer w.runner.permits.Release(1)
	reconciler, err := w.runner.openReconciler()
	if err != nil {
		return reconcile.Summary{}, nil, err
	}
	w.runner.emptyScratch()
	if err := os.MkdirAll(w.runner.scratchDir(), 0o700); err != nil {
		return reconcile.Summary{}, nil, err
	}
	options := reconcile.Options{
		Source:         w.source,
		Apply:          request.Apply,
		IncludeEarlier: request.IncludeEarlier,
		Dir:            w.runner.scratchDir(),
		Memory:         memory.Budget(w.cfg.Memory).Reconciling(),
		Progress:       w.noteStep,
	}
	options.Since, options.Until = request.Days.Period(w.schedule.Zone)
	w.noteStep(reconcile.Listing, 0, 0)
	return Reconcile(ctx, w.cfg, reconciler, options, books.Origin{Started: time.Now().UTC(), By: request.By, User: request.User})
}

func (w *worker) setProgress(running *books.Progress) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.running = running
}

func (w *worker) noteStep(step reconcile.Step, done, _ int64) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.running != nil {
		w.running.Step = string(step)
		w.running.Calls = done
	}
}

// progress returns a copy of the run that is under way, or nil.
func (w *worker) progress() *books.Progress {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.running == nil {
		return nil
	}
	return new(*w.running)
}

// health returns what the metrics say about the source, unless it has no api.every or its books have not been read.
func (w *worker) health(now time.Time) (health books.Health, ok bool) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.book == nil || w.schedule.Every == 0 {
		return health, false
	}
	return w.schedule.Health(w.source, *w.book, now), true
}
