package ownership

import "slices"

// Duty is what a process does for one partition.
type Duty uint8

// The duties. A process has at most one for each partition, so a partition's local state has at
// most one writer.
const (
	// NoDuty is for a partition without a worker: before the first rebalance, and between giving the
	// partition up and the end of that rebalance.
	NoDuty Duty = iota
	// Own runs the partition's task, driven by an [Owner].
	Own
	// Follow keeps the local state close to the changelog, driven by a [Standby].
	Follow
	// Expire keeps unused local state for a while, in case the partition returns, and then deletes it.
	Expire
)

// Change replaces a partition's worker. The old worker must have stopped before the new one starts.
type Change struct {
	Partition int32
	From, To  Duty
}

// Reassign returns the changes that follow a rebalance. current has the duty for each partition, and
// owns and follows are the partitions that the group's leader has given this process. A partition beyond
// current is ignored: the process asks for another rebalance once it has heard of that partition.
//
// It never ends an owner. The group's protocol does that earlier, when it revokes the partition,
// because the next owner must not be named until this one has stopped.
func Reassign(current []Duty, owns, follows []int32) []Change {
	var changes []Change
	for i, from := range current {
		partition := int32(i)
		to := Expire
		switch {
		case from == Own || slices.Contains(owns, partition):
			to = Own
		case slices.Contains(follows, partition):
			to = Follow
		}
		if to != from {
			changes = append(changes, Change{Partition: partition, From: from, To: to})
		}
	}
	return changes
}
