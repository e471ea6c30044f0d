package judge

import (
	"context"
	"log/slog"
	"strconv"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"

	"github.com/ringonce/ringonce/config"
	"github.com/ringonce/ringonce/internal/api"
	"github.com/ringonce/ringonce/internal/event"
	"github.com/ringonce/ringonce/internal/source"
)

// report is what a batch did, kept back until it has committed.
type report struct {
	deliveries []judged
	effects    []emitted
	awaited    []awaited
	forwarded  int
}

type judged struct {
	verdict         event.Verdict
	attempt         uint64
	key             event.Key
	source, callSID string
	eventType       event.Type
	offset          int64
	receivedAt      time.Time
}

type emitted struct {
	effectType event.Type
	receivedAt time.Time // zero for what a timer concluded
}

type awaited struct {
	token   string
	verdict api.Verdict
}

func (r *report) empty() bool { return len(r.deliveries)+len(r.effects)+r.forwarded == 0 }

func (t *Task) note(d *delivery, verdict event.Verdict, attempt uint64) {
	line := judged{
		verdict: verdict, attempt: attempt, key: d.key, source: d.Source.Name, callSID: d.CallSID,
		offset: d.record.Offset, receivedAt: d.ReceivedAt,
	}
	if d.Event != nil {
		line.eventType = d.Event.Type
	}
	d.verdict, t.report.deliveries = verdict, append(t.report.deliveries, line)
	if d.awaitedAs != "" {
		t.report.awaited = append(t.report.awaited, awaited{d.awaitedAs, api.Verdict{Verdict: verdict, EffectIDs: d.effectIDs}})
	}
}

// Committed logs and counts the batch.
func (t *Task) Committed() {
	now := t.clock.wall()
	for i := range t.report.deliveries {
		d := &t.report.deliveries[i]
		t.metrics.events.WithLabelValues(d.source, string(d.verdict)).Inc()
		t.logDelivery(d, now)
	}
	for _, effect := range t.report.effects {
		t.metrics.effects.WithLabelValues(string(effect.effectType)).Inc()
		if !effect.receivedAt.IsZero() {
			t.metrics.toOutbox.Observe(max(0, now.Sub(effect.receivedAt).Seconds()))
		}
	}
	for _, a := range t.report.awaited {
		t.waits.tell(a.token, a.verdict)
	}
	t.letters.Committed()
	t.metrics.forwarded.Add(float64(t.report.forwarded))
	t.showWindow()
	t.report = report{deliveries: t.report.deliveries[:0], effects: t.report.effects[:0]}
}

// logDelivery goes to the handler directly, which spares a walk of the stack for each event.
func (t *Task) logDelivery(d *judged, now time.Time) {
	ctx := context.Background()
	if !t.log.Enabled(ctx, slog.LevelInfo) {
		return
	}
	line := slog.NewRecord(now, slog.LevelInfo, "delivery", 0)
	line.AddAttrs(
		slog.String("verdict", string(d.verdict)),
		slog.String("call_sid", d.callSID),
		slog.String("type", string(d.eventType)),
		slog.Uint64("attempt", d.attempt),
		slog.Bool("dedup", d.verdict == event.VerdictDuplicate),
		slog.String("idempotency_key", d.key.String()),
		slog.String("source", d.source),
		slog.Time("received_at", d.receivedAt),
		slog.Int("partition", int(t.partition)),
		slog.Int64("offset", d.offset),
	)
	_ = t.log.Handler().Handle(ctx, line) // a log that fails has nowhere to say so
}

func (t *Task) showWindow() {
	t.metrics.receipts.WithLabelValues(strconv.Itoa(int(t.partition))).Set(float64(t.window.Receipts()))
}

// Close takes the partition out of the metrics, so that it is not counted at two owners.
func (t *Task) Close() {
	t.metrics.receipts.DeleteLabelValues(strconv.Itoa(int(t.partition)))
	t.letters.Close()
}

type metrics struct {
	events, effects *prometheus.CounterVec
	forwarded       prometheus.Counter
	toOutbox        prometheus.Histogram
	receipts        *prometheus.GaugeVec
}

func newMetrics(registry prometheus.Registerer, cfg *config.Config) *metrics {
	factory := promauto.With(registry)
	counters := func(name, help string, labels ...string) *prometheus.CounterVec {
		return factory.NewCounterVec(prometheus.CounterOpts{Name: name, Help: help}, labels)
	}
	m := &metrics{
		events:  counters("ringonce_events_total", "Deliveries judged.", "source", "verdict"),
		effects: counters("ringonce_effects_total", "Effects committed to the outbox.", "type"),
		forwarded: factory.NewCounter(prometheus.CounterOpts{
			Name: "ringonce_forwarded_total", Help: "Records that came on another partition than their call's, and were moved.",
		}),
		toOutbox: factory.NewHistogram(prometheus.HistogramOpts{
			Name: "ringonce_receipt_to_outbox_seconds", Help: "Time from an event's arrival to the commit of its effect, with any time that it was held.",
			Buckets: []float64{.005, .01, .025, .05, .1, .25, .5, 1, 2.5, 5, 10, 35, 60, 300},
		}),
		receipts: factory.NewGaugeVec(prometheus.GaugeOpts{Name: "ringonce_window_receipts", Help: "Receipts in a partition's window."}, []string{"partition"}),
	}
	// A series that starts at its first count hides that count from increase().
	for _, verdict := range event.Verdicts() {
		m.events.WithLabelValues(source.Plain, string(verdict))
		for name := range cfg.Sources {
			m.events.WithLabelValues(name, string(verdict))
		}
	}
	return m
}
