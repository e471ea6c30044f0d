package test

import (
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"slices"
	"sync"
	"sync/atomic"
	"time"
)

const (
	probeEvery = 50 * time.Millisecond
	// grownPartitions is the count to which the benchmark grows.
	grownPartitions = 2 * partitions
)

// probe sends a steady trickle of new calls, and is the destination that notes the silences. It keeps the
// calls apart by their partition after the growth, so that a silence of an old or a new partition shows.
type probe struct {
	// count is the partition count by which the probe addresses its records.
	count atomic.Int32

	mu      sync.Mutex
	last    [grownPartitions]time.Time
	longest time.Duration
}

func newProbe() *probe {
	p := new(probe)
	p.count.Store(partitions)
	return p
}

func (p *probe) ServeHTTP(_ http.ResponseWriter, r *http.Request) {
	var e effect
	if json.NewDecoder(r.Body).Decode(&e) != nil {
		return
	}
	home := partitionAmong(grownPartitions, e.Subject)
	p.mu.Lock()
	defer p.mu.Unlock()
	if last := p.last[home]; !last.IsZero() {
		p.longest = max(p.longest, time.Since(last))
	}
	p.last[home] = time.Now()
}

// send returns when ctx ends.
func (p *probe) send(ctx context.Context, in *installation) {
	number := 0
	nextCallOf := func(home int32) string {
		for {
			number++
			callSID := fmt.Sprint("probe", number)
			if partitionAmong(grownPartitions, callSID) == home {
				return callSID
			}
		}
	}
	for ctx.Err() == nil {
		for home := range int32(grownPartitions) {
			callSID := nextCallOf(home)
			r := fromSource("bot", record(callSID, fmt.Sprintf(`{"call_sid":%q,"type":"call.recorded","sequence":0}`, callSID)))
			r.Topic = in.topic("events")
			r.Partition = home % p.count.Load()
			in.client.Produce(ctx, r, nil)
		}
		time.Sleep(probeEvery)
	}
}

// silentSince counts the partitions that have delivered nothing since a time.
func (p *probe) silentSince(since time.Time) int {
	p.mu.Lock()
	defer p.mu.Unlock()
	return len(slices.DeleteFunc(slices.Clone(p.last[:]), func(last time.Time) bool { return last.After(since) }))
}

// takeLongest returns the longest silence that has ended since the last call.
func (p *probe) takeLongest() time.Duration {
	p.mu.Lock()
	defer p.mu.Unlock()
	longest := p.longest
	p.longest = 0
	return longest
}
