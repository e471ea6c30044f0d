package stream

import (
	"errors"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/ringonce/ringonce/internal/event"
	"github.com/ringonce/ringonce/internal/kafka"
	"github.com/ringonce/ringonce/internal/stream/ownership"
	"github.com/ringonce/ringonce/internal/stream/store"
)

var errBroken = errors.New("the task is broken")

// countingTask counts its calls. Like a real task, it panics if it is used through a nil pointer.
type countingTask struct {
	Task
	finishErr                  error
	handled, committed, closed int
}

func (c *countingTask) Handle(*kgo.Record) error   { c.handled++; return nil }
func (c *countingTask) Finish() (time.Time, error) { return time.Time{}, c.finishErr }
func (c *countingTask) Committed()                 { c.committed++ }
func (c *countingTask) Close()                     { c.closed++ }

// failToOpen returns what a role's constructor does. A function that passes both results on as an
// interface and an error gives a nil pointer inside an interface that is not nil.
func failToOpen() (*countingTask, error) { return nil, errBroken }

func openTestDB(t *testing.T) *store.DB {
	t.Helper()
	db, err := store.OpenInMemory()
	require.NoError(t, err)
	t.Cleanup(func() { assert.NoError(t, db.Close()) })
	return db
}

func newTestDryRun(t *testing.T, open func() (Replayer, error)) *dryRunPartition {
	t.Helper()
	run := newDryRun(t.Context(), "job")
	run.clone = openTestDB(t)
	close(run.cloned)
	role := &Role{OpenDryRun: func(*kafka.Installation, int32, *Tx) (Replayer, error) { return open() }}
	part := newDryRunPartition(run, role, nil, nil, 0)
	t.Cleanup(part.close)
	return part
}

var oneForward = DryRunForward{Job: "job", From: 1, Number: 1, Records: make([]event.Record, 1)}

func receiveOne(t *testing.T, part *dryRunPartition) error {
	t.Helper()
	_, err := part.receive(t.Context(), oneForward)
	return err
}

// forwardingTask sends each record on to partition 5.
type forwardingTask struct {
	countingTask
	part *dryRunPartition
}

func (f *forwardingTask) Handle(record *kgo.Record) error {
	f.part.tx.Produce(&kgo.Record{Topic: f.part.role.Input, Partition: 5})
	return f.countingTask.Handle(record)
}

func TestADryRunReturnsWhatItForwardsAgainAlsoToARepeat(t *testing.T) {
	task := new(forwardingTask)
	task.part = newTestDryRun(t, func() (Replayer, error) { return task, nil })
	task.part.role.Input = "events"
	for range 2 {
		reply, err := task.part.receive(t.Context(), oneForward)
		require.NoError(t, err)
		require.Len(t, reply.Forwarded, 1)
		assert.EqualValues(t, 5, reply.Forwarded[0].Partition)
	}
	assert.Equal(t, 1, task.handled)
}

func TestADryRunNeverUsesATaskThatCameWithAnError(t *testing.T) {
	task, canOpen := new(countingTask), false
	part := newTestDryRun(t, func() (Replayer, error) {
		if canOpen {
			return task, nil
		}
		return failToOpen()
	})
	require.ErrorIs(t, receiveOne(t, part), errBroken)
	require.ErrorIs(t, receiveOne(t, part), errBroken, "the sender repeats its forward")

	canOpen = true
	require.NoError(t, receiveOne(t, part))
	require.NoError(t, receiveOne(t, part))
	assert.Equal(t, 1, task.handled)
}

func TestADryRunWhoseBatchFailsSaysSoAndUsesItsTaskNoMore(t *testing.T) {
	task := &countingTask{finishErr: errBroken}
	part := newTestDryRun(t, func() (Replayer, error) { return task, nil })
	require.ErrorIs(t, receiveOne(t, part), errBroken)

	task.finishErr = nil
	require.ErrorIs(t, receiveOne(t, part), errBroken)
	assert.Zero(t, task.committed)
	assert.Equal(t, errBroken.Error(), part.progress().Problem)
}

func TestATermNeverUsesATaskThatCameWithAnError(t *testing.T) {
	role := &Role{Open: func(*kafka.Installation, int32, *Tx) (Task, error) { return failToOpen() }}
	current := newTerm(termSetup{role: role, db: openTestDB(t)})
	result := current.perform(t.Context(), ownership.Action{Step: ownership.OpenTask})
	require.ErrorIs(t, result.Err, errBroken)
	assert.NotPanics(t, func() { current.close(result.Err) })
}

func TestATermThatEndsAnswersEveryCommandThatItHasTaken(t *testing.T) {
	current := newTerm(termSetup{role: &Role{}, db: openTestDB(t), inbox: new(inbox)})
	gone := make(chan struct{})
	close(gone)
	fail := func(*term) error { return errBroken }
	abandoned := command{work: fail, abandoned: gone, done: make(chan error, 1)}
	failing := command{work: fail, done: make(chan error, 1)}
	waiting := command{work: fail, done: make(chan error, 1)}
	for _, c := range []command{abandoned, failing, waiting} {
		current.inbox.add(c)
	}
	current.perform(t.Context(), ownership.Action{Step: ownership.TakeCommands})
	result := current.perform(t.Context(), ownership.Action{Step: ownership.RunCommand})
	current.close(result.Err)

	assert.Empty(t, abandoned.done)
	require.ErrorIs(t, <-failing.done, errBroken)
	require.ErrorIs(t, <-waiting.done, ErrNotRunning)
}
