package stream

import (
	"context"
	"errors"
	"fmt"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/ringonce/ringonce/internal/kafka"
)

// This file has a producer's requests to its transaction coordinator.

// initID gets the producer's id with a higher epoch, which fences every earlier producer. The coordinator
// is busy until it has aborted a transaction that one of those has left open.
func (p *producer) initID(ctx context.Context) error {
	request := kmsg.NewPtrInitProducerIDRequest()
	request.TransactionalID = &p.transactionalID
	request.TransactionTimeoutMillis = int32(transactionTimeout.Milliseconds())
	return retryWhileBusy(ctx, func() error {
		response, err := request.RequestWith(ctx, p.writer.Own())
		if err != nil {
			return err
		}
		p.id = kafka.ProducerID{ID: response.ProducerID, Epoch: response.ProducerEpoch}
		return kerr.ErrorForCode(response.ErrorCode)
	})
}

// partitionsOf returns the partitions that records are for.
func partitionsOf(records []*kgo.Record) (partitions kadm.TopicsSet) {
	for i, record := range records {
		if i == 0 || record.Topic != records[i-1].Topic || record.Partition != records[i-1].Partition {
			partitions.Add(record.Topic, record.Partition)
		}
	}
	return partitions
}

// addPartitions makes the transaction's marker reach some partitions, and begins the transaction if
// none is open.
func (p *producer) addPartitions(ctx context.Context, partitions kadm.TopicsSet) error {
	request := kmsg.NewPtrAddPartitionsToTxnRequest()
	request.TransactionalID = p.transactionalID
	request.ProducerID = p.id.ID
	request.ProducerEpoch = p.id.Epoch
	for _, topic := range partitions.Sorted() {
		request.Topics = append(request.Topics, kmsg.AddPartitionsToTxnRequestTopic{Topic: topic.Topic, Partitions: topic.Partitions})
	}
	return retryWhileBusy(ctx, func() error {
		response, err := request.RequestWith(ctx, p.writer.Own())
		if err != nil {
			// For this request, franz-go looks for another coordinator only when it learns that the last has left.
			p.writer.Own().ForceMetadataRefresh()
			return asRetriable(err)
		}
		for _, topic := range response.Topics {
			for _, partition := range topic.Partitions {
				// If one partition is refused, the others are "not attempted", which must not hide the cause.
				if err == nil || errors.Is(err, kerr.OperationNotAttempted) && partition.ErrorCode != 0 {
					err = kerr.ErrorForCode(partition.ErrorCode)
				}
			}
		}
		return err
	})
}

// endTransaction commits or aborts the open transaction. An error does not tell whether it has done so.
func (p *producer) endTransaction(ctx context.Context, outcome transactionOutcome) error {
	request := kmsg.NewPtrEndTxnRequest()
	request.TransactionalID = p.transactionalID
	request.ProducerID = p.id.ID
	request.ProducerEpoch = p.id.Epoch
	request.Commit = outcome == committed
	return retryWhileBusy(ctx, func() error {
		response, err := request.RequestWith(ctx, p.writer.Own())
		if err != nil {
			return asRetriable(err)
		}
		if err := kerr.ErrorForCode(response.ErrorCode); err != nil {
			return err
		}
		if response.Version >= 5 && response.ProducerID >= 0 { // From that version on, each transaction has its own epoch.
			p.id = kafka.ProducerID{ID: response.ProducerID, Epoch: response.ProducerEpoch}
		}
		return nil
	})
}

// asRetriable makes [retryWhileBusy] repeat a request that has had no answer. Asking again until a
// coordinator answers is safe, and cheaper than starting over.
func asRetriable(err error) error { return fmt.Errorf("%w: %w", kerr.NetworkException, err) }
