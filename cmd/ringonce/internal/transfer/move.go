package transfer

// This file moves an installation with its secret and its state.
//
// A move is a restore of all six topics, from topics that stand still and not from a backup. So nothing
// can have happened since, and neither role is told that its state is in doubt.

import (
	"bytes"
	"context"
	"fmt"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/ringonce/ringonce/cmd/ringonce/internal/backup"
	"github.com/ringonce/ringonce/internal/callstate"
	"github.com/ringonce/ringonce/internal/event"
	"github.com/ringonce/ringonce/internal/kafka"
	"github.com/ringonce/ringonce/internal/ledger"
	"github.com/ringonce/ringonce/internal/stream/store"
)

// move copies the state unless an earlier run has done so, and then the events that the old processors
// have not read.
func (t *transfer) move(ctx context.Context) error {
	target, err := t.to.cluster.PlanMove(ctx, t.from.Installation)
	if err != nil {
		return err
	}
	if len(target.Lost) > 0 {
		err = t.copyState(ctx, target)
	} else {
		err = t.resumeMove(ctx, target.MovedAt)
	}
	if err != nil {
		return err
	}
	ranges, err := t.ranges(ctx)
	if err != nil {
		return err
	}
	for partition := range int32(len(ranges)) {
		ranges[partition].Start = max(ranges[partition].Start, t.handled(partition))
	}
	return t.copyEvents(ctx, ranges, t.movedCopiesOf)
}

// copyState creates and fills the new topics.
func (t *transfer) copyState(ctx context.Context, target *kafka.Restoration) (err error) {
	if err := t.checkFirstRun(); err != nil {
		return err
	}
	if err := t.requireStateIsStill(ctx); err != nil {
		return err
	}
	if t.processors, err = t.scratch.load(ctx, &t.from, t.from.Topics.Changelog); err != nil {
		return err
	}
	relays, err := t.scratch.load(ctx, &t.from, t.from.Topics.RelayChangelog)
	if err != nil {
		return err
	}
	if err := t.requireNoReplay(relays); err != nil {
		return err
	}
	unread, err := t.countUnreadEffects(ctx, relays)
	if err != nil {
		return err
	}
	if unread > 0 && !t.Force {
		return fmt.Errorf("the outbox is not copied, and has effects that the old relay has not read, which would reach no destination: %d. "+
			"Run the old relays until `ringonce status` shows no lag, and stop them", unread)
	}
	if err := target.CreateTopics(ctx); err != nil {
		return err
	}
	if err := t.fillTopics(ctx, target, relays); err != nil {
		return err
	}
	if err := t.requireStateIsStill(ctx); err != nil {
		return err
	}
	if err := target.Commit(ctx); err != nil {
		return err
	}
	t.copied.HasState = true
	if err := t.to.find(ctx, (*kafka.Cluster).Existing); err != nil {
		return err
	}
	if !t.hasSameSecret() {
		return fmt.Errorf("a process has made a new installation in %s during the copy; stop it, delete the new topics, and run this again", t.to.Topics.Meta)
	}
	return nil
}

// requireStateIsStill refuses while a process could change the old state.
func (t *transfer) requireStateIsStill(ctx context.Context) error {
	if err := t.requireStopped(ctx, kafka.Processor); err != nil {
		return err
	}
	return t.requireStopped(ctx, kafka.Relay)
}

// resumeMove checks a move whose state was copied at the given time.
func (t *transfer) resumeMove(ctx context.Context, copiedAt time.Time) (err error) {
	if err := t.to.find(ctx, (*kafka.Cluster).Existing); err != nil {
		return err
	}
	if err := t.requireOtherTopics(); err != nil {
		return err
	}
	if err := t.requireStateIsStill(ctx); err != nil {
		return err
	}
	if !t.Force {
		if err := t.requireIdleSince(ctx, kafka.Processor, t.from.Topics.Changelog, copiedAt); err != nil {
			return err
		}
		if err := t.requireIdleSince(ctx, kafka.Relay, t.from.Topics.RelayChangelog, copiedAt); err != nil {
			return err
		}
	}
	t.processors, err = t.scratch.load(ctx, &t.from, t.from.Topics.Changelog)
	return err
}

// fillTopics writes both states. It makes the new events topic and the new outbox go on at the offsets
// that the states have reached, because the states name events and effects by their offsets.
func (t *transfer) fillTopics(ctx context.Context, target *kafka.Restoration, relays []*state) error {
	writer, err := backup.NewWriter(target.Cluster)
	if err != nil {
		return err
	}
	defer writer.Close()
	oldEvents, err := t.from.PartitionBounds(ctx, t.from.Topics.Events)
	if err != nil {
		return err
	}
	for partition := range int32(len(relays)) {
		processor, relay := t.processors[partition], relays[partition]
		// If Kafka has deleted unread events, the new processor finds that gap, and files a dead letter.
		eventsStart := max(processor.handled, oldEvents[partition].Start)
		outboxStart := t.newOutboxStart(partition, relay)
		if err := t.completeLedger(ctx, partition, target.NewTopicID(target.Topics.Outbox), outboxStart); err != nil {
			return err
		}
		if err := writeState(ctx, writer, target.Topics.Changelog, partition, processor); err != nil {
			return err
		}
		if err := writeState(ctx, writer, target.Topics.RelayChangelog, partition, relay); err != nil {
			return err
		}
		if err := writer.SkipTo(ctx, target.Topics.Events, partition, eventsStart); err != nil {
			return err
		}
		if err := writer.SkipTo(ctx, target.Topics.Outbox, partition, outboxStart); err != nil {
			return err
		}
	}
	return writer.Flush(ctx)
}

// newOutboxStart returns the offset at which a partition of the new outbox begins.
func (t *transfer) newOutboxStart(partition int32, relay *state) int64 {
	start := max(relay.handled, t.from.LatestStart(partition))
	for _, queue := range relay.queues {
		start = max(start, queue.Next)
	}
	if !t.from.HasAnyStarted() {
		// No state needs the old offsets. But an audit takes an outbox that starts at 0 to have every effect.
		return max(start, 1)
	}
	return start
}

func writeState(ctx context.Context, writer *backup.Writer, changelog string, partition int32, s *state) error {
	return s.each(func(key, value []byte) error {
		// An empty value must not become nil, which is a deletion.
		record := &kgo.Record{Topic: changelog, Partition: partition, Key: bytes.Clone(key), Value: append([]byte{}, value...)}
		return writer.Write(ctx, record)
	})
}

// completeLedger adds to a partition's ledger the last effects of the old outbox, which a processor counts
// only after some seconds. It then makes the ledger go on in the new outbox.
func (t *transfer) completeLedger(ctx context.Context, partition int32, newOutbox [16]byte, newStart int64) error {
	processor := t.processors[partition]
	// Without the receipts' times, a correction that is dated far from its end gets a line of its own.
	// The totals are the same.
	noEndTimes := func(event.Scope, string) ([]time.Time, error) { return nil, nil }
	usage, err := ledger.Open(processor, t.from.cfg.Usage.Zone(), noEndTimes)
	if err != nil {
		return err
	}
	usage.UseOutbox(t.from.TopicID(t.from.Topics.Outbox), time.Now())
	outbox, err := t.from.bounds(ctx, t.from.Topics.Outbox, partition)
	if err != nil {
		return err
	}
	// The one offset after the last effect is its transaction's marker, which is no loss.
	hasGap := outbox.Start > usage.Next()+1
	err = t.from.readFrom(ctx, t.from.Topics.Outbox, partition, usage.Next(), func(records []*kgo.Record) error {
		for _, record := range records {
			if hasGap {
				usage.NoteGap(record.Timestamp)
				hasGap = false
			}
			if entry := ledger.ReadEntry(record.Offset, record.Timestamp, record.Value); entry != nil {
				usage.Add([]*ledger.Entry{entry}, record.Offset+1)
			}
		}
		return flushLedger(usage, processor)
	})
	if err != nil {
		return err
	}
	if hasGap {
		usage.NoteGap(time.Now())
	}
	usage.ContinueIn(newOutbox, newStart)
	return flushLedger(usage, processor)
}

func flushLedger(usage *ledger.Ledger, processor *state) error {
	if err := usage.Flush(); err != nil {
		return err
	}
	return processor.Apply(store.Checkpoint{})
}

// movedCopiesOf returns what to write for a record that the old processor has not read. The secret is the
// same, so what ringonce itself wrote stays as it is. A copy stays on its record's partition, and so keeps
// its place among the call's other records.
func (t *transfer) movedCopiesOf(record *kgo.Record) ([]*kgo.Record, error) {
	if callstate.IsGrowRecord(t.from.keyer, record) {
		return nil, nil // The partition's next owner writes another.
	}
	var copies []*kgo.Record
	if kafka.IsFromGateway(record) || callstate.IsApproval(t.from.keyer, record) {
		copies = []*kgo.Record{t.to.ToEvents(&kgo.Record{Key: record.Key, Value: record.Value, Headers: record.Headers})}
	} else {
		copies = t.stamped(t.from.sources.Read(t.from.keyer, record))
	}
	if int(record.Partition) < len(t.processors) {
		for _, copied := range copies {
			copied.Partition = record.Partition
		}
	}
	return copies, nil
}
