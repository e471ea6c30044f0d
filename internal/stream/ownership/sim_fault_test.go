package ownership_test

import (
	"slices"
	"time"

	"github.com/ringonce/ringonce/internal/stream/ownership"
)

// This file has what goes wrong in a run, and what an operator does to the group meanwhile.

// faults has what can happen in a fault's turn. A fault that is listed twice happens twice as often.
var faults = []func(*simulation){
	(*simulation).addProcess, (*simulation).addProcess, (*simulation).addProcess,
	(*simulation).stopProcess,
	(*simulation).killProcess,
	(*simulation).pauseProcess, (*simulation).pauseProcess,
	(*simulation).cutOffProcess,
	(*simulation).grow,
	(*simulation).flushDisk,
	(*simulation).compactChangelogs,
	(*simulation).letDaysPass,
	(*simulation).resetGroupOffset,
	(*simulation).restartWorker,
	(*simulation).sendCommand, (*simulation).sendCommand, (*simulation).sendCommand,
}

func (s *simulation) injectFault() {
	if len(s.processes) == 0 {
		s.addProcess()
	}
	fault := pick(s, faults)
	fault(s)
}

// addProcess starts a process. If another has stopped, the new process most often gets its disk, and
// otherwise an empty disk or a disk from another installation.
func (s *simulation) addProcess() {
	if len(s.processes) >= maxProcesses {
		return
	}
	p := s.start()
	if len(s.stopped) == 0 {
		return
	}
	predecessor := pick(s, s.stopped)
	s.stopped = slices.DeleteFunc(s.stopped, func(other *process) bool { return other == predecessor })
	switch {
	case s.oneIn(6):
		s.reach("a disk is lost")
	case s.oneIn(5):
		foreign := ownership.Checkpoint{TopicID: [16]byte{2}, Next: 1, AsOf: s.now}
		for i := range p.disk.current {
			p.disk.current[i] = localState{checkpoint: foreign, values: values{"foreign": 1}}
		}
		p.disk.flush()
	default:
		p.disk = predecessor.disk
		s.group.remove(predecessor) // The product evicts the process that last ran on its disk.
	}
}

// stopProcess asks a process to hand its partitions over and leave.
func (s *simulation) stopProcess() { pick(s, s.processes).isLeaving = true }

// killProcess ends a process at once. The group learns of it only when the session times out.
func (s *simulation) killProcess() {
	p := pick(s, s.processes)
	for _, w := range p.workers {
		if w != nil {
			s.reach("a process dies at " + w.action.Step.String())
		}
	}
	if !p.isStale() && slices.ContainsFunc(s.processes, (*process).isStale) {
		s.reach("a process dies that has heard of a growth before another")
	}
	p.disk.crash()
	s.retire(p)
}

// pauseProcess freezes a process, which later goes on as if no time had passed.
func (s *simulation) pauseProcess() { pick(s, s.processes).pausedUntil = s.now.Add(s.someWhile()) }

// cutOffProcess loses a process's heartbeats, while its workers go on.
func (s *simulation) cutOffProcess() { pick(s, s.processes).cutOffUntil = s.now.Add(s.someWhile()) }

func (s *simulation) flushDisk() { pick(s, s.processes).disk.flush() }

func (s *simulation) compactChangelogs() {
	for _, p := range s.partitions {
		p.compact()
	}
}

// letDaysPass moves the clock on by up to four days, which can be longer than a tombstone's life. The
// compaction before starts the tombstones' lives, and the compaction after removes the expired ones.
func (s *simulation) letDaysPass() {
	s.compactChangelogs()
	days := time.Duration(s.rand.Int64N(int64(96 * time.Hour)))
	s.now = s.now.Add(days)
	for _, p := range s.processes {
		// The processes that run stay in the group, and those that are paused stay paused.
		p.lastHeard = p.lastHeard.Add(days)
		p.pausedUntil = p.pausedUntil.Add(days)
		p.cutOffUntil = p.cutOffUntil.Add(days)
		p.readsCountAt = p.readsCountAt.Add(days)
	}
	s.compactChangelogs()
}

// resetGroupOffset sets the group's offset as an operator can, to before or after what was handled.
func (s *simulation) resetGroupOffset() {
	p := pick(s, s.partitions)
	p.groupOffset = s.rand.Int64N(p.inputEnd + 1)
	p.isGroupOffsetOurs = false
}

// restartWorker stands for a reload of the configuration at an owner, and for a standby's hourly restart.
func (s *simulation) restartWorker() {
	if w := pick(s, pick(s, s.processes).workers); w != nil {
		w.shouldRestart = true
	}
}

// sendCommand gives an owner work from another goroutine.
func (s *simulation) sendCommand() {
	if w := pick(s, pick(s, s.processes).workers); w != nil && w.duty == ownership.Own {
		w.term.commands++
	}
}

// maybeNoAnswer makes some requests to the broker fail.
func (s *simulation) maybeNoAnswer() error {
	if s.isFaulty && s.oneIn(25) {
		return errNoAnswer
	}
	return nil
}

// maybeStall holds up some actions of a worker, as a slow disk or network does. The worker's process
// goes on with its heartbeats.
func (s *simulation) maybeStall(w *worker) {
	if s.isFaulty && s.oneIn(50) {
		w.stalledUntil = s.now.Add(s.someWhile())
	}
}

// someWhile returns a duration that is most often longer than a session.
func (s *simulation) someWhile() time.Duration {
	return time.Duration(s.rand.Int64N(int64(8 * sessionTimeout)))
}
