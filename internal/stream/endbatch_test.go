package stream

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/ringonce/ringonce/internal/kafka"
)

func TestAnEndedBatchTakesNoRecordFromAnyReader(t *testing.T) {
	var tx Tx
	var live, replayed kafka.Reader
	var next int64
	var taken []int64
	take := func(record *kgo.Record) error {
		taken = append(taken, record.Offset)
		if record.Offset == 11 {
			tx.EndBatch()
		}
		return nil
	}
	require.NoError(t, tx.feed(&live, []*kgo.Record{{Offset: 10}, {Offset: 11}, {Offset: 12}}, &next, take))
	require.NoError(t, tx.feed(&replayed, []*kgo.Record{{Offset: 0}}, new(int64), take))
	require.Equal(t, []int64{10, 11}, taken)
	assert.EqualValues(t, 12, next)

	tx.startBatch()
	for _, reader := range []*kafka.Reader{&live, &replayed} {
		rest, err := reader.Buffered()
		require.NoError(t, err)
		require.NoError(t, tx.feed(reader, rest, &next, take))
	}
	assert.Equal(t, []int64{10, 11, 12, 0}, taken)
}
