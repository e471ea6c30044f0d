package test

import (
	"context"
	"fmt"
	"math/rand/v2"
	"net/http"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
)

// maxCalls bounds the load of one test.
const maxCalls = 4000

// traffic sends whole calls, shuffled and with repeats, until it is stopped. Like
// a provider, it tries each event until it is acknowledged.
type traffic struct {
	t       testing.TB
	gateway atomic.Pointer[process]
	calls   atomic.Int64
	stopped atomic.Bool
	senders sync.WaitGroup
}

func startTraffic(gateway *process) *traffic {
	tr := &traffic{t: gateway.t}
	tr.gateway.Store(gateway)
	for sender := range uint64(4) {
		tr.senders.Go(func() {
			random := rand.New(rand.NewPCG(7, sender))
			for !tr.stopped.Load() && tr.calls.Load() < maxCalls && tr.t.Context().Err() == nil {
				tr.sendCall(tr.t.Context(), fmt.Sprint("CA", tr.calls.Add(1)), random)
				time.Sleep(20 * time.Millisecond)
			}
		})
	}
	return tr
}

func (tr *traffic) sendCall(ctx context.Context, callSID string, random *rand.Rand) {
	call := wholeCall(callSID)
	for _, step := range append(random.Perm(len(call)), random.IntN(len(call))) {
		for ctx.Err() == nil && tr.gateway.Load().postTwilio(call[step]).status != http.StatusNoContent {
			time.Sleep(20 * time.Millisecond)
		}
	}
}

// flow waits until more calls have gone through.
func (tr *traffic) flow() {
	tr.t.Helper()
	target := min(tr.calls.Load()+30, maxCalls)
	eventually(tr.t, "more calls are sent", func() bool { return tr.calls.Load() >= target })
}

// stop returns what the calls sent must come to.
func (tr *traffic) stop() byCall {
	tr.stopped.Store(true)
	tr.senders.Wait()
	want := byCall{}
	for i := range tr.calls.Load() {
		want[fmt.Sprint("CA", i+1)] = wholeCallEffects
	}
	return want
}

func awaitShared(t *testing.T, role string, members ...*process) {
	t.Helper()
	eventually(t, "the partitions are shared out", func() bool {
		total := 0
		for _, member := range members {
			running := member.runningPartitions(role)
			if total += running; running == 0 {
				return false
			}
		}
		return total == partitions
	})
}

func TestG2_G7_ProcessesJoinLeaveAndDieUnderLoad(t *testing.T) {
	in := newInstallation(t)
	// All three start at once on an empty cluster, and must agree on one secret.
	config := func(roles string) []string { return []string{"run", "--roles", roles, "--config", in.configFile()} }
	gateway, a, b := launch(t, config("gateway")...), launch(t, config("processor")...), launch(t, config("processor")...)
	load := startTraffic(gateway)
	awaitShared(t, "processor", a, b)
	load.flow()

	c := in.run("processor")
	awaitShared(t, "processor", a, b, c)
	load.flow()
	a.kill()
	awaitShared(t, "processor", b, c)
	load.flow()
	b.stop()
	awaitShared(t, "processor", c)
	load.flow()
	b = b.restart() // with a disk that has fallen behind
	awaitShared(t, "processor", b, c)
	load.flow()
	c.kill()
	awaitShared(t, "processor", b)
	load.flow()

	want := load.stop()
	assert.Equal(t, want, in.effects())
	assert.Empty(t, in.deadLetters())
}
