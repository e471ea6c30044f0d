// Package partitioning decides which partition handles a key in an installation whose partition
// count has grown. It does no I/O.
//
// Growing moves no state. A call stays on the partition that knows it, and only new calls use the new
// partitions. Each count is a multiple of the one before, so a key has one partition under each count.
// Those partitions, without repeats, are the key's path. The last is the key's home, and the others are
// the home's ancestors. With the counts 4, 8 and 24, a key whose home is 13 has the path 1, 5, 13.
//
// [History.Route] keeps the rule on which deduplication rests: at most one partition of a path knows
// a call.
package partitioning

import "slices"

// History is the partition counts that an installation has had, oldest first. It is never empty, and
// is never changed in place.
type History []int32

// IsValid reports whether each count is a greater multiple of the one before.
func (h History) IsValid() bool {
	if len(h) == 0 || h[0] <= 0 {
		return false
	}
	for i := 1; i < len(h); i++ {
		if h[i] <= h[i-1] || h[i]%h[i-1] != 0 {
			return false
		}
	}
	return true
}

// First is the count with which the installation was made.
func (h History) First() int32 { return h[0] }

// Last is the latest count.
func (h History) Last() int32 { return h[len(h)-1] }

// HasGrown reports whether there has been more than one count.
func (h History) HasGrown() bool { return len(h) > 1 }

// Extends reports whether h starts with the whole of earlier, and has more counts.
func (h History) Extends(earlier History) bool {
	return len(h) > len(earlier) && slices.Equal(h[:len(earlier)], earlier)
}

// AtCreationOf returns the history as it was when a partition was added. The partition must be less
// than the last count.
func (h History) AtCreationOf(partition int32) History {
	index := slices.IndexFunc(h, func(count int32) bool { return count > partition })
	return slices.Clip(h[:index+1])
}

// Path returns the path of the keys that have this home: its ancestors, oldest first, and then the home.
func (h History) Path(home int32) []int32 {
	path := make([]int32, len(h))
	for i, count := range h {
		path[i] = home % count
	}
	return slices.Compact(path)
}

// Ancestors returns the partitions that handled a partition's keys before it, oldest first.
func (h History) Ancestors(partition int32) []int32 {
	path := h.Path(partition)
	return path[:len(path)-1]
}

// IsOnPath reports whether a partition is on the path that ends at home. The partition must be less
// than the last count.
func (h History) IsOnPath(partition, home int32) bool {
	return home%h.AtCreationOf(partition).Last() == partition
}
