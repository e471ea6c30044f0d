package relay

import (
	"math/rand/v2"
	"slices"
	"time"

	"github.com/ringonce/ringonce/internal/base/memory"
	"github.com/ringonce/ringonce/internal/relay/delivery"
	"github.com/ringonce/ringonce/internal/relay/destination"
	"github.com/ringonce/ringonce/internal/relay/dispatch"
)

// A lease is the right to make one request for a delivery. It is a random number in the delivery's
// record, and it commits before the request starts. So whoever owns the partition after a crash knows
// every request that may have arrived.

// minLeasedBytesLimit lets each queue have some requests under way, however many queues there are.
const minLeasedBytesLimit = 256 << 10

// leasedBytesLimit is one queue's share of the memory for payloads whose requests have not ended.
func (t *task) leasedBytesLimit() int64 {
	queueCount := int64(t.partitions() * len(t.senders))
	return max(memory.Budget(t.cfg.Memory).Leased()/queueCount, minLeasedBytesLimit)
}

// leaseDue offers the due deliveries to the dispatcher, and leases those whose turn has come.
func (q *queue) leaseDue(now time.Time) error {
	if err := q.feeder.read(now); err != nil {
		return err
	}
	// A permit that leads to no request may schedule a delivery instead, such as a lookup for an outcome
	// that turns out to be unknown. So this goes on until a round has used all its permits.
	for {
		if err := q.feedScheduled(now); err != nil {
			return err
		}
		usedAll, err := q.usePermits(now)
		if err != nil || usedAll {
			return err
		}
	}
}

// feedScheduled tells the feeder of the deliveries that this batch has scheduled, earliest first.
// They are not in the index of due times before the batch is saved.
func (q *queue) feedScheduled(now time.Time) error {
	var scheduled []offer
	for _, it := range q.loaded {
		due := indexTimesOf(it.Delivery).due
		if due.IsZero() || due.Equal(it.fedDue) {
			continue
		}
		group, err := q.groupOf(it)
		if err != nil {
			return err
		}
		it.fedDue = due
		scheduled = append(scheduled, newOffer(group, due, it.id))
	}
	slices.SortFunc(scheduled, func(a, b offer) int { return a.item.Compare(b.item) })
	for _, o := range scheduled {
		q.feeder.add(o, now)
	}
	return nil
}

// usePermits leases a delivery for each permit that the dispatcher grants, while the queue has memory
// for the payloads. It reports whether every permit led to a lease.
func (q *queue) usePermits(now time.Time) (usedAll bool, err error) {
	usedAll = true
	for {
		hasMemory := q.leasedBytes.Load() < q.task.leasedBytesLimit()
		permit := q.sender.nextPermit(q.dispatchQueue, q.feeder.takeOffers(), hasMemory)
		if permit == nil {
			return usedAll, nil
		}
		isLeased, err := q.lease(permit, now)
		if !isLeased {
			q.sender.release(permit)
			usedAll = false
		}
		if err != nil {
			return false, err
		}
	}
}

// lease takes a lease on a permit's delivery, and prepares the request that starts once the batch has
// committed. It reports false if no request is to be made.
func (q *queue) lease(permit *dispatch.Permit, now time.Time) (bool, error) {
	q.feeder.permitted(permit.Group)
	it, err := q.find(deliveryID{subject: permit.Subject, offset: permit.Offset})
	if err != nil || it == nil {
		return false, err
	}
	// The delivery may have changed since it was offered.
	if it.Due.IsZero() {
		it.fedDue = time.Time{} // This offer is used up, even if the delivery gets the same due time again.
		return false, nil
	}
	if it.Due.UnixMicro() != permit.DueMicros {
		return false, nil
	}
	if err := q.loadPayload(it); err != nil {
		return false, err
	}

	lease := rand.Uint64() | 1 //nolint:gosec // It only has to differ from other leases, and from zero.
	policy := q.rules.policyOf(it)
	step := it.Take(policy, now, lease, permit.Within)
	if step == delivery.Nothing {
		it.fedDue = time.Time{}
		return false, q.followUp(it, response{})
	}
	if isHeld, err := q.holdCredit(it, now); err != nil || isHeld {
		return false, err
	}
	if isHeld, err := q.holdErased(it, now); err != nil || isHeld {
		return false, err
	}
	q.storeMissingLabels(it)
	trace, err := q.task.traces.get(q.name, it.id)
	if err != nil {
		return false, err
	}
	req := &request{
		queue:      q,
		id:         it.id,
		lease:      lease,
		permit:     permit,
		payload:    it.payload,
		trace:      trace,
		step:       step,
		isFirstTry: it.Tries == 0,
		try:        destination.Try{Number: it.Requests + 1, InDoubt: it.MayHaveArrived(), StartBy: time.Now().Add(permit.Within)},
		ctx:        q.task.requestCtx,
	}
	if limit := it.BatchLimit(policy); limit > 1 {
		req.sharing = dispatch.Sharing{Route: q.sender.RouteOf(effectOf(req)), Limit: limit}
	}
	q.leasedBytes.Add(int64(req.payload.size()))
	q.task.inFlight.expect(lease)
	q.task.leased = append(q.task.leased, req)
	return true, nil
}

// giveUpOrphanedLeases ends the leases that another process took. Their outcomes will never come, so
// each counts as a request that may have arrived.
func (q *queue) giveUpOrphanedLeases() error {
	return q.leases.scan(func(_ time.Time, id deliveryID) (bool, error) {
		it, err := q.get(id)
		if err != nil {
			return false, err
		}
		if q.task.inFlight.expects(it.Lease) {
			return true, nil
		}
		it.Lose(q.rules.policyOf(it), q.tx.Now())
		q.rules.afterLostLease(it)
		return true, q.followUp(it, response{})
	})
}
