package kafka

import (
	"context"
	"crypto/rand"
	"fmt"
	"math"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"
)

// testWriter is a writer with its producer's id.
type testWriter struct {
	*TransactionWriter
	t  *testing.T
	id ProducerID
}

func newTestWriter(t *testing.T, c *Cluster, transactionalID string) *testWriter {
	t.Helper()
	w, err := c.NewTransactionWriter(transactionalID)
	require.NoError(t, err)
	t.Cleanup(w.Close)
	request := kmsg.NewPtrInitProducerIDRequest()
	request.TransactionalID = &transactionalID
	request.TransactionTimeoutMillis = 60_000
	response, err := request.RequestWith(t.Context(), w.Own())
	require.NoError(t, err)
	require.Zero(t, response.ErrorCode)
	return &testWriter{TransactionWriter: w, t: t, id: ProducerID{ID: response.ProducerID, Epoch: response.ProducerEpoch}}
}

func (w *testWriter) write(records ...*kgo.Record) error {
	ctx, cancel := context.WithTimeout(w.t.Context(), 30*time.Second)
	defer cancel()
	for _, record := range records {
		record.Topic = testTopic
		record.Timestamp = time.Now()
	}
	return w.Write(ctx, w.id, records)
}

func (w *testWriter) commit(records ...*kgo.Record) {
	w.t.Helper()
	require.NoError(w.t, w.write(records...))
	request := kmsg.EndTxnRequest{TransactionalID: w.transactionalID, ProducerID: w.id.ID, ProducerEpoch: w.id.Epoch, Commit: true}
	response, err := request.RequestWith(w.t.Context(), w.Own())
	require.NoError(w.t, err)
	require.Zero(w.t, response.ErrorCode)
	w.id = ProducerID{ID: response.ProducerID, Epoch: response.ProducerEpoch}
}

// requireLog requires that a partition has just these records, at the offsets that they were given.
func requireLog(t *testing.T, c *Cluster, client *kgo.Client, partition int32, want ...*kgo.Record) {
	t.Helper()
	bounds, err := BoundsOf(t.Context(), client, testTopic, partition)
	require.NoError(t, err)
	var got []*kgo.Record
	_, err = c.ReadRange(t.Context(), testTopic, partition, bounds, func(records []*kgo.Record, _ int64) error {
		got = append(got, records...)
		return nil
	})
	require.NoError(t, err)
	require.Len(t, got, len(want))
	for i, record := range want {
		require.Equal(t, record.Offset, got[i].Offset)
		require.Equal(t, record.Key, got[i].Key)
		require.Equal(t, record.Value, got[i].Value)
		require.ElementsMatch(t, record.Headers, got[i].Headers)
	}
}

func TestAWriterKeepsEachPartitionsRecordsWholeAndInOrder(t *testing.T) {
	c, client := newTopic(t, 2)
	w := newTestWriter(t, c, "writer")
	w.maxBatchBytes = 30_000
	want := map[int32][]*kgo.Record{}
	for range 2 {
		records := []*kgo.Record{
			{Key: []byte("a tombstone")},
			{Key: []byte{}, Value: []byte{}},
			{Value: make([]byte, 40_000), Headers: []kgo.RecordHeader{{Key: "empty"}, {Key: "long", Value: make([]byte, 200)}}},
		}
		for i := range 300 {
			record := &kgo.Record{Partition: int32(i % 2), Key: fmt.Append(nil, i), Value: make([]byte, 3*i)}
			rand.Read(record.Value)
			records = append(records, record)
		}
		require.NoError(t, w.write(records[:100]...))
		w.commit(records[100:]...)
		for _, record := range records {
			want[record.Partition] = append(want[record.Partition], record)
		}
	}
	for partition, records := range want {
		requireLog(t, c, client, partition, records...)
	}
}

func TestABatchHoldsNoMoreThanItsLimit(t *testing.T) {
	record := &kgo.Record{Value: []byte(rand.Text())}
	records := []*kgo.Record{record, record, record}
	twoBytes := batchHeaderBytes + 2*len(appendRecord(nil, record, 0))
	for maxBytes, want := range map[int]int{0: 1, twoBytes - 1: 1, twoBytes: 2, 1000: 3} {
		_, count := encodeBatch(records, maxBytes, ProducerID{}, 0)
		assert.Equal(t, want, count, "within %d bytes", maxBytes)
	}
}

func TestAWriterSplitsARequestThatWouldBeTooLarge(t *testing.T) {
	const partitions, recordBytes, refusedBytes = 8, 20_000, 60_000
	c, client := newTopic(t, partitions)
	c.clientOptions = append(c.clientOptions, kgo.ProducerBatchMaxBytes(refusedBytes), kgo.BrokerMaxWriteBytes(refusedBytes))
	w := newTestWriter(t, c, "writer")
	w.maxRequestBytes = refusedBytes * 3 / 4
	var records []*kgo.Record
	for partition := range int32(partitions) {
		record := &kgo.Record{Partition: partition, Value: make([]byte, recordBytes)}
		rand.Read(record.Value)
		records = append(records, record)
	}
	w.commit(records...)
	for _, record := range records {
		requireLog(t, c, client, record.Partition, record)
	}
}

func TestSequenceNumbersStartAgainAfterTheHighest(t *testing.T) {
	last := target{sequence: math.MaxInt32, unwritten: []*kgo.Record{{}, {}}, inBatch: 2}
	last.advance(0)
	assert.EqualValues(t, 1, last.sequence)
}

func TestAWriterFollowsALeaderAndFindsANewPartition(t *testing.T) {
	c := newFaultyCluster(t)
	w := newTestWriter(t, c.Cluster, "writer")
	first, second, added := &kgo.Record{Key: []byte("a")}, &kgo.Record{Key: []byte("b")}, &kgo.Record{Partition: 1}
	require.NoError(t, w.write(first))
	c.elect()
	_, err := kadm.NewClient(c.client).CreatePartitions(t.Context(), 1, testTopic)
	require.NoError(t, err)
	c.brokers.Fault(kfake.Fault{Keys: []kmsg.Key{kmsg.Produce}, Err: kerr.ConcurrentTransactions, Count: 1})
	w.commit(second, added)
	requireLog(t, c.Cluster, c.client, 0, first, second)
	c.client.PurgeTopicsFromClient(testTopic)
	requireLog(t, c.Cluster, c.client, 1, added)
}

func TestAWriterFailsIfOnePartitionRefusesItsRecords(t *testing.T) {
	c := newFaultyCluster(t)
	_, err := kadm.NewClient(c.client).CreatePartitions(t.Context(), 1, testTopic)
	require.NoError(t, err)
	c.brokers.Fault(kfake.Fault{Keys: []kmsg.Key{kmsg.Produce}, Topic: testTopic, Partitions: []int32{1}, Err: kerr.InvalidRecord, Count: 1})
	err = newTestWriter(t, c.Cluster, "writer").write(&kgo.Record{}, &kgo.Record{Partition: 1})
	require.ErrorIs(t, err, kerr.InvalidRecord)
	require.ErrorContains(t, err, "produce to read, partition 1")
}

func TestAWriterDoesNotGoOnInATopicThatWasCreatedAgain(t *testing.T) {
	c := newFaultyCluster(t)
	w := newTestWriter(t, c.Cluster, "writer")
	w.commit(&kgo.Record{})
	require.NoError(t, c.brokers.DeleteTopic(testTopic))
	_, err := kadm.NewClient(c.client).CreateTopic(t.Context(), 1, 1, nil, testTopic)
	require.NoError(t, err)
	require.ErrorIs(t, w.write(&kgo.Record{}), errTopicReplaced)
}

func TestAFetchShrinksWhenThePartitionsGrow(t *testing.T) {
	c := newFaultyCluster(t)
	f, err := c.newFetcher(testTopic, 0, At(0), Pace{})
	require.NoError(t, err)
	defer f.clients.close()
	before := f.maxBytes()
	c.counts.learn(countsOf(8*c.Partitions()), 1)
	assert.Less(t, f.maxBytes(), before)
}
