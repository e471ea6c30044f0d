package cluster

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"
)

// fetchBytes bounds what a reader buffers: one fetch in use, and the next. It
// counts compressed bytes, and callbacks shrink tenfold.
const fetchBytes = 256 << 10

// Reader reads one partition's committed records, and its transaction markers,
// so that its user can tell how far it has come.
type Reader struct {
	client *kgo.Client
	unread []*kgo.Record
}

// NewReader starts at an offset. One that is outside the log is an error from
// Poll, never a silent jump.
func (c *Cluster) NewReader(topic string, partition int32, offset int64, options ...kgo.Opt) (*Reader, error) {
	client, err := c.Client(append([]kgo.Opt{
		kgo.ConsumePartitions(map[string]map[int32]kgo.Offset{topic: {partition: kgo.NewOffset().At(offset)}}),
		kgo.ConsumeResetOffset(kgo.NoResetOffset()),
		kgo.KeepControlRecords(),
		kgo.FetchMaxPartitionBytes(fetchBytes),
		// A session gains nothing for one partition, and a broker has few to give.
		kgo.DisableFetchSessions(),
	}, options...)...)
	if err != nil {
		return nil, err
	}
	return &Reader{client: client}, nil
}

// Poll waits for records, and returns none if ctx ends first.
func (r *Reader) Poll(ctx context.Context) ([]*kgo.Record, error) {
	if records := r.unread; len(records) > 0 {
		r.unread = nil
		return records, nil
	}
	return recordsOf(r.client.PollFetches(ctx))
}

// Buffered returns the records that have been fetched already.
func (r *Reader) Buffered() ([]*kgo.Record, error) {
	return r.Poll(nil) //nolint:staticcheck // nil is how franz-go is told not to wait
}

// Unread takes back the last records of a poll, for the next one to return.
func (r *Reader) Unread(records []*kgo.Record) { r.unread = records }

func recordsOf(fetches kgo.Fetches) ([]*kgo.Record, error) {
	for _, failure := range fetches.Errors() {
		if !errors.Is(failure.Err, context.Canceled) && !errors.Is(failure.Err, context.DeadlineExceeded) {
			return nil, fmt.Errorf("fetch from %s: %w", failure.Topic, failure.Err)
		}
	}
	return fetches.Records(), nil
}

// Close drops the reader's connections.
func (r *Reader) Close() { r.client.Close() }

// silence is how long a range may give nothing. It outlasts any transaction that is not hanging.
const silence = 30 * time.Second

// ReadRange visits a partition's committed records, a fetch at a time, with how many offsets that has spanned.
// It waits for the transactions that are open in the range, may go a little beyond it, and returns the offset that follows.
func (c *Cluster) ReadRange(ctx context.Context, topic string, partition int32, offsets Bounds, visit func(records []*kgo.Record, offsets int64) error) (next int64, err error) {
	if next = offsets.Start; next >= offsets.End {
		return next, nil
	}
	reader, err := c.NewReader(topic, partition, next)
	if err != nil {
		return next, err
	}
	defer reader.Close()
	for next < offsets.End && err == nil {
		pollCtx, cancel := context.WithTimeout(ctx, silence)
		records, pollErr := reader.Poll(pollCtx)
		if cancel(); pollErr != nil || len(records) == 0 {
			return next, cmp.Or(pollErr, ctx.Err(),
				fmt.Errorf(`partition %d of %s gives nothing from offset %d on; if Kafka is there, see "Hanging transactions" in docs/operating.md`, partition, topic, next))
		}
		before := next
		next = records[len(records)-1].Offset + 1
		err = visit(slices.DeleteFunc(records, func(record *kgo.Record) bool { return record.Attrs.IsControl() }), next-before)
	}
	return next, err
}

// Bounds are the offsets that a partition's log spans.
type Bounds struct {
	Start int64
	// End is the high watermark, which counts records of open transactions.
	End int64
}

// BoundsOf asks the partition's leader.
func BoundsOf(ctx context.Context, client *kgo.Client, topic string, partition int32) (Bounds, error) {
	const earliest = -2
	start, err := listOffset(ctx, client, topic, partition, earliest)
	if err != nil {
		return Bounds{}, err
	}
	end, err := EndOf(ctx, client, topic, partition)
	return Bounds{start, end}, err
}

// EndOf asks the partition's leader for its high watermark.
func EndOf(ctx context.Context, client *kgo.Client, topic string, partition int32) (int64, error) {
	const latest = -1
	return listOffset(ctx, client, topic, partition, latest)
}

// OffsetAt is the first offset written at the given time or later, or else the end.
func OffsetAt(ctx context.Context, client *kgo.Client, topic string, partition int32, at time.Time) (int64, error) {
	end, err := EndOf(ctx, client, topic, partition) // first, or a record that comes in between would be passed over
	if err != nil {
		return 0, err
	}
	offset, err := listOffset(ctx, client, topic, partition, max(0, at.UnixMilli()))
	if offset < 0 {
		offset = end
	}
	return offset, err
}

func listOffset(ctx context.Context, client *kgo.Client, topic string, partition int32, which int64) (int64, error) {
	wanted := kmsg.NewListOffsetsRequestTopicPartition()
	wanted.Partition, wanted.Timestamp = partition, which
	request := kmsg.NewPtrListOffsetsRequest()
	request.Topics = []kmsg.ListOffsetsRequestTopic{{Topic: topic, Partitions: []kmsg.ListOffsetsRequestTopicPartition{wanted}}}
	response, err := request.RequestWith(ctx, client)
	if err == nil {
		err = kerr.UnknownTopicOrPartition
		for _, t := range response.Topics {
			for _, p := range t.Partitions {
				if err = kerr.ErrorForCode(p.ErrorCode); err == nil {
					return p.Offset, nil
				}
			}
		}
	}
	return 0, fmt.Errorf("list the offsets of %s: %w", topic, err)
}
