package stream

import (
	"cmp"
	"context"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/ringonce/ringonce/internal/kafka"
	"github.com/ringonce/ringonce/internal/stream/ownership"
	"github.com/ringonce/ringonce/internal/stream/replay"
)

// replays starts, shows and cancels the replays of the partitions that this process owns. It does so
// with commands that change a partition's position, and the partition's term then does the reading.
type replays struct {
	input   string
	admin   *kgo.Client
	workers *workers
	dryRuns *dryRuns
}

// start implements [Member.StartReplay].
func (r *replays) start(ctx context.Context, partition int32, request replay.Request) (replay.Progress, error) {
	if r.workers.stateOf(partition) != ownership.Running {
		return replay.Progress{}, ErrNotRunning
	}
	cursor, err := r.locate(ctx, partition, request)
	if err != nil {
		return replay.Progress{}, err
	}
	if request.DryRun {
		return r.dryRuns.start(partition, cursor), nil
	}
	r.dryRuns.drop(request.ID)
	return r.progressAfter(ctx, partition, request.ID, func(t *term) error {
		if latest := t.position.replay; latest.ID == request.ID || latest.IsUnderWay() {
			return nil
		}
		started, err := t.tx.startReplay(cursor, t.task)
		if err != nil {
			return err
		}
		if started.IsUnderWay() {
			t.log.Info(t.role.ReplayName+" started",
				"id", request.ID, "who", request.Who, "from_offset", started.From, "up_to_offset", started.End)
		}
		return t.tx.deleteFiguresExcept(request.ID)
	})
}

// locate turns a request's times into offsets, and keeps its range within the log.
func (r *replays) locate(ctx context.Context, partition int32, request replay.Request) (replay.Cursor, error) {
	if request.From >= request.To {
		return replay.Cursor{Job: request.Job}, nil
	}
	log, err := kafka.BoundsOf(ctx, r.admin, r.input, partition)
	if err != nil {
		return replay.Cursor{}, err
	}
	var since int64
	if !request.Since.IsZero() {
		since, err = kafka.OffsetAt(ctx, r.admin, r.input, partition, request.Since)
		if err != nil {
			return replay.Cursor{}, err
		}
	}
	until := log.End
	if !request.Until.IsZero() {
		until, err = kafka.OffsetAt(ctx, r.admin, r.input, partition, request.Until)
		if err != nil {
			return replay.Cursor{}, err
		}
	}
	return replay.Cursor{
		Job:   request.Job,
		From:  max(request.From, since, log.Start),
		End:   min(request.To, until),
		IsCut: request.From < log.Start && since <= log.Start,
	}, nil
}

// progress implements [Member.ReplayProgress].
func (r *replays) progress(ctx context.Context, partition int32, id string) (replay.Progress, error) {
	if dryRun := r.dryRuns.find(id, partition); dryRun != nil {
		return dryRun.progress(), nil
	}
	return r.progressAfter(ctx, partition, id, func(*term) error { return nil })
}

// cancel implements [Member.CancelReplay].
func (r *replays) cancel(ctx context.Context, partition int32, id string) (replay.Progress, error) {
	if dryRun := r.dryRuns.find(id, partition); dryRun != nil {
		return dryRun.cancel(), nil
	}
	return r.progressAfter(ctx, partition, id, func(t *term) error {
		if cursor := &t.position.replay; cursor.IsUnderWay() && (id == "" || id == cursor.ID) {
			cursor.IsCanceled = true
		}
		return nil
	})
}

// progressAfter runs change as a command, and returns the progress of the partition's latest replay
// once the change has committed. If id is not empty, the figures are those of that replay.
func (r *replays) progressAfter(
	ctx context.Context, partition int32, id string, change func(*term) error,
) (replay.Progress, error) {
	var progress replay.Progress
	err := r.workers.do(ctx, partition, func(t *term) error {
		if err := change(t); err != nil {
			return err
		}
		cursor := t.position.replay
		figures, err := t.tx.figuresOf(cmp.Or(id, cursor.ID))
		if err != nil {
			return err
		}
		progress = replay.Progress{ID: cursor.ID, Part: cursor.Part(partition), Figures: figures}
		return nil
	})
	if err != nil {
		return replay.Progress{}, err // The command may still be running, and writing to progress.
	}
	return progress, nil
}
