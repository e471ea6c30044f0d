package stream

import (
	"context"
	"time"

	"github.com/ringonce/ringonce/internal/base/timeutil"
	"github.com/ringonce/ringonce/internal/stream/ownership"
)

// This file has the three steps that make a batch durable, in their order.

// finishBatch has the task write out what it has done, and reports whether there is anything to
// commit. The writes stay in memory.
func (t *term) finishBatch(ctx context.Context) (hasChanges bool, err error) {
	// The wait comes before the task's work, because the relay's leases last only a few seconds.
	t.producer.throttle.wait(ctx)
	t.inbox.forgetWakes()
	due, err := t.task.Finish()
	if err != nil {
		return false, err
	}
	if err := t.tx.writeFigures(); err != nil {
		return false, err
	}
	t.purge.write(t.tx)
	t.due = t.tx.clock.deadline(timeutil.Earliest(due, t.purge.rollAt))
	return len(t.tx.records) > 0 || t.position != t.saved, nil
}

// commitBatch commits the batch's records, the position and the group's offset in one transaction.
// It returns the changelog offset of the position, which is the transaction's last record.
func (t *term) commitBatch(ctx context.Context) (int64, error) {
	t.tx.Set([]byte(positionKey), t.position.encode())
	last := t.tx.records[len(t.tx.records)-1]
	began := time.Now()
	err := t.producer.commit(ctx, t.tx.records, t.position.next)
	t.producer.throttle.adjust(t.log, time.Now(), err != nil)
	t.tx.halvings = t.producer.throttle.halvings
	if err != nil {
		t.metrics.aborts.Inc()
		return 0, err
	}
	t.metrics.commits.Inc()
	t.metrics.commitSeconds.Observe(time.Since(began).Seconds())
	positionOffset := last.Offset
	// What the task writes from here on belongs to the next batch.
	memory := t.tx.startBatch()
	t.task.Committed()
	memory.release()
	if cursor := t.position.replay; t.saved.replay.IsUnderWay() && !cursor.IsUnderWay() {
		part := cursor.Part(t.partition)
		t.log.Info(t.role.ReplayName+" finished", "id", cursor.ID, "state", part.State, "up_to_offset", part.Next)
	}
	t.saved = t.position
	t.status.nextOffset.Store(t.position.next)
	return positionOffset, nil
}

// writeLocalState hands what has committed to the local state. The store writes several batches to
// Pebble at a time, each time together with the latest checkpoint.
func (t *term) writeLocalState(checkpoint ownership.Checkpoint) error {
	t.restorer.gauges.of(t.partition).reach(checkpoint.Next)
	if !t.purge.isInBatch {
		return t.local.ApplyLater(toStore(checkpoint))
	}
	t.purge.isInBatch = false
	if err := t.local.Apply(toStore(checkpoint)); err != nil {
		return err
	}
	t.restorer.purger.request(t.partition)
	return nil
}
