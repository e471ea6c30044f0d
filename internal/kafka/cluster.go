// Package kafka is ringonce's access to Kafka: connecting, creating and checking the topics, reading and
// writing partitions, and finding the members of each role's consumer group.
//
// A [Cluster] is only the configuration of a connection. An [Installation] is a cluster on which
// the topics and the meta record have been found. The meta record holds the secret from which every
// key is derived.
//
// An installation exists once its meta record is written, which happens after its topics are
// created. So a crash during the first start leaves something that the next start completes. A
// topic that is missing later is an error, and only a [Restoration] creates it again.
package kafka

import (
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/ringonce/ringonce/config"
	"github.com/ringonce/ringonce/internal/base/memory"
	"github.com/ringonce/ringonce/internal/partitioning"
)

// dialTimeout bounds the opening of a connection, with its TLS handshake.
const dialTimeout = 5 * time.Second

// Cluster makes Kafka clients for one installation. It holds connections only while it has readers or
// writers, and is safe for concurrent use.
type Cluster struct {
	Topics Topics
	cfg    *config.Config
	// clientOptions are given to every client.
	clientOptions []kgo.Opt
	// decoded is shared by all the readers that this Cluster makes.
	decoded *decodeBudget
	// failures is written by all those readers.
	failures *fetchFailures
	counts   *knownCounts
	shared   *sharedClient
}

// New returns the Cluster that a configuration describes. It reads kafka.tls.ca_file, but does not
// connect.
func New(cfg *config.Config) (*Cluster, error) {
	c := &Cluster{Topics: topicsOf(cfg.Name), cfg: cfg, decoded: newDecodeBudget(memory.Budget(cfg.Memory))}
	c.failures = newFetchFailures()
	c.shared = &sharedClient{}
	configured := countsOf(int32(cfg.Kafka.Partitions))
	c.counts = &knownCounts{}
	c.counts.latest.Store(&configured)
	c.clientOptions = []kgo.Opt{
		kgo.SeedBrokers(cfg.Kafka.Brokers...),
		kgo.ClientID(cfg.Name),
		kgo.DisableClientMetrics(),
		kgo.DialTimeout(dialTimeout),
		// With the defaults of the next two options, each can take up to five seconds to notice
		// that a broker is back.
		kgo.MetadataMinAge(250 * time.Millisecond),
		kgo.RetryBackoffFn(backoff),
		kgo.FetchIsolationLevel(kgo.ReadCommitted()),
		kgo.RecordPartitioner(kgo.ManualPartitioner()),
		kgo.ProducerBatchMaxBytes(int32(c.MaxRecordBytes())),
	}
	if cfg.Kafka.TLS != nil {
		settings, err := tlsConfig(cfg.Kafka.TLS)
		if err != nil {
			return nil, fmt.Errorf("set up TLS to Kafka: %w", err)
		}
		c.clientOptions = append(c.clientOptions, kgo.DialTLSConfig(settings))
	}
	if cfg.Kafka.SASL != nil {
		c.clientOptions = append(c.clientOptions, kgo.SASL(saslMechanism(cfg)))
	}
	return c, nil
}

// backoff is how long to wait after a request has failed so many times.
func backoff(tries int) time.Duration {
	return min(time.Duration(tries)*50*time.Millisecond, 500*time.Millisecond)
}

// Client returns a client that reads committed records, and produces to the
// partition that each record names.
func (c *Cluster) Client(options ...kgo.Opt) (*kgo.Client, error) {
	client, err := kgo.NewClient(slices.Concat(c.clientOptions, options)...)
	if err != nil {
		return nil, fmt.Errorf("create a Kafka client: %w", err)
	}
	return client, nil
}

// Name is the installation's name, which starts the names of its topics and groups.
func (c *Cluster) Name() string { return c.cfg.Name }

// Partitions is the partition count of every topic but the meta topic. It can grow at any time.
func (c *Cluster) Partitions() int32 { return c.Counts().All.Last() }

// PartitionOf returns the partition to which a writer sends a key: its home under the last open count.
// After a growth, the key's state may be on an ancestor of that partition.
func (c *Cluster) PartitionOf(key []byte) int32 { return HomeOf(key, c.Counts().Open.Last()) }

// HomeOf returns a key's partition among so many. It hashes with murmur2, as Kafka's Java client does,
// so that users' own producers choose the same partition.
func HomeOf(key []byte, count int32) int32 {
	record := keyRecords.Get().(*kgo.Record)
	defer keyRecords.Put(record)
	record.Key = append(record.Key[:0], key...)
	return int32(murmur2.Partition(record, int(count)))
}

// PathOf returns the partitions on which a key's state may be, oldest first.
func PathOf(key []byte, history partitioning.History) []int32 {
	return history.Path(HomeOf(key, history.Last()))
}

// ToEvents addresses a record to its key's partition of the events topic, and returns the record.
func (c *Cluster) ToEvents(record *kgo.Record) *kgo.Record {
	record.Topic = c.Topics.Events
	record.Partition = c.PartitionOf(record.Key)
	return record
}

// keyRecords spares HomeOf an allocation: franz-go hashes a key only as part of a record.
var keyRecords = sync.Pool{New: func() any { return &kgo.Record{Key: []byte{}} }}

// murmur2 can be shared between goroutines, because it changes no state for a record that has a key.
var murmur2 = kgo.StickyKeyPartitioner(nil).ForTopic("")
