package stream

import (
	"sync"

	"github.com/twmb/franz-go/pkg/kgo"
)

const (
	recordsPerBlock = 128
	bytesPerBlock   = 64 << 10
)

type (
	recordBlock [recordsPerBlock]kgo.Record
	byteBlock   [bytesPerBlock]byte
)

// All partitions share the blocks, so an idle partition has none.
var (
	recordBlocks = sync.Pool{New: func() any { return new(recordBlock) }}
	byteBlocks   = sync.Pool{New: func() any { return new(byteBlock) }}
)

// batchMemory has the records that one batch writes, and some of their bytes. Later batches reuse that
// memory, which would otherwise be a fifth of all that the processor allocates.
type batchMemory struct {
	recordBlocks []*recordBlock
	byteBlocks   []*byteBlock
	// freeRecords and freeBytes are the unused ends of the last blocks.
	freeRecords []kgo.Record
	freeBytes   []byte
}

// newRecord returns a zero record.
func (m *batchMemory) newRecord() *kgo.Record {
	if len(m.freeRecords) == 0 {
		block := recordBlocks.Get().(*recordBlock)
		m.recordBlocks = append(m.recordBlocks, block)
		m.freeRecords = block[:]
	}
	record := &m.freeRecords[0]
	m.freeRecords = m.freeRecords[1:]
	return record
}

// newBuffer returns an empty slice with the given capacity.
func (m *batchMemory) newBuffer(capacity int) []byte {
	if capacity > bytesPerBlock/8 {
		return make([]byte, 0, capacity) // It could leave much of a block unused.
	}
	if len(m.freeBytes) < capacity {
		block := byteBlocks.Get().(*byteBlock)
		m.byteBlocks = append(m.byteBlocks, block)
		m.freeBytes = block[:]
	}
	buffer := m.freeBytes[:0:capacity]
	m.freeBytes = m.freeBytes[capacity:]
	return buffer
}

// release ends the life of every record and buffer.
func (m *batchMemory) release() {
	for _, block := range m.recordBlocks {
		clear(block[:])
		recordBlocks.Put(block)
	}
	for _, block := range m.byteBlocks {
		byteBlocks.Put(block)
	}
	*m = batchMemory{}
}
