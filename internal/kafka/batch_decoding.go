package kafka

import (
	"hash/crc32"
	"math/bits"
	"slices"
	"sync"
	"time"

	"github.com/twmb/franz-go/pkg/kbin"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"
)

const (
	// minRecordBytes and minHeaderBytes keep a damaged count from causing a huge allocation.
	minRecordBytes = 7
	minHeaderBytes = 2
	// maxSharedKeyBytes bounds the header keys that a decoder keeps.
	maxSharedKeyBytes = 64
)

// batchDecoder decodes one partition's intact batches of today's format, and gives the same records as
// franz-go. But franz-go allocates five times for a gateway's record, whereas a batchDecoder shares the
// headers' keys between records, and can reuse a batch's memory. Any other batch is left to franz-go.
type batchDecoder struct {
	topic        string
	partition    int32
	decompressor kgo.Decompressor
	// headerKeys has the latest key at each place among a record's headers.
	headerKeys [8]string
	// current is the memory of the batch that is being decoded.
	current *decodedBatch
	// reusesMemory says that recycle will be called. lent then has the batches since its last call.
	reusesMemory bool
	lent         []*decodedBatch
}

// decodedBatch is the memory of one batch's records.
type decodedBatch struct {
	// sizeClass is the number of bits in the compressed size. Batches of one class need similar room.
	sizeClass    int
	decompressed []byte
	records      []kgo.Record
	headers      []kgo.RecordHeader
}

// unusedBatches has the recycled batches of each size class.
var unusedBatches [33]sync.Pool

func newBatchDecoder(topic string, partition int32, reusesMemory bool) *batchDecoder {
	d := &batchDecoder{topic: topic, partition: partition, reusesMemory: reusesMemory}
	d.decompressor = kgo.DefaultDecompressor(d)
	return d
}

// GetDecompressBytes implements [kgo.PoolDecompressBytes].
func (d *batchDecoder) GetDecompressBytes([]byte, kgo.CompressionCodecType) []byte {
	return d.current.decompressed
}

// PutDecompressBytes implements [kgo.PoolDecompressBytes]. The bytes stay with their batch.
func (*batchDecoder) PutDecompressBytes([]byte) {}

// decode returns the records of one whole batch, and the size of their bytes. It reports false for a batch
// that is damaged or of an older format.
func (d *batchDecoder) decode(encoded []byte) (records []kgo.Record, size int, ok bool) {
	var batch kmsg.RecordBatch
	if len(encoded) < batchHeaderBytes || encoded[batchMagicAt] != 2 || batch.ReadFrom(encoded) != nil {
		return nil, 0, false
	}
	if crc32.Checksum(encoded[batchChecksumEnd:], castagnoli) != uint32(batch.CRC) {
		return nil, 0, false
	}
	d.current = d.newBatch(bits.Len32(uint32(len(encoded))))
	defer func() { d.current = nil }()

	plain := batch.Records
	if codec := kgo.CompressionCodecType(batch.Attributes & batchCodecBits); codec != kgo.CodecNone {
		var err error
		if plain, err = d.decompressor.Decompress(plain, codec); err != nil {
			return nil, 0, false
		}
		d.current.decompressed = plain
	}
	if !d.readRecords(&batch, plain) {
		return nil, 0, false
	}
	return d.current.records, len(plain), true
}

// newBatch returns an empty batch, which may have room from an earlier use.
func (d *batchDecoder) newBatch(sizeClass int) *decodedBatch {
	if !d.reusesMemory {
		return new(decodedBatch)
	}
	batch, ok := unusedBatches[sizeClass].Get().(*decodedBatch)
	if !ok {
		batch = &decodedBatch{sizeClass: sizeClass}
	}
	d.lent = append(d.lent, batch)
	return batch
}

// readRecords fills the current batch from its decompressed bytes, and reports whether they are well-formed.
func (d *batchDecoder) readRecords(batch *kmsg.RecordBatch, plain []byte) bool {
	count := int(batch.NumRecords)
	if count < 0 || count > len(plain)/minRecordBytes {
		return false
	}
	hasLogTime := batch.Attributes&batchHasLogTime != 0
	common := kgo.Record{
		Topic:         d.topic,
		Partition:     d.partition,
		Attrs:         attributesOf(batch),
		ProducerID:    batch.ProducerID,
		ProducerEpoch: batch.ProducerEpoch,
		LeaderEpoch:   batch.PartitionLeaderEpoch,
	}
	d.current.records = slices.Grow(d.current.records, count)[:count]
	all := kbin.Reader{Src: plain}
	for i := range d.current.records {
		fields := kbin.Reader{Src: all.VarintBytes()}
		record := &d.current.records[i]
		*record = common
		fields.Int8() // The record's own attributes are unused.
		millis := batch.FirstTimestamp + fields.Varlong()
		if hasLogTime {
			millis = batch.MaxTimestamp
		}
		record.Timestamp = time.Unix(0, millis*int64(time.Millisecond))
		record.Offset = batch.FirstOffset + int64(fields.Varint())
		record.Key = fields.VarintBytes()
		record.Value = fields.VarintBytes()
		if !d.readHeaders(&fields, record, count-i) {
			return false
		}
	}
	return true
}

func attributesOf(batch *kmsg.RecordBatch) kgo.RecordAttrs {
	return kgo.NewRecordAttrs(kgo.RecordAttrsOpts{
		Codec:         kgo.CompressionCodecType(batch.Attributes & batchCodecBits),
		TimestampType: int8(batch.Attributes & batchHasLogTime),
		Transactional: batch.Attributes&batchIsTransactional != 0,
		Control:       batch.Attributes&batchIsControl != 0,
	})
}

// readHeaders reads the end of a record, and reports whether the whole record was well-formed. recordsLeft
// counts the batch's records from this one on.
func (d *batchDecoder) readHeaders(fields *kbin.Reader, record *kgo.Record, recordsLeft int) bool {
	count := int(fields.VarintArrayLen())
	if count <= 0 || count > len(fields.Src)/minHeaderBytes {
		return count <= 0 && fields.Ok()
	}
	headers := d.current.headers
	if cap(headers)-len(headers) < count {
		// The other records usually have as many headers as this one.
		likely := min(count, len(d.headerKeys)) * recordsLeft
		headers = make([]kgo.RecordHeader, 0, max(count, len(headers)+likely))
	}
	start := len(headers)
	for place := range count {
		key := d.headerKey(place, fields.VarintBytes())
		headers = append(headers, kgo.RecordHeader{Key: key, Value: fields.VarintBytes()})
	}
	d.current.headers = headers
	record.Headers = slices.Clip(headers[start:])
	return fields.Ok()
}

// headerKey returns a key as a string. That is usually the string of the record before.
func (d *batchDecoder) headerKey(place int, key []byte) string {
	if place >= len(d.headerKeys) || len(key) > maxSharedKeyBytes {
		return string(key)
	}
	if d.headerKeys[place] != string(key) {
		d.headerKeys[place] = string(key)
	}
	return d.headerKeys[place]
}

// recycle ends the life of the records that a decoder which reuses memory has returned.
func (d *batchDecoder) recycle() {
	const maxWaste = 4
	for _, batch := range d.lent {
		if cap(batch.decompressed) > maxWaste*len(batch.decompressed) {
			batch.decompressed = nil // One batch that was compressed very well must not make all of its class as large.
		}
		// The records of a batch that was not compressed point into a whole response, and would keep it alive.
		clear(batch.records)
		clear(batch.headers)
		batch.decompressed = batch.decompressed[:0]
		batch.records = batch.records[:0]
		batch.headers = batch.headers[:0]
		unusedBatches[batch.sizeClass].Put(batch)
	}
	d.lent = nil
}
