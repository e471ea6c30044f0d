package relay

import (
	"context"
	"fmt"
	"time"

	"github.com/ringonce/ringonce/internal/admin/peer"
	"github.com/ringonce/ringonce/internal/kafka"
	"github.com/ringonce/ringonce/internal/partitioning"
)

// Each partition stores for itself that a destination is paused, or has left the configuration. A
// partition that a growth has added inherits both from its nearest ancestor, before its first task opens.
// So it sends nothing before it knows of a pause, and a pause or a resume that an operator sends to it
// always comes after what it has inherited.

// inheritTimeout is how long a new partition waits for its ancestor before the engine tries again. A
// handover of the new partition may have to wait as long.
const inheritTimeout = 3 * time.Second

// inheritIfNew gives a partition that a growth has added its first state, unless it has that already.
func (r *Relay) inheritIfNew(partition int32, tx transaction, startOf func(destination string) int64) error {
	history := r.counts().All.AtCreationOf(partition)
	if !history.HasGrown() {
		return nil
	}
	stored, err := readHistory(tx)
	if err != nil || stored != nil {
		return err
	}
	stopped, err := r.askAncestor(history, partition)
	if err != nil {
		return err
	}
	storeStoppedQueues(tx, stopped, startOf)
	storeHistory(tx, history)
	return nil
}

// storeStoppedQueues gives a new partition an empty queue for each stopped queue of its ancestor.
func storeStoppedQueues(store stateStore, stopped []peer.StoppedQueue, startOf func(destination string) int64) {
	for _, s := range stopped {
		meta := queueMeta{nextOffset: startOf(s.Destination), pause: s.Pause, absentSince: s.AbsentSince, addressHash: s.AddressHash}
		store.Set(queueKey(s.Destination), meta.encode())
	}
}

// askAncestor returns the stopped queues of a partition's nearest ancestor.
func (r *Relay) askAncestor(history partitioning.History, partition int32) ([]peer.StoppedQueue, error) {
	ctx, cancel := context.WithTimeout(context.Background(), inheritTimeout)
	defer cancel()
	ancestors := history.Ancestors(partition)
	nearest := peer.RolePartition{Role: kafka.Relay, Partition: ancestors[len(ancestors)-1]}
	answer, err := peer.Ask(ctx, r.peerClient, peer.StoppedQueues, nearest, struct{}{})
	if err != nil {
		return nil, fmt.Errorf("a new partition waits for partition %d to say which destinations are paused: %w", nearest.Partition, err)
	}
	return answer.Value, nil
}

// stoppedQueues answers [peer.StoppedQueues].
func (t *task) stoppedQueues(struct{}) ([]peer.StoppedQueue, error) {
	// The write keeps a former owner from answering, whose state may lack the latest pause.
	storeHistory(t.tx, t.history)
	var stopped []peer.StoppedQueue
	for _, q := range t.queues {
		if q.pause != nil || !q.absentSince.IsZero() {
			stopped = append(stopped, peer.StoppedQueue{
				Destination: q.name,
				Pause:       q.pause,
				AbsentSince: q.absentSince,
				AddressHash: q.addressHash,
			})
		}
	}
	return stopped, nil
}
