package test

import (
	"net/http"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kgo"
)

// copyFrom returns the arguments of a `topics copy` into this installation.
func (in *installation) copyFrom(old *installation, flags ...string) []string {
	return append([]string{"topics", "copy", "--from", old.configFile(), "--config", in.configFile()}, flags...)
}

// The steps are those of "Copy only the events" in docs/guides/move-to-another-cluster.md.
func TestG2_G3_CopyingTheEventsToANewInstallationBillsEachCallOnce(t *testing.T) {
	billing := newEndpoint(t, false)
	old := newInstallation(t, billing.as("billing"))
	gateway, relay, processor := old.run("gateway"), old.run("relay"), old.run("processor")
	open, held := wholeCall("open"), wholeCall("held")
	gateway.send(slices.Concat(wholeCall("over"), open[:2], held[:1], held[2:])...)
	old.produce(misplaced(record("moved", nativeEnd("moved", 42))))
	relay.awaitQuiet()
	fresh := installationOn(t, startEmbedded(t), setting{"kafka.partitions", "7"})
	fresh.createTopics()
	copyTo := func(flags ...string) []string { return fresh.copyFrom(old, flags...) }
	requireFails(t, "stop them first", copyTo("--settled")...)

	processor.stop()
	gateway.send(wholeCall("unread")...)
	old.addPartitionsByHand("events", partitions+1, record("stray", nativeEnd("stray", 42)))
	requireFails(t, "copy with --settled", copyTo()...)
	assert.Equal(t, "copied 8 events\n", ringonce(t, copyTo("--settled")...).stdout)
	learner := fresh.run("processor")
	learner.awaitQuiet()
	assert.NotContains(t, ringonce(t, "audit", "--config", fresh.configFile()).stdout, "held")
	learner.stop()

	p := fresh.run(everyRole, billing.as("billing"))
	requireFails(t, "has had destinations", copyTo("--settled")...)
	assert.True(t, strings.HasPrefix(ringonce(t, copyTo()...).stdout, "copied "))
	gateway.send(open[2])
	p.send(slices.Concat(wholeCall("over"), open[3:], held)...)
	assert.True(t, strings.HasPrefix(ringonce(t, copyTo("--since", "1h")...).stdout, "copied "))

	assert.Empty(t, p.awaitQuiet().DeadLetters)
	ended := []string{"call.ended completed 42"}
	assert.Equal(t, byCall{"over": wholeCallEffects, "open": wholeCallEffects, "held": wholeCallEffects, "unread": wholeCallEffects, "moved": ended, "stray": ended},
		billing.awaitCharges(18))
}

func TestG2_G13_ACopyOfTheEventsRefusesWhatItWouldBillAgain(t *testing.T) {
	billing, tool := newEndpoint(t, false), newBookings(t, false)
	old := newInstallation(t, billing.as("billing"), tool.as("book"), clients("book"), setting{"sources.bot.reorder_wait", "0s"})
	impatient := old.run(everyRole, setting{"calls.timeout", "1s"})
	impatient.send(wholeCall("silent")[0])
	billing.awaitCharges(2)
	impatient.awaitQuiet()
	impatient.stop()

	gateway, relay, processor := old.run("gateway"), old.run("relay"), old.run("processor")
	const aged = "aged"
	require.NotEqual(t, partitionOf("silent"), partitionOf(aged))
	gateway.send(wholeCall(aged)...)
	old.settle()
	old.deleteUpTo("events", partitionOf(aged), old.ends("events")[partitionOf(aged)])
	gateway.send(completed("corrected", 0, 20), completed("corrected", 0, 25))
	processor.awaitDeadLetters(1)
	processor.do("dead", "approve", "--reason", "key_conflict", "--yes")
	billing.awaitCharges(8)
	gateway.sendNative(`{"call_sid":"card","type":"call.dtmf","time":"` + time.Now().Format(time.RFC3339) + `","data":{"digits":"4000056655665556"}}`)
	billing.awaitCharges(9)
	for _, key := range []string{"k1", "k2", "k3"} {
		require.Equal(t, http.StatusOK, gateway.agent("book").start(key, dinner).status)
	}
	relay.awaitQuiet()
	billing.refuseAll(http.StatusTooManyRequests)
	gateway.send(completed("refused", 0, 1))
	billing.awaitRequests(10)
	relay.stop()
	gateway.send(completed("unsent", 0, 1))
	old.settle()
	processor.stop()

	fresh := installationOn(t, startEmbedded(t))
	fresh.createTopics()
	got := ringonce(t, fresh.copyFrom(old, "--settled")...)
	assert.Equal(t, 1, got.code)
	for _, loss := range []string{
		"calls and business keys whose events have left.*: 1", "approved corrections.*: 1", "depends on a masked value.*: 1",
		"calls that have timed out.*: 1", "operations.*: 3", "unfinished deliveries.*: 2", "Copy with --state instead.*",
	} {
		assert.Regexp(t, loss+"\n", got.stderr)
	}
	assert.Empty(t, fresh.ends("events"))

	// The operator skips the settled copy, and starts delivering at once.
	hasty := installationOn(t, fresh.brokers, billing.as("billing"))
	hasty.run("relay").stop()
	requireFails(t, "the settled events that it has not learned: 5", hasty.copyFrom(old)...)
	assert.Empty(t, hasty.ends("events"))

	assert.Equal(t, "copied 6 events\n", ringonce(t, fresh.copyFrom(old, "--settled", "--force")...).stdout)
}

// The steps are those of "Move with the state" in docs/guides/move-to-another-cluster.md.
func TestG2_G13_AMoveWithTheStateKeepsIDsCorrectionsUsageAndOperations(t *testing.T) {
	billing, tool := newEndpoint(t, false), newBookings(t, false)
	settings := []setting{billing.as("billing"), tool.as("book"), clients("book")}
	old := newInstallation(t, settings...)
	moved := installationOn(t, startEmbedded(t), append(settings, setting{"name", old.name})...)
	moved.name = old.name
	move := moved.copyFrom(old, "--state")

	gateway, relay, processor := old.run("gateway"), old.run("relay"), old.run("processor")
	open, held := wholeCall("open"), wholeCall("held")
	gateway.send(slices.Concat(open[:2], held[:1], held[2:])...)
	gateway.send(completed("corrected", 0, 20), completed("corrected", 0, 25), completed("disputed", 0, 30))
	processor.awaitDeadLetters(1)
	processor.do("dead", "approve", "--reason", "key_conflict", "--yes")
	gateway.send(completed("disputed", 0, 35))
	require.Equal(t, "200 succeeded bk_1", gateway.agent("book").start("k", dinner).brief())
	billing.awaitCharges(6)
	relay.awaitQuiet()
	old.dropEvents()
	requireFails(t, "processors are running", move...)
	relay.stop()
	gateway.send(completed("waiting", 0, 5))
	old.settle()
	processor.stop()
	requireFails(t, "would reach no destination: 1", move...)
	billing.refuseAll(http.StatusTooManyRequests)
	relay = relay.restart()
	billing.awaitRequests(7)
	requireFails(t, "relays are running", move...)
	relay.stop()
	billing.acceptAll()

	gateway.send(wholeCall("unread")...)
	old.addPartitionsByHand("events", partitions+1, record("stray", nativeEnd("stray", 42)))
	assert.Equal(t, "copied the secret, the state and 5 events\n", ringonce(t, move...).stdout)
	p := moved.run(everyRole)
	gateway.send(open[2])
	gateway.stop()
	requireFails(t, "add --state", moved.copyFrom(old)...)
	assert.Equal(t, "copied 6 events\n", ringonce(t, move...).stdout)

	p.send(open[3], held[1], completed("corrected", 0, 20), completed("corrected", 0, 25))
	p.do("dead", "approve", "--reason", "key_conflict", "--yes")
	assert.Equal(t, "200 succeeded bk_1", p.agent("book").start("k", dinner).brief())
	assert.Equal(t, 1, tool.count())
	billing.awaitCharges(18)
	assert.Empty(t, p.awaitQuiet().DeadLetters)
	assert.Equal(t, byCall{
		"open": wholeCallEffects, "held": wholeCallEffects, "unread": wholeCallEffects,
		"corrected": {"call.ended completed 20", "call.corrected completed 25"},
		"disputed":  {"call.ended completed 30", "call.corrected completed 35"},
		"waiting":   {"call.ended completed 5"}, "stray": {"call.ended completed 42"},
	}, billing.charged())
	disputed := billing.received("disputed")
	assert.Equal(t, disputed[0].ID, disputed[1].Data.Corrects)
	wantUsage := usageFigures{Calls: 7, Seconds: 4*42 + 25 + 35 + 5, Minutes: 7, Corrections: 2}
	assert.Equal(t, wantUsage, p.usageSummary(allDays...).Total.usageFigures)
	assert.NotContains(t, p.do(append([]string{"usage", "--json"}, allDays...)...), `"gaps"`)
	assert.Empty(t, moved.audit())
}

func TestAMoveRefusesTopicsThatAreInUseAndNoticesThatTheOldProcessorsRanAgain(t *testing.T) {
	old := newInstallation(t)
	p := old.run("processor")
	old.endCalls(1, 4)
	old.settle()
	p.stop()
	requireFails(t, "the same installation", old.copyFrom(old, "--state")...)

	// These topics are on the same cluster, under another name.
	moved := installationOn(t, old.brokers)
	move := moved.copyFrom(old, "--state")
	moved.createTopics()
	requireFails(t, "a secret of its own", move...)
	moved.lose("meta")
	moved.produce(&kgo.Record{Topic: moved.topic("processor-changelog"), Key: []byte("half"), Value: []byte("copied")})
	requireFails(t, "If an interrupted copy has left it", move...)
	moved.lose("processor-changelog")
	assert.Equal(t, "copied the secret, the state and 0 events\n", ringonce(t, move...).stdout)
	moved.run("processor")
	moved.endCalls(1, 4)
	moved.endCalls(5, 5)
	assert.Equal(t, byCall{"CA5": {"call.ended completed 42"}}, moved.effects())
	assert.Empty(t, moved.audit())

	p = p.restart()
	old.endCalls(6, 6)
	old.settle()
	p.stop()
	requireFails(t, "the old processors have run since the state was copied", move...)
	old.lose("processor-changelog")
	requireFails(t, "the old installation has lost", move...)
}
