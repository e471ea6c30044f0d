package kafka

import (
	"context"
	"errors"
	"fmt"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"
)

// This file detects that a log was truncated (KIP-320). After an unclean election, the new leader lacks
// the log's last records, and gives their offsets to new records. Offsets alone don't show that, but
// each record also has the epoch of the leader that wrote it, and a leader knows where each epoch ends.

// NoEpoch stands for a leader epoch that is not known.
const NoEpoch = -1

// ErrTruncated says that a log no longer has records that were read from it.
var ErrTruncated = errors.New("the log was truncated")

// Position is how far a partition has been read.
type Position struct {
	// Offset is the first offset that has not been read.
	Offset int64
	// Epoch is the leader epoch of the last record that was read, or [NoEpoch].
	Epoch int32
}

// At returns the position at an offset, for a caller that does not know the record before that offset.
func At(offset int64) Position { return Position{Offset: offset, Epoch: NoEpoch} }

// After returns the position that follows a record which was read.
func After(record *kgo.Record) Position {
	return Position{Offset: record.Offset + 1, Epoch: record.LeaderEpoch}
}

// MovedTo returns the position at an offset. It keeps the epoch only if that offset is p's own.
func (p Position) MovedTo(offset int64) Position {
	if offset == p.Offset {
		return p
	}
	return At(offset)
}

// CheckPosition asks a partition's leader whether its log still has what was read up to a position,
// and returns [ErrTruncated] if not. A position without an epoch always passes.
func CheckPosition(ctx context.Context, client *kgo.Client, topic string, partition int32, read Position) error {
	question := epochQuestion{topic: topic, partition: partition, epoch: read.Epoch, currentEpoch: NoEpoch}
	return question.check(ctx, client, read)
}

// checkNewLeader is [CheckPosition] for a leader that the fetcher has not read from. Fetches name that
// leader's epoch, so they fail once there is yet another leader, which is then checked in turn.
func (f *fetcher) checkNewLeader(ctx context.Context, node, epoch int32) error {
	if epoch == f.epoch || epoch == NoEpoch {
		return nil
	}
	question := epochQuestion{topic: f.topic, partition: f.partition, epoch: f.lastEpoch, currentEpoch: epoch}
	if f.lastEpoch == NoEpoch {
		question.epoch = f.fetchedEpoch
	}
	return question.check(ctx, f.clients.shared.Broker(int(node)), Position{Offset: f.next, Epoch: f.lastEpoch})
}

// epochQuestion asks where an epoch ends in a partition's log.
type epochQuestion struct {
	topic     string
	partition int32
	epoch     int32
	// currentEpoch makes a leader of any other epoch refuse to answer, unless it is NoEpoch.
	currentEpoch int32
}

// check asks the question, and compares the answer with a position.
func (q epochQuestion) check(ctx context.Context, leader kmsg.Requestor, read Position) error {
	if q.epoch == NoEpoch {
		return nil
	}
	end, err := q.ask(ctx, leader)
	switch {
	case err != nil:
		return fmt.Errorf("ask where a leader epoch of %s ends: %w", q.topic, err)
	case end.EndOffset < 0:
		// The leader knows no such epoch, which proves nothing. franz-go also keeps its offset then.
		return nil
	case end.LeaderEpoch != NoEpoch && end.LeaderEpoch < read.Epoch:
		// The answer is about an earlier epoch, so the log has none of the records of the last one read.
		return fmt.Errorf("%w: partition %d of %s was read up to offset %d, and has lost all the records of leader epoch %d",
			ErrTruncated, q.partition, q.topic, read.Offset, read.Epoch)
	case end.EndOffset < read.Offset:
		return fmt.Errorf("%w: partition %d of %s was read up to offset %d, and has lost those records from offset %d on",
			ErrTruncated, q.partition, q.topic, read.Offset, end.EndOffset)
	default:
		return nil
	}
}

func (q epochQuestion) ask(ctx context.Context, leader kmsg.Requestor) (end kmsg.OffsetForLeaderEpochResponseTopicPartition, err error) {
	wanted := kmsg.NewOffsetForLeaderEpochRequestTopicPartition()
	wanted.Partition = q.partition
	wanted.LeaderEpoch = q.epoch
	wanted.CurrentLeaderEpoch = q.currentEpoch
	request := kmsg.NewPtrOffsetForLeaderEpochRequest()
	request.ReplicaID = -1 // This is a consumer, and not a broker.
	request.Topics = []kmsg.OffsetForLeaderEpochRequestTopic{{
		Topic: q.topic, Partitions: []kmsg.OffsetForLeaderEpochRequestTopicPartition{wanted},
	}}
	response, err := request.RequestWith(ctx, leader)
	if err != nil {
		return end, err
	}
	if len(response.Topics) != 1 || len(response.Topics[0].Partitions) != 1 {
		return end, kerr.UnknownTopicOrPartition
	}
	end = response.Topics[0].Partitions[0]
	return end, kerr.ErrorForCode(end.ErrorCode)
}
