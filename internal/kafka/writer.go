package kafka

import (
	"slices"

	"github.com/twmb/franz-go/pkg/kgo"
)

// PartitionByKey returns the option for a long-lived client that writes to the events topic. The client
// sends each record to its key's home, whatever partition the record names.
//
// After a growth, franz-go fails the records for a new partition until it has loaded the topic's metadata
// again. Meanwhile this client uses an earlier count, so the records go to an ancestor, which routes them.
func (c *Cluster) PartitionByKey() kgo.Opt {
	choose := func(record *kgo.Record, loaded int) int {
		return int(HomeOf(record.Key, c.Counts().openWithin(int32(loaded))))
	}
	return kgo.RecordPartitioner(kgo.BasicConsistentPartitioner(func(string) func(*kgo.Record, int) int { return choose }))
}

// openWithin returns the last open count that a topic with so many partitions can hold, or else the first.
func (c Counts) openWithin(partitions int32) int32 {
	for _, count := range slices.Backward(c.Open) {
		if count <= partitions {
			return count
		}
	}
	return c.Open.First()
}
