package partitioning

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
)

// This file has the simulation's installation: its logs, its producers, its growths and its checks.
// Time is counted in steps, and each step is one random action.

const (
	stepsPerRun = 300
	callsPerRun = 12
	// gatewayLag is the longest that a gateway keeps an old count.
	gatewayLag = 40
	// settleTime is how far an ancestor's clock must be past an adoption before it lists its calls.
	settleTime = gatewayLag + 1
	// receiptLife is how long a call's receipts outlast its latest event, in a run in which they expire.
	receiptLife = 80
)

// These are the violations for which a run is checked.
var (
	errTwoHolders = errors.New("two partitions have receipts for one call")
	errUnjudged   = errors.New("an event is never judged")
	errOutOfOrder = errors.New("a producer's events of one call are judged out of order")
)

var plannedHistories = []History{{1, 2}, {1, 2, 4}, {1, 2, 6}, {2, 4, 8}, {1, 2, 4, 8}, {1, 3, 6}}

// producerKind says how a producer chooses a partition.
type producerKind int

const (
	// gateway takes a new count within gatewayLag.
	gateway producerKind = iota
	// fixedCount keeps one count of the history for the whole run.
	fixedCount
	// slowToLearn takes a new count at any time. Its events have two routes, and may lose their order.
	slowToLearn
	// misplacing writes to any partition, so its events have no order either.
	misplacing
)

type producer struct {
	kind  producerKind
	count int32
}

// sentEvent is one copy of an event. Several producers write copies for each call.
type sentEvent struct {
	// call is also the hash of the call's id.
	call     int32
	producer *producer
	// previous is the event that the same producer sent last for this call, or nil.
	previous *sentEvent
	isJudged bool
}

// record is an event or, if event is nil, a grow record.
type record struct {
	event   *sentEvent
	history History
	time    int
	// isPassed and passedBy are the header of a passed record.
	isPassed bool
	passedBy int32
	hops     int
}

// world is one run of the simulation.
type world struct {
	random *rand.Rand
	broken breakage
	now    int

	planned History
	// open is the history that writers may use, and grownAt is when it last changed.
	open    History
	grownAt int
	// isSpaced says that each growth waits until the one before it has settled.
	isSpaced bool
	// hasExpiry says that receipts expire.
	hasExpiry bool

	partitions []*partition
	producers  []*producer
	events     []*sentEvent
	violation  error
}

// simulate makes one run, and returns its first violation.
func simulate(seed uint64, broken breakage) error {
	random := rand.New(rand.NewPCG(seed, 0))
	planned := pick(random, plannedHistories)
	w := &world{
		random:    random,
		broken:    broken,
		planned:   planned,
		isSpaced:  random.IntN(2) == 0,
		hasExpiry: random.IntN(3) == 0,
	}
	w.grow()
	for _, kind := range []producerKind{gateway, gateway, slowToLearn, misplacing} {
		w.producers = append(w.producers, &producer{kind: kind, count: planned.First()})
	}
	for w.now < stepsPerRun && w.violation == nil {
		w.step()
	}
	w.drain()
	if slices.ContainsFunc(w.events, func(e *sentEvent) bool { return !e.isJudged }) {
		w.fail(errUnjudged, "the logs are drained")
	}
	return w.violation
}

func pick[T any](random *rand.Rand, choices []T) T { return choices[random.IntN(len(choices))] }

func (w *world) fail(violation error, format string, args ...any) {
	if w.violation == nil {
		w.violation = fmt.Errorf("%w: at step %d of %v, %s", violation, w.now, w.open, fmt.Sprintf(format, args...))
	}
}

func (w *world) step() {
	w.now++
	w.updateProducers()
	p := pick(w.random, w.partitions)
	switch n := w.random.IntN(100); {
	case n < 25:
		w.send(w.producers[0])
	case n < 35:
		w.send(pick(w.random, w.producers))
	case n < 60:
		p.work()
	case n < 75:
		p.pullSomePages()
	case n < 85:
		p.writeGrowRecord()
	case n < 92:
		p.rewind()
	case n < 96:
		p.stall()
	case len(w.open) < len(w.planned) && w.now > w.grownAt+w.random.IntN(100):
		if w.isSpaced {
			w.settle()
		}
		w.grow()
	}
}

// grow adds the partitions of the next count, and a producer that keeps that count.
func (w *world) grow() {
	w.open = w.planned[:len(w.open)+1]
	w.grownAt = w.now
	for number := int32(len(w.partitions)); number < w.open.Last(); number++ {
		w.partitions = append(w.partitions, newPartition(w, number))
	}
	w.producers = append(w.producers, &producer{kind: fixedCount, count: w.open.Last()})
	// People grow because partitions are behind.
	for _, p := range w.partitions {
		if w.random.IntN(3) == 0 {
			p.stall()
		}
	}
}

// settle lets every partition adopt the open history, complete its call lists and catch up.
func (w *world) settle() {
	for _, p := range w.partitions {
		p.writeGrowRecord()
	}
	w.drain()
	w.now += settleTime
	w.updateProducers()
	for _, p := range w.partitions {
		for _, page := range p.pageIDs() {
			p.pull(page)
		}
	}
}

// drain has every partition handle all of its log, with no more crashes.
func (w *world) drain() {
	for w.violation == nil {
		i := slices.IndexFunc(w.partitions, (*partition).hasBacklog)
		if i < 0 {
			return
		}
		w.now++
		w.partitions[i].commit(w.partitions[i].runBatch(len(w.partitions[i].log)))
	}
}

func (w *world) updateProducers() {
	for _, p := range w.producers {
		isGatewayDue := p.kind == gateway && (w.now >= w.grownAt+gatewayLag || w.random.IntN(2*gatewayLag) == 0)
		if isGatewayDue || (p.kind == slowToLearn && w.random.IntN(100) == 0) {
			p.count = w.open.Last()
		}
	}
}

// pickCall mostly returns one of the few calls that are active. New calls begin throughout the run.
func (w *world) pickCall() int32 {
	newest := w.now * callsPerRun / stepsPerRun
	if w.random.IntN(8) == 0 {
		return int32(w.random.IntN(newest + 1))
	}
	return int32(newest + w.random.IntN(2))
}

func (w *world) newEvent(from *producer) *sentEvent {
	e := &sentEvent{call: w.pickCall(), producer: from}
	for _, earlier := range w.events {
		if earlier.call == e.call && earlier.producer == from {
			e.previous = earlier
		}
	}
	w.events = append(w.events, e)
	return e
}

func (w *world) send(from *producer) {
	e := w.newEvent(from)
	to := e.call % from.count
	if from.kind == misplacing {
		to = w.random.Int32N(w.open.Last())
	}
	w.append(to, record{event: e})
}

func (w *world) append(to int32, r record) {
	maxVisits := w.open.MaxVisits()
	if r.event != nil && r.event.producer.kind == misplacing {
		maxVisits++ // The first visit brings it to its path.
	}
	if r.hops >= maxVisits {
		w.fail(errUnjudged, "an event of call %d is in a loop", r.event.call)
	}
	r.time = w.now
	w.partitions[to].log = append(w.partitions[to].log, r)
}

// checkJudged is called for each event whose verdict has committed.
func (w *world) checkJudged(e *sentEvent) {
	e.isJudged = true
	if e.previous != nil && !e.previous.isJudged && w.promisesOrderTo(e.producer) {
		w.fail(errOutOfOrder, "call %d", e.call)
	}
	w.checkOneHolder(e.call)
}

// promisesOrderTo reports whether a producer's events must keep their order in this run.
//
// A call that drops out of a call list changes its route, so order is checked only where nothing
// expires. A gateway's order needs each growth to have settled before the next.
func (w *world) promisesOrderTo(p *producer) bool {
	return !w.hasExpiry && (p.kind == fixedCount || (p.kind == gateway && w.isSpaced))
}

func (w *world) checkOneHolder(call int32) {
	var holders []int32
	for _, p := range w.partitions {
		if p.knows(&p.committed, call) {
			holders = append(holders, p.number)
		}
	}
	if len(holders) > 1 {
		w.fail(errTwoHolders, "call %d is on the partitions %v", call, holders)
	}
}
