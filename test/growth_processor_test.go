package test

import (
	"fmt"
	"net/http"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kgo"
)

// awaitCompleteLists waits until every partition that a growth to the count has added has its call lists.
func (p *process) awaitCompleteLists(count int) {
	p.t.Helper()
	type lists struct {
		Partitions []struct {
			CallLists struct{ Complete bool } `json:"call_lists"`
		}
	}
	awaitEqual(p.t, count-partitions, "the partitions with complete call lists", func() (complete int) {
		for _, partition := range getJSON[lists](p, "/v1/status").Partitions {
			if partition.CallLists.Complete {
				complete++
			}
		}
		return complete
	})
}

// partitionsWithKey settles, and lists the partition of each of a topic's records that has the key.
func (in *installation) partitionsWithKey(topic, key string) (found []int32) {
	in.t.Helper()
	in.settle()
	for _, r := range in.read(topic) {
		if string(r.Key) == key {
			found = append(found, r.Partition)
		}
	}
	slices.Sort(found)
	return found
}

func TestG2_G3_G5_G6_CallsStayWhereTheyBeganThroughTwoGrowths(t *testing.T) {
	in := newInstallation(t, stripeSource)
	gateway, first, _ := in.run("gateway"), in.run("processor"), in.run("processor")
	pay := func(intent, order string) {
		body := payment("payment_intent.succeeded", intent, order)
		gateway.accept("pay", body, http.Header{"Stripe-Signature": {stripeSignature(body, newStripeSecret, time.Now())}})
	}
	oldest, middle, newest := idWithLongestPath("oldest"), idWithLongestPath("middle"), idWithLongestPath("newest")
	open, oldOrder, newOrder := idWithLongestPath("open"), idWithLongestPath("old-order"), idWithLongestPath("new-order")
	openEvents := wholeCall(open)
	gateway.sendNative(nativeEnd(oldest, 42))
	gateway.send(openEvents[0], openEvents[2]) // The second waits for the event between them.
	pay("pi_1", oldOrder)
	in.settle()

	in.grow(8)
	gateway.awaitGatewayCount(8)
	in.awaitAdoption(4, 8)
	assert.Equal(t, "applied", gateway.postAndWait("wait=10", nativeEnd(middle, 42))[0].Verdict)
	gateway.send(openEvents[1])

	in.grow(24)
	gateway.awaitGatewayCount(24)
	first.awaitCompleteLists(24)
	assert.Equal(t, "applied", gateway.postAndWait("wait=10", nativeEnd(newest, 42))[0].Verdict)
	assert.Equal(t, []int32{partitionAmong(24, newest)}, in.partitionsWithKey("events", newest), "a new call makes no detour")

	// The next owner goes by the stored lists.
	first.kill()
	gateway.send(openEvents[3])
	pay("pi_2", oldOrder)
	pay("pi_3", newOrder)
	pay("pi_4", newOrder)
	in.settle()
	ended := []string{"call.ended completed 42"}
	paid := []string{"stripe.payment_intent.succeeded"}
	want := byCall{
		open: wholeCallEffects, oldOrder: {"order.paid"}, newOrder: {"order.paid"},
		"pi_1": paid, "pi_2": paid, "pi_3": paid, "pi_4": paid,
	}
	for call, began := range map[string]int{oldest: partitions, middle: 8, newest: 24} {
		want[call] = ended
		for _, count := range []int{partitions, 8, 24} {
			in.produce(withCount(count, record(call, nativeEnd(call, 42))))
		}
		in.settle()
		assert.Equal(t, "duplicate", gateway.postAndWait("wait=10", nativeEnd(call, 42))[0].Verdict, call)
		assert.Equal(t, "conflict", gateway.postAndWait("wait=10", nativeEnd(call, 95))[0].Verdict, call)
		assert.Equal(t, []int32{partitionAmong(began, call)}, in.partitionsWithKey("outbox", call), call)
		assert.Equal(t, 6, getJSON[timeline](gateway, "/v1/calls/"+call).Calls[0].Events[0].Attempts, "a hop is no copy")
	}
	assert.Equal(t, want, in.effects())
	assert.Len(t, in.deadLetters(), 3)
}

func TestG2_G6_WithoutCallListsEachEventFindsItsCall(t *testing.T) {
	// No ancestor serves its list before twice the session timeout has passed.
	in := newInstallation(t, setting{"kafka.session_timeout", "5m"}, setting{"calls.timeout", "2s"})
	old, silent, fresh := idWithLongestPath("old"), idWithLongestPath("silent"), "new"
	home := partitionAmong(8, old)
	for partitionAmong(8, fresh) != home {
		fresh += "1"
	}
	in.createTopics()
	in.produce(record(old, nativeEnd(old, 42)), fromSource("voice", record(silent, callback(silent, "initiated", 0).Encode())))
	in.grow(8)
	p := in.run(bothRoles)
	in.awaitAdoption(4, 8)
	p.awaitStatus("send each event through the earlier ones: 4,5,6,7", "it waits for the gateways to learn the new count")
	p.awaitMetric(4, "ringonce_call_lists_incomplete")

	p.sendTraced(traceparent(1), completed(fresh, 0, 42))
	require.Equal(t, []int32{partitionOf(fresh), home, home}, in.partitionsWithKey("events", fresh))
	assert.Equal(t, traceparent(1), in.outboxTraces()[fresh+" call.ended"])

	// A tool that retries records copies the pass to an event of an old call, as it is and edited.
	for _, r := range in.read("events") {
		for _, header := range r.Headers {
			if header.Key != "ringonce-passed" {
				continue
			}
			for _, value := range []string{string(header.Value), strings.Replace(string(header.Value), " 0 ", " 1 ", 1)} {
				retry := withCount(8, record(old, nativeEnd(old, 42)))
				retry.Headers = []kgo.RecordHeader{{Key: header.Key, Value: []byte(value)}}
				in.produce(retry)
			}
		}
	}
	p.awaitMetric(2, "ringonce_events_total", `verdict="duplicate"`)

	in.awaitEffects(silent, 2)
	p.send(completed(silent, 1, 9))
	assert.Equal(t, byCall{
		old:    {"call.ended completed 42"},
		fresh:  {"call.ended completed 42"},
		silent: {"call.initiated", "call.timed_out", "call.ended completed 9"},
	}, in.effects())
	assert.Equal(t, []int32{partitionOf(old)}, in.partitionsWithKey("outbox", old), "the backlog is older than the growth")
}

func TestG3_ANewPartitionRefusesALateCopyThatItsAncestorHasForgotten(t *testing.T) {
	in := newInstallation(t, setting{"dedup.window", "4s"}, setting{"kafka.events_retention", "4s"},
		setting{"sources.voice.retry_horizon", "1s"}, setting{"sources.bot.retry_horizon", "1s"})
	p := in.run("processor")
	call := idWithLongestPath("CA")
	end := fmt.Sprintf(`{"call_sid":%q,"type":"call.ended","sequence":0,"time":%d,"data":{"outcome":"completed","duration_seconds":42}}`,
		call, time.Now().UnixMilli())
	in.produce(record(call, end))
	p.awaitVerdicts(1)
	p.awaitQuiet() // The gauge is set after the verdict is logged, and until then it is zero too.
	p.awaitMetric(0, "ringonce_window_receipts")
	in.grow(8)
	p.awaitCompleteLists(8)

	in.produce(withCount(8, record(call, end)))
	assert.Equal(t, byCall{call: {"call.ended completed 42"}}, in.effects())
	assert.Equal(t, []int32{partitionAmong(8, call)}, in.partitionsWithKey("dead", call))
	assert.Equal(t, "beyond_window", in.deadLetters()[0].Reason)
}
