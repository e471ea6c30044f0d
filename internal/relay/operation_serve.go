package relay

import (
	"context"
	"slices"
	"sync"
	"time"

	"github.com/ringonce/ringonce/internal/admin/peer"
	"github.com/ringonce/ringonce/internal/event"
	"github.com/ringonce/ringonce/internal/stream"
)

// maxWaitPerRequest limits how long one request from a gateway waits for an operation to change. It is
// short because the partition may move meanwhile, after which this process hears of no change.
const maxWaitPerRequest = time.Second

// serveOperation answers a gateway's request about an operation, once what it did has committed. If the
// caller wants to wait and the operation is still under way, the answer comes after the next change.
func (r *Relay) serveOperation(ctx context.Context, partition int32, asked peer.OperationRequest) (peer.OperationReply, error) {
	// Watching starts first, or a change just after the first reply would be missed.
	changed, stopWatching := r.operationWatchers.watch(asked.KeyHash)
	defer stopWatching()
	first, err := r.operateInTask(ctx, partition, asked)
	if err != nil || asked.Wait <= 0 || first.IsAtRest(&asked) {
		return first, err
	}
	select {
	case <-changed:
	case <-time.After(min(asked.Wait, maxWaitPerRequest)):
	case <-ctx.Done():
	}
	asked.Verb = peer.Read
	if later, err := r.operateInTask(ctx, partition, asked); err == nil && later.Finding == peer.Found {
		return later, nil
	}
	return first, nil // The first reply has committed, and is better than an error.
}

// operateInTask runs [task.operate] in the partition's goroutine, and returns once that has committed.
func (r *Relay) operateInTask(ctx context.Context, partition int32, asked peer.OperationRequest) (peer.OperationReply, error) {
	var reply peer.OperationReply
	err := r.member.DoTogether(ctx, partition, func(t stream.Task) (err error) {
		reply, err = t.(*task).operate(asked)
		return err
	})
	if err != nil {
		return peer.OperationReply{}, err
	}
	return reply, nil
}

// operationWatchers wakes the callers who wait for an operation to change.
type operationWatchers struct {
	mu        sync.Mutex
	byKeyHash map[event.SubjectID][]chan struct{}
}

func newOperationWatchers() *operationWatchers {
	return &operationWatchers{byKeyHash: map[event.SubjectID][]chan struct{}{}}
}

// watch returns a channel that receives when a change of the operation has committed. The caller must
// call stop.
func (w *operationWatchers) watch(keyHash event.SubjectID) (changed <-chan struct{}, stop func()) {
	signal := make(chan struct{}, 1)
	w.mu.Lock()
	defer w.mu.Unlock()
	w.byKeyHash[keyHash] = append(w.byKeyHash[keyHash], signal)
	return signal, func() { w.remove(keyHash, signal) }
}

func (w *operationWatchers) remove(keyHash event.SubjectID, signal chan struct{}) {
	w.mu.Lock()
	defer w.mu.Unlock()
	rest := slices.DeleteFunc(w.byKeyHash[keyHash], func(other chan struct{}) bool { return other == signal })
	if len(rest) == 0 {
		delete(w.byKeyHash, keyHash)
	} else {
		w.byKeyHash[keyHash] = rest
	}
}

// notify wakes all who watch an operation. It never blocks.
func (w *operationWatchers) notify(keyHash event.SubjectID) {
	w.mu.Lock()
	defer w.mu.Unlock()
	for _, signal := range w.byKeyHash[keyHash] {
		select {
		case signal <- struct{}{}:
		default:
		}
	}
}
