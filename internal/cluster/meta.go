package cluster

import (
	"cmp"
	"context"
	"crypto/rand"
	"encoding/hex"
	"encoding/json"
	"fmt"
	"sync/atomic"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/ringonce/ringonce/internal/event"
)

const metaVersion = 1

// meta is what must never change about an installation. The first record of the
// meta topic counts, so processes that start together agree on one.
type meta struct {
	Version      int    `json:"version"`
	Secret       []byte `json:"secret"`
	Partitions   int    `json:"partitions"`
	BucketMicros int64  `json:"bucket_micros"`
	// TopicIDs are of the topics whose offsets the state depends on, by name, in hexadecimal.
	TopicIDs map[string]string `json:"topic_ids"`
}

// replaced reports whether a topic has been deleted and created again.
func (m *meta) replaced(topic kadm.TopicDetail) bool {
	id, pinned := m.TopicIDs[topic.Topic]
	return pinned && id != hex.EncodeToString(topic.ID[:])
}

func (m *meta) bucket() time.Duration { return time.Duration(m.BucketMicros) * time.Microsecond }

// Installation is a cluster whose topics exist and have passed [Cluster.Check].
type Installation struct {
	*Cluster
	// TransactionsV2 says that the brokers add partitions to a transaction themselves.
	TransactionsV2 bool
	// DescribesTransactions says that they tell which transactions are open, and how the last one ended.
	DescribesTransactions bool
	meta                  *meta
	starts                atomic.Pointer[map[string][]int64] // by destination, once awaited
}

// NewKeyer returns a Keyer with the installation's secret.
func (in *Installation) NewKeyer() *event.Keyer {
	return event.NewKeyer(in.meta.Secret, in.meta.bucket())
}

// Secret is for a gateway's spool, which must derive keys while Kafka is away.
func (in *Installation) Secret() []byte { return in.meta.Secret }

// Replaced reports whether a topic is another than the installation was made with.
func (in *Installation) Replaced(topic kadm.TopicDetail) bool { return in.meta.replaced(topic) }

// TopicID is that of the input or the changelog of a role, when the installation was made.
func (in *Installation) TopicID(topic string) (id [16]byte) {
	raw, _ := hex.DecodeString(in.meta.TopicIDs[topic]) // with any other text the topic counts as replaced
	copy(id[:], raw)
	return id
}

// readMeta returns nil if the topic is empty.
func (c *Cluster) readMeta(ctx context.Context, client *kgo.Client) (*meta, error) {
	bounds, err := BoundsOf(ctx, client, c.Topics.Meta, 0)
	if err != nil || bounds.End == 0 {
		return nil, err
	}
	if bounds.Start > 0 {
		return nil, refusef("%s has lost its first record, which holds the secret of every key; restore the topic from a backup", c.Topics.Meta)
	}
	reader, err := c.NewReader(c.Topics.Meta, 0, 0)
	if err != nil {
		return nil, err
	}
	defer reader.Close()
	records, err := reader.Poll(ctx)
	if err != nil || len(records) == 0 {
		return nil, fmt.Errorf("read %s: %w", c.Topics.Meta, cmp.Or(err, ctx.Err()))
	}
	var m meta
	switch err := json.Unmarshal(records[0].Value, &m); {
	case err == nil && m.Version > metaVersion:
		return nil, refusef("%s has format version %d and this release reads version %d; run a later release", c.Topics.Meta, m.Version, metaVersion)
	case err != nil || m.Version != metaVersion || len(m.Secret) == 0 || m.BucketMicros <= 0:
		return nil, refusef("%s was not written by ringonce; choose another `name`", c.Topics.Meta)
	}
	return &m, nil
}

func (c *Cluster) proposeMeta(ctx context.Context, client *kgo.Client, topics kadm.TopicDetails) error {
	proposal := meta{
		Version: metaVersion, Secret: make([]byte, 32),
		Partitions: c.cfg.Kafka.Partitions, BucketMicros: c.cfg.Dedup.Bucket.Microseconds(), TopicIDs: map[string]string{},
	}
	for _, name := range []string{c.Topics.Events, c.Topics.Changelog, c.Topics.Outbox, c.Topics.RelayChangelog} {
		id := topics[name].ID
		proposal.TopicIDs[name] = hex.EncodeToString(id[:])
	}
	rand.Read(proposal.Secret)
	value, err := json.Marshal(proposal) //nolint:gosec // this private topic is where the secret is kept
	if err != nil {
		return err
	}
	// A key of its own, or compaction would keep the last proposal, not the first.
	record := &kgo.Record{Topic: c.Topics.Meta, Key: []byte("installation-" + rand.Text()), Value: value}
	if err := client.ProduceSync(ctx, record).FirstErr(); err != nil {
		return fmt.Errorf("write %s: %w", c.Topics.Meta, err)
	}
	return nil
}

// hasState reports whether a processor has ever run here.
func (c *Cluster) hasState(ctx context.Context, admin *kadm.Client, metadata kadm.Metadata) (bool, error) {
	if !metadata.Topics.Has(c.Topics.Changelog) {
		return false, nil
	}
	ends, err := admin.ListEndOffsets(ctx, c.Topics.Changelog)
	if err = cmp.Or(err, ends.Error()); err != nil {
		return false, fmt.Errorf("list the offsets of %s: %w", c.Topics.Changelog, err)
	}
	written := false
	ends.Each(func(end kadm.ListedOffset) { written = written || end.Offset > 0 })
	return written, nil
}
