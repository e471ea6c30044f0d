// Package runner does the reconciling that an installation does by itself: the runs that api.every
// schedules, and those that an operator asks for.
//
// A source is reconciled by the process that owns the partition with the source's books. That process
// has a worker for the source, which does one run at a time (worker.go). What always holds:
//
//   - A worker keeps nothing that the next owner needs. It reads from the books what is due, and stores
//     that a scheduled run has started before it asks the provider anything.
//   - A worker ends, and its run with it, when the partition is lost or the source's settings change.
//   - A run has its own goroutine. The partition only reads and writes the books for it.
//
// A crash leaves a temporary database behind, which the next start deletes.
package runner

import (
	"context"
	"log/slog"
	"os"
	"path/filepath"
	"reflect"
	"sync"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"golang.org/x/sync/semaphore"

	"github.com/ringonce/ringonce/config"
	"github.com/ringonce/ringonce/dedup"
	"github.com/ringonce/ringonce/internal/admin/peer"
	"github.com/ringonce/ringonce/internal/books"
	"github.com/ringonce/ringonce/internal/event"
	"github.com/ringonce/ringonce/internal/kafka"
	"github.com/ringonce/ringonce/internal/reconcile"
)

const (
	// maxRuns is how many runs a process does at a time. Each has a temporary database.
	maxRuns = 2
	// reloadInterval is how often the runner looks for a configuration that has been reloaded.
	reloadInterval = time.Second
)

// InPartition runs work on the state of a partition that this process owns, and returns once what the
// work wrote has committed. After an error the work may have been done or not, or may still run.
type InPartition func(ctx context.Context, partition int32, work func(dedup.Store) error) error

// Runner reconciles the sources whose books are in one process's partitions.
type Runner struct {
	cfg         *config.Config
	log         *slog.Logger
	peers       *peer.Client
	inPartition InPartition
	// permits has a permit for each run that may be under way.
	permits *semaphore.Weighted
	// changed tells [Runner.Run] that a partition has been gained or lost.
	changed        chan struct{}
	emptiedScratch sync.Once

	mu sync.Mutex
	// installation is nil until a partition is owned, and reconciler until it is needed.
	installation *kafka.Installation
	reconciler   *reconcile.Reconciler
	owned        map[int32]*term
	workers      map[string]*worker
}

// term is one period for which this process owns a partition.
type term struct{ partition int32 }

// New returns a runner, and registers its metrics.
func New(cfg *config.Config, peers *peer.Client, inPartition InPartition, log *slog.Logger, registry prometheus.Registerer) *Runner {
	r := &Runner{
		cfg:         cfg,
		log:         log,
		peers:       peers,
		inPartition: inPartition,
		permits:     semaphore.NewWeighted(maxRuns),
		changed:     make(chan struct{}, 1),
		owned:       map[int32]*term{},
		workers:     map[string]*worker{},
	}
	if registry != nil {
		registry.MustRegister(newCollector(r))
	}
	return r
}

// Own says that this process works on a partition, until release is called. Neither call waits.
func (r *Runner) Own(installation *kafka.Installation, partition int32) (release func()) {
	r.mu.Lock()
	defer r.mu.Unlock()
	owned := &term{partition: partition}
	r.installation = installation
	r.owned[partition] = owned
	signal(r.changed)
	return func() {
		r.mu.Lock()
		defer r.mu.Unlock()
		if r.owned[partition] == owned {
			delete(r.owned, partition)
		}
		signal(r.changed)
	}
}

// signal fills a channel that has room for one value, unless it is full.
func signal(channel chan<- struct{}) {
	select {
	case channel <- struct{}{}:
	default:
	}
}

// Run keeps a worker for each source with `api` whose partition this process owns, until ctx ends.
func (r *Runner) Run(ctx context.Context) {
	var working sync.WaitGroup
	ticker := time.NewTicker(reloadInterval)
	defer ticker.Stop()
	for ctx.Err() == nil {
		select {
		case <-ctx.Done():
		case <-ticker.C:
		case <-r.changed:
			r.emptyScratch()
		}
		r.assign(ctx, &working)
	}
	working.Wait()
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.reconciler != nil {
		r.reconciler.Close()
	}
}

func (r *Runner) scratchDir() string { return filepath.Join(r.cfg.DataDir, "reconcile") }

// emptyScratch deletes, once, what an earlier process has left. Call it only when a partition has been
// owned: the process then has the lock on the local state, so no other process uses this data_dir.
func (r *Runner) emptyScratch() {
	r.emptiedScratch.Do(func() {
		if err := os.RemoveAll(r.scratchDir()); err != nil {
			r.log.Warn("could not delete what an earlier reconciliation has left", "error", err)
		}
	})
}

// assign stops the workers that have lost their partition or their settings, and starts the missing ones.
func (r *Runner) assign(ctx context.Context, working *sync.WaitGroup) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.installation == nil {
		return
	}
	cfg := r.cfg.Current()
	for name, w := range r.workers {
		isCurrent := w.cfg == cfg || reflect.DeepEqual(w.cfg.Sources[name], cfg.Sources[name])
		if r.owned[w.term.partition] != w.term || !isCurrent {
			w.stop()
			delete(r.workers, name)
		}
	}
	for name, settings := range cfg.Sources {
		if settings.API == nil || r.workers[name] != nil {
			continue
		}
		owned := r.owned[peer.BooksOwner(r.installation.Counts(), name).Partition]
		if owned == nil {
			continue
		}
		workerCtx, stop := context.WithCancel(ctx)
		w := r.newWorker(cfg, name, owned, stop)
		r.workers[name] = w
		working.Go(func() { w.work(workerCtx) })
	}
}

func (r *Runner) workerOf(source string) *worker {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.workers[source]
}

// Wake makes a source's worker read the books again, after the partition's current batch.
func (r *Runner) Wake(source string) {
	if w := r.workerOf(source); w != nil {
		signal(w.woken)
	}
}

// Progress returns the source's run that is under way in this process, or nil.
func (r *Runner) Progress(source string) *books.Progress {
	if w := r.workerOf(source); w != nil {
		return w.progress()
	}
	return nil
}

// ApplyEnd is [reconcile.Reconciler.ApplyEnd]. A partition must have been owned.
func (r *Runner) ApplyEnd(ctx context.Context, source string, scope event.Scope, callSID string) (reconcile.CallState, error) {
	reconciler, err := r.openReconciler()
	if err != nil {
		return reconcile.NotListed, err
	}
	return reconciler.ApplyEnd(ctx, source, scope, callSID)
}

// openReconciler makes the reconciler at its first use, so that a process which never reconciles has none.
func (r *Runner) openReconciler() (reconciler *reconcile.Reconciler, err error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.reconciler == nil {
		r.reconciler, err = reconcile.New(r.cfg, r.installation, r.peers)
	}
	return r.reconciler, err
}
