package kafka

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"
)

// Reader reads one partition's committed records. It also returns the transaction markers, so that
// the caller can tell how far it has read. It is not safe for concurrent use.
//
// We don't use franz-go's consumer, because it decodes each fetch at once. Webhooks grow tenfold
// when they are decompressed, so its memory would grow with the number of partitions. A Reader keeps
// what it has fetched compressed until the memory budget has room for it.
//
// A goroutine does the fetching and decoding, when a poll requests it. If the poll stops waiting,
// the request stays outstanding, and a later poll gets its result.
type Reader struct {
	// IsHeld stops polls from making new requests. A poll then returns only records that were
	// requested earlier or given back with Unread.
	IsHeld bool

	fetcher *fetcher
	// stop ends the goroutine, which then closes stopped.
	stop    context.CancelFunc
	stopped chan struct{}

	// requests and results connect the polls to the goroutine. Only one request is outstanding at a
	// time, so no send on either channel blocks.
	requests      chan struct{}
	results       chan pollResult
	isOutstanding bool
	// unread has the records that the caller has given back.
	unread []*kgo.Record
	// reserved is the part of the budget that the last poll's records take. The next poll releases
	// it, because the caller is then done with those records.
	reserved *reservation
}

// pollResult is the goroutine's answer to one request.
type pollResult struct {
	records []*kgo.Record
	err     error
}

// Pace sets the size of a reader's fetches and polls. A field that is zero gets its default, with
// which records are returned as soon as there are any.
type Pace struct {
	// Bytes is how much data the broker waits for before it answers a fetch.
	Bytes int32
	// Wait is the longest that the broker waits for that data.
	Wait time.Duration
	// PollBytes is about the most that one poll returns, in decoded bytes.
	PollBytes int64
	// ReusesMemory says that the caller keeps no record, and none of its bytes, beyond the next poll.
	ReusesMemory bool
}

// NewReader starts to read at an offset. If that offset is outside the log, [Reader.Poll] returns an
// error: a Reader never jumps silently to another offset. If the log is truncated under the Reader, that
// error is [ErrTruncated]. The caller must close the Reader.
func (c *Cluster) NewReader(topic string, partition int32, offset int64) (*Reader, error) {
	return c.NewPacedReader(topic, partition, At(offset), Pace{})
}

// NewPacedReader is [Cluster.NewReader] with a [Pace] other than the default. If from has an epoch, the
// Reader also notices a truncation from before it was opened.
func (c *Cluster) NewPacedReader(topic string, partition int32, from Position, pace Pace) (*Reader, error) {
	f, err := c.newFetcher(topic, partition, from, pace)
	if err != nil {
		return nil, err
	}
	ctx, stop := context.WithCancel(context.Background())
	r := &Reader{
		fetcher:  f,
		reserved: c.decoded.newReservation(cmp.Or(pace.PollBytes, maxPollBytes)),
		stop:     stop,
		stopped:  make(chan struct{}),
		requests: make(chan struct{}, 1),
		results:  make(chan pollResult, 1),
	}
	go r.serve(ctx)
	return r, nil
}

// serve is the reader's goroutine. It answers each request with records or an error. After an error
// it answers every later request with the same error.
func (r *Reader) serve(ctx context.Context) {
	defer close(r.stopped)
	var err error
	for {
		select {
		case <-r.requests:
		case <-ctx.Done():
			return
		}
		r.fetcher.decoder.recycle() // A request says that the caller is done with the last poll's records.
		result := pollResult{err: err}
		for len(result.records) == 0 && result.err == nil {
			result = r.read(ctx)
		}
		r.results <- result
		err = result.err
		// Fetch ahead only in a backlog. Otherwise the next poll would get only the records that had
		// arrived when the caller began its work on this one.
		if err == nil && r.fetcher.hasBacklog() {
			err = r.fetcher.fill(ctx)
		}
	}
}

// read fetches, waits for room in the budget, and decodes. It may return no records, as when all
// that it fetched was aborted. It takes from the budget only once there is something to decode, so
// an idle partition takes none.
func (r *Reader) read(ctx context.Context) pollResult {
	if err := r.fetcher.fill(ctx); err != nil {
		return pollResult{err: err}
	}
	allowed, err := r.reserved.acquire(ctx)
	if err != nil {
		return pollResult{err: err}
	}
	records, size, err := r.fetcher.take(ctx, allowed)
	if len(records) == 0 {
		size = 0
	}
	r.reserved.keep(size, allowed)
	return pollResult{records: records, err: err}
}

// Poll waits for records. If ctx ends first, it returns no records and no error.
func (r *Reader) Poll(ctx context.Context) ([]*kgo.Record, error) { return r.poll(ctx.Done()) }

// Buffered is [Reader.Poll] without the wait. It returns the records that are ready, and otherwise
// requests some for a later call.
func (r *Reader) Buffered() ([]*kgo.Record, error) {
	now := make(chan struct{})
	close(now)
	return r.poll(now)
}

func (r *Reader) poll(until <-chan struct{}) ([]*kgo.Record, error) {
	if records := r.unread; len(records) > 0 {
		r.unread = nil
		return records, nil
	}
	if !r.isOutstanding {
		r.reserved.release()
		if !r.IsHeld {
			r.isOutstanding = true
			r.requests <- struct{}{}
		}
	}
	var result pollResult
	select {
	case result = <-r.results:
	case <-until:
		// If both cases are ready, select chooses at random. A result that is ready must win.
		if len(r.results) == 0 {
			return nil, nil
		}
		result = <-r.results
	}
	r.isOutstanding = false
	if result.err != nil {
		return nil, fmt.Errorf("fetch from %s: %w", r.fetcher.topic, result.err)
	}
	return result.records, nil
}

// Unread gives back the last records of a poll, and the next poll returns them again.
func (r *Reader) Unread(records []*kgo.Record) { r.unread = records }

// Close drops the reader's connections and releases its part of the budget. It may be called again.
func (r *Reader) Close() {
	r.stop()
	r.fetcher.clients.close()
	<-r.stopped
	r.reserved.release()
}

// rangePollTimeout is how long ReadRange waits for the next record. It outlasts any transaction that
// is not hanging.
const rangePollTimeout = 30 * time.Second

// ReadRange reads a partition's committed records from offsets.Start until it has reached
// offsets.End, and waits for any transaction that is open in that range. It calls visit for each
// poll, with the records and the number of offsets that the poll has advanced by. Transaction markers
// are left out. The last poll may go beyond the range, so ReadRange returns the offset to go on from.
func (c *Cluster) ReadRange(
	ctx context.Context, topic string, partition int32, offsets Bounds, visit func(records []*kgo.Record, offsets int64) error,
) (next int64, err error) {
	next = offsets.Start
	if next >= offsets.End {
		return next, nil
	}
	reader, err := c.NewReader(topic, partition, next)
	if err != nil {
		return next, err
	}
	defer reader.Close()
	for next < offsets.End {
		pollCtx, cancel := context.WithTimeout(ctx, rangePollTimeout)
		records, err := reader.Poll(pollCtx)
		cancel()
		if err != nil {
			return next, err
		}
		if len(records) == 0 {
			if err := cmp.Or(ctx.Err(), c.failures.find(topic, partition, 0, time.Now())); err != nil {
				return next, err
			}
			return next, fmt.Errorf("partition %d of %s gives nothing from offset %d on; "+
				`if Kafka is up, see "Hanging transactions" in docs/runbook.md`, partition, topic, next)
		}
		before := next
		next = records[len(records)-1].Offset + 1
		records = slices.DeleteFunc(records, func(record *kgo.Record) bool { return record.Attrs.IsControl() })
		if err := visit(records, next-before); err != nil {
			return next, err
		}
	}
	return next, nil
}
