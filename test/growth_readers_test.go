package test

// These tests ask a grown installation what an operator would, and compare the answers with what was sent.

import (
	"fmt"
	"io"
	"maps"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/tidwall/gjson"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"
)

// lineItemIDs returns the call id of each line item, sorted.
func (p *process) lineItemIDs() []string {
	p.t.Helper()
	return slices.Sorted(slices.Values(p.csvColumns("call_sid", withAllDays("calls")...)))
}

type callsPage struct {
	Calls []struct {
		SID string `json:"call_sid"`
	}
	Next string
}

func TestUsageIsExactThroughAProcessThatHasNotHeardOfAGrowth(t *testing.T) {
	in := newInstallation(t)
	in.run("processor")
	reader := in.run("gateway")
	calls := in.endCalls(1, 40)
	in.settle()
	before := reader.totalThatAddsUp(allDays...)
	require.Equal(t, usageFigures{Calls: 40, Seconds: 40 * 42, Minutes: 40}, before.usageFigures)
	page := getJSON[callsPage](reader, "/v1/calls?from=2024-01-01&limit=15")
	require.NotEmpty(t, page.Next)

	in.growUntilAdopted(8)
	assert.Equal(t, before, reader.totalThatAddsUp(allDays...))
	maps.Copy(calls, in.endCalls(1, 80))
	in.settle()
	assert.Equal(t, 80, reader.usageSummary(allDays...).Total.Calls)
	in.growUntilAdopted(24)
	maps.Copy(calls, in.endCalls(1, 120))
	open := idWithLongestPath("open")
	reader.send(callback(open, "initiated", 0))
	require.GreaterOrEqual(t, in.outboxPartitionOf(open), int32(8))

	assert.Equal(t, usageFigures{Calls: 120, Seconds: 120 * 42, Minutes: 120}, reader.totalThatAddsUp(allDays...).usageFigures)
	assert.Equal(t, slices.Sorted(maps.Keys(calls)), reader.lineItemIDs())
	assert.Equal(t, []string{open}, reader.csvColumns("call_sid", "calls", "--open"))
	mayChange := reader.usageSummary(allDays...).MayChange
	assert.Equal(t, 1, mayChange.OpenCalls)
	assert.Equal(t, new(0), mayChange.UnhandledEvents)
	type counted struct{ Events, Duplicates int }
	assert.Equal(t, counted{Events: 241, Duplicates: 120}, getJSON[struct{ Total counted }](reader, "/v1/report").Total)
	assert.Len(t, reader.awaitQuiet().Partitions, 24)

	var paged []string
	for {
		for _, call := range page.Calls {
			paged = append(paged, call.SID)
		}
		if page.Next == "" {
			break
		}
		page = getJSON[callsPage](reader, "/v1/calls?limit=15&after="+page.Next)
	}
	assert.ElementsMatch(t, slices.Collect(maps.Keys(calls)), paged, "a cursor from before the growths goes on")
}

func TestUsageIsExactThroughAProcessThatLostKafkaBeforeAGrowth(t *testing.T) {
	in := newInstallation(t)
	in.run("processor")
	proxy, throughProxy := in.startProxy()
	reader := in.run("gateway", throughProxy)
	in.endCalls(1, 20)
	in.settle()
	require.Len(t, reader.lineItemIDs(), 20)

	proxy.setRule(func(kmsg.Key) action { return cut })
	in.growUntilAdopted(8)
	in.endCalls(21, 60)
	in.settle()
	assert.Len(t, reader.lineItemIDs(), 60)
}

func TestUsageAndDeadLettersAreReadWhileAGrowthIsUnfinished(t *testing.T) {
	in := newInstallation(t)
	proxy, throughProxy := in.startProxy()
	worker := in.run("processor", throughProxy)
	reader := in.run("gateway")
	in.endCalls(1, 20)
	in.produce(record("CA1", "no event"))
	reader.awaitDeadLetters(1)
	in.settle()
	require.Len(t, reader.lineItemIDs(), 20)

	// The worker can't learn of the growth without the meta topic's offsets, so the new partitions get no owner.
	proxy.every(kmsg.ListOffsets, cut)
	topics := []string{in.topic("events"), in.topic("outbox"), in.topic("dead"), in.topic("processor-changelog"), in.topic("relay-changelog")}
	_, err := in.admin.UpdatePartitions(t.Context(), 8, topics...)
	require.NoError(t, err)
	in.produce(&kgo.Record{Topic: in.topic("meta"), Key: []byte("growth-1"), Value: []byte(`{"version":1,"counts":[4,8]}`)})
	eventually(t, "the dead letters are listed", func() bool { return reader.command("dead", "list").code == 0 })
	assert.Equal(t, 20, reader.usageSummary(allDays...).Total.Calls)
	require.Equal(t, 4, worker.runningPartitions("processor"))

	// A producer that sees the new partitions can put a dead letter into one.
	proxy.heal()
	worker.awaitMetric(8, "ringonce_partition_count")
	assert.Equal(t, 4, worker.metric("ringonce_open_partition_count"))
	eventually(t, "the record is written", func() bool {
		in.client.ForceMetadataRefresh()
		return in.client.ProduceSync(t.Context(), &kgo.Record{Topic: in.topic("events"), Partition: 5, Value: []byte("no event")}).FirstErr() == nil
	})
	reader.awaitDeadLetters(2)
	assert.Equal(t, 2, reader.usageSummary(allDays...).MayChange.DeadLetters)
	in.grow(8)
	worker.awaitMetric(8, "ringonce_open_partition_count")
}

func TestACallOfEachGrowthIsFoundAlertedAndAccountedFor(t *testing.T) {
	billing, chat := newEndpoint(t, true), newEndpoint(t, true)
	in := newInstallation(t, billing.withLookup(), chat.asAlerts(), setting{"alerts.waiting", "1h"})
	p := in.run(everyRole)
	first, second, third := idWithLongestPath("first"), idWithLongestPath("second"), idWithLongestPath("third")
	p.send(completed(first, 0, 10))
	in.settle()
	in.growUntilAdopted(8)
	p.send(completed(second, 0, 20))
	in.settle()
	in.growUntilAdopted(24)
	p.send(completed(third, 0, 30))
	billing.awaitCharges(3)

	for i, callSID := range []string{first, second, third} {
		require.Equal(t, partitionAmong([]int{4, 8, 24}[i], callSID), in.outboxPartitionOf(callSID))
		p.awaitDelivered(callSID, "billing")
		call := getJSON[timeline](p, "/v1/calls/"+callSID).Calls[0]
		for _, path := range []string{"/v1/calls/" + callSID, "/v1/keys/" + call.Events[0].Key, "/v1/effects/" + call.Effects[0].ID} {
			assert.Equal(t, map[string]string{"billing": "once"}, getJSON[charges](p, path).verdicts(), path)
		}
	}

	p.send(completed(first, 0, 11), completed(second, 0, 21), completed(third, 0, 31))
	awaitEqual(t, 3, "the dead letters that were alerted", func() int {
		_, told := alertsIn(t, chat.received(), "dead_letters")
		return told
	})
	p.approveAll(3)
	billing.awaitCharges(6)
	p.awaitQuiet()
	assert.Equal(t, usageFigures{Calls: 3, Seconds: 63, Minutes: 3, Corrections: 3}, p.totalThatAddsUp(allDays...).usageFigures)
	check := checkDestination(t, in.configFile(), "billing")
	assert.True(t, check.Agrees, "%+v", check)
	assert.Equal(t, destinationTotal{Effects: 6, Calls: 3, Seconds: 63, Minutes: 3}, check.Totals["found"])

	p.do("destination", "pause", "billing")
	p.awaitMetric(24, "ringonce_paused_partitions")
	p.do("destination", "resume", "billing")
	p.awaitMetric(0, "ringonce_paused_partitions")
	p.do("destination", "retry", "billing")
}

func TestCheckingADestinationFailsIfThePartitionsGrowMeanwhile(t *testing.T) {
	billing := newEndpoint(t, true)
	in := newInstallation(t, billing.withLookup())
	p := in.run(everyRole)
	p.send(completed("CA1", 0, 10))
	p.awaitDelivered("CA1", "billing")
	p.stop()

	grow := sync.OnceFunc(func() { assert.Zero(t, ringonce(t, in.growArguments(8)...).code) })
	lookup := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		grow()
		billing.ServeHTTP(w, r)
	}))
	t.Cleanup(lookup.Close)
	file := in.configFile(billing.as("billing", endsAndCorrections, `lookup_url: "`+lookup.URL+`/{{id}}"`, "timeout: 1m"))
	requireFails(t, "the partitions have grown during the check", "reconcile", "--destination", "billing", "--config", file)
	assert.True(t, checkDestination(t, file, "billing").Agrees)
}

func TestTheDrillFindsItsEffectsOnPartitionsThatAreAddedWhileItRuns(t *testing.T) {
	in := newInstallation(t)
	p := in.run(bothRoles)
	// The drill's requests are answered at once, and reach the gateway only after the growth.
	const drillRequests = 51
	type kept struct {
		uri, body string
		header    http.Header
	}
	requests := make(chan kept, drillRequests)
	front := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		requests <- kept{uri: r.RequestURI, body: string(body), header: r.Header}
		w.WriteHeader(http.StatusNoContent)
	}))
	t.Cleanup(front.Close)
	results := make(chan drillResult, 1)
	go func() {
		defer close(results)
		results <- in.drill(front.URL, "--wait", waitLimit.String())
	}()
	eventually(t, "the drill has sent its requests", func() bool { return len(requests) == drillRequests })
	in.growUntilAdopted(24)
	for range drillRequests {
		r := <-requests
		require.Equal(t, http.StatusNoContent, p.request(http.MethodPost, r.uri, r.body, r.header).status)
	}
	got := <-results
	assert.Equal(t, []int{0, 0, 1}, []int{got.DuplicateBilling, got.MissingEffects, got.ConflictsDetected})
	assert.False(t, got.Unjudged)
}

func TestTheBooksAndReconcilingOutlastGrowths(t *testing.T) {
	in, twilio := newKeptBooks(t)
	require.NotEqual(t, partitionAmong(4, "voice"), partitionAmong(24, "voice"), "the source's name must get a new home")
	p := in.run(bothRoles)
	today := dayAgo(t, 0)
	reconcile := func() {
		require.Equal(t, http.StatusOK, p.callAPI(operatorToken, "POST", "/v1/books/voice/reconcile", `{"from":"`+today+`"}`).status)
	}
	awaitCheck := func() bookDay {
		eventually(t, "the run has ended", func() bool {
			books, _ := p.booksOn(today)
			return books.Run.State == "" && books.LastAsked.State != ""
		})
		_, day := p.booksOn(today)
		return day
	}
	old, altered := twilioCallOf(idWithLongestPath("CAold"), 61, time.Hour), twilioCallOf(idWithLongestPath("CAaltered"), 95, time.Hour)
	twilio.Put(old, altered)
	p.send(old.Callback(), altered.Callback())
	in.settle()
	reconcile()
	before := awaitCheck()
	require.Equal(t, 2, before.Check.Ours.Calls)

	// This run waits for the provider's list while the partitions grow, and a new partition bills a call.
	release := twilio.hold(t)
	reconcile()
	in.growUntilAdopted(24)
	_, kept := p.booksOn(today)
	assert.Equal(t, before.Check, kept.Check)
	young := twilioCallOf(idWithLongestPath("CAyoung"), 20, time.Hour)
	twilio.Put(young)
	p.send(young.Callback())
	require.GreaterOrEqual(t, in.outboxPartitionOf(young.SID), int32(8))
	release()
	after := awaitCheck().Check
	assert.Equal(t, reconciledSide{Calls: 3, Seconds: 176, Minutes: 5}, after.Ours)
	assert.Zero(t, after.Missing+after.Differs+after.Extra)

	// The command's file has the last count, under which the source's name hashes to another partition.
	in.settings = append(in.settings, setting{"kafka.partitions", "24"})
	lost := twilioCallOf(idWithLongestPath("CAlost"), 30, time.Hour)
	altered.Seconds = 99
	twilio.Put(lost, altered)
	applied := in.reconcileSource("voice", applyAll...)
	assert.Equal(t, map[string]string{lost.SID: "missing bill", altered.SID: "differs open_conflict"}, applied.differences, applied.stderr)
	assert.Len(t, p.lineItemIDs(), 4, "applying returns once the passed end is billed")
	p.approveAll(1)
	agreed := in.reconcileSource("voice", "--since", today)
	assert.Zero(t, agreed.code, "%+v", agreed)
	_, noted := p.booksOn(today)
	assert.Equal(t, "command", noted.Check.By)
	assert.Equal(t, reconciledSide{Calls: 4, Seconds: 210, Minutes: 6}, noted.Check.Ours)
}

func TestTheProviderIsAskedBeforeACallOnANewPartitionTimesOut(t *testing.T) {
	in, twilio := newKeptBooks(t, every("1h"), setting{"calls.timeout", "2s"})
	p := in.run(bothRoles)
	p.awaitStatus("The source voice was reconciled at")
	// The first inquiry makes the process's producer load the events topic, with its four partitions.
	for _, callSID := range []string{"CAbefore", idWithLongestPath("CAafter")} {
		twilio.Put(twilioCallOf(callSID, 61, time.Minute))
		p.send(callback(callSID, "initiated", 0))
		in.awaitEffects(callSID, 2)
		assert.Equal(t, []string{"call.initiated", "call.ended completed 61"}, in.effects()[callSID])
		in.grow(8)
		in.awaitAdoption(4, 8)
	}
}

func TestErasingReachesEveryPartitionOfACallsPath(t *testing.T) {
	billing := newEndpoint(t, true)
	in := newInstallation(t, billing.as("billing"), setting{"admin.second_approver", "true"})
	p := in.run(everyRole)
	erase := func(token, callSID string) string {
		got := p.callAPI(token, http.MethodPost, "/v1/calls/"+callSID+"/erase", "")
		require.Equal(t, http.StatusOK, got.status, got.body)
		return gjson.Get(got.body, "state").Str
	}
	old, young, spooled := idWithLongestPath("old"), idWithLongestPath("young"), idWithLongestPath("spooled")
	p.sendNative(personalEnd(old, 0, 10))
	billing.awaitCharges(1)
	received := time.Now()
	erase(operatorToken, spooled)
	require.Equal(t, "erased", erase(secondToken, spooled))
	require.Equal(t, "requested", erase(operatorToken, old))

	in.growUntilAdopted(8)
	in.growUntilAdopted(24)
	p.sendNative(personalEnd(young, 0, 20))
	billing.awaitCharges(2)
	require.GreaterOrEqual(t, in.outboxPartitionOf(young), int32(8))
	p.do("destination", "pause", "billing")
	p.sendNative(personalEnd(old, 0, 11), personalEnd(young, 0, 21))
	p.awaitDeadLetters(2)
	require.NotEmpty(t, in.keysHolding(erasedCaller))

	assert.Equal(t, "erased", erase(secondToken, old), "the request from before the growths counts")
	assert.Equal(t, "requested", erase(operatorToken, young))
	assert.Equal(t, "erased", erase(secondToken, young))
	assert.Equal(t, 2, strings.Count(p.do("call", young), " by ops-"), "only one partition keeps the requests")

	// A spool drains an event that was received before its call's erasure. A producer with the first count
	// repeats an end, on a partition that has only the erasure of that call.
	late := fromSource("bot", record(spooled, personalEnd(spooled, 0, 30)))
	late.Headers = append(late.Headers, kgo.RecordHeader{Key: "ringonce-received-at", Value: fmt.Append(nil, received.UnixMilli())})
	in.produce(late, fromSource("bot", record(young, personalEnd(young, 0, 20))))
	require.GreaterOrEqual(t, in.outboxPartitionOf(spooled), int32(8))
	assert.Len(t, in.effects()[young], 1)

	// A resend reads each call's effect again from its own partition of the outbox.
	p.stop()
	crm := newEndpoint(t, true)
	p = in.run(everyRole, crm.as("crm"))
	p.do("resend", "--destination", "crm", "--since", "start", "--yes")
	for _, got := range crm.awaitRequests(3) {
		assert.NotContains(t, string(got.body), erasedCaller)
	}
	assert.Empty(t, in.keysHolding(erasedCaller))
}
