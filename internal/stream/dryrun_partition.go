package stream

import (
	"context"
	"maps"
	"sync"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/ringonce/ringonce/internal/kafka"
	"github.com/ringonce/ringonce/internal/stream/replay"
	"github.com/ringonce/ringonce/internal/stream/store"
)

// dryRunPartition is one partition's part of a [dryRun]. Its own goroutine replays the partition's
// range, while other goroutines bring it the records that other partitions forward.
type dryRunPartition struct {
	run       *dryRun
	role      *Role
	cluster   *kafka.Installation
	admin     *kgo.Client
	partition int32
	// forwardsSent counts the forwards so far. Only the replaying goroutine uses it.
	forwardsSent int

	// batchMu lets one batch run at a time, and guards the fields below it.
	batchMu sync.Mutex
	// tx and task are both nil until a batch has opened the task.
	tx   *Tx
	task Replayer
	// failure is the error of a batch. The task may be halfway through a record, so no batch follows.
	failure error
	// recordsReceived counts the records of all forwards.
	recordsReceived int64

	// receiveMu lets one forward be received at a time. It guards lastForward, which has the latest
	// forward from each partition.
	receiveMu   sync.Mutex
	lastForward map[int32]receivedForward

	// reportMu guards report, so that asking for the progress does not wait for a batch.
	reportMu sync.Mutex
	report   replay.Progress
}

func newDryRunPartition(
	run *dryRun, role *Role, cluster *kafka.Installation, admin *kgo.Client, partition int32,
) *dryRunPartition {
	return &dryRunPartition{
		run:         run,
		role:        role,
		cluster:     cluster,
		admin:       admin,
		partition:   partition,
		lastForward: map[int32]receivedForward{},
		report:      replay.Progress{ID: run.id, DryRun: true, Part: replay.Part{Partition: partition}},
	}
}

func (p *dryRunPartition) progress() replay.Progress {
	p.reportMu.Lock()
	defer p.reportMu.Unlock()
	progress := p.report
	progress.Figures = maps.Clone(progress.Figures)
	return progress
}

func (p *dryRunPartition) updateReport(change func(*replay.Progress)) {
	p.reportMu.Lock()
	defer p.reportMu.Unlock()
	change(&p.report)
}

func (p *dryRunPartition) reportCursor(cursor replay.Cursor) {
	p.updateReport(func(report *replay.Progress) { report.Part = cursor.Part(p.partition) })
}

func (p *dryRunPartition) reportProblem(err error) {
	p.updateReport(func(report *replay.Progress) { report.Problem = err.Error() })
}

// cancel ends the whole dry run in this process, and returns this partition's progress.
func (p *dryRunPartition) cancel() replay.Progress {
	p.run.end()
	p.updateReport(func(report *replay.Progress) {
		if report.Part.State != replay.Done {
			report.Part.State = replay.Canceled
		}
	})
	return p.progress()
}

// start replays the cursor's range in the background, unless it was started or canceled before.
func (p *dryRunPartition) start(cursor replay.Cursor) {
	p.reportMu.Lock()
	defer p.reportMu.Unlock()
	if p.report.Part.State != "" {
		return
	}
	// Even an empty range counts as running until the clone has been looked at.
	p.report.Part = cursor.StartedBelow(cursor.End).Part(p.partition)
	p.report.Part.State = replay.Running
	go func() {
		err := p.replayRange(p.run.ctx, cursor)
		switch {
		case p.run.ctx.Err() != nil:
			p.cancel()
		case err != nil:
			p.reportProblem(err)
		}
	}()
}

// replayRange feeds the task the cursor's range, and sends on what the task forwards.
func (p *dryRunPartition) replayRange(ctx context.Context, cursor replay.Cursor) error {
	cursor, err := p.placeCursor(ctx, cursor)
	if err != nil {
		return err
	}
	p.reportCursor(cursor)
	if !cursor.IsUnderWay() {
		return nil
	}
	select {
	case p.run.turn <- struct{}{}:
		defer func() { <-p.run.turn }()
	case <-ctx.Done():
		return ctx.Err()
	}
	reader, err := p.cluster.NewReader(p.role.Input, p.partition, cursor.Next)
	if err != nil {
		return err
	}
	defer reader.Close()
	for cursor.IsUnderWay() {
		records, err := reader.Poll(ctx)
		if err != nil {
			return err
		}
		forwarded, err := p.runBatch(ctx, func() error {
			err := p.tx.feedReplay(reader, records, p.task)
			cursor = p.tx.position.replay
			return err
		})
		if err != nil {
			return err
		}
		if err := p.send(ctx, forwarded); err != nil {
			return err
		}
		p.reportCursor(cursor)
	}
	return nil
}

// placeCursor makes the cursor the clone's replay, with the range that a real replay would have.
func (p *dryRunPartition) placeCursor(ctx context.Context, cursor replay.Cursor) (replay.Cursor, error) {
	asOf := time.Now()
	end, err := kafka.EndOf(ctx, p.admin, p.role.Input, p.partition)
	if err != nil {
		return cursor, err
	}
	_, err = p.runBatch(ctx, func() error {
		if task, ok := p.task.(Task); ok && p.tx.position.next >= end {
			task.CaughtUp(asOf) // An idle owner's clock is ahead of the time that it has stored.
		}
		var err error
		cursor, err = p.tx.startReplay(cursor, p.task)
		return err
	})
	return cursor, err
}

// runBatch runs work as one batch on the clone, and returns the records that the batch would have
// written to the input topic. All its other records are thrown away.
func (p *dryRunPartition) runBatch(ctx context.Context, work func() error) (forwarded []*kgo.Record, err error) {
	err = p.run.withClone(ctx, func(clone *store.DB) error {
		p.batchMu.Lock()
		defer p.batchMu.Unlock()
		if p.failure != nil {
			return p.failure
		}
		if err := p.open(clone); err != nil {
			return err
		}
		p.failure = work()
		if p.failure == nil {
			forwarded, p.failure = p.finishBatch()
		}
		if p.failure != nil {
			p.reportProblem(p.failure)
		}
		return p.failure
	})
	return forwarded, err
}

// open opens the task on the clone, unless it is open. After an error nothing is kept.
func (p *dryRunPartition) open(clone *store.DB) error {
	if p.task != nil {
		return nil
	}
	local := clone.Partition(p.partition)
	position, _, err := readPosition(local)
	if err != nil {
		local.Close()
		return err
	}
	tx := &Tx{local: local, partition: p.partition, clock: newWallClock(), inbox: new(inbox), position: &position}
	tx.clock.observe(time.Now())
	task, err := p.role.OpenDryRun(p.cluster, p.partition, tx)
	if err != nil {
		// The task may be a nil pointer inside an interface that is not nil, so it must not be kept.
		local.Close()
		return err
	}
	p.tx = tx
	p.task = task
	return nil
}

// finishBatch does what a commit would do, but only to the clone.
func (p *dryRunPartition) finishBatch() (forwarded []*kgo.Record, err error) {
	if task, ok := p.task.(Task); ok {
		if _, err := task.Finish(); err != nil {
			return nil, err
		}
		task.Committed()
	}
	for _, record := range p.tx.records {
		if record.Topic == p.role.Input {
			forwarded = append(forwarded, record)
		}
	}
	p.updateReport(func(report *replay.Progress) {
		if report.Figures == nil {
			report.Figures = replay.Figures{}
		}
		report.Figures.Add(p.tx.counted[p.run.id])
	})
	p.tx.startBatch()
	return forwarded, p.tx.local.Apply(store.Checkpoint{})
}

// close lets go of the clone. No batch may be running.
func (p *dryRunPartition) close() {
	if p.tx != nil {
		p.tx.local.Close()
	}
	p.tx = nil
	p.task = nil
}
