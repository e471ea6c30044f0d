package processor

import (
	"context"
	"errors"
	"fmt"
	"sync/atomic"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/ringonce/ringonce/internal/base/timeutil"
	"github.com/ringonce/ringonce/internal/kafka"
	"github.com/ringonce/ringonce/internal/ledger"
)

const (
	// maxOutboxReaders bounds the connections and the memory of the partitions that catch up at once.
	maxOutboxReaders = 3
	// outboxPause is the wait before the outbox is read on, after its end or an error.
	outboxPause = 500 * time.Millisecond
)

// outboxBacklog reads the part of the outbox that a ledger lacks, in a goroutine of its own. It tries
// again after any error, so that trouble with the ledger never stops the partition's effects.
type outboxBacklog struct {
	stop  context.CancelFunc
	parts chan outboxPart
	// end is the outbox's end when it was last asked for. failure is why the last read failed, or nil.
	end     atomic.Int64
	failure atomic.Pointer[error]

	// Only the goroutine uses the rest.
	cluster   *kafka.Cluster
	partition int32
	wake      func()
	// next is the first offset that has not been read.
	next int64
	// isTruncated says that the outbox was truncated under the last read, and the ledger does not know yet.
	isTruncated bool
}

// outboxPart is a range of the outbox, which begins where the part before it ended. After a truncation,
// an empty part may end before that.
type outboxPart struct {
	entries []*ledger.Entry
	next    int64
	// reachedEnd says that the part reaches an end that the outbox has had since the task opened.
	reachedEnd bool
	// lostUntil is set if effects before this part can't be read. They were published before that time.
	lostUntil time.Time
}

// readOutbox starts to read a partition of the outbox at an offset. It calls wake after each part.
func (s *shared) readOutbox(partition int32, from int64, wake func()) *outboxBacklog {
	ctx, stop := context.WithCancel(context.Background())
	b := &outboxBacklog{stop: stop, parts: make(chan outboxPart, 1), cluster: s.cluster, partition: partition, wake: wake, next: from}
	go func() {
		for s.outboxReaders.Acquire(ctx, 1) == nil {
			err := b.readToEnd(ctx)
			s.outboxReaders.Release(1)
			if err == nil {
				b.failure.Store(nil)
			} else if ctx.Err() == nil && b.failure.Swap(&err) == nil {
				s.log.Warn("usage is not up to date, because the outbox can't be read", "partition", partition, "error", err)
			}
			timeutil.Sleep(ctx, outboxPause)
		}
	}()
	return b
}

// readToEnd reads on, up to the end that the outbox has now.
func (b *outboxBacklog) readToEnd(ctx context.Context) error {
	bounds, err := b.bounds(ctx)
	if err != nil {
		return err
	}
	b.end.Store(bounds.End)
	if b.isTruncated || bounds.End < b.next {
		// New effects may have taken offsets that were read already, and nobody can tell which.
		if err := b.send(ctx, outboxPart{next: min(b.next, bounds.End), lostUntil: time.Now()}); err != nil {
			return err
		}
		b.isTruncated = false
	}
	// The one offset after the last effect is its transaction's marker, which is no loss.
	hasGap := bounds.Start > b.next+1
	next := max(b.next, bounds.Start)
	unread := kafka.Bounds{Start: next, End: bounds.End}
	_, err = b.cluster.ReadRange(ctx, b.cluster.Topics.Outbox, b.partition, unread, func(records []*kgo.Record, offsets int64) error {
		next += offsets
		if hasGap && len(records) == 0 {
			return nil // The gap lasts until the first effect.
		}
		part := outboxPart{entries: entriesOf(records), next: next}
		if hasGap {
			part.lostUntil = records[0].Timestamp
			hasGap = false
		}
		return b.send(ctx, part)
	})
	if err != nil {
		b.isTruncated = errors.Is(err, kafka.ErrTruncated)
		return err
	}
	last := outboxPart{next: next, reachedEnd: true}
	if hasGap {
		last.lostUntil = time.Now()
	}
	return b.send(ctx, last)
}

// entriesOf returns what the ledger needs of some records of the outbox.
func entriesOf(records []*kgo.Record) (entries []*ledger.Entry) {
	for _, record := range records {
		if entry := ledger.ReadEntry(record.Offset, record.Timestamp, record.Value); entry != nil {
			entries = append(entries, entry)
		}
	}
	return entries
}

func (b *outboxBacklog) bounds(ctx context.Context) (kafka.Bounds, error) {
	client, release, err := b.cluster.SharedClient()
	if err != nil {
		return kafka.Bounds{}, err
	}
	defer release()
	return kafka.BoundsOf(ctx, client, b.cluster.Topics.Outbox, b.partition)
}

// send waits until the task has room for a part.
func (b *outboxBacklog) send(ctx context.Context, part outboxPart) error {
	select {
	case b.parts <- part:
		b.next = part.next
		b.wake()
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}

// take returns the next part, if it has been read.
func (b *outboxBacklog) take() (outboxPart, bool) {
	select {
	case part := <-b.parts:
		return part, true
	default:
		return outboxPart{}, false
	}
}

// describe says how far a ledger is, which needs the outbox from the offset next on.
func (b *outboxBacklog) describe(next int64) string {
	if err := b.failure.Load(); err != nil {
		return fmt.Sprintf("its usage is not up to date, because the outbox can't be read: %v", *err)
	}
	if end := b.end.Load(); end > next {
		return fmt.Sprintf("its usage is being filled from the outbox, at offset %d of %d; try again later", next, end)
	}
	return "its usage is waiting to be filled from the outbox; try again later"
}
