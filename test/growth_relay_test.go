package test

import (
	"fmt"
	"maps"
	"net/http"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kgo"
)

// bookEach starts an operation under each of some keys at once, and returns the answers in their order. It
// never repeats a request, so a 503 shows. Every other key shares its operation under once_per_call.
func bookEach(gateway *process, prefix string) []toolAnswer {
	answers := make([]toolAnswer, 16)
	var callers sync.WaitGroup
	for i := range answers {
		key := fmt.Sprint(prefix, i)
		caller := gateway.agent("book").with("Idempotency-Key", key).with("Prefer", "wait=14")
		if i%2 == 0 {
			caller = caller.inCall("CA-" + key)
		}
		callers.Go(func() { answers[i] = caller.send(http.MethodPost, "", dinner) })
	}
	callers.Wait()
	return answers
}

// awaitBookingFrom books under new keys until the relay has stored an operation on a partition that is
// not less than first, and returns all the answers by their keys' prefix.
func (in *installation) awaitBookingFrom(first int32, gateway *process) map[string][]toolAnswer {
	in.t.Helper()
	answers := map[string][]toolAnswer{}
	eventually(in.t, "a new partition has an operation", func() bool {
		prefix := fmt.Sprintf("from-%d-%d-", first, len(answers))
		answers[prefix] = bookEach(gateway, prefix)
		for _, record := range in.read("relay-changelog") {
			if isOperation := record.Key[0] == 'o'; isOperation && record.Partition >= first {
				return true
			}
		}
		return false
	})
	return answers
}

func TestG13_OperationsRunOnceAcrossTwoGrowthsAndAKill(t *testing.T) {
	tool := newBookings(t, false)
	in := newInstallation(t, tool.as("book", oncePerCall, cancelable), clients("book"), setting{"kafka.partitions", "2"})
	// This gateway runs throughout, and the one that starts after the growths has the last count in its file.
	early := in.run("gateway")
	relays := []*process{in.run(everyRole), in.run("relay")}
	made := map[string][]toolAnswer{"before-": bookEach(early, "before-")}

	isGrown := make(chan struct{})
	during := map[string][]toolAnswer{}
	var callers sync.WaitGroup
	callers.Go(func() {
		for {
			prefix := fmt.Sprintf("during-%d-", len(during))
			during[prefix] = bookEach(early, prefix)
			select {
			case <-isGrown:
				return
			case <-time.After(100 * time.Millisecond):
			}
		}
	})
	in.grow(4)
	maps.Copy(made, in.awaitBookingFrom(2, early))
	in.grow(8)
	maps.Copy(made, in.awaitBookingFrom(4, early))
	close(isGrown)
	callers.Wait()
	maps.Copy(made, during)

	late := in.run("gateway", setting{"kafka.partitions", "8"})
	for prefix, answers := range made {
		for i, first := range answers {
			require.Equal(t, "200 succeeded "+first.ResultID, first.brief(), "%s%d: %s", prefix, i, first.body)
		}
	}
	relays[1].kill()
	for _, gateway := range []*process{early, late} {
		callers.Go(func() {
			for prefix, answers := range made {
				for i, again := range bookEach(gateway, prefix) {
					assert.Equal(t, answers[i].body, again.body)
					assert.True(t, again.replayed)
				}
			}
		})
	}
	callers.Wait()

	acme := late.agent("book")
	for prefix, answers := range made {
		if strings.HasPrefix(prefix, "during") {
			continue
		}
		for i, first := range answers {
			key := fmt.Sprint(prefix, i)
			assert.Equal(t, first.body, acme.lookUp(key).body)
			assert.Equal(t, first.ResultID, getJSON[operation](early, "/v1/operations/"+first.ID).ResultID)
			overMCP := early.callWithHeaders("get_operation", `{"operation_id":"`+first.ID+`"}`, "null")
			assert.Equal(t, first.ResultID, overMCP.StructuredContent.ResultID)
			if i%2 == 0 {
				assert.Equal(t, first.ID, acme.inCall("CA-"+key).start("another-"+key, dinner).ID)
			}
			assert.Equal(t, "200 canceled "+first.ResultID, acme.cancel(key).brief())
		}
	}
	assert.Equal(t, "404", acme.lookUp("never used").brief())
	assert.Equal(t, 16*len(made), tool.count())
}

func TestG11_NewPartitionsKeepADestinationsPauseAndItsRate(t *testing.T) {
	const rate = 20
	paused, other := newEndpoint(t, true), newEndpoint(t, true)
	in := newInstallation(t, paused.as("paused", fmt.Sprintf("rate: %d/s", rate)), other.as("other"))
	p := in.run(everyRole)
	p.do("destination", "pause", "paused", "--why", "their upgrade")
	want := in.endCalls(1, 10)
	other.awaitCharges(len(want))

	// No relay runs during the first growth, so only the partitions' state knows of the pause.
	p.stop()
	in.grow(8)
	p = p.restart()
	in.grow(24)
	isOfLastGrowth := func(r *kgo.Record) bool { return r.Partition >= 8 }
	eventually(t, "the newest partitions have an effect", func() bool {
		maps.Copy(want, in.endCalls(len(want)+1, len(want)+3))
		other.awaitCharges(len(want))
		return slices.ContainsFunc(in.read("outbox"), isOfLastGrowth)
	})
	maps.Copy(want, in.endCalls(len(want)+1, len(want)+30))
	assert.Equal(t, want, other.awaitCharges(len(want)))
	p.awaitMetric(24, "ringonce_paused_partitions", `destination="paused"`)
	assert.Empty(t, paused.received())

	began := time.Now()
	p.do("destination", "resume", "paused")
	assert.Equal(t, want, paused.awaitCharges(len(want)))
	assert.GreaterOrEqual(t, time.Since(began), time.Duration(len(want)-2)*time.Second/rate)
}
