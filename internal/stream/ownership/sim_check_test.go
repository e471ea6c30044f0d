package ownership_test

import (
	"fmt"
	"maps"
	"slices"

	"github.com/ringonce/ringonce/internal/stream/ownership"
)

// This file has what the simulation checks. The checks see the models' whole history, and use none of
// the code that they judge.

// violation is a kind of failure.
type violation string

const (
	twoOwners            violation = "a partition has two committing owners"
	wrongLocalState      violation = "local state is ahead of its changelog, or differs from it"
	notExactlyOnce       violation = "an input record does not take effect exactly once"
	answeredTooEarly     violation = "a command is answered before it has committed"
	outsiderKeepsFencing violation = "a process that is out of the group keeps fencing the owner"
	stoppedForNothing    violation = "a partition stops although no log has lost anything"
	leftWithoutOwner     violation = "a plan leaves a partition without an owner that can run it"
	neverSettles         violation = "the group does not settle once the faults stop"
)

// checkCommit demands that no producer commits after a later owner's takeover marker, and that the
// outbox gets the effect of each input record once and in order.
func (p *partition) checkCommit(txn *transaction) {
	if txn.hasMarker {
		p.latestOwner = txn.producer
	}
	if txn.producer != p.latestOwner {
		p.sim.fail(twoOwners, "a former owner of partition %d commits after its successor", p.number)
	}
	for _, offset := range txn.effects {
		if offset != p.effects {
			p.sim.fail(notExactlyOnce, "partition %d commits the effect of offset %d in place of %d", p.number, offset, p.effects)
		}
		p.effects++
	}
}

// checkLocalState demands that local state is what the committed records before its checkpoint give.
// Only a restore from a compacted log may differ, and only in keys whose last record it could not
// read, because a record that is still to come has replaced it.
func (p *partition) checkLocalState(holder *process, local localState) {
	next := local.checkpoint.Next
	if next > p.end() || slices.ContainsFunc(p.changelog[:next], func(r *record) bool { return !r.txn.isEnded }) {
		p.sim.fail(wrongLocalState, "%s has partition %d up to offset %d, which has not committed", holder.name, p.number, next)
		return
	}
	want, got := values{}, maps.Clone(local.values)
	isCompacted := map[string]bool{}
	for _, r := range p.changelog[:next] {
		if r.isState() {
			want.put(r.key, r.value)
			isCompacted[r.key] = r.isCompacted
		}
	}
	for _, r := range p.changelog[next:] {
		if r.isState() && isCompacted[r.key] {
			delete(want, r.key)
			delete(got, r.key)
		}
	}
	if !maps.Equal(want, got) {
		p.sim.fail(wrongLocalState, "%s has %v for partition %d at offset %d, and the changelog has %v",
			holder.name, got, p.number, next, want)
	}
}

// checkIsCommitted demands that the changelog has the value that a worker sees for a key.
func (p *partition) checkIsCommitted(w *worker, key string) {
	value, _ := w.get(key)
	if !slices.ContainsFunc(p.changelog, func(r *record) bool { return r.isState() && r.key == key && r.value == value }) {
		p.sim.fail(answeredTooEarly, "%s answers a command of partition %d", w.process.name, p.number)
	}
}

// whyUnsettled returns nothing if every partition has exactly one owner, which runs and has handled
// all the input, and if the partitions and their standbys are shared out as configured.
func (s *simulation) whyUnsettled() string {
	if slices.ContainsFunc(s.processes, (*process).isStale) {
		return "a process has not heard of every partition"
	}
	loads := make([]int, len(s.processes))
	for _, partition := range s.partitions {
		var owners, running, followers int
		for i, p := range s.processes {
			switch w := p.workers[partition.number]; {
			case w == nil:
			case w.duty == ownership.Follow:
				followers++
			case w.duty == ownership.Own:
				owners++
				loads[i]++
				if w.action.Step == ownership.ReadInput && !w.machine.(*ownership.Owner).IsStuck() {
					running++
				}
			}
		}
		switch {
		case owners != 1 || running != 1:
			return fmt.Sprintf("partition %d has %d owners, of which %d run", partition.number, owners, running)
		case partition.effects != partition.inputEnd:
			return fmt.Sprintf("partition %d has %d effects for %d records", partition.number, partition.effects, partition.inputEnd)
		case followers < min(s.standbys, len(s.processes)-1):
			return fmt.Sprintf("partition %d has %d followers", partition.number, followers)
		}
	}
	if slices.Max(loads)-slices.Min(loads) > 1 {
		return fmt.Sprintf("the processes own %v partitions", loads)
	}
	return ""
}
