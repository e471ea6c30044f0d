package kafka

import (
	"context"
	"fmt"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/ringonce/ringonce/internal/base/timeutil"
)

// awaitPartitionPause spaces a client's requests for metadata while it lacks a partition.
const awaitPartitionPause = 20 * time.Millisecond

// AwaitPartition returns once a client can produce to a partition that may have been added after the
// client loaded its topic. franz-go would fail such a record at once. A client that has the partition,
// or has not loaded the topic yet, asks Kafka nothing.
func AwaitPartition(ctx context.Context, client *kgo.Client, topic string, partition int32) error {
	isLoaded := func(partition int32) bool {
		leader, _, err := client.PartitionLeader(topic, partition)
		return leader >= 0 || err != nil
	}
	for !isLoaded(partition) && isLoaded(0) {
		client.ForceMetadataRefresh()
		if !timeutil.Sleep(ctx, awaitPartitionPause) {
			return fmt.Errorf("find partition %d of %s: %w", partition, topic, ctx.Err())
		}
	}
	return nil
}
