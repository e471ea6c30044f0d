package processor

import (
	"strings"
	"sync"
	"time"

	"github.com/ringonce/ringonce/internal/admin/api"
	"github.com/ringonce/ringonce/internal/base/timeutil"
	"github.com/ringonce/ringonce/internal/base/tracing"
	"github.com/ringonce/ringonce/internal/event"
	"github.com/ringonce/ringonce/internal/source"
)

// batchReport is what a batch did. It is kept back until the batch has committed, so that no log
// line, metric, span or sender tells of work that was dropped.
type batchReport struct {
	verdicts  []verdictEntry
	effects   []effectEntry
	answers   []senderAnswer
	spans     []tracing.Span
	forwarded int
	// callSIDs has the verdicts' call ids side by side, which is faster to read than each from its own body.
	callSIDs strings.Builder
}

// unusedReports has empty reports that still have room for a batch's entries.
var unusedReports = sync.Pool{New: func() any { return new(batchReport) }}

// reserve takes the room of an unused report. It must come before the first verdict is added.
func (r *batchReport) reserve() {
	unused := unusedReports.Get().(*batchReport)
	r.verdicts = unused.verdicts
	r.effects = append(unused.effects, r.effects...)
}

func (r *batchReport) keepCallSID(callSID string) string {
	start := r.callSIDs.Len()
	r.callSIDs.WriteString(callSID)
	return r.callSIDs.String()[start:]
}

// release empties the report, and leaves its room to any partition's next batch.
func (r *batchReport) release() {
	if r.verdicts != nil {
		clear(r.verdicts) // An entry's strings may keep its record's whole body alive.
		clear(r.effects)
		unusedReports.Put(&batchReport{verdicts: r.verdicts[:0], effects: r.effects[:0]})
	}
	*r = batchReport{}
}

// verdictEntry is what the log and the metrics get of one verdict.
type verdictEntry struct {
	verdict         event.Verdict
	attempt         uint64
	key             event.Key
	source, callSID string
	eventType       event.Type
	offset          int64
	receivedAt      time.Time
	// unknown is set only for the first copy of an event.
	unknown *event.UnknownValue
}

// effectEntry is what the metrics get of one effect.
type effectEntry struct {
	effectType event.Type
	receivedAt time.Time // zero for a timeout, which no record caused
}

// senderAnswer is the verdict for a sender that waits for it at a gateway.
type senderAnswer struct {
	token   string
	verdict api.Verdict
}

func (r *batchReport) isEmpty() bool {
	return len(r.verdicts) == 0 && len(r.effects) == 0 && r.forwarded == 0
}

// reportVerdict gives a record its verdict, and adds that to the batch's report.
func (t *task) reportVerdict(in *incoming, verdict event.Verdict) {
	if verdict == noVerdict {
		return
	}
	in.verdict = verdict
	entry := verdictEntry{
		verdict:    verdict,
		attempt:    in.attempts,
		key:        in.key,
		source:     in.Source.Name,
		callSID:    t.report.keepCallSID(in.CallSID),
		offset:     in.record.Offset,
		receivedAt: in.ReceivedAt,
	}
	if in.Event != nil {
		entry.eventType = in.Event.Type
	}
	if in.attempts == 1 && in.rewindID == "" {
		entry.unknown = in.Unknown
	}
	if t.report.verdicts == nil {
		t.report.reserve()
	}
	t.report.verdicts = append(t.report.verdicts, entry)
}

// countVerdict counts a live record in the state, so the count commits with the batch. A record that
// a rewind forwarded counts in that rewind's figures, and any other in the daily counters.
func (t *task) countVerdict(in *incoming) {
	if in.verdict == noVerdict {
		return // It was forwarded, and counts where it is judged.
	}
	if in.forwardedBy != "" {
		t.tx.Count(in.forwardedBy, api.Arrived)
		t.tx.Count(in.forwardedBy, in.rewindOutcome())
		return
	}
	// The daily counters leave out ringonce's own records.
	if in.Claim != nil || in.Source.Name == source.Drill {
		return
	}
	at := timeutil.Earliest(in.ReceivedAt, t.clock.now)
	t.deadLetters.Counters.CountEvent(at, in.Source.Name, in.verdict)
}

// answerSender adds the answer for a sender that waits for the record's verdict to the batch's report.
// The token is empty if no sender waits. The answer has the ids of the key's effects, if it has any.
func (t *task) answerSender(in *incoming, token string) error {
	if token == "" || in.verdict == noVerdict {
		return nil
	}
	answer := api.Verdict{Verdict: in.verdict}
	if in.call != nil && in.verdict != event.VerdictDead && !in.wasRefused {
		note, err := in.call.noteOf(in.key)
		if err != nil {
			return err
		}
		answer.EffectIDs = note.effectIDs(in.key)
	}
	t.report.answers = append(t.report.answers, senderAnswer{token: token, verdict: answer})
	return nil
}

// Committed logs and counts the batch, ends its spans, and answers the senders that wait.
func (t *task) Committed() {
	now := t.clock.wall()
	t.logVerdicts(now)
	t.metrics.addBatch(&t.report, now)
	t.countUnknownValues()
	for _, span := range t.report.spans {
		span.End()
	}
	for _, answer := range t.report.answers {
		t.waiters.tell(answer.token, answer.verdict)
	}
	t.deadLetters.Committed()
	t.ledgerFeed.committed()
	t.updateReceiptsGauge()
	t.updateCallListGauge()
	t.report.release()
}
