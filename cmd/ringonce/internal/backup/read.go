package backup

import (
	"cmp"
	"context"
	"fmt"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/ringonce/ringonce/internal/kafka"
)

// requestTimeout bounds each request to Kafka, and each record's write.
const requestTimeout = time.Minute

// topicReader reads an installation's topics, for a backup or a restore.
type topicReader struct {
	cluster *kafka.Cluster
	client  *kgo.Client
}

// committedEnds returns the last stable offset of each partition: no transaction is open before it.
func (r topicReader) committedEnds(ctx context.Context, topic string, partitions int32) ([]int64, error) {
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	ends, err := kadm.NewClient(r.client).ListCommittedOffsets(ctx, topic)
	if err := cmp.Or(err, ends.Error()); err != nil {
		return nil, fmt.Errorf("list the offsets of %s: %w", topic, err)
	}
	offsets := make([]int64, partitions)
	for partition := range partitions {
		offsets[partition] = ends[topic][partition].Offset
	}
	return offsets, nil
}

func (r topicReader) bounds(ctx context.Context, topic string, partition int32) (kafka.Bounds, error) {
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	return kafka.BoundsOf(ctx, r.client, topic, partition)
}

// readFrom visits a partition's committed records, from an offset up to the partition's present end.
// It begins at the partition's start if that is later than the offset.
func (r topicReader) readFrom(ctx context.Context, topic string, partition int32, from int64, visit func(*kgo.Record) error) error {
	bounds, err := r.bounds(ctx, topic, partition)
	if err != nil {
		return err
	}
	bounds.Start = max(bounds.Start, from)
	_, err = r.cluster.ReadRange(ctx, topic, partition, bounds, eachRecord(visit))
	return err
}

// eachRecord adapts a visitor of records to [kafka.Cluster.ReadRange], which visits whole fetches.
func eachRecord(visit func(*kgo.Record) error) func([]*kgo.Record, int64) error {
	return func(records []*kgo.Record, _ int64) error {
		for _, record := range records {
			if err := visit(record); err != nil {
				return err
			}
		}
		return nil
	}
}
