package ownership_test

import (
	"flag"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/ringonce/ringonce/internal/stream/ownership"
)

// The simulation runs a group of processes in one goroutine. The product's own Owner, Standby, Reassign
// and placement make every decision, and small models stand in for Kafka, the disks and the task. A
// seed decides who takes the next turn and which faults happen, so a failure can be repeated:
//
//	go test ./internal/stream/ownership -run TestG7 -sim.seed=1234 -sim.runs=1
//
// A longer search takes the same flags, such as -sim.seed=1000 -sim.runs=100000. The files are:
//
//	sim_run      one run: the clock, the turns and the history
//	sim_fault    what goes wrong
//	sim_check    what must hold nevertheless
//	sim_broker   transactions and the compacted changelog
//	sim_group    the consumer group's coordinator
//	sim_growth   more partitions, of which each process hears at its own time
//	sim_process  a process, its disk and its client of the group
//	sim_worker   performs the actions of the product's machines
//	sim_task     turns input into effects and state
//	safeguards   takes out each safeguard in turn, and demands a failure
//
// The simulation does not run package stream's I/O and goroutines. It has no replays, no records that
// one partition forwards to another, no transactions whose markers Kafka loses, no topics that are
// truncated or replaced, and no clocks that disagree.

var (
	firstSeed = flag.Uint64("sim.seed", 0, "the seed of the simulation's first run")
	runs      = flag.Uint64("sim.runs", 500, "how many runs to simulate, each with the next seed")
)

// searchSeeds bounds the tests that try seeds until a run shows what they look for. It is many times
// what they need, because any change to a decision or a model changes every run.
const searchSeeds = 2000

func TestG7_G8_AGroupKeepsItsGuaranteesThroughAnyFaults(t *testing.T) {
	var steps int64
	for i := range *runs {
		seed := *firstSeed + i
		s := simulate(seed, nil)
		if s.violation != "" {
			t.Fatalf("with -sim.seed=%d, %s", seed, s.report())
		}
		steps += s.steps
	}
	t.Logf("%d runs took %d steps", *runs, steps)
}

// statesThatMatter are the races and rare paths for which the simulation exists.
var statesThatMatter = []string{
	"a commit is lost on its way",
	"a commit's answer is lost",
	"a commit arrives after its owner has given up",
	"a transaction times out",
	"fencing aborts an open transaction",
	"a fenced owner's write is refused",
	"a fenced owner finds a group offset and no state",
	"an expelled process fences the partition",
	"an expelled process is told so",
	"a process leaves in good order",
	"a process dies at CommitMarker",
	"a process dies at Restore",
	"a process dies at CommitBatch",
	"a process dies at WriteLocalState",
	"a disk is lost",
	"a follower has warmed up and asks for a rebalance",
	"a follower becomes the owner",
	"a process has heard of a growth and asks for a rebalance",
	"a process hears of a growth during a rebalance",
	"a leader plans partitions that it has not heard of",
	"a process dies that has heard of a growth before another",
	"the count grows a second time",
	"an owner drains before a handover",
	"compaction removes a tombstone",
	"a checkpoint is renewed",
	"a restore gives up because of its age",
	"a group offset that is behind asks for a rewind",
	"wipe: " + string(ownership.NoLocalState),
	"wipe: " + string(ownership.OtherTopic),
	"wipe: " + string(ownership.Outdated),
}

func TestTheSimulationReachesTheStatesThatMatter(t *testing.T) {
	unreached := slices.Clone(statesThatMatter)
	for seed := uint64(0); seed < searchSeeds && len(unreached) > 0; seed++ {
		s := simulate(seed, nil)
		unreached = slices.DeleteFunc(unreached, func(state string) bool { return s.reached[state] })
	}
	assert.Empty(t, unreached)
}

func TestASeedDecidesTheWholeRun(t *testing.T) {
	first, again, other := simulate(1, nil), simulate(1, nil), simulate(2, nil)
	assert.Equal(t, first.history, again.history)
	assert.NotEqual(t, first.history, other.history)
}
