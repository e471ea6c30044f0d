package kafka

import (
	"context"
	"fmt"

	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"
)

// ReadUncommitted visits every record in a range of offsets until visit returns false. That includes the
// records of open and of aborted transactions, and the transaction markers. The last offset of the range must
// still have its record.
//
// It holds one fetch at a time, and takes nothing from the readers' memory budget, so it waits for no other partition.
func (c *Cluster) ReadUncommitted(ctx context.Context, topic string, partition int32, offsets Bounds, visit func(*kgo.Record) bool) error {
	f, err := c.newFetcher(topic, partition, At(offsets.Start), Pace{})
	if err != nil {
		return err
	}
	defer f.clients.close()
	f.readsUncommitted = true
	for f.next < offsets.End {
		if err := f.fill(ctx); err != nil {
			return fmt.Errorf("fetch from %s: %w", topic, err)
		}
		records, _, err := f.decode(maxFetchBytes)
		if err != nil {
			return err
		}
		for _, record := range records {
			if record.Offset >= offsets.End || !visit(record) {
				return nil
			}
		}
	}
	return nil
}

// IsAbortMarker reports whether a record is the marker that aborts a transaction.
func IsAbortMarker(record *kgo.Record) bool {
	var key kmsg.ControlRecordKey
	return record.Attrs.IsControl() && key.ReadFrom(record.Key) == nil && key.Type == kmsg.ControlRecordKeyTypeAbort
}
