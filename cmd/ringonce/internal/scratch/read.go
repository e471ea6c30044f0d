// Package scratch reads whole topics, for the commands that sort them in a temporary database and compare
// them there. It writes nothing to Kafka.
package scratch

import (
	"context"
	"errors"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/ringonce/ringonce/config"
	"github.com/ringonce/ringonce/internal/kafka"
)

// requestTimeout bounds each request for a partition's offsets.
const requestTimeout = 30 * time.Second

// Reader reads an installation's topics from their starts.
type Reader struct {
	// Cluster knows the destinations' starts.
	Cluster *kafka.Installation
	client  *kgo.Client
	// count is the open partition count when the reader connected.
	count int32
}

// Connect returns a reader for an installation that exists. The caller must close it.
func Connect(ctx context.Context, cfg *config.Config) (*Reader, error) {
	cluster, err := kafka.New(cfg)
	if err != nil {
		return nil, err
	}
	installation, err := cluster.Existing(ctx)
	if err != nil {
		return nil, err
	}
	if err := installation.ReadStarts(ctx); err != nil {
		return nil, err
	}
	client, err := cluster.Client()
	if err != nil {
		return nil, err
	}
	return &Reader{Cluster: installation, client: client, count: installation.Counts().Open.Last()}, nil
}

// Close closes the reader's connections.
func (r *Reader) Close() { r.client.Close() }

// CheckNotGrown returns an error if a growth has opened since the reader connected, because the reader may
// then have missed the new partitions' records. Call it when the work is done.
func (r *Reader) CheckNotGrown(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	counts, err := r.Cluster.ReadCounts(ctx, r.client)
	if err != nil {
		return err
	}
	if counts.Open.Last() != r.count {
		return errors.New("the partitions have grown during the check, so run it again")
	}
	return nil
}

// Topic says what to do with one topic.
type Topic struct {
	Name string
	// Take gets each committed record.
	Take func(*kgo.Record) error
	// Deleted, unless it is nil, is told of each partition whose records before the offset start are
	// gone. oldest is the time of the first record that is left. It is called with the present time
	// before the partition is read, and again at the first record, if there is one.
	Deleted func(partition int32, start int64, oldest time.Time)
}

// Read reads some topics, one after another. After each poll it calls polled, with the number of
// offsets that it has read and the number that there are.
func (r *Reader) Read(ctx context.Context, topics []Topic, polled func(done, total int64) error) error {
	var done, total int64
	for _, topic := range topics {
		for number := range r.Cluster.Partitions() {
			bounds, err := r.bounds(ctx, topic.Name, number)
			if err != nil {
				return err
			}
			total += bounds.End - bounds.Start
		}
	}
	advance := func(offsets int64) error {
		done += offsets
		return polled(done, max(done, total))
	}
	for _, topic := range topics {
		for number := range r.Cluster.Partitions() {
			if err := r.readPartition(ctx, topic, number, advance); err != nil {
				return err
			}
		}
	}
	return nil
}

func (r *Reader) bounds(ctx context.Context, topic string, number int32) (kafka.Bounds, error) {
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	return kafka.BoundsOf(ctx, r.client, topic, number)
}

// readPartition reads up to the high watermark, so it waits for the transactions that are open now.
func (r *Reader) readPartition(ctx context.Context, topic Topic, number int32, advance func(offsets int64) error) error {
	bounds, err := r.bounds(ctx, topic.Name, number)
	if err != nil {
		return err
	}
	// Until a first record shows its time, anything up to now may have been deleted.
	awaitsOldest := bounds.Start > 0 && topic.Deleted != nil
	if awaitsOldest {
		topic.Deleted(number, bounds.Start, time.Now())
	}
	visit := func(records []*kgo.Record, offsets int64) error {
		if awaitsOldest && len(records) > 0 {
			topic.Deleted(number, bounds.Start, records[0].Timestamp)
			awaitsOldest = false
		}
		for _, record := range records {
			if err := topic.Take(record); err != nil {
				return err
			}
		}
		return advance(offsets)
	}
	next, err := r.Cluster.ReadRange(ctx, topic.Name, number, bounds, visit)
	isChangelog := topic.Name == r.Cluster.Topics.Changelog || topic.Name == r.Cluster.Topics.RelayChangelog
	if err != nil || !isChangelog {
		return err
	}
	// Meanwhile compaction may have removed a value in favour of one beyond that end, so read on.
	later, err := r.bounds(ctx, topic.Name, number)
	if err != nil {
		return err
	}
	_, err = r.Cluster.ReadRange(ctx, topic.Name, number, kafka.Bounds{Start: next, End: later.End}, visit)
	return err
}
