package relay

import (
	"context"
	"encoding/json"
	"errors"
	"math"
	"slices"
	"time"

	"github.com/tidwall/gjson"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/ringonce/ringonce/internal/api"
	"github.com/ringonce/ringonce/internal/delivery"
	"github.com/ringonce/ringonce/internal/event"
	"github.com/ringonce/ringonce/internal/letters"
	"github.com/ringonce/ringonce/internal/span"
	"github.com/ringonce/ringonce/internal/stream"
)

const (
	// drainWithin is how long a handover waits for answers. It fits in the 30 s that a shutdown is allowed.
	drainWithin = 15 * time.Second
	// correctionBytes is more than a correction adds to the event that was checked for size.
	correctionBytes = 4 << 10
)

// transaction is [stream.Tx].
type transaction interface {
	letters.Transaction
	Now() time.Time
	Next() int64
	Wake()
	Count(resend string, outcome api.Outcome)
}

// task is the work on one partition.
type task struct {
	*Relay
	*setup
	partition int32
	tx        transaction
	keyer     *event.Keyer
	letters   *letters.Book
	mailbox   *mailbox
	selector  *selector
	register  *register
	// queues has those of the configured destinations first, then any that only the state has.
	queues []*queue
	sweep  sweep
	alarm  *time.Timer
	// readUpTo is when the last effect that it has read was written.
	readUpTo time.Time

	// requests ends the requests that a handover has waited for long enough.
	requests context.Context
	abandon  context.CancelFunc
	draining bool

	// These wait for the batch to commit.
	claimed  []*job
	recorded []*job
	report   report
}

func (r *Relay) open(keyer *event.Keyer, partition int32, tx transaction, startOf func(destination string) int64) (*task, error) {
	t := &task{Relay: r, setup: r.latest.Load(), partition: partition, tx: tx, keyer: keyer, mailbox: r.mailboxes[partition]}
	t.selector = &selector{Relay: r, setup: t.setup, tx: tx, keyer: keyer}
	t.register = t.newRegister()
	var err error
	if t.queues, err = t.readQueues(startOf); err != nil {
		return nil, err
	}
	if t.letters, err = r.office.Open(tx, partition, keyer, tx.Now); err != nil {
		return nil, err
	}
	for _, q := range t.queues {
		for _, count := range q.counts {
			q.lanes.unknown += count
		}
	}
	t.requests, t.abandon = context.WithCancel(context.Background())
	t.alarm = time.AfterFunc(math.MaxInt64, tx.Wake)
	t.mailbox.attach(tx.Wake)
	for _, q := range t.configured() {
		q.account = q.gate.join(tx.Wake)
		err = errors.Join(err, q.loseOrphans())
	}
	if err != nil {
		t.Close()
		return nil, err
	}
	return t, nil
}

func (t *task) configured() []*queue { return t.queues[:len(t.gates)] }

// takers are the queues of the configured destinations, without the kinds.
func (t *task) takers() []*queue { return t.queues[:len(t.cfg.Destinations)] }

func (t *task) queueOf(destination string) *queue {
	for _, q := range t.queues {
		if q.name == destination {
			return q
		}
	}
	return nil
}

// ResumeAt is where the destination that is furthest behind goes on. So one that
// an owner with an older configuration did not know misses nothing.
func (t *task) ResumeAt() int64 {
	next := int64(stream.AtEnd)
	for _, q := range t.takers() {
		next = min(next, q.next)
	}
	return next
}

func (r *Relay) read(record *kgo.Record) (*event.Published, error) {
	effect, err := event.ReadPublished(record.Value)
	if len(record.Value) > r.kafka.MaxPayloadBytes()+correctionBytes {
		err = errors.New("it is larger than gateway.max_body allows an effect to be")
	} else if err == nil && !isJSON(record.Value) {
		err = errors.New("it is not JSON; only ringonce may write to the outbox")
	}
	return effect, err
}

// isJSON leaves to the slower of the two what could nest deeply, since only that one has a limit.
func isJSON(value []byte) bool {
	if len(value) > 16<<10 {
		return json.Valid(value)
	}
	return gjson.ValidBytes(value)
}

// IsBusy implements [stream.Pacer]. An effect that is read while every destination has plenty to do would only go to the disk and back.
func (t *task) IsBusy() bool {
	return !slices.ContainsFunc(t.takers(), func(q *queue) bool { return !q.isBusy }) && len(t.takers()) > 0
}

// Handle queues an effect for each destination that takes it.
func (t *task) Handle(record *kgo.Record) error {
	t.readUpTo = record.Timestamp
	effect, err := t.read(record)
	if err != nil {
		return t.fileUnreadable(record, err)
	}
	var at place
	for _, q := range t.takers() {
		if record.Offset < q.next || !q.gate.Takes(effect) {
			continue
		}
		if at == (place{}) {
			at = place{t.keyer.SubjectOf(effect), record.Offset}
		}
		if err := q.enqueue(&item{place: at, Delivery: delivery.New(effect, q.at(t.tx.Now())), cargo: cargo{effect: effect}}); err != nil {
			return err
		}
	}
	return nil
}

// Lose tells of effects that Kafka deleted before they were read.
func (t *task) Lose(from, to int64) error {
	return t.letters.FileGap(t.kafka.Topics.Outbox, from, to, "their effects will reach no destination, so settle those calls by hand, and raise kafka.outbox_retention")
}

// CaughtUp is of no use: a retry is due whether or not the outbox has more.
func (*task) CaughtUp(time.Time) {}

// Finish records outcomes, gives up on what is too old, and claims what is due.
func (t *task) Finish() (time.Time, error) {
	now := t.tx.Now()
	outcomes := t.mailbox.collect()
	t.recorded = append(t.recorded, outcomes...)
	for _, j := range outcomes {
		q := t.queueOf(j.destination)
		if q == nil {
			continue // its claim never committed, and its destination has gone since
		}
		if err := q.record(j, now); err != nil {
			return time.Time{}, err
		}
	}
	wake, err := t.sweep.step(t.tx, t.cfg.Dedup.Window, now)
	for _, q := range t.queues {
		due, queueErr := q.finish(now)
		wake, err = span.Earliest(wake, due), errors.Join(err, queueErr)
	}
	expiry, registerErr := t.register.sweep(now)
	due, lettersErr := t.letters.Finish()
	t.alarm.Reset(span.Earliest(wake, expiry, due).Sub(now))
	return time.Time{}, errors.Join(err, registerErr, lettersErr)
}

// Committed starts the requests that the batch claimed.
func (t *task) Committed() {
	for _, j := range t.claimed {
		t.queueOf(j.destination).account.submit(j)
	}
	t.mailbox.forget(t.recorded)
	t.logReport()
	t.letters.Committed()
	t.claimed, t.recorded = nil, nil
}

// Drain implements [stream.Drainer].
func (t *task) Drain() {
	t.draining = true
	for _, q := range t.configured() {
		q.account.withdraw()
	}
	t.mailbox.awaitAll(drainWithin)
	t.abandon()
	t.mailbox.awaitAll(time.Second)
}

// Close leaves in the mailbox what the next term needs, whether or not the last batch committed.
func (t *task) Close() {
	t.alarm.Stop()
	t.mailbox.attach(nil)
	for _, q := range t.configured() {
		q.account.leave()
	}
	for _, j := range t.claimed {
		t.queueOf(j.destination).account.drop(j)
	}
	t.mailbox.putBack(t.recorded)
	t.letters.Close()
}
