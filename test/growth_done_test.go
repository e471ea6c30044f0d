package test

import (
	"fmt"
	"math/rand/v2"
	"net/http"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kmsg"
)

// diners makes bookings in the background. After each booking it asks again for an earlier one.
type diners struct {
	agent agent
	// made counts the bookings that have succeeded.
	made    atomic.Int64
	stopped atomic.Bool
	booking sync.WaitGroup
	// results has the id of each booking, whose key is its index. Read it only after stop.
	results []string
}

func startDiners(gateway *process) *diners {
	d := &diners{agent: gateway.agent("book")}
	d.booking.Go(func() {
		random := rand.New(rand.NewPCG(7, 7))
		for !d.stopped.Load() && !gateway.t.Failed() {
			d.results = append(d.results, d.book(len(d.results)).ResultID)
			d.made.Add(1)
			d.askAgain(random.IntN(len(d.results)))
			time.Sleep(trafficPause)
		}
	})
	gateway.t.Cleanup(d.stop)
	return d
}

// book repeats a request until its operation has succeeded, or the test has ended.
func (d *diners) book(key int) (got toolAnswer) {
	poll(func() bool {
		got = d.agent.with("Idempotency-Key", fmt.Sprint("table-", key)).send(http.MethodPost, "", dinner)
		return got.status == http.StatusOK || d.agent.t.Context().Err() != nil
	})
	return got
}

// askAgain repeats a booking that has succeeded, and checks that the answer is the stored one.
func (d *diners) askAgain(key int) {
	again := d.book(key)
	assert.Equal(d.agent.t, "200 succeeded "+d.results[key], again.brief(), "booking %d", key)
	assert.True(d.agent.t, again.replayed, "booking %d has run again", key)
}

func (d *diners) awaitMoreBookings() {
	d.agent.t.Helper()
	target := d.made.Load() + 10
	eventually(d.agent.t, "more bookings are made", func() bool { return d.made.Load() >= target })
}

func (d *diners) stop() {
	d.stopped.Store(true)
	d.booking.Wait()
}

func TestKafkaGrowsFrom4To8To24UnderLoadAndKillsAndEachCallAndBookingCountsOnce(t *testing.T) {
	billing, tool := newEndpoint(t, true), newBookings(t, true)
	in := newInstallation(t, billing.as("billing", "timeout: 5s"), tool.as("book", "timeout: 5s"), clients("book"),
		setting{"kafka.standby_replicas", "1"})
	gateway, first, second := in.run("gateway"), in.run(everyRole), in.run("processor,relay")
	calls, diners := startTraffic(first), startDiners(gateway)
	// Each stage also begins some calls that end only after the last growth. It goes on until its last
	// partition has an effect.
	var longCalls []string
	runAStage := func(count int32) {
		eventually(t, "the last partition has an effect", func() bool {
			for range 5 {
				callSID := fmt.Sprint("long-", len(longCalls))
				longCalls = append(longCalls, callSID)
				for _, form := range wholeCall(callSID)[:2] {
					eventually(t, "the callback is stored", func() bool { return gateway.postTwilio(form).status == http.StatusNoContent })
				}
			}
			calls.awaitMoreCalls()
			diners.awaitMoreBookings()
			return in.ends("outbox")[count-1] > 0
		})
	}
	killFirst := func() {
		first.kill()
		first = first.restart()
		calls.gateway.Store(first)
	}

	runAStage(4)
	in.killGrowAt(8, kmsg.CreatePartitions, 4, swallowAnswer)
	killFirst()
	in.killGrowAt(8, kmsg.Produce, 1, swallowAnswer)
	second.kill()
	in.grow(8)
	second = second.restart()
	gateway.awaitGatewayCount(8)

	runAStage(8)
	in.killGrowAt(24, kmsg.Produce, 2, swallow)
	killFirst()
	in.grow(24)
	gateway.awaitGatewayCount(24)
	second.kill() // while the partitions adopt the count
	in.run("processor,relay")

	runAStage(24)
	diners.stop()
	require.False(t, t.Failed(), "a booking was made twice")
	want := calls.stop()
	// A sender repeats the end of every call, and ends the long ones.
	for _, callSID := range longCalls {
		want[callSID] = wholeCallEffects
		calls.sendCall(t.Context(), callSID, rand.New(rand.NewPCG(7, 7)))
	}
	for callSID := range want {
		in.produce(fromSource("voice", record(callSID, wholeCall(callSID)[3].Encode()))) // under the first count
	}
	billing.awaitCharges(len(want) * len(wholeCallEffects))
	assert.Empty(t, gateway.awaitQuiet().DeadLetters)
	assert.Equal(t, want, in.effects())
	assert.Equal(t, want, billing.charged())

	requests := len(tool.received("/book"))
	for key := range diners.results {
		diners.askAgain(key)
	}
	assert.Len(t, tool.received("/book"), requests)
	assert.Equal(t, len(diners.results), tool.count())
	assert.Empty(t, in.audit())
	t.Logf("%d calls and %d bookings", len(want), len(diners.results))
}
