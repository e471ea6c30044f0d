package stream

import (
	"context"
	"errors"
	"sync"
)

// ErrNotRunning says that this process is not working on a partition just now. The caller can ask
// again, of whichever process owns the partition by then.
var ErrNotRunning = errors.New("the partition is not running in this process")

// batchCommands bounds the commands that share a batch.
const batchCommands = 256

// command is work that another goroutine wants done in an owner's goroutine.
type command struct {
	work func(*term) error
	// sharesBatch says that the work may commit together with that of other such commands.
	sharesBatch bool
	// abandoned is closed if nobody waits for the work any more.
	abandoned <-chan struct{}
	// done gets the one answer. It has a buffer, so that answering never blocks.
	done chan error
}

func (c command) isAbandoned() bool {
	select {
	case <-c.abandoned:
		return true
	default:
		return false
	}
}

// inbox is how other goroutines reach an owner that is waiting for records. It outlives the owner's
// terms, so a command that one term has not taken runs in the next.
type inbox struct {
	mu       sync.Mutex
	commands []command
	// wasWoken says that wake was called since the last listen.
	wasWoken bool
	// interrupt ends the poll under way. It is nil while there is none.
	interrupt context.CancelFunc
}

// wake ends the owner's current poll, or else its next poll.
func (in *inbox) wake() {
	in.mu.Lock()
	defer in.mu.Unlock()
	in.wasWoken = true
	if in.interrupt != nil {
		in.interrupt()
	}
}

// listen makes wake call interrupt, until listen is called again. It reports whether wake was called
// since the last listen.
func (in *inbox) listen(interrupt context.CancelFunc) bool {
	in.mu.Lock()
	defer in.mu.Unlock()
	wasWoken := in.wasWoken
	in.wasWoken = false
	in.interrupt = interrupt
	return wasWoken
}

// forgetWakes is called just before the task finishes a batch, which is all that an earlier wake has
// asked for. A command that is waiting must still end the next poll.
func (in *inbox) forgetWakes() {
	in.mu.Lock()
	defer in.mu.Unlock()
	in.wasWoken = len(in.commands) > 0
}

func (in *inbox) add(c command) {
	in.mu.Lock()
	in.commands = append(in.commands, c)
	in.mu.Unlock()
	in.wake()
}

// take empties the inbox, and returns the commands in the order of their arrival.
func (in *inbox) take() []command {
	in.mu.Lock()
	defer in.mu.Unlock()
	commands := in.commands
	in.commands = nil
	return commands
}

// runCommand runs the next of the term's commands that somebody still waits for, and reports whether
// there was one. The commands that follow it run too, as far as they can share its batch. All are answered
// later, once their work has committed or the term has ended.
func (t *term) runCommand() (bool, error) {
	for len(t.commands) > 0 && t.hasRoomFor(t.commands[0]) {
		c := t.commands[0]
		t.commands = t.commands[1:]
		if c.isAbandoned() {
			continue
		}
		t.unanswered = append(t.unanswered, c)
		if err := c.work(t); err != nil {
			return true, err
		}
	}
	if len(t.commands) == 0 {
		t.commands = nil
	}
	return len(t.unanswered) > 0, nil
}

// hasRoomFor reports whether a command may run in the batch that is under way.
func (t *term) hasRoomFor(next command) bool {
	if len(t.unanswered) == 0 {
		return true
	}
	isFull := len(t.unanswered) >= t.tx.Limit(batchCommands) || t.tx.bytes >= t.tx.Limit(batchBytes)
	return next.sharesBatch && t.unanswered[0].sharesBatch && !isFull
}

// answerCommand answers the commands that have run, if there are any.
func (t *term) answerCommand(err error) {
	for _, c := range t.unanswered {
		c.done <- err
	}
	t.unanswered = nil
}
