package relay

import (
	"errors"
	"log/slog"
	"net/http"
	"sync/atomic"
	"time"

	"github.com/sony/gobreaker/v2"

	"github.com/ringonce/ringonce/internal/delivery"
	"github.com/ringonce/ringonce/internal/destination"
)

// maxProbes bounds the requests of one round of probing.
const maxProbes = 256

// What a request says about its destination, besides that it is up.
var (
	errDown    = errors.New("a sign that it is down")
	errNothing = errors.New("no sign")
)

// breaker must tell a destination that is down from one that fails some calls, or those would hold up all others.
type breaker struct {
	*gobreaker.TwoStepCircuitBreaker[struct{}]
	idempotent bool
	// probes is how many failures that may be their call's own this round allows, and failed how many it has had.
	probes, failed atomic.Int32
}

// newBreaker calls cooled when it is time for a probe.
func newBreaker(target *destination.Destination, log *slog.Logger, cooled func()) *breaker {
	b := &breaker{idempotent: target.Idempotent}
	b.TwoStepCircuitBreaker = gobreaker.NewTwoStepCircuitBreaker[struct{}](gobreaker.Settings{
		Timeout:     target.Breaker.Cooldown,
		ReadyToTrip: func(counts gobreaker.Counts) bool { return int(counts.ConsecutiveFailures) >= target.Breaker.Failures },
		IsExcluded:  func(err error) bool { return errors.Is(err, errNothing) },
		OnStateChange: func(_ string, from, to gobreaker.State) {
			switch b.failed.Store(0); to {
			case gobreaker.StateOpen:
				time.AfterFunc(target.Breaker.Cooldown+time.Millisecond, cooled)
				if from == gobreaker.StateClosed {
					log.Warn("a destination seems to be down, so only single requests probe it", "destination", target.Name)
				}
			case gobreaker.StateHalfOpen:
				b.probes.Store(min(max(4*b.probes.Load(), 16), maxProbes))
			case gobreaker.StateClosed:
				b.probes.Store(0)
				log.Info("a destination is back", "destination", target.Name)
			}
		},
	})
	return b
}

// signOf does not hold a delivery's later failures against its destination, unless that could not be reached.
func (b *breaker) signOf(outcome delivery.Outcome, isFirst bool) error {
	declined := outcome.Result == delivery.Declined
	// An unknown outcome needs a person, so no more of those are risked.
	mayBeTheCalls := outcome.Status == http.StatusForbidden || (outcome.Status == http.StatusInternalServerError && (declined || b.idempotent))
	switch {
	case declined && outcome.Status == 0:
		return errDown
	case !declined && outcome.Result != delivery.Doubtful && outcome.Status != 0:
		return nil
	case !declined && outcome.Result != delivery.Doubtful, !isFirst, outcome.Status == http.StatusConflict:
		return errNothing
	case mayBeTheCalls && b.failed.Add(1) < b.probes.Load():
		return errNothing
	default:
		return errDown
	}
}
