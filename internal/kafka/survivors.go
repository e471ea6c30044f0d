package kafka

import (
	"context"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/ringonce/ringonce/internal/partitioning"
)

// Survivors are the topics that an installation still has after the loss of its meta topic. They are all that
// can tell whether it has grown since a backup.
type Survivors struct {
	// Installation is as the backup has it.
	*Installation
	// Saved are the backup's partition counts.
	Saved Counts
	// Partitions has the number of partitions of each pinned topic that is not lost.
	Partitions map[string]int32
}

// FindSurvivors returns nil unless the meta topic is lost, and savedMeta has a backup's records of it.
func (c *Cluster) FindSurvivors(ctx context.Context, savedMeta []*kgo.Record) (s *Survivors, err error) {
	saved, err := c.parseMeta(savedMeta)
	if err != nil || saved == nil {
		return nil, err
	}
	err = c.withClient(ctx, func(ctx context.Context, client *kgo.Client) error {
		found, err := c.takeInventory(ctx, client)
		if err != nil || found.meta != nil {
			return err
		}
		s = &Survivors{Installation: &Installation{Cluster: c, meta: saved}, Saved: saved.counts, Partitions: map[string]int32{}}
		topics := found.metadata.Topics
		for _, name := range c.pinnedTopics() {
			if topics.Has(name) && !saved.replaced(topics[name]) {
				s.Partitions[name] = int32(len(topics[name].Partitions))
			}
		}
		return nil
	})
	return s, err
}

// GrowthRecords returns the records of the meta topic that open each count of a history which the backup
// does not have as open.
func (s *Survivors) GrowthRecords(history partitioning.History) (records []*kgo.Record) {
	for length := len(s.Saved.Open) + 1; length <= len(history); length++ {
		opened := growth{Version: metaVersion, Counts: history[:length], IsOpen: true}
		records = append(records, s.newMetaRecord(growthKeyPrefix, opened))
	}
	return records
}
