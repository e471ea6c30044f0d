package test

// This file has the helpers that the tests of growths share.

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kgo"
)

// growUntilAdopted grows the installation from its present count, and waits until each earlier partition
// sends new calls to their homes.
func (in *installation) growUntilAdopted(count int) {
	in.t.Helper()
	from := slices.Min(in.partitionCounts())
	in.grow(count)
	in.awaitAdoption(from, count)
}

// awaitAdoption waits until each partition of the earlier count has read a grow record for the later count.
func (in *installation) awaitAdoption(from, to int) {
	in.t.Helper()
	awaitEqual(in.t, from, "the earlier partitions with a grow record", func() int {
		announced := map[int32]bool{}
		for _, r := range in.read("events") {
			if int(r.Partition) < from && strings.HasSuffix(string(r.Value), fmt.Sprintf(",%d]}", to)) {
				announced[r.Partition] = true
			}
		}
		return len(announced)
	})
	in.settle()
}

// withCount moves a record to where a producer that knows so many partitions writes it.
func withCount(count int, r *kgo.Record) *kgo.Record {
	r.Partition = partitionAmong(count, string(r.Key))
	return r
}

// idWithLongestPath returns a call id that has another partition among 4, among 8 and among 24.
func idWithLongestPath(prefix string) string {
	for i := 0; ; i++ {
		id := fmt.Sprint(prefix, i)
		if home := partitionAmong(24, id); home >= 8 && home%8 >= 4 {
			return id
		}
	}
}

// outboxPartitionOf returns the one partition of the outbox that has a call's effects.
func (in *installation) outboxPartitionOf(callSID string) int32 {
	in.t.Helper()
	in.settle()
	found := map[int32]bool{}
	for _, r := range in.read("outbox") {
		if string(r.Key) == callSID {
			found[r.Partition] = true
		}
	}
	require.Len(in.t, found, 1)
	return slices.Collect(maps.Keys(found))[0]
}
