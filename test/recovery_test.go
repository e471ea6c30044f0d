package test

import (
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"
)

func (in *installation) lose(topics ...string) {
	in.t.Helper()
	for _, topic := range topics {
		_, err := in.admin.DeleteTopic(in.t.Context(), in.topic(topic))
		require.NoError(in.t, err)
	}
	for _, broker := range in.brokers {
		eventually(in.t, "each broker knows that they are gone", func() bool {
			client, err := kgo.NewClient(kgo.SeedBrokers(broker))
			require.NoError(in.t, err)
			defer client.Close()
			listed, err := kadm.NewClient(client).ListTopics(in.t.Context())
			return err == nil && !slices.ContainsFunc(topics, func(topic string) bool { return listed.Has(in.topic(topic)) })
		})
	}
	in.forgetTopics()
}

// topics runs a subcommand that must succeed.
func (in *installation) topics(args ...string) string {
	in.t.Helper()
	got := ringonce(in.t, slices.Concat([]string{"topics"}, args, []string{"--config", in.configFile()})...)
	require.Zero(in.t, got.code, "%+v", got)
	return got.stdout
}

func (in *installation) backUp() (file string) {
	in.t.Helper()
	file = filepath.Join(in.t.TempDir(), "backup")
	in.topics("backup", file)
	return file
}

func TestG8_AnInstallationWithAHistoryAndNoSecretRefusesToStart(t *testing.T) {
	t.Parallel()
	allButEvents := []string{"meta", "processor-changelog", "relay-changelog", "outbox", "dead"}
	for sign, c := range map[string]struct {
		roles string
		lost  []string
	}{
		"outbox has records":    {bothRoles, []string{"meta", "processor-changelog"}},
		"a processor has read":  {"processor", allButEvents},
		"a gateway has written": {"gateway", allButEvents},
	} {
		t.Run(sign, func(t *testing.T) {
			in := newInstallation(t)
			p := in.run(c.roles)
			if c.roles == "gateway" {
				p.sendNative(nativeEnd("CA1", 42))
			} else {
				in.endCalls(1, 1)
				in.settle()
			}
			p.stop()
			in.lose(c.lost...)
			for _, command := range [][]string{{"run"}, {"topics", "create"}, {"topics", "check"}} {
				got := ringonce(t, append(command, "--config", in.configFile())...)
				assert.Equal(t, 1, got.code)
				assert.Regexp(t, sign+`.*also gone: .*processor-changelog.*topics restore FILE`, got.stdout+got.stderr)
			}
			requireFails(t, "only a backup has its secret", "topics", "restore", "--config", in.configFile())
		})
	}
}

func TestAProducerMayWriteEventsBeforeTheFirstStart(t *testing.T) {
	in := newInstallation(t)
	settings := map[string]*string{"message.timestamp.type": new("LogAppendTime"), "max.message.bytes": new("8000000")}
	_, err := in.admin.CreateTopic(t.Context(), partitions, -1, settings, in.topic("events"))
	require.NoError(t, err)
	want := in.endCalls(1, 4)
	in.run("processor")
	assert.Equal(t, want, in.effects())
}

// The history has a call from before the backup, one with an approved correction from
// after it, and a dead letter on each side. Afterwards every event comes again.
func TestG8_EachLostTopicIsRestoredAndNoCallIsBilledTwice(t *testing.T) {
	t.Parallel()
	for _, c := range []struct {
		lost      []string
		hasBackup bool
	}{
		{[]string{"meta"}, true},
		{[]string{"dead"}, false},
		{[]string{"events"}, false},
		{[]string{"outbox"}, false},
		{[]string{"processor-changelog"}, false},
		{[]string{"relay-changelog"}, true},
		{[]string{"meta", "processor-changelog"}, true},
		{[]string{"outbox", "processor-changelog"}, true},
		{[]string{"meta", "events", "outbox", "dead", "processor-changelog", "relay-changelog"}, true},
	} {
		t.Run(strings.Join(c.lost, ","), func(t *testing.T) {
			plain, remembers := newEndpoint(t, false), newEndpoint(t, true)
			in := newInstallation(t, plain.as("plain"), remembers.as("remembers"))
			p := in.run(everyRole)
			p.send(completed("before", 0, 10))
			p.sendNative(`{"call_sid":"unread"}`)
			letter := p.awaitDeadLetters(1)[0]
			p.awaitQuiet()
			restore := []string{"restore"}
			if c.hasBackup {
				restore = append(restore, in.backUp())
			}
			p.send(completed("after", 0, 20), completed("after", 0, 25))
			p.awaitDeadLetters(2)
			p.do("dead", "approve", "--reason", "key_conflict", "--yes")
			plain.awaitCharges(3)
			p.awaitQuiet()
			p.stop()

			in.lose(c.lost...)
			requireFails(t, "topics restore", p.cmd.Args[1:]...)
			assert.Contains(t, in.topics(restore...), "Restored "+in.topic(c.lost[0]))
			assert.Contains(t, in.topics(restore...), "nothing was changed")
			p = p.restart()
			p.send(completed("before", 0, 10), completed("after", 0, 20), wholeCall("new")[3])
			p.sendNative(nativeEnd("unread", 5))
			p.send(wholeCall("new")[:3]...)
			in.requireBilledOnce(p, plain, remembers, slices.Contains(c.lost, "relay-changelog"))
			assert.Equal(t, "open", p.awaitDeadLetter(letter.ID, "open", 1).Status)
			if !slices.Contains(c.lost, "outbox") {
				wantUsage := usageFigures{Calls: 4, Seconds: 10 + 25 + 5 + 42, Minutes: 4, Corrections: 1}
				assert.Equal(t, wantUsage, p.usageSummary(allDays...).Total.usageFigures)
			}
			if len(c.lost) < 6 {
				assert.Empty(t, in.audit())
			}
		})
	}
}

func (in *installation) requireBilledOnce(p *process, plain, remembers *endpoint, relayIsInDoubt bool) {
	in.t.Helper()
	want := byCall{
		"before": {"call.ended completed 10"}, "after": {"call.ended completed 20", "call.corrected completed 25"},
		"unread": {"call.ended completed 5"}, "new": wholeCallEffects,
	}
	remembers.awaitCharges(8)
	confirmed := 0
	// A person looks each unknown outcome up at the destination, and each decision lets the call's next effect go.
	for {
		p.awaitQuiet()
		unknown := getJSON[struct{ Letters []apiDeadLetter }](p, "/v1/dead?reason=outcome_unknown").Letters
		if len(unknown) == 0 {
			break
		}
		for _, l := range unknown {
			require.Equal(in.t, "plain", l.Destination)
			require.Contains(in.t, l.Detail, "the relay's state was lost")
			if slices.ContainsFunc(plain.received(), func(a arrival) bool { return a.ID == l.EffectID }) {
				p.do("dead", "confirm", l.ID)
				confirmed++
			} else {
				p.do("dead", "approve", l.ID)
			}
		}
	}
	assert.Equal(in.t, relayIsInDoubt, confirmed > 0)
	assert.Equal(in.t, want, plain.charged())
	assert.Equal(in.t, want, remembers.charged())
}

func TestG11_ADeliveryThatWaitedInTheBackupMayHaveBeenMadeSince(t *testing.T) {
	plain := newEndpoint(t, false)
	plain.refuseAll(http.StatusTooManyRequests)
	in := newInstallation(t, plain.as("plain"))
	p := in.run(everyRole)
	want := in.endCalls(1, 1)
	plain.awaitRequests(2)
	backup := in.backUp()
	plain.acceptAll()
	p.awaitQuiet()
	in.lose("relay-changelog")
	requireFails(t, "stop every process", "topics", "restore", backup, "--config", in.configFile())
	p.kill()

	in.topics("restore", backup)
	assert.Equal(t, "outcome_unknown", p.restart().awaitDeadLetters(1)[0].Reason)
	assert.Equal(t, want, plain.charged())
}

func TestARestoreNamesADestinationThatIsNewerThanTheBackup(t *testing.T) {
	in := newInstallation(t, newEndpoint(t, false).as("first"))
	in.run("relay").stop()
	backup := in.backUp()
	in.settings = append(in.settings, newEndpoint(t, false).as("second"))
	in.run("relay").stop()
	in.lose("meta")
	assert.Contains(t, in.topics("restore", backup), "newer than the backup, and start from now: second.")
}

func TestADiskThatHasWorkedStartsANewInstallationOnlyOnPurpose(t *testing.T) {
	in := newInstallation(t)
	p := in.run("processor")
	in.endCalls(1, 1)
	in.settle()
	p.stop()
	in.lose("meta", "events", "outbox", "dead", "processor-changelog", "relay-changelog")
	requireFails(t, "Kafka has none of the topics", p.cmd.Args[1:]...)

	in.topics("create")
	p.restart()
	assert.Equal(t, in.endCalls(2, 2), in.effects())
}

func TestARestoreChangesNothingWithAFileOrATopicThatItCannotTrust(t *testing.T) {
	in := newInstallation(t)
	other := installationOn(t, in.brokers)
	other.createTopics()
	p := in.run("processor")
	want := in.endCalls(1, 8)
	in.settle()
	p.stop()
	backup := in.backUp()
	info, err := os.Stat(backup)
	require.NoError(t, err)
	assert.Equal(t, os.FileMode(0o600), info.Mode().Perm())
	whole := readFile(t, backup)

	in.lose("processor-changelog")
	requireFails(t, "no backup was written", "topics", "backup", backup, "--config", in.configFile())
	assert.Equal(t, whole, readFile(t, backup))
	for file, problem := range map[string]string{
		writeFile(t, whole[:len(whole)-3]): "damaged or cut short",
		writeFile(t, "{}"):                 "is not a file that `ringonce topics backup` wrote",
		other.backUp():                     "is a backup of the installation",
	} {
		requireFails(t, problem, "topics", "restore", file, "--config", in.configFile())
	}

	_, err = in.admin.CreateTopic(t.Context(), partitions, -1, nil, in.topic("processor-changelog"))
	require.NoError(t, err)
	in.produce(&kgo.Record{Topic: in.topic("processor-changelog"), Key: []byte("half"), Value: []byte("restored")})
	requireFails(t, "and has records", "topics", "restore", backup, "--config", in.configFile())
	in.lose("processor-changelog")
	_, err = in.admin.CreateTopic(t.Context(), partitions, -1, nil, in.topic("processor-changelog")) // with the wrong settings
	require.NoError(t, err)
	in.topics("restore", backup)
	p.restart()
	in.endCalls(1, 8)
	assert.Equal(t, want, in.effects())
}

func TestG8_AChangelogThatHasLostAllItsStateStopsItsPartition(t *testing.T) {
	in := newInstallation(t)
	p := in.run("processor")
	want := in.endCalls(1, 1)
	in.settle()
	p.stop()
	for _, r := range in.read("processor-changelog") {
		in.produce(&kgo.Record{Topic: r.Topic, Partition: r.Partition, Key: r.Key})
	}
	p = launch(t, "run", "--roles", "processor", "--config", in.configFile())
	p.awaitPartitions("stopped", 1)
	assert.Contains(t, p.logged("partition stopped")[0].Error, "has lost all its state")
	p.stop()

	in.lose("processor-changelog")
	in.topics("restore")
	p.restart()
	in.endCalls(1, 1)
	assert.Equal(t, want, in.effects())
}

func TestG11_AResendAfterARestoreRepeatsNothingThatTheRelayMayHaveForgotten(t *testing.T) {
	plain := newEndpoint(t, false)
	in := newInstallation(t)
	p := in.run("processor")
	want := in.endCalls(1, 3)
	in.settle()
	p.stop()
	in.settings = append(in.settings, plain.as("plain"))
	p = in.run(everyRole)
	resend := []string{"resend", "--destination", "plain", "--since", "start", "--yes"}
	p.do(resend...)
	plain.awaitCharges(3)
	p.awaitQuiet()
	p.stop()

	in.lose("relay-changelog")
	in.topics("restore")
	p = p.restart()
	p.awaitQuiet()
	p.do(resend...)
	p.awaitQuiet()
	assert.Equal(t, want, plain.charged())
}

func TestG11_EffectsThatAnEarlierRestoreLeftOutOfTheOutboxAreNotSentBlindly(t *testing.T) {
	plain := newEndpoint(t, false)
	in := newInstallation(t, plain.as("plain"))
	p := in.run(everyRole)
	want := in.endCalls(1, 1)
	plain.awaitCharges(1)
	p.awaitQuiet()
	p.stop()
	in.lose("outbox")
	in.topics("restore")

	in.lose("processor-changelog", "relay-changelog")
	in.topics("restore")
	p = p.restart()
	in.settle()
	assert.Equal(t, 1, p.awaitQuiet().DeadLetters["outcome_unknown"])
	assert.Equal(t, want, plain.charged())
}
