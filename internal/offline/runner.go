package offline

import (
	"errors"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/ringonce/ringonce/config"
	"github.com/ringonce/ringonce/internal/event"
	"github.com/ringonce/ringonce/internal/kafka"
	"github.com/ringonce/ringonce/internal/stream/replay"
	"github.com/ringonce/ringonce/internal/stream/store"
)

// Runner judges records as an empty installation would if they all came at one moment. It has one
// partition, in memory, and reaches neither Kafka nor the disk.
type Runner struct {
	db      *store.DB
	tx      *memoryTx
	task    Task
	cluster *kafka.Cluster
	// longestWait is the longest time for which the configuration lets a call hold an event.
	longestWait time.Duration
	now         time.Time
	nextOffset  int64
}

// Outcome is what came of some records.
type Outcome struct {
	Verdicts []Judged
	// Effects and DeadLetters are the values that the outbox and the dead topic would get.
	Effects, DeadLetters [][]byte
}

// memoryTx is a [Transaction] that collects what is produced.
type memoryTx struct {
	*store.Partition
	produced []*kgo.Record
}

func (tx *memoryTx) Produce(record *kgo.Record) { tx.produced = append(tx.produced, record) }

func (*memoryTx) Limit(full int) int { return full }

func (*memoryTx) Count(string, replay.Outcome) {}

func (*memoryTx) EndBatch() {}

func (*memoryTx) ExcludeOlderReleases() {}

// NewRunner returns a runner whose clock stands at now. Pass processor.OpenOffline as open: this
// package can't import the processor, which imports it.
func NewRunner(open func(Setup) (Task, error), cfg *config.Config, keyer *event.Keyer, now time.Time) (*Runner, error) {
	r := &Runner{now: now, longestWait: max(cfg.Calls.ReorderWait, cfg.Calls.EndWait)}
	for _, source := range cfg.Sources {
		r.longestWait = max(r.longestWait, source.ReorderWait)
	}

	local := *cfg
	local.Kafka.Partitions = 1
	local.Kafka.TLS, local.Kafka.SASL = nil, nil
	local.Calls.Timeout += r.longestWait // so that no call times out in [Runner.Wait]
	var err error
	if r.cluster, err = kafka.New(&local); err != nil {
		return nil, err
	}
	if r.db, err = store.OpenInMemory(); err != nil {
		return nil, err
	}
	r.tx = &memoryTx{Partition: r.db.Partition(0)}
	r.task, err = open(Setup{Config: &local, Cluster: r.cluster, Keyer: keyer, Tx: r.tx, Now: func() time.Time { return r.now }})
	if err != nil {
		return nil, errors.Join(err, r.Close())
	}
	return r, nil
}

// Handle judges a record, and whatever the task sends back to the events topic because of it.
func (r *Runner) Handle(record *kgo.Record) (Outcome, error) {
	record.Topic = r.cluster.Topics.Events
	r.tx.Produce(record)
	return r.runUntilIdle()
}

// Wait moves the clock until every held event has been released. Call it once, at the end.
func (r *Runner) Wait() (Outcome, error) {
	r.now = r.now.Add(r.longestWait)
	r.task.CaughtUp(r.now)
	return r.runUntilIdle()
}

// runUntilIdle finishes batches until the task produces nothing more and no timer is due.
func (r *Runner) runUntilIdle() (Outcome, error) {
	var outcome Outcome
	for {
		due, err := r.task.Finish()
		if err != nil {
			return outcome, err
		}
		outcome.Verdicts = append(outcome.Verdicts, r.task.Verdicts()...)
		r.task.Committed()

		produced := r.tx.produced
		r.tx.produced = nil
		if len(produced) == 0 && (due.IsZero() || due.After(r.now)) {
			return outcome, nil
		}
		for _, record := range produced {
			if err := r.route(record, &outcome); err != nil {
				return outcome, err
			}
		}
	}
}

// route adds an effect or a dead letter to the outcome, and hands any other record to the task.
func (r *Runner) route(record *kgo.Record, outcome *Outcome) error {
	switch record.Topic {
	case r.cluster.Topics.Outbox:
		outcome.Effects = append(outcome.Effects, record.Value)
	case r.cluster.Topics.Dead:
		outcome.DeadLetters = append(outcome.DeadLetters, record.Value)
	default:
		record.Offset = r.nextOffset
		record.Timestamp = r.now
		r.nextOffset++
		return r.task.Handle(record)
	}
	return nil
}

// Close frees the memory.
func (r *Runner) Close() error {
	r.tx.Close()
	return r.db.Close()
}
