package kafka

import (
	"context"
	"time"
)

// This file lets a fetcher read from the replica in its own rack (KIP-392). A fetch names the rack, and
// the leader may answer with a follower to ask instead. A follower can be behind, so nothing may be
// concluded from what it lacks: callers ask the leader where a log ends, with [EndOf].

const (
	noReplica = -1
	// followerPause is how long only the leader is read after a follower has failed. The leader would
	// name the same follower again, even if this process can't reach it.
	followerPause = time.Minute
)

// nearestReplica is what a fetcher knows of the follower in its rack.
type nearestReplica struct {
	// rack is kafka.rack, which may be empty.
	rack string
	// node is the follower that the leader has named, or noReplica.
	node     int32
	failedAt time.Time
}

// rackToName returns the rack for the next fetch. Without one, the leader serves the fetch itself.
func (n *nearestReplica) rackToName() string {
	if time.Since(n.failedAt) < followerPause {
		return ""
	}
	return n.rack
}

// fetch sends one request, to the follower if the leader has named one. It never returns a follower's
// error, because only the leader can say that an offset is outside the log.
func (f *fetcher) fetch(ctx context.Context, maxBytes int32) error {
	if f.nearest.node == noReplica {
		return f.fetchFrom(ctx, f.leader, maxBytes)
	}
	err := f.fetchFrom(ctx, f.nearest.node, maxBytes)
	if err != nil && ctx.Err() == nil {
		f.nearest.failedAt = time.Now()
	}
	if len(f.fetched.RecordBatches) == 0 {
		// A follower that is cut off answers with nothing too. The leader names it only while it is in sync.
		f.nearest.node = noReplica
	}
	return nil
}
