// Package destcheck is `ringonce reconcile --destination`. It accounts for each effect of a period at
// one destination, and asks the destination for those that the relay counts as delivered.
//
// It only reads. First it copies the relay's deliveries and then the outbox into a temporary database,
// sorted by call (read.go). In that order, no delivery is read without its effect. It then walks
// through that database twice (walk.go): to learn how far back the records reach, and to count and
// verify the period's effects (tally.go). Memory holds one call's effect ids and one batch of effects.
//
// An end belongs to the period of its own time, and so does any other effect but a correction. A
// correction belongs to the period of the effect that it corrects.
package destcheck

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/ringonce/ringonce/cmd/ringonce/internal/scratch"
	"github.com/ringonce/ringonce/config"
	"github.com/ringonce/ringonce/internal/base/memory"
	"github.com/ringonce/ringonce/internal/event"
	"github.com/ringonce/ringonce/internal/kafka"
	"github.com/ringonce/ringonce/internal/relay/destination"
	"github.com/ringonce/ringonce/internal/stream/store"
)

// Options configure a check.
type Options struct {
	// Destination is the name of one of the configuration's destinations.
	Destination string
	// The period includes Since and excludes Until. A zero time leaves its end open.
	Since, Until time.Time
	// HasSince is false if the period is to begin as early as the records allow.
	HasSince bool
	// ScratchIn is the directory in which the temporary database is made.
	ScratchIn string
	// Progress is told how far the reading has come, and then how far the verifying has.
	Progress func(done, total int64)
	// Report gets each finding. An error from it ends the check.
	Report func(Finding) error
}

// checker is one run of the check.
type checker struct {
	Options
	cfg         *config.Config
	destination *destination.Destination
	cluster     *kafka.Installation
	keyer       *event.Keyer
	partitions  []partition
}

// Run checks a destination, and reports each finding as it comes. An error means that the check could
// not be finished, and there is then no summary. Findings are no error.
func Run(ctx context.Context, cfg *config.Config, options Options) (*Summary, error) {
	all, err := destination.All(cfg)
	if err != nil {
		return nil, err
	}
	i := slices.IndexFunc(all, func(d *destination.Destination) bool { return d.Name == options.Destination })
	if i < 0 {
		return nil, fmt.Errorf("the configuration has no destination %q", options.Destination)
	}
	reader, err := scratch.Connect(ctx, cfg)
	if err != nil {
		return nil, err
	}
	defer reader.Close()
	if !reader.Cluster.HasStarted(options.Destination) {
		return nil, fmt.Errorf("no process has run with the destination %s yet, so it has been sent nothing", options.Destination)
	}
	c := &checker{
		Options:     options,
		cfg:         cfg,
		destination: all[i],
		cluster:     reader.Cluster,
		keyer:       reader.Cluster.NewKeyer(),
		partitions:  make([]partition, reader.Cluster.Partitions()),
	}
	var summary *Summary
	err = store.UseTemporary(options.ScratchIn, memory.Budget(cfg.Memory), func(db *store.DB) (err error) {
		summary, err = c.work(ctx, reader, db)
		return err
	})
	if err != nil {
		return nil, err
	}
	if err := reader.CheckNotGrown(ctx); err != nil {
		return nil, err
	}
	return summary, nil
}

func (c *checker) work(ctx context.Context, reader *scratch.Reader, db *store.DB) (*Summary, error) {
	if err := c.read(ctx, reader, db); err != nil {
		return nil, err
	}
	facts := db.Partition(factsPartition)
	defer facts.Close()
	reach, effects, err := c.survey(ctx, facts)
	if err != nil {
		return nil, err
	}
	beginsTooEarly := c.HasSince && c.Since.Before(reach.since)
	endsTooEarly := !c.Until.IsZero() && !c.Until.After(reach.since)
	if beginsTooEarly || endsTooEarly {
		return nil, fmt.Errorf("%s, so only the time from %s on can be checked; choose a period that begins then or later",
			reach.limit, reach.since.Format(time.RFC3339))
	}

	t := c.newTally(effects)
	if !c.HasSince {
		t.summary.Since = reach.since
		t.summary.LimitedBy = reach.limit
	}
	if err := c.walk(ctx, facts, func(e *entry) error { return t.add(ctx, e) }); err != nil {
		return nil, err
	}
	if err := t.finish(ctx); err != nil {
		return nil, err
	}
	t.summary.Agrees = t.summary.PresenceChecked && t.summary.Problems() == 0
	return &t.summary, nil
}

// reach says from when on the records are whole. It is zero if nothing has been deleted.
type reach struct {
	since time.Time
	// limit says what is gone.
	limit string
}

// exclude moves the reach to the first whole second after a time, unless it is later already.
func (r *reach) exclude(upTo time.Time, limit string) {
	since := upTo.Truncate(time.Second).Add(time.Second).UTC()
	if since.After(r.since) {
		*r = reach{since: since, limit: limit}
	}
}

// survey finds out how far back the outbox and the deliveries reach, and counts the effects.
func (c *checker) survey(ctx context.Context, facts *store.Partition) (r reach, effects int64, err error) {
	for i := range c.partitions {
		// An effect is published after its time, so no deleted effect has a later time than this.
		if deletedUpTo := c.deletedUpTo(&c.partitions[i]); !deletedUpTo.IsZero() {
			r.exclude(deletedUpTo, "Kafka has deleted the outbox's older effects")
		}
	}
	err = c.walk(ctx, facts, func(e *entry) error {
		effects++
		if e.standing == forgotten && !e.periodTime.IsZero() {
			r.exclude(e.periodTime, "the relay has deleted its records of the deliveries that are older than dedup.window")
		}
		return nil
	})
	return r, effects, err
}
