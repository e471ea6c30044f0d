package relay

import (
	"bytes"
	"fmt"
	"sync/atomic"
	"time"

	"github.com/ringonce/ringonce/internal/base/memory"
	"github.com/ringonce/ringonce/internal/base/timeutil"
	"github.com/ringonce/ringonce/internal/base/wire"
	"github.com/ringonce/ringonce/internal/relay/delivery"
	"github.com/ringonce/ringonce/internal/relay/destination"
	"github.com/ringonce/ringonce/internal/relay/dispatch"
	"github.com/ringonce/ringonce/internal/relay/operation"
)

// queue is one destination's deliveries in one partition. They live in the partition's state. A batch
// loads those that it needs as items, changes them in memory, and saves each once at its end.
type queue struct {
	task  *task
	tx    transaction
	name  string
	rules rules

	// sender is nil for a destination that is not configured, and so are the other fields of this block.
	// The deliveries of such a queue stand still until abandonAfter has passed.
	sender *sender
	policy delivery.Policy
	// dispatchQueue is this partition's place at the sender's dispatcher.
	dispatchQueue *dispatch.Queue
	feeder        *feeder
	// groupTag starts each value that the current group_by writes to the index of due times.
	groupTag []byte
	// reference is the lookup's reference that this queue has stored, or nil.
	reference *destination.Reference
	// countedHold is how much of the sender's holds is in pausedBefore, or was before this queue's time.
	countedHold time.Duration
	// retry is nil unless an operator's retry is under way.
	retry *queueRetry

	queueMeta
	// storedMeta is the queueMeta as it was last written.
	storedMeta []byte
	calls      *callQueues
	// The three indexes. [indexTimesOf] says which deliveries each has.
	due, ages, leases *index
	// loaded has the deliveries that this batch has read or made.
	loaded map[deliveryID]*item

	// leasedBytes is the size of the payloads whose requests have not ended. The sender's goroutines lower it.
	leasedBytes atomic.Int64
	// waitingSince is when the longest wait among the deliveries in the index of ages began.
	waitingSince time.Time
	// isBacklogged says that the queue has enough work for reading the outbox to wait.
	isBacklogged bool
	// hadRoomAt is when the queue last had both few pending deliveries and few leases.
	hadRoomAt time.Time
}

// item is a delivery that a batch has loaded.
type item struct {
	*delivery.Delivery
	id deliveryID
	// stored is what the state has for the delivery. It is zero for a new one.
	stored storedItem
	// payload and group are nil until they are needed.
	payload payload
	group   *dispatch.Group
	// fedDue is the due time under which the feeder knows the delivery, or zero.
	fedDue time.Time
}

// storedItem is what [queue.save] compares a delivery with, to update the indexes and the counts.
type storedItem struct {
	value []byte
	state delivery.State
	times indexTimes
}

// indexTimes has a delivery's time in each of the three indexes. Zero means that it is not in that index.
type indexTimes struct{ due, age, lease time.Time }

// indexTimesOf truncates each time to what a key holds, so that times compare equal after a restore.
func indexTimesOf(d *delivery.Delivery) indexTimes {
	times := indexTimes{due: d.Due.Truncate(time.Microsecond)}
	hasLease := d.Lease != 0
	if hasLease {
		times.lease = d.Received.Truncate(time.Microsecond)
	}
	// A delivery whose first request is under way is left out of the ages. Most deliveries are leased
	// in the batch that makes them and succeed at once, so this spares them a write.
	if d.IsActive() && (!hasLease || d.Tries > 0) {
		times.age = d.Wait.Since.Truncate(time.Microsecond)
	}
	return times
}

// callCacheBytes is one queue's share of the memory for its [callQueues].
func (t *task) callCacheBytes() int64 {
	queueCount := int64(t.partitions() * max(1, len(t.senders)))
	return memory.Budget(t.cfg.Memory).CallQueues() / queueCount
}

func (t *task) newQueue(name string) *queue {
	q := &queue{
		task:   t,
		tx:     t.tx,
		name:   name,
		calls:  newCallQueues(t.tx, name, t.callCacheBytes()),
		due:    newIndex(t.tx, duePrefix, name),
		ages:   newIndex(t.tx, agePrefix, name),
		leases: newIndex(t.tx, leasePrefix, name),
		loaded: map[deliveryID]*item{},
	}
	q.rules = effectRules{q}
	if operation.IsDestination(name) {
		q.rules = operationRules{q}
	}
	return q
}

// joinSender makes a configured queue ready to send.
func (q *queue) joinSender() {
	q.dispatchQueue = q.sender.join(q.task.partition)
	q.feeder = newFeeder(q.scanDue)
	q.groupTag = groupTagOf(q.task.keyer, q.sender.GroupBy)
	q.countedHold, _ = q.sender.heldFor()
}

// stopSending withdraws the requests that have not started. If the queue goes on later, a new feeder
// reads the index of due times from its start.
func (q *queue) stopSending() {
	q.sender.clear(q.dispatchQueue)
	q.feeder = newFeeder(q.scanDue)
}

// enqueue adds a delivery that has its payload. It schedules the delivery, unless its call has another
// that is unfinished.
func (q *queue) enqueue(it *item) error {
	hadOthers, err := q.calls.add(it.id, it.payload.encode())
	if err != nil {
		return err
	}
	if !hadOthers {
		it.Start(it.Wait)
	}
	q.loaded[it.id] = it
	return nil
}

// find loads a delivery. It returns nil if there is none.
func (q *queue) find(id deliveryID) (*item, error) {
	if it := q.loaded[id]; it != nil {
		return it, nil
	}
	value, err := q.tx.Get(deliveryKey(q.name, id))
	if err != nil || value == nil {
		return nil, err
	}
	d, err := delivery.Decode(value)
	if err != nil {
		return nil, fmt.Errorf("load a delivery to %s: %w", q.name, err)
	}
	times := indexTimesOf(d)
	it := &item{Delivery: d, id: id, stored: storedItem{value: value, state: d.State, times: times}, fedDue: times.due}
	q.loaded[id] = it
	return it, nil
}

// get is [queue.find] for a delivery that must exist.
func (q *queue) get(id deliveryID) (*item, error) {
	it, err := q.find(id)
	if it == nil && err == nil {
		return nil, fmt.Errorf("%w: the queue of %s lacks the delivery of offset %d", wire.ErrUnreadable, q.name, id.offset)
	}
	return it, err
}

// readPayload reads the payload of an unfinished delivery from the state.
func (q *queue) readPayload(id deliveryID) (payload, error) {
	value, err := q.tx.Get(payloadKey(q.name, id))
	if err != nil {
		return nil, err
	}
	return q.rules.decode(value)
}

// loadPayload gives an unfinished delivery its payload, unless it has it already.
func (q *queue) loadPayload(it *item) (err error) {
	if it.payload == nil {
		it.payload, err = q.readPayload(it.id)
	}
	return err
}

// finish ends the queue's part of a batch: it applies the age limit, leases what is due, and saves.
// It returns when the queue next has work for which nothing else will wake the task, or zero.
func (q *queue) finish(now time.Time) (wake time.Time, err error) {
	q.calls.resize(q.task.callCacheBytes()) // A growth makes the share smaller.
	if q.sender == nil {
		return q.finishAbsent(now)
	}
	if err := q.continueRetry(now); err != nil {
		return time.Time{}, err
	}
	holdDue := q.countHold(now)
	isSending := q.pause == nil && !q.task.isDraining
	if isSending {
		if wake, err = q.applyAgeLimit(now); err != nil {
			return time.Time{}, err
		}
		if err := q.leaseDue(now); err != nil {
			return time.Time{}, err
		}
	}
	if err := q.save(); err != nil {
		return time.Time{}, err
	}
	firstDue, err := q.due.first()
	if err != nil {
		return time.Time{}, err
	}
	backlogEnd := q.backloggedUntil(firstDue, now)
	q.isBacklogged = isSending && !backlogEnd.IsZero()
	q.sender.setStatus(q.task.partition, q.status())
	if !isSending {
		return time.Time{}, nil
	}

	wake = timeutil.Earliest(wake, holdDue, q.feeder.nextRead(now), backlogEnd)
	if !q.waitingSince.IsZero() {
		untilAgeLimit := q.policy.MaxAge - now.Sub(q.waitingSince)
		wake = timeutil.Earliest(wake, now.Add(max(untilAgeLimit, time.Second)))
	}
	return wake, nil
}

// save writes the deliveries that the batch has changed, and the queue's own record. It unloads all
// deliveries, and brings waitingSince up to date.
func (q *queue) save() (err error) {
	for _, it := range q.loaded {
		if err := q.saveItem(it); err != nil {
			return err
		}
	}
	clear(q.loaded)
	if meta := q.encode(); !bytes.Equal(meta, q.storedMeta) {
		q.tx.Set(queueKey(q.name), meta)
		q.storedMeta = meta
	}
	q.waitingSince, err = q.ages.first()
	return err
}

// saveItem writes a delivery if it has changed, and keeps the indexes and the counts in step with it.
func (q *queue) saveItem(it *item) error {
	value := it.Encode()
	if bytes.Equal(value, it.stored.value) {
		return nil
	}
	q.tx.Set(deliveryKey(q.name, it.id), value)

	before := it.stored.times
	after := indexTimesOf(it.Delivery)
	if err := q.moveDue(it, before.due, after.due); err != nil {
		return err
	}
	q.ages.move(it.id, before.age, after.age)
	q.leases.move(it.id, before.lease, after.lease)

	wasUnfinished := it.stored.value != nil && int(it.stored.state) < delivery.UnfinishedStates
	if wasUnfinished {
		q.counts[it.stored.state]--
	}
	if !it.IsFinished() {
		q.counts[it.State]++
	}
	return nil
}

// moveDue is [index.move] for the index of due times, whose entries also hold the delivery's group.
func (q *queue) moveDue(it *item, from, to time.Time) error {
	if from.Equal(to) {
		return nil
	}
	q.due.remove(it.id, from)
	if to.IsZero() {
		return nil
	}
	value, err := q.dueValue(it)
	if err != nil {
		return err
	}
	q.due.put(it.id, to, value)
	return nil
}
