package ownership_test

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"time"

	"github.com/ringonce/ringonce/internal/stream/ownership"
	"github.com/ringonce/ringonce/internal/stream/placement"
)

// This file has one run of the simulation: its clock, its turns, and its record of what happened.

var topics = ownership.Topics{Input: "events", Changelog: "changelog", ChangelogID: [16]byte{1}, TombstoneLife: 72 * time.Hour}

const (
	// stepTime is how far the clock moves with each step. The timeouts are shorter than the product's,
	// so that they pass within a few hundred steps.
	stepTime           = 5 * time.Millisecond
	sessionTimeout     = 500 * time.Millisecond
	transactionTimeout = time.Second
	keepUnusedState    = 100 * time.Hour

	// A run has faults for faultySteps, and must then settle within settlingSteps for each partition,
	// because the workers of a process share its turns.
	faultySteps   = 3000
	settlingSteps = 10_000

	maxProcesses = 4
	maxStandbys  = 2
	// A run starts with up to maxPartitions, and can grow to maxGrownPartitions.
	maxPartitions      = 4
	maxGrownPartitions = 6

	// reportedEvents is how much of the history a failure shows.
	reportedEvents = 60
)

// simulation is the whole world of one run.
type simulation struct {
	rand          *rand.Rand
	sabotage      sabotage
	groupSabotage groupSabotage
	// standbys is how many processes should follow each partition.
	standbys int
	now      time.Time
	steps    int64
	// isFaulty is true in the first part of a run, which has faults and new input.
	isFaulty bool

	partitions []*partition
	hasGrown   bool
	group      coordinator
	// delayed has the requests that are still on their way to the broker.
	delayed []func()

	processes []*process
	// stopped has the processes whose disks are free for a new process.
	stopped []*process
	// started counts the processes so far, to name them.
	started int

	// reached has the names of the interesting states that this run has been in.
	reached map[string]bool
	// violation is the first failure, and details describes it.
	violation violation
	details   string
	history   []event
}

// event is a step that has ended.
type event struct {
	at        int64
	process   string
	partition int32
	step      ownership.Step
	err       error
}

// simulate makes one whole run. With a nil sabotage, every safeguard is in place.
func simulate(seed uint64, sabotage sabotage) *simulation {
	s := newSimulation(seed)
	s.sabotage = sabotage
	s.run()
	return s
}

func newSimulation(seed uint64) *simulation {
	s := &simulation{
		rand:    rand.New(rand.NewPCG(seed, 0)),
		now:     time.Date(2026, 3, 2, 10, 0, 0, 0, time.UTC),
		reached: map[string]bool{},
	}
	s.standbys = s.rand.IntN(maxStandbys + 1)
	s.group = coordinator{sim: s, joined: map[*process]placement.Member{}}
	s.addPartitions(1 + s.rand.IntN(maxPartitions))
	return s
}

func (s *simulation) run() {
	s.isFaulty = true
	s.start()
	s.start()
	for s.steps < faultySteps && s.violation == "" {
		s.step()
	}
	s.isFaulty = false
	s.settle()
}

// settle runs without faults or new input until the group has settled.
func (s *simulation) settle() {
	for _, p := range s.processes {
		p.pausedUntil = time.Time{}
		p.cutOffUntil = time.Time{}
	}
	if !slices.ContainsFunc(s.processes, func(p *process) bool { return !p.isLeaving }) {
		s.start()
	}
	// After a growth at this point, no fault brings about a rebalance that the group has failed to ask for.
	s.grow()
	// One more record for each partition shows that its owner can still commit.
	for _, p := range s.partitions {
		p.inputEnd++
	}
	for s.violation == "" {
		for range 100 {
			s.step()
		}
		why := s.whyUnsettled()
		if why == "" {
			return
		}
		if s.steps > faultySteps+settlingSteps*int64(len(s.partitions)) {
			s.fail(neverSettles, "%s", why)
		}
	}
}

// step moves the clock on, and gives one turn to a fault, the input, the broker, a process's client
// of the group, or a worker. The thresholds are cumulative percentages.
func (s *simulation) step() {
	s.steps++
	s.now = s.now.Add(stepTime)
	for _, p := range s.processes {
		p.heartbeat()
	}
	roll := s.rand.IntN(100)
	switch {
	case roll < 2 && s.isFaulty:
		s.injectFault()
	case roll < 7 && s.isFaulty:
		pick(s, s.partitions).inputEnd++
	case roll < 20:
		s.brokerTurn()
	case len(s.processes) > 0:
		pick(s, s.processes).turn()
	}
}

// brokerTurn lets the group and some partitions move on, and may deliver a delayed request.
func (s *simulation) brokerTurn() {
	s.group.advance()
	for _, p := range s.partitions {
		if s.oneIn(2) {
			p.advance()
		}
	}
	if len(s.delayed) > 0 && s.oneIn(4) {
		deliver := s.delayed[0]
		s.delayed = s.delayed[1:]
		deliver()
	}
}

// start starts a process on an empty disk.
func (s *simulation) start() *process {
	s.started++
	p := &process{
		sim:     s,
		name:    fmt.Sprint("process ", s.started),
		disk:    newDisk(maxGrownPartitions),
		workers: make([]*worker, len(s.partitions)),
	}
	s.processes = append(s.processes, p)
	return p
}

// retire takes a process that has left or died out of the run, and keeps its disk for a successor.
func (s *simulation) retire(p *process) {
	s.processes = slices.DeleteFunc(s.processes, func(other *process) bool { return other == p })
	s.stopped = append(s.stopped, p)
}

func pick[T any](s *simulation, from []T) T { return from[s.rand.IntN(len(from))] }

func (s *simulation) oneIn(n int) bool { return s.rand.IntN(n) == 0 }

// reach notes that the run has been in one of the statesThatMatter.
func (s *simulation) reach(state string) { s.reached[state] = true }

// fail ends the run. Only the first violation is kept, because any others follow from it.
func (s *simulation) fail(v violation, format string, args ...any) {
	if s.violation == "" {
		s.violation = v
		s.details = fmt.Sprintf(format, args...)
	}
}

// trace adds a step that has ended to the history.
func (s *simulation) trace(w *worker, r ownership.Result) {
	if s.violation == "" {
		e := event{at: s.steps, process: w.process.name, partition: w.partition.number, step: w.action.Step, err: r.Err}
		s.history = append(s.history, e)
	}
}

// report describes the failure, with the steps that led up to it.
func (s *simulation) report() string {
	var text strings.Builder
	fmt.Fprintf(&text, "after %d steps, %s: %s\n", s.steps, s.violation, s.details)
	for _, e := range s.history[max(0, len(s.history)-reportedEvents):] {
		fmt.Fprintf(&text, "%6d  %s, partition %d: %v (error: %v)\n", e.at, e.process, e.partition, e.step, e.err)
	}
	return text.String()
}
