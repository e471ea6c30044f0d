package ownership_test

import (
	"errors"
	"testing"

	"github.com/ringonce/ringonce/internal/stream/ownership"
)

// This file shows that the simulation can fail. The product has no switch for a safeguard, so a run
// takes one out where the machine's actions are performed: it skips an action, changes an argument, or
// hides a result from the machine.

// sabotage has, for some steps, a function that is called in place of [worker.perform].
type sabotage map[ownership.Step]func(*worker) (r ownership.Result, hasEnded bool)

// skip reports that an action has succeeded, without performing it.
func skip(*worker) (ownership.Result, bool) { return ownership.Result{}, true }

// safeguard is a rule of the engine, a sabotage that takes it out, and the violation that must follow.
type safeguard struct {
	name    string
	want    violation
	without sabotage
}

var safeguards = []safeguard{
	{
		name: "all owners of a partition share one transactional id",
		want: twoOwners,
		without: sabotage{ownership.Fence: func(w *worker) (ownership.Result, bool) {
			w.transactionalID = w.process.name
			return w.perform()
		}},
	},
	{
		name: "an owner restores",
		want: wrongLocalState,
		without: sabotage{ownership.Restore: func(w *worker) (ownership.Result, bool) {
			if w.duty == ownership.Own {
				return skip(w)
			}
			return w.perform()
		}},
	},
	{
		name: "a restore ends at the takeover marker, and not at the last stable offset",
		want: wrongLocalState,
		without: sabotage{ownership.Restore: func(w *worker) (ownership.Result, bool) {
			if w.duty == ownership.Own {
				w.action.UpTo = min(w.action.UpTo, w.partition.stable)
			}
			return w.perform()
		}},
	},
	{
		name: "local state is written only after the commit",
		want: wrongLocalState,
		without: sabotage{ownership.CommitBatch: func(w *worker) (ownership.Result, bool) {
			// The write itself is not checked, so the harm must show after a commit that fails.
			for key, value := range w.term.overlay {
				w.local().values.put(key, value)
			}
			return w.perform()
		}},
	},
	{
		name: "a commit without an answer is not taken for a success",
		want: wrongLocalState,
		without: sabotage{ownership.CommitBatch: func(w *worker) (ownership.Result, bool) {
			r, hasEnded := w.perform()
			if errors.Is(r.Err, errNoAnswer) {
				r.Err = nil
			}
			return r, hasEnded
		}},
	},
	{
		name: "a commit without an answer is not simply repeated",
		want: notExactlyOnce,
		without: sabotage{ownership.CommitBatch: func(w *worker) (ownership.Result, bool) {
			r, hasEnded := w.perform()
			return r, hasEnded && !errors.Is(r.Err, errNoAnswer)
		}},
	},
	{
		name: "input goes on at the state's offset, and not at the group's",
		want: notExactlyOnce,
		without: sabotage{ownership.Resume: func(w *worker) (ownership.Result, bool) {
			w.action.Resumption.Next = max(0, w.partition.groupOffset)
			return w.perform()
		}},
	},
	{
		name: "local state from another topic is wiped",
		want: wrongLocalState,
		without: sabotage{ownership.Inspect: func(w *worker) (ownership.Result, bool) {
			r, hasEnded := w.perform()
			r.Checkpoint.TopicID = topics.ChangelogID
			return r, hasEnded
		}},
	},
	{
		name: "local state that may have missed a tombstone is wiped",
		want: wrongLocalState,
		without: sabotage{ownership.Inspect: func(w *worker) (ownership.Result, bool) {
			r, hasEnded := w.perform()
			if !r.Checkpoint.AsOf.IsZero() {
				r.Checkpoint.AsOf = w.sim.now
			}
			return r, hasEnded
		}},
	},
	{
		name: "a restore that compaction may overtake gives up",
		want: wrongLocalState,
		without: sabotage{ownership.Restore: func(w *worker) (ownership.Result, bool) {
			w.action.Checkpoint.AsOf = w.sim.now
			return w.perform()
		}},
	},
	{
		name: "a command is answered only after its commit",
		want: answeredTooEarly,
		without: sabotage{ownership.RunCommand: func(w *worker) (ownership.Result, bool) {
			r, hasEnded := w.perform()
			if r.RanCommand {
				w.answerCommand()
			}
			return r, hasEnded
		}},
	},
	{
		name:    "an owner checks its membership before it fences again",
		want:    outsiderKeepsFencing,
		without: sabotage{ownership.CheckMembership: skip},
	},
	{
		name: "an owner makes sure that it is not fenced before it stops the partition",
		want: stoppedForNothing,
		without: sabotage{ownership.CommitMarker: func(w *worker) (ownership.Result, bool) {
			if w.term.isOpen {
				return skip(w)
			}
			return w.perform()
		}},
	},
	{
		name: "an owner starts over after an error",
		want: neverSettles,
		without: sabotage{ownership.Wait: func(w *worker) (ownership.Result, bool) {
			if w.duty == ownership.Own && w.released == nil {
				return ownership.Result{}, false // The owner waits for ever.
			}
			return w.perform()
		}},
	},
}

func TestTheSimulationFailsWithoutEachSafeguard(t *testing.T) {
	for _, safeguard := range safeguards {
		t.Run(safeguard.name, func(t *testing.T) {
			requireViolation(t, safeguard.want, func(seed uint64) *simulation { return simulate(seed, safeguard.without) })
		})
	}
}

// requireViolation tries seeds until a run ends with the violation.
func requireViolation(t *testing.T, want violation, run func(seed uint64) *simulation) {
	t.Helper()
	found := map[violation]int{}
	for seed := range uint64(searchSeeds) {
		s := run(seed)
		if s.violation == want {
			t.Logf("seed %d, step %d: %s", seed, s.steps, s.details)
			return
		}
		found[s.violation]++
	}
	t.Fatalf("no run finds that %s; the runs end with %v", want, found)
}
