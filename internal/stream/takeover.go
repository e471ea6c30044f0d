package stream

import (
	"context"
	"fmt"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/ringonce/ringonce/internal/base/wire"
	"github.com/ringonce/ringonce/internal/kafka"
	"github.com/ringonce/ringonce/internal/stream/ownership"
)

// This file has a term's steps from the fencing until its task runs.

const (
	takeoverMarkerVersion = 1
	// pacedPollBytes is about the most that a [Pacer] gets in one poll.
	pacedPollBytes = 384 << 10
)

// fence makes the term's producer, which fences every earlier producer of the partition.
func (t *term) fence(ctx context.Context, hanging *hangingTransactions, throttle *throttle) error {
	producer, err := newProducer(ctx, t.cluster, t.identity, hanging, throttle)
	if err != nil {
		return err
	}
	t.producer = producer
	t.tx.halvings = throttle.halvings
	t.fencedAt = time.Now()
	return nil
}

// repairAndMark completes a partial commit, if there is one. It returns the offset of a new takeover marker,
// before which the changelog has all that the former owners have committed.
func (t *term) repairAndMark(ctx context.Context) (int64, error) {
	offset, err := t.commitMarker(ctx)
	if err != nil {
		return 0, err
	}
	// The producer now knows the brokers.
	if err := t.producer.writer.CloseSeeds(); err != nil {
		return 0, err
	}
	hasWritten, err := t.completePartialCommit(ctx, offset)
	if err != nil {
		return 0, fmt.Errorf("check that the last transaction has one outcome: %w", err)
	}
	if hasWritten {
		return t.commitMarker(ctx)
	}
	return offset, nil
}

// commitMarker commits a takeover marker to the changelog, and returns the marker's offset.
func (t *term) commitMarker(ctx context.Context) (int64, error) {
	marker := &kgo.Record{
		Topic:     t.role.Changelog,
		Partition: t.partition,
		Key:       []byte(takeoverMarkerKey),
		Value:     wire.NewWriter(takeoverMarkerVersion),
	}
	if err := t.producer.commit(ctx, []*kgo.Record{marker}, ownership.NoOffset); err != nil {
		return 0, fmt.Errorf("write the takeover marker: %w", err)
	}
	return marker.Offset, nil
}

// restore brings the local state up to the takeover marker.
func (t *term) restore(ctx context.Context, action ownership.Action) error {
	markedAt, err := t.restorer.restore(ctx, t.partition, action, kafka.Pace{})
	if err != nil {
		return fmt.Errorf("restore: %w", err)
	}
	t.tx.clock.observe(markedAt) // The marker's log time tells what the brokers' clock shows.
	took := time.Since(t.fencedAt)
	t.metrics.restores.Inc()
	t.metrics.restoreSeconds.Observe(took.Seconds())
	t.log.Debug("partition restored", "took", took)
	return nil
}

// openTask opens the task, and gathers what is needed to decide where its input goes on.
func (t *term) openTask(ctx context.Context) (ownership.Input, error) {
	stored, isStored, err := readPosition(t.local)
	if err != nil {
		return ownership.Input{}, err
	}
	t.position = stored
	t.saved = stored
	task, err := t.role.Open(t.cluster, t.partition, t.tx)
	if err != nil {
		// The task may be a nil pointer inside an interface that is not nil, so it must not be kept.
		return ownership.Input{}, err
	}
	t.task = task

	input, err := t.askAboutInput(ctx)
	if err != nil {
		return ownership.Input{}, err
	}
	input.IsStored = isStored
	if err := t.purge.read(t.local); err != nil {
		return ownership.Input{}, err
	}
	input.StoredNext = t.position.next
	if resumer, ok := task.(Resumer); ok {
		input.TaskChooses = true
		input.TaskNext = resumer.ResumeAt()
	}
	return input, nil
}

// askAboutInput asks Kafka for the input's bounds and the group's offset. It fails if the input has lost
// records that an owner has handled.
func (t *term) askAboutInput(ctx context.Context) (ownership.Input, error) {
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	var input ownership.Input
	err := retryWhileBusy(ctx, func() error {
		log, err := kafka.BoundsOf(ctx, t.producer.writer.Shared(), t.role.Input, t.partition)
		if err != nil {
			return err
		}
		input.Log = ownership.Bounds{Start: log.Start, End: log.End}
		handled, isOurs, err := t.producer.fetchGroupOffset(ctx)
		input.GroupOffset = handled.Offset
		input.IsGroupOffsetOurs = isOurs
		if err != nil || !isOurs {
			return err
		}
		t.producer.read = handled
		return kafka.CheckPosition(ctx, t.producer.writer.Shared(), t.role.Input, t.partition, handled)
	})
	return input, stopIfTruncated(err)
}

// resume moves the stored position as was decided, and starts reading the input there.
func (t *term) resume(r ownership.Resumption) error {
	if !r.IsSaved {
		t.saved = position{}
	}
	t.position.next = r.Next
	if r.Lost > 0 {
		t.metrics.lostOffsets.Add(float64(r.Lost))
		if err := t.task.Lose(r.Next-r.Lost, r.Next); err != nil {
			return err
		}
	}
	if r.Rewind > 0 {
		from := r.Next - r.Rewind
		t.log.Info("rewinding, because the group's offset was reset", "from_offset", from, "up_to_offset", r.Next)
		t.position.replay = t.position.replay.Extended(from, r.Next)
	}
	t.position.replay = t.position.replay.WithoutDeleted(r.LogStart)

	pace := kafka.Pace{ReusesMemory: t.role.KeepsNoInput}
	if _, ok := t.task.(Pacer); ok {
		pace.PollBytes = pacedPollBytes
	}
	reader, err := t.cluster.NewPacedReader(t.role.Input, t.partition, t.producer.read.MovedTo(r.Next), pace)
	if err != nil {
		return err
	}
	t.liveReader = reader
	t.status.nextOffset.Store(r.Next)
	return nil
}
