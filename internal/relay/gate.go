package relay

import (
	"log/slog"
	"math"
	"sync"
	"time"

	"github.com/sony/gobreaker/v2"
	"golang.org/x/time/rate"

	"github.com/ringonce/ringonce/internal/api"
	"github.com/ringonce/ringonce/internal/delivery"
	"github.com/ringonce/ringonce/internal/destination"
)

const (
	// startWithin is how long a claim is good for.
	startWithin = 5 * time.Second
	// An idempotent destination has this much work claimed ahead, so that its requests
	// do not wait for commits. No other has any: after a crash, each claim needs a person.
	claimAhead    = 500 * time.Millisecond
	maxAheadRatio = 127
)

// gate lets one process's requests through to one destination. A partition needs
// a ticket for each claim, and the tickets go round, so none starves another.
// The destination's limits are for the installation, and a process has the share
// of them that it has of the partitions.
type gate struct {
	*destination.Destination
	// tool is nil unless the destination is a kind.
	tool       *destination.Tool
	partitions int
	breaker    *breaker
	limiter    *rate.Limiter
	metrics    *metrics

	mu       sync.Mutex
	accounts []*account
	turn     int
	tickets  int    // granted or held
	waiting  []*job // for a worker
	workers  int
	onWire   int
	// latency is a moving average.
	latency time.Duration
	// failure is the latest request's, or empty.
	failure string
}

func newGate(target *destination.Destination, tool *destination.Tool, partitions int, log *slog.Logger) *gate {
	g := &gate{Destination: target, tool: tool, partitions: partitions, limiter: rate.NewLimiter(rate.Inf, 1), latency: claimAhead}
	if target.Rate > 0 {
		g.limiter = rate.NewLimiter(rate.Limit(target.Rate), 1)
	}
	g.metrics = newMetrics(target.Name, g.status)
	g.breaker = newBreaker(target, log, func() { g.change(func() {}) })
	return g
}

// change runs under the lock, and then hands out whatever has become free.
func (g *gate) change(work func()) {
	g.mu.Lock()
	defer g.mu.Unlock()
	work()
	g.grant(nil)
	for len(g.waiting) > 0 && g.workers < g.slots() {
		g.workers++
		go g.work(g.takeWaiting())
	}
}

func (g *gate) takeWaiting() *job {
	j := g.waiting[0]
	g.waiting[0], g.waiting = nil, g.waiting[1:]
	return j
}

func (g *gate) slots() int { return max(1, g.Concurrency*len(g.accounts)/g.partitions) }

// shareRate follows each change of the accounts.
func (g *gate) shareRate() {
	if g.Rate > 0 && len(g.accounts) > 0 {
		g.limiter.SetLimit(rate.Limit(float64(g.Rate) * float64(len(g.accounts)) / float64(g.partitions)))
	}
}

func (g *gate) capacity() int {
	switch g.breaker.State() {
	case gobreaker.StateOpen:
		return 0
	case gobreaker.StateHalfOpen:
		return 1
	case gobreaker.StateClosed:
	}
	capacity := g.slots()
	if g.Idempotent {
		capacity += int(float64(capacity) * min(maxAheadRatio, float64(claimAhead)/float64(g.latency+1)))
	}
	if g.Rate > 0 {
		capacity = min(capacity, g.onWire+int(math.Ceil(float64(g.limiter.Limit()))))
	}
	return capacity
}

// grant gives the free tickets to hungry accounts in turn, and wakes each but the one that is asking.
func (g *gate) grant(asking *account) {
	capacity, busy := g.capacity(), 0
	for _, a := range g.accounts {
		if a.hungry || a.held > 0 {
			busy++
		}
	}
	share := (capacity + busy - 1) / max(busy, 1)
	for i, first := 0, g.turn; i < len(g.accounts) && g.tickets < capacity; i++ {
		a := g.accounts[(first+i)%len(g.accounts)]
		count := min(capacity-g.tickets, share-a.held-a.granted)
		// One with much in hand waits until a transaction is worth it.
		if isWorthIt := a == asking || a.held < fewUnderWay || count >= a.held; a.hungry && count > 0 && isWorthIt {
			g.tickets, a.granted, g.turn = g.tickets+count, a.granted+count, (first+i+1)%len(g.accounts)
			if a != asking {
				a.wake()
			}
		}
	}
}

// work goes on with the next job while there is one, which spares a new goroutine for each.
func (g *gate) work(j *job) {
	for j != nil {
		j.response = g.attempt(j)
		g.change(func() {
			j.account.release(j)
			if j = nil; len(g.waiting) > 0 && g.workers <= g.slots() {
				j = g.takeWaiting()
			} else {
				g.workers--
			}
		})
	}
}

func (g *gate) attempt(j *job) response {
	withdrawn := response{Outcome: delivery.Outcome{Result: delivery.Withdrawn}}
	if !g.awaitTurn(j) {
		return withdrawn
	}
	judge, err := g.breaker.Allow()
	if err != nil {
		return withdrawn
	}
	g.change(func() { g.onWire++ })
	began := time.Now()
	got := g.request(j)
	took := time.Since(began)
	judge(g.breaker.signOf(got.Outcome, j.isFirst))
	g.mu.Lock()
	defer g.mu.Unlock()
	if g.onWire--; got.Result != delivery.Withdrawn {
		g.latency += (took - g.latency) / 8
		g.metrics.observe(got.Result, took)
		if g.failure = ""; got.Result == delivery.Declined || got.Result == delivery.Doubtful {
			g.failure = delivery.Attempt{Status: got.Status, Problem: got.Problem}.Summary()
		}
	}
	return got
}

func (g *gate) request(j *job) (got response) {
	switch isLookup := j.step == delivery.LookUp; {
	case g.tool != nil && isLookup:
		got.Outcome, got.result = g.tool.Find(j.requests, j.order, j.try.StartBy)
	case g.tool != nil:
		got.Outcome, got.result = g.tool.Run(j.requests, j.order, j.try)
	case isLookup:
		got.Outcome = g.LookUp(j.requests, j.effect, j.try.StartBy)
	default:
		got.Outcome = g.Send(j.requests, j.effect, j.try.StartBy)
	}
	return got
}

// awaitTurn keeps to the rate. It reports false for a job that is withdrawn, or whose turn would come too late.
func (g *gate) awaitTurn(j *job) bool {
	if j.waiting.Err() != nil || g.Rate == 0 {
		return j.waiting.Err() == nil
	}
	turn := g.limiter.Reserve()
	select {
	case <-time.After(turn.Delay()):
		return true
	case <-time.After(time.Until(j.try.StartBy)):
	case <-j.waiting.Done():
	}
	turn.Cancel()
	return false
}

// status is of the partitions in this process.
func (g *gate) status() api.Destination {
	g.mu.Lock()
	defer g.mu.Unlock()
	total := api.Destination{Name: g.Name, Configured: true, BreakerOpen: g.holdsBack(), Deliveries: map[string]int64{}}
	for _, a := range g.accounts {
		total.Add(a.status)
	}
	return total
}

func (g *gate) lastFailure() string {
	g.mu.Lock()
	defer g.mu.Unlock()
	return g.failure
}

func (g *gate) holdsBack() bool { return g.breaker.State() != gobreaker.StateClosed }
