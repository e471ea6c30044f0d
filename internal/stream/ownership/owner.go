package ownership

import "time"

const (
	// maxOwnerBackoff is short, because nobody works on the partition meanwhile.
	maxOwnerBackoff = 2 * time.Second
	// healthyTerm is how long a term must last for the backoff to start again from firstBackoff.
	healthyTerm = time.Minute
	// stuckAfter is how many failures in a row make an owner count as stuck.
	stuckAfter = 5
)

// State is what an owner is doing, as the status and the metrics show it.
type State uint8

// The states. NotOwned is for callers to describe a partition that has no [Owner].
const (
	NotOwned State = iota
	// Restoring covers all the time before a term's task runs, also the pauses between terms.
	Restoring
	Running
	// Stopped is final. It follows an error that starting over would not mend.
	Stopped
)

// String returns the state's name in metrics and logs.
func (s State) String() string {
	return [...]string{NotOwned: "", Restoring: "restoring", Running: "running", Stopped: "stopped"}[s]
}

// Owner decides the steps of one partition's owner, from the moment that the group assigns the
// partition until the owner is released or stops. It is not safe for concurrent use.
type Owner struct {
	topics Topics
	// step is the step whose result is awaited.
	step  Step
	state State
	// failures counts the failures since a batch last committed.
	failures int
	backoff  time.Duration
	// retryBegan is when the current term began. It is zero in the first term.
	retryBegan time.Time
	term       term
}

// term is what an owner remembers during one term.
type term struct {
	// commitBegan is a time before the latest commit began, of the takeover marker or of a batch.
	// Local state that reflects the commit can't miss a tombstone from before that time.
	commitBegan time.Time
	// marker is the changelog offset of the takeover marker.
	marker int64
	// restore is the action that follows a Wipe or a Renew.
	restore Action
	// canDrain says that the task has work outside Kafka to finish before a handover.
	canDrain bool
	// afterBatch is the step that follows once the current batch is committed and written.
	afterBatch Step
	// suspicion is a fatal error that counts only if the term turns out not to be fenced.
	suspicion error
	// err is the error that has ended the term.
	err error
}

// NewOwner returns the machine for a partition that the group has just assigned.
func NewOwner(topics Topics) *Owner {
	return &Owner{topics: topics, state: Restoring, backoff: firstBackoff}
}

// State returns what the owner is doing.
func (o *Owner) State() State { return o.state }

// IsStuck reports whether the owner keeps starting over without committing a batch.
func (o *Owner) IsStuck() bool { return o.failures >= stuckAfter }

// Start returns the first action. The first term needs no check of membership, because the
// assignment has only just come.
func (o *Owner) Start() Action {
	o.step = Fence
	return Action{Step: Fence}
}

// Next takes the result of the last action, and returns the next action.
func (o *Owner) Next(r Result) Action {
	var next Action
	switch {
	case o.step == EndTerm || o.step == Wait || o.step == CheckMembership:
		next = o.betweenTerms(r)
	case r.Err != nil:
		// After a failed commit the outcome is unknown, and after any other error the task may be
		// halfway through a record. Only the changelog is sure, so the term goes no further.
		next = o.endTerm(r.Err)
	case o.state == Restoring:
		next = o.takeOver(r)
	default:
		next = o.work(r)
	}
	o.step = next.Step
	return next
}

// takeOver follows each successful step from the fencing until the task runs.
func (o *Owner) takeOver(r Result) Action {
	t := &o.term
	switch o.step {
	case Fence:
		// A restore needs an end that is surely after every commit of a predecessor. The last stable
		// offset may be before such a commit, and the high watermark often follows a transaction
		// marker that compaction has removed. So the owner commits a record, and reads up to that.
		t.commitBegan = r.Now
		return Action{Step: CommitMarker}

	case CommitMarker:
		if t.suspicion != nil {
			return o.endTerm(t.suspicion)
		}
		t.marker = r.Offset
		return Action{Step: Inspect}

	case Inspect:
		changelog := Bounds{Start: r.Changelog.Start, End: t.marker}
		first, restore, err := o.topics.planRestore(r.Checkpoint, changelog, t.marker, t.commitBegan)
		if err != nil {
			return o.endTerm(err)
		}
		t.restore = restore
		return first

	case Wipe, Renew:
		return t.restore

	case Restore:
		return o.writeLocalState(t.marker)

	case WriteLocalState:
		return Action{Step: OpenTask}

	case OpenTask:
		resumption, err := o.topics.planResumption(r.Input)
		if err != nil {
			// If another owner has fenced this term and committed since the takeover marker, the
			// group's offset is ahead of the restored state, which looks like a changelog that has
			// lost its state. A second marker commits only if that has not happened.
			t.suspicion = err
			return Action{Step: CommitMarker}
		}
		t.canDrain = r.CanDrain
		return Action{Step: Resume, Resumption: resumption}

	case Resume:
		o.state = Running
		if o.failures > 0 {
			// An idle partition commits no batch, and would otherwise count as stuck for ever.
			return Action{Step: CheckIdle}
		}
		return o.nextRound(r)

	default:
		panic("ownership: a takeover has no step " + o.step.String())
	}
}

// work follows each successful step of a running task.
func (o *Owner) work(r Result) Action {
	t := &o.term
	switch o.step {
	case CheckIdle:
		if r.IsIdle {
			o.failures = 0
		}
		return o.nextRound(r)

	case ReadInput:
		return o.nextRound(r)

	case FinishBatch:
		if !r.HasChanges {
			return Action{Step: t.afterBatch}
		}
		t.commitBegan = r.Now
		return Action{Step: CommitBatch}

	case CommitBatch:
		o.failures = 0
		return o.writeLocalState(r.Offset)

	case WriteLocalState:
		return Action{Step: t.afterBatch}

	case TakeCommands, AnswerCommand:
		return Action{Step: RunCommand}

	case RunCommand:
		if !r.RanCommand {
			return Action{Step: ReadInput}
		}
		// What has run commits by itself. So the next command sees only committed state, and no
		// transaction is larger than one step makes it.
		return o.finishBatch(AnswerCommand)

	case Drain:
		return o.finishBatch(EndTerm)

	default:
		panic("ownership: a running task has no step " + o.step.String())
	}
}

// nextRound is the only place where a running term ends in good order. What the task has read since
// its last commit is dropped, unless a Drain is followed by a last batch.
func (o *Owner) nextRound(r Result) Action {
	switch {
	case r.ShouldRestart:
		return o.endTerm(nil)
	case r.Released != nil && o.term.canDrain:
		return Action{Step: Drain}
	case r.Released != nil:
		return o.endTerm(nil)
	default:
		return o.finishBatch(TakeCommands)
	}
}

func (o *Owner) finishBatch(then Step) Action {
	o.term.afterBatch = then
	return Action{Step: FinishBatch}
}

// writeLocalState follows a commit whose last changelog record has the given offset.
func (o *Owner) writeLocalState(offset int64) Action {
	checkpoint := Checkpoint{TopicID: o.topics.ChangelogID, Next: offset + 1, AsOf: o.term.commitBegan}
	return Action{Step: WriteLocalState, Checkpoint: checkpoint}
}

func (o *Owner) endTerm(err error) Action {
	o.term.err = err
	return Action{Step: EndTerm, Err: err}
}

// betweenTerms follows each step from the end of one term until the next term begins.
func (o *Owner) betweenTerms(r Result) Action {
	if r.Released != nil {
		return o.exit(r.Released)
	}
	switch o.step {
	case EndTerm:
		err := o.term.err
		if isFatal(err) {
			return o.exit(err)
		}
		o.term = term{}
		o.state = Restoring
		if !o.retryBegan.IsZero() && r.Now.Sub(o.retryBegan) > healthyTerm {
			o.backoff = firstBackoff
		}
		if err != nil {
			return o.wait(err)
		}
	case CheckMembership:
		if r.Err != nil {
			return o.wait(r.Err)
		}
		o.retryBegan = r.Now
		return Action{Step: Fence}
	default:
	}
	// A process that was paused believes in its partitions until its next heartbeat. Without this
	// check it would fence their new owners again and again.
	return Action{Step: CheckMembership}
}

func (o *Owner) wait(err error) Action {
	o.failures++
	delay := o.backoff
	o.backoff = min(2*delay, maxOwnerBackoff)
	return Action{Step: Wait, Delay: delay, Err: err}
}

// exit ends the owner. The partition counts as stopped only if the cause is fatal.
func (o *Owner) exit(cause error) Action {
	if !isFatal(cause) {
		return Action{Step: Exit}
	}
	o.state = Stopped
	return Action{Step: Exit, Err: cause}
}
