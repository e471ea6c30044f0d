package stream

import (
	"context"
	"encoding/hex"
	"errors"
	"fmt"
	"math"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"
	"github.com/twmb/franz-go/pkg/kversion"

	"github.com/ringonce/ringonce/internal/base/timeutil"
	"github.com/ringonce/ringonce/internal/kafka"
)

const (
	// transactionTimeout bounds how long a dead owner's open transaction stalls readers.
	transactionTimeout = 10 * time.Second
	// busyPause is the first wait while the coordinator finishes the transaction before, and
	// maxBusyPause is the longest.
	busyPause    = 2 * time.Millisecond
	maxBusyPause = 200 * time.Millisecond
	// brokerPause is the default of the brokers' add.partitions.to.txn.retry.backoff.ms.
	brokerPause = 20 * time.Millisecond
	// markerPause spaces the questions whether the last transaction's markers are written.
	markerPause = time.Millisecond
	// requestBytes is about the size of one produce request. It is small, because franz-go grows a
	// buffer to that size step by step, and soon drops the buffer.
	requestBytes = 256 << 10
)

// producerIdentity is what all the producers of one partition share, in every term and process.
type producerIdentity struct {
	role      *Role
	group     string
	partition int32
	// transactionalID names no process, so that each producer fences all those before it.
	transactionalID string
	// offsetMark is the metadata of the group offsets that an owner commits. It names the changelog
	// that was given a position together with the offset.
	offsetMark string
}

func newProducerIdentity(role *Role, cluster *kafka.Installation, group string, partition int32) producerIdentity {
	changelogID := cluster.TopicID(role.Changelog)
	return producerIdentity{
		role:            role,
		group:           group,
		partition:       partition,
		transactionalID: fmt.Sprintf("%s-%d", group, partition),
		offsetMark:      "changelog " + hex.EncodeToString(changelogID[:]),
	}
}

// producer is one term's transactional client. It is never used after an error.
type producer struct {
	producerIdentity
	cluster  *kafka.Installation
	client   *kgo.Client
	throttle *throttle
	// committedAt is when its last transaction committed.
	committedAt time.Time
	// read is how far the input has been handled. Its epoch is committed with the group's offset, so
	// that a later owner can tell whether the input was truncated.
	read kafka.Position
}

// newProducer returns once every earlier producer of the partition is fenced, and the last
// transaction of those has ended one way or the other.
func newProducer(
	ctx context.Context, cluster *kafka.Installation, identity producerIdentity, hanging *hangingTransactions, throttle *throttle,
) (*producer, error) {
	options := []kgo.Opt{
		kgo.TransactionalID(identity.transactionalID),
		kgo.TransactionTimeout(transactionTimeout),
		kgo.ConcurrentTransactionsBackoff(busyPause),
		// A batch is whole before its first record is produced, so send it as one.
		kgo.ManualFlushing(),
		kgo.MaxBufferedRecords(math.MaxInt32),
		kgo.WithHooks(throttle),
	}
	if !cluster.TransactionsV2 {
		// Later versions of these requests tell the broker that AddOffsetsToTxn was left out.
		versions := kversion.Stable()
		versions.SetMaxKeyVersion(int16(kmsg.TxnOffsetCommit), 4)
		versions.SetMaxKeyVersion(int16(kmsg.EndTxn), 4)
		options = append(options, kgo.MaxVersions(versions))
	}
	client, err := cluster.Client(options...)
	if err != nil {
		return nil, err
	}
	p := &producer{producerIdentity: identity, cluster: cluster, client: client, throttle: throttle, read: kafka.At(0)}
	if err := p.fence(ctx, hanging); err != nil {
		client.Close()
		return nil, err
	}
	return p, nil
}

// fence asks for the producer's id, which raises the epoch of the transactional id.
func (p *producer) fence(ctx context.Context, hanging *hangingTransactions) error {
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	if err := hanging.prepare(ctx, p); err != nil {
		return fmt.Errorf("ask for the former owner's last transaction: %w", err)
	}
	id, epoch, err := p.client.ProducerID(ctx)
	if err != nil {
		return fmt.Errorf("fence the former owner: %w", err)
	}
	return hanging.end(ctx, p, id, epoch)
}

// commit writes at least one record, and the group's offset, in one transaction. An error does not
// mean that the transaction has aborted.
func (p *producer) commit(ctx context.Context, records []*kgo.Record, groupOffset int64) error {
	// A shutdown waits for the commit rather than leave its outcome unknown.
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), transactionTimeout)
	defer cancel()
	p.awaitMarkers(ctx)
	if err := p.awaitForwardTargets(ctx, records); err != nil {
		return err
	}
	if err := p.checkNothingHangs(ctx, records); err != nil {
		return fmt.Errorf("check that the last transaction has ended: %w", err)
	}
	if err := p.client.BeginTransaction(); err != nil {
		return fmt.Errorf("begin a transaction: %w", err)
	}
	if err := p.produce(ctx, records); err != nil {
		return err
	}
	if err := p.addGroupOffset(ctx, groupOffset); err != nil {
		return fmt.Errorf("add the group's offset to the transaction: %w", err)
	}
	if err := p.client.EndTransaction(ctx, kgo.TryCommit); err != nil {
		return fmt.Errorf("commit: %w", err)
	}
	p.committedAt = time.Now()
	return nil
}

// awaitForwardTargets makes sure that the client knows the other partitions to which the records go. A
// growth may have added them since the term began.
func (p *producer) awaitForwardTargets(ctx context.Context, records []*kgo.Record) error {
	highest := p.partition
	for _, record := range records {
		highest = max(highest, record.Partition)
	}
	if highest == p.partition {
		return nil
	}
	return kafka.AwaitPartition(ctx, p.client, p.role.Input, highest)
}

// awaitMarkers waits until the last transaction has ended at the brokers. That only saves time: a
// broker that gets records while the last transaction is still ending holds them for brokerPause.
func (p *producer) awaitMarkers(ctx context.Context) {
	if !p.cluster.TransactionsV2 || !p.cluster.DescribesTransactions {
		return
	}
	for time.Since(p.committedAt) < brokerPause {
		if isEnding, _ := p.isCommitting(ctx); !isEnding {
			return
		}
		if !timeutil.Sleep(ctx, markerPause) {
			return
		}
	}
}

// isCommitting reports whether the coordinator is still writing the markers of the last commit.
func (p *producer) isCommitting(ctx context.Context) (bool, error) {
	described, err := kadm.NewClient(p.client).DescribeTransactions(ctx, p.transactionalID)
	last := described[p.transactionalID]
	return last.State == "PrepareCommit", errors.Join(err, last.Err)
}

// produce checks every record, because Kafka commits a transaction even after one has failed.
func (p *producer) produce(ctx context.Context, records []*kgo.Record) error {
	firstFailure := make(chan error, 1)
	promise := func(record *kgo.Record, err error) {
		if err != nil {
			select {
			case firstFailure <- fmt.Errorf("produce to %s: %w", record.Topic, err):
			default:
			}
		}
	}
	now := time.Now()
	// A quota delays only the request after the one that exceeds it. So under a quota a batch is sent
	// all at once, which also lets a batch commit that can't be made smaller, such as a command's.
	isInParts := p.throttle.halvings == 0
	unflushed := 0
	for i, record := range records {
		record.Timestamp = now
		p.client.Produce(ctx, record, promise)
		unflushed += len(record.Value)
		isPartFull := isInParts && unflushed >= requestBytes
		if !isPartFull && i < len(records)-1 {
			continue
		}
		unflushed = 0
		if err := p.client.Flush(ctx); err != nil {
			return fmt.Errorf("produce: %w", err)
		}
		if len(firstFailure) > 0 {
			return <-firstFailure
		}
	}
	return nil
}

// retryWhileBusy repeats a request for as long as Kafka turns it down for the moment, and ctx lasts.
func retryWhileBusy(ctx context.Context, request func() error) error {
	for pause := busyPause; ; pause = min(2*pause, maxBusyPause) {
		err := request()
		isBusy := kerr.IsRetriable(err) || errors.Is(err, kerr.ConcurrentTransactions)
		if !isBusy || !timeutil.Sleep(ctx, pause) {
			return err
		}
	}
}
