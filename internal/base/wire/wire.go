// Package wire is the binary encoding of the values that ringonce stores for itself: a byte for the
// format version, then varints and length-prefixed strings. Fields have no names or tags, so a
// decoder must read them in the order in which they were written.
//
// A Reader never panics and never guesses. A value that is cut short, too long
// or of an unknown version gives an error that wraps [ErrUnreadable].
package wire

import (
	"encoding/binary"
	"errors"
	"fmt"
	"time"
)

// ErrUnreadable marks stored state that this release cannot read. Trying again
// does not help.
var ErrUnreadable = errors.New("unreadable state")

// Writer builds a value by appending to it. The Writer itself is the encoded bytes.
type Writer []byte

// NewWriter starts a value of the given format version.
func NewWriter(version byte) Writer { return append(make(Writer, 0, 128), version) }

// Uint appends an unsigned number.
func (w *Writer) Uint(v uint64) { *w = binary.AppendUvarint(*w, v) }

// Int appends a signed number.
func (w *Writer) Int(v int64) { *w = binary.AppendVarint(*w, v) }

// Byte appends one byte.
func (w *Writer) Byte(v byte) { *w = append(*w, v) }

// Bool appends a flag.
func (w *Writer) Bool(v bool) {
	if v {
		w.Byte(1)
	} else {
		w.Byte(0)
	}
}

// Fixed appends bytes whose length the reader knows.
func (w *Writer) Fixed(v []byte) { *w = append(*w, v...) }

// Bytes appends bytes with their length.
func (w *Writer) Bytes(v []byte) {
	w.Uint(uint64(len(v)))
	w.Fixed(v)
}

// Text appends a string with its length.
func (w *Writer) Text(v string) {
	w.Uint(uint64(len(v)))
	*w = append(*w, v...)
}

// Time appends a time to the microsecond. The zero time stays zero.
func (w *Writer) Time(v time.Time) {
	w.Bool(!v.IsZero())
	if !v.IsZero() {
		w.Int(v.UnixMicro())
	}
}

// Reader decodes a value, field by field. After a failure every read returns zero, so a decoder
// needs to check for an error only once, with [Reader.Finish].
type Reader struct {
	what string // names the value in errors
	rest []byte // has not been read yet
	err  error  // is the first failure
}

// NewReader opens a value that must have the given version. what names it in errors.
func NewReader(what string, version byte, value []byte) *Reader {
	// This function is small enough to be inlined, which keeps the Reader off the heap.
	r := &Reader{what: what, rest: value}
	r.expectVersion(version)
	return r
}

func (r *Reader) expectVersion(version byte) {
	if got := r.Byte(); r.err == nil && got != version {
		r.rest = nil
		r.err = fmt.Errorf("%w: %s has format version %d and this release reads version %d; "+
			"run the release that wrote it, or a later one", ErrUnreadable, r.what, got, version)
	}
}

// Fail marks the value as damaged. A decoder calls it when a field holds something impossible.
func (r *Reader) Fail() {
	r.rest = nil
	if r.err == nil {
		r.err = fmt.Errorf("%w: %s is damaged; only ringonce may write to its private topics", ErrUnreadable, r.what)
	}
}

// Err reports the first failure so far.
func (r *Reader) Err() error { return r.err }

// HasMore reports whether any bytes are unread. It is for a last field that a value may lack.
func (r *Reader) HasMore() bool { return len(r.rest) > 0 }

// Finish returns the first failure. Bytes that were left unread count as a failure too.
func (r *Reader) Finish() error {
	if len(r.rest) > 0 {
		r.Fail()
	}
	return r.err
}

// Uint reads an unsigned number.
func (r *Reader) Uint() uint64 {
	v, n := binary.Uvarint(r.rest)
	if n <= 0 {
		r.Fail()
		return 0
	}
	r.rest = r.rest[n:]
	return v
}

// Int reads a signed number.
func (r *Reader) Int() int64 {
	v, n := binary.Varint(r.rest)
	if n <= 0 {
		r.Fail()
		return 0
	}
	r.rest = r.rest[n:]
	return v
}

// Count reads the length of a list whose items take at least a byte each. It fails if fewer bytes
// remain, so a damaged length can't cause a huge allocation or loop.
func (r *Reader) Count() int {
	n := r.Uint()
	if n > uint64(len(r.rest)) {
		r.Fail()
		return 0
	}
	return int(n)
}

// Byte reads one byte.
func (r *Reader) Byte() byte {
	if len(r.rest) == 0 {
		r.Fail()
		return 0
	}
	b := r.rest[0]
	r.rest = r.rest[1:]
	return b
}

// Bool reads a flag.
func (r *Reader) Bool() bool { return r.Byte() != 0 }

// Fixed reads exactly len(dst) bytes into dst.
func (r *Reader) Fixed(dst []byte) {
	if len(r.rest) < len(dst) {
		r.Fail()
		return
	}
	copy(dst, r.rest)
	r.rest = r.rest[len(dst):]
}

// Bytes reads length-prefixed bytes, and returns nil if there are none. The result is not a copy:
// it shares the value's memory.
func (r *Reader) Bytes() []byte {
	n := r.Count()
	if n == 0 {
		return nil
	}
	v := r.rest[:n:n]
	r.rest = r.rest[n:]
	return v
}

// Text reads a string.
func (r *Reader) Text() string { return string(r.Bytes()) }

// TextLike reads a string that is likely to equal another. It then returns that other, and allocates nothing.
func (r *Reader) TextLike(likely string) string {
	text := r.Bytes()
	if string(text) == likely {
		return likely
	}
	return string(text)
}

// Time reads a time, in UTC.
func (r *Reader) Time() time.Time {
	if !r.Bool() {
		return time.Time{}
	}
	return time.UnixMicro(r.Int()).UTC()
}
