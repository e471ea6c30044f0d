package dispatch

import (
	"cmp"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/ringonce/ringonce/internal/base/seeded"
)

const healthy, troubled Group = 1, 2

func TestAGroupThatKeepsFailingBacksOffAlone(t *testing.T) {
	for name, feedback := range map[string]Feedback{"500 or 403": CallFailed, "429": GroupFailed, "503": Unavailable} {
		t.Run(name, func(t *testing.T) {
			s := newSimulation(usualPolicy())
			s.fail(feedback, troubled)
			s.add(troubled, 500)
			s.runFor(2 * time.Second)
			assert.Equal(t, feedback == Unavailable, s.BreakerIsOpen(), "while no other group has shown that the destination is up")
			assert.LessOrEqual(t, len(s.started), 32+10, "what was under way at the tenth failure")

			s.add(healthy, 20)
			s.runFor(100 * time.Millisecond)
			assert.Len(t, s.done[healthy], 20)
			assert.False(t, s.BreakerIsOpen())
			assert.Equal(t, 1, s.GroupsBackingOff(s.now))

			s.fail(Answered)
			s.runFor(10 * time.Second)
			assert.Len(t, s.done[troubled], 500)
			assert.Empty(t, s.groups)
		})
	}
}

func TestOneGroupsOutageDoesNotOpenTheBreakerWhileAnotherIsServed(t *testing.T) {
	s := newSimulation(usualPolicy())
	s.fail(Unavailable, troubled)
	s.add(healthy, 1)
	s.runFor(time.Second)
	s.add(troubled, 500)
	s.runFor(time.Second)
	assert.False(t, s.BreakerIsOpen())
	assert.Equal(t, 1, s.GroupsBackingOff(s.now))
}

func TestAFewFailingGroupsOpenTheBreakerAndStillHoldBackNoOther(t *testing.T) {
	s := newSimulation(usualPolicy())
	s.fail(GroupFailed, 2, 3, 4, 5)
	for group := range Group(4) {
		s.add(2+group, 50)
	}
	s.runFor(2 * time.Second)
	require.True(t, s.BreakerIsOpen())
	s.add(healthy, 20)
	s.runFor(200 * time.Millisecond)
	assert.Len(t, s.done[healthy], 20)
}

func TestADestinationThatIsDownGetsOneProbeForEachCooldownHoweverManyGroupsWait(t *testing.T) {
	s := newSimulation(usualPolicy())
	s.answer = func(Group) (Feedback, time.Duration) { return Unavailable, 20 * time.Millisecond }
	for group := range Group(1000) {
		s.add(group, 2)
	}
	s.runFor(5 * time.Second)
	require.True(t, s.BreakerIsOpen())
	before := len(s.started)
	assert.LessOrEqual(t, before, 32+10+10, "what was under way at the tenth failure, and ten groups' own tries")
	s.runFor(time.Minute)
	assert.Len(t, s.started, before+6)

	s.fail(Answered)
	s.runFor(15 * time.Second)
	assert.Len(t, s.done, 1000)
}

func TestRoundsOfProbesGetPastTheFailingCallsOfOneGroup(t *testing.T) {
	policy := usualPolicy()
	policy.Concurrency = 1
	s := newSimulation(policy)
	s.answer = func(Group) (Feedback, time.Duration) { return CallFailed, time.Millisecond }
	s.add(troubled, 100_000) // so many that no retry gets a turn
	s.runFor(5 * time.Second)
	var rounds []int
	for range 4 {
		before := len(s.started)
		s.runFor(11 * time.Second)
		rounds = append(rounds, len(s.started)-before)
	}
	assert.Equal(t, []int{16, 64, 256, 256}, rounds)
}

func TestALongBacklogDelaysAnotherGroupByOneRound(t *testing.T) {
	for _, leasesAhead := range []bool{true, false} {
		policy := usualPolicy()
		policy.LeasesAhead = leasesAhead
		s := newSimulation(policy)
		s.add(troubled, 50_000)
		s.runFor(time.Second)
		s.add(healthy, 1)
		s.runFor(gatherFor + 100*time.Millisecond)
		assert.Len(t, s.done[healthy], 1)
		assert.Equal(t, 32, s.mostRunning)
	}
}

func TestAGroupsConcurrencyHoldsAcrossPartitionsWhichAllGetTurns(t *testing.T) {
	for _, leasesAhead := range []bool{true, false} {
		policy := usualPolicy()
		policy.GroupConcurrency, policy.LeasesAhead = 1, leasesAhead
		s := newSimulation(policy)
		s.add(1, 300)
		s.add(2, 300)
		s.runFor(time.Second)
		served := map[int32]bool{}
		for _, r := range s.started {
			served[r.partition] = true
		}
		assert.Len(t, served, 4)
		s.runFor(7 * time.Second)
		assert.Equal(t, []int{300, 300}, []int{len(s.done[1]), len(s.done[2])})
		assert.Equal(t, []int{1, 2}, []int{s.mostOfOneGroup, s.mostRunning})
	}
}

func TestAProcessHasTheShareOfTheLimitsThatItHasOfThePartitions(t *testing.T) {
	policy := usualPolicy()
	policy.Rate = 100
	s := newSimulation(policy)
	s.Leave(s.queues[3])
	s.Leave(s.queues[2])
	s.queues = s.queues[:2]
	s.add(healthy, 2000)
	s.runFor(10 * time.Second)
	assert.InDelta(t, 500, len(s.started), 1)

	s.answer = func(Group) (Feedback, time.Duration) { return Answered, time.Second }
	s.runFor(10 * time.Second)
	assert.Equal(t, 16, s.mostRunning)
}

func TestTheLimitsAreDividedAgainWhenThePartitionsGrow(t *testing.T) {
	policy := usualPolicy()
	policy.Rate = 100
	s := newSimulation(policy)
	s.add(healthy, 2000)
	// The process keeps its backlog, and gets 8 of the 20 new partitions.
	s.SetPartitions(24)
	for partition := range int32(8) {
		s.Join(4 + partition)
	}
	s.runFor(10 * time.Second)
	assert.InDelta(t, 500, len(s.started), 2)

	s.answer = func(Group) (Feedback, time.Duration) { return Answered, time.Second }
	s.runFor(10 * time.Second)
	assert.Equal(t, 16, s.mostRunning)
}

func TestAPartitionThatCommitsNothingHoldsOnlyItsShare(t *testing.T) {
	policy := usualPolicy()
	policy.LeasesAhead = false
	s := newSimulation(policy)
	s.stuck[0] = true
	s.add(healthy, 4000)
	s.runFor(4 * time.Second)
	assert.Greater(t, len(s.done[healthy]), 2900)
}

func TestMemoryIsBoundedWithAHundredThousandGroupsThatFail(t *testing.T) {
	policy := usualPolicy()
	policy.Failures = 1
	s := newSimulation(policy)
	for group := range Group(100_000) {
		for _, feedback := range []Feedback{GroupFailed, Answered} {
			id := 2*group + Group(feedback%2)
			s.Offer(s.queues[0], id, Item{})
			p := s.Lease(s.now, s.queues[0])
			require.NotNil(t, p)
			s.Submit(s.now, p, Sharing{})
			started := s.Step(s.now).Start
			require.Len(t, started, 1)
			s.Finish(s.now, started[0], feedback)
		}
	}
	assert.Len(t, s.groups, MaxFailingGroups)
}

func TestAnyHistoryKeepsToTheLimitsDeliversEverythingAndLeavesNothingBehind(t *testing.T) {
	seeded.Check(t, func(t *rapid.T) {
		policy := Policy{
			Partitions: rapid.IntRange(1, 4).Draw(t, "partitions"), Concurrency: rapid.SampledFrom([]int{1, 3, 64}).Draw(t, "concurrency"),
			GroupConcurrency: rapid.IntRange(0, 2).Draw(t, "group concurrency"), Rate: rapid.SampledFrom([]float64{0, 50}).Draw(t, "rate"),
			Failures: rapid.IntRange(1, 5).Draw(t, "failures"), Cooldown: time.Second, LeasesAhead: rapid.Bool().Draw(t, "leases ahead"),
			BatchSize: rapid.SampledFrom([]int{1, 1, 2, 20}).Draw(t, "batch size"),
			BatchWait: rapid.SampledFrom([]time.Duration{0, 200 * time.Millisecond}).Draw(t, "batch wait"),
		}
		s, groups, want := newSimulation(policy), rapid.SampledFrom([]Group{1, 2, 3, 4, 5}), map[Group]int{}
		s.routes = rapid.Int64Range(1, 3).Draw(t, "routes")
		for _, offset := range rapid.SliceOf(rapid.Int64Range(1, 100)).Draw(t, "rejected") {
			s.rejects[offset] = true
		}
		for range rapid.IntRange(1, 20).Draw(t, "steps") {
			group, count := groups.Draw(t, "group"), rapid.IntRange(1, 40).Draw(t, "count")
			s.add(group, count)
			want[group] += count
			s.fail(rapid.SampledFrom([]Feedback{Inconclusive, CallFailed, GroupFailed, Unavailable, Misconfigured}).Draw(t, "feedback"), rapid.SliceOf(groups).Draw(t, "failing")...)
			s.runFor(rapid.SampledFrom([]time.Duration{0, 10 * time.Millisecond, 300 * time.Millisecond, 3 * time.Second}).Draw(t, "time"))
		}
		s.fail(Answered)
		s.runFor(5 * time.Minute)

		for group, count := range want {
			require.Len(t, s.done[group], count)
		}
		require.LessOrEqual(t, s.mostRunning, policy.Concurrency)
		require.LessOrEqual(t, s.mostOfOneGroup, cmp.Or(policy.GroupConcurrency, policy.Concurrency))
		require.False(t, s.hasMixedRoutes)
		for _, r := range s.started {
			require.LessOrEqual(t, r.size, policy.BatchSize)
		}
		require.Empty(t, s.groups)
		require.Empty(t, s.open)
		require.Empty(t, s.waiting)
		require.Zero(t, s.permits)
	})
}
