package ownership_test

import (
	"slices"
	"testing"

	"github.com/ringonce/ringonce/internal/stream/ownership"
	"github.com/ringonce/ringonce/internal/stream/placement"
)

// This file has growth in the simulation: partitions are added, and each process hears of them at a
// time of its own. The other faults go on meanwhile.

// grow may multiply the partition count, if that stays within maxGrownPartitions.
func (s *simulation) grow() {
	count := len(s.partitions) * (2 + s.rand.IntN(2))
	if count > maxGrownPartitions || !s.oneIn(4) {
		return
	}
	if s.hasGrown {
		s.reach("the count grows a second time")
	}
	s.hasGrown = true
	s.addPartitions(count)
	for _, p := range s.processes {
		p.readsCountAt = s.now.Add(s.someWhile())
	}
}

// addPartitions adds partitions until there are count of them.
func (s *simulation) addPartitions(count int) {
	for number := len(s.partitions); number < count; number++ {
		p := &partition{sim: s, number: int32(number), ids: map[string]*transactionalID{}, groupOffset: ownership.NoOffset}
		s.partitions = append(s.partitions, p)
	}
}

// isStale reports whether there are partitions of which the process has not heard.
func (p *process) isStale() bool { return len(p.workers) < len(p.sim.partitions) }

// followCount makes room for the new partitions once it is the process's time to hear of them.
func (p *process) followCount() {
	if !p.isStale() || p.sim.now.Before(p.readsCountAt) {
		return
	}
	if p.isJoining {
		p.sim.reach("a process hears of a growth during a rebalance")
	}
	added := len(p.sim.partitions) - len(p.workers)
	p.workers = append(p.workers, make([]*worker, added)...)
}

// checkPlan demands that a plan has an owner for each partition that any member knows, unless the
// former owner must give it up first. The owner must know the partition.
func (s *simulation) checkPlan(told []placement.Member, shares []placement.Share) {
	for _, partition := range s.partitions {
		var isKnown, wasOwned, isOwned, isFollowed bool
		for i, member := range told {
			knows := int(partition.number) < len(member.Behind)
			owns := slices.Contains(shares[i].Owns, partition.number)
			if owns && !knows {
				s.fail(leftWithoutOwner, "partition %d goes to a member that has not heard of it", partition.number)
			}
			isKnown = isKnown || knows
			wasOwned = wasOwned || slices.Contains(member.Owns, partition.number)
			isOwned = isOwned || owns
			isFollowed = isFollowed || slices.Contains(shares[i].Follows, partition.number)
		}
		isHandedOver := wasOwned && isFollowed
		if isKnown && !isOwned && !isHandedOver {
			s.fail(leftWithoutOwner, "the plan lacks partition %d", partition.number)
		}
	}
}

// groupSabotage takes out a safeguard of the rebalances. The zero value takes out none.
type groupSabotage struct {
	// distort changes what the leader hears of a member.
	distort func(member *placement.Member, leader *process)
	// keepsQuiet makes a process that has heard of new partitions ask for no rebalance.
	keepsQuiet bool
}

var growthSafeguards = []struct {
	name    string
	want    violation
	without groupSabotage
}{
	{
		name: "the leader plans with the greatest count, and not with its own",
		want: leftWithoutOwner,
		without: groupSabotage{distort: func(member *placement.Member, leader *process) {
			member.Behind = member.Behind[:min(len(member.Behind), len(leader.workers))]
		}},
	},
	{
		name: "a member owns only partitions that it has heard of",
		want: leftWithoutOwner,
		without: groupSabotage{distort: func(member *placement.Member, leader *process) {
			unheardOf := max(0, len(leader.workers)-len(member.Behind))
			member.Behind = slices.Concat(member.Behind, make([]int64, unheardOf))
		}},
	},
	{
		name:    "a member that hears of new partitions asks for a rebalance",
		want:    neverSettles,
		without: groupSabotage{keepsQuiet: true},
	},
}

func TestTheSimulationFailsWithoutEachSafeguardOfGrowth(t *testing.T) {
	for _, safeguard := range growthSafeguards {
		t.Run(safeguard.name, func(t *testing.T) {
			requireViolation(t, safeguard.want, func(seed uint64) *simulation {
				s := newSimulation(seed)
				s.groupSabotage = safeguard.without
				s.run()
				return s
			})
		})
	}
}
