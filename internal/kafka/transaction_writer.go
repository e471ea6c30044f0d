package kafka

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math"
	"slices"
	"sync"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/ringonce/ringonce/internal/base/timeutil"
)

// maxRequestBytes bounds the batches of one request. franz-go and a broker with its default settings refuse
// more than 100 MiB, and the largest batch that gateway.max_body can allow has about 48 MiB.
const maxRequestBytes = 64 << 20

// ProducerID is what a transaction coordinator has given to a producer.
type ProducerID struct {
	ID    int64
	Epoch int16
}

// TransactionWriter sends the records of one transactional id to their partitions' leaders. Its caller begins and
// ends the transactions. It is not safe for concurrent use, and must not be used after an error.
//
// We don't use franz-go's producer, because it keeps a buffer and metadata for every partition of each
// topic. With a producer for each partition, that grows with the square of the partitions. A writer
// knows only the partitions that it has written to.
//
// A partition has one batch under way at a time. A batch that has failed is sent again with the same
// sequence number, so a leader that has it already answers with its first offset, and writes nothing.
type TransactionWriter struct {
	clients         partitionClients
	seeds           []string
	transactionalID string
	maxBatchBytes   int
	maxRequestBytes int
	targets         map[topicPartition]*target
}

type topicPartition struct {
	topic     string
	partition int32
}

// target is a partition that a writer has written to.
type target struct {
	topicPartition
	location
	// isLocated is false until the first lookup, and after a failure.
	isLocated bool
	// sequence numbers the next record of producer. Kafka counts from zero in each epoch.
	producer ProducerID
	sequence int32
	// unwritten has the records that the leader has not acknowledged. The first inBatch are under way.
	unwritten []*kgo.Record
	inBatch   int
	// writtenTo is the offset after the last record that the leader has acknowledged.
	writtenTo int64
}

// NewTransactionWriter does not connect. The options are for the writer's own client. The caller must close the writer.
func (c *Cluster) NewTransactionWriter(transactionalID string, options ...kgo.Opt) (*TransactionWriter, error) {
	clients, err := c.newPartitionClients(options...)
	if err != nil {
		return nil, err
	}
	return &TransactionWriter{
		clients:         clients,
		seeds:           c.cfg.Kafka.Brokers,
		transactionalID: transactionalID,
		maxBatchBytes:   c.MaxRecordBytes(),
		maxRequestBytes: maxRequestBytes,
		targets:         map[topicPartition]*target{},
	}, nil
}

// Own returns the writer's own client, which is for requests to coordinators.
func (w *TransactionWriter) Own() *kgo.Client { return w.clients.own }

// Shared returns the client of [Cluster.SharedClient], which is for questions about partitions.
func (w *TransactionWriter) Shared() *kgo.Client { return w.clients.shared }

// CloseSeeds closes the connections with which the writer's own client has found the brokers.
func (w *TransactionWriter) CloseSeeds() error { return w.clients.own.UpdateSeedBrokers(w.seeds...) }

// Close drops the writer's connections.
func (w *TransactionWriter) Close() { w.clients.close() }

// Write returns once all in-sync replicas have the records, each partition's in their order, and sets
// each record's offset. It retries after any error that is not final, for as long as ctx lasts.
func (w *TransactionWriter) Write(ctx context.Context, producer ProducerID, records []*kgo.Record) error {
	targets := w.distribute(producer, records)
	for failures := 0; len(targets) > 0; {
		errs := w.writeNextBatches(ctx, targets)
		targets = slices.DeleteFunc(targets, func(t *target) bool { return len(t.unwritten) == 0 })
		if i := slices.IndexFunc(errs, isFinalForWriting); i >= 0 {
			return errs[i]
		}
		if err := cmp.Or(errs...); err != nil {
			failures++
			if !timeutil.Sleep(ctx, backoff(failures)) {
				return err
			}
		}
	}
	return nil
}

// WrittenTo returns the offset after the last record that the writer has written to a partition, or zero.
func (w *TransactionWriter) WrittenTo(topic string, partition int32) int64 {
	if t := w.targets[topicPartition{topic: topic, partition: partition}]; t != nil {
		return t.writtenTo
	}
	return 0
}

func isFinalForWriting(err error) bool {
	return isFinal(err) && !errors.Is(err, kerr.ConcurrentTransactions)
}

// distribute gives each record to its target, and returns the targets that have got any.
func (w *TransactionWriter) distribute(producer ProducerID, records []*kgo.Record) (targets []*target) {
	for _, record := range records {
		key := topicPartition{topic: record.Topic, partition: record.Partition}
		t := w.targets[key]
		if t == nil {
			t = &target{topicPartition: key}
			w.targets[key] = t
		}
		if t.producer != producer {
			t.producer = producer
			t.sequence = 0
		}
		if len(t.unwritten) == 0 {
			targets = append(targets, t)
		}
		t.unwritten = append(t.unwritten, record)
	}
	return targets
}

// writeNextBatches tries once to write the targets' next batches, with one request to each leader. Some of
// the errors that it returns may be nil.
func (w *TransactionWriter) writeNextBatches(ctx context.Context, targets []*target) []error {
	errs := w.locate(ctx, targets)
	byLeader := map[int32][]*target{}
	for _, t := range targets {
		if t.isLocated {
			byLeader[t.leader] = append(byLeader[t.leader], t)
		}
	}
	var mu sync.Mutex
	var requests sync.WaitGroup
	for leader, led := range byLeader {
		requests.Go(func() {
			failures := w.send(ctx, leader, led)
			mu.Lock()
			defer mu.Unlock()
			errs = append(errs, failures...)
		})
	}
	requests.Wait()
	return errs
}

// locate looks up the leaders that are not known. A partition that a growth has just added may be
// missing from the answer, which is an error worth retrying.
func (w *TransactionWriter) locate(ctx context.Context, targets []*target) (errs []error) {
	topics := kadm.TopicDetails{}
	for _, t := range targets {
		if t.isLocated {
			continue
		}
		if !topics.Has(t.topic) {
			metadata, err := w.clients.describeTopic(ctx, t.topic)
			if err != nil {
				return append(errs, t.failure(err))
			}
			topics[t.topic] = metadata.Topics[t.topic]
		}
		var err error
		t.location, err = t.updated(topics[t.topic], t.partition)
		t.isLocated = err == nil
		errs = append(errs, t.failure(err))
	}
	return errs
}

// send sends the next batches of a leader's targets, as many as fit in one request, and takes the answers.
func (w *TransactionWriter) send(ctx context.Context, leader int32, targets []*target) (errs []error) {
	request, count := w.newRequest(targets)
	answer, requestErr := w.clients.own.Broker(int(leader)).Request(ctx, request)
	if requestErr != nil {
		w.clients.own.ForceMetadataRefresh() // The broker may have another address now.
	}
	for _, t := range targets[:count] {
		err := requestErr
		if err == nil {
			err = t.takeAnswer(answer.(*kmsg.ProduceResponse))
		}
		t.isLocated = err == nil
		errs = append(errs, t.failure(err))
	}
	return errs
}

// newRequest returns a request with the next batches of the first targets, and their number. It takes at least one.
func (w *TransactionWriter) newRequest(targets []*target) (_ kmsg.Request, count int) {
	const allInSyncReplicas = -1
	request := kmsg.NewPtrProduceRequest()
	request.TransactionID = &w.transactionalID
	request.Acks = allInSyncReplicas
	hasTopicIDs := true
	size := 0
	for _, t := range targets {
		var batch []byte
		batch, t.inBatch = encodeBatch(t.unwritten, w.maxBatchBytes, t.producer, t.sequence)
		size += len(batch)
		if count > 0 && size > w.maxRequestBytes {
			break
		}
		count++
		i := slices.IndexFunc(request.Topics, func(topic kmsg.ProduceRequestTopic) bool { return topic.Topic == t.topic })
		if i < 0 {
			i = len(request.Topics)
			request.Topics = append(request.Topics, kmsg.ProduceRequestTopic{Topic: t.topic, TopicID: t.topicID})
		}
		partition := kmsg.ProduceRequestTopicPartition{Partition: t.partition, Records: batch}
		request.Topics[i].Partitions = append(request.Topics[i].Partitions, partition)
		hasTopicIDs = hasTopicIDs && t.topicID != kadm.TopicID{}
	}
	if !hasTopicIDs {
		return produceByName{request}, count
	}
	return request, count
}

// produceByName is a request that is sent in a version that names its topics. Later versions have only the ids.
type produceByName struct{ *kmsg.ProduceRequest }

func (produceByName) MaxVersion() int16 { return 12 }

// takeAnswer moves the target past the batch that was sent, if the leader has written it.
func (t *target) takeAnswer(response *kmsg.ProduceResponse) error {
	for _, topic := range response.Topics {
		isSameTopic := topic.Topic == t.topic || topic.Topic == "" && topic.TopicID == t.topicID
		for _, answer := range topic.Partitions {
			if !isSameTopic || answer.Partition != t.partition {
				continue
			}
			if err := kerr.ErrorForCode(answer.ErrorCode); err != nil {
				return err
			}
			t.advance(answer.BaseOffset)
			return nil
		}
	}
	return errors.New("the broker's answer leaves the partition out")
}

// advance moves the target past the batch that was sent, whose first record has got the given offset.
func (t *target) advance(offset int64) {
	for i, record := range t.unwritten[:t.inBatch] {
		record.Offset = offset + int64(i)
	}
	t.writtenTo = offset + int64(t.inBatch)
	t.sequence = (t.sequence + int32(t.inBatch)) & math.MaxInt32 // After the highest number comes zero.
	t.unwritten = t.unwritten[t.inBatch:]
	if len(t.unwritten) == 0 {
		t.unwritten = nil // An empty slice would keep the records in memory.
	}
}

// failure names the target in an error, and returns nil for nil.
func (t *target) failure(err error) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("produce to %s, partition %d: %w", t.topic, t.partition, err)
}
