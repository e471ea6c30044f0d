package relay

import (
	"context"
	"sync"
	"time"

	"github.com/ringonce/ringonce/internal/delivery"
	"github.com/ringonce/ringonce/internal/destination"
	"github.com/ringonce/ringonce/internal/operation"
)

// While many requests are under way, outcomes wait a little for others to share their transaction.
const (
	fewUnderWay = 32
	gatherFor   = 250 * time.Millisecond
)

// job is one claimed request, and then its outcome.
type job struct {
	destination string
	place
	claim uint64
	cargo
	step delivery.Step
	// isFirst says that the delivery has not failed before.
	isFirst bool
	try     destination.Try

	account *account
	mailbox *mailbox
	// waiting ends if the job is withdrawn before it starts, and requests if it is abandoned after.
	waiting, requests context.Context

	response
}

// response is what came of a request. Only a tool's has a result.
type response struct {
	delivery.Outcome
	result *operation.Result
}

// mailbox takes outcomes to a partition's task. It outlives the task, so that a
// commit that fails does not turn every answer under way into an unknown outcome.
type mailbox struct {
	mu sync.Mutex
	// claims has those that this process made, until their outcomes have committed.
	claims   map[uint64]bool
	underWay int
	arrived  []*job
	wake     func()
}

func newMailbox() *mailbox { return &mailbox{claims: map[uint64]bool{}} }

func (m *mailbox) attach(wake func()) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.wake = wake
}

func (m *mailbox) expect(j *job) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.claims[j.claim] = true
	m.underWay++
}

func (m *mailbox) expects(claim uint64) bool {
	m.mu.Lock()
	defer m.mu.Unlock()
	return m.claims[claim]
}

func (m *mailbox) post(j *job) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.underWay--
	switch m.arrived = append(m.arrived, j); {
	case m.wake == nil:
	case m.underWay < fewUnderWay || m.underWay <= len(m.arrived) || j.order != nil:
		m.wake()
	case len(m.arrived) == 1:
		time.AfterFunc(gatherFor, m.wake)
	}
}

func (m *mailbox) collect() []*job {
	m.mu.Lock()
	defer m.mu.Unlock()
	arrived := m.arrived
	m.arrived = nil
	return arrived
}

// putBack is for collected outcomes whose batch may not have committed.
func (m *mailbox) putBack(jobs []*job) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.arrived = append(m.arrived, jobs...)
}

func (m *mailbox) forget(jobs []*job) {
	m.mu.Lock()
	defer m.mu.Unlock()
	for _, j := range jobs {
		delete(m.claims, j.claim)
	}
}

// awaitAll returns once no request is under way, or the time is up.
func (m *mailbox) awaitAll(within time.Duration) {
	for deadline := time.Now().Add(within); time.Now().Before(deadline); time.Sleep(5 * time.Millisecond) {
		m.mu.Lock()
		underWay := m.underWay
		m.mu.Unlock()
		if underWay == 0 {
			return
		}
	}
}
