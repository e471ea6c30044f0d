package stream

import (
	"context"
	"errors"
	"fmt"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/ringonce/ringonce/internal/kafka"
	"github.com/ringonce/ringonce/internal/stream/ownership"
)

// This file reads and commits the consumer group's offset. It uses the protocol directly, because
// franz-go commits offsets only for a client that is itself in the group.

// addGroupOffset adds the group's offset to the open transaction. The request names no member or
// generation, because the transactional id does the fencing.
//
// With [ownership.NoOffset] the group still gets the transaction's marker, which commits any offset
// that hangs there. That is always safe, since the group's offset can cause no skip.
func (p *producer) addGroupOffset(ctx context.Context, offset int64) error {
	if offset == ownership.NoOffset {
		return p.addGroup(ctx)
	}
	if !p.cluster.TransactionsV2 {
		if err := p.addGroup(ctx); err != nil {
			return err
		}
	}

	partition := kmsg.NewTxnOffsetCommitRequestTopicPartition()
	partition.Partition = p.partition
	partition.Offset = offset
	partition.LeaderEpoch = p.read.MovedTo(offset).Epoch
	partition.Metadata = &p.offsetMark
	request := kmsg.NewPtrTxnOffsetCommitRequest()
	request.TransactionalID = p.transactionalID
	request.ProducerID = p.id.ID
	request.ProducerEpoch = p.id.Epoch
	request.Group = p.group
	request.Topics = []kmsg.TxnOffsetCommitRequestTopic{{
		Topic:      p.role.Input,
		Partitions: []kmsg.TxnOffsetCommitRequestTopicPartition{partition},
	}}
	return retryWhileBusy(ctx, func() error {
		response, err := request.RequestWith(ctx, p.writer.Own())
		if err != nil {
			return err
		}
		if len(response.Topics) != 1 || len(response.Topics[0].Partitions) != 1 {
			return errors.New("the broker's answer is not about exactly one partition")
		}
		return kerr.ErrorForCode(response.Topics[0].Partitions[0].ErrorCode)
	})
}

// addGroup makes the open transaction's marker reach the group.
func (p *producer) addGroup(ctx context.Context) error {
	request := kmsg.NewPtrAddOffsetsToTxnRequest()
	request.TransactionalID = p.transactionalID
	request.ProducerID = p.id.ID
	request.ProducerEpoch = p.id.Epoch
	request.Group = p.group
	return retryWhileBusy(ctx, func() error {
		response, err := request.RequestWith(ctx, p.writer.Own())
		if err != nil {
			return err
		}
		return kerr.ErrorForCode(response.ErrorCode)
	})
}

// fetchGroupOffset returns the group's offset, or [ownership.NoOffset], and whether the offset has
// this changelog's mark. It fails, with an error worth retrying, while a transaction holds an offset.
// Otherwise the offset from before a commit could be mistaken for a request to rewind.
func (p *producer) fetchGroupOffset(ctx context.Context) (offset kafka.Position, isOurs bool, err error) {
	group := kmsg.NewOffsetFetchRequestGroup()
	group.Group = p.group
	group.Topics = []kmsg.OffsetFetchRequestGroupTopic{{
		Topic:      p.role.Input,
		Partitions: []int32{p.partition},
	}}
	request := kmsg.NewPtrOffsetFetchRequest()
	request.RequireStable = true
	request.Groups = []kmsg.OffsetFetchRequestGroup{group}
	response, err := request.RequestWith(ctx, p.writer.Shared())
	if err != nil {
		return offset, false, fmt.Errorf("fetch the group's offset: %w", err)
	}
	offset, mark, err := onlyOffsetIn(response)
	if err != nil {
		return offset, false, fmt.Errorf("fetch the group's offset: %w", err)
	}
	return offset, mark == p.offsetMark, nil
}

// onlyOffsetIn returns the offset and the metadata from the answer about one partition.
func onlyOffsetIn(response *kmsg.OffsetFetchResponse) (offset kafka.Position, metadata string, err error) {
	offset = kafka.At(ownership.NoOffset)
	for _, group := range response.Groups {
		if err := kerr.ErrorForCode(group.ErrorCode); err != nil {
			return offset, "", err
		}
		for _, topic := range group.Topics {
			for _, partition := range topic.Partitions {
				if err := kerr.ErrorForCode(partition.ErrorCode); err != nil {
					return offset, "", err
				}
				offset = kafka.Position{Offset: partition.Offset, Epoch: partition.LeaderEpoch}
				if partition.Metadata != nil {
					metadata = *partition.Metadata
				}
			}
		}
	}
	return offset, metadata, nil
}
