package stream

import (
	"context"
	"encoding/hex"
	"errors"
	"fmt"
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

// producer is one term's transactional producer. It is never used after an error.
type producer struct {
	producerIdentity
	cluster  *kafka.Installation
	writer   *kafka.TransactionWriter
	throttle *throttle
	// id is known after the fencing. Its epoch can rise with each transaction.
	id kafka.ProducerID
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
	options := []kgo.Opt{kgo.WithHooks(throttle)}
	if !cluster.TransactionsV2 {
		// Later versions of these requests tell the broker that AddPartitionsToTxn and AddOffsetsToTxn were left out.
		versions := kversion.Stable()
		versions.SetMaxKeyVersion(int16(kmsg.Produce), 11)
		versions.SetMaxKeyVersion(int16(kmsg.TxnOffsetCommit), 4)
		versions.SetMaxKeyVersion(int16(kmsg.EndTxn), 4)
		options = append(options, kgo.MaxVersions(versions))
	}
	writer, err := cluster.NewTransactionWriter(identity.transactionalID, options...)
	if err != nil {
		return nil, err
	}
	p := &producer{producerIdentity: identity, cluster: cluster, writer: writer, throttle: throttle, read: kafka.At(0)}
	if err := p.fence(ctx, hanging); err != nil {
		writer.Close()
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
	if err := p.initID(ctx); err != nil {
		return fmt.Errorf("fence the former owner: %w", err)
	}
	return hanging.end(ctx, p)
}

// commit writes at least one record, and the group's offset, in one transaction. An error does not
// mean that the transaction has aborted.
func (p *producer) commit(ctx context.Context, records []*kgo.Record, groupOffset int64) error {
	// A shutdown waits for the commit rather than leave its outcome unknown.
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), transactionTimeout)
	defer cancel()
	p.awaitMarkers(ctx)
	partitions := partitionsOf(records)
	if err := p.checkNothingHangs(ctx, partitions); err != nil {
		return fmt.Errorf("check that the last transaction has ended: %w", err)
	}
	if !p.cluster.TransactionsV2 {
		if err := p.addPartitions(ctx, partitions); err != nil {
			return fmt.Errorf("begin a transaction: %w", err)
		}
	}
	p.addManifest(records)
	if err := p.produce(ctx, records); err != nil {
		return err
	}
	if err := p.addGroupOffset(ctx, groupOffset); err != nil {
		return fmt.Errorf("add the group's offset to the transaction: %w", err)
	}
	if err := p.endTransaction(ctx, committed); err != nil {
		return fmt.Errorf("commit: %w", err)
	}
	p.committedAt = time.Now()
	return nil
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
	described, err := kadm.NewClient(p.writer.Own()).DescribeTransactions(ctx, p.transactionalID)
	last := described[p.transactionalID]
	return last.State == "PrepareCommit", errors.Join(err, last.Err)
}

// produce writes the records, and gives each its timestamp and its offset. After an error the transaction
// must not be committed, because Kafka would commit the other records.
func (p *producer) produce(ctx context.Context, records []*kgo.Record) error {
	now := time.Now().Truncate(time.Millisecond) // Kafka keeps no more, and a task may read the timestamp.
	// A quota delays only the request after the one that exceeds it. So under a quota a batch is sent
	// all at once, which also lets a batch commit that can't be made smaller, such as a command's.
	isInParts := p.throttle.halvings == 0
	partStart, partBytes := 0, 0
	for i, record := range records {
		record.Timestamp = now
		partBytes += len(record.Value)
		isPartFull := isInParts && partBytes >= requestBytes
		if !isPartFull && i < len(records)-1 {
			continue
		}
		if err := p.writer.Write(ctx, p.id, records[partStart:i+1]); err != nil {
			return err
		}
		partStart, partBytes = i+1, 0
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
