package placement

import (
	"cmp"
	"slices"
)

// chooseTargets gives each partition a target. It keeps the targets that there are, and then changes
// as few as it takes for the members' loads to differ by at most one.
func (p *plan) chooseTargets() {
	loads := make([]int, len(p.members))
	for partition := range p.targets {
		if p.targets[partition] == nobody {
			p.targets[partition] = p.owners[partition]
		}
		if target := p.targets[partition]; target != nobody {
			loads[target]++
		}
	}
	byLoad := func(a, b int) int { return cmp.Compare(loads[a], loads[b]) }
	for partition := range p.targets {
		if p.targets[partition] == nobody {
			// Members that have not heard of a new partition get their part too. Otherwise the loads would
			// be evened out by moving partitions that are running.
			unaware := p.where(func(i int) bool { return !p.members[i].knows(int32(partition)) })
			target := slices.MinFunc(append(p.warmest(int32(partition)), unaware...), byLoad)
			p.targets[partition] = target
			loads[target]++
		}
	}
	for slices.Max(loads)-slices.Min(loads) > 1 {
		move := p.cheapestMove(loads)
		loads[p.targets[move.partition]]--
		loads[move.to]++
		p.targets[move.partition] = move.to
	}
}

// move is a change of one partition's target, with what that would cost.
type move struct {
	partition int32
	to        int
	// restore is how many offsets the new target has to restore.
	restore int64
	// handovers is how many more partitions must change their owner than without the move.
	handovers int
}

// cheapestMove returns the cheapest move from one of the busiest members to one of the idlest.
func (p *plan) cheapestMove(loads []int) move {
	most, least := slices.Max(loads), slices.Min(loads)
	idlest := p.where(func(i int) bool { return loads[i] == least })
	var moves []move
	for partition, from := range p.targets {
		if loads[from] < most {
			continue
		}
		for _, to := range idlest {
			m := move{partition: int32(partition), to: to, restore: p.members[to].behind(int32(partition))}
			switch p.owners[partition] {
			case from:
				m.handovers = 1
			case to:
				m.handovers = -1
			}
			moves = append(moves, m)
		}
	}
	return slices.MinFunc(moves, func(a, b move) int {
		return cmp.Or(cmp.Compare(a.restore, b.restore), cmp.Compare(a.handovers, b.handovers))
	})
}

// chooseStandbys returns count members for each partition, none of which is its target. A member that
// is a standby already stays one, up to an even share, unless another would be warm much sooner.
func (p *plan) chooseStandbys(count int) [][]int {
	chosen := make([][]int, len(p.targets))
	loads := make([]int, len(p.members))
	evenShare := (len(p.targets)*count + len(p.members) - 1) / len(p.members)
	candidatesFor := func(partition int) func(member int) bool {
		return p.nextStandbyTest(append([]int{p.targets[partition]}, chosen[partition]...))
	}
	choose := func(partition, i int) {
		chosen[partition] = append(chosen[partition], i)
		loads[i]++
	}

	for partition := range chosen {
		mayStay := func(i int) bool {
			return slices.Contains(p.members[i].StandsBy, int32(partition)) && loads[i] < evenShare
		}
		for len(chosen[partition]) < count {
			warmest := p.warmestAmong(int32(partition), candidatesFor(partition))
			first := slices.IndexFunc(warmest, mayStay)
			if first < 0 {
				break
			}
			choose(partition, warmest[first])
		}
	}

	// The remaining places go first to members below an even share, then to the warmest, and then
	// to the least busy.
	for partition := range chosen {
		byPreference := func(a, b int) int {
			return cmp.Or(
				cmp.Compare(max(loads[a]+1, evenShare), max(loads[b]+1, evenShare)),
				cmp.Compare(p.members[a].behind(int32(partition)), p.members[b].behind(int32(partition))),
				cmp.Compare(loads[a], loads[b]))
		}
		for len(chosen[partition]) < count {
			candidates := p.where(candidatesFor(partition))
			choose(partition, slices.MinFunc(candidates, byPreference))
		}
	}
	return chosen
}

// nextStandbyTest returns a test for the members that may be a partition's next standby, given the
// members that hold its copies so far. They hold no copy, and their racks have the fewest copies. A
// member without a rack counts as alone in one.
func (p *plan) nextStandbyTest(holders []int) func(member int) bool {
	copies := map[string]int{}
	for _, i := range holders {
		if rack := p.members[i].Rack; rack != "" {
			copies[rack]++
		}
	}
	isFree := func(i int) bool { return !slices.Contains(holders, i) }
	fewest := len(holders)
	for _, i := range p.where(isFree) {
		fewest = min(fewest, copies[p.members[i].Rack])
	}
	return func(i int) bool { return isFree(i) && copies[p.members[i].Rack] == fewest }
}
