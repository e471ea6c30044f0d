package stream

import (
	"cmp"
	"errors"
	"fmt"
	"sync/atomic"

	"github.com/ringonce/ringonce/internal/stream/ownership"
)

// The names, in metrics and logs, of the states of a partition that is followed and not owned.
const (
	stateWarming = "warming"
	stateStandby = "standby"
)

// Standby describes a partition that this process follows.
type Standby struct {
	Partition int32
	// IsWarm says that the process could take the partition over at once.
	IsWarm   bool
	Progress RestoreProgress
}

// ownerStatus is what an owner's goroutine shows to other goroutines.
type ownerStatus struct {
	current atomic.Int32
	// isStuck says that the owner keeps starting over.
	isStuck atomic.Bool
	// nextOffset is the input offset last committed, or -1 before it is known.
	nextOffset atomic.Int64
}

func newOwnerStatus() *ownerStatus {
	s := new(ownerStatus)
	s.setState(ownership.Restoring)
	s.nextOffset.Store(-1)
	return s
}

func (s *ownerStatus) state() ownership.State         { return ownership.State(s.current.Load()) }
func (s *ownerStatus) setState(state ownership.State) { s.current.Store(int32(state)) }

func (ws *workers) stateOf(partition int32) ownership.State {
	if w := ws.owning(partition); w != nil {
		return w.owner.status.state()
	}
	return ownership.NotOwned
}

// stateName returns the state of a worker's partition for metrics and logs. It is empty if the worker
// is nil, or neither owns nor follows the partition.
func (ws *workers) stateName(w *worker) string {
	switch {
	case w == nil:
		return ""
	case w.owner != nil:
		return w.owner.status.state().String()
	case w.standby == nil:
		return ""
	case ws.gauges.of(w.partition).isWarm():
		return stateStandby
	default:
		return stateWarming
	}
}

// running lists the partitions whose tasks are running.
func (ws *workers) running() []int32 {
	var partitions []int32
	ws.visit(func(partition int32, w *worker) {
		if w != nil && w.owner != nil && w.owner.status.state() == ownership.Running {
			partitions = append(partitions, partition)
		}
	})
	return partitions
}

func (ws *workers) standbys() []Standby {
	var all []Standby
	ws.visit(func(partition int32, w *worker) {
		if w != nil && w.standby != nil {
			gauge := ws.gauges.of(partition)
			all = append(all, Standby{Partition: partition, IsWarm: gauge.isWarm(), Progress: gauge.progress()})
		}
	})
	return all
}

// readFailure returns an error if the worker has long been failing to read one of its topics. The
// worker may be nil.
func (w *worker) readFailure() error {
	switch {
	case w == nil:
		return nil
	case w.owner != nil:
		role, cluster := w.owner.role, w.owner.cluster
		return cmp.Or(cluster.LastingReadFailure(role.Changelog, w.partition), cluster.LastingReadFailure(role.Input, w.partition))
	case w.standby != nil:
		restorer := w.standby.restorer
		return restorer.cluster.LastingReadFailure(restorer.role.Changelog, w.partition)
	default:
		return nil
	}
}

// ready implements [Member.Ready]. It names an owner's trouble before a standby's.
func (ws *workers) ready() error {
	ws.mu.Lock()
	defer ws.mu.Unlock()
	if !ws.hasJoined {
		return errors.New("it has not joined its group yet")
	}
	for partition, w := range ws.byPartition {
		if w == nil || w.owner == nil {
			continue
		}
		state := w.owner.status.state()
		readFailure := w.readFailure()
		switch {
		case state == ownership.Stopped:
			return fmt.Errorf("partition %d has stopped; the log says why", partition)
		case readFailure != nil:
			return readFailure
		case w.owner.status.isStuck.Load():
			return fmt.Errorf("partition %d keeps starting over; the log says why", partition)
		case state == ownership.Restoring && !ws.wasReady:
			return fmt.Errorf("partition %d is being restored", partition)
		}
	}
	for partition, w := range ws.byPartition {
		if err := w.readFailure(); err != nil {
			return err
		}
		if !ws.wasReady && ws.stateName(w) == stateWarming && !w.standby.hasStopped.Load() {
			return fmt.Errorf("partition %d is warming up", partition)
		}
	}
	ws.wasReady = true
	return nil
}
