package store

import (
	"bytes"
	"cmp"
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"time"

	"github.com/cockroachdb/pebble/v2"

	"github.com/ringonce/ringonce/internal/wire"
)

// A Pebble key is the partition's number, one of these, and the caller's key.
const (
	spaceCheckpoint = iota
	spaceState
	spaceEnd
)

const checkpointVersion = 1

// Checkpoint says which part of which changelog a partition's copy reflects.
type Checkpoint struct {
	TopicID [16]byte
	// Next is the first changelog offset that is not in the copy.
	Next int64
	// AsOf is when the copy was last known to miss no tombstone.
	AsOf time.Time
}

// Partition is one partition's state, with the writes not yet applied laid over
// it. It is not safe for concurrent use.
type Partition struct {
	db     *pebble.DB
	number int32
	batch  *pebble.Batch
	// newBatch makes one that can be read, or one that is faster to write.
	newBatch func() *pebble.Batch
	key      []byte // scratch
	err      error  // of a write, reported by Apply
}

// Partition opens a partition's state. Close it to drop what is not applied.
func (db *DB) Partition(number int32) *Partition {
	return &Partition{db: db.pebble, number: number, batch: db.pebble.NewIndexedBatch(), newBatch: db.pebble.NewIndexedBatch}
}

// WriteOnly opens a partition's state for a caller that will neither Get nor Scan.
func (db *DB) WriteOnly(number int32) *Partition {
	newBatch := func() *pebble.Batch { return db.pebble.NewBatch() }
	return &Partition{db: db.pebble, number: number, batch: newBatch(), newBatch: newBatch}
}

// Free deletes a partition's copy, and gives its room on the disk back.
func (db *DB) Free(ctx context.Context, partition int32) error {
	from, to := prefix(nil, partition, spaceCheckpoint), prefix(nil, partition, spaceEnd)
	if err := db.pebble.DeleteRange(from, to, pebble.NoSync); err != nil {
		return err
	}
	return db.pebble.Compact(ctx, from, to, false)
}

// DiskUsage estimates a partition's bytes on disk, without those still in memory.
func (db *DB) DiskUsage(partition int32) (uint64, error) {
	return db.pebble.EstimateDiskUsage(prefix(nil, partition, spaceCheckpoint), prefix(nil, partition, spaceEnd))
}

func prefix(dst []byte, partition int32, space byte) []byte {
	return append(binary.BigEndian.AppendUint32(dst, uint32(partition)), space)
}

// stateKey's result is valid until the next call.
func (p *Partition) stateKey(key []byte) []byte {
	p.key = append(prefix(p.key[:0], p.number, spaceState), key...)
	return p.key
}

// Get returns a copy of a key's value, or nil.
func (p *Partition) Get(key []byte) ([]byte, error) { return get(p.batch, p.stateKey(key)) }

func get(from pebble.Reader, key []byte) ([]byte, error) {
	value, closer, err := from.Get(key)
	if errors.Is(err, pebble.ErrNotFound) {
		return nil, nil
	}
	if err != nil {
		return nil, fmt.Errorf("read the local state: %w", err)
	}
	value = bytes.Clone(value)
	return value, closer.Close()
}

// Set writes a key.
func (p *Partition) Set(key, value []byte) {
	p.err = cmp.Or(p.err, p.batch.Set(p.stateKey(key), value, nil))
}

// Delete removes a key.
func (p *Partition) Delete(key []byte) {
	p.err = cmp.Or(p.err, p.batch.Delete(p.stateKey(key), nil))
}

// Scan visits the keys in [from, to) until visit returns false. What it passes
// is valid only during the visit. Writes made meanwhile are not visited.
func (p *Partition) Scan(from, to []byte, visit func(key, value []byte) bool) error {
	lower, upper := bytes.Clone(p.stateKey(from)), bytes.Clone(p.stateKey(to))
	iter, err := p.batch.NewIter(&pebble.IterOptions{LowerBound: lower, UpperBound: upper})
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

// Checkpoint returns the last one applied to a partition. It is zero if there is none that
// this release can read, and the caller then wipes and restores.
func (db *DB) Checkpoint(partition int32) (Checkpoint, error) {
	value, err := get(db.pebble, prefix(nil, partition, spaceCheckpoint))
	if err != nil {
		return Checkpoint{}, err
	}
	var checkpoint Checkpoint
	r := wire.NewReader("the checkpoint", checkpointVersion, value)
	r.Fixed(checkpoint.TopicID[:])
	checkpoint.Next, checkpoint.AsOf = r.Int(), r.Time()
	if readable := r.Finish() == nil; !readable {
		checkpoint = Checkpoint{}
	}
	return checkpoint, nil
}

// Apply makes the writes so far part of the copy, atomically with a checkpoint.
func (p *Partition) Apply(checkpoint Checkpoint) error {
	w := wire.NewWriter(checkpointVersion)
	w.Fixed(checkpoint.TopicID[:])
	w.Int(checkpoint.Next)
	w.Time(checkpoint.AsOf)
	err := cmp.Or(p.err, p.batch.Set(prefix(nil, p.number, spaceCheckpoint), w, nil))
	if err == nil {
		err = p.batch.Commit(pebble.NoSync)
	}
	if err != nil {
		return fmt.Errorf("write the local state: %w", err)
	}
	p.Close()
	p.batch = p.newBatch()
	return nil
}

// Wipe deletes the partition's copy and its checkpoint.
func (p *Partition) Wipe() error {
	return p.db.DeleteRange(prefix(nil, p.number, spaceCheckpoint), prefix(nil, p.number, spaceEnd), pebble.NoSync)
}

// Close drops the writes that were not applied.
func (p *Partition) Close() {
	_ = p.batch.Close() // it fails only if closed twice
}
