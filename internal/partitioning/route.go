package partitioning

import "slices"

// Action is what a partition does with a record.
type Action int

const (
	// Judge means that the partition handles the record itself.
	Judge Action = iota
	// Forward means that the record is copied to another partition, which routes it afresh.
	Forward
	// Pass means that the record is copied to the next partition of its path, with the promise that
	// no partition up to this one knows its call or will ever start it.
	Pass
)

// Step is the result of [History.Route].
type Step struct {
	Action Action
	// To is the partition that gets the copy. For [Judge], it is the partition itself.
	To int32
}

// Knowledge answers a partition's questions about one record's call. [History.Route] asks only the
// questions that it needs, and none in an installation that has not grown.
type Knowledge interface {
	// IsCleared reports whether it is certain that no ancestor of the partition knows the call: the
	// nearest ancestor has passed the record, or the call is not in the ancestors' lists of calls.
	IsCleared() bool
	// KnowsCall reports whether the partition has unexpired receipts for the call.
	KnowsCall() bool
}

// Route decides what a partition does with a record. The receiver is the history that the partition
// has adopted, and home is the record's partition under that history's last count.
//
// A record moves back along its path until it is cleared, and then only forward, so it can't loop.
func (h History) Route(partition, home int32, knowledge Knowledge) Step {
	if !h.IsOnPath(partition, home) {
		return Step{Action: Forward, To: home}
	}
	// A record that is not cleared goes back even if this partition knows its call. Otherwise it could
	// overtake an earlier event of the call, which is still on its way through the ancestors. For the
	// same reason it skips no ancestor: the nearest may have that event in its backlog.
	hasAncestors := partition >= h.First()
	if hasAncestors && !knowledge.IsCleared() {
		ancestors := h.Ancestors(partition)
		return Step{Action: Forward, To: ancestors[len(ancestors)-1]}
	}
	if partition == home || knowledge.KnowsCall() {
		return Step{Action: Judge, To: partition}
	}
	path := h.Path(home)
	next := path[slices.Index(path, partition)+1]
	return Step{Action: Pass, To: next}
}
