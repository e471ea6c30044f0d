package kafka

import (
	"bytes"
	"encoding/binary"
	"hash/crc32"
	"sync"

	"github.com/twmb/franz-go/pkg/kbin"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"
)

// batchBuffers are what encodeBatch works in.
type batchBuffers struct {
	plain      []byte
	compressed bytes.Buffer
}

var (
	batchBufferPool = sync.Pool{New: func() any { return new(batchBuffers) }}
	snappy, _       = kgo.DefaultCompressor(kgo.SnappyCompression()) // Only an unknown codec is an error.
	castagnoli      = crc32.MakeTable(crc32.Castagnoli)
)

// encodeBatch returns a transactional batch with as many of the first records as fit in maxBytes before
// they are compressed, and their number. It takes at least one. All get the first record's timestamp.
func encodeBatch(records []*kgo.Record, maxBytes int, producer ProducerID, sequence int32) (encoded []byte, count int) {
	buffers := batchBufferPool.Get().(*batchBuffers)
	defer batchBufferPool.Put(buffers)
	plain := buffers.plain[:0]
	for ; count < len(records); count++ {
		longer := appendRecord(plain, records[count], int32(count))
		if count > 0 && batchHeaderBytes+len(longer) > maxBytes {
			break
		}
		plain = longer
	}
	buffers.plain = plain

	timestamp := records[0].Timestamp.UnixMilli()
	batch := kmsg.RecordBatch{
		PartitionLeaderEpoch: NoEpoch,
		Magic:                2,
		Attributes:           batchIsTransactional,
		LastOffsetDelta:      int32(count - 1),
		FirstTimestamp:       timestamp,
		MaxTimestamp:         timestamp,
		ProducerID:           producer.ID,
		ProducerEpoch:        producer.Epoch,
		FirstSequence:        sequence,
		NumRecords:           int32(count),
		Records:              plain,
	}
	buffers.compressed.Reset()
	if compressed, codec := snappy.Compress(&buffers.compressed, plain); compressed != nil && len(compressed) < len(plain) {
		batch.Records = compressed
		batch.Attributes |= int16(codec)
	}
	size := batchHeaderBytes + len(batch.Records)
	batch.Length = int32(size - batchLengthEnd)
	encoded = batch.AppendTo(make([]byte, 0, size))
	binary.BigEndian.PutUint32(encoded[batchChecksumAt:], crc32.Checksum(encoded[batchChecksumEnd:], castagnoli))
	return encoded, count
}

// appendRecord appends a record as the one at an index of its batch. kmsg.Record could do that too, but
// it must be told its length, which starts the record.
func appendRecord(dst []byte, record *kgo.Record, index int32) []byte {
	const attributes, timestampDelta = 0, 0 // Each takes one byte.
	headerCount := int32(len(record.Headers))
	length := 2 + kbin.VarintLen(index) + fieldBytes(len(record.Key)) + fieldBytes(len(record.Value)) + kbin.VarintLen(headerCount)
	for _, header := range record.Headers {
		length += fieldBytes(len(header.Key)) + fieldBytes(len(header.Value))
	}

	dst = kbin.AppendVarint(dst, int32(length))
	dst = append(dst, attributes, timestampDelta)
	dst = kbin.AppendVarint(dst, index)
	dst = kbin.AppendVarintBytes(dst, record.Key)
	dst = kbin.AppendVarintBytes(dst, record.Value)
	dst = kbin.AppendVarint(dst, headerCount)
	for _, header := range record.Headers {
		dst = kbin.AppendVarintString(dst, header.Key)
		dst = kbin.AppendVarintBytes(dst, header.Value)
	}
	return dst
}

// fieldBytes is the size of so many bytes together with their length. A nil field has the size of an empty one.
func fieldBytes(length int) int { return kbin.VarintLen(int32(length)) + length }
