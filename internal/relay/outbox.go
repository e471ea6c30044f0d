package relay

import (
	"encoding/json"
	"errors"
	"slices"
	"time"

	"github.com/tidwall/gjson"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/ringonce/ringonce/internal/base/tracing"
	"github.com/ringonce/ringonce/internal/event"
	"github.com/ringonce/ringonce/internal/relay/delivery"
	"github.com/ringonce/ringonce/internal/stream"
)

const (
	// correctionBytes is more than a correction adds to the event whose size the gateway checked.
	correctionBytes = 4 << 10

	// A queue is backlogged while it has backlogSize pending deliveries, until one of them has been due for
	// maxBacklogWait of that time. After a longer wait it is the destination that sets the pace, and other
	// groups' effects must not be kept waiting in the outbox.
	backlogSize    = 100
	maxBacklogWait = 2 * time.Second

	// A queue is also backlogged, for up to maxLeasesWait after a read, while its leases take a third of
	// their memory. More effects could not all be leased in the batch that reads them, and each of the
	// others would need about twice as many writes.
	maxLeasesWait = time.Second
)

// Handle copies an effect from the outbox into the queue of each destination that takes it.
func (t *task) Handle(record *kgo.Record) error {
	now := t.tx.Now()
	t.readAt = now
	t.readUpTo = record.Timestamp
	effect, err := t.readEffect(record)
	if err != nil {
		return t.fileUnreadable(record, err)
	}
	trace := tracing.FromRecord(record)
	var id deliveryID // It costs a hash, so it is derived only once a destination takes the effect.
	for _, q := range t.outboxQueues() {
		if record.Offset < q.nextOffset || !q.sender.Takes(effect) {
			continue
		}
		if id == (deliveryID{}) {
			id = deliveryID{subject: t.keyer.SubjectOf(effect), offset: record.Offset}
			effect = erasedIfCovered(t.erasures, id, effect)
		}
		d := delivery.New(effect, q.waitFrom(now))
		if since := t.recovery.mayHaveSentSince(record); !since.IsZero() {
			d.Doubt(since, now)
		}
		if err := q.enqueue(&item{id: id, Delivery: d, payload: effectPayload{effect}}); err != nil {
			return err
		}
		t.traces.add(q.name, id, trace)
	}
	return nil
}

// readEffect decodes a record of the outbox, and refuses one that the processor can't have written.
func (r *Relay) readEffect(record *kgo.Record) (*event.Published, error) {
	if len(record.Value) > r.cluster.MaxPayloadBytes()+correctionBytes {
		return nil, errors.New("it is larger than gateway.max_body allows an effect to be")
	}
	effect, err := event.ReadPublished(record.Value)
	if err != nil {
		return nil, err
	}
	if !isJSON(record.Value) {
		return nil, errors.New("it is not JSON; only ringonce may write to the outbox")
	}
	return effect, nil
}

// isJSON checks a small value with gjson, which is faster. A large value could be nested deeply, and
// goes to encoding/json, which limits the depth.
func isJSON(value []byte) bool {
	if len(value) > 16<<10 {
		return json.Valid(value)
	}
	return gjson.ValidBytes(value)
}

// ResumeAt implements [stream.Resumer]. The task reads on from the destination that is furthest
// behind, so a destination that the former owner's configuration did not have misses nothing.
func (t *task) ResumeAt() int64 {
	next := int64(stream.AtEnd)
	for _, q := range t.outboxQueues() {
		next = min(next, q.nextOffset)
	}
	return next
}

// IsBusy implements [stream.Pacer]. Reading the outbox waits while every destination is backlogged,
// because an effect that is read then would only be written to the disk and read back.
func (t *task) IsBusy() bool {
	queues := t.outboxQueues()
	for _, q := range queues {
		if !q.isBacklogged {
			return false
		}
	}
	return len(queues) > 0
}

// backloggedUntil returns until when the queue has enough work for reading the outbox to wait, or zero
// if reading should go on. firstDue is zero if no delivery is scheduled. The result turns zero well
// before retention could delete an unread effect.
func (q *queue) backloggedUntil(firstDue, now time.Time) time.Time {
	hasManyPending := q.counts[delivery.Pending] >= backlogSize
	hasManyLeases := q.leasedBytes.Load() >= q.task.leasedBytesLimit()/3
	if !hasManyPending && !hasManyLeases {
		q.hadRoomAt = now
		return time.Time{}
	}

	// A call's later delivery is due from when it was read, so even a fast queue has a few old ones.
	// If they counted as a stall, the effects that were then read would make the queue stall for good.
	backlogWaitStart := slices.MaxFunc([]time.Time{firstDue, q.hadRoomAt}, time.Time.Compare)
	backlogWaitEnd := backlogWaitStart.Add(maxBacklogWait)
	leasesWaitEnd := q.task.readAt.Add(maxLeasesWait)
	isDue := !firstDue.IsZero() && !firstDue.After(now)
	isStalled := isDue && !now.Before(backlogWaitEnd)
	isNearExpiring := now.Sub(q.task.readUpTo) >= q.task.cfg.Kafka.OutboxRetention/4
	switch {
	case isStalled, isNearExpiring:
		return time.Time{}
	case hasManyPending && isDue && q.sender.hasWaiting(q.dispatchQueue):
		return backlogWaitEnd
	case hasManyLeases && now.Before(leasesWaitEnd):
		return leasesWaitEnd
	default:
		return time.Time{}
	}
}

// Lose writes a dead letter for the offsets that Kafka deleted before they were read.
func (t *task) Lose(from, to int64) error {
	const advice = "their effects will reach no destination, so settle those calls by hand, and raise kafka.outbox_retention"
	return t.deadLetters.FileGap(t.cluster.Topics.Outbox, from, to, advice)
}

// CaughtUp does nothing, because a retry is due whether or not the outbox has more to read.
func (*task) CaughtUp(time.Time) {}
