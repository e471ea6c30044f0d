// Package placement shares a role's partitions out among its processes. The leader of the consumer
// group runs [Plan] at each rebalance, which is called a round here.
//
// The package does no I/O, and the leader keeps nothing between rounds: each member tells what it
// was given last, and how far its local state of each partition is behind the changelog.
//
// Each partition has a target, the member that should own it once the group has settled. A target
// whose local state is cold first follows the changelog as a warm-up replica. What always holds:
//
//  1. A partition goes straight from one member to another only if the first member is gone.
//     Otherwise it has no owner for one round, in which the first member gives it up.
//  2. A partition is never given to a member that would restore for much longer than another.
//  3. The members' numbers of target partitions differ by at most one.
//  4. A partition's standbys are in the racks that have the fewest copies of it so far, counting the
//     target's. That comes before an even spread of the standbys.
//  5. The plan has every partition that any member knows of, whatever the leader knows. A member that
//     has not heard of a growth can be a new partition's target or standby, but not yet its owner.
//  6. Once the partition count has grown, a member of a release that can't grow is given nothing.
package placement

import (
	"cmp"
	"slices"
)

// WarmWithin is how many changelog offsets local state may lack and still be warm, which means that
// its process could take the partition over at once.
const WarmWithin = 10_000

// Unknown is the [Member.Behind] of a member that can't tell how far behind it is.
const Unknown = 1 << 60

// Share is what one member is given. A rolling upgrade mixes releases, so it only ever gains fields.
type Share struct {
	// Round rises with each plan. If two members say that they have a partition, the one with the
	// later round is believed, since the other has been away.
	Round int64 `json:"round"`
	// Owns has the partitions that the member is to run now.
	Owns []int32 `json:"owns"`
	// Targets has the partitions that the member owns once the group has settled.
	Targets []int32 `json:"inherits"`
	// StandsBy has the partitions that the member follows once the group has settled.
	StandsBy []int32 `json:"stands_by"`
	// Follows has the partitions that the member is to follow now, as a standby or a warm-up replica.
	Follows []int32 `json:"follows"`
}

// Member is what a process tells the leader at the start of a round.
type Member struct {
	// Share is the member's last share, but Owns has only the partitions that it still owns.
	Share
	// Behind has the number of changelog offsets that the local state lacks, for each partition that the
	// member knows of.
	Behind []int64 `json:"behind"`
	// Rack is the member's zone. It is empty if none is configured, or the member's release has none.
	Rack string `json:"rack,omitempty"`
	// CanGrow says that the member's release works with a partition count that has grown.
	CanGrow bool `json:"can_grow,omitempty"`
	// HasGrown says that the member knows of a growth.
	HasGrown bool `json:"has_grown,omitempty"`
}

// knows reports whether the member has heard of a partition.
func (m *Member) knows(partition int32) bool { return int(partition) < len(m.Behind) }

// behind returns how many offsets the member would have to restore. Warm state counts as zero.
func (m *Member) behind(partition int32) int64 {
	switch {
	case !m.knows(partition):
		return Unknown
	case m.Behind[partition] <= WarmWithin:
		return 0
	default:
		return m.Behind[partition]
	}
}

// nobody stands in place of a member's index.
const nobody = -1

// plan is one round's work in progress. It names members by their indexes in members.
type plan struct {
	members []Member
	shares  []Share
	// owners has each partition's owner before this round, and targets has each partition's target.
	owners, targets []int
	// heldOutside has the partitions that members which are left out of the plan must still give up.
	heldOutside []int32
}

// Plan returns each member's share, in the order of the members. There must be at least one member.
// standbys is how many members should follow each partition, if there are that many.
func Plan(members []Member, standbys int) []Share {
	hasGrown := slices.ContainsFunc(members, func(m Member) bool { return m.HasGrown })
	p := new(plan)
	// places has, for each member of the plan, its index among all the members.
	var places []int
	for i, member := range members {
		if hasGrown && !member.CanGrow {
			p.heldOutside = append(p.heldOutside, member.Owns...)
			continue
		}
		p.members = append(p.members, member)
		places = append(places, i)
	}
	p.shareOut(standbys)

	shares := make([]Share, len(members))
	for i, place := range places {
		shares[place] = p.shares[i]
	}
	latest := slices.MaxFunc(members, func(a, b Member) int { return cmp.Compare(a.Round, b.Round) })
	for i := range shares {
		shares[i].Round = latest.Round + 1
	}
	return shares
}

// shareOut fills in the shares, apart from their round.
func (p *plan) shareOut(standbys int) {
	var partitions int32
	for _, member := range p.members {
		partitions = max(partitions, int32(len(member.Behind)))
	}
	p.shares = make([]Share, len(p.members))
	p.owners = p.latestHolders(partitions, func(m *Member) []int32 { return m.Owns })
	p.targets = p.latestHolders(partitions, func(m *Member) []int32 { return m.Targets })
	p.chooseTargets()
	standbys = min(standbys, len(p.members)-1)
	for partition, chosen := range p.chooseStandbys(standbys) {
		p.assign(int32(partition), chosen, standbys)
	}
}

// latestHolders returns, for each partition, the member that has it in the given list of its share,
// or nobody. Of several such members it takes the one with the latest round.
func (p *plan) latestHolders(partitions int32, listOf func(*Member) []int32) []int {
	holders := slices.Repeat([]int{nobody}, int(partitions))
	for i := range p.members {
		for _, partition := range listOf(&p.members[i]) {
			if partition < 0 || partition >= partitions {
				continue
			}
			if holder := holders[partition]; holder == nobody || p.members[holder].Round < p.members[i].Round {
				holders[partition] = i
			}
		}
	}
	return holders
}

// warmest lists the members that know a partition, and could start on it about as soon as any member.
func (p *plan) warmest(partition int32) []int {
	return p.warmestAmong(partition, func(i int) bool { return p.members[i].knows(partition) })
}

// warmestAmong lists the candidates that have at most twice as much to restore as the best of them.
func (p *plan) warmestAmong(partition int32, isCandidate func(member int) bool) []int {
	least := int64(Unknown)
	for _, i := range p.where(isCandidate) {
		least = min(least, p.members[i].behind(partition))
	}
	return p.where(func(i int) bool { return isCandidate(i) && p.members[i].behind(partition) <= 2*least })
}

// where lists the members that pass a test.
func (p *plan) where(test func(member int) bool) []int {
	var found []int
	for i := range p.members {
		if test(i) {
			found = append(found, i)
		}
	}
	return found
}

// chooseOwner returns the member that should run a partition for the present: the target if it is
// among the warmest, or else the current owner if that is, or else the least busy of the warmest.
func (p *plan) chooseOwner(partition int32) int {
	warmest := p.warmest(partition)
	for _, preferred := range []int{p.targets[partition], p.owners[partition]} {
		if slices.Contains(warmest, preferred) {
			return preferred
		}
	}
	return slices.MinFunc(warmest, func(a, b int) int { return cmp.Compare(len(p.shares[a].Owns), len(p.shares[b].Owns)) })
}

// assign puts one partition into the shares. wantWarm is how many warm followers it should have.
func (p *plan) assign(partition int32, standbys []int, wantWarm int) {
	target := p.targets[partition]
	owner := p.chooseOwner(partition)
	followers := append([]int{target}, standbys...)
	current := p.owners[partition]
	isFree := current == nobody && !slices.Contains(p.heldOutside, partition)
	if isFree || current == owner {
		p.shares[owner].Owns = append(p.shares[owner].Owns, partition)
	} else {
		// The current owner must give the partition up first. The next owner follows it meanwhile.
		followers = append(followers, owner)
		owner = nobody
	}
	p.shares[target].Targets = append(p.shares[target].Targets, partition)
	for _, i := range standbys {
		p.shares[i].StandsBy = append(p.shares[i].StandsBy, partition)
	}

	// While the chosen standbys are cold, other members that happen to be warm keep following.
	isWarmSpare := func(i int) bool { return i != owner && p.members[i].behind(partition) == 0 }
	warmFollowers := len(p.where(func(i int) bool { return isWarmSpare(i) && slices.Contains(followers, i) }))
	for i := range p.members {
		follows := slices.Contains(followers, i)
		if !follows && warmFollowers < wantWarm && isWarmSpare(i) {
			follows = true
			warmFollowers++
		}
		if follows && i != owner {
			p.shares[i].Follows = append(p.shares[i].Follows, partition)
		}
	}
}
