package stream

import "github.com/twmb/franz-go/pkg/kgo"

const (
	// prefetchedRecords is how many records are prefetched together. Their bytes fit in the CPU's first cache.
	prefetchedRecords = 16
	cacheLineBytes    = 64
)

// prefetch brings records into the CPU's cache, which a large poll has left by the time that it is handled.
// These reads wait for memory together, whereas a task's reads would wait one after another. The result
// means nothing, and only keeps the compiler from leaving the reads out.
//
//go:noinline
func prefetch(records []*kgo.Record) (sum int) {
	for _, record := range records {
		for i := 0; i < len(record.Value); i += cacheLineBytes {
			sum += int(record.Value[i])
		}
		for _, header := range record.Headers {
			if length := len(header.Value); length > 0 {
				sum += int(header.Value[length-1])
			}
		}
	}
	return sum
}
