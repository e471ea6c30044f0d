package kafka

import (
	"bytes"
	"encoding/binary"
	"hash/crc32"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"
	"pgregory.net/rapid"

	"github.com/ringonce/ringonce/internal/base/seeded"
)

// drawRecord returns an encoded record. Its offset within the batch is given.
func drawRecord(t *rapid.T, offsetDelta int32) []byte {
	fields := rapid.SampledFrom([][]byte{nil, {}, []byte("a"), bytes.Repeat([]byte("value"), 40)})
	keys := rapid.SampledFrom([]string{"", "ringonce-scope", "ringonce-source", string(make([]byte, maxSharedKeyBytes+1))})
	record := kmsg.Record{
		OffsetDelta:      offsetDelta,
		TimestampDelta64: rapid.Int64Range(-1000, 1<<40).Draw(t, "time"),
		Key:              fields.Draw(t, "key"),
		Value:            fields.Draw(t, "value"),
	}
	for range rapid.SampledFrom([]int{0, 1, 4, 4, 12}).Draw(t, "headers") {
		record.Headers = append(record.Headers, kmsg.Header{Key: keys.Draw(t, "name"), Value: fields.Draw(t, "header")})
	}
	record.Length = int32(len(record.AppendTo(nil)) - 1) // A length of zero takes one byte.
	return record.AppendTo(nil)
}

// drawBatch returns a batch that starts at an offset, and the offset after it. Its checksum is right, but its
// records may be cut short or miscounted.
func drawBatch(t *rapid.T, first int64) (encoded []byte, next int64) {
	batch := kmsg.RecordBatch{
		FirstOffset: first, Magic: 2, PartitionLeaderEpoch: int32(first), ProducerID: 7, ProducerEpoch: 3,
		FirstTimestamp: 1_700_000_000_000, MaxTimestamp: 1_800_000_000_000,
		Attributes: int16(rapid.IntRange(0, 7).Draw(t, "flags") * batchHasLogTime),
	}
	for range rapid.IntRange(0, 5).Draw(t, "records") {
		batch.Records = append(batch.Records, drawRecord(t, batch.LastOffsetDelta)...)
		batch.NumRecords++
		batch.LastOffsetDelta += rapid.Int32Range(1, 2).Draw(t, "gap") // Compaction leaves gaps.
	}
	switch rapid.IntRange(0, 30).Draw(t, "damage") {
	case 10:
		batch.Records = batch.Records[:len(batch.Records)/2]
	case 20:
		batch.NumRecords++
	}
	codecs := []kgo.CompressionCodec{kgo.SnappyCompression(), kgo.ZstdCompression(), kgo.Lz4Compression()}
	if i := rapid.IntRange(-1, len(codecs)-1).Draw(t, "codec"); i >= 0 {
		compressor, err := kgo.DefaultCompressor(codecs[i])
		require.NoError(t, err)
		var codec kgo.CompressionCodecType
		batch.Records, codec = compressor.Compress(new(bytes.Buffer), batch.Records)
		batch.Attributes |= int16(codec)
	}
	batch.Length = int32(batchHeaderBytes + len(batch.Records) - batchLengthEnd)
	encoded = batch.AppendTo(nil)
	binary.BigEndian.PutUint32(encoded[batchChecksumAt:], crc32.Checksum(encoded[batchChecksumEnd:], castagnoli))
	return encoded, first + int64(batch.LastOffsetDelta) + 1
}

func newDecodingFetcher(batch []byte, from int64, decoder *batchDecoder) *fetcher {
	f := &fetcher{topic: testTopic, partition: 3, next: from, lastEpoch: NoEpoch, decoder: decoder, decompressor: kgo.DefaultDecompressor()}
	f.fetched.Partition = f.partition
	f.fetched.RecordBatches = batch
	return f
}

func requireKeepsNothingAlive(t *rapid.T, recycled *decodedBatch) {
	for _, record := range recycled.records[:cap(recycled.records)] {
		require.Zero(t, record)
	}
	for _, header := range recycled.headers[:cap(recycled.headers)] {
		require.Zero(t, header)
	}
}

func TestTheBatchDecoderGivesWhatFranzGoGivesOrLeavesTheBatchToIt(t *testing.T) {
	decoder := newBatchDecoder(testTopic, 3, true)
	decoded, left := 0, 0
	seeded.Check(t, func(t *rapid.T) {
		var got, want []*kgo.Record
		for first := int64(5); first < 30; {
			batch, next := drawBatch(t, first)
			if rapid.IntRange(0, 30).Draw(t, "flip") == 10 {
				batch[rapid.IntRange(batchMagicAt, len(batch)-1).Draw(t, "byte")] ^= 1
			}
			from := rapid.Int64Range(first-1, next-1).Draw(t, "from")
			first = next

			fast := newDecodingFetcher(batch, from, decoder)
			var isUsual bool
			if got, _, isUsual = fast.appendUsualBatch(got); !isUsual {
				require.Equal(t, newDecodingFetcher(batch, from, decoder).fetched, fast.fetched)
				require.Equal(t, from, fast.next)
				left++
				continue
			}
			plain := newDecodingFetcher(batch, from, nil)
			var err error
			want, _, err = plain.appendAnyBatches(want)
			require.NoError(t, err)
			require.Equal(t, Position{Offset: plain.next, Epoch: plain.lastEpoch}, Position{Offset: fast.next, Epoch: fast.lastEpoch})
			require.Empty(t, fast.fetched.RecordBatches)
			decoded++
		}
		require.Equal(t, want, got) // at the end, to show that a batch leaves the earlier ones alone

		lent := decoder.lent
		decoder.recycle()
		for _, batch := range lent {
			requireKeepsNothingAlive(t, batch)
		}
	})
	assert.Greater(t, decoded, 3*left)
	assert.Positive(t, left)
}
