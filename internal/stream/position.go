package stream

import (
	"github.com/ringonce/ringonce/internal/base/wire"
	"github.com/ringonce/ringonce/internal/stream/replay"
	"github.com/ringonce/ringonce/internal/stream/store"
)

// Both versions of a position have the same fields. The second is there to stop the releases that know
// nothing of growth, which would start calls and operations that a later partition holds.
const (
	positionVersion      = 1
	grownPositionVersion = 2
)

// position is how far a partition has read its input. It is part of the state, and is the last
// changelog record of every batch.
type position struct {
	// next is the first input offset that is not handled.
	next int64
	// replay is the cursor of the latest replay, also once that is over.
	replay replay.Cursor
	// hasGrown says that the state depends on a growth. It never turns false again.
	hasGrown bool
}

// ExcludeOlderReleases says that the partition's state depends on a growth from this batch on. A release
// that knows nothing of growth then stops the partition as unreadable. A task calls it when it adopts a
// count, from any of its methods or while it is being opened. Further calls do nothing.
func (tx *Tx) ExcludeOlderReleases() { tx.position.hasGrown = true }

func (p position) version() byte {
	if p.hasGrown {
		return grownPositionVersion
	}
	return positionVersion
}

func (p position) encode() []byte {
	w := wire.NewWriter(p.version())
	w.Int(p.next)
	hasReplay := p.replay != replay.Cursor{}
	w.Bool(hasReplay)
	if hasReplay {
		w.Text(p.replay.ID)
		w.Text(p.replay.Terms)
		w.Int(p.replay.From)
		w.Int(p.replay.Next)
		w.Int(p.replay.End)
		w.Bool(p.replay.IsCut)
		w.Bool(p.replay.IsCanceled)
	}
	return w
}

func decodePosition(value []byte) (position, error) {
	p := position{hasGrown: len(value) > 0 && value[0] >= grownPositionVersion}
	r := wire.NewReader("the input position", p.version(), value)
	p.next = r.Int()
	if hasReplay := r.Bool(); hasReplay {
		p.replay.ID = r.Text()
		p.replay.Terms = r.Text()
		p.replay.From = r.Int()
		p.replay.Next = r.Int()
		p.replay.End = r.Int()
		p.replay.IsCut = r.Bool()
		p.replay.IsCanceled = r.Bool()
	}
	return p, r.Finish()
}

// readPosition returns the stored position. There is none before a partition's first batch.
func readPosition(local *store.Partition) (p position, found bool, err error) {
	value, err := local.Get([]byte(positionKey))
	if err != nil || value == nil {
		return position{}, false, err
	}
	p, err = decodePosition(value)
	return p, true, err
}

// HandledBy returns the next input offset that a changelog record holds. found is false for every
// record but a partition's position.
func HandledBy(key, value []byte) (next int64, found bool, err error) {
	if string(key) != positionKey {
		return 0, false, nil
	}
	p, err := decodePosition(value)
	return p.next, true, err
}

// EndsBatch reports whether a changelog record with this key is the last of its transaction.
func EndsBatch(key []byte) bool {
	return string(key) == positionKey || string(key) == takeoverMarkerKey
}
