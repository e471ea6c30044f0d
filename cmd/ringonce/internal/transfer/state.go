package transfer

import (
	"cmp"
	"context"
	"fmt"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/ringonce/ringonce/internal/relay"
	"github.com/ringonce/ringonce/internal/stream"
	"github.com/ringonce/ringonce/internal/stream/store"
)

// scratch is the temporary database. It holds the states that a transfer reads, which may not fit in memory.
type scratch struct {
	db *store.DB
	// used counts the database's partitions that have been given out.
	used   int32
	opened []*store.Partition
}

// allot returns the number of an empty partition of the database.
func (s *scratch) allot() int32 {
	s.used++
	return s.used - 1
}

// open opens a partition of the database until [scratch.close].
func (s *scratch) open(number int32) *store.Partition {
	partition := s.db.Partition(number)
	s.opened = append(s.opened, partition)
	return partition
}

func (s *scratch) close() {
	for _, partition := range s.opened {
		partition.Close()
	}
}

// state is what one partition of a changelog comes to.
type state struct {
	*store.Partition
	// handled is the role's next offset in its input.
	handled int64
	// isReplaying says that a rewind or a resend is under way.
	isReplaying bool
	// queues is empty unless the state is the relay's.
	queues map[string]*relay.Queue
}

// load reads each partition of a changelog into the database.
func (s *scratch) load(ctx context.Context, in *installation, changelog string) ([]*state, error) {
	states := make([]*state, in.Partitions())
	for partition := range int32(len(states)) {
		var err error
		if states[partition], err = s.loadPartition(ctx, in, changelog, partition); err != nil {
			return nil, err
		}
	}
	return states, nil
}

func (s *scratch) loadPartition(ctx context.Context, in *installation, changelog string, partition int32) (*state, error) {
	bounds, err := in.bounds(ctx, changelog, partition)
	if err != nil {
		return nil, err
	}
	if bounds.Start > 0 {
		return nil, fmt.Errorf("the first %d offsets of partition %d of %s were deleted, so a part of the state is lost; "+
			"delete that topic, and run `ringonce topics restore` first", bounds.Start, partition, changelog)
	}
	number := s.allot()
	writer := s.db.WriteOnly(number)
	defer writer.Close()
	loaded := &state{queues: map[string]*relay.Queue{}}
	take := func(records []*kgo.Record) error {
		for _, record := range records {
			writer.Write(record.Key, record.Value)
			if err := loaded.note(record, changelog == in.Topics.RelayChangelog); err != nil {
				return err
			}
		}
		return writer.Apply(store.Checkpoint{})
	}
	// If the role is running, compaction may remove a value during the first read in favour of one beyond
	// that read's end. The second read gets that value.
	for _, from := range []int64{0, bounds.End} {
		if err := in.readFrom(ctx, changelog, partition, from, take); err != nil {
			return nil, err
		}
	}
	loaded.Partition = s.open(number)
	return loaded, nil
}

// note takes the position or a queue from a record of the changelog.
func (s *state) note(record *kgo.Record, isRelay bool) error {
	next, isPosition, err := stream.HandledBy(record.Key, record.Value)
	if err != nil {
		return err
	}
	if isPosition {
		s.handled = next
		s.isReplaying, _, err = stream.ReplayingIn(record.Key, record.Value)
	} else if isRelay {
		_, err = relay.ReadState(record.Key, record.Value, s.queues)
	}
	return err
}

// each visits every key and its value, which are valid only during the visit.
func (s *state) each(visit func(key, value []byte) error) error {
	var visitErr error
	scanErr := s.Scan([]byte{0}, []byte{0xff}, func(key, value []byte) bool { // No key starts with 0xff.
		visitErr = visit(key, value)
		return visitErr == nil
	})
	return cmp.Or(visitErr, scanErr)
}

// Limit implements [ledger.Store]. No transaction bounds the work on a temporary state.
func (*state) Limit(full int) int { return full }
