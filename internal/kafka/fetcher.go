package kafka

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math"
	"net"
	"slices"
	"strconv"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/ringonce/ringonce/internal/base/memory"
	"github.com/ringonce/ringonce/internal/base/timeutil"
)

const (
	// A fetch asks for its partition's share of the memory budget, within these two bounds.
	minFetchBytes = 32 << 10
	maxFetchBytes = 256 << 10
	// defaultFetchWait is how long a broker holds a fetch when it has nothing to return.
	defaultFetchWait = 5 * time.Second
	// topUpTimeout bounds the second fetch of a poll. It is short because the poll holds a part of
	// the memory budget, for which other partitions may be waiting.
	topUpTimeout = time.Second
	// leaderMaxAge is how often the leader is looked up even without an error. A broker that has
	// not heard of its own replacement keeps answering, but with nothing new.
	leaderMaxAge = time.Minute
	// backlogOffsets is how far behind the last stable offset a reader must be to count as backlogged.
	backlogOffsets = 1000
	// decodeStepBytes is how many compressed bytes are decoded in one call of franz-go, so that
	// small batches don't need a call each.
	decodeStepBytes = 16 << 10
	// decodedRecordOverhead is what a decoded record takes in memory besides its bytes.
	decodedRecordOverhead = 256
)

var errTopicReplaced = errors.New("it was deleted and created again")

// fetcher sends the fetch requests for one partition. It keeps the latest response compressed, and
// decodes it a part at a time. Only the goroutine of its [Reader] calls its methods.
type fetcher struct {
	clients   partitionClients
	topic     string
	partition int32
	pace      Pace
	// readsUncommitted says that the records of open and of aborted transactions are returned too.
	readsUncommitted bool
	// maxBytes returns the size of an ordinary fetch.
	maxBytes func() int32
	// decoder decodes the usual batches. franz-go decodes the others, with decompressor.
	decoder      *batchDecoder
	decompressor kgo.Decompressor
	failures     *fetchFailures

	location
	// brokers has the node of each seed of the fetcher's own client.
	brokers kadm.BrokerDetails
	// leaderFoundAt is when the leader was looked up. The zero time forces another lookup.
	leaderFoundAt time.Time
	nearest       nearestReplica

	// next is the first offset that has not been decoded.
	next int64
	// lastEpoch is the leader epoch of the record just before next, or NoEpoch if that is not known.
	lastEpoch int32
	// fetchedEpoch is the leader epoch of the last fetch that was answered, or NoEpoch. Unlike an epoch
	// from a lookup, which can be out of date, it is not older than any record before next.
	fetchedEpoch int32
	// fetched is what is left of the latest response: the whole batches that are not decoded yet,
	// and the aborted transactions that have not ended before them.
	fetched kmsg.FetchResponseTopicPartition
}

func (c *Cluster) newFetcher(topic string, partition int32, from Position, pace Pace) (*fetcher, error) {
	clients, err := c.newPartitionClients()
	if err != nil {
		return nil, err
	}
	pace.Bytes = cmp.Or(pace.Bytes, 1)
	pace.Wait = cmp.Or(pace.Wait, defaultFetchWait)
	return &fetcher{
		clients:      clients,
		topic:        topic,
		partition:    partition,
		pace:         pace,
		maxBytes:     c.fetchBytes,
		decoder:      newBatchDecoder(topic, partition, pace.ReusesMemory),
		decompressor: kgo.DefaultDecompressor(),
		failures:     c.failures,
		nearest:      nearestReplica{rack: c.cfg.Kafka.Rack, node: noReplica},
		location:     location{epoch: NoEpoch},
		next:         from.Offset,
		lastEpoch:    from.Epoch,
		fetchedEpoch: NoEpoch,
	}, nil
}

// fetchBytes is a partition's share of the memory for fetches. It shrinks when the partitions grow.
func (c *Cluster) fetchBytes() int32 {
	share := memory.Budget(c.cfg.Memory).Fetched() / int64(c.Partitions())
	return int32(min(max(share, minFetchBytes), maxFetchBytes))
}

func (f *fetcher) hasBacklog() bool { return f.fetched.LastStableOffset-f.next > backlogOffsets }

// fill fetches until there is something to decode. It retries after any error that is not final,
// and notes each outcome for [Cluster.LastingReadFailure].
func (f *fetcher) fill(ctx context.Context) error {
	for failures := 0; len(f.fetched.RecordBatches) == 0; {
		err := f.findLeaderAndFetch(ctx)
		if ctx.Err() != nil {
			return ctx.Err()
		}
		f.failures.note(fetchPlace{topic: f.topic, partition: f.partition, offset: f.next}, err, time.Now())
		if err == nil {
			failures = 0
			continue
		}
		if isFinal(err) {
			return err
		}
		failures++
		f.leaderFoundAt = time.Time{}
		if !timeutil.Sleep(ctx, backoff(failures)) {
			return ctx.Err()
		}
	}
	return nil
}

// isFinal reports whether a fetch would fail in the same way again. A network error is never final.
func isFinal(err error) bool {
	if kafkaErr, ok := errors.AsType[*kerr.Error](err); ok && !kafkaErr.Retriable {
		return true
	}
	return errors.Is(err, errTopicReplaced) || errors.Is(err, ErrTruncated)
}

func (f *fetcher) findLeaderAndFetch(ctx context.Context) error {
	if time.Since(f.leaderFoundAt) >= leaderMaxAge {
		if err := f.findLeader(ctx); err != nil {
			return err
		}
	}
	return f.fetch(ctx, f.maxBytes())
}

// findLeader looks up the partition's leader. It fails if the topic's id has changed, or if a new
// leader's log was truncated, because the fetcher's offset means nothing in another log.
func (f *fetcher) findLeader(ctx context.Context) error {
	metadata, err := f.clients.describeTopic(ctx, f.topic)
	if err != nil {
		return err
	}
	found, err := f.updated(metadata.Topics[f.topic], f.partition)
	if err != nil {
		return err
	}
	if err := f.checkNewLeader(ctx, found.leader, found.epoch); err != nil {
		return err
	}
	if err := f.useBrokers(metadata.Brokers); err != nil {
		return err
	}
	f.location = found
	f.nearest.node = noReplica
	f.leaderFoundAt = time.Now()
	return nil
}

// useBrokers makes the brokers the seeds of the fetcher's own client. That client then needs no
// connection to find them, and has only the one that it fetches on.
func (f *fetcher) useBrokers(brokers kadm.BrokerDetails) error {
	isSame := func(a, b kadm.BrokerDetail) bool { return a.NodeID == b.NodeID && a.Host == b.Host && a.Port == b.Port }
	if slices.EqualFunc(brokers, f.brokers, isSame) {
		return nil
	}
	var addresses []string
	for _, broker := range brokers {
		addresses = append(addresses, net.JoinHostPort(broker.Host, strconv.Itoa(int(broker.Port))))
	}
	if err := f.clients.own.UpdateSeedBrokers(addresses...); err != nil {
		return err
	}
	f.brokers = brokers
	return nil
}

// fetchFrom sends one request to a broker, and keeps the whole batches of its response.
func (f *fetcher) fetchFrom(ctx context.Context, node, maxBytes int32) error {
	seed := slices.IndexFunc(f.brokers, func(broker kadm.BrokerDetail) bool { return broker.NodeID == node })
	if seed < 0 {
		return kerr.LeaderNotAvailable
	}
	answer, err := f.clients.own.SeedBrokers()[seed].Request(ctx, f.newRequest(maxBytes))
	if err != nil {
		return err
	}
	response := answer.(*kmsg.FetchResponse)
	if err := kerr.ErrorForCode(response.ErrorCode); err != nil {
		return err
	}
	if len(response.Topics) != 1 || len(response.Topics[0].Partitions) != 1 {
		return nil // a broker that throttles this client answers with nothing
	}
	got := response.Topics[0].Partitions[0]
	if err := kerr.ErrorForCode(got.ErrorCode); err != nil {
		return err
	}
	got.RecordBatches = got.RecordBatches[:wholeBatches(got.RecordBatches, len(got.RecordBatches))]
	f.fetched = got
	f.fetchedEpoch = f.epoch
	if got.PreferredReadReplica != noReplica && got.PreferredReadReplica != node {
		f.nearest.node = got.PreferredReadReplica
	}
	return nil
}

// newRequest builds a fetch from the next offset. It uses no fetch session: a session gains nothing
// for one partition, and a broker has few to give.
func (f *fetcher) newRequest(maxBytes int32) kmsg.Request {
	wanted := kmsg.NewFetchRequestTopicPartition()
	wanted.Partition = f.partition
	wanted.CurrentLeaderEpoch = f.epoch
	wanted.FetchOffset = f.next
	wanted.PartitionMaxBytes = maxBytes

	const readCommitted = 1
	request := kmsg.NewPtrFetchRequest()
	if !f.readsUncommitted {
		request.IsolationLevel = readCommitted
	}
	request.Rack = f.nearest.rackToName()
	// Only the partition has a limit. When the embedded broker reaches the limit of the whole
	// request, it leaves out the list of aborted transactions.
	request.MaxBytes = math.MaxInt32
	request.MinBytes = min(f.pace.Bytes, maxBytes)
	request.MaxWaitMillis = int32(f.pace.Wait.Milliseconds())
	request.Topics = []kmsg.FetchRequestTopic{{
		Topic: f.topic, TopicID: f.topicID, Partitions: []kmsg.FetchRequestTopicPartition{wanted},
	}}
	if f.topicID == (kadm.TopicID{}) {
		return fetchByName{request}
	}
	return request
}

// fetchByName is a fetch that is sent in a version that names its topic. Later versions have only the id.
type fetchByName struct{ *kmsg.FetchRequest }

func (fetchByName) MaxVersion() int16 { return 12 }

// Timeout tells franz-go how long the broker may hold the request.
func (f fetchByName) Timeout() int32 { return f.MaxWaitMillis }

// take decodes about wantedBytes of records, and returns them with their size in memory. If one
// fetch gives too little although there is a backlog, it tops up with a second fetch. Each of many
// partitions has only a small fetch, and would otherwise commit in small transactions.
func (f *fetcher) take(ctx context.Context, wantedBytes int64) (records []*kgo.Record, size int64, err error) {
	compressed := int64(len(f.fetched.RecordBatches))
	records, size, err = f.decode(wantedBytes)
	if err != nil || size == 0 || size > wantedBytes*3/4 || !f.hasBacklog() {
		return records, size, err
	}
	ctx, cancel := context.WithTimeout(ctx, topUpTimeout)
	defer cancel()
	// The next batches are expected to be compressed as well as these were.
	topUpBytes := min((wantedBytes-size)*compressed/size, wantedBytes)
	_ = f.fetch(ctx, int32(topUpBytes)) // the next fill deals with any error
	more, moreSize, err := f.decode(wantedBytes - size)
	return append(records, more...), size + moreSize, err
}

// decode decodes fetched batches until there are no more, or until their records take wantedBytes.
func (f *fetcher) decode(wantedBytes int64) (records []*kgo.Record, size int64, err error) {
	for size < wantedBytes && len(f.fetched.RecordBatches) > 0 {
		var moreSize int64
		var isUsual bool
		if records, moreSize, isUsual = f.appendUsualBatch(records); !isUsual {
			if records, moreSize, err = f.appendAnyBatches(records); err != nil {
				return nil, 0, err
			}
		}
		size += moreSize
	}
	if len(f.fetched.RecordBatches) == 0 {
		f.fetched.RecordBatches = nil // an empty slice would keep the whole response in memory
	}
	return records, size, nil
}

// appendUsualBatch appends the records of the next batch, and returns their size in memory. It does
// nothing and reports false if the batch may have been aborted, or if the [batchDecoder] can't read it.
func (f *fetcher) appendUsualBatch(records []*kgo.Record) (_ []*kgo.Record, size int64, isUsual bool) {
	if len(f.fetched.AbortedTransactions) > 0 {
		return records, 0, false
	}
	batch := f.fetched.RecordBatches[:wholeBatches(f.fetched.RecordBatches, 1)]
	decoded, bytes, ok := f.decoder.decode(batch)
	if !ok {
		return records, 0, false
	}
	f.fetched.RecordBatches = f.fetched.RecordBatches[len(batch):]
	before := len(records)
	records = slices.Grow(records, len(decoded))
	for i := range decoded {
		if decoded[i].Offset >= f.next { // A fetch can start in the middle of a batch.
			records = append(records, &decoded[i])
		}
	}
	f.advance(records[before:], max(f.next, lastOffsetIn(batch)+1))
	return records, int64(bytes + decodedRecordOverhead*len(decoded)), true
}

// appendAnyBatches has franz-go decode a few batches. It appends their records, and returns their size in memory.
func (f *fetcher) appendAnyBatches(records []*kgo.Record) (_ []*kgo.Record, size int64, err error) {
	// franz-go decodes a whole response, so it is given a copy that has only the first batches.
	length := wholeBatches(f.fetched.RecordBatches, decodeStepBytes)
	part := f.fetched
	part.RecordBatches = f.fetched.RecordBatches[:length]
	f.fetched.RecordBatches = f.fetched.RecordBatches[length:]
	options := kgo.ProcessFetchPartitionOpts{
		Topic: f.topic, Partition: f.partition, Offset: f.next,
		IsolationLevel: kgo.ReadCommitted(), KeepControlRecords: true,
	}
	if f.readsUncommitted {
		options.IsolationLevel = kgo.ReadUncommitted()
	}
	decoded, next := kgo.ProcessFetchPartition(options, &part, f.decompressor, func(batch kgo.FetchBatchMetrics) {
		size += int64(batch.UncompressedBytes + decodedRecordOverhead*batch.NumRecords)
	})
	if decoded.Err != nil {
		return nil, 0, fmt.Errorf("decode offset %d: %w", next, decoded.Err)
	}
	f.advance(decoded.Records, next)
	if next <= lastOffsetIn(part.RecordBatches) {
		// franz-go has stopped at a damaged batch, and reports the damage only if that batch comes
		// first. Going on would skip it, so drop the rest, and let the next fetch start there.
		f.fetched.RecordBatches = nil
	}
	f.forgetEndedTransactions(decoded.Records)
	return append(records, decoded.Records...), size, nil
}

// advance moves the fetcher past decoded records, and on to next. Aborted or compacted records between
// the two may be of a later epoch than the last decoded record, so the epoch is then not known.
func (f *fetcher) advance(decoded []*kgo.Record, next int64) {
	read := Position{Offset: f.next, Epoch: f.lastEpoch}
	if len(decoded) > 0 {
		read = After(decoded[len(decoded)-1])
	}
	f.next = next
	f.lastEpoch = read.MovedTo(next).Epoch
}

type abortedTransaction = kmsg.FetchResponseTopicPartitionAbortedTransaction

// forgetEndedTransactions removes from the response's list each aborted transaction whose marker is
// among the records. franz-go starts from that list for each part that it decodes, and would
// otherwise drop the same producer's later transactions as aborted too.
func (f *fetcher) forgetEndedTransactions(records []*kgo.Record) {
	for _, record := range records {
		if len(f.fetched.AbortedTransactions) == 0 {
			return
		}
		if record.Attrs.IsControl() {
			f.fetched.AbortedTransactions = slices.DeleteFunc(f.fetched.AbortedTransactions, func(t abortedTransaction) bool {
				return t.ProducerID == record.ProducerID && t.FirstOffset <= record.Offset
			})
		}
	}
}
