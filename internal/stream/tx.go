package stream

import (
	"fmt"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/ringonce/ringonce/internal/kafka"
	"github.com/ringonce/ringonce/internal/stream/replay"
	"github.com/ringonce/ringonce/internal/stream/store"
)

// The keys that start with a zero byte are the engine's own. All other keys are the task's.
const (
	// takeoverMarkerKey is only in the changelog. A restore does not copy it to the local state.
	takeoverMarkerKey = "\x00owner"
	positionKey       = "\x00position"
	purgeMarkerKey    = "\x00purge"
	// figuresPrefix is followed by a replay's id.
	figuresPrefix = "\x00figures"
)

// A batch ends at either of these limits, because a fetch is bounded only by its compressed size.
const (
	batchRecords = 5000
	batchBytes   = 16 << 20
)

// Tx is a partition's state, and the transaction that is being built on it. It reads its own
// writes. It keeps the slices that it is given, so the caller must not change them afterwards.
type Tx struct {
	local     *store.Partition
	changelog string
	partition int32
	clock     wallClock
	inbox     *inbox
	position  *position
	// records are all that this batch writes to Kafka, the changelog's records included.
	records []*kgo.Record
	memory  batchMemory
	// bytes is the size of the records' values, and of the input that this batch has handled.
	bytes int
	// counted is what this batch adds to the figures of each replay.
	counted map[string]replay.Figures
	// halvings is how often the [throttle] has halved the limits of a batch.
	halvings int
	// isEnded says that the batch takes no more records.
	isEnded bool
}

// Limit takes a bound on the work of a full batch, and returns the bound for this batch. That is lower
// while a Kafka quota delays the partition, and is at least 1.
func (tx *Tx) Limit(full int) int { return max(full>>tx.halvings, 1) }

// Now returns the wall clock, by which a task says when it is due. It is never far ahead of the brokers'.
func (tx *Tx) Now() time.Time { return tx.clock.now() }

// Next returns the input offset that follows this batch. It is not known while the task is being
// opened.
func (tx *Tx) Next() int64 { return tx.position.next }

// Wake makes the task finish a batch soon, even an empty one. Any goroutine may call it.
func (tx *Tx) Wake() { tx.inbox.wake() }

// EndBatch makes the record that is being handled the last of its batch. The task must have written
// something in this batch.
func (tx *Tx) EndBatch() { tx.isEnded = true }

// Get returns a key's value, which must not be changed, or nil.
func (tx *Tx) Get(key []byte) ([]byte, error) { return tx.local.Get(key) }

// Scan visits the keys in [from, to) until visit returns false.
func (tx *Tx) Scan(from, to []byte, visit func(key, value []byte) bool) error {
	return tx.local.Scan(from, to, visit)
}

// Set writes a key. A nil value deletes it.
func (tx *Tx) Set(key, value []byte) {
	tx.local.Set(key, value)
	record := tx.memory.newRecord()
	record.Topic = tx.changelog
	record.Partition = tx.partition
	record.Key = key
	record.Value = value
	tx.Produce(record)
}

// Delete removes a key.
func (tx *Tx) Delete(key []byte) { tx.Set(key, nil) }

// NewRecord returns a record for [Tx.Produce] with a copy of a key, and with an empty value of the given
// capacity. The record's memory is reused once the task's Committed has returned.
func (tx *Tx) NewRecord(key string, valueBytes int) *kgo.Record {
	record := tx.memory.newRecord()
	record.Key = append(tx.memory.newBuffer(len(key)), key...)
	record.Value = tx.memory.newBuffer(valueBytes)
	return record
}

// Produce adds a record to the transaction. The record must name its topic and partition.
func (tx *Tx) Produce(record *kgo.Record) {
	tx.records = append(tx.records, record)
	tx.bytes += len(record.Value)
}

// startBatch forgets the batch that has just committed, and returns its memory.
func (tx *Tx) startBatch() batchMemory {
	memory := tx.memory
	tx.memory = batchMemory{}
	tx.records = make([]*kgo.Record, 0, len(tx.records)) // The next batch is likely to be as large.
	tx.bytes = 0
	tx.isEnded = false
	clear(tx.counted)
	return memory
}

// feed passes records to take until the batch is full, and moves next past each. Unless the batch
// has been ended, it passes at least one record. It gives those that don't fit back to their reader.
func (tx *Tx) feed(reader *kafka.Reader, records []*kgo.Record, next *int64, take func(*kgo.Record) error) error {
	for i, record := range records {
		isFull := i > 0 && (i >= tx.Limit(batchRecords) || tx.bytes >= tx.Limit(batchBytes))
		if isFull || tx.isEnded {
			reader.Unread(records[i:])
			break
		}
		if i%prefetchedRecords == 0 {
			prefetch(records[i:min(i+prefetchedRecords, len(records))])
		}
		if !record.Attrs.IsControl() {
			if err := take(record); err != nil {
				return fmt.Errorf("handle offset %d: %w", record.Offset, err)
			}
		}
		tx.bytes += len(record.Value)
		*next = record.Offset + 1
	}
	return nil
}

// startReplay makes a cursor the partition's replay, and returns it with its range cut off at the first
// record that the task will still handle as a live one.
func (tx *Tx) startReplay(cursor replay.Cursor, task Replayer) (replay.Cursor, error) {
	firstLive := tx.position.next
	if skipper, ok := task.(Skipper); ok {
		skipsBelow, err := skipper.SkipsBelow(cursor.Job)
		if err != nil {
			return cursor, err
		}
		firstLive = max(firstLive, skipsBelow)
	}
	tx.position.replay = cursor.StartedBelow(firstLive)
	return tx.position.replay, nil
}

// feedReplay is like feed for the records of the replay that is under way.
func (tx *Tx) feedReplay(reader *kafka.Reader, records []*kgo.Record, task Replayer) error {
	cursor := &tx.position.replay
	return tx.feed(reader, records, &cursor.Next, func(record *kgo.Record) error {
		if record.Offset >= cursor.End {
			return nil
		}
		if err := task.Replay(cursor.Job, record); err != nil {
			return fmt.Errorf("replay: %w", err)
		}
		return nil
	})
}
