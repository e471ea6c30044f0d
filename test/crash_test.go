package test

import (
	"errors"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"
)

// crashScene is a processor behind a proxy, with a call half done: part on its
// disk, part only in the changelog, and its end held. The answer, when it is
// sent, releases that end in the same transaction.
type crashScene struct {
	*installation
	proxy              *proxy
	gateway, processor *process
}

func newCrashScene(t *testing.T) *crashScene {
	t.Helper()
	s := &crashScene{installation: newInstallation(t)}
	var throughProxy setting
	s.proxy, throughProxy = s.startProxy()
	s.gateway, s.processor = s.run("gateway"), s.run("processor", throughProxy)
	call := wholeCall("CA1")
	s.gateway.send(call[0], call[3])
	s.settle()
	s.processor.stop()
	s.processor = s.processor.restart()
	s.gateway.send(call[1])
	require.Equal(t, byCall{"CA1": wholeCallEffects[:2]}, s.effects())
	return s
}

func (s *crashScene) sendAnswer() { s.gateway.send(wholeCall("CA1")[2]) }

// requireWhole sends the whole call again, and demands each effect once.
func (s *crashScene) requireWhole() {
	s.t.Helper()
	require.Equal(s.t, byCall{"CA1": wholeCallEffects}, s.effects(), "before any repeat")
	s.gateway.send(wholeCall("CA1")...)
	require.Equal(s.t, byCall{"CA1": wholeCallEffects}, s.effects())
	require.Empty(s.t, s.deadLetters())
}

func TestG7_G8_KillNineAtEachStepOfACommit(t *testing.T) {
	t.Parallel()
	steps := []struct {
		name    string
		request kmsg.Key
		action  action
		// firstVerdict is the first that the next owner gives: it shows whether the batch had committed.
		firstVerdict string
	}{
		{"before the offset is added", kmsg.TxnOffsetCommit, swallow, "applied"},
		{"before the commit", kmsg.EndTxn, swallow, "applied"},
		{"between the commit and the Pebble write", kmsg.EndTxn, swallowAnswer, "duplicate"},
		{"after the Pebble write", kmsg.EndTxn, pass, "duplicate"},
	}
	for _, step := range steps {
		for _, disk := range []string{"kept", "deleted"} {
			t.Run(step.name+", disk "+disk, func(t *testing.T) {
				s := newCrashScene(t)
				s.proxy.next(step.request, step.action)
				s.sendAnswer()
				if step.action == pass {
					s.processor.awaitVerdicts(2)
				} else {
					s.proxy.awaitFault()
					assert.Len(t, s.processor.awaitVerdicts(1), 1, "a verdict is logged only once it has committed")
				}
				s.processor.kill()
				if disk == "deleted" {
					require.NoError(t, os.RemoveAll(s.processor.dataDir()))
				}
				s.processor = s.processor.restart()
				s.requireWhole()
				assert.Equal(t, step.firstVerdict, s.processor.awaitVerdicts(4)[0].Verdict)
			})
		}
	}
}

func TestG7_ACommitWhoseAnswerIsLostOnce(t *testing.T) {
	s := newCrashScene(t)
	s.proxy.next(kmsg.EndTxn, cutAnswer)
	s.sendAnswer()
	s.proxy.awaitFault()
	s.requireWhole()
}

func TestG7_ABatchWhoseAnswerIsLostIsWrittenOnceInTheSameTransaction(t *testing.T) {
	in := newInstallation(t)
	proxy, throughProxy := in.startProxy()
	p := in.run("processor", throughProxy)
	want := in.endCalls(1, 1)
	in.settle()
	proxy.next(kmsg.Produce, cutAnswer)
	in.produce(record("CA1", nativeEnd("CA1", 42)), record("CA2", nativeEnd("CA2", 42)))
	proxy.awaitFault()
	want["CA2"] = want["CA1"]
	assert.Equal(t, want, in.effects())
	assert.Equal(t, usageOf42Seconds(2), p.totalThatAddsUp(allDays...).usageFigures)
	assert.Empty(t, p.logged("partition starts over"))
}

func TestG7_ACommitWhoseOutcomeIsNeverLearnt(t *testing.T) {
	t.Parallel()
	for name, f := range map[string]action{"it happened": cutAnswer, "it did not": cut} {
		t.Run(name, func(t *testing.T) {
			s := newCrashScene(t)
			s.proxy.every(kmsg.EndTxn, f)
			s.sendAnswer()
			eventually(t, "the owner gives up on its commit", func() bool { return s.processor.metric("ringonce_aborts_total") > 0 })
			s.proxy.heal()
			s.requireWhole()
		})
	}
}

func TestG7_AFormerOwnerThatWakesWithATimerDueIsFenced(t *testing.T) {
	in := newInstallation(t, setting{"calls.reorder_wait", "4s"})
	proxy, throughProxy := in.startProxy()
	gateway, former := in.run("gateway"), in.run("processor", throughProxy)
	gateway.send(completed("CA1", 3, 42))
	require.Equal(t, []string{"held"}, verdictsOf(former.awaitVerdicts(1)))
	// Without its heartbeats' answers it wakes still believing that it owns the partition.
	proxy.every(kmsg.Heartbeat, swallow)
	former.signal(syscall.SIGSTOP)

	successor := in.run("processor")
	in.awaitEffects("CA1", 1)
	successor.awaitMetric(1, "ringonce_effects_total")

	former.signal(syscall.SIGCONT)
	eventually(t, "the former owner has tried to commit", func() bool {
		return former.metric("ringonce_aborts_total")+former.metric("ringonce_effects_total") > 0
	})
	assert.Zero(t, former.metric("ringonce_effects_total"))
	proxy.heal()
	gateway.send(completed("CA1", 3, 42))
	assert.Equal(t, byCall{"CA1": {"call.ended completed 42"}}, in.effects())
}

func TestG8_ARestartRestoresOnlyWhatItsDiskLacks(t *testing.T) {
	in := newInstallation(t)
	p := in.run(bothRoles)
	want := byCall{}
	sendCalls := func() {
		for i := range 10 {
			p.send(wholeCall(fmt.Sprint("CA", i))...)
			want[fmt.Sprint("CA", i)] = wholeCallEffects
		}
		require.Equal(t, want, in.effects())
		p.stop()
	}
	sendCalls()

	p = p.restart()
	assert.Zero(t, p.metric("ringonce_restored_records_total"))
	p.awaitMetric(partitions, "ringonce_restores_total")
	sendCalls()

	damageFiles(t, p.dataDir(), "MANIFEST-*")
	p = p.restart()
	assert.Positive(t, p.metric("ringonce_restored_records_total"))
	p.awaitMetric(40, "ringonce_window_receipts")
	sendCalls()
}

func damageFiles(t *testing.T, dataDir, pattern string) {
	t.Helper()
	paths, err := filepath.Glob(filepath.Join(dataDir, "processor", pattern))
	require.NoError(t, err)
	require.NotEmpty(t, paths)
	for _, path := range paths {
		require.NoError(t, os.WriteFile(path, []byte("not what Pebble wrote"), 0o600))
	}
}

func TestG8_ADiskFromAnotherInstallationIsNotBelieved(t *testing.T) {
	in := newInstallation(t)
	p := in.run(bothRoles)
	p.send(completed("CA1", 0, 42))
	in.settle()
	p.stop()

	other := installationOn(t, in.brokers)
	q := other.run(bothRoles, setting{"data_dir", p.dataDir()})
	q.send(completed("CA1", 0, 42))
	assert.Equal(t, byCall{"CA1": {"call.ended completed 42"}}, other.effects())
	eventually(t, "only the new receipt is counted", func() bool { return q.metric("ringonce_window_receipts") == 1 })
}

func TestStateOfAnUnknownVersionStopsOnlyItsPartition(t *testing.T) {
	in := newInstallation(t)
	in.createTopics()
	future := &kgo.Record{Topic: in.topic("processor-changelog"), Partition: partitionOf("CA1"), Key: []byte("w"), Value: []byte{99}}
	in.produce(future, future)
	require.NotEqual(t, partitionOf("CA1"), partitionOf("CA5"))

	p := launch(t, "run", "--config", in.configFile())
	p.awaitPartitions("stopped", 1)
	p.awaitPartitions("running", partitions-1)
	require.Len(t, p.logged("partition stopped"), 1) // The line is logged before the state changes.
	assert.Contains(t, p.logged("partition stopped")[0].Error, "format version 99")
	status, body := p.get("/readyz")
	assert.Equal(t, http.StatusServiceUnavailable, status)
	assert.Contains(t, body, "has stopped")
	in.produce(record("CA1", nativeEnd("CA1", 1)), record("CA5", nativeEnd("CA5", 2)))
	assert.Equal(t, "CA5", p.awaitVerdicts(1)[0].CallSID)
}

func TestG8_AProcessWhoseDiskVanishesExitsInsteadOfHanging(t *testing.T) {
	in := newInstallation(t)
	p := in.run(bothRoles)
	p.send(wholeCall("CA1")...)
	in.settle()
	require.NoError(t, os.RemoveAll(p.dataDir()))
	p.signal(syscall.SIGTERM) // which makes Pebble write
	eventually(t, "it says why it exits", func() bool { return strings.Contains(p.output("stderr"), "make sure that its disk works") })
	<-p.exited
	assert.Equal(t, 1, p.cmd.ProcessState.ExitCode())

	p.restart().send(wholeCall("CA1")...)
	assert.Equal(t, byCall{"CA1": wholeCallEffects}, in.effects())
}

func TestAPartitionThatKeepsFailingMakesItsProcessUnready(t *testing.T) {
	s := newCrashScene(t)
	limit := func(bytes string) {
		altered, err := s.admin.AlterTopicConfigs(t.Context(), []kadm.AlterConfig{{Name: "max.message.bytes", Value: &bytes}}, s.topic("outbox"))
		require.NoError(t, errors.Join(err, altered[0].Err))
	}
	limit("100")
	eventually(t, "the limit is in force", func() bool { return ringonce(t, "topics", "check", "--config", s.configFile()).code == 1 })
	s.sendAnswer()
	eventually(t, "the process is unready", func() bool {
		_, body := s.processor.get("/readyz")
		return strings.Contains(body, "keeps starting over")
	})
	limit("10000000")
	s.processor.awaitReady()
	s.requireWhole()
}
