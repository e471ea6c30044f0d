package kafka

import "encoding/binary"

// The byte positions of the fields in the header of a record batch, which starts with its offset.
const (
	batchLengthAt     = 8
	batchLengthEnd    = 12 // the length counts the bytes from here on
	batchMagicAt      = 16
	batchChecksumAt   = 17
	batchChecksumEnd  = 21 // the checksum covers the bytes from here on
	lastOffsetDeltaAt = 23
	batchHeaderBytes  = 61
)

// The bits of a batch's attributes.
const (
	batchCodecBits       = 0b111
	batchHasLogTime      = 1 << 3
	batchIsTransactional = 1 << 4
	batchIsControl       = 1 << 5
)

// wholeBatches returns the length of the fewest leading batches that together have at least minBytes,
// or of all the whole batches if they have less. A response may end in the middle of a batch.
func wholeBatches(batches []byte, minBytes int) (length int) {
	for length < minBytes && len(batches)-length >= batchLengthEnd {
		end := length + batchLengthEnd + int(binary.BigEndian.Uint32(batches[length+batchLengthAt:]))
		if end > len(batches) {
			break
		}
		length = end
	}
	return length
}

// lastOffsetIn returns the last offset in one or more whole batches.
func lastOffsetIn(batches []byte) int64 {
	for length := wholeBatches(batches, 1); length < len(batches); length = wholeBatches(batches, 1) {
		batches = batches[length:]
	}
	// A batch of format 2 starts with its first offset. The older formats start with their last.
	offset := int64(binary.BigEndian.Uint64(batches))
	if len(batches) >= lastOffsetDeltaAt+4 && batches[batchMagicAt] == 2 {
		offset += int64(binary.BigEndian.Uint32(batches[lastOffsetDeltaAt:]))
	}
	return offset
}
