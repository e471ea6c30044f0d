package kafka

import (
	"context"
	"crypto/rand"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/ringonce/ringonce/config"
	"github.com/ringonce/ringonce/internal/base/memory"
	"github.com/ringonce/ringonce/internal/kafka/devbroker"
)

const testTopic = "read"

func newTopic(t *testing.T, partitions int32, options ...kgo.Opt) (*Cluster, *kgo.Client) {
	t.Helper()
	broker, err := devbroker.Start(t.TempDir(), 0)
	require.NoError(t, err)
	t.Cleanup(func() { assert.NoError(t, broker.Close()) })
	cfg, err := config.Parse("test", fmt.Appendf(nil, "kafka: {brokers: [%q], partitions: 1000}", broker.Address()))
	require.NoError(t, err)
	c, err := New(cfg)
	require.NoError(t, err)
	client, err := c.Client(options...)
	require.NoError(t, err)
	t.Cleanup(client.Close)
	_, err = kadm.NewClient(client).CreateTopic(t.Context(), partitions, 1, nil, testTopic)
	require.NoError(t, err)
	return c, client
}

func TestAReaderGivesWhatWasCommittedWhereverItsPollsEnd(t *testing.T) {
	c, client := newTopic(t, 1, kgo.TransactionalID("writer"))
	var want []string
	for i := range 40 {
		require.NoError(t, client.BeginTransaction())
		commits := i%3 != 0
		for j := range 1 + i%4 {
			// Random bytes don't compress, so both a fetch and a poll end within transactions.
			record := &kgo.Record{Topic: testTopic, Key: fmt.Append(nil, i, j), Value: make([]byte, 1+i*j*200)}
			rand.Read(record.Value)
			require.NoError(t, client.ProduceSync(t.Context(), record).FirstErr())
			if commits {
				want = append(want, string(record.Key))
			}
		}
		require.NoError(t, client.EndTransaction(t.Context(), kgo.TransactionEndTry(commits)))
	}
	end, err := EndOf(t.Context(), client, testTopic, 0)
	require.NoError(t, err)
	for _, pollBytes := range []int64{1, 20 << 10, 0} {
		reader, err := c.NewPacedReader(testTopic, 0, At(0), Pace{PollBytes: pollBytes})
		require.NoError(t, err)
		var got []string
		for next := int64(0); next < end; {
			records, err := reader.Poll(t.Context())
			require.NoError(t, err)
			for _, record := range records {
				next = record.Offset + 1
				if !record.Attrs.IsControl() {
					got = append(got, string(record.Key))
				}
			}
		}
		reader.Close()
		assert.Equal(t, want, got, pollBytes)
	}

	beyond, err := c.NewReader(testTopic, 0, end+1)
	require.NoError(t, err)
	defer beyond.Close()
	_, err = beyond.Poll(t.Context())
	require.ErrorIs(t, err, kerr.OffsetOutOfRange)
}

func TestReadersWaitForTheMemoryBudgetAndGiveItBack(t *testing.T) {
	const partitions = pollsAtOnce + 1
	c, client := newTopic(t, partitions)
	c.decoded.stalledAfter = time.Hour
	var readers []*Reader
	for partition := range int32(partitions) {
		record := &kgo.Record{Topic: testTopic, Partition: partition, Value: []byte(strings.Repeat("x", maxPollBytes))}
		require.NoError(t, client.ProduceSync(t.Context(), record).FirstErr())
		reader, err := c.NewReader(testTopic, partition, 0)
		require.NoError(t, err)
		readers = append(readers, reader)
	}
	poll := func(reader *Reader, within time.Duration) int {
		ctx, cancel := context.WithTimeout(t.Context(), within)
		defer cancel()
		records, err := reader.Poll(ctx)
		require.NoError(t, err)
		return len(records)
	}
	for _, reader := range readers[:pollsAtOnce] {
		require.Equal(t, 1, poll(reader, time.Minute))
	}
	assert.Zero(t, poll(readers[pollsAtOnce], 200*time.Millisecond))
	assert.Zero(t, poll(readers[0], 0), "this poll gives back the budget of the one before")
	assert.Equal(t, 1, poll(readers[pollsAtOnce], time.Minute))
	for _, reader := range readers {
		reader.Close()
	}
	assert.True(t, c.decoded.free.TryAcquire(memory.Default.Decoded()))
}

func TestStalledReadersKeepTheBudgetFromNoOtherAndMakePollsSmaller(t *testing.T) {
	const partitions = pollsAtOnce + 3
	c, client := newTopic(t, partitions, kgo.ProducerLinger(0))
	c.counts.learn(countsOf(partitions), 1) // which makes each fetch as large as it can be
	var readers []*Reader
	for partition := range int32(partitions) {
		for range 40 {
			record := &kgo.Record{Topic: testTopic, Partition: partition, Value: make([]byte, maxPollBytes/32)}
			rand.Read(record.Value[:decodeStepBytes/8]) // The rest compresses, so one fetch fills a poll.
			require.NoError(t, client.ProduceSync(t.Context(), record).FirstErr())
		}
		reader, err := c.NewReader(testTopic, partition, 0)
		require.NoError(t, err)
		readers = append(readers, reader)
	}
	ctx, cancel := context.WithTimeout(t.Context(), 30*time.Second)
	defer cancel()
	var counts []int
	for _, reader := range readers { // No reader polls again, so each is stalled with its records.
		records, err := reader.Poll(ctx)
		require.NoError(t, err)
		require.NotEmpty(t, records)
		counts = append(counts, len(records))
	}
	assert.Less(t, counts[partitions-1], counts[0]/2)

	for _, reader := range readers {
		reader.Close()
	}
	assert.Zero(t, c.decoded.stalled.Load())
	assert.True(t, c.decoded.free.TryAcquire(memory.Default.Decoded()))
}
