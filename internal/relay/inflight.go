package relay

import (
	"context"
	"sync"
	"time"

	"github.com/ringonce/ringonce/internal/base/tracing"
	"github.com/ringonce/ringonce/internal/relay/delivery"
	"github.com/ringonce/ringonce/internal/relay/destination"
	"github.com/ringonce/ringonce/internal/relay/destination/driver"
	"github.com/ringonce/ringonce/internal/relay/dispatch"
	"github.com/ringonce/ringonce/internal/relay/operation"
)

// request is one request for a delivery, from its lease until its outcome has committed. If the
// destination takes batches, several of these go out together as one [dispatch.Request].
type request struct {
	// queue took the lease. The request can outlive that queue's task.
	queue   *queue
	id      deliveryID
	lease   uint64
	permit  *dispatch.Permit
	payload payload
	// trace is the delivery's trace context, which may be empty.
	trace tracing.Context
	// step says whether to send the payload or to look it up.
	step delivery.Step
	// isFirstTry says that the delivery has not failed since it was received or redriven.
	isFirstTry bool
	try        destination.Try
	// sharing says with which other requests this one may go out.
	sharing dispatch.Sharing
	// ctx ends when a handover has waited for the request for long enough.
	ctx context.Context

	// response is set when the request ends.
	response
}

// response is what came of a request. The zero value means that the request was withdrawn, or that
// there was none.
type response struct {
	driver.Outcome
	// result is a tool's answer for its caller. It is nil for an effect.
	result *operation.Result
}

// end leaves a request's response for the partition's task to record.
func (req *request) end(got response) {
	req.response = got
	req.queue.leasedBytes.Add(-int64(req.payload.size()))
	req.queue.task.inFlight.addEnded(req)
}

// inFlight tracks one partition's requests in this process, and carries their outcomes from the
// senders' goroutines to the partition's task. It outlives the task, so that a failed commit does not
// turn every request under way into an unknown outcome.
type inFlight struct {
	mu sync.Mutex
	// leases has the lease of each request whose outcome has not committed.
	leases map[uint64]bool
	// underWay counts the requests that have not ended.
	underWay int
	// ended has the requests whose outcomes wait for the task.
	ended []*request
	// wake is nil while the partition has no task.
	wake func()
}

// inFlights makes each partition's inFlight at its first use. Its zero value is ready to use.
type inFlights struct {
	mu          sync.Mutex
	byPartition []*inFlight
}

func (all *inFlights) of(partition int32) *inFlight {
	all.mu.Lock()
	defer all.mu.Unlock()
	for len(all.byPartition) <= int(partition) {
		all.byPartition = append(all.byPartition, &inFlight{leases: map[uint64]bool{}})
	}
	return all.byPartition[partition]
}

func (f *inFlight) setWake(wake func()) {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.wake = wake
}

func (f *inFlight) wakeTask() {
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.wake != nil {
		f.wake()
	}
}

// expect notes a new lease, whose request must end with [request.end].
func (f *inFlight) expect(lease uint64) {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.leases[lease] = true
	f.underWay++
}

// expects reports whether this process took a lease, and so will learn its outcome.
func (f *inFlight) expects(lease uint64) bool {
	f.mu.Lock()
	defer f.mu.Unlock()
	return f.leases[lease]
}

// addEnded does not wake the task. The dispatcher says when to, so that one batch records many outcomes.
func (f *inFlight) addEnded(req *request) {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.underWay--
	f.ended = append(f.ended, req)
}

// collect takes the requests that have ended. The task must pass them to putBack or forget later.
func (f *inFlight) collect() []*request {
	f.mu.Lock()
	defer f.mu.Unlock()
	ended := f.ended
	f.ended = nil
	return ended
}

// putBack returns collected requests whose batch may not have committed.
func (f *inFlight) putBack(collected []*request) {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.ended = append(f.ended, collected...)
}

// forget drops the leases of collected requests whose batch has committed.
func (f *inFlight) forget(collected []*request) {
	f.mu.Lock()
	defer f.mu.Unlock()
	for _, req := range collected {
		delete(f.leases, req.lease)
	}
}

// awaitAll returns once no request is under way, or the timeout has passed.
func (f *inFlight) awaitAll(timeout time.Duration) {
	deadline := time.Now().Add(timeout)
	for f.hasUnderWay() && time.Now().Before(deadline) {
		time.Sleep(5 * time.Millisecond)
	}
}

func (f *inFlight) hasUnderWay() bool {
	f.mu.Lock()
	defer f.mu.Unlock()
	return f.underWay > 0
}
