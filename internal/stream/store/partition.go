package store

import (
	"bytes"
	"fmt"

	"github.com/cockroachdb/pebble/v2"
)

// Partition reads and writes one partition's local state. It keeps its recent writes in memory, in
// front of Pebble. A call's state is written several times within moments, so most reads and many
// writes never reach Pebble.
//
// A read sees every earlier write, but Pebble gets the writes only together with a checkpoint, from
// [Partition.Apply] or [Partition.ApplyLater]. A Partition is not safe for concurrent use.
type Partition struct {
	db *DB
	// writer is given the recent writes when a scan or a flush needs them in a Pebble batch.
	writer *Writer
	// newer takes each write, and Pebble may lack any of them. Once newer has been flushed and is
	// large enough, it becomes older, which is only a cache: Pebble has all of its writes.
	newer, older *recentWrites
	// seeker is the iterator for reads of single keys. It is nil until a read needs it.
	seeker *pebble.Iterator

	// pending is the last checkpoint that the caller gave, or nil if Pebble has that checkpoint.
	pending *Checkpoint
	// isAhead says that there are writes after the last checkpoint, which may never be committed.
	isAhead bool
}

// Partition opens a partition's local state. The caller must close it.
func (db *DB) Partition(number int32) *Partition {
	db.openPartitions.Add(1)
	return &Partition{
		db:     db,
		writer: newWriter(number, db.pebble.NewIndexedBatch),
		newer:  newRecentWrites(0),
		older:  newRecentWrites(0),
	}
}

// Get returns a key's value, or nil if the key does not exist. The caller must not change the value.
func (p *Partition) Get(key []byte) ([]byte, error) {
	hash := hashOf(key)
	if value, found := p.newer.get(key, hash); found {
		return value, nil
	}
	if value, found := p.older.get(key, hash); found {
		return value, nil
	}
	value, err := p.seek(p.writer.stateKey(key))
	if err != nil {
		return nil, fmt.Errorf("read the local state: %w", err)
	}
	return value, nil
}

// seek reads one key from Pebble. Most keys that we look up belong to new calls and do not exist,
// so we use an iterator: unlike Get, it checks the last level's Bloom filters.
func (p *Partition) seek(key []byte) ([]byte, error) {
	if p.seeker == nil {
		seeker, err := p.db.pebble.NewIter(&pebble.IterOptions{UseL6Filters: true})
		if err != nil {
			return nil, err
		}
		p.seeker = seeker
	}
	if !p.seeker.SeekPrefixGE(key) {
		return nil, p.seeker.Error()
	}
	value, err := p.seeker.ValueAndErr()
	return append([]byte{}, value...), err // not nil even if the value is empty
}

// Rest closes the iterator that reads use, and the next read opens another. An open iterator keeps
// Pebble from freeing old memtables and files, so call this before the partition goes idle.
func (p *Partition) Rest() {
	if p.seeker != nil {
		_ = p.seeker.Close() // seek has reported any error
		p.seeker = nil
	}
}

// Set writes a key. It copies the key and the value. A nil value deletes the key.
func (p *Partition) Set(key, value []byte) {
	p.newer.put(write{key: key, value: value})
	p.isAhead = true
}

// Delete removes a key.
func (p *Partition) Delete(key []byte) { p.Set(key, nil) }

func (p *Partition) addToBatch(w write) { p.writer.Write(w.key, w.value) }

// Scan visits the keys in [from, to) in order, until visit returns false. The key and the value are
// valid only during the visit. Writes made during the scan are not visited.
func (p *Partition) Scan(from, to []byte, visit func(key, value []byte) bool) error {
	// The recent writes are not sorted, so those in the range go into the batch, whose iterator
	// merges them with what Pebble has.
	p.newer.drain(firstByte(from), firstByte(to), p.addToBatch)
	lower := bytes.Clone(p.writer.stateKey(from))
	upper := bytes.Clone(p.writer.stateKey(to))
	iter, err := p.writer.batch.NewIter(&pebble.IterOptions{LowerBound: lower, UpperBound: upper})
	if err != nil {
		return fmt.Errorf("scan the local state: %w", err)
	}
	prefixLen := len(lower) - len(from)
	for ok := iter.First(); ok; ok = iter.Next() {
		value, err := iter.ValueAndErr()
		if err != nil || !visit(iter.Key()[prefixLen:], value) {
			break // Close reports the error
		}
	}
	return iter.Close()
}

// Apply commits the writes so far to Pebble, atomically with a checkpoint.
func (p *Partition) Apply(checkpoint Checkpoint) error {
	p.setPending(checkpoint)
	return p.Flush()
}

// ApplyLater is like [Partition.Apply], but puts off the write to Pebble until the partition has
// used its share of the memory, or until Flush or Close. If there are writes after the checkpoint
// at that Flush or Close, nothing is written, and Pebble stays at an earlier checkpoint.
func (p *Partition) ApplyLater(checkpoint Checkpoint) error {
	p.setPending(checkpoint)
	isFull := p.newer.size+int64(p.writer.batch.Len()) >= p.memoryShare()
	if isFull || p.isCheapToFlush() {
		return p.Flush()
	}
	return nil
}

// isCheapToFlush reports whether a flush is nearly due, and most of what was written has been deleted
// again. A relay deletes each payload moments after writing it. If a flush came between the two, Pebble
// would have to compress, write and compact that payload.
func (p *Partition) isCheapToFlush() bool {
	return p.newer.size >= p.memoryShare()/2 && p.newer.deleted >= p.newer.size*2/5
}

func (p *Partition) setPending(checkpoint Checkpoint) {
	p.pending = &checkpoint
	p.isAhead = false
}

// memoryShare is the number of bytes that newer may take. older may take as much again.
func (p *Partition) memoryShare() int64 {
	return p.db.budget.RecentWrites() / 2 / p.db.openPartitions.Load()
}

// Flush does the write that [Partition.ApplyLater] has put off. It does nothing if there are writes
// after that checkpoint, because it can't separate them from the earlier writes.
func (p *Partition) Flush() error {
	if p.pending == nil || p.isAhead {
		return nil
	}
	p.Rest() // the iterator would not see what is written here
	if err := p.commit(*p.pending); err != nil {
		return fmt.Errorf("write the local state: %w", err)
	}
	p.pending = nil
	if p.newer.size >= p.memoryShare()/2 {
		p.rotate()
	}
	return nil
}

// commit gives Pebble the writes that it lacks, together with a checkpoint. They go into a batch that
// is reused and has no index, because growing and indexing the writer's batch is most of a flush's cost.
func (p *Partition) commit(checkpoint Checkpoint) error {
	all := &Writer{partition: p.writer.partition, batch: p.db.flushBatch(), err: p.writer.err}
	if err := all.batch.Apply(p.writer.batch, nil); err != nil {
		return err
	}
	p.newer.drain(0, 0xff, func(w write) { all.Write(w.key, w.value) })
	if err := all.commit(checkpoint); err != nil {
		p.writer.err = err // The drained writes are lost, so no later checkpoint may be written.
		return err
	}
	all.batch.Reset()
	p.db.flushBatches.Put(all.batch)
	p.writer.startBatch()
	return nil
}

// rotate drops older, and puts newer in its place. Pebble must have all of newer's writes.
func (p *Partition) rotate() {
	if p.newer.size > 2*p.memoryShare() {
		// One large batch has left the partition far over its share, so it keeps no cache.
		p.older = newRecentWrites(0)
		p.newer = newRecentWrites(0)
		return
	}
	p.older = p.newer
	p.older.undrained = nil // older is only read
	p.newer = newRecentWrites(p.older.index.taken)
}

// Close flushes the partition if it can, and drops the writes that are left.
func (p *Partition) Close() {
	// A write to a database that has failed may never return.
	if !p.db.hasFailed() {
		_ = p.Flush() // the changelog has what this loses
	}
	p.Rest()
	p.writer.Close()
	p.db.openPartitions.Add(-1)
}
