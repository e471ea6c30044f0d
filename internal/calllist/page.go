// Package calllist lets a partition that a growth has added tell which calls its ancestors may know.
// Any other call can start on the new partition at once, without a visit to the ancestors. The package
// does no I/O of its own.
//
// An ancestor's call list has the first four bytes of each call hash in the ancestor's window. The new
// partition pulls the list in pages, and stores it. Two facts make that safe:
//
//   - An ancestor serves its list only after it has adopted the count that added the partition. From
//     then on it starts none of that partition's calls, so a page lacks no call that matters, whenever it
//     is read. The pages need no snapshot, and a later reading can only take calls off the list.
//   - A page has the ancestor's horizon, which covers every call that has left the ancestor's window.
//
// A list only saves work. While any list is incomplete, every call counts as listed.
package calllist

import (
	"bytes"
	"encoding/binary"
	"sort"
	"time"

	"github.com/ringonce/ringonce/dedup"
	"github.com/ringonce/ringonce/internal/event"
)

const (
	// prefixSize is how much of a call hash a list has. In a list of ten million calls, one new call in
	// 400 is taken for a listed one, and visits the ancestors for nothing.
	prefixSize = 4

	// The call hashes are divided into buckets by their first bits. A bucket is one stored value, and a
	// page has whole buckets. Ten million calls make buckets of 10 kB.
	bucketBits = 12
	buckets    = 1 << bucketBits

	// A page ends at either of these limits. The first bounds the ancestor's work for one page, and the
	// second the new partition's.
	entriesPerPage = 20_000
	bucketsPerPage = 256
)

// Query asks an ancestor for a page of its call list.
type Query struct {
	// Count is the partition count that added the partition which asks.
	Count int32 `json:"count"`
	// The page starts at the bucket From, and ends before the bucket To at the latest.
	From int `json:"from"`
	To   int `json:"to"`
	// Entries is about how many of its window's entries the ancestor reads.
	Entries int `json:"entries"`
}

// Page is the part of a call list in the buckets [From, To).
type Page struct {
	From int `json:"from"`
	To   int `json:"to"`
	// Prefixes has the prefixes of the call hashes, one after another and sorted.
	Prefixes []byte        `json:"prefixes"`
	Horizon  dedup.Horizon `json:"horizon"`
	// Erasures has the erased calls of those buckets, which a new partition must keep erased.
	Erasures []Erasure `json:"erasures,omitempty"`
}

// Erasure says up to which time a call's events have been erased.
type Erasure struct {
	Call  event.CallHash `json:"call"`
	Until time.Time      `json:"until"`
}

// ReadPage answers a query from an ancestor's window, which must have been flushed. It lists the calls that
// have expired and are not swept yet, because the horizon does not cover those. It leaves Erasures empty.
func ReadPage(window *dedup.Window, query Query) (Page, error) {
	page := Page{From: query.From, To: query.To}
	var first dedup.SubjectID
	binary.BigEndian.PutUint16(first[:], uint16(query.From)<<(16-bucketBits))
	entries := 0
	var last [prefixSize]byte
	err := window.EachEntry(first, func(id dedup.SubjectID) bool {
		bucket := bucketOf(id[:])
		if entries >= query.Entries && bucket > bucketOf(last[:]) {
			page.To = min(page.To, bucket)
		}
		if bucket >= page.To {
			return false
		}
		if prefix := [prefixSize]byte(id[:]); entries == 0 || prefix != last {
			page.Prefixes = append(page.Prefixes, prefix[:]...)
			last = prefix
		}
		entries++
		return true
	})
	page.Horizon = window.Horizon()
	return page, err
}

// Spans reports whether a call hash is in one of the page's buckets.
func (p *Page) Spans(call event.CallHash) bool {
	bucket := bucketOf(call[:])
	return p.From <= bucket && bucket < p.To
}

func bucketOf(hash []byte) int { return int(binary.BigEndian.Uint16(hash) >> (16 - bucketBits)) }

// prefixes is a sorted set of the prefixes of call hashes, one after another.
type prefixes []byte

func (p prefixes) count() int { return len(p) / prefixSize }

func (p prefixes) at(i int) []byte { return p[i*prefixSize:][:prefixSize] }

func (p prefixes) has(hash []byte) bool {
	_, found := sort.Find(p.count(), func(i int) int { return bytes.Compare(hash[:prefixSize], p.at(i)) })
	return found
}

// cutAfter returns the prefixes up to the end of a bucket, and the rest.
func (p prefixes) cutAfter(bucket int) (upTo, rest prefixes) {
	split := sort.Search(p.count(), func(i int) bool { return bucketOf(p.at(i)) > bucket }) * prefixSize
	return p[:split], p[split:]
}

func (p prefixes) intersect(other prefixes) prefixes {
	var both prefixes
	for i := range p.count() {
		if other.has(p.at(i)) {
			both = append(both, p.at(i)...)
		}
	}
	return both
}
