package test

import (
	"encoding/binary"
	"fmt"
	"net/http"
	"os"
	"os/exec"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kgo"
)

// grownCounts is the history of the installations in this file. Each call's path has three partitions, and
// the call begins under one of the counts.
var grownCounts = []int{4, 8, 24}

func callOfCount(kind string, count int) string {
	return idWithLongestPath(fmt.Sprint(kind, count, "-"))
}

func TestG9_RewindsApprovalsAndResendsWorkAcrossTwoGrowths(t *testing.T) {
	billing, crm := newEndpoint(t, false), newEndpoint(t, false)
	in := newInstallation(t, billing.as("billing"), setting{"calls.end_wait", "0s"})
	wrong := in.run(everyRole, pbx("id", "ring", "bye: call.ended"))
	want := byCall{}
	send := func(count, retry int) {
		for _, c := range []struct {
			kind, body string
			effects    []string
		}{
			{"right", `"id":%q,"event":"bye","ring":42,"talk":42`, []string{"call.ended 42"}},
			{"unmapped", `"id":%q,"event":"hangup","talk":42`, []string{"call.ended 42"}},
			{"nameless", `"uuid":%q,"event":"bye","talk":42`, []string{"call.ended 42"}},
			{"misread", `"id":%q,"event":"bye","ring":5,"talk":42`, []string{"call.ended 5", "call.corrected 42"}},
			{"reset", `"id":%q,"event":"drop","talk":42`, []string{"call.ended 42"}},
		} {
			callSID := callOfCount(c.kind, count)
			wrong.sendPBX(fmt.Sprintf("{"+c.body+`,"retry":%d}`, callSID, retry))
			want[callSID] = c.effects
		}
		in.settle()
	}
	send(grownCounts[0], 0)
	early := wrong.callAPI(operatorToken, http.MethodPost, "/v1/rewinds", `{"since":"0s","id":"early"}`)
	require.Equal(t, http.StatusOK, early.status, early.body)
	for _, count := range grownCounts[1:] {
		in.growUntilAdopted(count)
		wrong.awaitGatewayCount(count)
		send(count, 0)
	}
	for _, count := range grownCounts {
		send(count, 1)
	}
	assert.Equal(t, "done", getJSON[replay](wrong, "/v1/rewinds/early").State, "the partitions added since have no part in it")
	wrong.awaitQuiet()
	wrong.stop()

	right := pbx("[id, uuid]", "talk", "bye: call.ended, hangup: call.ended")
	p, other := in.run(everyRole, right), in.run("processor", right)
	eventually(t, "each processor runs half of the partitions", func() bool {
		return p.runningPartitions("processor") == 12 && other.runningPartitions("processor") == 12
	})
	// How many records are replayed depends on how far each event has had to travel.
	rewind := func() figures {
		got := in.dryThenReal(p, "rewind", "--to", "start")
		delete(got, "replayed")
		return got
	}
	assert.Equal(t, figures{"applied": 6, "conflict": 3, "ignored": 6, "letters_closed": 6}, rewind())
	p.awaitDeadLetters(3)
	p.do("dead", "approve", "--reason", "key_conflict", "--yes")
	p.awaitDeadLetters(0)
	assert.Equal(t, figures{"ignored": 6}, rewind())
	other.stop()
	p.stop()

	whole := pbx("[id, uuid]", "talk", "bye: call.ended, hangup: call.ended, drop: call.ended")
	assert.Len(t, in.audit(whole), len(grownCounts), "the calls that only the next mapping reads")
	in.resetOffsets("earliest")
	p = in.run(everyRole, whole)
	p.awaitQuiet()
	eventually(t, "the rewind has ended", func() bool { return !strings.Contains(p.do("status"), "A rewind has") })
	in.settle()
	assert.Empty(t, p.awaitQuiet().DeadLetters)
	assert.Equal(t, want, in.effects())
	assert.Equal(t, want, billing.charged())
	for _, count := range grownCounts {
		callSID := callOfCount("misread", count)
		assert.Equal(t, partitionAmong(count, callSID), in.outboxPartitionOf(callSID))
		sent := billing.received(callSID)
		assert.Equal(t, sent[0].ID, sent[1].Data.Corrects)
	}
	p.stop()

	const effects = 18
	p = in.run(everyRole, whole, crm.as("crm"))
	assert.Equal(t, figures{"never_sent": effects}, in.dryThenReal(p, "resend", "--since", "start", "--destination", "crm"))
	assert.Equal(t, figures{"may_have_it": effects}, p.figuresOf("resend", "--since", "start", "--destination", "billing", "--yes"))
	p.awaitQuiet()
	assert.Equal(t, want, crm.charged())
	assert.Len(t, billing.received(), effects)
	assert.Empty(t, in.audit(whole, crm.as("crm")))
}

// endOn returns a call's end, on the call's partition among so many.
func endOn(count int, callSID string, seconds int) *kgo.Record {
	return withCount(count, record(callSID, nativeEnd(callSID, seconds)))
}

func TestTheAuditFindsFaultsOnEachPartitionOfAPathAndNoOthers(t *testing.T) {
	in := newInstallation(t, setting{"calls.end_wait", "0s"})
	p := in.run("processor")
	kinds := []string{"contested", "doubled"}
	for i, count := range grownCounts {
		if i > 0 {
			in.growUntilAdopted(count)
		}
		for _, kind := range kinds {
			in.produce(endOn(count, callOfCount(kind, count), 42))
		}
		in.settle()
	}
	for _, began := range grownCounts {
		for _, producers := range grownCounts {
			in.produce(endOn(producers, callOfCount("doubled", began), 42))
		}
	}
	in.settle()
	p.stop()
	clean := ringonce(t, "audit", "--config", in.configFile())
	require.Zero(t, clean.code, "%+v", clean)
	assert.Contains(t, clean.stdout, " 15  events", "each counts once, however far it went")

	var want []string
	outbox := in.read("outbox")
	for i, count := range grownCounts {
		contested, doubled, lost := callOfCount("contested", count), callOfCount("doubled", count), callOfCount("lost", count)
		lostOnTheWay := endOn(count, callOfCount("passed", count), 42)
		in.produce(endOn(count, contested, 95), endOn(count, lost, 42), lostOnTheWay)
		in.markAsForwarded(lostOnTheWay)
		for _, fx := range outbox {
			if string(fx.Key) == doubled {
				elsewhere := partitionAmong(grownCounts[(i+1)%len(grownCounts)], string(fx.Key))
				in.produce(&kgo.Record{Topic: fx.Topic, Partition: elsewhere, Key: fx.Key, Value: fx.Value})
			}
		}
		want = append(want,
			"different effect "+contested+" call.ended",
			"repeated effect "+doubled+" call.ended",
			"missing effect "+lost+" call.ended",
			"missing effect "+string(lostOnTheWay.Key)+" call.ended",
		)
	}
	in.skipEvents()
	assert.ElementsMatch(t, want, in.audit())
}

func TestTheAuditFailsIfThePartitionsGrowWhileItReads(t *testing.T) {
	in := newInstallation(t)
	in.createTopics()
	// The audit waits for this transaction, and has its database by then.
	producer := in.leaveOpen("slow", record("CA1", nativeEnd("CA1", 42)))
	scratch := t.TempDir()
	var stderr strings.Builder
	audit := exec.CommandContext(t.Context(), executable(), "audit", "--scratch", scratch, "--config", in.configFile())
	audit.Stderr = &stderr
	require.NoError(t, audit.Start())
	eventually(t, "the audit has begun", func() bool {
		files, err := os.ReadDir(scratch)
		return err == nil && len(files) > 0
	})
	in.grow(8)
	require.NoError(t, producer.EndTransaction(t.Context(), kgo.TryCommit))

	require.EqualError(t, audit.Wait(), "exit status 1")
	assert.Contains(t, stderr.String(), "the partitions have grown during the check")
	assert.Empty(t, in.audit())
}

// markAsForwarded writes to the processor's changelog the mark that says that a record has been forwarded.
func (in *installation) markAsForwarded(r *kgo.Record) {
	const version, forwarded, hasTime, noIgnoredKey = 1, 3, 1, 0
	mark := binary.AppendVarint([]byte{version, forwarded, hasTime}, time.Now().UnixMicro())
	in.produce(&kgo.Record{
		Topic:     in.topic("processor-changelog"),
		Partition: r.Partition,
		Key:       binary.BigEndian.AppendUint64([]byte("m"), uint64(r.Offset)),
		Value:     append(mark, noIgnoredKey),
	})
}
