package backup

import (
	"context"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/ringonce/ringonce/internal/relay"
	"github.com/ringonce/ringonce/internal/stream"
)

// continueOffsets makes a lost events topic or outbox go on at the offsets that the state has reached.
//
// The state names events and effects by their offsets: in its positions, its offset marks, the order
// of its deliveries and the ids of its dead letters. So a public topic that is created again must not
// use an offset twice.
func (r *restorer) continueOffsets(ctx context.Context) error {
	changelogOf := map[string]string{r.Topics.Events: r.Topics.Changelog, r.Topics.Outbox: r.Topics.RelayChangelog}
	for topic, changelog := range changelogOf {
		if !r.isLost(topic) {
			continue
		}
		for partition := range r.Partitions() {
			next, err := r.nextOffsetIn(ctx, changelog, partition)
			if err != nil {
				return err
			}
			if topic == r.Topics.Outbox {
				next = max(next, r.LatestStart(partition), r.savedOutboxOffset(partition))
			}
			if err := r.writer.SkipTo(ctx, topic, partition, next); err != nil {
				return err
			}
		}
	}
	return nil
}

// savedOutboxOffset returns where the outbox ended when the backup was taken. It returns 0 without a
// backup, and for a partition that is newer than the backup.
func (r *restorer) savedOutboxOffset(partition int32) int64 {
	if int(partition) >= len(r.head.OutboxOffsets) {
		return 0
	}
	return r.head.OutboxOffsets[partition]
}

// nextOffsetIn returns the greatest input offset that a role's state has reached.
func (r *restorer) nextOffsetIn(ctx context.Context, changelog string, partition int32) (next int64, err error) {
	queues := map[string]*relay.Queue{}
	err = r.reader.readFrom(ctx, changelog, partition, 0, func(record *kgo.Record) error {
		position, isPosition, err := stream.HandledBy(record.Key, record.Value)
		if err != nil {
			return err
		}
		if isPosition {
			next = max(next, position)
		} else if changelog == r.Topics.RelayChangelog {
			_, err = relay.ReadState(record.Key, record.Value, queues)
		}
		return err
	})
	for _, queue := range queues {
		next = max(next, queue.Next)
	}
	return next, err
}
