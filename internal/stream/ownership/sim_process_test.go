package ownership_test

import (
	"errors"
	"maps"
	"slices"
	"time"

	"github.com/ringonce/ringonce/internal/stream/ownership"
	"github.com/ringonce/ringonce/internal/stream/placement"
)

// This file is the simulation's model of a process: its disk, and its client of the consumer group.

var errReleased = errors.New("the worker is released")

// offsetScale is how many real offsets each simulated offset stands for in the placement, so that
// local state is cold when it lacks more than ten.
const offsetScale = placement.WarmWithin / 10

// localState is one partition's part of a disk.
type localState struct {
	checkpoint ownership.Checkpoint
	values     values
}

// disk has no write-ahead log, like the product's Pebble: a crash takes it back to its last flush.
type disk struct {
	current, flushed []localState
}

func newDisk(partitions int) *disk {
	d := &disk{current: cloneStates(make([]localState, partitions))}
	d.flush()
	return d
}

func (d *disk) wipe(partition int32) { d.current[partition] = localState{values: values{}} }

func (d *disk) flush() { d.flushed = cloneStates(d.current) }
func (d *disk) crash() { d.current = cloneStates(d.flushed) }

func cloneStates(states []localState) []localState {
	clone := slices.Clone(states)
	for i := range clone {
		clone[i].values = values{}
		maps.Copy(clone[i].values, states[i].values)
	}
	return clone
}

// process is one run of a process, from its start until it stops or dies.
type process struct {
	sim  *simulation
	name string
	disk *disk
	// workers has an element for each partition that the process has heard of, which is nil without a worker.
	workers []*worker
	// readsCountAt is when the process hears of the latest growth.
	readsCountAt time.Time

	// The process does nothing before pausedUntil, and can't reach the group before cutOffUntil.
	pausedUntil, cutOffUntil time.Time
	isLeaving                bool

	participant placement.Participant
	// owns has the partitions that the group's client holds.
	owns      []int32
	lastHeard time.Time
	// isJoining says that the process waits for a rebalance to end, and newShare is what that gave it.
	isJoining bool
	newShare  *placement.Share
	// mustRejoin says that the process has given up a partition, which takes another rebalance.
	mustRejoin bool
}

func (p *process) isPaused() bool { return p.sim.now.Before(p.pausedUntil) }
func (p *process) isCutOff() bool { return p.sim.now.Before(p.cutOffUntil) }

// heartbeat keeps the process's session alive. It needs no turn, or a healthy process that happens to
// get none for a while would be expelled, and the group might never settle.
func (p *process) heartbeat() {
	if !p.isPaused() && !p.isCutOff() {
		p.lastHeard = p.sim.now
	}
}

// turn lets one of the process's goroutines take a step: a worker, or the client of the group.
func (p *process) turn() {
	if p.isPaused() {
		return
	}
	p.followCount()
	w := pick(p.sim, p.workers)
	if w == nil || p.sim.oneIn(4) {
		p.talkToGroup()
		return
	}
	w.turn()
}

// talkToGroup takes the next step of Kafka's cooperative protocol, as the group's client does.
func (p *process) talkToGroup() {
	if p.isCutOff() {
		return
	}
	group := &p.sim.group
	switch {
	case p.isLeaving:
		p.leave()
	case p.newShare != nil:
		p.adopt(*p.newShare)
	case !group.has(p):
		p.joinAnew()
	case p.isJoining: // The rebalance waits for other members.
	case group.isRebalancing || p.mustRejoin:
		p.join()
	case !p.sim.groupSabotage.keepsQuiet && p.participant.HasNewPartitions(p.behind()):
		p.sim.reach("a process has heard of a growth and asks for a rebalance")
		p.join()
	case p.participant.HasWarmedUp(p.behind()):
		p.sim.reach("a follower has warmed up and asks for a rebalance")
		p.join()
	}
}

// leave takes the process out of the group once all its workers have stopped.
func (p *process) leave() {
	haveStopped := p.release(func(*worker) bool { return true })
	if !haveStopped {
		return
	}
	p.sim.reach("a process leaves in good order")
	p.sim.group.remove(p)
	p.disk.flush()
	p.sim.retire(p)
}

// joinAnew is for a process that is new or was expelled. It first stops any owners that it still has.
func (p *process) joinAnew() {
	haveStopped := p.release(func(w *worker) bool { return w.duty == ownership.Own })
	if !haveStopped {
		return
	}
	p.owns = nil
	p.join()
}

func (p *process) join() {
	p.isJoining = true
	p.mustRejoin = false
	p.sim.group.join(p, p.participant.Join(p.owns, p.behind()))
}

// adopt acts on a new share. It is called again for as long as workers are still stopping.
func (p *process) adopt(share placement.Share) {
	p.participant.Share = share
	isRevoked := func(partition int32) bool { return !slices.Contains(share.Owns, partition) }
	haveStopped := p.release(func(w *worker) bool { return w.duty == ownership.Own && isRevoked(w.partition.number) })
	if !haveStopped {
		return
	}
	changes := ownership.Reassign(p.duties(), share.Owns, share.Follows)
	isReplaced := func(w *worker) bool {
		return slices.ContainsFunc(changes, func(c ownership.Change) bool { return c.Partition == w.partition.number })
	}
	p.cancel(isReplaced)
	if slices.ContainsFunc(p.workers, func(w *worker) bool { return w != nil && isReplaced(w) && !w.hasExited() }) {
		return
	}
	for _, change := range changes {
		if change.From == ownership.Follow && change.To == ownership.Own {
			p.sim.reach("a follower becomes the owner")
		}
		p.workers[change.Partition] = newWorker(p, p.sim.partitions[change.Partition], change.To)
	}
	p.mustRejoin = slices.ContainsFunc(p.owns, isRevoked)
	p.owns = share.Owns
	p.newShare = nil
	p.isJoining = false
}

func (p *process) duties() []ownership.Duty {
	duties := make([]ownership.Duty, len(p.workers))
	for partition, w := range p.workers {
		if w != nil {
			duties[partition] = w.duty
		}
	}
	return duties
}

// cancel tells the selected workers that they are released. Each then takes its own last steps.
func (p *process) cancel(isSelected func(*worker) bool) {
	for _, w := range p.workers {
		if w != nil && isSelected(w) {
			w.released = errReleased
		}
	}
}

// release cancels the selected workers, removes those that have exited, and reports whether all have.
func (p *process) release(isSelected func(*worker) bool) bool {
	p.cancel(isSelected)
	areAllGone := true
	for partition, w := range p.workers {
		switch {
		case w == nil || !isSelected(w):
		case w.hasExited():
			p.workers[partition] = nil
		default:
			areAllGone = false
		}
	}
	return areAllGone
}

// behind returns how many offsets the local state of each partition lacks.
func (p *process) behind() []int64 {
	behind := make([]int64, len(p.workers))
	for i, partition := range p.sim.partitions[:len(behind)] {
		lacks := partition.stable
		if checkpoint := p.disk.current[i].checkpoint; topics.LooksUsable(checkpoint, p.sim.now) {
			lacks -= checkpoint.Next
		}
		behind[i] = max(0, lacks) * offsetScale
	}
	return behind
}
