package placement

import (
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/ringonce/ringonce/internal/base/seeded"
)

const cold = 100 * WarmWithin

// group runs rounds, and checks what must hold in each.
type group struct {
	t          require.TestingT
	partitions int32
	standbys   int
	members    []Member
}

func (g *group) join() {
	g.members = append(g.members, Member{Behind: slices.Repeat([]int64{cold}, int(g.partitions))})
}

func (g *group) holders(partition int32, of func(Share) []int32) (found []int) {
	for i, m := range g.members {
		if slices.Contains(of(m.Share), partition) {
			found = append(found, i)
		}
	}
	return found
}

func owns(s Share) []int32    { return s.Owns }
func follows(s Share) []int32 { return s.Follows }

func (g *group) warm(partition int32, members []int) []int {
	return slices.DeleteFunc(members, func(i int) bool { return g.members[i].Behind[partition] > WarmWithin })
}

// round runs one rebalance, and reports whether any share has changed.
func (g *group) round() (changed bool) {
	before := *g
	before.members = slices.Clone(g.members)
	for i, share := range Plan(g.members, g.standbys) {
		last := g.members[i].Share
		changed = changed || !slices.Equal(last.Owns, share.Owns) || !slices.Equal(last.Follows, share.Follows)
		g.members[i].Share = share
	}
	for partition := range g.partitions {
		was, is := before.holders(partition, owns), g.holders(partition, owns)
		require.LessOrEqual(g.t, len(is), 1)
		if len(was) == 0 {
			require.Len(g.t, is, 1, "partition %d is idle for a second round", partition)
		}
		if len(is) == 0 {
			continue
		}
		require.NotContains(g.t, g.members[is[0]].Follows, partition)
		if len(was) > 0 {
			require.Equal(g.t, was, is, "partition %d changes hands before its owner has let go", partition)
		}
		if slices.ContainsFunc(g.members, func(m Member) bool { return m.Behind[partition] <= WarmWithin }) {
			require.NotEmpty(g.t, g.warm(partition, slices.Clone(is)), "partition %d goes to a cold member", partition)
		}
		warmBefore := before.warm(partition, before.holders(partition, follows))
		spares := slices.DeleteFunc(warmBefore, func(i int) bool { return i == is[0] })
		warmFollowers := g.warm(partition, g.holders(partition, follows))
		require.GreaterOrEqual(g.t, len(warmFollowers), min(len(spares), g.standbys), "partition %d loses a warm standby", partition)
	}
	return changed
}

// work lets the local state that is in use catch up, and all other local state fall behind.
func (g *group) work(finishes func() bool) {
	for _, m := range g.members {
		for partition := range g.partitions {
			inUse := slices.Contains(m.Owns, partition) || slices.Contains(m.Follows, partition)
			if finishes() && inUse {
				m.Behind[partition] = 0
			} else if !inUse {
				m.Behind[partition] = min(cold, m.Behind[partition]+WarmWithin*3/4)
			}
		}
	}
}

func (g *group) settle() {
	for range 8 {
		g.work(func() bool { return true })
		if moved := g.round(); !moved && !g.round() {
			return
		}
	}
	require.Fail(g.t, "the group does not settle")
}

func TestAnyHistorySettlesEvenlyAndNeverStalls(t *testing.T) {
	seeded.Check(t, func(t *rapid.T) {
		g := &group{
			t:          t,
			partitions: rapid.Int32Range(1, 24).Draw(t, "partitions"),
			standbys:   rapid.IntRange(0, 2).Draw(t, "standbys"),
		}
		g.join()
		for range rapid.IntRange(0, 25).Draw(t, "steps") {
			i := rapid.IntRange(0, len(g.members)-1).Draw(t, "member")
			switch rapid.SampledFrom([]string{"join", "leave", "restart", "lose", "work", "work"}).Draw(t, "step") {
			case "join":
				g.join()
			case "leave":
				if len(g.members) > 1 {
					g.members = slices.Delete(g.members, i, i+1)
				}
			case "restart":
				g.members[i].Share = Share{}
			case "lose":
				g.members[i].Owns = nil
			default:
				g.work(func() bool { return rapid.Bool().Draw(t, "finishes") })
			}
			g.round()
		}
		g.round()
		g.settle()

		var loads []int
		for _, m := range g.members {
			loads = append(loads, len(m.Owns))
			assert.Equal(t, m.Targets, m.Owns)
			assert.Equal(t, m.StandsBy, m.Follows)
		}
		assert.LessOrEqual(t, slices.Max(loads)-slices.Min(loads), 1)
		for partition := range g.partitions {
			assert.Len(t, g.holders(partition, follows), min(g.standbys, len(g.members)-1))
		}
	})
}

func settledGroup(t *testing.T, members, standbys int) *group {
	t.Helper()
	g := &group{t: t, partitions: 12, standbys: standbys}
	for range members {
		g.join()
	}
	g.round()
	g.settle()
	return g
}

func TestANewMemberWarmsUpAndOnlyItsPartitionsMove(t *testing.T) {
	g := settledGroup(t, 3, 0)
	before := slices.Clone(g.members)
	g.join()
	g.round()
	assert.Empty(t, g.members[3].Owns)
	assert.Len(t, g.members[3].Follows, 3)
	assert.False(t, g.round(), "nothing moves while it is cold")

	g.settle()
	for i, m := range before {
		assert.Subset(t, m.Owns, g.members[i].Owns)
	}
	assert.Len(t, g.members[3].Owns, 3)
}

func TestAMemberThatReturnsWithItsDiskRelievesOneThatIsStillRestoring(t *testing.T) {
	g := settledGroup(t, 2, 0)
	away := g.members[1]
	g.members = g.members[:1]
	g.round()

	for _, partition := range away.Owns {
		away.Behind[partition] = 3 * WarmWithin
	}
	g.members = append(g.members, Member{Behind: away.Behind})
	g.round()
	g.round()
	assert.Equal(t, away.Owns, g.members[1].Owns)
}

func TestAMemberThatRestartsWithItsDiskLeavesNoPartitionWithoutAWarmStandby(t *testing.T) {
	for partitions := int32(3); partitions <= 12; partitions++ {
		g := &group{t: t, partitions: partitions, standbys: 1}
		for range 3 {
			g.join()
		}
		g.round()
		g.settle()
		g.settle() // Unused local state grows cold.
		for range 3 {
			away := g.members[0]
			g.members = g.members[1:]
			g.round()
			g.members = append(g.members, Member{Behind: away.Behind})
			g.round()
			g.round()
			for partition := range partitions {
				require.NotEmpty(t, g.warm(partition, g.holders(partition, follows)), "partition %d of %d", partition, partitions)
			}
		}
	}
}

func TestMembersWithEmptyDisksRestoreSideBySide(t *testing.T) {
	g := &group{t: t, partitions: 12}
	for i := range int64(3) { // each has asked for the changelogs' ends at another moment
		g.members = append(g.members, Member{Behind: slices.Repeat([]int64{cold + i}, 12)})
	}
	g.round()
	for _, m := range g.members {
		assert.Len(t, m.Owns, 4)
	}
}

func TestAShareFromAnOlderRoundLosesAndUnknownPartitionsAreIgnored(t *testing.T) {
	shares := Plan([]Member{
		{Share: Share{Round: 1, Owns: []int32{0, 7}, Targets: []int32{0, -1}}, Behind: []int64{0}},
		{Share: Share{Round: 5, Owns: []int32{0}, Targets: []int32{0}}, Behind: []int64{0}},
	}, 0)
	assert.Equal(t, []Share{{Round: 6}, {Round: 6, Owns: []int32{0}, Targets: []int32{0}}}, shares)
}
