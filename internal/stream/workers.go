package stream

import (
	"context"
	"slices"
	"sync"

	"github.com/ringonce/ringonce/internal/stream/ownership"
)

// worker is the goroutine that carries out a process's duty for one partition.
type worker struct {
	partition int32
	duty      ownership.Duty
	// owner is set if the duty is Own, and standby if it is Follow.
	owner   *owner
	standby *standby

	cancel context.CancelFunc
	// done is closed when the goroutine has returned.
	done chan struct{}
	// diskFailed is closed if the local state's disk has failed.
	diskFailed <-chan struct{}
}

// await waits for a worker that has been canceled. It gives up if the disk has failed, because the
// worker may then never return from a write. The partition's next owner fences such a worker.
func (w *worker) await() {
	select {
	case <-w.done:
	case <-w.diskFailed:
	}
}

// workers holds the worker of each partition. Any goroutine may use it.
type workers struct {
	gauges  *restoreGauges
	metrics *metrics

	// mu also covers a partition's metrics, so that none is set again after its worker has gone.
	mu sync.Mutex
	// byPartition has nil for a partition without a worker.
	byPartition []*worker
	// hasJoined says that a first rebalance has ended.
	hasJoined bool
	// wasReady says that all of the first assignment has run, or has warmed up.
	wasReady bool
}

func newWorkers(gauges *restoreGauges, metrics *metrics) *workers {
	return &workers{gauges: gauges, metrics: metrics}
}

// grow makes room for the workers of so many partitions, all of which must have their gauges.
func (ws *workers) grow(count int32) {
	ws.mu.Lock()
	defer ws.mu.Unlock()
	for len(ws.byPartition) < int(count) {
		ws.byPartition = append(ws.byPartition, nil)
	}
}

// behind returns how many offsets the local state lacks, for each partition that can have a worker.
func (ws *workers) behind() []int64 {
	var all []int64
	ws.visit(func(partition int32, _ *worker) { all = append(all, ws.gauges.of(partition).behind()) })
	return all
}

// reassign stops and starts workers after a rebalance. The partitions that were lost in that
// rebalance must have been released before.
func (ws *workers) reassign(owns, follows []int32, launcher *launcher) {
	changes := ownership.Reassign(ws.duties(), owns, follows)
	isReplaced := map[int32]bool{}
	for _, change := range changes {
		isReplaced[change.Partition] = true
	}
	ws.stop(func(w *worker) bool { return isReplaced[w.partition] })

	ws.mu.Lock()
	defer ws.mu.Unlock()
	ws.hasJoined = true
	for _, change := range changes {
		w := launcher.launch(change.Partition, change.To)
		ws.byPartition[change.Partition] = w
		if w.standby != nil {
			ws.metrics.showState(w.partition, ws.stateName(w))
		}
	}
}

func (ws *workers) duties() []ownership.Duty {
	ws.mu.Lock()
	defer ws.mu.Unlock()
	duties := make([]ownership.Duty, len(ws.byPartition))
	for partition, w := range ws.byPartition {
		if w != nil {
			duties[partition] = w.duty
		}
	}
	return duties
}

// release stops the owners of the given partitions, and returns once they have stopped.
func (ws *workers) release(partitions []int32) {
	ws.stop(func(w *worker) bool { return w.owner != nil && slices.Contains(partitions, w.partition) })
}

// releaseOwners stops every owner, and returns once they have stopped.
func (ws *workers) releaseOwners() { ws.stop(func(w *worker) bool { return w.owner != nil }) }

// releaseAll stops every worker, and returns once they have stopped.
func (ws *workers) releaseAll() { ws.stop(func(*worker) bool { return true }) }

// stop cancels the selected workers all at once, and then waits for each and removes it.
func (ws *workers) stop(isSelected func(*worker) bool) {
	var stopping []*worker
	ws.mu.Lock()
	for _, w := range ws.byPartition {
		if w != nil && isSelected(w) {
			w.cancel()
			stopping = append(stopping, w)
		}
	}
	ws.mu.Unlock()

	for _, w := range stopping {
		w.await()
		ws.mu.Lock()
		// A shutdown and a rebalance can stop the same worker, and the rebalance may have replaced it.
		if ws.byPartition[w.partition] == w {
			ws.byPartition[w.partition] = nil
			ws.metrics.forget(w.partition)
		}
		ws.mu.Unlock()
	}
}

// owning returns the worker of a partition that this process owns, or else nil. The number may come
// from another process, so it need not be that of a partition.
func (ws *workers) owning(partition int32) *worker {
	ws.mu.Lock()
	defer ws.mu.Unlock()
	if partition < 0 || int(partition) >= len(ws.byPartition) {
		return nil
	}
	if w := ws.byPartition[partition]; w != nil && w.owner != nil {
		return w
	}
	return nil
}

// visit calls f for each partition, with the lock held. The worker is nil if there is none.
func (ws *workers) visit(f func(partition int32, w *worker)) {
	ws.mu.Lock()
	defer ws.mu.Unlock()
	for partition, w := range ws.byPartition {
		f(int32(partition), w)
	}
}

// do runs a command in the goroutine of a running partition, and waits until its work has committed.
func (ws *workers) do(ctx context.Context, partition int32, work func(*term) error) error {
	return ws.submit(ctx, partition, command{work: work})
}

// submit is [workers.do] for a command that has its work, and may share its batch.
func (ws *workers) submit(ctx context.Context, partition int32, c command) error {
	w := ws.owning(partition)
	if w == nil || w.owner.status.state() != ownership.Running {
		return ErrNotRunning
	}
	c.abandoned = ctx.Done()
	c.done = make(chan error, 1)
	w.owner.inbox.add(c)
	select {
	case err := <-c.done:
		return err
	case <-w.done:
		return ErrNotRunning
	case <-ctx.Done():
		return ctx.Err()
	}
}

// wakeOwners makes every owner's task finish a batch soon, even if its partition is idle.
func (ws *workers) wakeOwners() {
	ws.visit(func(_ int32, w *worker) {
		if w != nil && w.owner != nil {
			w.owner.inbox.wake()
		}
	})
}

// reopen asks every owner for a new term.
func (ws *workers) reopen() {
	ws.visit(func(_ int32, w *worker) {
		if w != nil && w.owner != nil {
			w.owner.reopen()
		}
	})
}
