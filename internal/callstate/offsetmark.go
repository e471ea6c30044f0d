package callstate

import (
	"bytes"
	"encoding/binary"
	"time"

	"github.com/ringonce/ringonce/internal/base/wire"
)

const offsetMarkVersion = 1

// MarkKind says what became of a marked record. Its numbers are stored, and zero is no mark.
type MarkKind uint8

const (
	// MarkUnjudged is for a record that was ignored or undecodable. A rewind judges it again.
	MarkUnjudged MarkKind = iota + 1
	// MarkSettled is for a record that a person discarded. Until a partition has adopted a growth, it also
	// takes the place of [MarkForwarded], which the first release does not know. A rewind leaves it alone.
	MarkSettled
	// MarkForwarded is for a record that was forwarded or passed although its partition is on its path.
	// A rewind leaves it alone.
	MarkForwarded
)

// OffsetMark is what a rewind must know about a record of the events topic that left no receipt.
type OffsetMark struct {
	Kind  MarkKind
	SetAt time.Time
	// IgnoredKey is the key of the entry by which a timeline finds an ignored record, if it has one.
	// That entry is deleted with the mark.
	IgnoredKey []byte
}

// OffsetMarkKey returns the key of an offset's mark.
func OffsetMarkKey(offset int64) []byte {
	return binary.BigEndian.AppendUint64([]byte(OffsetMarkPrefix), uint64(offset))
}

// Encode returns the value that the state has for the mark.
func (m OffsetMark) Encode() []byte {
	w := wire.NewWriter(offsetMarkVersion)
	w.Byte(byte(m.Kind))
	w.Time(m.SetAt)
	w.Bytes(m.IgnoredKey)
	return w
}

// DecodeOffsetMark reads the value that [OffsetMark.Encode] returned.
func DecodeOffsetMark(value []byte) (OffsetMark, error) {
	r := wire.NewReader("an offset's mark", offsetMarkVersion, value)
	mark := OffsetMark{Kind: MarkKind(r.Byte()), SetAt: r.Time(), IgnoredKey: bytes.Clone(r.Bytes())}
	return mark, r.Finish()
}
