package test

import (
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"os/exec"
	"strconv"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"
)

// topicsGrow runs `topics grow` with the installation's settings.
func (in *installation) topicsGrow(count int, flags ...string) result {
	in.t.Helper()
	return ringonce(in.t, append([]string{"topics", "grow", "--partitions", strconv.Itoa(count), "--config", in.configFile()}, flags...)...)
}

// killGrowAt runs `topics grow`, and kills it once the nth request of a kind has met an action.
func (in *installation) killGrowAt(count int, key kmsg.Key, nth int, chosen action) {
	in.t.Helper()
	proxy, throughProxy := in.startProxy()
	seen := 0
	proxy.setRule(func(asked kmsg.Key) action {
		if asked == key {
			seen++
		}
		if asked == key && seen >= nth {
			return chosen
		}
		return pass
	})
	cmd := exec.CommandContext(in.t.Context(), executable(),
		"topics", "grow", "--partitions", strconv.Itoa(count), "--yes", "--config", in.configFile(throughProxy))
	cmd.Stderr = in.t.Output()
	require.NoError(in.t, cmd.Start())
	proxy.awaitFault()
	require.NoError(in.t, cmd.Process.Kill())
	require.Error(in.t, cmd.Wait())
}

// partitionCounts returns how many partitions the changelogs, the dead letters, the outbox and the events have.
func (in *installation) partitionCounts() (counts []int) {
	for _, name := range []string{"processor-changelog", "relay-changelog", "dead", "outbox", "events"} {
		topics, _ := in.admin.ListTopics(in.t.Context(), in.topic(name))
		counts = append(counts, len(topics[in.topic(name)].Partitions))
	}
	return counts
}

// addPartitionsByHand gives a topic so many partitions, and writes a record to the last.
func (in *installation) addPartitionsByHand(topic string, count int, r *kgo.Record) {
	in.t.Helper()
	added, err := in.admin.UpdatePartitions(in.t.Context(), count, in.topic(topic))
	require.NoError(in.t, errors.Join(err, added.Error()))
	eventually(in.t, "the new partition takes a record", func() bool {
		in.client.ForceMetadataRefresh()
		last := &kgo.Record{Topic: in.topic(topic), Partition: int32(count - 1), Key: r.Key, Value: r.Value}
		return in.client.ProduceSync(in.t.Context(), last).FirstErr() == nil
	})
}

// awaitGatewayCount waits until the gateway writes to so many partitions.
func (p *process) awaitGatewayCount(count int) {
	p.t.Helper()
	eventually(p.t, "the gateway uses the new count", func() bool {
		return len(matches(fmt.Sprintf(`(the gateway uses the new partitions).*"partitions":%d\b`, count), p.output("stderr"))) > 0
	})
}

// sendEnds sends the ends of the calls CA<from> to CA<to>, and adds their effects to want.
func (p *process) sendEnds(from, to int, want byCall) {
	p.t.Helper()
	for i := from; i <= to; i++ {
		callSID := fmt.Sprint("CA", i)
		p.sendNative(nativeEnd(callSID, 42))
		want[callSID] = []string{"call.ended completed 42"}
	}
}

func TestAStoppedInstallationGrowsAsItsPlanSays(t *testing.T) {
	billing := newEndpoint(t, false)
	in := newInstallation(t, billing.as("billing"))
	requireFails(t, "there is no installation under this name", in.growArguments(8)...)
	want := byCall{}
	p := in.run(everyRole)
	p.sendEnds(1, 20, want)
	p.awaitQuiet()
	p.stop()

	for count, code := range map[int]int{0: 2, 8192: 2, 2: 1, 6: 1} {
		assert.Equal(t, code, in.topicsGrow(count, "--yes").code, count)
	}
	shown := in.topicsGrow(8)
	assert.Equal(t, 2, shown.code)
	assert.Contains(t, shown.stderr, "nothing was changed; add --yes")
	assert.Contains(t, shown.stdout, "grows from 4 to 8 partitions")
	assert.Contains(t, shown.stdout, in.name+"-relay-4 to "+in.name+"-relay-7")
	type plan struct {
		State    string
		From, To int
		History  []int
	}
	var got plan
	require.NoError(t, json.Unmarshal([]byte(in.topicsGrow(8, "--json").stdout), &got))
	assert.Equal(t, plan{"planned", 4, 8, []int{4, 8}}, got)
	assert.Equal(t, []int{4, 4, 4, 4, 4}, in.partitionCounts())

	edited := in.configFile(setting{"kafka.partitions", "8"})
	requireFails(t, "or run `ringonce topics grow --partitions 8`", "audit", "--config", edited)
	grown := ringonce(t, "topics", "grow", "--partitions", "8", "--yes", "--json", "--config", edited)
	require.NoError(t, json.Unmarshal([]byte(grown.stdout), &got), "%+v", grown)
	assert.Equal(t, plan{"done", 4, 8, []int{4, 8}}, got)
	assert.NotContains(t, ringonce(t, "topics", "check", "--config", edited).stdout, "kafka.partitions")

	metaRecords := len(in.read("meta"))
	again := in.topicsGrow(8)
	assert.Zero(t, again.code)
	assert.Contains(t, again.stdout, "has 8 partitions already")
	assert.Len(t, in.read("meta"), metaRecords)

	p = p.restart()
	assert.Contains(t, p.output("stderr"), "kafka.partitions is 4, but this installation has grown to 8")
	p.sendEnds(1, 40, want)
	p.awaitQuiet()
	assert.Equal(t, want, billing.charged())
}

func TestTopicsGrowIsKilledAtEachStepAndFinishesWhenRunAgain(t *testing.T) {
	billing := newEndpoint(t, false)
	in := newInstallation(t, billing.as("billing"))
	p := in.run(everyRole)
	want := byCall{}
	p.sendEnds(1, 10, want)
	in.reconfigure(p, setting{"kafka.partitions", "8"})
	p.awaitStatus("Its next start would fail: kafka.partitions is 8")

	// The first request only validates.
	in.killGrowAt(8, kmsg.CreatePartitions, 3, swallowAnswer)
	awaitEqual(t, []int{8, 8, 4, 4, 4}, "the topics", in.partitionCounts)
	in.killGrowAt(8, kmsg.Produce, 1, swallow)
	awaitEqual(t, []int{8, 8, 8, 8, 8}, "the topics", in.partitionCounts)
	p.awaitStatus("FAULT in "+in.topic("events"), "`ringonce topics grow --partitions 8`")
	p.sendEnds(1, 20, want)

	in.killGrowAt(8, kmsg.Produce, 1, swallowAnswer)
	p.awaitStatus("The growth from 4 to 8 partitions is unfinished")
	requireFails(t, "the growth to 8 partitions is unfinished", in.growArguments(16)...)
	assert.Contains(t, in.topicsGrow(8).stdout, "This finishes the growth")
	in.killGrowAt(8, kmsg.Produce, 1, swallow)
	p.sendEnds(1, 30, want)
	assert.Len(t, in.ends("events"), partitions, "no writer uses the new partitions yet")

	in.grow(8)
	p.awaitGatewayCount(8)
	p.sendEnds(1, 60, want)
	p.awaitQuiet()
	assert.Equal(t, want, billing.charged())
	assert.Len(t, in.ends("events"), 8)
	assert.NotContains(t, p.do("status"), "partitions is")
	assert.Zero(t, p.metric("ringonce_config_stale"))
}

func TestAPauseThatIsSetDuringAGrowthHoldsOnTheNewPartitions(t *testing.T) {
	billing := newEndpoint(t, false)
	in := newInstallation(t, billing.as("billing"))
	p := in.run(everyRole)
	proxy, throughProxy := in.startProxy()
	// The command's first record is lost until the pause has been set on the four partitions that there are.
	proxy.every(kmsg.Produce, cut)
	growing := exec.CommandContext(t.Context(), executable(), "topics", "grow", "--partitions", "8", "--yes", "--config", in.configFile(throughProxy))
	growing.Stderr = t.Output()
	require.NoError(t, growing.Start())
	proxy.awaitFault()
	assert.Contains(t, p.do("destination", "pause", "billing", "--why", "their upgrade"), "paused on 4 partitions")
	proxy.heal()
	require.NoError(t, growing.Wait())
	p.awaitStatus("paused on 8 partitions by ops-a", "their upgrade")
}

func TestTopicsGrowRefusesDuringARewindEvenIfTheRoleIsStopped(t *testing.T) {
	in := newInstallation(t, newEndpoint(t, false).as("billing"))
	proxy, throughProxy := in.startProxy()
	processor, relay := in.run("processor", throughProxy), in.run("relay")
	in.endCalls(1, 20)
	relay.awaitQuiet()

	proxy.every(kmsg.Fetch, cut)
	eventually(t, "the rewind has started", func() bool {
		return relay.callAPI(operatorToken, http.MethodPost, "/v1/rewinds", `{"since":"start","id":"stuck"}`).status == http.StatusOK
	})
	requireFails(t, "a rewind is under way; wait", in.growArguments(8)...)
	processor.stop()
	requireFails(t, "a rewind is under way; start a processor", in.growArguments(8)...)
	assert.Equal(t, []int{4, 4, 4, 4, 4}, in.partitionCounts())
}

func TestTopicsGrowRefusesWhileAnOlderReleaseRuns(t *testing.T) {
	in := newInstallation(t)
	in.run("gateway")
	for _, role := range []string{"gateway", "processor", "relay"} {
		// This member joins as the first release's gateway does, and so does not say that it can grow.
		older, err := kgo.NewClient(kgo.SeedBrokers(in.brokers...), kgo.ClientID(in.name+"@http://127.0.0.1:1"),
			kgo.ConsumerGroup(in.name+"-"+role), kgo.ConsumeTopics(in.topic("meta")), kgo.DisableAutoCommit())
		require.NoError(t, err)
		t.Cleanup(older.Close)
		eventually(t, "the older member has joined", func() bool {
			id, _ := older.GroupMetadata()
			return id != ""
		})
		requireFails(t, `is running: the `+role+` at "http://127.0.0.1:1"; upgrade`, in.growArguments(8)...)
		older.Close()
	}
	assert.Equal(t, []int{4, 4, 4, 4, 4}, in.partitionCounts())
	in.grow(8)
}

func TestTopicsGrowRefusesIfAnEarlierGrowthIsForgotten(t *testing.T) {
	in := newInstallation(t)
	in.createTopics()
	in.addPartitionsByHand("processor-changelog", 8, record("some", "state"))
	requireFails(t, "it has lost the record of a growth", in.growArguments(24)...)
}

func TestTopicsGrowIsTheWayOutOfPartitionsThatWereAddedByHand(t *testing.T) {
	billing := newEndpoint(t, false)
	in := newInstallation(t, billing.as("billing"))
	in.createTopics()
	want := in.endCalls(1, 20)
	in.addPartitionsByHand("events", 10, record("CA1", nativeEnd("CA1", 42)))
	in.addPartitionsByHand("events", 11, record("stray", nativeEnd("stray", 42)))

	p := in.run(everyRole)
	assert.Equal(t, want, billing.awaitCharges(20))
	p.awaitStatus("it has 11 partitions and the installation uses 4", "`ringonce topics grow --partitions 12`")
	requireFails(t, "the next count that fits is 12", in.growArguments(8)...)
	assert.Contains(t, in.topicsGrow(12).stdout, "added by hand: 2.")

	in.grow(12)
	want["stray"] = []string{"call.ended completed 42"}
	p.awaitQuiet()
	assert.Equal(t, want, billing.charged())
	p.do("status")
}
