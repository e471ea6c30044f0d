package backup

import (
	"context"
	"fmt"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/ringonce/ringonce/internal/kafka"
	"github.com/ringonce/ringonce/internal/stream"
)

// Save writes a backup of an installation that passes its checks, and returns the number of records
// in it. The installation's processes may be running.
func Save(ctx context.Context, cluster *kafka.Cluster, path string) (records int64, err error) {
	installation, err := cluster.Existing(ctx)
	if err != nil {
		return 0, err
	}
	client, err := cluster.Client()
	if err != nil {
		return 0, err
	}
	defer client.Close()
	reader := topicReader{cluster: cluster, client: client}
	counts := installation.Counts()

	// The offsets come first, so that the state which is read afterwards knows of the effects before them.
	offsets, err := reader.committedEnds(ctx, cluster.Topics.Outbox, counts.All.Last())
	if err != nil {
		return 0, err
	}
	head := header{
		Version:       fileVersion,
		Name:          cluster.Name(),
		Time:          time.Now().UTC().Truncate(time.Second),
		Began:         installation.Began(),
		OutboxOffsets: offsets,
	}
	err = writeFile(path, head, func(add recordWriter) error {
		addAndCount := func(record *kgo.Record) error {
			records++
			return add(record)
		}
		if err := reader.readFrom(ctx, cluster.Topics.Meta, 0, 0, addAndCount); err != nil {
			return err
		}
		for _, topic := range []string{cluster.Topics.RelayChangelog, cluster.Topics.Changelog} {
			// A partition is read before its ancestors. Its state relies on their having adopted its count, so
			// theirs must not be the older.
			for partition := counts.All.Last() - 1; partition >= 0; partition-- {
				if err := saveChangelog(ctx, reader, topic, partition, addAndCount); err != nil {
					return err
				}
			}
		}
		return requireSameCounts(ctx, reader, counts)
	})
	return records, err
}

// requireSameCounts fails if a growth has taken a step since the counts were read. The backup could then
// lack partitions, or have states that are ahead of its meta topic.
func requireSameCounts(ctx context.Context, reader topicReader, before kafka.Counts) error {
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	after, err := reader.cluster.ReadCounts(ctx, reader.client)
	if err != nil {
		return err
	}
	if after.IsAheadOf(before) {
		return fmt.Errorf("the installation has grown to %d partitions meanwhile; run this again", after.All.Last())
	}
	return nil
}

// saveChangelog saves a state that the partition really had, so what it saves ends with a whole batch.
//
// It reads at least two passes, because during the first, compaction may have removed a value in
// favour of one beyond that pass's end. It reads further passes until one ends with a whole batch.
func saveChangelog(ctx context.Context, reader topicReader, topic string, partition int32, add recordWriter) error {
	var next int64
	atBatchEnd := true
	for pass := 0; pass < 2 || !atBatchEnd; pass++ {
		bounds, err := reader.bounds(ctx, topic, partition)
		if err != nil {
			return err
		}
		if bounds.Start > 0 {
			return fmt.Errorf("the first %d offsets of partition %d of %s were deleted, "+
				"so a backup of it would lack a part of the state; keep your last backup", bounds.Start, partition, topic)
		}
		if next >= bounds.End {
			return nil // also in the middle of a batch, since what a restore has written has no batch's end
		}
		visit := func(record *kgo.Record) error {
			// A read may go beyond its end. Beginning another batch there would call for another pass.
			if pass > 0 && atBatchEnd && record.Offset >= bounds.End {
				return nil
			}
			atBatchEnd = stream.EndsBatch(record.Key)
			return add(record)
		}
		next, err = reader.cluster.ReadRange(ctx, topic, partition, kafka.Bounds{Start: next, End: bounds.End}, eachRecord(visit))
		if err != nil {
			return err
		}
	}
	return nil
}
