package placement

import (
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/ringonce/ringonce/internal/base/seeded"
)

// plan runs one rebalance without the checks of round, which expects every member to know every partition.
func (g *group) plan() {
	for i, share := range Plan(g.members, g.standbys) {
		g.members[i].Share = share
	}
}

// tell lets a member hear of a growth. The new partitions are empty.
func (g *group) tell(member int, count int32) {
	m := &g.members[member]
	m.Behind = slices.Concat(m.Behind, make([]int64, int(count)-len(m.Behind)))
	m.CanGrow = true
	m.HasGrown = true
}

func TestAGrowthMovesNoRunningPartitionWhoeverHearsOfItFirst(t *testing.T) {
	seeded.Check(t, func(t *rapid.T) {
		before := rapid.Int32Range(1, 8).Draw(t, "partitions")
		g := &group{t: t, partitions: before, standbys: rapid.IntRange(0, 2).Draw(t, "standbys")}
		var members []int
		for i := range rapid.IntRange(1, 6).Draw(t, "members") {
			g.join()
			g.members[i].CanGrow = true
			members = append(members, i)
		}
		g.round()
		g.settle()
		settled := slices.Clone(g.members)
		requireNoneMoved := func() {
			for i, m := range settled {
				require.Subset(t, g.members[i].Owns, m.Owns)
			}
		}

		g.partitions *= rapid.Int32Range(2, 4).Draw(t, "factor")
		for _, member := range rapid.Permutation(members).Draw(t, "order") {
			g.tell(member, g.partitions)
			g.plan()
			requireNoneMoved()
			g.plan() // A new partition that is handed over takes a second round.
			for partition := range g.partitions {
				owners := g.holders(partition, owns)
				require.Len(t, owners, 1)
				require.True(t, g.members[owners[0]].knows(partition))
			}
		}
		g.settle()
		requireNoneMoved()
		for _, m := range g.members {
			assert.InDelta(t, float64(g.partitions)/float64(len(members)), len(m.Owns), 0.99)
		}
	})
}

func TestAMemberOfAnOlderReleaseGivesUpEverythingOnceTheCountHasGrown(t *testing.T) {
	g := settledGroup(t, 2, 1)
	olderOwned := g.members[1].Owns
	require.NotEmpty(t, olderOwned, "it has its share until the growth")

	g.tell(0, 24)
	g.plan()
	assert.Equal(t, Share{Round: g.members[0].Round}, g.members[1].Share)
	for _, partition := range olderOwned {
		assert.NotContains(t, g.members[0].Owns, partition, "the older member must give it up first")
	}
	g.plan()
	assert.Len(t, g.members[0].Owns, 24)
}

func TestAParticipantAsksOnceForARebalanceWhenItHearsOfNewPartitions(t *testing.T) {
	var p Participant
	assert.False(t, p.HasNewPartitions(make([]int64, 2)), "its first join tells them")
	p.Join(nil, make([]int64, 2))
	p.Share.Follows = []int32{1, 3}
	assert.False(t, p.HasWarmedUp(make([]int64, 2)))
	assert.False(t, p.HasNewPartitions(make([]int64, 2)))
	assert.True(t, p.HasNewPartitions(make([]int64, 4)))
	assert.False(t, p.HasNewPartitions(make([]int64, 4)))
}

func TestAParticipantIsWarmingUpUntilItHasReportedEachColdPartitionThatItFollows(t *testing.T) {
	var p Participant
	p.Join(nil, []int64{Unknown, WarmWithin + 1, WarmWithin + 1, 0})
	assert.False(t, p.IsWarmingUp(), "it follows nothing")
	p.Share.Follows = []int32{1, 2, 3}
	assert.True(t, p.IsWarmingUp())
	assert.True(t, p.HasWarmedUp([]int64{Unknown, 0, WarmWithin + 1, 0}))
	assert.True(t, p.IsWarmingUp(), "partition 2 is still cold")
	assert.True(t, p.HasWarmedUp([]int64{Unknown, 0, 0, 0}))
	assert.False(t, p.IsWarmingUp())
}
