package kafka

import (
	"context"
	"fmt"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"
)

// Bounds are the offsets that a partition's log spans.
type Bounds struct {
	// Start is the first offset that has not been deleted.
	Start int64
	// End is the high watermark: the offset after the last record, even if that record's
	// transaction is still open.
	End int64
}

// ListOffsets takes these in place of a timestamp.
const (
	earliestOffset = -2
	latestOffset   = -1
)

// BoundsOf asks a partition's leader for the start and the end of its log.
func BoundsOf(ctx context.Context, client *kgo.Client, topic string, partition int32) (Bounds, error) {
	start, err := listOffset(ctx, client, topic, partition, earliestOffset)
	if err != nil {
		return Bounds{}, err
	}
	end, err := EndOf(ctx, client, topic, partition)
	return Bounds{Start: start, End: end}, err
}

// EndOf asks the partition's leader for its high watermark.
func EndOf(ctx context.Context, client *kgo.Client, topic string, partition int32) (int64, error) {
	return listOffset(ctx, client, topic, partition, latestOffset)
}

// OffsetAt returns the offset of the first record that was written at the given time or later. If
// there is none, it returns the end of the log.
func OffsetAt(ctx context.Context, client *kgo.Client, topic string, partition int32, at time.Time) (int64, error) {
	// The end is asked for first. Otherwise a record written between the two requests would be skipped.
	end, err := EndOf(ctx, client, topic, partition)
	if err != nil {
		return 0, err
	}
	offset, err := listOffset(ctx, client, topic, partition, max(0, at.UnixMilli()))
	if err != nil {
		return 0, err
	}
	if offset < 0 {
		return end, nil
	}
	return offset, nil
}

// listOffset sends a ListOffsets request for one partition.
func listOffset(ctx context.Context, client *kgo.Client, topic string, partition int32, timestamp int64) (int64, error) {
	wanted := kmsg.NewListOffsetsRequestTopicPartition()
	wanted.Partition = partition
	wanted.Timestamp = timestamp
	request := kmsg.NewPtrListOffsetsRequest()
	request.Topics = []kmsg.ListOffsetsRequestTopic{{Topic: topic, Partitions: []kmsg.ListOffsetsRequestTopicPartition{wanted}}}
	if timestamp < 0 {
		// Only a search by time can wait for tiered storage. franz-go would wait that much longer before it
		// drops a connection that has gone silent.
		request.TimeoutMillis = 0
	}
	response, err := request.RequestWith(ctx, client)
	if err != nil {
		return 0, fmt.Errorf("list the offsets of %s: %w", topic, err)
	}
	err = kerr.UnknownTopicOrPartition // unless the response has the partition
	for _, t := range response.Topics {
		for _, p := range t.Partitions {
			if err = kerr.ErrorForCode(p.ErrorCode); err == nil {
				return p.Offset, nil
			}
		}
	}
	return 0, fmt.Errorf("list the offsets of %s: %w", topic, err)
}
