package placement

import "slices"

// Participant is one member's memory of the rebalances: what it last told the group's leader, and
// what it was given. The zero value is a process that has just started. It is not safe for
// concurrent use.
type Participant struct {
	// Share is the share from the latest rebalance. The caller sets it.
	Share Share
	// told is the [Member.Behind] that the leader last heard.
	told []int64
}

// Join returns what the member tells the leader at the start of a rebalance. owns has the partitions
// that it has not given up or lost since the last rebalance.
func (p *Participant) Join(owns []int32, behind []int64) Member {
	p.told = slices.Clone(behind)
	member := Member{Share: p.Share, Behind: behind, CanGrow: true}
	member.Owns = owns
	return member
}

// HasNewPartitions reports whether the member knows partitions of which it has not told the leader. The
// member should then ask for a rebalance. Each such change is reported once.
func (p *Participant) HasNewPartitions(behind []int64) bool {
	if p.told == nil || len(behind) <= len(p.told) {
		return false
	}
	p.told = append(p.told, behind[len(p.told):]...)
	return true
}

// HasWarmedUp reports whether a partition that the member follows was cold in the last plan and is
// warm by now. The member should then ask for a rebalance. Each such change is reported once.
func (p *Participant) HasWarmedUp(behind []int64) bool {
	hasWarmedUp := false
	for _, partition := range p.Share.Follows {
		if p.wasCold(partition) && behind[partition] <= WarmWithin {
			p.told[partition] = behind[partition]
			hasWarmedUp = true
		}
	}
	return hasWarmedUp
}

// IsWarmingUp reports whether [Participant.HasWarmedUp] may yet have something to report before the
// next rebalance or growth.
func (p *Participant) IsWarmingUp() bool { return slices.ContainsFunc(p.Share.Follows, p.wasCold) }

// wasCold reports whether the leader last heard that the member's state of a partition is cold.
func (p *Participant) wasCold(partition int32) bool {
	return int(partition) < len(p.told) && p.told[partition] > WarmWithin
}
