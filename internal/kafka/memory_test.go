package kafka

import (
	"fmt"
	"os"
	"os/exec"
	"runtime"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kgo"
)

// ownProcessVariable is set in the environment of a test that runInOwnProcess has started.
const ownProcessVariable = "KAFKA_TEST_IN_OWN_PROCESS"

// runInOwnProcess runs a test again in a process in which no other test runs. A test that measures the heap
// needs that: other tests leave franz-go's zstd encoders behind, which have finalizers, so Go frees their
// megabytes at an unknown later time.
func runInOwnProcess(t *testing.T) {
	t.Helper()
	command := exec.CommandContext(t.Context(), os.Args[0], "-test.v", "-test.run=^"+t.Name()+"$")
	command.Env = append(os.Environ(), ownProcessVariable+"=1")
	output, err := command.CombinedOutput()
	t.Logf("%s", output)
	require.NoError(t, err)
	require.Contains(t, string(output), "--- PASS: "+t.Name())
}

func liveHeap() int64 {
	var stats runtime.MemStats
	runtime.GC()
	runtime.GC() // The second collection empties the pools.
	runtime.ReadMemStats(&stats)
	return int64(stats.HeapAlloc)
}

func TestAPartitionsClientsDoNotGrowWithTheTopic(t *testing.T) {
	if os.Getenv(ownProcessVariable) == "" {
		runInOwnProcess(t)
		return
	}
	const owned = 16
	bytesForEach := func(partitions int32) int64 {
		c, _ := newTopic(t, partitions)
		own := func(partition int32) {
			newTestWriter(t, c, fmt.Sprint("writer-", partition)).commit(&kgo.Record{Partition: partition})
			reader, err := c.NewReader(testTopic, partition, 0)
			require.NoError(t, err)
			t.Cleanup(reader.Close)
			_, err = reader.Poll(t.Context())
			require.NoError(t, err)
		}
		own(owned) // The first also opens the shared client.
		before := liveHeap()
		for partition := range int32(owned) {
			own(partition)
		}
		return (liveHeap() - before) / owned
	}
	small, large := bytesForEach(owned+1), bytesForEach(1000)
	t.Logf("a reader and a writer take %d bytes, and %d bytes in a large topic", small, large)
	assert.Less(t, large, small*3/2)
}
