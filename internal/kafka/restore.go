package kafka

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"
)

// Restoration is an installation whose lost topics are being brought back by `ringonce topics
// restore`. The steps are [Cluster.PlanRestore], [Restoration.CreateTopics], the caller's own writes
// to the new topics, and [Restoration.Commit]. If the meta topic or a pinned topic is among the lost,
// every process refuses to start until the commit.
type Restoration struct {
	*Installation
	// Lost has the topics that are missing, or that have been created again and are empty.
	Lost []string
	// MovedAt is when a move was committed. It is zero unless [Cluster.PlanMove] has found such a move.
	MovedAt time.Time
	// savedMeta has the backup's records to write to the meta topic. It is nil unless that is lost.
	savedMeta []*kgo.Record
	// began is written to the meta record with them, since that record gets a new timestamp.
	began time.Time
	// newIDs has the topic ids that the commit pins. It is nil until the topics are created.
	newIDs map[string]string
}

// PlanRestore finds out which topics are lost, and changes nothing. savedMeta has a backup's records
// of the meta topic, or is empty if there is no backup. began is when the backup's installation was made.
func (c *Cluster) PlanRestore(ctx context.Context, savedMeta []*kgo.Record, began time.Time) (r *Restoration, err error) {
	err = c.withClient(ctx, func(ctx context.Context, client *kgo.Client) error {
		r = &Restoration{Installation: &Installation{Cluster: c}, began: began}
		found, err := c.takeInventory(ctx, client)
		if err != nil {
			return err
		}
		if err := r.chooseMeta(found, savedMeta); err != nil {
			return err
		}
		return r.findLost(ctx, client, found.metadata.Topics)
	})
	return r, err
}

// chooseMeta takes the meta topic's own records if it has any, and otherwise the backup's.
func (r *Restoration) chooseMeta(found inventory, savedMeta []*kgo.Record) error {
	saved, err := r.parseMeta(savedMeta)
	if err != nil {
		return err
	}
	records := found.metaRecords
	r.meta = found.meta
	if r.meta == nil {
		records = savedMeta
		r.meta = saved
		r.savedMeta = savedMeta
		r.Lost = []string{r.Topics.Meta}
	}
	if r.meta == nil {
		return refusef("%s is missing or empty, and only a backup has its secret; "+
			"give the backup's FILE, or see docs/guides/recover.md for when there is none", r.Topics.Meta)
	}
	if saved != nil && !bytes.Equal(saved.Secret, r.meta.Secret) {
		return refusef("the backup has another secret than %s, so it is of another installation with this name", r.Topics.Meta)
	}
	r.learnCounts(r.meta, records)
	if err := r.requireMatchingConfig(r.meta); err != nil {
		return err
	}
	return r.parseStarts(records)
}

// findLost adds to Lost each topic that is missing or has been replaced.
func (r *Restoration) findLost(ctx context.Context, client *kgo.Client, topics kadm.TopicDetails) error {
	for _, name := range r.Topics.All() {
		switch {
		case name == r.Topics.Meta:
			// chooseMeta has dealt with it.
		case !topics.Has(name):
			r.Lost = append(r.Lost, name)
		case r.meta.replaced(topics[name]):
			if err := r.checkEmpty(ctx, client, topics[name]); err != nil {
				return err
			}
			r.Lost = append(r.Lost, name)
		}
	}
	return nil
}

// checkEmpty refuses a topic that has taken the name of a lost one, unless the restore can use it as
// it is: it must have the right number of partitions, and no records. A changelog must never have
// had any.
func (r *Restoration) checkEmpty(ctx context.Context, client *kgo.Client, topic kadm.TopicDetail) error {
	if len(topic.Partitions) != int(r.Partitions()) {
		return refusef("%s was created again with %d partitions, and must have %d; "+
			"save any records of yours in it, delete it, and run this again", topic.Topic, len(topic.Partitions), r.Partitions())
	}
	isChangelog := topic.Topic == r.Topics.Changelog || topic.Topic == r.Topics.RelayChangelog
	for partition := range r.Partitions() {
		bounds, err := BoundsOf(ctx, client, topic.Topic, partition)
		if err != nil {
			return err
		}
		if bounds.End > bounds.Start || (isChangelog && bounds.End > 0) {
			return refusef("%s is not the topic that the installation had, and has records. "+
				"If an earlier restore made it and was finished, use a backup from after that restore. "+
				"Otherwise save any records of yours in it, delete it, and run this again", topic.Topic)
		}
	}
	return nil
}

// CreateTopics creates the lost topics, and gives the right settings to those that someone else has
// created. When it returns, each of their partitions has a leader.
func (r *Restoration) CreateTopics(ctx context.Context) error {
	return r.withClient(ctx, func(ctx context.Context, client *kgo.Client) error {
		admin := kadm.NewClient(client)
		metadata, err := r.describe(ctx, admin)
		if err != nil {
			return err
		}
		if _, err := r.createMissing(ctx, admin, metadata); err != nil {
			return err
		}
		for _, spec := range r.specs() {
			if !slices.Contains(r.Lost, spec.name) {
				continue
			}
			replicas := metadata.Topics[spec.name].Partitions.NumReplicas()
			if err := r.setUpTopic(ctx, client, spec, replicas); err != nil {
				return fmt.Errorf("set up %s: %w", spec.name, err)
			}
		}
		r.newIDs = r.restoredIDs(metadata.Topics)
		return nil
	})
}

// NewTopicID returns the id that the commit will pin for a topic. Call it after [Restoration.CreateTopics].
func (r *Restoration) NewTopicID(topic string) [16]byte {
	restored := meta{TopicIDs: r.newIDs}
	return restored.pinnedID(topic)
}

// setUpTopic applies a topic's settings. It fails with a retriable error until each partition has
// a leader.
func (r *Restoration) setUpTopic(ctx context.Context, client *kgo.Client, spec topicSpec, replicas int) error {
	if err := r.applySettings(ctx, kadm.NewClient(client), spec, replicas); err != nil {
		return err
	}
	for partition := range spec.partitions {
		if _, err := BoundsOf(ctx, client, spec.name, partition); err != nil {
			return err
		}
	}
	return nil
}

// Commit ends the restore, so that processes can start again. It writes the backup's records to the
// meta topic if that was lost, and pins the topics' new ids.
func (r *Restoration) Commit(ctx context.Context) error {
	return r.withClient(ctx, func(ctx context.Context, client *kgo.Client) error {
		var records []*kgo.Record
		for _, saved := range r.savedMeta {
			records = append(records, &kgo.Record{Topic: r.Topics.Meta, Key: saved.Key, Value: saved.Value})
		}
		if len(records) > 0 {
			// r.meta will not do here, since it has the topic ids of the last replacement.
			var restored meta
			if err := json.Unmarshal(records[0].Value, &restored); err != nil {
				return err
			}
			restored.Began = r.began
			records[0] = r.newMetaRecord(metaKeyPrefix, restored)
		}
		if !maps.Equal(r.newIDs, r.meta.TopicIDs) {
			records = append(records, r.newMetaRecord(replacementKeyPrefix, replacement{Version: metaVersion, TopicIDs: r.newIDs}))
		}
		if err := client.ProduceSync(ctx, records...).FirstErr(); err != nil {
			return fmt.Errorf("write %s: %w", r.Topics.Meta, err)
		}
		return nil
	})
}
