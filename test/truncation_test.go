package test

import (
	"net/http"
	"os/exec"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"
)

var onePartition = setting{"kafka.partitions", "1"}

// elect gives a topic's first partition a new leader epoch.
func elect(t *testing.T, broker *kfake.Cluster, topic string) {
	t.Helper()
	require.NoError(t, broker.MoveTopicPartition(topic, 0, 0))
}

// electUncleanly is elect, after which the leader says that the first epoch ends at an offset. The embedded
// broker can't lose records, but a reader sees no difference: the log goes on beyond the reader's offset.
func electUncleanly(t *testing.T, broker *kfake.Cluster, topic string, end int64) {
	t.Helper()
	broker.ControlKey(int16(kmsg.OffsetForLeaderEpoch), func(generic kmsg.Request) (kmsg.Response, error, bool) {
		broker.KeepControl()
		request := generic.(*kmsg.OffsetForLeaderEpochRequest)
		if request.Topics[0].Topic != topic || request.Topics[0].Partitions[0].LeaderEpoch != 0 {
			return nil, nil, false
		}
		response := request.ResponseKind().(*kmsg.OffsetForLeaderEpochResponse)
		response.Topics = []kmsg.OffsetForLeaderEpochResponseTopic{{
			Topic: topic, Partitions: []kmsg.OffsetForLeaderEpochResponseTopicPartition{{EndOffset: end}},
		}}
		return response, nil, true
	})
	elect(t, broker, topic)
}

// endOnOne ends calls in an installation that has one partition.
func (in *installation) endOnOne(callSIDs ...string) {
	in.t.Helper()
	for _, callSID := range callSIDs {
		in.produce(&kgo.Record{Key: []byte(callSID), Value: []byte(nativeEnd(callSID, 42))})
	}
}

// requireStopsFor waits until a role's one partition has stopped with an error, and ends the process.
func (p *process) requireStopsFor(role, cause string) {
	p.t.Helper()
	eventually(p.t, "the partition has stopped", func() bool { return p.partitionsIn(role, "stopped") == 1 })
	status, _ := p.get("/readyz")
	assert.Equal(p.t, http.StatusServiceUnavailable, status)
	p.stop()
	assert.Contains(p.t, p.logged("partition stopped")[0].Error, cause)
}

// readStall stalls the reads of a topic at offset 1, after they have got the record before it.
type readStall struct {
	isReached, isOver atomic.Bool
}

func (in *installation) stallReads(broker *kfake.Cluster, topic string) *readStall {
	stall := &readStall{}
	id := broker.TopicInfo(in.topic(topic)).TopicID
	broker.ControlKey(int16(kmsg.Fetch), func(generic kmsg.Request) (kmsg.Response, error, bool) {
		broker.KeepControl()
		request := generic.(*kmsg.FetchRequest)
		if len(request.Topics) != 1 || request.Topics[0].TopicID != id || stall.isOver.Load() {
			return nil, nil, false
		}
		wanted := &request.Topics[0].Partitions[0]
		wanted.PartitionMaxBytes = 1 // The answer has only one batch.
		if wanted.FetchOffset != 1 {
			return nil, nil, false
		}
		stall.isReached.Store(true)
		response := request.ResponseKind().(*kmsg.FetchResponse)
		response.ErrorCode = kerr.NotLeaderForPartition.Code
		return response, nil, true
	})
	return stall
}

func TestG8_AnInputThatIsTruncatedStopsItsPartitionAlsoAfterARestart(t *testing.T) {
	in, broker := newFaultyInstallation(t, onePartition)
	p := in.run("processor")
	in.endOnOne("CA1", "CA2")
	in.settle()
	electUncleanly(t, broker, in.topic("events"), 1)
	in.endOnOne("CA3")

	const lost = "was read up to offset 2, and has lost those records from offset 1 on"
	p.requireStopsFor("processor", lost)
	launch(t, "run", "--roles", "processor", "--config", in.configFile()).requireStopsFor("processor", lost)
	assert.Len(t, in.read("outbox"), 2)

	require.NoError(t, broker.DeleteTopic(in.topic("events")))
	in.forgetTopics()
	require.Zero(t, ringonce(t, "topics", "restore", "--config", in.configFile()).code)
	in.run("processor")
	in.endOnOne("CA1", "CA2", "CA3")
	assert.Len(t, in.outbox(), 3)
}

func TestG8_ACleanElectionStopsNothing(t *testing.T) {
	in, broker := newFaultyInstallation(t, onePartition)
	p := in.run("processor")
	in.endOnOne("CA1")
	in.settle()
	elect(t, broker, in.topic("events"))
	in.endOnOne("CA2")
	in.settle()
	p.stop()
	assert.Empty(t, p.logged("partition starts over"))
	elect(t, broker, in.topic("events"))
	in.endOnOne("CA3")
	p.restart()
	assert.Len(t, in.outbox(), 3)
}

func TestG8_AStandbyDropsWhatATruncatedChangelogHasLost(t *testing.T) {
	in, broker := newFaultyInstallation(t, onePartition, setting{"kafka.standby_replicas", "1"})
	owner := in.run("processor")
	standby := in.run("processor")
	in.endOnOne("CA1")
	eventually(t, "the standby has copied records", func() bool { return standby.metric("ringonce_restored_records_total") > 0 })
	electUncleanly(t, broker, in.topic("processor-changelog"), 1)
	in.endOnOne("CA2")
	eventually(t, "the standby has deleted its local state", func() bool {
		return len(standby.logged("the local state is restored from the start")) > 0
	})
	assert.Contains(t, standby.output("stderr"), "it has records that the changelog has lost")

	owner.stop()
	in.endOnOne("CA1", "CA2", "CA3")
	assert.Len(t, in.outbox(), 3)
}

func TestG11_ARelayWhoseOutboxIsTruncatedStopsAlsoAfterARestart(t *testing.T) {
	billing := newEndpoint(t, false)
	in, broker := newFaultyInstallation(t, onePartition, billing.as("billing"))
	in.run("processor")
	relay := in.run("relay")
	in.endOnOne("CA1")
	relay.awaitDelivered("CA1", "billing")
	electUncleanly(t, broker, in.topic("outbox"), 0)
	in.endOnOne("CA2")
	in.settle()

	const lost = "has lost those records from offset 0 on"
	relay.requireStopsFor("relay", lost)
	launch(t, "run", "--roles", "relay", "--config", in.configFile()).requireStopsFor("relay", lost)
	assert.Empty(t, billing.received("CA2"))
}

func TestG9_ATruncationUnderARewindStopsItsPartition(t *testing.T) {
	in, broker := newFaultyInstallation(t, onePartition)
	p := in.run("processor")
	in.endOnOne("CA1", "CA2")
	in.settle()
	stall := in.stallReads(broker, "events")
	require.Equal(t, http.StatusOK, p.callAPI(operatorToken, http.MethodPost, "/v1/rewinds", `{"since":"start","id":"r"}`).status)
	eventually(t, "the rewind is half done", stall.isReached.Load)
	electUncleanly(t, broker, in.topic("events"), 0)
	p.requireStopsFor("processor", "has lost those records from offset 0 on")
}

func TestACommandFailsIfALogIsTruncatedUnderIt(t *testing.T) {
	in, broker := newFaultyInstallation(t, onePartition)
	p := in.run("processor")
	in.endOnOne("CA1", "CA2")
	in.settle()
	p.stop()
	stall := in.stallReads(broker, "events")
	var stderr strings.Builder
	audit := exec.CommandContext(t.Context(), executable(), "audit", "--config", in.configFile())
	audit.Stderr = &stderr
	require.NoError(t, audit.Start())
	eventually(t, "the audit has read a record", stall.isReached.Load)
	electUncleanly(t, broker, in.topic("events"), 0)

	require.Error(t, audit.Wait())
	assert.Contains(t, stderr.String(), "the log was truncated")
}

func TestG14_UsageSaysWhatItMayLackAfterTheOutboxWasTruncatedUnderItsReader(t *testing.T) {
	in, broker := newFaultyInstallation(t, onePartition)
	in.createTopics()
	for range 2 { // No ledger has read these records.
		in.produce(&kgo.Record{Topic: in.topic("outbox"), Value: []byte("{}")})
	}
	stall := in.stallReads(broker, "outbox")
	p := in.run("processor")
	eventually(t, "the ledger has read a record", stall.isReached.Load)
	electUncleanly(t, broker, in.topic("outbox"), 0)
	eventually(t, "the reader has noticed", func() bool {
		return len(p.logged("usage is not up to date, because the outbox can't be read")) > 0
	})
	stall.isOver.Store(true)

	in.endOnOne("CA1")
	in.settle()
	assert.Equal(t, usageOf42Seconds(1), p.totalThatAddsUp(allDays...).usageFigures)
	assert.NotZero(t, p.wholeSince())
}
