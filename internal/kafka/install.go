package kafka

import (
	"context"
	"crypto/rand"
	"fmt"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"
)

// Install creates a new installation's topics and secret, and returns the names of the topics that
// it created. It changes nothing in an installation that exists. Several processes may run it at once.
func (c *Cluster) Install(ctx context.Context) ([]string, error) {
	var created []string
	err := c.withClient(ctx, func(ctx context.Context, client *kgo.Client) error {
		names, err := c.install(ctx, client)
		created = append(created, names...)
		return err
	})
	return created, err
}

// install makes one attempt. On an empty cluster the first attempt creates the topics, and a later
// one, which can see their ids, writes the meta record.
func (c *Cluster) install(ctx context.Context, client *kgo.Client) ([]string, error) {
	found, err := c.takeInventory(ctx, client)
	if err != nil || found.meta != nil {
		return nil, err
	}
	evidence, err := c.evidenceOfUse(ctx, client, found.metadata)
	if err != nil {
		return nil, err
	}
	if evidence != "" {
		// A process that is ahead of this one may have written the meta record, and then its first
		// state, since the inventory was taken. So look again before calling the secret lost.
		found, err = c.takeInventory(ctx, client)
		if err != nil || found.meta != nil {
			return nil, err
		}
		return nil, c.lostSecret(evidence, found.metadata).refusal()
	}
	if created, err := c.createMissing(ctx, kadm.NewClient(client), found.metadata); err != nil {
		return created, err
	}
	// A user's producer may have created the events topic with another partition count. That must be
	// settled first, because the count in the meta record must be the one that all the topics have.
	if count := len(found.metadata.Topics[c.Topics.Events].Partitions); count != c.cfg.Kafka.Partitions {
		return nil, refusef("%s exists already with %d partitions, and kafka.partitions is %d; make them equal",
			c.Topics.Events, count, c.cfg.Kafka.Partitions)
	}
	return nil, c.proposeMeta(ctx, client, found.metadata.Topics)
}

// proposeMeta writes a meta record with a new secret. It is only a proposal, because another process
// may have written its own first, so the secret must always be read back from the topic.
func (c *Cluster) proposeMeta(ctx context.Context, client *kgo.Client, topics kadm.TopicDetails) error {
	proposal := meta{
		Version:      metaVersion,
		Secret:       make([]byte, 32),
		Partitions:   c.cfg.Kafka.Partitions,
		BucketMicros: c.cfg.Dedup.Bucket.Microseconds(),
		TopicIDs:     c.pinnedIDs(topics),
	}
	rand.Read(proposal.Secret)
	if err := client.ProduceSync(ctx, c.newMetaRecord(metaKeyPrefix, proposal)).FirstErr(); err != nil {
		return fmt.Errorf("write %s: %w", c.Topics.Meta, err)
	}
	return nil
}
