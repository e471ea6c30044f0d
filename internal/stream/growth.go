package stream

import (
	"context"
	"slices"
	"sync/atomic"

	"github.com/ringonce/ringonce/internal/kafka"
)

// countFollower keeps a member's parts in line with the installation's partition counts. The partitions
// that exist already work on without a break. Only one goroutine at a time may use it.
type countFollower struct {
	role     *Role
	cluster  *kafka.Installation
	restorer *restorer
	workers  *workers
	group    *group
	// taken has the counts that were last taken up.
	taken kafka.Counts
}

// run returns when ctx ends. It follows the cluster's counts, because any reader of the meta topic in
// this process may be the first to learn of a growth.
func (f *countFollower) run(ctx context.Context) {
	for {
		reread := f.cluster.CountsReread()
		f.follow(f.cluster.Counts())
		select {
		case <-ctx.Done():
			return
		case <-reread:
		}
	}
}

// follow takes up the counts if they have changed, and tells the owners and the group.
func (f *countFollower) follow(counts kafka.Counts) {
	if counts.Equal(f.taken) {
		return
	}
	f.role.Log.Info("the partition count has grown", "partitions", counts.All.Last(), "open", counts.Open.Last())
	// The changelogs of partitions that have just been added are empty. Saying so before they are
	// measured keeps the leader from giving them all to the member that measures first.
	f.takeUp(counts, 0)
	f.workers.wakeOwners()
	f.group.checkPlanSoon()
}

// takeUp makes room for every partition of the counts. changelogEnd is what the gauges of the added
// partitions assume. The workers come last, because the group's leader hears of their number, and may
// then assign any of them.
func (f *countFollower) takeUp(counts kafka.Counts, changelogEnd int64) {
	count := counts.All.Last()
	f.restorer.grow(count, changelogEnd)
	f.workers.grow(count)
	f.taken = counts
}

// perPartition holds a value for each partition. A value keeps its address when partitions are added.
// The zero value has no partitions. One goroutine may call grow while others read.
type perPartition[T any] struct {
	values atomic.Pointer[[]*T]
}

func (p *perPartition[T]) all() []*T {
	if values := p.values.Load(); values != nil {
		return *values
	}
	return nil
}

func (p *perPartition[T]) of(partition int32) *T { return p.all()[partition] }

// grow adds values until there are count of them.
func (p *perPartition[T]) grow(count int32, newValue func() *T) {
	values := slices.Clone(p.all())
	for len(values) < int(count) {
		values = append(values, newValue())
	}
	p.values.Store(&values)
}
