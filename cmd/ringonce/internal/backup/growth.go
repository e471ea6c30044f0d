package backup

// This file restores an installation that has grown, perhaps since the backup. Two things must hold:
//
//   - The meta topic has every history by which a state has placed a call or an operation. With another
//     history, the key's path would lack the partition that knows it.
//   - A restored partition adopts a count no later than it did before. Otherwise it could start a call
//     that it has passed on.

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/ringonce/ringonce/internal/callstate"
	"github.com/ringonce/ringonce/internal/kafka"
	"github.com/ringonce/ringonce/internal/partitioning"
	"github.com/ringonce/ringonce/internal/relay"
	"github.com/ringonce/ringonce/internal/stream"
)

// addLaterGrowths returns the backup's records of the meta topic. If that topic is lost, it adds the growths
// that have happened since the backup.
func (r *restorer) addLaterGrowths(ctx context.Context, savedMeta []*kgo.Record) ([]*kgo.Record, error) {
	survivors, err := r.reader.cluster.FindSurvivors(ctx, savedMeta)
	if err != nil || survivors == nil {
		return savedMeta, err
	}
	history, err := r.findHistory(ctx, survivors)
	if err != nil {
		return nil, err
	}
	last := max(history.Last(), survivors.Saved.All.Last())
	if configured := int32(r.cfg.Kafka.Partitions); configured > last {
		return nil, fmt.Errorf("kafka.partitions is %d, but the backup and the remaining topics know of only %d; "+
			"set it to %d, run this again, and then run %s", configured, last, last, kafka.GrowCommand(partitioning.MultipleFrom(last, configured)))
	}
	return append(savedMeta, survivors.GrowthRecords(history)...), nil
}

// historyReader returns the history in a record, or nil if the record has none.
type historyReader func(*kgo.Record) (partitioning.History, error)

// findHistory returns the longest open history of which the backup or the surviving topics know.
func (r *restorer) findHistory(ctx context.Context, survivors *kafka.Survivors) (partitioning.History, error) {
	history := survivors.Saved.Open
	if len(survivors.Partitions) == 0 {
		return history, nil
	}
	// A growth adds its partitions to every topic before it takes any other step.
	limit := slices.Min(slices.Collect(maps.Values(survivors.Partitions)))
	topics := survivors.Topics
	keyer := survivors.NewKeyer()
	readers := map[string]historyReader{
		topics.Changelog: adoptedHistoryIn,
		topics.RelayChangelog: func(record *kgo.Record) (partitioning.History, error) {
			return relay.HistoryIn(record.Key, record.Value)
		},
		topics.Events: func(record *kgo.Record) (partitioning.History, error) {
			if !callstate.IsGrowRecord(keyer, record) {
				return nil, nil
			}
			return callstate.ReadGrowRecord(record)
		},
	}
	for _, topic := range []string{topics.Changelog, topics.RelayChangelog, topics.Events} {
		// The highest partition is the shortest, and was created with the whole history.
		for partition := min(limit, survivors.Partitions[topic]) - 1; partition >= 0 && history.Last() < limit; partition-- {
			err := r.reader.readFrom(ctx, topic, partition, 0, func(record *kgo.Record) error {
				found, err := readers[topic](record)
				if found.Extends(history) {
					history = found
				}
				return err
			})
			if err != nil {
				return nil, err
			}
		}
	}
	if survivors.Partitions[topics.Changelog] > 0 {
		return history, nil // The processor has stored each history by which it has routed.
	}
	return withUnrecordedGrowth(history, survivors.Saved.All, limit), nil
}

// withUnrecordedGrowth adds a last count to a history if the topics have room for one. It is for when the
// processor's state and its grow records are gone, so that nothing says how the topics got their partitions.
//
// Any history will do then, because no state is left that has placed a key by the true one. Leaving the
// partitions unused will not do: they may hold events that were passed to them, and effects.
func withUnrecordedGrowth(found, begun partitioning.History, partitions int32) partitioning.History {
	history := found
	if begun.Extends(found) {
		history = begun
	}
	if count := partitions - partitions%history.Last(); count > history.Last() {
		return append(slices.Clip(history), count)
	}
	return history
}

// adoptedHistoryIn is the [historyReader] of the processor's changelog.
func adoptedHistoryIn(record *kgo.Record) (partitioning.History, error) {
	if string(record.Key) != callstate.AdoptionKey || record.Value == nil {
		return nil, nil
	}
	adoption, err := callstate.DecodeAdoption(record.Value)
	return adoption.History, err
}

// restoreAdoptions makes each partition of a lost processor's changelog adopt the history in time.
func (r *restorer) restoreAdoptions(ctx context.Context) error {
	if !r.isLost(r.Topics.Changelog) || !r.Counts().Open.HasGrown() {
		return nil
	}
	for partition := range r.Counts().Open.Last() {
		if err := r.restoreAdoption(ctx, partition); err != nil {
			return err
		}
	}
	return r.writer.Flush(ctx)
}

// restoreAdoption leaves a partition alone if it will read again every record since its state was saved. It
// then adopts each count at the same grow record as before. Any other partition may miss a grow record,
// and so adopts the whole history before it reads anything.
func (r *restorer) restoreAdoption(ctx context.Context, partition int32) error {
	open := r.Counts().Open
	adopted := open.AtCreationOf(partition)
	var handled int64
	err := r.reader.readFrom(ctx, r.Topics.Changelog, partition, 0, func(record *kgo.Record) error {
		if next, isPosition, err := stream.HandledBy(record.Key, record.Value); isPosition {
			handled = next
			return err
		}
		stored, err := adoptedHistoryIn(record)
		if stored != nil {
			adopted = stored
		}
		return err
	})
	if err != nil || !open.Extends(adopted) {
		return err
	}
	events, err := r.reader.bounds(ctx, r.Topics.Events, partition)
	if err != nil {
		return err
	}
	if !r.isLost(r.Topics.Events) && events.Start <= handled {
		return nil
	}
	key, value := callstate.Adoption{History: open}.Entry()
	return r.writer.Write(ctx, &kgo.Record{Topic: r.Topics.Changelog, Partition: partition, Key: key, Value: value})
}

// relativesOf lists the partitions that share a path with a partition, which is one of them.
func relativesOf(history partitioning.History, partition int32) []int32 {
	relatives := history.Ancestors(partition)
	for other := partition; other < history.Last(); other++ {
		if history.IsOnPath(partition, other) {
			relatives = append(relatives, other)
		}
	}
	return relatives
}

// describeGrowths returns a sentence with the installation's history, or "" if it has never grown.
func (r *restorer) describeGrowths() string {
	history := r.Counts().All
	if !history.HasGrown() {
		return ""
	}
	var counts []string
	for _, count := range history {
		counts = append(counts, strconv.Itoa(int(count)))
	}
	return " The partition count has grown from " + strings.Join(counts, " to ") + "."
}
