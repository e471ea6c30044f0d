package stream

import (
	"sync"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/ringonce/ringonce/internal/base/slab"
)

const bytesPerBlock = 64 << 10

type byteBlock [bytesPerBlock]byte

// All partitions share the blocks, so an idle partition has none.
var (
	unusedRecords slab.Pool[kgo.Record]
	byteBlocks    = sync.Pool{New: func() any { return new(byteBlock) }}
)

// batchMemory has the records that one batch writes, and some of their bytes. Later batches reuse that
// memory, which would otherwise be a fifth of all that the processor allocates.
type batchMemory struct {
	records    slab.Slab[kgo.Record]
	byteBlocks []*byteBlock
	// freeBytes is the unused end of the last block.
	freeBytes []byte
}

// newRecord returns a zero record.
func (m *batchMemory) newRecord() *kgo.Record { return m.records.New(&unusedRecords) }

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
	m.records.Release(&unusedRecords)
	for _, block := range m.byteBlocks {
		byteBlocks.Put(block)
	}
	*m = batchMemory{}
}
