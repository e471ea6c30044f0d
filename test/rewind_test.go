package test

import (
	"encoding/json"
	"fmt"
	"maps"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"
)

// figures leaves out the outcomes that no record had.
type figures map[string]int

type replay struct {
	ID, State string
	Figures   figures
}

func (p *process) figuresOf(args ...string) figures {
	p.t.Helper()
	var got replay
	require.NoError(p.t, json.Unmarshal([]byte(p.do(append(args, "--json")...)), &got))
	maps.DeleteFunc(got.Figures, func(_ string, count int) bool { return count == 0 })
	return got.Figures
}

// dryThenReal demands that the dry run writes nothing, and that both give the same figures.
func (in *installation) dryThenReal(p *process, args ...string) figures {
	in.t.Helper()
	counts := func() []int {
		p.awaitQuiet()
		return []int{len(in.read("events")), len(in.read("outbox")), len(in.read("dead"))}
	}
	before := counts()
	dry := p.figuresOf(append(args, "--dry-run")...)
	require.Equal(in.t, before, counts())
	require.Equal(in.t, dry, p.figuresOf(append(args, "--yes")...))
	return dry
}

func pbx(callSID, duration, types string) setting {
	return setting{"sources.pbx", "{provider: json, secrets: [" + pbxKey + "], signature: {kind: bearer}, reorder_wait: 0s, " +
		"paths: {type: event, call_sid: " + callSID + "}, fields: {duration_seconds: " + duration + "}, types: {" + types + "}}"}
}

const pbxKey = "the-key-of-the-pbx"

func (p *process) sendPBX(bodies ...string) {
	p.t.Helper()
	for _, body := range bodies {
		p.accept("pbx", body, http.Header{"Authorization": {"Bearer " + pbxKey}})
	}
}

func TestG9_AMappingThatWasWrongIsPutRightWhileTheGroupRuns(t *testing.T) {
	billing := newEndpoint(t, false)
	in := newInstallation(t, billing.as("billing"), setting{"calls.end_wait", "0s"})
	wrong := in.run(everyRole, pbx("id", "ring", "up: call.answered, bye: call.ended"))
	want, bodies := byCall{}, 0
	for i := range 6 {
		for _, c := range []struct {
			callSID, body string
			effects       []string
		}{
			{"right", `"id":%q,"event":"bye","ring":42,"talk":42`, []string{"call.ended 42"}},
			{"unmapped", `"id":%q,"event":"hangup","talk":42`, []string{"call.ended 42"}},
			{"nameless", `"uuid":%q,"event":"bye","talk":42`, []string{"call.ended 42"}},
			{"misread", `"id":%q,"event":"bye","ring":5,"talk":42`, []string{"call.ended 5", "call.corrected 42"}},
			{"unread", `"id":%q,"event":"bye","talk":42`, []string{"call.ended", "call.corrected 42"}},
			{"noise", `"id":%q,"event":"ping"`, nil},
		} {
			callSID := fmt.Sprint(c.callSID, i)
			for retry := range 2 { // so the copies of one that names no call are on any partition
				wrong.sendPBX(fmt.Sprintf("{"+c.body+`,"retry":%d}`, callSID, retry))
				bodies++
			}
			if c.effects != nil {
				want[callSID] = c.effects
			}
		}
	}
	wrong.awaitDeadLetters(12)
	in.settle() // The last bodies give no dead letter, and the wrong mapping must read them too.
	wrong.stop()

	right := pbx("[id, uuid]", "talk", "up: call.answered, bye: call.ended, hangup: call.ended")
	p, other := in.run(everyRole, right), in.run("processor", right)
	awaitShared(t, "processor", p, other)
	preview := p.command("rewind", "--to", "1h")
	assert.Equal(t, 2, preview.code)
	assert.Contains(t, preview.stdout, "12  newly applied")
	assert.Contains(t, preview.stderr, "nothing was changed; add --yes")

	assert.Equal(t, figures{"applied": 12, "conflict": 12, "ignored": 12, "replayed": bodies - 36, "letters_closed": 12}, in.dryThenReal(p, "rewind", "--to", "1h"))
	for _, l := range p.awaitDeadLetters(12) {
		assert.Equal(t, "key_conflict", l.Reason)
	}
	assert.Len(t, in.outbox(), 30, "no correction before its approval")
	nothingNew := figures{"ignored": 12, "replayed": len(in.read("events")) - 12} // with what the first has forwarded
	assert.Equal(t, nothingNew, in.dryThenReal(p, "rewind", "--to", "start"))

	p.do("dead", "approve", "--reason", "key_conflict", "--yes")
	p.awaitDeadLetters(0)
	assert.Equal(t, nothingNew, in.dryThenReal(p, "rewind", "--to", "start"))
	assert.Empty(t, p.awaitQuiet().DeadLetters)
	assert.Equal(t, want, in.effects())
	assert.Equal(t, want, billing.charged())
	assert.NoDirExists(t, p.dataDir()+"/processor-dry-run")
}

func TestG9_ARewindTakesTimesOffsetsAndPartitions(t *testing.T) {
	in := newInstallation(t)
	p := in.run("processor")
	in.endCalls(1, 20)
	in.settle()
	between := time.Now().Add(time.Millisecond)
	eventually(t, "the clock has moved on", func() bool { return time.Since(between) > time.Millisecond })
	in.endCalls(21, 30)
	ends, at := in.ends("events"), between.Format(time.RFC3339Nano)

	for args, want := range map[string]int64{
		"--to start":                   30,
		"--to " + at:                   10,
		"--to 1h --until " + at:        20,
		"--to START --partitions 0,3":  ends[0] + ends[3],
		"--to 1:2,2:1":                 ends[1] + ends[2] - 3,
		"--to 2 --partitions 1":        ends[1] - 2,
		"--to 0:1000000 --until " + at: 0,
	} {
		assert.EqualValues(t, want, in.dryThenReal(p, append([]string{"rewind"}, strings.Fields(args)...)...)["replayed"], args)
	}
	for args, want := range map[string]string{
		"--to 4:0": "there is no partition 4", "--to 2999-01-01T00:00:00Z": "in the future", "--to yesterday": "neither a time", "--to 1h --until 2h": "nothing lies between",
	} {
		got := p.command(append([]string{"rewind"}, strings.Fields(args)...)...)
		assert.Equal(t, 2, got.code, args)
		assert.Contains(t, got.stderr, want)
	}
	assert.Equal(t, http.StatusForbidden, p.callAPI(viewerToken, http.MethodPost, "/v1/rewinds", `{"since":"start"}`).status)
	assert.Equal(t, http.StatusNotFound, p.callAPI(viewerToken, http.MethodGet, "/v1/rewinds/other", "").status)
	assert.Len(t, in.outbox(), 30)
}

func TestG9_ARewindOutlastsACrashCountsEachRecordOnceAndCanBeCanceled(t *testing.T) {
	const calls = 8000
	in := newInstallation(t, setting{"kafka.default_source", "bot"})
	gateway, before := in.run("gateway"), in.run("processor")
	var records []*kgo.Record
	for i := range calls {
		records = append(records, record(fmt.Sprint("CA", i), fmt.Sprintf(`{"call_sid":"CA%d","type":"hangup","sequence":0}`, i)))
	}
	in.produce(records...)
	in.settle()
	before.stop()
	proxy, throughProxy := in.startProxy()
	p := in.run("processor", throughProxy, setting{"sources.bot.types", "{hangup: call.ended}"})
	start := func(id string) (got answer) {
		eventually(t, "every owner has answered", func() bool {
			got = gateway.callAPI(operatorToken, http.MethodPost, "/v1/rewinds", `{"since":"start","id":"`+id+`"}`)
			return got.status != http.StatusServiceUnavailable
		})
		return got
	}

	require.Equal(t, http.StatusOK, gateway.callAPI(operatorToken, http.MethodPost, "/v1/rewinds", `{"since":"0s","id":"stuck","dry_run":true}`).status)
	proxy.every(kmsg.Fetch, cut)
	require.Equal(t, http.StatusOK, start("stuck").status)
	assert.Contains(t, gateway.callAPI(viewerToken, http.MethodGet, "/v1/rewinds/stuck", "").body, `"dry_run":false,"state":"running"`)
	assert.Equal(t, http.StatusConflict, start("second").status)
	assert.Contains(t, gateway.do("status"), "A rewind has 8000 offsets left")
	assert.Contains(t, gateway.do("rewind", "--cancel"), "The rewind is canceled")
	assert.Equal(t, 1, gateway.command("rewind", "--cancel").code)
	proxy.heal()

	require.Equal(t, http.StatusOK, start("second").status)
	p.awaitVerdicts(1)
	p.kill()
	p.restart()
	require.Equal(t, http.StatusOK, start("second").status)
	var done replay
	eventually(t, "the rewind is done", func() bool {
		done = getJSON[replay](gateway, "/v1/rewinds/second")
		return done.State == "done"
	})
	assert.Equal(t, calls, done.Figures["applied"])
	assert.Zero(t, done.Figures["replayed"])
	assert.Len(t, in.outbox(), calls)
}

func TestG11_AResendFillsANewDestinationAndBillsNoOldOneTwice(t *testing.T) {
	billing, ledger, crm := newEndpoint(t, false), newEndpoint(t, true), newEndpoint(t, false)
	in := newInstallation(t, billing.as("billing"), ledger.as("ledger"))
	p := in.run(everyRole)
	want := byCall{}
	for i := range 5 {
		p.send(wholeCall(fmt.Sprint("CA", i))...)
		want[fmt.Sprint("CA", i)] = wholeCallEffects
	}
	p.awaitQuiet()
	p.stop()
	p = in.run(everyRole, crm.as("crm"))
	resend := func(destination string, flags ...string) figures {
		got := in.dryThenReal(p, append([]string{"resend", "--since", "1h", "--destination", destination}, flags...)...)
		p.awaitQuiet()
		return got
	}

	assert.Contains(t, p.do("resend", "--since", "start", "--destination", "crm", "--dry-run"), "20  to send for the first time")
	assert.Empty(t, crm.received())
	assert.Equal(t, figures{"never_sent": 20}, resend("crm"))
	assert.Equal(t, figures{"may_have_it": 20}, resend("crm"))
	assert.Equal(t, figures{"may_have_it": 20}, resend("billing"))
	assert.Equal(t, figures{"repeated": 5}, resend("ledger", "--type", "call.ended"))
	for _, e := range []*endpoint{billing, ledger, crm} {
		assert.Equal(t, want, e.charged())
	}
	assert.Equal(t, []int{20, 25, 20}, []int{len(billing.received()), len(ledger.received()), len(crm.received())})

	assert.Equal(t, figures{"forced": 1}, resend("billing", "--force", "--call", "CA3", "--type", "call.end*"))
	assert.Equal(t, 2, billing.received("CA3")[4].attempt, "under its old id")
	assert.Contains(t, p.command("resend", "--since", "1h", "--destination", "biling").stderr, "no destination with this name")
	strict := in.run("gateway", setting{"admin.second_approver", "true"})
	assert.Equal(t, http.StatusForbidden, strict.callAPI(operatorToken, http.MethodPost, "/v1/resends", `{"since":"1h","destination":"billing","force":true}`).status)
}

// A new destination starts at the outbox's end. Open transactions keep the relay from reading up to there.
func TestG11_AResendCoversTheEffectsBeforeANewDestinationsStartThatTheRelayHasNotRead(t *testing.T) {
	for _, isDryRun := range []bool{true, false} {
		t.Run(fmt.Sprint("dry run: ", isDryRun), func(t *testing.T) {
			billing, crm := newEndpoint(t, true), newEndpoint(t, false)
			in := newInstallation(t, billing.as("billing"), setting{"kafka.partitions", "1"})
			p := in.run(everyRole)
			p.send(wholeCall("CA1")...)
			p.awaitQuiet()
			blocker := in.leaveOpen(in.name, &kgo.Record{Topic: in.topic("outbox")})
			p.send(wholeCall("CA2")...)
			in.settle()
			p.stop()
			p = in.run(everyRole, crm.as("crm"))

			request := fmt.Sprintf(`{"id":"fill","since":"1h","destination":"crm","dry_run":%t}`, isDryRun)
			eventually(t, "the resend has started", func() bool {
				return p.callAPI(operatorToken, http.MethodPost, "/v1/resends", request).status == http.StatusOK
			})
			progress := func() replay { return getJSON[replay](p, "/v1/resends/fill") }
			eventually(t, "the first call is counted", func() bool { return progress().Figures["never_sent"] == 4 })
			require.NoError(t, blocker.EndTransaction(t.Context(), kgo.TryAbort))
			eventually(t, "the resend is done", func() bool { return progress().State == "done" })
			p.awaitQuiet()

			both := byCall{"CA1": wholeCallEffects, "CA2": wholeCallEffects}
			assert.Equal(t, 8, progress().Figures["never_sent"])
			assert.Equal(t, both, billing.charged())
			if !isDryRun {
				assert.Equal(t, both, crm.charged())
				assert.Len(t, crm.received(), 8)
			}
		})
	}
}
