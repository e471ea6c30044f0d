package stream

import (
	"context"
	"log/slog"
	"time"

	"github.com/ringonce/ringonce/internal/kafka"
	"github.com/ringonce/ringonce/internal/stream/ownership"
	"github.com/ringonce/ringonce/internal/stream/store"
)

// termSetup is what all the terms of one owner share.
type termSetup struct {
	role      *Role
	cluster   *kafka.Installation
	db        *store.DB
	restorer  *restorer
	metrics   *metrics
	log       *slog.Logger
	partition int32
	identity  producerIdentity
	inbox     *inbox
	status    *ownerStatus
}

// term is one unbroken spell of ownership: one producer and one task, from the fencing to the first
// error or the handover. Only the owner's goroutine uses it.
//
// Its steps are in takeover.go, input.go, commit.go and inbox.go.
type term struct {
	termSetup
	local *store.Partition
	tx    *Tx
	// The producer and the task are nil until the steps that make them have succeeded.
	producer *producer
	task     Task
	// fencedAt is when the fencing ended and the restore began.
	fencedAt time.Time

	// position includes the batch under way. saved is the position that the state and the group's
	// offset both have.
	position, saved position
	// due is when, by this machine's clock, the task next needs CaughtUp.
	due   time.Time
	purge purge

	liveReader *kafka.Reader
	// replayReader is nil unless the replay with the id replayID is under way.
	replayReader *kafka.Reader
	replayID     string

	// commands were taken from the inbox, and are still to run. unanswered has those whose work
	// has run and has not committed yet.
	commands   []command
	unanswered []command
	isDraining bool
}

func newTerm(setup termSetup) *term {
	t := &term{termSetup: setup, local: setup.db.Partition(setup.partition)}
	t.tx = &Tx{
		local:     t.local,
		changelog: setup.role.Changelog,
		partition: setup.partition,
		clock:     newWallClock(),
		inbox:     setup.inbox,
		position:  &t.position,
	}
	return t
}

// perform does one step of the term. Package ownership describes each step, and decides their order.
func (t *term) perform(ctx context.Context, action ownership.Action) ownership.Result {
	var r ownership.Result
	switch action.Step {
	case ownership.CommitMarker:
		r.Offset, r.Err = t.repairAndMark(ctx)
	case ownership.Inspect:
		r.Checkpoint, r.Changelog, r.Err = t.restorer.inspect(ctx, t.producer.writer.Shared(), t.partition)
	case ownership.Wipe:
		r.Err = t.restorer.wipe(t.partition, action.Reason)
	case ownership.Renew:
		r.Err = t.restorer.renew(t.partition, action.Checkpoint)
	case ownership.Restore:
		r.Err = t.restore(ctx, action)
	case ownership.OpenTask:
		r.Input, r.Err = t.openTask(ctx)
		_, r.CanDrain = t.task.(Drainer)
	case ownership.Resume:
		r.Err = t.resume(action.Resumption)
	case ownership.CheckIdle:
		r.IsIdle = t.hasNothingToRead(ctx)
	case ownership.ReadInput:
		r.Err = t.readInput(ctx)
	case ownership.FinishBatch:
		r.HasChanges, r.Err = t.finishBatch(ctx)
	case ownership.CommitBatch:
		r.Offset, r.Err = t.commitBatch(ctx)
	case ownership.WriteLocalState:
		r.Err = t.writeLocalState(action.Checkpoint)
	case ownership.TakeCommands:
		t.commands = t.inbox.take()
	case ownership.RunCommand:
		r.RanCommand, r.Err = t.runCommand()
	case ownership.AnswerCommand:
		t.answerCommand(nil)
	case ownership.Drain:
		t.drain()
	default:
		panic("stream: a term has no step " + action.Step.String())
	}
	return r
}

// drain lets a [Drainer] finish its work outside Kafka.
func (t *term) drain() {
	t.isDraining = true
	t.closeReaders() // Other partitions may be waiting for the readers' share of the memory budget.
	t.task.(Drainer).Drain()
}

// close drops all that the term holds. cause is the error that has ended the term, if any.
func (t *term) close(cause error) {
	if t.isDraining && cause != nil {
		t.log.Warn("the last batch before a handover was not committed", "error", cause)
	}
	t.answerCommand(cause)
	for _, c := range t.commands {
		c.done <- ErrNotRunning
	}
	if t.task != nil {
		t.task.Close()
	}
	t.closeReaders()
	if t.producer != nil {
		t.producer.writer.Close()
	}
	t.local.Close()
}

func (t *term) closeReaders() {
	if t.liveReader != nil {
		t.liveReader.Close()
	}
	if t.replayReader != nil {
		t.replayReader.Close()
	}
}
