package ingest

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/ringonce/ringonce/internal/base/memory"
	"github.com/ringonce/ringonce/internal/kafka"
)

const (
	// answerWithin is how long a request waits to be stored before it gets a 503. It is half of
	// the read timeout that Twilio advises.
	answerWithin = 1500 * time.Millisecond
	// keepTryingFor is how long the Kafka client retries a record, even after its request has had a
	// 503. By default Twilio does not retry a 503, and a record that is stored after all does no harm.
	keepTryingFor = 30 * time.Second
	// bufferedRecordBytes is about the memory that a typical record takes in the client's buffer.
	bufferedRecordBytes = 2 << 10
)

var errNoAnswer = errors.New("no answer from Kafka in time")

// publisher produces records to the events topic. It is safe for concurrent use.
type publisher struct {
	cluster *kafka.Cluster
	client  *kgo.Client
}

func newPublisher(ctx context.Context, installation *kafka.Installation, budget memory.Budget) (*publisher, error) {
	client, err := installation.Client(
		installation.PartitionByKey(),
		kgo.RequiredAcks(kgo.AllISRAcks()),
		kgo.ProducerLinger(0), // records that arrive during a produce request share the next batch
		// When the buffer is full, a record fails at once instead of waiting.
		kgo.MaxBufferedBytes(max(int(budget.Unstored()), installation.MaxRecordBytes())),
		kgo.MaxBufferedRecords(int(budget.Unstored()/bufferedRecordBytes)),
		kgo.RecordDeliveryTimeout(keepTryingFor),
		kgo.AllowIdempotentProduceCancellation(),
		// A connection that has gone silent is dropped after the sum of these two timeouts.
		kgo.ProduceRequestTimeout(3*time.Second),
		kgo.RequestTimeoutOverhead(2*time.Second),
	)
	if err != nil {
		return nil, err
	}
	// Get the producer id ahead of time, so that the first webhook does not wait for it. If this
	// fails, the client asks again with the first record.
	warmUp, cancel := context.WithTimeout(ctx, answerWithin)
	defer cancel()
	_, _, _ = client.ProducerID(warmUp)
	return &publisher{cluster: installation.Cluster, client: client}, nil
}

// publishEach produces the records, and returns an error or nil for each. When ctx ends, it stops
// waiting and gives errNoAnswer for the remaining records, which may yet be stored.
func (p *publisher) publishEach(ctx context.Context, records []*kgo.Record) []error {
	type answer struct {
		index int
		err   error
	}
	answers := make(chan answer, len(records))
	for i, record := range records {
		// The client owns a record until Kafka answers, which may be after we return. So send a copy.
		sent := &kgo.Record{Topic: p.cluster.Topics.Events, Key: record.Key, Value: record.Value, Headers: record.Headers}
		// The record does not get ctx, because cancelling one record would fail its whole batch.
		p.client.TryProduce(context.Background(), sent, func(_ *kgo.Record, err error) {
			answers <- answer{index: i, err: err}
		})
	}
	errs := slices.Repeat([]error{errNoAnswer}, len(records))
	for range records {
		select {
		case got := <-answers:
			errs[got.index] = got.err
		case <-ctx.Done():
			return errs
		}
	}
	return errs
}

// publishBy returns nil if Kafka has acknowledged all the records by the deadline, and otherwise the
// first record's error that is not nil. p is nil while the gateway is not connected.
func (p *publisher) publishBy(deadline time.Time, records []*kgo.Record) error {
	if p == nil {
		return errNotConnected
	}
	ctx, cancel := context.WithDeadline(context.Background(), deadline)
	defer cancel()
	return cmp.Or(p.publishEach(ctx, records)...)
}

// ping checks that a broker answers within the time that a request would wait.
func (p *publisher) ping(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, answerWithin)
	defer cancel()
	return p.client.Ping(ctx)
}
