package relay

import (
	"log/slog"
	"math"
	"sync"
	"time"

	"github.com/ringonce/ringonce/internal/admin/api"
	"github.com/ringonce/ringonce/internal/base/tracing"
	"github.com/ringonce/ringonce/internal/relay/destination"
	"github.com/ringonce/ringonce/internal/relay/dispatch"
)

// sender makes one process's requests to one destination, for all its partitions. Its dispatcher makes
// every decision, and the sender adds the lock, the clock and the goroutines.
type sender struct {
	*destination.Destination
	// tool is set if the destination is a tool. Only the code for operations uses it.
	tool    *destination.Tool
	log     *slog.Logger
	metrics *senderMetrics
	// tracer is the relay's, which is set after the first senders have been made.
	tracer *tracing.Tracer
	// inFlights and partitions are the relay's too.
	inFlights  *inFlights
	partitions func() int

	// mu guards the fields below it.
	mu         sync.Mutex
	dispatcher *dispatch.Dispatcher
	// ready has the requests whose leases have committed, until they start or are withdrawn.
	ready map[*dispatch.Permit]*request
	// sendsAlone has the deliveries whose leases ran out while their batch was being split. Each is next
	// sent by itself, or a slow destination might never show which effect it rejects.
	sendsAlone map[deliveryID]bool
	// hold measures for how long the destination has been misconfigured.
	hold hold
	// retry is the latest retry that an operator has asked for.
	retry senderRetry
	// timer steps the dispatcher at timerAt, the time that it last asked for.
	timer   *time.Timer
	timerAt time.Time
	// statuses has what each partition reported at the end of its last batch.
	statuses map[int32]api.Destination
	// lastFailure describes the latest request if it was declined or doubtful, and is empty otherwise.
	lastFailure string
	// reference is what a lookup that finds nothing is tested on, and lookupProblem is why the last
	// such test failed.
	reference     *destination.Reference
	lookupProblem string
}

func (r *Relay) newSender(d *destination.Destination) *sender {
	s := &sender{
		Destination: d,
		log:         r.log,
		tracer:      &r.tracer,
		inFlights:   &r.inFlights,
		partitions:  r.partitions,
		dispatcher:  dispatch.New(d.Limits(r.partitions())),
		ready:       map[*dispatch.Permit]*request{},
		sendsAlone:  map[deliveryID]bool{},
		statuses:    map[int32]api.Destination{},
	}
	s.metrics = newSenderMetrics(d.Name, s.status)
	s.timer = time.AfterFunc(math.MaxInt64, func() {
		s.update(func() { s.timerAt = time.Time{} })
	})
	return s
}

// update runs a change under the lock, and then does what the dispatcher asks for.
func (s *sender) update(change func()) {
	s.mu.Lock()
	defer s.mu.Unlock()
	change()
	for _, out := range s.step() {
		go s.work(out)
	}
}

// step carries out the dispatcher's actions, except that it returns the requests to start. The caller
// holds the lock.
func (s *sender) step() (toStart []*outgoing) {
	s.dispatcher.SetPartitions(s.partitions())
	now := time.Now()
	actions := s.dispatcher.Step(now)
	for _, permit := range actions.Withdraw {
		s.end(s.takeReady(permit), response{})
	}
	for _, started := range actions.Start {
		out := &outgoing{Request: started, requests: make([]*request, len(started.Permits))}
		for i, permit := range started.Permits {
			out.requests[i] = s.takeReady(permit)
		}
		toStart = append(toStart, out)
	}
	for _, partition := range actions.Wake {
		s.inFlights.of(partition).wakeTask()
	}
	if !actions.Next.IsZero() && !actions.Next.Equal(s.timerAt) {
		s.timerAt = actions.Next
		s.timer.Reset(actions.Next.Sub(now))
	}
	return toStart
}

func (s *sender) takeReady(permit *dispatch.Permit) *request {
	req := s.ready[permit]
	delete(s.ready, permit)
	return req
}

// join adds a partition to the dispatcher, and returns the partition's place there.
func (s *sender) join(partition int32) (dq *dispatch.Queue) {
	s.update(func() { dq = s.dispatcher.Join(partition) })
	return dq
}

// leave removes a partition, and withdraws its requests that have not started. The others go on.
func (s *sender) leave(dq *dispatch.Queue) {
	s.update(func() {
		s.dispatcher.Leave(dq)
		delete(s.statuses, dq.Partition)
		clear(s.sendsAlone)
	})
}

// clear forgets what a partition has offered, and withdraws its requests that have not started.
func (s *sender) clear(dq *dispatch.Queue) {
	s.update(func() { s.dispatcher.Clear(dq) })
}

// nextPermit passes a partition's offers to the dispatcher. If the partition wants a permit, it also
// returns the next one, or nil if there is none.
func (s *sender) nextPermit(dq *dispatch.Queue, offers []offer, wantsPermit bool) (permit *dispatch.Permit) {
	s.update(func() {
		for _, o := range offers {
			s.dispatcher.Offer(dq, o.group, o.item)
		}
		if wantsPermit {
			permit = s.dispatcher.Lease(time.Now(), dq)
		}
	})
	return permit
}

// release gives back a permit for which no lease was taken, or whose lease may not have committed.
func (s *sender) release(permit *dispatch.Permit) {
	s.update(func() { s.dispatcher.Release(permit) })
}

// submit takes this sender's among the requests whose leases have committed. The dispatcher says when
// they start.
func (s *sender) submit(leased []*request) {
	s.update(func() {
		now := time.Now()
		for _, req := range leased {
			if req.queue.sender != s {
				continue
			}
			if s.sendsAlone[req.id] {
				req.sharing = dispatch.Sharing{}
			}
			s.ready[req.permit] = req
			s.dispatcher.Submit(now, req.permit, req.sharing)
		}
	})
}

// hasWaiting reports whether a partition's due deliveries wait for nothing but the destination's limits.
func (s *sender) hasWaiting(dq *dispatch.Queue) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	return dq.HasWaiting() && !s.dispatcher.BreakerIsOpen()
}
