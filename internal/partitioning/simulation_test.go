package partitioning

import (
	"errors"
	"flag"
	"testing"

	"github.com/stretchr/testify/require"
)

// The simulation routes events through several growths. Producers use old and new counts, partitions
// stall, call lists are pulled a page at a time, receipts expire, and transactions abort, some of them
// with their forwarded records left visible.

var (
	firstSeed = flag.Uint64("sim.seed", 1, "the seed of the routing simulation's first run")
	runCount  = flag.Uint64("sim.runs", 2000, "how many runs the routing simulation makes")
)

func TestG3_ACallIsJudgedOnOnePartitionAndInOrderThroughAnyGrowths(t *testing.T) {
	for run := range *runCount {
		seed := *firstSeed + run
		require.NoError(t, simulate(seed, nothingBroken), "repeat it with -sim.seed=%d -sim.runs=1", seed)
	}
}

// breakage is a rule of the protocol that the simulated partitions break.
type breakage string

const (
	nothingBroken                    breakage = ""
	passesBeforeItsAdoptionCommits   breakage = "a partition passes records before its adoption commits"
	listsBeforeItHasAdopted          breakage = "an ancestor lists its calls before it has adopted"
	takesAMissingPageForEmpty        breakage = "a partition takes a missing page for an empty one"
	asksOnlyItsNearestAncestor       breakage = "a partition asks only its nearest ancestor"
	rewindsWithoutRouting            breakage = "a rewind gives a receipt to any call whose path has the partition"
	passesWithoutTheHeader           breakage = "a partition passes records without the header"
	judgesAKnownCallAtOnce           breakage = "a partition judges a known call at once"
	forgetsWhatItSentBack            breakage = "a partition forgets which calls it sent back"
	sendsBackToTheFirstPartition     breakage = "a partition sends records back past its nearest ancestor"
	listsWhileGatewaysUseTheOldCount breakage = "an ancestor lists its calls while gateways use the old count"
	clearsItsBacklogWithNewLists     breakage = "a partition clears its backlog with new call lists"
)

func TestTheSimulationFailsIfARuleIsBroken(t *testing.T) {
	// A run ends at its first violation, and some violations are rare. So many runs may be needed.
	const maxRuns = 20_000
	for broken, want := range map[breakage]error{
		passesBeforeItsAdoptionCommits:   errTwoHolders,
		listsBeforeItHasAdopted:          errTwoHolders,
		takesAMissingPageForEmpty:        errTwoHolders,
		asksOnlyItsNearestAncestor:       errTwoHolders,
		rewindsWithoutRouting:            errTwoHolders,
		passesWithoutTheHeader:           errUnjudged,
		judgesAKnownCallAtOnce:           errOutOfOrder,
		forgetsWhatItSentBack:            errOutOfOrder,
		sendsBackToTheFirstPartition:     errOutOfOrder,
		listsWhileGatewaysUseTheOldCount: errOutOfOrder,
		clearsItsBacklogWithNewLists:     errOutOfOrder,
	} {
		t.Run(string(broken), func(t *testing.T) {
			t.Parallel()
			for seed := range uint64(maxRuns) {
				if err := simulate(seed, broken); errors.Is(err, want) {
					t.Logf("seed %d: %v", seed, err)
					return
				}
			}
			t.Fatalf("no run showed that %v", want)
		})
	}
}
