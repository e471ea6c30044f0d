package store

import (
	"hash/maphash"
	"math/bits"
)

var hashSeed = maphash.MakeSeed()

// keyHash is never zero.
type keyHash uint32

func hashOf(key []byte) keyHash { return max(keyHash(maphash.Bytes(hashSeed, key)), 1) }

// index is a hash table with linear probing, from keys to their locations in a log. The keys are only in
// the log. A lookup reads one cache line of it, where a Go map would read three.
type index struct {
	// slots has a power of two as its length.
	slots []slot
	taken int
}

// slot is free if its hash is zero.
type slot struct {
	hash keyHash
	location
}

// newIndex returns an index that can take so many keys before it must grow.
func newIndex(keys int) index {
	return index{slots: make([]slot, 1<<bits.Len(uint(keys+keys/3+1)))}
}

// find returns the slot with this hash for which isKey is true, or else the free slot that the key would take.
func (x *index) find(hash keyHash, isKey func(location) bool) *slot {
	mask := len(x.slots) - 1
	for i := int(hash) & mask; ; i = (i + 1) & mask {
		s := &x.slots[i]
		if s.hash == 0 || (s.hash == hash && isKey(s.location)) {
			return s
		}
	}
}

// add fills a free slot that find has returned. No slot is valid afterwards.
func (x *index) add(free *slot, hash keyHash, l location) {
	*free = slot{hash: hash, location: l}
	x.taken++
	if x.taken >= len(x.slots)*3/4 {
		x.grow()
	}
}

func (x *index) grow() {
	former := x.slots
	x.slots = make([]slot, 2*len(former))
	for _, s := range former {
		if s.hash != 0 {
			*x.find(s.hash, func(location) bool { return false }) = s
		}
	}
}
