package test

import (
	"flag"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strconv"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"github.com/tidwall/gjson"
	"github.com/twmb/franz-go/pkg/kgo"
)

var outageEffects = flag.Int("outage.effects", 1_000_000, "the backlog of BenchmarkOutage")

// strictDestination keeps one number for each call, so that it can take a million effects.
type strictDestination struct {
	up atomic.Bool
	// last is the sequence of each call's last effect.
	last                     []atomic.Int64
	refused, taken, disorder atomic.Int64
}

func (d *strictDestination) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	body, _ := io.ReadAll(r.Body) // what is cut short is out of order
	if !d.up.Load() {
		d.refused.Add(1)
		w.WriteHeader(http.StatusServiceUnavailable)
		return
	}
	call, _ := strconv.Atoi(gjson.GetBytes(body, "subject").Str[len("CA"):])
	if sequence := gjson.GetBytes(body, "sequence").Int(); d.last[call].Swap(sequence) != sequence-1 {
		d.disorder.Add(1)
	}
	d.taken.Add(1)
}

// BenchmarkOutage keeps a destination down for a backlog of Twilio calls' effects, and then lets it
// return. It compares the relay's peak memory over the second half of the backlog, and while that drains,
// with the peak over the first half.
func BenchmarkOutage(b *testing.B) {
	for b.Loop() {
		const callsPerRound, rounds = 2500, 4
		calls := *outageEffects / rounds / callsPerRound * callsPerRound
		destination := &strictDestination{last: make([]atomic.Int64, calls)}
		server := httptest.NewServer(destination)
		b.Cleanup(server.Close)
		in := installationOn(b, brokersFor(b), setting{"kafka.default_source", "voice"}, setting{"kafka.session_timeout", "30s"},
			setting{"destinations.billing", "{url: '" + server.URL + "', idempotent: true}"})
		in.run("processor")
		relay := in.run("relay")

		var peak memory
		await := func(what string, done func() int, target int) {
			for reached := done(); reached < target; {
				eventually(b, what, func() bool {
					time.Sleep(200 * time.Millisecond)
					peak.observe(relay)
					before := reached
					reached = done()
					return reached > before
				})
			}
		}
		var firstHalf memory
		for first := 0; first < calls; first += callsPerRound {
			var records []*kgo.Record
			for call := first; call < first+callsPerRound; call++ {
				for _, form := range wholeCall(fmt.Sprint("CA", call)) {
					records = append(records, record(form.Get("CallSid"), form.Encode()))
				}
			}
			in.produce(records...)
			await("the backlog grows", func() int { return relay.metric("ringonce_deliveries") }, rounds*first)
			if first < calls/2 {
				firstHalf = peak
			}
		}
		await("the backlog grows", func() int { return relay.metric("ringonce_deliveries") }, rounds*calls)
		full, disk := peak, relay.metric("ringonce_state_bytes")

		destination.up.Store(true)
		began := time.Now()
		await("the backlog drains", func() int { return int(destination.taken.Load()) }, rounds*calls)
		drained := time.Since(began)
		relay.awaitQuiet()
		require.EqualValues(b, rounds*calls, destination.taken.Load())
		require.Zero(b, destination.disorder.Load())

		b.ReportMetric(firstHalf.resident/(1<<20), "RSS-MiB-half")
		b.ReportMetric(full.resident/firstHalf.resident, "x-RSS-full")
		b.ReportMetric(peak.resident/firstHalf.resident, "x-RSS-drained")
		b.ReportMetric(firstHalf.heap/(1<<20), "heap-MiB-half")
		b.ReportMetric(peak.heap/firstHalf.heap, "x-heap-drained")
		b.ReportMetric(float64(disk)/float64(rounds*calls), "disk-B/effect")
		b.ReportMetric(float64(destination.refused.Load()), "requests-while-down")
		b.ReportMetric(float64(rounds*calls)/drained.Seconds(), "deliveries/s")
	}
}

// memory is the most that a process has used, in bytes.
type memory struct{ resident, heap float64 }

func (m *memory) observe(p *process) {
	m.resident = max(m.resident, float64(p.metric("process_resident_memory_bytes")))
	m.heap = max(m.heap, float64(p.metric("go_memstats_heap_inuse_bytes")))
}
