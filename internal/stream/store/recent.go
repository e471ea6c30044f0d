package store

import (
	"bytes"
	"encoding/binary"
	"slices"
)

const (
	// chunkBytes is the size of a chunk of the log. A larger entry gets a chunk of its own.
	chunkBytes = 32 << 10
	// The header of an entry has the key's length, the value's length and a flag, at these places.
	valueLengthAt    = 4
	isReplacedAt     = 8
	entryHeaderBytes = 9
	// indexBytes is about what a write takes outside its chunk, in index and undrained.
	indexBytes = 24
)

// recentWrites is a log of writes in memory, with an index of each key's last write. A map of
// slices would be simpler, but the garbage collector would spend a tenth of the process's time
// following its pointers.
//
// An entry in the log is a header, the key and the value. The header has the value's length plus one, and
// 0 for a deletion, which tells that from an empty value. Its flag says that the key was written again.
type recentWrites struct {
	index  index
	chunks [][]byte
	// size is about how many bytes of memory all of this takes.
	size int64
	// deleted is the part of size that is taken by values which a later write has deleted.
	deleted int64
	// undrained has the writes that drain has not visited yet, by their keys' first byte.
	undrained map[byte]*[]location
}

// location is where an entry starts in the log.
type location struct{ chunk, offset uint32 }

// write is a key and its new value, which is nil for a deletion.
type write struct{ key, value []byte }

func newRecentWrites(expectedKeys int) *recentWrites {
	return &recentWrites{index: newIndex(expectedKeys), undrained: map[byte]*[]location{}}
}

// entryAt returns the log from an entry's start to the end of its chunk.
func (r *recentWrites) entryAt(l location) []byte { return r.chunks[l.chunk][l.offset:] }

// at decodes an entry. The result shares the log's memory.
func (r *recentWrites) at(l location) (w write) {
	entry := r.entryAt(l)
	keyEnd := entryHeaderBytes + binary.LittleEndian.Uint32(entry)
	w.key = entry[entryHeaderBytes:keyEnd]
	if lengthPlusOne := binary.LittleEndian.Uint32(entry[valueLengthAt:]); lengthPlusOne > 0 {
		end := keyEnd + lengthPlusOne - 1
		w.value = entry[keyEnd:end:end]
	}
	return w
}

// find returns a key's slot in the index, which is free if the key has no write.
func (r *recentWrites) find(key []byte, hash keyHash) *slot {
	return r.index.find(hash, func(l location) bool { return bytes.Equal(r.at(l).key, key) })
}

// get returns the value of a key's last write. A deleted key is found, with a nil value.
func (r *recentWrites) get(key []byte, hash keyHash) (value []byte, found bool) {
	s := r.find(key, hash)
	if s.hash == 0 {
		return nil, false
	}
	return r.at(s.location).value, true
}

func (r *recentWrites) put(w write) {
	l := r.appendEntry(w)
	hash := hashOf(w.key)
	if s := r.find(w.key, hash); s.hash == 0 {
		r.index.add(s, hash, l)
	} else {
		if w.value == nil {
			r.deleted += int64(len(r.at(s.location).value))
		}
		r.entryAt(s.location)[isReplacedAt] = 1
		s.location = l
	}
	r.size += indexBytes

	list := r.undrained[firstByte(w.key)]
	if list == nil {
		list = new([]location)
		r.undrained[firstByte(w.key)] = list
	}
	*list = append(*list, l)
}

// appendEntry copies a write to the end of the log, and starts a new chunk if it does not fit.
func (r *recentWrites) appendEntry(w write) location {
	length := entryHeaderBytes + len(w.key) + len(w.value)
	last := len(r.chunks) - 1
	if last < 0 || cap(r.chunks[last])-len(r.chunks[last]) < length {
		r.chunks = append(r.chunks, make([]byte, 0, max(chunkBytes, length)))
		last++
		r.size += int64(cap(r.chunks[last]))
	}
	lengthPlusOne := 0
	if w.value != nil {
		lengthPlusOne = len(w.value) + 1
	}
	chunk := r.chunks[last]
	l := location{chunk: uint32(last), offset: uint32(len(chunk))}
	chunk = binary.LittleEndian.AppendUint32(chunk, uint32(len(w.key)))
	chunk = binary.LittleEndian.AppendUint32(chunk, uint32(lengthPlusOne))
	chunk = append(chunk, 0)
	chunk = append(chunk, w.key...)
	r.chunks[last] = append(chunk, w.value...)
	return l
}

func firstByte(key []byte) byte {
	if len(key) == 0 {
		return 0
	}
	return key[0]
}

// drain visits the last write of each key whose first byte is in [from, to], unless an earlier call
// has visited that write. The writes stay in the log. Keys with the same first byte are visited in
// order, because Pebble inserts sorted keys several times as fast.
func (r *recentWrites) drain(from, to byte, visit func(write)) {
	for first, list := range r.undrained {
		if first < from || first > to || len(*list) == 0 {
			continue
		}
		entries := make([]sortEntry, 0, len(*list))
		for _, l := range *list {
			if r.entryAt(l)[isReplacedAt] == 0 {
				var start [9]byte
				copy(start[:], r.at(l).key)
				entries = append(entries, sortEntry{abbreviatedKey: binary.BigEndian.Uint64(start[1:]), location: l})
			}
		}
		slices.SortFunc(entries, r.compare)
		for _, entry := range entries {
			visit(r.at(entry.location))
		}
		*list = (*list)[:0]
	}
}

// sortEntry is a write as drain sorts it.
type sortEntry struct {
	// abbreviatedKey is the eight bytes after the key's first. They decide most comparisons, so the
	// sort seldom has to read the log.
	abbreviatedKey uint64
	location
}

func (r *recentWrites) compare(a, b sortEntry) int {
	switch {
	case a.abbreviatedKey < b.abbreviatedKey:
		return -1
	case a.abbreviatedKey > b.abbreviatedKey:
		return 1
	default:
		return bytes.Compare(r.at(a.location).key, r.at(b.location).key)
	}
}
