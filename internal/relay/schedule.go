package relay

import (
	"cmp"
	"errors"
	"math/rand/v2"
	"slices"
	"time"

	"github.com/ringonce/ringonce/internal/delivery"
	"github.com/ringonce/ringonce/internal/destination"
	"github.com/ringonce/ringonce/internal/memory"
	"github.com/ringonce/ringonce/internal/span"
)

// These bound one transaction's dead letters.
const (
	lettersPerBatch = 500
	payloadBytes    = 8 << 20
)

const (
	// plenty is how many deliveries make a queue busy.
	plenty = 100
	// patience is how long they may have been due. Past it the destination sets the pace, and the disk costs nothing.
	patience         = 30 * time.Second
	leastPayloadRoom = 256 << 10
)

// payloadRoom is for one queue's claims. It leaves any number of partitions enough for their requests.
func (t *task) payloadRoom() int64 {
	return max(memory.Budget(t.cfg.Memory).Claimed()/int64(t.cfg.Kafka.Partitions*len(t.gates)), leastPayloadRoom)
}

// finish ends the queue's part of a batch. It returns when the queue next has work that nothing else will wake it for.
func (q *queue) finish(now time.Time) (wake time.Time, err error) {
	if q.gate == nil {
		return q.finishAbsent(now)
	}
	if !q.isKind {
		q.next = max(q.next, q.tx.Next())
	}
	works := q.pause == nil && !q.task.draining
	if works {
		if wake, err = q.expire(now); err == nil {
			err = q.claimDue(now)
		}
		if err != nil {
			return time.Time{}, err
		}
	}
	q.save()
	due, dueErr := q.due.first()
	q.waitingSince, err = q.ages.first()
	q.isBusy = works && q.hasPlenty(due, now)
	q.account.update(q.status(), works && q.due.mayHave(now) && q.account.bytes.Load() < q.task.payloadRoom())
	if !works {
		return time.Time{}, errors.Join(dueErr, err)
	}
	if due.After(now) {
		wake = span.Earliest(wake, due)
	} else if q.isBusy {
		wake = span.Earliest(wake, due.Add(patience))
	}
	if !q.waitingSince.IsZero() {
		wake = span.Earliest(wake, now.Add(max(q.policy.MaxAge-now.Sub(q.waitingSince), time.Second)))
	}
	return wake, errors.Join(dueErr, err)
}

// hasPlenty is never so for long enough that Kafka could delete an effect unread.
func (q *queue) hasPlenty(firstDue, now time.Time) bool {
	return q.counts[delivery.Pending] >= plenty && !q.gate.holdsBack() &&
		!firstDue.After(now) && now.Sub(firstDue) < patience &&
		now.Sub(q.task.readUpTo) < q.task.cfg.Kafka.OutboxRetention/4
}

// expire applies the age limit, also to deliveries that an open breaker has kept from any attempt.
func (q *queue) expire(now time.Time) (wake time.Time, err error) {
	if !q.ages.mayHave(now.Add(-q.policy.MaxAge)) {
		return time.Time{}, nil
	}
	filed, size := 0, 0
	err = q.ages.scan(func(_ time.Time, at place) (bool, error) {
		it, err := q.get(at)
		if err != nil || it.Due.IsZero() {
			return true, err // it is under way, and its outcome will wake the task
		}
		if left := q.policy.MaxAge - it.Age(q.at(now)); left > 0 || filed == lettersPerBatch || size >= payloadBytes {
			wake = now.Add(max(left, 0))
			return false, nil
		}
		if err = q.loadCargo(it); err != nil {
			return false, err
		}
		filed, size = filed+1, size+it.size()
		it.Expire(q.policy, now)
		return true, q.followUp(it, response{})
	})
	return wake, err
}

// claimDue takes the deliveries that have been due for longest, as many as the gate allows.
func (q *queue) claimDue(now time.Time) error {
	if !q.due.mayHave(now) && len(q.loadedAndDue(now)) == 0 {
		return nil
	}
	tickets, within := q.account.ask()
	if tickets == 0 {
		return nil
	}
	count := 0
	err := q.due.scan(func(due time.Time, at place) (bool, error) {
		if count++; count > tickets || due.After(now) {
			return false, nil
		}
		_, err := q.get(at)
		return true, err
	})
	due := q.loadedAndDue(now)
	slices.SortFunc(due, func(a, b *item) int { return cmp.Or(a.Due.Compare(b.Due), cmp.Compare(a.offset, b.offset)) })
	size := q.account.bytes.Load()
	for _, it := range due[:min(len(due), tickets)] {
		if err != nil || size >= q.task.payloadRoom() {
			break
		}
		if err = q.loadCargo(it); err == nil {
			size += int64(it.size())
			err = q.claim(it, now, within)
		}
	}
	return err
}

func (q *queue) loadedAndDue(now time.Time) []*item {
	var due []*item
	for _, it := range q.loaded {
		if !it.Due.IsZero() && !it.Due.After(now) {
			due = append(due, it)
		}
	}
	return due
}

func (q *queue) claim(it *item, now time.Time, within time.Duration) error {
	claim := rand.Uint64() | 1 //nolint:gosec // it only has to differ from the others, and from zero
	step := it.Take(q.policyOf(it), now, claim, within)
	if step == delivery.Nothing {
		return q.followUp(it, response{})
	}
	j := &job{
		destination: q.name, place: it.place, claim: claim, cargo: it.cargo, step: step, isFirst: it.Tries == 0,
		try:      destination.Try{Number: it.Requests + 1, InDoubt: it.MayHaveArrived(), StartBy: time.Now().Add(within)},
		requests: q.task.requests, mailbox: q.task.mailbox,
	}
	q.account.hold(j)
	q.task.claimed = append(q.task.claimed, j)
	return nil
}
