package stream

import (
	"bytes"
	"math/rand/v2"
	"testing"

	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kgo"
)

func TestABatchsRecordsStartEmptyAndShareNoMemory(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 1))
	var memory batchMemory
	for range 3 {
		var records []*kgo.Record
		var wanted [][]byte
		for i := range 500 {
			record := memory.newRecord()
			require.Zero(t, *record)
			// Some values outgrow their buffers.
			size := random.IntN(bytesPerBlock / 6)
			value := bytes.Repeat([]byte{byte(i)}, size+random.IntN(2))
			record.Value = append(memory.newBuffer(size), value...)
			records = append(records, record)
			wanted = append(wanted, value)
		}
		for i, record := range records {
			require.True(t, bytes.Equal(wanted[i], record.Value), "record %d", i)
		}
		memory.release()
	}
}
