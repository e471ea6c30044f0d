package stream

import (
	"context"
	"errors"
	"sync"
)

// ErrNotRunning says that this process does not work on a partition just now. Its next owner can be asked.
var ErrNotRunning = errors.New("the partition is not running in this process")

// errand is work that another goroutine wants done in a task's.
type errand struct {
	work func(*term) error
	// abandoned is closed if nobody waits for the work any more.
	abandoned <-chan struct{}
	done      chan error
}

// inbox is how other goroutines reach a task that is waiting for records.
type inbox struct {
	mu        sync.Mutex
	errands   []errand
	woken     bool
	interrupt context.CancelFunc // of the poll under way
}

func (in *inbox) wake() {
	in.mu.Lock()
	defer in.mu.Unlock()
	if in.woken = true; in.interrupt != nil {
		in.interrupt()
	}
}

// listen makes wake call interrupt, until the next call. It reports, once, whether there has been a wake.
func (in *inbox) listen(interrupt context.CancelFunc) (woken bool) {
	in.mu.Lock()
	defer in.mu.Unlock()
	woken, in.woken, in.interrupt = in.woken, false, interrupt
	return woken
}

func (in *inbox) add(e errand) {
	in.mu.Lock()
	in.errands = append(in.errands, e)
	in.mu.Unlock()
	in.wake()
}

func (in *inbox) take() []errand {
	in.mu.Lock()
	defer in.mu.Unlock()
	errands := in.errands
	in.errands = nil
	return errands
}

// Do runs work in a partition's goroutine, on state that is all committed, and
// returns once what it wrote is committed too. An error from work drops the
// task. After any error the work may have been done or not, or may still run.
func (m *Member) Do(ctx context.Context, partition int32, work func(Task) error) error {
	return m.do(ctx, partition, func(t *term) error { return work(t.task) })
}

func (m *Member) do(ctx context.Context, partition int32, work func(*term) error) error {
	o := m.ownerOf(partition)
	if o == nil || o.currentState() != stateRunning {
		return ErrNotRunning
	}
	e := errand{work, ctx.Done(), make(chan error, 1)}
	o.inbox.add(e)
	select {
	case err := <-e.done:
		return err
	case <-o.done:
		return ErrNotRunning
	case <-ctx.Done():
		return ctx.Err()
	}
}

// runErrands commits after each, which keeps every transaction as small as one errand makes it.
func (t *term) runErrands(ctx context.Context) (err error) {
	for _, e := range t.inbox.take() {
		select {
		case <-e.abandoned:
			continue
		default:
		}
		if err != nil {
			e.done <- ErrNotRunning
			continue
		}
		if err = e.work(t); err == nil {
			err = t.commitBatch(ctx)
		}
		e.done <- err
	}
	return err
}
