package relay

import (
	"context"
	"math"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/ringonce/ringonce/internal/base/timeutil"
	"github.com/ringonce/ringonce/internal/deadletter"
	"github.com/ringonce/ringonce/internal/erasure"
	"github.com/ringonce/ringonce/internal/event"
	"github.com/ringonce/ringonce/internal/partitioning"
	"github.com/ringonce/ringonce/internal/stream/replay"
)

// drainTimeout is how long a handover waits for answers. It fits in the 30 s that a shutdown is allowed.
const drainTimeout = 15 * time.Second

// stateStore is a partition's state, including what the current batch has written.
type stateStore interface {
	// Get returns nil for a missing key. The caller may keep the result, and must not change it.
	Get(key []byte) ([]byte, error)
	// Set and Delete may keep their arguments.
	Set(key, value []byte)
	Delete(key []byte)
	// Scan visits the keys in [from, to) until visit returns false. The key and the value are valid
	// only during the visit, and visit may write.
	Scan(from, to []byte, visit func(key, value []byte) bool) error
	// Limit takes a bound on the work of a full batch, and returns the bound for this batch.
	Limit(full int) int
}

// transaction is what a task needs of a stream.Tx. All that a batch writes to it commits together.
type transaction interface {
	stateStore
	Produce(record *kgo.Record)
	Now() time.Time
	// Next returns the first offset of the outbox that the task has not been given.
	Next() int64
	// Wake asks for another batch, also if the outbox has nothing new. Any goroutine may call it.
	Wake()
	// Count adds one effect to the figures of a resend.
	Count(resendID string, outcome replay.Outcome)
	// ExcludeOlderReleases makes a release that knows nothing of growth refuse the partition's state.
	ExcludeOlderReleases()
}

// task is the work on one partition of the outbox. It implements stream.Task, so the engine calls it
// from one goroutine, batch by batch: Handle for each effect, then Finish, then Committed. After an
// error the engine closes the task, and the partition's next task starts from the committed state.
type task struct {
	*Relay
	*setup
	partition int32
	tx        transaction
	keyer     *event.Keyer
	// history has the partition counts that the partition has adopted.
	history partitioning.History

	// queues starts with a queue for each of the setup's senders, in their order. The rest belong to
	// destinations that are in the state and not in the configuration.
	queues      []*queue
	inFlight    *inFlight
	deadLetters *deadletter.Store
	erasures    *erasure.Marks
	operations  *operationStore
	traces      *traceStore
	resends     *resendPlanner
	recovery    Recovery
	sweeper     sweeper
	// alarm wakes the task when its next retry, expiry or sweep is due.
	alarm *time.Timer
	// readAt is when the task last read an effect, and readUpTo is when that effect was written to the outbox.
	readAt, readUpTo time.Time

	// requestCtx is the context of the task's requests. A handover cancels it after drainTimeout.
	requestCtx     context.Context
	cancelRequests context.CancelFunc
	// isDraining says that the partition is being handed over, so no new lease is taken.
	isDraining bool

	// These wait for the batch to commit: the requests that it has leased, the requests whose outcomes
	// it has recorded, and its lines for the log.
	leased       []*request
	recorded     []*request
	requestLog   []requestLine
	operationLog []operationLine
}

// newTask opens a task on a partition's state. startOf gives the outbox offset at which a destination
// starts if the state does not know it yet.
func (r *Relay) newTask(keyer *event.Keyer, partition int32, tx transaction, startOf func(destination string) int64) (*task, error) {
	t := &task{
		Relay:     r,
		setup:     r.latestSetup.Load(),
		partition: partition,
		tx:        tx,
		keyer:     keyer,
		inFlight:  r.inFlights.of(partition),
		traces:    newTraceStore(tx),
	}
	err := t.openQueues(startOf)
	if err != nil {
		return nil, err
	}
	if err := t.loadHistory(); err != nil {
		return nil, err
	}
	if t.recovery, err = readRecovery(tx); err != nil {
		return nil, err
	}
	if t.deadLetters, err = r.deadLetterManager.Open(tx, partition, keyer, tx.Now); err != nil {
		return nil, err
	}
	if t.erasures, err = erasure.Open(tx); err != nil {
		return nil, err
	}
	t.operations = t.newOperationStore()
	t.resends = &resendPlanner{Relay: r, setup: t.setup, tx: tx, keyer: keyer, recovery: t.recovery, erasures: t.erasures}
	t.requestCtx, t.cancelRequests = context.WithCancel(context.Background())
	t.alarm = time.AfterFunc(math.MaxInt64, tx.Wake)
	t.inFlight.setWake(tx.Wake)
	for _, q := range t.configuredQueues() {
		q.joinSender()
	}

	// From here on, a failure must be undone by Close.
	if err := t.resume(); err != nil {
		t.Close()
		return nil, err
	}
	return t, nil
}

// resume takes over what the partition's former owner has left in each queue.
func (t *task) resume() error {
	for _, q := range t.configuredQueues() {
		if err := q.loadReference(); err != nil {
			return err
		}
		if err := q.loadRetry(); err != nil {
			return err
		}
		if err := q.giveUpOrphanedLeases(); err != nil {
			return err
		}
	}
	return nil
}

// configuredQueues returns the queues that have a sender.
func (t *task) configuredQueues() []*queue { return t.queues[:len(t.senders)] }

// outboxQueues returns the queues that take effects from the outbox, which are the configured queues
// without those of tools.
func (t *task) outboxQueues() []*queue { return t.queues[:len(t.cfg.Destinations)] }

// queueOf returns nil if neither the configuration nor the state has the destination.
func (t *task) queueOf(destination string) *queue {
	for _, q := range t.queues {
		if q.name == destination {
			return q
		}
	}
	return nil
}

// Finish ends a batch. It records the outcomes that have come in, has each queue lease what is due,
// and deletes what has expired. It returns no due time, because the task wakes itself with its alarm.
func (t *task) Finish() (time.Time, error) {
	now := t.tx.Now()
	if err := t.recordOutcomes(now); err != nil {
		return time.Time{}, err
	}
	wake, err := t.sweeper.step(t.tx, t.cfg.Dedup.Window, now)
	if err != nil {
		return time.Time{}, err
	}
	hasMoreTraces, err := t.checkTraces()
	if err != nil {
		return time.Time{}, err
	}
	if hasMoreTraces {
		wake = now
	}
	for _, q := range t.outboxQueues() {
		q.nextOffset = max(q.nextOffset, t.tx.Next())
	}
	for _, q := range t.queues {
		queueDue, err := q.finish(now)
		if err != nil {
			return time.Time{}, err
		}
		wake = timeutil.Earliest(wake, queueDue)
	}
	operationsDue, err := t.operations.sweep(now)
	if err != nil {
		return time.Time{}, err
	}
	deadLettersDue, err := t.deadLetters.Finish()
	if err != nil {
		return time.Time{}, err
	}
	wake = timeutil.Earliest(wake, operationsDue, deadLettersDue)
	t.alarm.Reset(wake.Sub(now))
	return time.Time{}, nil
}

// Committed starts the requests that the batch has leased, and logs what the batch has done.
func (t *task) Committed() {
	for _, q := range t.configuredQueues() {
		q.sender.submit(t.leased)
	}
	t.inFlight.forget(t.recorded)
	t.flushRequestLog()
	t.flushOperationLog()
	t.deadLetters.Committed()
	t.leased = nil
	t.recorded = nil
}

// Drain implements stream.Drainer. Before a handover, it withdraws the requests that have not started
// and waits for the others, so that the last batch can record their outcomes.
func (t *task) Drain() {
	t.isDraining = true
	for _, q := range t.configuredQueues() {
		q.stopSending()
	}
	t.inFlight.awaitAll(drainTimeout)
	t.cancelRequests()
	t.inFlight.awaitAll(time.Second)
}

// Close ends the task. Its last batch may or may not have committed, so Close leaves the partition's
// next task what it needs in either case: that batch's leases count as withdrawn, and its outcomes are
// recorded again. The next task drops each of them whose lease the state does not have.
func (t *task) Close() {
	t.alarm.Stop()
	t.inFlight.setWake(nil)
	for _, q := range t.configuredQueues() {
		q.sender.leave(q.dispatchQueue)
	}
	for _, req := range t.leased {
		req.queue.sender.release(req.permit)
		req.end(response{})
	}
	t.inFlight.putBack(t.recorded)
	t.deadLetters.Close()
}
