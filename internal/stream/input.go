package stream

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/ringonce/ringonce/internal/kafka"
	"github.com/ringonce/ringonce/internal/stream/ownership"
)

// This file has the step in which a term waits for its input, and feeds the task a batch.

// recheckPause spaces the questions to Kafka while a timer is due and the owner has not caught up.
// It is also the longest that live records wait for a replay's fetch.
const recheckPause = 100 * time.Millisecond

// readInput gives the task the next records. If there are none by the time that the task is due, it
// tells the task that it has caught up. It also returns when the task is woken, or ctx ends.
func (t *term) readInput(ctx context.Context) error {
	t.local.Rest() // The wait may be long, and must not keep Pebble's old files alive.
	if err := t.adjustReplayReader(); err != nil {
		return err
	}
	if t.replayReader != nil {
		t.liveReader.IsHeld = false
		return t.readLiveAndReplay(ctx)
	}
	pacer, isPacer := t.task.(Pacer)
	t.liveReader.IsHeld = isPacer && pacer.IsBusy()

	deadline := t.due
	for ctx.Err() == nil {
		records, wasWoken, err := t.poll(ctx, t.liveReader, deadline)
		if err != nil {
			return err
		}
		if len(records) > 0 {
			return t.handle(records)
		}
		if !t.isDue() {
			return nil
		}
		hasCaughtUp := t.tellIfCaughtUp(ctx)
		if hasCaughtUp || wasWoken {
			return nil
		}
		deadline = time.Now().Add(recheckPause)
	}
	return nil
}

// adjustReplayReader opens or closes the replay's reader, as the position needs.
func (t *term) adjustReplayReader() error {
	cursor := t.position.replay
	if t.replayReader != nil && (!cursor.IsUnderWay() || cursor.ID != t.replayID) {
		t.replayReader.Close()
		t.replayReader = nil
	}
	if t.replayReader != nil || !cursor.IsUnderWay() {
		return nil
	}
	reader, err := t.cluster.NewReader(t.role.Input, t.partition, cursor.Next)
	if err != nil {
		return err
	}
	t.replayReader = reader
	t.replayID = cursor.ID
	return nil
}

// readLiveAndReplay takes records from both readers, so that live records keep flowing during a replay.
func (t *term) readLiveAndReplay(ctx context.Context) error {
	live, err := t.liveReader.Buffered()
	if err != nil {
		return stopIfTruncated(err)
	}
	if len(live) > 0 {
		if err := t.handle(live); err != nil {
			return err
		}
	} else if t.isDue() {
		t.tellIfCaughtUp(ctx)
	}
	replayed, _, err := t.poll(ctx, t.replayReader, time.Now().Add(recheckPause))
	if err != nil {
		return err
	}
	return t.tx.feedReplay(t.replayReader, replayed, t.task)
}

// poll waits for records until the deadline, if that is not zero, or until the task is woken.
func (t *term) poll(
	ctx context.Context, reader *kafka.Reader, deadline time.Time,
) (records []*kgo.Record, wasWoken bool, err error) {
	ctx, interrupt := context.WithCancel(ctx)
	defer interrupt()
	if !deadline.IsZero() {
		var cancel context.CancelFunc
		ctx, cancel = context.WithDeadline(ctx, deadline)
		defer cancel()
	}
	wokenBefore := t.inbox.listen(interrupt)
	if wokenBefore {
		interrupt() // The poll still returns the records that are there already.
	}
	records, err = reader.Poll(ctx)
	wokenDuring := t.inbox.listen(nil)
	return records, wokenBefore || wokenDuring, stopIfTruncated(err)
}

// stopIfTruncated turns an error about a truncated input into one that stops the partition. Going on
// would skip the new records that have taken the lost offsets. Going back is not safe either, because
// the state refers to the lost records by those offsets.
func stopIfTruncated(err error) error {
	if !errors.Is(err, kafka.ErrTruncated) {
		return err
	}
	return fmt.Errorf(`%w: %w; see "A truncated log" in docs/runbook.md`, ownership.ErrLogChanged, err)
}

// handle feeds the task live records, of which there must be at least one.
func (t *term) handle(records []*kgo.Record) error {
	t.tx.clock.observe(records[len(records)-1].Timestamp)
	if err := t.tx.feed(t.liveReader, records, &t.position.next, t.task.Handle); err != nil {
		return err
	}
	for _, record := range slices.Backward(records) {
		if record.Offset < t.position.next { // The batch may have had no room for the later records.
			t.producer.read = kafka.After(record)
			break
		}
	}
	return nil
}

func (t *term) isDue() bool { return !t.due.IsZero() && !time.Now().Before(t.due) }

// tellIfCaughtUp calls the task's CaughtUp, which lets its timers fire, unless there is a backlog.
func (t *term) tellIfCaughtUp(ctx context.Context) bool {
	asOf := t.tx.Now() // Taken first, so that no record from before this time can still be unread.
	if !t.hasNothingToRead(ctx) {
		return false
	}
	t.task.CaughtUp(asOf)
	return true
}

// hasNothingToRead asks the input's leader, because an empty poll may as well mean that Kafka is away.
func (t *term) hasNothingToRead(ctx context.Context) bool {
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	end, err := kafka.EndOf(ctx, t.producer.writer.Shared(), t.role.Input, t.partition)
	return err == nil && t.position.next >= end
}
