package kafka

// This file tells a new installation from one that has lost its meta topic. The two must not be
// confused: a new secret gives every event a new key, so copies of old events would be billed again.

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"
)

// Restoring is the advice that ends each error about a lost topic that the state depends on.
const Restoring = "start a new installation only if `ringonce topics restore` can't bring it back; " +
	"docs/guides/recover.md has the steps"

// evidenceOfUse looks for proof that an installation has worked under this name. It returns a phrase
// for an error message, or "" if it finds none. Records that a user's producer has written to the
// events topic are no proof, because they may come before the first start.
func (c *Cluster) evidenceOfUse(ctx context.Context, client *kgo.Client, metadata kadm.Metadata) (string, error) {
	if len(metadata.Topics) == 0 {
		return "", nil
	}
	admin := kadm.NewClient(client)
	ends, err := admin.ListEndOffsets(ctx, metadata.Topics.Names()...)
	if err = cmp.Or(err, ends.Error()); err != nil {
		return "", fmt.Errorf("list the topics' offsets: %w", err)
	}
	written := map[string][]int32{} // the partitions that have ever had a record, by topic
	ends.Each(func(end kadm.ListedOffset) {
		if end.Offset > 0 {
			written[end.Topic] = append(written[end.Topic], end.Partition)
		}
	})
	for _, topic := range []string{c.Topics.Changelog, c.Topics.RelayChangelog, c.Topics.Outbox, c.Topics.Dead} {
		if written[topic] != nil {
			return topic + " has records", nil
		}
	}
	if written[c.Topics.Events] == nil {
		return "", nil
	}
	// Kafka refuses the remaining requests to a user that may only create topics. So their errors
	// are ignored, and count as no evidence.
	handled, _ := admin.FetchOffsets(ctx, c.Group(Processor))
	for _, offset := range handled[c.Topics.Events] {
		if offset.Err == nil && offset.At > 0 {
			return "a processor has read " + c.Topics.Events, nil
		}
	}
	for _, partition := range written[c.Topics.Events] {
		if c.startsWithGatewayRecord(ctx, client, partition) {
			return "a gateway has written to " + c.Topics.Events, nil
		}
	}
	return "", ctx.Err()
}

// startsWithGatewayRecord reports whether the first poll of a partition of the events topic has a
// record that a gateway wrote. It reports false if the partition can't be read.
func (c *Cluster) startsWithGatewayRecord(ctx context.Context, client *kgo.Client, partition int32) bool {
	ctx, cancel := context.WithTimeout(ctx, time.Second) // an open transaction would keep the read waiting
	defer cancel()
	bounds, err := BoundsOf(ctx, client, c.Topics.Events, partition)
	if err != nil {
		return false
	}
	found := false
	bounds.End = min(bounds.End, bounds.Start+1)
	_, _ = c.ReadRange(ctx, c.Topics.Events, partition, bounds, func(records []*kgo.Record, _ int64) error {
		found = slices.ContainsFunc(records, IsFromGateway)
		return nil
	})
	return found
}

// IsFromGateway reports whether a record of the events topic has a gateway's stamp. A processor stamps
// the records that it forwards in the same way.
func IsFromGateway(record *kgo.Record) bool {
	return slices.ContainsFunc(record.Headers, func(header kgo.RecordHeader) bool { return header.Key == HeaderReceivedAt })
}

// MemberFile is the path of the file in which a role keeps its last member id in its consumer group.
func (c *Cluster) MemberFile(role string) string { return filepath.Join(c.cfg.DataDir, role, "MEMBER") }

// checkNotAllLost refuses a cluster that has none of the topics, if data_dir shows that this process
// has worked for an installation of this name. Such a cluster holds no evidence of its own, and
// would pass for a new one.
func (c *Cluster) checkNotAllLost(ctx context.Context) error {
	hasWorked := slices.ContainsFunc([]string{Processor, Relay}, func(role string) bool {
		id, _ := os.ReadFile(c.MemberFile(role)) // a missing file is no evidence
		return strings.HasPrefix(string(id), c.clientIDPrefix())
	})
	if !hasWorked {
		return nil
	}
	return c.withClient(ctx, func(ctx context.Context, client *kgo.Client) error {
		metadata, err := c.describe(ctx, kadm.NewClient(client))
		if err != nil || len(metadata.Topics) > 0 {
			return err
		}
		return refusef("Kafka has none of the topics of %q, although %s shows that this process has worked for it, "+
			"and a new secret would make every event look new; "+
			"check kafka.brokers, or run `ringonce topics restore FILE` with a backup. "+
			"To start a new installation on purpose, run `ringonce topics create`", c.cfg.Name, c.cfg.DataDir)
	})
}

// lostSecret returns the finding for an installation that has been used and has no meta record.
func (c *Cluster) lostSecret(evidence string, metadata kadm.Metadata) Finding {
	problem := "it is missing or empty although " + evidence + ", so the secret of this installation's keys is lost, " +
		"and a new secret would make every event look new"
	gone := slices.DeleteFunc(c.Topics.All(), func(topic string) bool {
		return topic == c.Topics.Meta || metadata.Topics.Has(topic)
	})
	if len(gone) > 0 {
		problem += "; also gone: " + strings.Join(gone, ", ")
	}
	return Finding{
		Severity: SeverityError,
		Topic:    c.Topics.Meta,
		Problem:  problem,
		Fix: "run `ringonce topics restore FILE` with a backup; " +
			"docs/guides/recover.md has the steps, also for when there is none",
	}
}
