package kafka

// This file keeps a process's connections and metadata small. Each partition's reader and writer has a
// client of its own, because a broker handles a connection's requests one at a time. Those clients hold
// no topic's metadata: one shared client looks up the leaders for all of them.

import (
	"cmp"
	"context"
	"errors"
	"sync"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
)

// sharedClient is a client that is open for as long as anyone uses it.
type sharedClient struct {
	mu     sync.Mutex
	client *kgo.Client
	users  int
}

// SharedClient returns the client that all this Cluster's readers and writers use for questions which a
// broker answers at once. A slow request on it would hold up every partition's commits. The caller must
// call release, which may be called again, and must not close the client.
func (c *Cluster) SharedClient() (client *kgo.Client, release func(), err error) {
	s := c.shared
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.users == 0 {
		s.client, err = c.Client()
		if err != nil {
			return nil, nil, err
		}
	}
	s.users++
	return s.client, sync.OnceFunc(s.release), nil
}

func (s *sharedClient) release() {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.users--
	if s.users == 0 {
		s.client.Close()
		s.client = nil
	}
}

// partitionClients are the clients of one partition's reader or writer.
type partitionClients struct {
	own, shared   *kgo.Client
	releaseShared func()
}

func (c *Cluster) newPartitionClients(options ...kgo.Opt) (partitionClients, error) {
	shared, release, err := c.SharedClient()
	if err != nil {
		return partitionClients{}, err
	}
	// franz-go opens a connection to refresh its list of brokers. An hour is the longest that it can wait.
	own, err := c.Client(append(options, kgo.MetadataMaxAge(time.Hour))...)
	if err != nil {
		release()
		return partitionClients{}, err
	}
	return partitionClients{own: own, shared: shared, releaseShared: release}, nil
}

func (p partitionClients) close() {
	p.own.Close()
	p.releaseShared()
}

// location is where a partition is.
type location struct {
	// topicID is zero until a lookup gives an id, and must then stay the same. Some brokers give none.
	topicID kadm.TopicID
	leader  int32
	// epoch is the leader's epoch, or NoEpoch.
	epoch int32
}

// describeTopic returns a topic's metadata, which may be a quarter of a second old.
//
// The client asks the brokers in turn. At one that is silent, the lookups of all partitions queue up, and
// time out one after the other. So a lookup gives up early, and its caller's next try asks another broker.
func (p partitionClients) describeTopic(ctx context.Context, topic string) (kadm.Metadata, error) {
	ctx, cancel := context.WithTimeout(ctx, dialTimeout)
	defer cancel()
	metadata, err := kadm.NewClient(p.shared).Metadata(ctx, topic)
	if refused, ok := errors.AsType[*kadm.AuthError](err); ok {
		return metadata, refused.Err
	}
	return metadata, err
}

// updated returns a partition's location in its topic's metadata. It fails if the topic's id has changed.
func (l location) updated(topic kadm.TopicDetail, partition int32) (location, error) {
	detail, exists := topic.Partitions[partition]
	if err := errors.Join(topic.Err, detail.Err); err != nil {
		return l, err
	}
	if !exists {
		return l, kerr.UnknownTopicOrPartition
	}
	id := cmp.Or(l.topicID, topic.ID)
	if topic.ID != (kadm.TopicID{}) && topic.ID != id {
		return l, errTopicReplaced
	}
	return location{topicID: id, leader: detail.Leader, epoch: detail.LeaderEpoch}, nil
}
