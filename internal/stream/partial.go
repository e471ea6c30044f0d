package stream

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/ringonce/ringonce/internal/kafka"
)

// This file completes a transaction that Kafka has committed in some partitions and aborted in the others.
//
// A transaction coordinator that is killed can have a commit in its own log that no replica has. If it is back
// before the controller has replaced it, it sends that commit's markers to the partitions that it can reach.
// Its successor knows of no commit, and aborts the transaction in the rest. Effects would then be repeated if
// the changelog was aborted, and lost if the outbox was.
//
// The owner of such a transaction gets no answer to its commit, so it writes no further batch. And all the
// transaction's records are in the logs, because an owner commits only after they are. So the next owner finds
// the latest batch that has committed in any partition, and writes its aborted records again. That write is a
// batch like any other, so if it too commits only in part, the same check completes it.
//
// An owner makes this check before its first batch. So only the last batch needs it, or, if repairs have
// aborted, those and the batch before them.

const (
	// firstTailOffsets is how much of the changelog's end is read first. That is enough after a handover.
	firstTailOffsets = 4
	// searchMargin is how far around a transaction's known times its records are searched for.
	searchMargin = 2 * transactionTimeout
	// partTimeout bounds the reading of one part. The owner then starts over, and logs what it waits for.
	partTimeout = time.Minute
	// repairHeader marks the position record of a batch that completes another.
	repairHeader = "ringonce-repair"
)

// batchEnd is a position record, with its transaction's outcome in the changelog.
type batchEnd struct {
	record  *kgo.Record
	outcome transactionOutcome
}

// foundPart is what a log has of a [transactionPart].
type foundPart struct {
	// records is nil if some of them are gone, or if an ACL forbids reading them.
	records []*kgo.Record
	// outcome is unknown if records is nil, or if the part still waits for its marker.
	outcome transactionOutcome
}

// completePartialCommit looks at the batches before a takeover marker, and reports whether it had to commit anything.
func (t *term) completePartialCommit(ctx context.Context, marker int64) (hasWritten bool, err error) {
	suspects, err := t.readSuspectBatches(ctx, marker)
	if err != nil {
		return false, err
	}
	for _, batch := range slices.Backward(suspects) {
		parts, err := t.readParts(ctx, batch)
		if err != nil {
			return false, err
		}
		if slices.ContainsFunc(parts, func(part foundPart) bool { return part.outcome == committed }) {
			return t.commitAbortedParts(ctx, batch, parts)
		}
	}
	return false, nil
}

// readSuspectBatches returns the changelog's last batch that is no aborted repair, and the aborted repairs after it.
// It returns none unless an abort marker follows that batch, because a partial commit leaves one in every partition.
func (t *term) readSuspectBatches(ctx context.Context, marker int64) ([]batchEnd, error) {
	log, err := t.boundsOf(ctx, t.role.Changelog, t.partition)
	if err != nil {
		return nil, err
	}
	for length := int64(firstTailOffsets); ; length *= 8 {
		var tail changelogTail
		offsets := kafka.Bounds{Start: max(log.Start, marker-length), End: marker + 1}
		if err := t.cluster.ReadUncommitted(ctx, t.role.Changelog, t.partition, offsets, tail.add); err != nil {
			return nil, err
		}
		if !tail.isComplete && offsets.Start > log.Start {
			continue
		}
		if !tail.hasAbort {
			return nil, nil
		}
		return tail.batches, nil
	}
}

// changelogTail follows the end of a changelog, and keeps what [term.readSuspectBatches] returns.
type changelogTail struct {
	batches []batchEnd
	// isComplete says that no earlier record matters.
	isComplete bool
	// hasAbort says that an abort marker has come since the first of the batches.
	hasAbort bool
	// open is a position record whose transaction marker has not come yet, or nil.
	open *kgo.Record
}

func (c *changelogTail) add(record *kgo.Record) (goOn bool) {
	switch {
	case kafka.IsAbortMarker(record):
		c.endBatch(aborted)
		c.hasAbort = true
	case record.Attrs.IsControl():
		c.endBatch(committed)
	case string(record.Key) != positionKey:
	case record.Attrs.IsTransactional():
		c.open = record
	default: // `ringonce topics restore` and `ringonce topics copy` write without transactions.
		*c = changelogTail{isComplete: true}
	}
	return true
}

func (c *changelogTail) endBatch(outcome transactionOutcome) {
	if c.open == nil {
		return
	}
	batch := batchEnd{record: c.open, outcome: outcome}
	c.open = nil
	isRepair := slices.ContainsFunc(batch.record.Headers, func(header kgo.RecordHeader) bool { return header.Key == repairHeader })
	if outcome == committed || !isRepair {
		*c = changelogTail{isComplete: true}
	}
	c.batches = append(c.batches, batch)
}

// readParts reads each part in a batch's manifest.
func (t *term) readParts(ctx context.Context, batch batchEnd) ([]foundPart, error) {
	m, err := manifestOf(batch.record)
	if err != nil {
		return nil, err
	}
	parts := make([]foundPart, len(m.parts))
	for i, part := range m.parts {
		if part.topic == t.role.Changelog && batch.outcome == committed {
			parts[i].outcome = committed // Compaction may have removed some of its records.
			continue
		}
		parts[i], err = t.readPart(ctx, batch.record, m, part)
		if errors.Is(err, kerr.TopicAuthorizationFailed) {
			t.log.Warn(`can't check for a partial commit; see "Partial commits" in docs/runbook.md`, "error", err)
			parts[i] = foundPart{outcome: unknownOutcome}
		} else if err != nil {
			return nil, err
		}
	}
	return parts, nil
}

// readPart reads one part of the transaction that a position record ends, and the marker that follows the part.
func (t *term) readPart(ctx context.Context, position *kgo.Record, m manifest, part transactionPart) (foundPart, error) {
	ctx, cancel := context.WithTimeout(ctx, partTimeout)
	defer cancel()
	offsets, err := t.boundsOf(ctx, part.topic, part.partition)
	if err != nil {
		return foundPart{}, err
	}
	// Other producers may have written a lot since part.from. A topic's timestamps are by the owner's clock
	// or by the brokers', so the search covers the transaction's time by both.
	times := []time.Time{m.began, position.Timestamp}
	since := slices.MinFunc(times, time.Time.Compare).Add(-searchMargin)
	until := slices.MaxFunc(times, time.Time.Compare).Add(searchMargin)
	recent, err := t.offsetAt(ctx, part.topic, part.partition, since)
	if err != nil {
		return foundPart{}, err
	}
	offsets.Start = max(offsets.Start, recent, part.from)

	found := foundPart{outcome: unknownOutcome}
	err = t.cluster.ReadUncommitted(ctx, part.topic, part.partition, offsets, func(record *kgo.Record) (goOn bool) {
		switch {
		case record.ProducerID != position.ProducerID:
			return len(found.records) > 0 || record.Timestamp.Before(until) // The part may never have been written.
		case !record.Attrs.IsControl():
			if record.ProducerEpoch == position.ProducerEpoch {
				found.records = append(found.records, record)
			}
		case len(found.records) == 0: // This marker is an earlier transaction's.
		case kafka.IsAbortMarker(record):
			found.outcome = aborted
		default:
			found.outcome = committed
		}
		return found.outcome == unknownOutcome
	})
	if len(found.records) != part.count {
		return foundPart{outcome: unknownOutcome}, err
	}
	return found, err
}

// commitAbortedParts commits copies of the aborted parts of a batch that has committed elsewhere, if it has any.
func (t *term) commitAbortedParts(ctx context.Context, batch batchEnd, parts []foundPart) (hasWritten bool, err error) {
	if batch.outcome == aborted && slices.ContainsFunc(parts, func(part foundPart) bool { return part.records == nil }) {
		t.log.Error("Kafka has committed only a part of a transaction, and the rest can't be read, so effects may be repeated; "+
			`see "Partial commits" in docs/runbook.md`, "changelog_offset", batch.record.Offset)
		return false, nil
	}
	var copies []*kgo.Record
	for _, part := range parts {
		if part.outcome != aborted {
			continue
		}
		for _, record := range part.records {
			isPosition := record.Topic == t.role.Changelog && record.Offset == batch.record.Offset
			if !isPosition {
				copies = append(copies, copyOf(record))
			}
		}
	}
	if len(copies) == 0 && batch.outcome == committed {
		return false, nil
	}
	position, err := decodePosition(batch.record.Value)
	if err != nil {
		return false, err
	}
	last := copyOf(batch.record)
	last.Headers = []kgo.RecordHeader{{Key: repairHeader}}
	t.producer.throttle.wait(ctx)
	err = t.producer.commit(ctx, append(copies, last), position.next)
	t.producer.throttle.adjust(t.log, time.Now(), err != nil)
	if err != nil {
		return false, fmt.Errorf("write the aborted records again: %w", err)
	}
	t.log.Warn("completed a transaction that Kafka had committed only in part", "changelog_offset", batch.record.Offset, "records", len(copies))
	return true, nil
}

func copyOf(record *kgo.Record) *kgo.Record {
	return &kgo.Record{Topic: record.Topic, Partition: record.Partition, Key: record.Key, Value: record.Value, Headers: record.Headers}
}

func (t *term) boundsOf(ctx context.Context, topic string, partition int32) (bounds kafka.Bounds, err error) {
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	err = retryWhileBusy(ctx, func() (err error) {
		bounds, err = kafka.BoundsOf(ctx, t.producer.writer.Shared(), topic, partition)
		return err
	})
	return bounds, err
}

func (t *term) offsetAt(ctx context.Context, topic string, partition int32, at time.Time) (offset int64, err error) {
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	err = retryWhileBusy(ctx, func() (err error) {
		offset, err = kafka.OffsetAt(ctx, t.producer.writer.Shared(), topic, partition, at)
		return err
	})
	return offset, err
}
