package kafka

import (
	"context"
	"crypto/rand"
	"encoding/json"
	"strings"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"
)

// The meta topic has four kinds of record, all in JSON: meta, replacement, destinationStart and growth.
const (
	metaVersion = 1

	metaKeyPrefix        = "installation-"
	replacementKeyPrefix = "topics-"
)

// meta is what must never change about an installation. Only the first record of the meta topic
// counts, so processes that start together agree on one secret.
type meta struct {
	Version int `json:"version"`
	// Secret is the HMAC key from which every idempotency key is derived.
	Secret []byte `json:"secret"`
	// Partitions and BucketMicros are kafka.partitions and dedup.bucket as they were at first.
	Partitions   int   `json:"partitions"`
	BucketMicros int64 `json:"bucket_micros"`
	// TopicIDs pins the topics whose offsets the state depends on. It maps each one's name to its
	// id in hexadecimal, which may not be a real one: see topicid.go. Only a restore changes these ids,
	// with a replacement.
	TopicIDs map[string]string `json:"topic_ids"`
	// Began is when the installation was made. Only a record that a restore has written has this
	// field. For any other, parseMeta takes the record's own timestamp.
	Began time.Time `json:"began,omitzero"`

	// counts is Partitions, and the counts of the growth records that follow the meta record.
	counts Counts
}

// replacement is the record that a restore adds once it has created pinned topics again. The ids in
// the last replacement take the place of those in the meta record.
type replacement struct {
	Version  int               `json:"version"`
	TopicIDs map[string]string `json:"topic_ids"`
}

func (m *meta) bucket() time.Duration { return time.Duration(m.BucketMicros) * time.Microsecond }

// newMetaRecord encodes one of the four kinds of record. Each record gets a key of its own. With a
// shared key, compaction would keep only the last record, and mostly it is the first that counts.
func (c *Cluster) newMetaRecord(keyPrefix string, content any) *kgo.Record {
	value, _ := json.Marshal(content) // these types hold only text, numbers and a time
	return &kgo.Record{Topic: c.Topics.Meta, Key: []byte(keyPrefix + rand.Text()), Value: value}
}

// inventory is what Kafka has of an installation at one moment.
type inventory struct {
	// metadata has only the topics that exist.
	metadata kadm.Metadata
	// metaRecords is the whole meta topic.
	metaRecords []*kgo.Record
	// meta is nil if the meta topic is missing or empty.
	meta *meta
}

// takeInventory describes the topics, and reads the meta topic if there is one.
func (c *Cluster) takeInventory(ctx context.Context, client *kgo.Client) (inventory, error) {
	metadata, err := c.describe(ctx, kadm.NewClient(client))
	if err != nil {
		return inventory{}, err
	}
	if !metadata.Topics.Has(c.Topics.Meta) {
		return inventory{metadata: metadata}, nil
	}
	records, err := c.readMetaRecords(ctx, client)
	if err != nil {
		return inventory{}, err
	}
	m, err := c.parseMeta(records)
	if err != nil {
		return inventory{}, err
	}
	c.learnCounts(m, records)
	return inventory{metadata: metadata, metaRecords: records, meta: m}, nil
}

// readMetaRecords reads the whole meta topic, which must exist.
func (c *Cluster) readMetaRecords(ctx context.Context, client *kgo.Client) ([]*kgo.Record, error) {
	bounds, err := BoundsOf(ctx, client, c.Topics.Meta, 0)
	if err != nil {
		return nil, err
	}
	if bounds.Start > 0 {
		return nil, refusef("%s has lost its first record, which holds the secret of every key; "+
			"delete the topic, and run `ringonce topics restore FILE` with a backup", c.Topics.Meta)
	}
	var all []*kgo.Record
	_, err = c.ReadRange(ctx, c.Topics.Meta, 0, bounds, func(records []*kgo.Record, _ int64) error {
		all = append(all, records...)
		return nil
	})
	return all, err
}

// parseMeta takes all the records of a meta topic, and returns its meta record with the latest topic
// ids and partition counts. It returns nil if there are no records.
func (c *Cluster) parseMeta(records []*kgo.Record) (*meta, error) {
	if len(records) == 0 {
		return nil, nil
	}
	var m meta
	err := json.Unmarshal(records[0].Value, &m)
	if err == nil && m.Version > metaVersion {
		return nil, refusef("%s has format version %d and this release reads version %d; run a later release",
			c.Topics.Meta, m.Version, metaVersion)
	}
	if err != nil || m.Version != metaVersion || len(m.Secret) == 0 || m.BucketMicros <= 0 {
		return nil, refusef("%s was not written by ringonce; choose another `name`", c.Topics.Meta)
	}
	if m.Began.IsZero() {
		m.Began = LogTime(records[0])
	}
	for _, record := range records {
		if !strings.HasPrefix(string(record.Key), replacementKeyPrefix) {
			continue
		}
		var r replacement
		if err := json.Unmarshal(record.Value, &r); err != nil || r.Version != metaVersion {
			return nil, c.unreadableMeta(record)
		}
		m.TopicIDs = r.TopicIDs
	}
	m.counts, err = c.parseCounts(int32(m.Partitions), records)
	if err != nil {
		return nil, err
	}
	return &m, nil
}

func (c *Cluster) unreadableMeta(record *kgo.Record) error {
	return refusef("this release can't read offset %d of %s; run the release that wrote it, or a later one",
		record.Offset, c.Topics.Meta)
}
