package ownership

import (
	"errors"
	"time"

	"github.com/ringonce/ringonce/internal/base/wire"
)

// Step is one piece of I/O that a machine asks of its caller.
type Step uint8

// The steps. A [Standby] asks only for Inspect, Wipe, Renew, Restore, Wait and Exit.
const (
	// Exit is the last step. If [Action.Err] is set, the worker has stopped for good for that reason.
	Exit Step = iota
	// Fence begins a term. It initialises a producer with the partition's transactional id, which
	// fences every earlier producer and ends its transaction.
	Fence
	// CommitMarker commits a takeover marker to the changelog, and reports [Result.Offset]. If Kafka has
	// committed only a part of the last batch, the step first completes that batch.
	CommitMarker
	// Inspect reports [Result.Checkpoint] and [Result.Changelog].
	Inspect
	// Wipe deletes the partition's local state. [Action.Reason] says why.
	Wipe
	// Renew stores [Action.Checkpoint] for local state that lacks nothing.
	Renew
	// Restore copies the changelog's committed records to the local state. It starts at
	// [Action.Checkpoint], and ends when it reads a record at [Action.UpTo] or later. If the changelog
	// has lost records that the local state has, it deletes the local state and fails.
	Restore
	// WriteLocalState writes the term's committed changes to the local state, atomically with
	// [Action.Checkpoint].
	WriteLocalState
	// OpenTask opens the task on the restored state, and reports [Result.Input] and
	// [Result.CanDrain].
	OpenTask
	// Resume starts reading the input as [Action.Resumption] says.
	Resume
	// CheckIdle reports [Result.IsIdle].
	CheckIdle
	// FinishBatch has the task write out its batch in memory, and reports [Result.HasChanges].
	FinishBatch
	// CommitBatch commits the batch in one transaction, and reports [Result.Offset].
	CommitBatch
	// TakeCommands takes the commands that are waiting. Any that come later wait for the next round,
	// so that commands can't starve the input.
	TakeCommands
	// RunCommand runs the next command that was taken, if any, together with those that can share its
	// batch. It reports [Result.RanCommand].
	RunCommand
	// AnswerCommand tells the senders of those commands that their work has committed.
	AnswerCommand
	// ReadInput waits for records, a timer, a command or an interruption, and feeds the task.
	ReadInput
	// Drain lets the task finish its work outside Kafka before the partition is handed over.
	Drain
	// EndTerm drops the producer, the task and all that has not been written to the local state.
	// [Action.Err] is the error that ends the term, if any.
	EndTerm
	// Wait pauses for [Action.Delay] after the failure [Action.Err].
	Wait
	// CheckMembership asks the group's coordinator, and fails unless the process is still a member.
	CheckMembership
)

var stepNames = [...]string{
	Exit: "Exit", Fence: "Fence", CommitMarker: "CommitMarker", Inspect: "Inspect", Wipe: "Wipe", Renew: "Renew",
	Restore: "Restore", WriteLocalState: "WriteLocalState", OpenTask: "OpenTask", Resume: "Resume", CheckIdle: "CheckIdle",
	FinishBatch: "FinishBatch", CommitBatch: "CommitBatch", TakeCommands: "TakeCommands", RunCommand: "RunCommand",
	AnswerCommand: "AnswerCommand", ReadInput: "ReadInput", Drain: "Drain", EndTerm: "EndTerm", Wait: "Wait",
	CheckMembership: "CheckMembership",
}

func (s Step) String() string { return stepNames[s] }

// Action is a step with its arguments. Each step names the fields that it uses.
type Action struct {
	Step       Step
	Checkpoint Checkpoint
	// UpTo is the changelog offset before which a restore ends.
	UpTo int64
	// ChangelogEnd is where the changelog ended when the restore began, for showing progress.
	ChangelogEnd int64
	Reason       WipeReason
	Resumption   Resumption
	Delay        time.Duration
	Err          error
}

// Result is the event that a machine takes: what came of its last action.
type Result struct {
	// These four are reported after every step.

	// Err says that the step has failed. A commit that has failed may still have taken effect.
	Err error
	// Now is the time at which the step ended.
	Now time.Time
	// Released is nil for as long as the worker is wanted, and after that says why it is not.
	Released error
	// ShouldRestart says that the caller wants the term, or a standby's restore, to begin anew.
	ShouldRestart bool

	// The rest are reported by the steps that name them.

	// Offset is the changelog offset of the last record that was committed.
	Offset int64
	// Checkpoint is that of the local state. It is zero if there is no local state.
	Checkpoint Checkpoint
	Changelog  Bounds
	Input      Input
	// CanDrain says that the task wants a Drain before a handover.
	CanDrain bool
	// IsIdle says that the input's leader has confirmed that there is nothing to read.
	IsIdle bool
	// HasChanges says that the batch has something to commit.
	HasChanges bool
	RanCommand bool
}

// Bounds are the offsets [Start, End) that a partition's log spans. End is the high watermark, which
// counts the records of open transactions too.
type Bounds struct {
	Start, End int64
}

// Topics is what the decisions need to know of a role's topics.
type Topics struct {
	// Input and Changelog are the topics' names, for error messages.
	Input, Changelog string
	// ChangelogID tells the changelog from an earlier topic of the same name.
	ChangelogID [16]byte
	// TombstoneLife is how long the changelog keeps the record of a deleted key.
	TombstoneLife time.Duration
}

// ErrLogChanged stops a partition whose state and topics no longer belong together.
var ErrLogChanged = errors.New("the log is not the one that the state was built from")

// deleteAndRestore is the way out for a topic that still exists, and has lost records that the
// state depends on.
const deleteAndRestore = "delete that topic and run `ringonce topics restore`, as docs/guides/recover.md describes"

// isFatal reports whether starting over would only meet the same error again.
func isFatal(err error) bool {
	return errors.Is(err, wire.ErrUnreadable) || errors.Is(err, ErrLogChanged)
}

// firstBackoff is the pause after a first failure. It doubles with each further failure.
const firstBackoff = 100 * time.Millisecond
