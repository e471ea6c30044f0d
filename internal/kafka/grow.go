package kafka

// This file has what `ringonce topics grow` does in Kafka. Each function is safe to call again.

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/ringonce/ringonce/internal/partitioning"
)

// GrowCommand is the command that grows an installation to a count, as a message quotes it.
func GrowCommand(count int32) string {
	return fmt.Sprintf("`ringonce topics grow --partitions %d`", count)
}

// IsGrowing reports whether a growth has been recorded and is not open yet.
func (c Counts) IsGrowing() bool { return c.All.Extends(c.Open) }

// Partitioned lists the topics that have the installation's partition count, in the order in which they
// grow. The events topic is last, because users' producers use its new partitions as soon as they see them.
func (t Topics) Partitioned() []string {
	return []string{t.Changelog, t.RelayChangelog, t.Dead, t.Outbox, t.Events}
}

// StoredCounts returns the counts in the meta topic, whatever kafka.partitions says.
func (c *Cluster) StoredCounts(ctx context.Context) (Counts, error) {
	report, err := c.Check(ctx)
	if err != nil {
		return Counts{}, err
	}
	if report.installation.meta == nil {
		return Counts{}, report.Errors()[0].refusal() // this finding says why there is no meta record
	}
	return c.Counts(), nil
}

// PartitionBounds returns the bounds of each partition that Kafka has of a topic, by its number.
func (c *Cluster) PartitionBounds(ctx context.Context, topic string) (all []Bounds, err error) {
	err = c.withClient(ctx, func(ctx context.Context, client *kgo.Client) error {
		admin := kadm.NewClient(client)
		starts, startsErr := admin.ListStartOffsets(ctx, topic)
		ends, endsErr := admin.ListEndOffsets(ctx, topic)
		if err := cmp.Or(startsErr, endsErr, starts.Error(), ends.Error()); err != nil {
			return fmt.Errorf("list the offsets of %s: %w", topic, err)
		}
		all = make([]Bounds, len(ends[topic]))
		for partition := range int32(len(all)) {
			all[partition] = Bounds{Start: starts[topic][partition].Offset, End: ends[topic][partition].Offset}
		}
		return nil
	})
	return all, err
}

// ValidatePartitions asks Kafka whether it would give the topics so many partitions, and changes nothing.
func (c *Cluster) ValidatePartitions(ctx context.Context, count int32) error {
	return c.withClient(ctx, func(ctx context.Context, client *kgo.Client) error {
		admin := kadm.NewClient(client)
		metadata, err := c.describe(ctx, admin)
		if err != nil {
			return err
		}
		lacking := slices.DeleteFunc(c.Topics.Partitioned(), func(topic string) bool {
			return len(metadata.Topics[topic].Partitions) >= int(count)
		})
		responses, err := admin.ValidateUpdatePartitions(ctx, int(count), lacking...)
		return partitionsError(count, responses, err)
	})
}

// AddPartitions gives each topic that has fewer partitions so many, and waits until each has a leader.
func (c *Cluster) AddPartitions(ctx context.Context, count int32) error {
	for _, topic := range c.Topics.Partitioned() {
		err := c.withClient(ctx, func(ctx context.Context, client *kgo.Client) error {
			return c.addPartitions(ctx, kadm.NewClient(client), topic, count)
		})
		if err != nil {
			return err
		}
	}
	return nil
}

// addPartitions makes one attempt. The first attempt adds the partitions, and a later one sees them.
func (c *Cluster) addPartitions(ctx context.Context, admin *kadm.Client, topic string, count int32) error {
	metadata, err := c.describe(ctx, admin)
	if err != nil {
		return err
	}
	partitions := metadata.Topics[topic].Partitions
	if len(partitions) < int(count) {
		responses, err := admin.UpdatePartitions(ctx, int(count), topic)
		if err := partitionsError(count, responses, err); err != nil {
			return err
		}
		return fmt.Errorf("wait for the new partitions of %s: %w", topic, kerr.LeaderNotAvailable)
	}
	for _, partition := range partitions {
		if partition.Leader < 0 {
			return fmt.Errorf("wait for a leader of partition %d of %s: %w", partition.Partition, topic, kerr.LeaderNotAvailable)
		}
	}
	return nil
}

// partitionsError returns the first error of a request to add partitions, or nil.
func partitionsError(count int32, responses kadm.CreatePartitionsResponses, requestErr error) error {
	if requestErr != nil {
		return fmt.Errorf("add partitions: %w", requestErr)
	}
	for _, response := range responses.Sorted() {
		switch err := response.Err; {
		case err == nil:
		case errors.Is(err, kerr.TopicAuthorizationFailed):
			return refusef("Kafka refuses to add partitions to %s, because this Kafka user lacks the permission Alter on that topic; "+
				"grant it, or run the command as another user", response.Topic)
		case errors.Is(err, kerr.InvalidPartitions):
			// Kafka says this too if the topic has the partitions already, and the metadata was out of date.
			return fmt.Errorf("%s can't get %d partitions: %s %s: %w",
				response.Topic, count, kerr.InvalidPartitions.Message, response.ErrMessage, errJustCreated)
		case kerr.IsRetriable(err):
			return fmt.Errorf("add partitions to %s: %w", response.Topic, err)
		default:
			return refusef("Kafka refuses to give %s %d partitions: %v %s", response.Topic, count, err, response.ErrMessage)
		}
	}
	return nil
}

// RecordGrowth writes the first record of a growth, after which the new partitions get owners. The history
// ends with the new count. It fails if another growth from the same count was recorded first.
func (c *Cluster) RecordGrowth(ctx context.Context, history partitioning.History) error {
	return c.writeGrowth(ctx, growth{Version: metaVersion, Counts: history})
}

// OpenGrowth writes the second record of a growth, after which writers use the new count.
func (c *Cluster) OpenGrowth(ctx context.Context, history partitioning.History) error {
	return c.writeGrowth(ctx, growth{Version: metaVersion, Counts: history, IsOpen: true})
}

// writeGrowth writes a record unless the meta topic says as much already, and reads the result back.
func (c *Cluster) writeGrowth(ctx context.Context, g growth) error {
	return c.withClient(ctx, func(ctx context.Context, client *kgo.Client) error {
		for {
			counts, err := c.ReadCounts(ctx, client)
			if err != nil {
				return fmt.Errorf("read %s: %w", c.Topics.Meta, err)
			}
			reached := counts.All
			if g.IsOpen {
				reached = counts.Open
			}
			if slices.Equal(reached, g.Counts) || reached.Extends(g.Counts) {
				return nil
			}
			if !g.Counts.Extends(reached) {
				return refusef("another `ringonce topics grow` came first, and grows this installation to %d partitions", counts.All.Last())
			}
			err = client.ProduceSync(ctx, c.newMetaRecord(growthKeyPrefix, g)).FirstErr()
			if errors.Is(err, kerr.TopicAuthorizationFailed) {
				return refusef("this Kafka user lacks the permission Write on %s; grant it, or run the command as another user", c.Topics.Meta)
			}
			if err != nil {
				return fmt.Errorf("write %s: %w", c.Topics.Meta, err)
			}
		}
	})
}
