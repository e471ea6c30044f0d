package relay

import (
	"context"
	"slices"
	"sync/atomic"
	"time"

	"github.com/ringonce/ringonce/internal/api"
	"github.com/ringonce/ringonce/internal/delivery"
)

// account is one task's dealings with a gate, whose lock guards it.
type account struct {
	gate *gate
	wake func()
	// hungry says that deliveries are due. A ticket is granted, and then held for a claim until its outcome.
	hungry        bool
	granted, held int
	bytes         atomic.Int64 // of the held jobs
	status        api.Destination

	waiting     context.Context
	stopWaiting context.CancelFunc
}

func (g *gate) join(wake func()) *account {
	a := &account{gate: g, wake: wake}
	a.waiting, a.stopWaiting = context.WithCancel(context.Background())
	g.change(func() {
		g.accounts = append(g.accounts, a)
		g.shareRate()
	})
	return a
}

// leave does not end the requests that have started.
func (a *account) leave() {
	a.withdraw()
	a.gate.change(func() {
		a.returnGranted()
		a.gate.accounts = slices.DeleteFunc(a.gate.accounts, func(other *account) bool { return other == a })
		a.gate.shareRate()
	})
}

// ask returns how many claims the task may make now, and how long each is good for. [account.update] must follow.
func (a *account) ask() (tickets int, within time.Duration) {
	g := a.gate
	g.mu.Lock()
	defer g.mu.Unlock()
	a.hungry = true
	g.grant(a)
	if within = startWithin; g.Rate > 0 {
		within += time.Duration(2 * float64(time.Second) / float64(g.limiter.Limit()))
	}
	return a.granted, within
}

// hold uses a granted ticket.
func (a *account) hold(j *job) {
	a.gate.mu.Lock()
	defer a.gate.mu.Unlock()
	j.account, j.waiting = a, a.waiting
	a.granted, a.held = a.granted-1, a.held+1
	a.bytes.Add(int64(j.size()))
	j.mailbox.expect(j)
}

// update ends a batch. A task that is still hungry is woken when it has tickets.
func (a *account) update(status api.Destination, hungry bool) {
	a.gate.change(func() {
		a.returnGranted()
		a.status, a.hungry = status, hungry
	})
}

func (a *account) returnGranted() {
	a.gate.tickets -= a.granted
	a.granted = 0
}

// submit is for a job whose claim has committed.
func (a *account) submit(j *job) {
	a.gate.change(func() { a.gate.waiting = append(a.gate.waiting, j) })
}

// drop is for a job that will never be submitted.
func (a *account) drop(j *job) {
	j.Outcome = delivery.Outcome{Result: delivery.Withdrawn}
	a.gate.change(func() { a.release(j) })
}

// release needs the gate's lock.
func (a *account) release(j *job) {
	a.gate.tickets--
	a.held--
	a.bytes.Add(-int64(j.size()))
	j.mailbox.post(j)
}

// withdraw gives back the jobs that have not started.
func (a *account) withdraw() {
	g := a.gate
	g.change(func() {
		a.hungry = false
		a.returnGranted()
		a.stopWaiting()
		a.waiting, a.stopWaiting = context.WithCancel(context.Background())
		g.waiting = slices.DeleteFunc(g.waiting, func(j *job) bool {
			if j.account != a {
				return false
			}
			j.Outcome = delivery.Outcome{Result: delivery.Withdrawn}
			a.release(j)
			return true
		})
	})
}
