package wire

const chunkBytes = 8 << 10

// Arena makes many small values with few allocations. The zero value is ready to use.
type Arena struct {
	scratch []byte
	// free is the unused end of the latest chunk.
	free []byte
}

// Scratch returns an empty buffer to encode a value in. The next call returns the same memory.
func (a *Arena) Scratch() Writer {
	if a.scratch == nil {
		a.scratch = make([]byte, 0, chunkBytes/4)
	}
	return a.scratch[:0]
}

// Keep returns a copy of a value. The copy is never overwritten, but it shares a chunk of some
// kilobytes with others, so it should not be kept for long.
func (a *Arena) Keep(value []byte) []byte {
	if len(value) > chunkBytes/4 {
		return append([]byte{}, value...)
	}
	if a.free == nil || len(a.free) < len(value) {
		a.free = make([]byte, chunkBytes)
	}
	kept := a.free[:len(value):len(value)]
	a.free = a.free[len(value):]
	copy(kept, value)
	return kept
}
