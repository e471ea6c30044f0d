// Package audit recomputes what the raw events should have come to, and compares
// that with the outbox and the deliveries.
//
// It shares the processor's decoding and keys, and none of its window, state
// machine or transactions. It only reads Kafka. What it reads is sorted by call
// in a database on disk, so memory holds one call at a time.
//
// It can run beside live traffic, because it reads against the flow: the relay's
// state, the processor's state, the outbox, and last the events. So each holds
// at least the causes of all that was read before it.
//
// After a growth, an event may be judged on any partition of its call's path. growth.go says how the
// audit tells the judged record from those that were sent along the path.
//
// An audit has two phases. First read.go reads the topics, and stores what it
// learns as facts (facts.go). Then call.go collects each call's facts, and
// effects.go, scopes.go and deliveries.go compare them. A crash leaves behind
// only the scratch directory.
package audit

import (
	"context"
	"time"

	"github.com/ringonce/ringonce/cmd/ringonce/internal/scratch"
	"github.com/ringonce/ringonce/config"
	"github.com/ringonce/ringonce/internal/base/memory"
	"github.com/ringonce/ringonce/internal/event"
	"github.com/ringonce/ringonce/internal/kafka"
	"github.com/ringonce/ringonce/internal/partitioning"
	"github.com/ringonce/ringonce/internal/relay"
	"github.com/ringonce/ringonce/internal/relay/destination"
	"github.com/ringonce/ringonce/internal/source"
	"github.com/ringonce/ringonce/internal/stream/store"
)

// Kind is the way in which something is wrong.
type Kind string

// The kinds.
const (
	Missing   Kind = "missing"
	Repeated  Kind = "repeated"
	Different Kind = "different"
	// Unexpected is for what has no cause.
	Unexpected Kind = "unexpected"
)

// Finding is one thing that is wrong. It holds nothing personal.
type Finding struct {
	Kind Kind `json:"kind"`
	// What names the thing that is wrong: "effect", "delivery" or "dead_letter".
	What        string     `json:"what"`
	Detail      string     `json:"detail"`
	CallSID     string     `json:"call_sid,omitempty"`
	Type        event.Type `json:"type,omitempty"`
	EffectID    string     `json:"effect_id,omitempty"`
	Destination string     `json:"destination,omitempty"`
	// These locate the record that shows the fault.
	Topic     string    `json:"topic"`
	Partition int32     `json:"partition"`
	Offset    int64     `json:"offset"`
	Time      time.Time `json:"time,omitzero"`
}

// Summary counts what was compared, and what is not wrong but not finished either.
type Summary struct {
	Events, Effects, Deliveries int64
	Findings                    int64
	// Unhandled events have yet to be read by the processor, and Held ones wait for their turn.
	Unhandled, Held int64
	// Undelivered counts the deliveries that are under way or are dead letters.
	Undelivered int64
	// Letters counts the dead letters that are not closed.
	Letters int64
	// Unchecked counts the effects and events so old that Kafka may have deleted their counterparts.
	Unchecked int64
}

// Options configure an audit.
type Options struct {
	// Since leaves out the findings about earlier records.
	Since time.Time
	// ScratchIn is the directory in which the database is made, and then deleted.
	ScratchIn string
	// Progress is told how many offsets have been read, and how many there are.
	Progress func(done, total int64)
	// Report gets each finding. An error from it ends the audit.
	Report func(Finding) error
}

// partition is what is known of one partition number, in all the topics.
type partition struct {
	// handled is the processor's next offset in the events topic.
	handled int64
	// queues are the relay's, by destination.
	queues map[string]*relay.Queue
	// Records from before these times may have been deleted. They are zero if none was.
	eventsSince, outboxSince time.Time
	// outboxStart is the first offset that the outbox still has.
	outboxStart int64
}

// The partitions of the scratch database.
const (
	factsPartition = 0
	notesPartition = 1
)

// auditor is one run of the audit.
type auditor struct {
	Options
	cfg          *config.Config
	cluster      *kafka.Installation
	keyer        *event.Keyer
	sources      *source.Set
	destinations []*destination.Destination
	began        time.Time
	// counts is the history of partition counts when the audit began.
	counts partitioning.History

	// facts has what was read, sorted by call.
	facts *store.Writer
	// notes has the status of each dead letter by its id, and the further keys that
	// [auditor.takeDeadLetter], [auditor.takeOffsetMark] and [history] write.
	notes      *store.Partition
	partitions []partition
	summary    Summary
}

// Run audits an installation, and reports each finding as it comes. An error means that the audit
// could not be finished. Findings are no error.
func Run(ctx context.Context, cfg *config.Config, options Options) (summary Summary, err error) {
	a := &auditor{
		Options: options,
		cfg:     cfg,
		sources: source.NewSet(cfg),
		began:   time.Now(),
	}
	if a.destinations, err = destination.All(cfg); err != nil {
		return summary, err
	}
	reader, err := scratch.Connect(ctx, cfg)
	if err != nil {
		return summary, err
	}
	defer reader.Close()
	a.cluster = reader.Cluster
	a.keyer = a.cluster.NewKeyer()
	a.counts = a.cluster.Counts().All
	a.partitions = make([]partition, a.counts.Last())
	err = store.UseTemporary(options.ScratchIn, memory.Default, func(db *store.DB) error { return a.work(ctx, reader, db) })
	if err != nil {
		return summary, err
	}
	return a.summary, nil
}

func (a *auditor) work(ctx context.Context, reader *scratch.Reader, db *store.DB) error {
	a.facts = db.WriteOnly(factsPartition)
	defer a.facts.Close()
	a.notes = db.Partition(notesPartition)
	defer a.notes.Close()
	if err := a.readAll(ctx, reader); err != nil {
		return err
	}
	// An event that was passed to a partition which the audit has not read would look lost.
	if err := reader.CheckNotGrown(ctx); err != nil {
		return err
	}
	sorted := db.Partition(factsPartition)
	defer sorted.Close()
	return a.compareAll(ctx, sorted)
}

// report passes on a finding, unless its record is from before [Options.Since].
func (a *auditor) report(f Finding) error {
	if !f.Time.IsZero() && f.Time.Before(a.Since) {
		return nil
	}
	a.summary.Findings++
	return a.Report(f)
}
