package stream

import (
	"context"
	"fmt"
	"log/slog"
	"sync/atomic"
	"time"

	"github.com/ringonce/ringonce/internal/base/wire"
	"github.com/ringonce/ringonce/internal/stream/store"
)

// A value that has been overwritten or deleted stays in Pebble's files and in the changelog until each
// has been compacted. A purge makes sure that both happen. It is a marker in the partition's state:
//
//   - Every process that writes the marker to its local state, as an owner or as a standby, then
//     compacts the role's [Role.PersonalKeys].
//   - Kafka compacts only closed segments, and closes a segment only when a record is appended to it. So
//     the marker says when the changelog's active segment will be old enough to close, and the owner
//     writes the marker once more at that time. An idle partition would otherwise never be compacted.

const (
	purgeMarkerVersion = 1
	// rollSlack is added to the age at which a segment closes. The segment may begin with the purge's own
	// records, which Kafka appends up to a transaction's timeout after the owner has read the clock.
	rollSlack = transactionTimeout + 2*time.Second
)

// purge is a term's view of its partition's purge marker.
type purge struct {
	// rollAt is when to write the marker again. It is zero if that has been done.
	rollAt time.Time
	// isAsked says that a command of this batch wants a purge, and segmentAge is the age at which Kafka
	// closes a segment of the changelog.
	isAsked    bool
	segmentAge time.Duration
	// isInBatch says that the batch has written the marker.
	isInBatch bool
}

// DoAndPurge is like [Member.Do], and also has the values that were overwritten or deleted until then
// removed from the disks. segmentAge is the age at which Kafka closes a segment of the changelog.
func (m *Member) DoAndPurge(ctx context.Context, partition int32, segmentAge time.Duration, work func(Task) error) error {
	return m.workers.do(ctx, partition, func(t *term) error {
		t.purge.isAsked = true
		t.purge.segmentAge = segmentAge
		return work(t.task)
	})
}

// read takes the time of the next roll from the stored marker, if there is one.
func (p *purge) read(local *store.Partition) error {
	value, err := local.Get([]byte(purgeMarkerKey))
	if err != nil || value == nil {
		return err
	}
	r := wire.NewReader("the purge marker", purgeMarkerVersion, value)
	p.rollAt = r.Time()
	return r.Finish()
}

// write adds the marker to the batch if a purge is asked for, or a roll is due. It must come after the
// task's writes, or a standby could compact before it has them.
func (p *purge) write(tx *Tx) {
	switch {
	case p.isAsked:
		p.rollAt = tx.Now().Add(p.segmentAge + rollSlack)
	case !p.rollAt.IsZero() && !tx.Now().Before(p.rollAt):
		p.rollAt = time.Time{}
	default:
		return
	}
	p.isAsked = false
	p.isInBatch = true
	w := wire.NewWriter(purgeMarkerVersion)
	w.Time(p.rollAt)
	tx.Set([]byte(purgeMarkerKey), w)
}

// purger compacts the local state in the background, so that no partition waits for it.
type purger struct {
	db       *store.DB
	prefixes []string
	log      *slog.Logger
	// isPending has an element for each partition. wake says that one of them may be set.
	isPending perPartition[atomic.Bool]
	wake      chan struct{}
}

func newPurger(role *Role, db *store.DB) *purger {
	return &purger{db: db, prefixes: role.PersonalKeys, log: role.Log, wake: make(chan struct{}, 1)}
}

// request asks for a partition's compaction. Pebble must have the partition's purge marker.
func (p *purger) request(partition int32) {
	p.isPending.of(partition).Store(true)
	select {
	case p.wake <- struct{}{}:
	default:
	}
}

// resume requests a compaction for each partition that has ever been purged, because the last run may
// have ended before it had done one.
func (p *purger) resume() error {
	for partition := range int32(len(p.isPending.all())) {
		local := p.db.Partition(partition)
		marker, err := local.Get([]byte(purgeMarkerKey))
		local.Close()
		if err != nil {
			return fmt.Errorf("look for a purge marker: %w", err)
		}
		if marker != nil {
			p.request(partition)
		}
	}
	return nil
}

// run returns when ctx ends.
func (p *purger) run(ctx context.Context) {
	for {
		select {
		case <-ctx.Done():
			return
		case <-p.wake:
		}
		for partition := range int32(len(p.isPending.all())) {
			if !p.isPending.of(partition).Swap(false) {
				continue
			}
			err := p.db.CompactPrefixes(ctx, partition, p.prefixes)
			if err != nil && ctx.Err() == nil {
				p.log.Warn("could not remove erased data from the local state's files; the next start tries again",
					"partition", partition, "error", err)
			}
		}
	}
}
