package test

import (
	"errors"
	"net/http"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// awaitAlarm demands the text in an alert, the log and the status, and a fault in the metric.
func (p *process) awaitAlarm(chat *endpoint, text string) {
	p.t.Helper()
	eventually(p.t, "the alarm is raised: "+text, func() bool {
		alerted := false
		for _, got := range chat.received() {
			alerted = alerted || strings.Contains(string(got.body), text)
		}
		return alerted && p.metric("ringonce_topic_faults") > 0 && strings.Contains(p.output("stderr"), text)
	})
	// The status asks Kafka for itself, and may ask a broker that does not know of the change yet.
	var got result
	eventually(p.t, "the status says "+text, func() bool {
		got = p.command("status")
		return strings.Contains(got.stdout, text)
	})
	assert.Equal(p.t, 1, got.code)
}

func TestATopicThatIsChangedUnderARunningProcessRaisesAnAlarmAndWorkGoesOn(t *testing.T) {
	chat, billing := newEndpoint(t, false), newEndpoint(t, true)
	in := newInstallation(t, chat.asAlerts(), billing.as("billing"))
	p := in.run(everyRole)
	in.setTopic("relay-changelog", "cleanup.policy", "delete")
	p.awaitAlarm(chat, "--add-config cleanup.policy=compact")
	in.setTopic("relay-changelog", "cleanup.policy", "compact")
	eventually(t, "the alarm is over", func() bool { return p.metric("ringonce_topic_faults") == 0 })
	other := in.run(everyRole)

	grown, err := in.admin.CreatePartitions(t.Context(), 2, in.topic("events"), in.topic("outbox"))
	require.NoError(t, errors.Join(err, grown.Error()))
	other.stop() // so there is a rebalance
	p.awaitAlarm(chat, "it has 6 partitions and the installation uses 4")
	p.send(wholeCall("CA1")...)
	assert.Equal(t, byCall{"CA1": wholeCallEffects}, billing.awaitCharges(4))
}

func TestATopicThatIsReplacedUnderARunningProcessStopsIt(t *testing.T) {
	t.Parallel()
	for _, topic := range []string{"events", "outbox", "processor-changelog"} {
		t.Run(topic, func(t *testing.T) {
			chat := newEndpoint(t, false)
			in := newInstallation(t, chat.asAlerts())
			p := in.run("processor")
			in.endCalls(1, 8)
			in.produce(record("CA1", "garbage"))
			chat.awaitRequests(1) // so all of the process has started
			in.settle()
			_, err := in.admin.DeleteTopic(t.Context(), in.topic(topic))
			require.NoError(t, err)
			eventually(t, "someone has created it again", func() bool {
				_, err := in.admin.CreateTopic(t.Context(), partitions, 1, nil, in.topic(topic))
				return err == nil
			})

			p.awaitPartitions("stopped", partitions)
			assert.Contains(t, p.logged("partition stopped")[0].Error, "deleted and created again; start a new installation")
			status, _ := p.get("/readyz")
			assert.Equal(t, http.StatusServiceUnavailable, status)
			p.awaitAlarm(chat, "it was deleted, and with any other topic in its place")
			p.awaitMetric(8, "ringonce_effects_total")
		})
	}
}

func TestG8_AChangelogThatHasLostItsStartIsNotRestoredFrom(t *testing.T) {
	in := newInstallation(t)
	p := in.run("processor")
	want := in.endCalls(1, 1)
	in.settle()
	p.stop()
	in.setTopic("processor-changelog", "cleanup.policy", "delete")
	in.deleteUpTo("processor-changelog", partitionOf("CA1"), 3)
	in.setTopic("processor-changelog", "cleanup.policy", "compact")
	eventually(t, "the check passes", func() bool { return ringonce(t, "topics", "check", "--config", in.configFile()).code == 0 })

	in.endCalls(1, 1)
	empty := launch(t, "run", "--roles", "processor", "--config", in.configFile())
	empty.awaitPartitions("stopped", 1)
	empty.stop()
	assert.Contains(t, empty.logged("partition stopped")[0].Error, "the first 3 offsets of "+in.topic("processor-changelog")+" were deleted")
	p.restart()
	assert.Equal(t, want, in.effects(), "a disk that has them can go on")
}

func TestG10_RecordsThatAgeOutBeforeTheyAreReadAreADeadLetter(t *testing.T) {
	chat, billing := newEndpoint(t, false), newEndpoint(t, true)
	in := newInstallation(t, chat.asAlerts(), billing.as("billing"))
	in.run("processor").stop() // with nothing handled yet
	in.produce(record("CA1", "lost"), record("CA1", "lost"), record("CA1", nativeEnd("CA1", 42)))
	in.deleteUpTo("events", partitionOf("CA1"), 2)

	p := in.run("processor")
	assert.Equal(t, byCall{"CA1": {"call.ended completed 42"}}, in.effects())
	p.awaitMetric(2, "ringonce_lost_offsets_total")
	in.deleteUpTo("outbox", partitionOf("CA1"), in.ends("outbox")[partitionOf("CA1")])
	in.run("relay")
	letters := p.awaitDeadLetters(2)
	assert.Contains(t, letters[0].Detail, "offsets 0 to 1 of partition")
	assert.Contains(t, letters[0].Detail, "raise kafka.events_retention")
	assert.Contains(t, letters[1].Detail, "raise kafka.outbox_retention")
	var alerts []alert
	eventually(t, "an alert tells of a dead letter", func() bool {
		alerts, _ = alertsIn(t, chat.received(), "dead_letters") // An alert about the missing relay may come first.
		return len(alerts) > 0
	})
	assert.Contains(t, alerts[0].Text, "aged_out")

	assert.Contains(t, p.command("dead", "approve", letters[0].ID).stdout, "nothing to redrive")
	p.do("dead", "discard", "--reason", "aged_out", "--yes")
	assert.Empty(t, p.awaitQuiet().DeadLetters)
	assert.Contains(t, p.do("rewind", "--to", "start", "--dry-run"), "Kafka has deleted those before")
}
