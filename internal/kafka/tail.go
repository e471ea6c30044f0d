package kafka

import (
	"context"
	"errors"
	"fmt"
	"sync"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/ringonce/ringonce/internal/base/timeutil"
)

// Tail reads the committed records of all of a topic's partitions, without a consumer group. It reads
// a partition that is added later from its start.
type Tail struct {
	client *kgo.Client
	// stopWatching ends the search for added partitions, and watching waits for that.
	stopWatching context.CancelFunc
	watching     sync.WaitGroup
	// unreachedEnds has the offset at which each partition ended when the tail was opened. A
	// partition is removed once it has been read that far.
	unreachedEnds map[int32]int64
}

// NewTail opens a tail at the topic's start if fromStart is set, and otherwise at its present end.
func (c *Cluster) NewTail(ctx context.Context, topic string, fromStart bool) (*Tail, error) {
	var starts, ends kadm.ListedOffsets
	err := c.withClient(ctx, func(ctx context.Context, client *kgo.Client) (err error) {
		starts, ends, err = listCommittedRanges(ctx, kadm.NewClient(client), topic)
		if errors.Is(err, kerr.UnknownTopicOrPartition) {
			return refusef("%s does not exist; check `name` and kafka.brokers, or run `ringonce topics create`", topic)
		}
		return err
	})
	if err != nil {
		return nil, err
	}
	t := &Tail{unreachedEnds: map[int32]int64{}}
	from := map[int32]kgo.Offset{}
	for partition, end := range ends[topic] {
		from[partition] = kgo.NewOffset().At(end.Offset)
		if start := starts[topic][partition].Offset; fromStart && start < end.Offset {
			from[partition] = kgo.NewOffset().At(start)
			t.unreachedEnds[partition] = end.Offset
		}
	}
	t.client, err = c.Client(
		kgo.ConsumePartitions(map[string]map[int32]kgo.Offset{topic: from}),
		// A partition's last record is usually a transaction marker, and AtEnd must see it.
		kgo.KeepControlRecords(),
	)
	if err != nil {
		return nil, err
	}
	watchCtx, stop := context.WithCancel(context.WithoutCancel(ctx))
	t.stopWatching = stop
	t.watching.Go(func() { t.addNewPartitions(watchCtx, topic, len(from)) })
	return t, nil
}

// addNewPartitions runs until ctx ends. count is how many partitions the tail reads so far.
func (t *Tail) addNewPartitions(ctx context.Context, topic string, count int) {
	for timeutil.Sleep(ctx, historyPollInterval) {
		// After a failure the list is empty, and the next poll tries again.
		topics, _ := kadm.NewClient(t.client).ListTopics(ctx, topic)
		for ; count < len(topics[topic].Partitions); count++ {
			added := map[int32]kgo.Offset{int32(count): kgo.NewOffset().AtStart()}
			t.client.AddConsumePartitions(map[string]map[int32]kgo.Offset{topic: added})
		}
	}
}

// listCommittedRanges returns each partition's first offset and its last stable offset.
func listCommittedRanges(ctx context.Context, admin *kadm.Client, topic string) (starts, ends kadm.ListedOffsets, err error) {
	starts, err = admin.ListStartOffsets(ctx, topic)
	if err = errors.Join(err, starts.Error()); err != nil {
		return nil, nil, err
	}
	ends, err = admin.ListCommittedOffsets(ctx, topic)
	return starts, ends, errors.Join(err, ends.Error())
}

// Next waits for more records. It returns none if only transaction markers were fetched, and ctx's
// error if ctx ends first.
func (t *Tail) Next(ctx context.Context) ([]*kgo.Record, error) {
	fetches := t.client.PollFetches(ctx)
	for _, failure := range fetches.Errors() {
		if !errors.Is(failure.Err, ctx.Err()) {
			return nil, fmt.Errorf("fetch from %s: %w", failure.Topic, failure.Err)
		}
	}
	fetched := fetches.Records()
	if len(fetched) == 0 {
		return nil, ctx.Err()
	}
	var records []*kgo.Record
	for _, record := range fetched {
		if record.Offset+1 >= t.unreachedEnds[record.Partition] {
			delete(t.unreachedEnds, record.Partition)
		}
		if !record.Attrs.IsControl() {
			records = append(records, record)
		}
	}
	return records, nil
}

// AtEnd reports whether all that was committed when the tail was opened has been read.
func (t *Tail) AtEnd() bool { return len(t.unreachedEnds) == 0 }

// Close drops the tail's connections.
func (t *Tail) Close() {
	t.stopWatching()
	t.watching.Wait()
	t.client.Close()
}
