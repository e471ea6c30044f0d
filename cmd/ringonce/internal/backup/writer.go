package backup

import (
	"cmp"
	"context"
	"fmt"
	"sync/atomic"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/ringonce/ringonce/internal/kafka"
)

// Writer fills the topics that a [kafka.Restoration] has created.
type Writer struct {
	client *kgo.Client
	reader topicReader
	// failure is the first error of a write. The client's goroutine sets it.
	failure atomic.Pointer[error]
}

// NewWriter returns a writer, which the caller must close.
func NewWriter(cluster *kafka.Cluster) (*Writer, error) {
	client, err := cluster.Client(
		kgo.RecordDeliveryTimeout(requestTimeout),
		kgo.MaxBufferedRecords(100_000),
		kgo.MaxBufferedBytes(4*cluster.MaxRecordBytes()),
	)
	if err != nil {
		return nil, err
	}
	return &Writer{client: client, reader: topicReader{cluster: cluster, client: client}}, nil
}

// Close closes the writer's connections.
func (w *Writer) Close() { w.client.Close() }

// Write sends a record without waiting for it. [Writer.Flush] reports whether all have been stored.
func (w *Writer) Write(ctx context.Context, record *kgo.Record) error {
	w.client.Produce(ctx, record, w.noteFailure)
	if err := w.failure.Load(); err != nil {
		return *err
	}
	return nil
}

func (w *Writer) noteFailure(record *kgo.Record, err error) {
	if err != nil {
		w.failure.CompareAndSwap(nil, new(fmt.Errorf("write to %s: %w", record.Topic, err)))
	}
}

// Flush waits for all writes, and returns the first error that any of them had.
func (w *Writer) Flush(ctx context.Context) error {
	err := w.client.Flush(ctx)
	if failure := w.failure.Load(); failure != nil {
		return *failure
	}
	return err
}

// SkipTo makes an empty partition start at an offset. Kafka has no request for that, so SkipTo fills
// the partition with empty records up to the offset, and deletes them again.
func (w *Writer) SkipTo(ctx context.Context, topic string, partition int32, offset int64) error {
	before, err := w.reader.bounds(ctx, topic, partition)
	if err != nil || before.End >= offset {
		return err
	}
	for range offset - before.End {
		if err := w.Write(ctx, &kgo.Record{Topic: topic, Partition: partition}); err != nil {
			return err
		}
	}
	if err := w.Flush(ctx); err != nil {
		return err
	}
	after, err := w.reader.bounds(ctx, topic, partition)
	if err != nil {
		return err
	}
	if before.Start != before.End || after.End != offset {
		return fmt.Errorf("something else is writing to %s; stop it, save its records, delete the topic, and run this again", topic)
	}
	var upTo kadm.Offsets
	upTo.AddOffset(topic, partition, offset, -1)
	deleted, err := kadm.NewClient(w.client).DeleteRecords(ctx, upTo)
	if err := cmp.Or(err, deleted.Error()); err != nil {
		return fmt.Errorf("delete the records that %s was filled with: %w", topic, err)
	}
	return nil
}
