package dispatch

import (
	"math"
	"time"
)

// Policy is a destination's limits, for the whole installation.
type Policy struct {
	Partitions  int
	Concurrency int
	// GroupConcurrency is zero if one group may use all of Concurrency.
	GroupConcurrency int
	// Rate is in requests a second, and zero for no limit.
	Rate float64

	// Failures in a row make a group back off, or open the breaker, for Cooldown at a time.
	Failures int
	Cooldown time.Duration

	// BatchSize is the most permits that share one request, which waits up to BatchWait to be filled.
	BatchSize int
	BatchWait time.Duration

	// LeasesAhead allows more leases than can start at once, so that requests do not wait for commits.
	// It is only for an idempotent destination: at any other, each lease that a crash leaves needs a person.
	LeasesAhead bool
	// IsUrgent says that a caller waits for each outcome, so outcomes are not gathered into larger transactions.
	IsUrgent bool
}

const (
	// StartWithin is how long a lease is good for, unless the rate is very low.
	StartWithin = 5 * time.Second
	// leaseAhead is how much work is leased ahead. For each request that may run, that is at most
	// maxAheadRatio permits, or maxAheadBatches batches if those have more.
	leaseAhead      = 500 * time.Millisecond
	maxAheadRatio   = 127
	maxAheadBatches = 7
)

// SetPartitions changes the number of partitions among which the limits are divided. Requests that have
// started go on, even if they are now more than this process's share.
func (d *Dispatcher) SetPartitions(count int) { d.policy.Partitions = count }

// shareOf gives this process's part of a limit on concurrent requests.
func (d *Dispatcher) shareOf(limit int) int {
	return max(1, limit*len(d.queues)/d.policy.Partitions)
}

// maxRunning is how many requests this process may make at once.
func (d *Dispatcher) maxRunning() int { return d.shareOf(d.policy.Concurrency) }

// maxRunningOfGroup is how many of them may be for one group.
func (d *Dispatcher) maxRunningOfGroup() int {
	if d.policy.GroupConcurrency == 0 {
		return d.maxRunning()
	}
	return d.shareOf(d.policy.GroupConcurrency)
}

// rate is this process's part of the policy's rate.
func (d *Dispatcher) rate() float64 {
	return d.policy.Rate * float64(max(1, len(d.queues))) / float64(d.policy.Partitions)
}

// startInterval is the time between two requests at this process's rate.
func (d *Dispatcher) startInterval() time.Duration {
	if d.policy.Rate == 0 {
		return 0
	}
	return time.Duration(float64(time.Second) / d.rate())
}

// permitsFor is how many permits keep so many requests running.
func (d *Dispatcher) permitsFor(running int) int {
	permits := running * d.policy.BatchSize
	if !d.policy.LeasesAhead {
		return permits
	}
	mostAhead := max(maxAheadBatches, maxAheadRatio/d.policy.BatchSize)
	ahead := min(float64(mostAhead), float64(leaseAhead)/float64(d.latency+1))
	return permits + int(float64(permits)*ahead)
}

// maxPermits is how many permits there may be at once. Under a rate, no more wait than can start within a second.
func (d *Dispatcher) maxPermits() int {
	permits := d.permitsFor(d.maxRunning())
	if d.policy.Rate == 0 {
		return permits
	}
	requests := d.running + int(math.Ceil(d.rate()))
	return min(permits, requests*d.policy.BatchSize)
}
