package audit

import (
	"bytes"
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kgo"
	"pgregory.net/rapid"

	"github.com/ringonce/ringonce/config"
	"github.com/ringonce/ringonce/internal/admin/api"
	"github.com/ringonce/ringonce/internal/base/seeded"
	"github.com/ringonce/ringonce/internal/deadletter"
	"github.com/ringonce/ringonce/internal/event"
	"github.com/ringonce/ringonce/internal/kafka"
	"github.com/ringonce/ringonce/internal/offline"
	"github.com/ringonce/ringonce/internal/source"
	"github.com/ringonce/ringonce/internal/stream/replay"
	"github.com/ringonce/ringonce/internal/stream/store"
	"github.com/ringonce/ringonce/processor"
)

// sender has the bodies of one provider. The envelope is a format, for a call's id and one of the events.
type sender struct {
	provider, envelope string
	events             []string
}

var senders = []sender{
	{provider: "native", envelope: `{"call_sid":%q,%s}`, events: []string{
		`"type":"call.answered","sequence":0`, `"type":"call.dtmf","sequence":1,"data":{"digits":"1"}`, `"type":"call.dtmf","sequence":1,"data":{"digits":"2"}`,
		`"type":"call.dtmf","sequence":1`, `"type":"call.ended","sequence":2`, `"type":"call.ended","sequence":2,"data":{"duration_seconds":0}`,
		`"type":"call.ended","sequence":2,"data":{"duration_seconds":42}`, `"type":"call.ended","sequence":2,"data":{"outcome":"busy"}`,
		`"type":"call.ended","sequence":2,"data":{"outcome":"completed","duration_seconds":95}`, `"type":"ping","sequence":3`, `"type":7`,
	}},
	// The ends of the other senders take values from the answer, which may have no time.
	{provider: "vapi", envelope: `{"message":{"call":{"id":%q},%s}}`, events: []string{
		`"type":"status-update","status":"in-progress","timestamp":1800000005`, `"type":"status-update","status":"in-progress"`,
		`"type":"status-update","status":"ended","timestamp":1800000051,"endedReason":"customer-ended-call"`,
		`"type":"end-of-call-report","endedAt":1800000050,"endedReason":"customer-ended-call"`,
	}},
	{provider: "vapi", envelope: `{"message":{"call":{"id":%q},%s}}`, events: []string{
		`"type":"status-update","status":"in-progress","timestamp":1800000005`,
		`"type":"status-update","status":"ended","timestamp":1800000051,"endedReason":"manually-canceled"`,
		`"type":"end-of-call-report","endedAt":1800000050,"endedReason":"manually-canceled"`,
	}},
	{provider: "telnyx", envelope: `{"data":{"payload":{"call_leg_id":%q,"start_time":1800000000,%s}}`, events: []string{
		`"state":"answered"},"event_type":"call.answered","occurred_at":1800000005`,
		`"hangup_cause":"normal_clearing"},"event_type":"call.hangup","occurred_at":1800000050`,
		`"hangup_cause":"time_limit"},"event_type":"call.hangup","occurred_at":1800000050`,
		`"hangup_cause":"user_busy"},"event_type":"call.hangup","occurred_at":1800000050`,
		`"recording_id":"r1"},"event_type":"call.recording.saved","occurred_at":1800000052`,
	}},
	{provider: "vonage", envelope: `{"uuid":%q,%s}`, events: []string{
		`"status":"answered","timestamp":1800000005`, `"status":"completed","timestamp":1800000050`,
		`"status":"completed","duration":"45","timestamp":1800000050`,
	}},
}

// topics are one partition's topics, as a real processor task writes them. Kafka's part is for the end-to-end tests.
type topics struct {
	*store.Partition
	t       *rapid.T
	sender  sender
	cfg     *config.Config
	cluster *kafka.Cluster
	keyer   *event.Keyer
	db      *store.DB
	task    offline.Task
	now     time.Time

	events, outbox, changelog []*kgo.Record
	handled                   int
}

func (h *topics) Set(key, value []byte) {
	h.Partition.Set(key, value)
	h.changelog = append(h.changelog, &kgo.Record{Key: key, Value: value})
}

func (h *topics) Delete(key []byte) {
	h.Partition.Delete(key)
	h.changelog = append(h.changelog, &kgo.Record{Key: key})
}

func (h *topics) Produce(record *kgo.Record) {
	byName := map[string]*[]*kgo.Record{h.cluster.Topics.Events: &h.events, h.cluster.Topics.Outbox: &h.outbox}
	if topic := byName[record.Topic]; topic != nil {
		record.Offset, record.Timestamp = int64(len(*topic)), h.now
		*topic = append(*topic, record)
	}
}

func (*topics) Count(string, replay.Outcome) {}

func (*topics) EndBatch() {}

func (*topics) ExcludeOlderReleases() {}

func (h *topics) catchUp() {
	for ; h.handled < len(h.events); h.handled++ {
		require.NoError(h.t, h.task.Handle(h.events[h.handled]))
	}
	h.task.CaughtUp(h.now)
	_, err := h.task.Finish()
	require.NoError(h.t, err)
	h.task.Committed()
}

// step does one random thing: it sends a record, lets time pass, or decides on a dead letter.
func (h *topics) step() {
	draw := func(label string, choices ...string) string { return rapid.SampledFrom(choices).Draw(h.t, label) }
	switch action := draw("action", "send", "send", "send", "wait", "approve", "discard"); action {
	case "send":
		callSID := draw("call", "CA1", "CA2")
		value := fmt.Sprintf(h.sender.envelope, callSID, draw("event", h.sender.events...))
		h.Produce(&kgo.Record{Topic: h.cluster.Topics.Events, Key: []byte(callSID), Value: []byte(value)})
	case "wait":
		h.now = h.now.Add(rapid.SampledFrom([]time.Duration{3 * time.Second, time.Minute, 25 * time.Hour}).Draw(h.t, "time"))
	default:
		page, err := h.task.Letters().List(api.LetterFilter{Status: api.Undecided, Limit: 1})
		require.NoError(h.t, err)
		for _, l := range page.Letters {
			request := deadletter.DecisionRequest{Action: api.Action(action), Decision: api.Decision{Letters: []api.LetterRef{{ID: l.ID, Round: l.Round}}}}
			_, err = h.task.Letters().Decide(&request, h.task)
			require.NoError(h.t, err)
		}
	}
	h.catchUp()
}

// audit compares the history with the given outbox.
func (h *topics) audit(outbox []*kgo.Record) (findings []Finding) {
	a := &auditor{
		Options: Options{Report: func(f Finding) error { findings = append(findings, f); return nil }},
		cfg:     h.cfg, cluster: &kafka.Installation{Cluster: h.cluster}, keyer: h.keyer, sources: source.NewSet(h.cfg), began: h.now,
		counts: h.cluster.Counts().All,
		facts:  h.db.WriteOnly(1), notes: h.db.Partition(2), partitions: []partition{{handled: int64(h.handled)}},
	}
	defer a.facts.Close()
	defer a.notes.Close()
	each := func(records []*kgo.Record, take func(*kgo.Record) error) {
		for _, record := range records {
			require.NoError(h.t, take(record))
		}
	}
	each(h.changelog, a.takeProcessorState)
	each(outbox, a.takeEffect)
	each(h.events, a.takeEvent)
	require.NoError(h.t, a.facts.Apply(store.Checkpoint{}))
	sorted := h.db.Partition(1)
	defer sorted.Close()
	require.NoError(h.t, a.compareAll(h.t.Context(), sorted))
	require.NoError(h.t, h.db.Wipe(1))
	return findings
}

func TestAnyHistoryPassesAndNoEffectCanBeLostOrRepeatedUnseen(t *testing.T) {
	for _, sender := range senders {
		t.Run(sender.provider, func(t *testing.T) { withTopics(t, sender, checkAnyHistory) })
	}
}

// withTopics runs a check on empty topics.
func withTopics(t *testing.T, sender sender, check func(*rapid.T, *topics)) {
	t.Helper()
	settings := "kafka: {partitions: 1, default_source: s}\nsources: {s: {secrets: [], provider: " + sender.provider + "}}"
	cfg, err := config.Parse("test", []byte(settings))
	require.NoError(t, err)
	cluster, err := kafka.New(cfg)
	require.NoError(t, err)
	db, err := store.OpenInMemory()
	require.NoError(t, err)
	seeded.Check(t, func(t *rapid.T) {
		h := &topics{Partition: db.Partition(0), t: t, sender: sender, cfg: cfg, cluster: cluster, keyer: event.NewKeyer([]byte("secret"), time.Second), db: db, now: time.Unix(1.8e9, 0)}
		defer h.Close()
		h.task, err = processor.OpenOffline(offline.Setup{
			Config: cfg, Cluster: cluster, Keyer: h.keyer, Tx: h, Now: func() time.Time { return h.now },
		})
		require.NoError(t, err)
		check(t, h)
	})
}

func checkAnyHistory(t *rapid.T, h *topics) {
	for range rapid.IntRange(1, 30).Draw(t, "steps") {
		h.step()
	}
	require.Empty(t, h.audit(h.outbox))
	for i, record := range h.outbox {
		again := *record
		again.Offset = int64(len(h.outbox))
		require.NotEmpty(t, h.audit(append(slices.Clip(h.outbox), &again)), "with %s twice", record.Value)
		if fx, _ := event.ReadPublished(record.Value); fx.Type != event.TimedOut {
			require.NotEmpty(t, h.audit(slices.Delete(slices.Clone(h.outbox), i, i+1)), "without %s", record.Value)
		}
	}
}

// sendAndWait sends a body, and lets its effect be published.
func (h *topics) sendAndWait(body string) {
	h.Produce(&kgo.Record{Topic: h.cluster.Topics.Events, Key: []byte("CA1"), Value: []byte(body)})
	h.catchUp()
	h.now = h.now.Add(time.Minute)
	h.catchUp()
}

// rewrite changes one of the outbox's effects into what an earlier release would have published.
func (h *topics) rewrite(index int, today, former string) {
	record := h.outbox[index]
	require.Contains(h.t, string(record.Value), today)
	record.Value = bytes.ReplaceAll(record.Value, []byte(today), []byte(former))
}

func TestAMisreadEndIsAFindingOnlyUntilItIsCorrected(t *testing.T) {
	withTopics(t, sender{provider: "vapi"}, func(t *rapid.T, h *topics) {
		const start = `{"message":{"call":{"id":"CA1"},"endedReason":"call.in-progress.sip-completed-call",`
		h.sendAndWait(start + `"type":"status-update","status":"in-progress","timestamp":1800000005}}`)
		h.sendAndWait(start + `"type":"status-update","status":"ended","timestamp":1800000051}}`)
		h.rewrite(1, `"outcome":"completed"`, `"outcome":"failed"`)
		require.Len(t, h.audit(h.outbox), 1)

		h.sendAndWait(start + `"type":"end-of-call-report","startedAt":1800000005,"endedAt":1800000050}}`)
		require.Empty(t, h.audit(h.outbox))

		h.rewrite(2, `"outcome":"completed"`, `"outcome":"failed"`)
		require.Len(t, h.audit(h.outbox), 1)
	})
}

func TestAnEffectWithACredentialThatIsMaskedTodayIsNoFinding(t *testing.T) {
	withTopics(t, sender{provider: "retell"}, func(t *rapid.T, h *topics) {
		h.sendAndWait(`{"event":"call_analyzed","call":{"call_id":"CA1","access_token":"hunter2"}}`)
		h.rewrite(0, "[credential]", "hunter2")
		require.Empty(t, h.audit(h.outbox))
	})
}

func TestAnUnansweredEndThatAMappingGaveNoDurationIsNoFinding(t *testing.T) {
	withTopics(t, sender{provider: "vonage"}, func(t *rapid.T, h *topics) {
		h.sendAndWait(`{"uuid":"CA1","status":"busy","timestamp":1800000005}`)
		h.rewrite(0, `"duration_seconds":0,`, "")
		require.Empty(t, h.audit(h.outbox))
	})
}

func (*topics) Limit(full int) int { return full }
