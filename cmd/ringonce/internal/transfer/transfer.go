// Package transfer is `ringonce topics copy`, which takes an installation's work to other topics. It does
// so in one of two ways:
//
//   - With the state (move.go), the installation itself moves. It keeps its secret, and so its keys and ids.
//   - Without the state (replace.go), a new installation with its own secret reads the old one's events,
//     and so learns which it must not apply again. The events don't tell it everything, so losses.go
//     first counts what it would get wrong.
//
// A transfer only reads the old topics. One that has failed or crashed can be run again: new topics get their
// meta record last, and what it writes twice after that are only further copies of the same events.
package transfer

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/ringonce/ringonce/config"
	"github.com/ringonce/ringonce/internal/base/memory"
	"github.com/ringonce/ringonce/internal/kafka"
	"github.com/ringonce/ringonce/internal/source"
	"github.com/ringonce/ringonce/internal/stream/store"
)

// requestTimeout bounds each request to Kafka, and each record's write.
const requestTimeout = time.Minute

// Options say what to copy.
type Options struct {
	// State copies the secret and the state, and of the events only those that are unread.
	State bool
	// Settled copies only the events that have had their effects. It is for a new installation that has
	// no destinations yet, which would take any other event for done too.
	Settled bool
	// Since leaves out the records that were written earlier. It may be zero.
	Since time.Time
	// Force copies although effects may then be repeated or lost.
	Force bool
	// ScratchIn is the directory in which a temporary database is made, and then deleted.
	ScratchIn string
	// Progress is told how many offsets of the events topic have been read, and how many there are.
	Progress func(done, total int64)
}

// Copied says what a transfer has written.
type Copied struct {
	// HasState says that this run has copied the secret and the state.
	HasState bool
	Events   int64
}

type transfer struct {
	Options
	from, to installation
	scratch  *scratch
	// processors has the old processor's state, by partition.
	processors []*state
	copied     Copied
}

// Copy copies from one installation's topics to another's.
func Copy(ctx context.Context, from, to *config.Config, options Options) (Copied, error) {
	t := &transfer{Options: options}
	var err error
	if t.from, err = connect(from); err != nil {
		return Copied{}, err
	}
	defer t.from.client.Close()
	if t.to, err = connect(to); err != nil {
		return Copied{}, err
	}
	defer t.to.client.Close()
	// The old installation need not pass its checks: changed topics may be the reason for leaving it.
	if err := t.from.find(ctx, (*kafka.Cluster).Known); err != nil {
		return Copied{}, err
	}
	err = store.UseTemporary(options.ScratchIn, memory.Default, func(db *store.DB) error {
		t.scratch = &scratch{db: db}
		defer t.scratch.close()
		if t.State {
			return t.move(ctx)
		}
		return t.replace(ctx)
	})
	if err != nil {
		return Copied{}, err
	}
	return t.copied, nil
}

// requireOtherTopics refuses a copy of an installation to itself.
func (t *transfer) requireOtherTopics() error {
	hasSameTopics := t.from.TopicID(t.from.Topics.Events) == t.to.TopicID(t.to.Topics.Events)
	if hasSameTopics && t.hasSameSecret() {
		return errors.New("--from and --config are the same installation; give the new one another `name` or other kafka.brokers")
	}
	return nil
}

// requireStopped refuses while a role of the old installation is running.
func (t *transfer) requireStopped(ctx context.Context, role string) error {
	members, err := t.from.Members(ctx, t.from.client, role)
	if err != nil || len(members) == 0 {
		return err
	}
	return fmt.Errorf("the old installation's %ss are running, so both installations would do the same work; stop them first", role)
}

// ranges returns the offsets of the old events topic to copy, by partition. It includes partitions that
// someone has added by hand.
func (t *transfer) ranges(ctx context.Context) ([]kafka.Bounds, error) {
	ranges, err := t.from.PartitionBounds(ctx, t.from.Topics.Events)
	if err != nil || t.Since.IsZero() {
		return ranges, err
	}
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	for partition := range int32(len(ranges)) {
		ranges[partition].Start, err = kafka.OffsetAt(ctx, t.from.client, t.from.Topics.Events, partition, t.Since)
		if err != nil {
			return nil, err
		}
	}
	return ranges, nil
}

// readEvents visits the old events topic, partition by partition, and reports its progress.
func (t *transfer) readEvents(ctx context.Context, ranges []kafka.Bounds, visit func([]*kgo.Record) error) error {
	var done, total int64
	for _, bounds := range ranges {
		total += max(0, bounds.End-bounds.Start)
	}
	for partition := range int32(len(ranges)) {
		_, err := t.from.ReadRange(ctx, t.from.Topics.Events, partition, ranges[partition], func(records []*kgo.Record, offsets int64) error {
			done += offsets
			t.Progress(done, max(done, total))
			return visit(records)
		})
		if err != nil {
			return err
		}
	}
	return nil
}

// copyEvents writes to the new events topic what copiesOf returns for each record of the old one.
func (t *transfer) copyEvents(ctx context.Context, ranges []kafka.Bounds, copiesOf func(*kgo.Record) ([]*kgo.Record, error)) error {
	return t.readEvents(ctx, ranges, func(records []*kgo.Record) error {
		var all []*kgo.Record
		for _, record := range records {
			copies, err := copiesOf(record)
			if err != nil {
				return err
			}
			all = append(all, copies...)
		}
		if err := t.to.client.ProduceSync(ctx, all...).FirstErr(); err != nil {
			return fmt.Errorf("write to %s: %w", t.to.Topics.Events, err)
		}
		t.copied.Events += int64(len(all))
		return nil
	})
}

// stamped returns a record of the new events topic for each of a record's events. The stamp keeps an
// event's key from depending on its new offset, so that a second copy is a duplicate.
func (t *transfer) stamped(whole source.Arrival, parts []source.Arrival) (records []*kgo.Record) {
	if len(parts) == 0 {
		parts = []source.Arrival{whole}
	}
	for i := range parts {
		records = append(records, t.to.ToEvents(parts[i].Record(t.to.keyer)))
	}
	return records
}

// handled returns the old processor's next offset in a partition. Nothing has been handled in a partition
// that was added by hand.
func (t *transfer) handled(partition int32) int64 {
	if int(partition) >= len(t.processors) {
		return 0
	}
	return t.processors[partition].handled
}

// eachRecord adapts a visitor of records to [transfer.readEvents], which visits whole polls.
func eachRecord(visit func(*kgo.Record) error) func([]*kgo.Record) error {
	return func(records []*kgo.Record) error {
		for _, record := range records {
			if err := visit(record); err != nil {
				return err
			}
		}
		return nil
	}
}
