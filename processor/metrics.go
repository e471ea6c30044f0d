package processor

import (
	"strconv"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"

	"github.com/ringonce/ringonce/config"
	"github.com/ringonce/ringonce/internal/event"
	"github.com/ringonce/ringonce/internal/source"
)

// metrics are the processor's own. The stream engine and the dead letters register theirs.
type metrics struct {
	events, effects *prometheus.CounterVec
	unknownValues   *prometheus.CounterVec
	forwarded       prometheus.Counter
	toOutbox        prometheus.Histogram
	receipts        *prometheus.GaugeVec
	incompleteLists *prometheus.GaugeVec
}

func newMetrics(registry prometheus.Registerer) *metrics {
	factory := promauto.With(registry)
	return &metrics{
		events: factory.NewCounterVec(prometheus.CounterOpts{
			Name: "ringonce_events_total",
			Help: "Copies of events that were given a verdict.",
		}, []string{"source", "verdict"}),
		effects: factory.NewCounterVec(prometheus.CounterOpts{
			Name: "ringonce_effects_total",
			Help: "Effects committed to the outbox.",
		}, []string{"type"}),
		unknownValues: factory.NewCounterVec(prometheus.CounterOpts{
			Name: "ringonce_unknown_values_total",
			Help: "Events with a value that their provider does not know, such as a new reason for a hangup.",
		}, []string{"source", "field", "value"}),
		forwarded: factory.NewCounter(prometheus.CounterOpts{
			Name: "ringonce_forwarded_total",
			Help: "Records that came on another partition than their call's, and were moved. After a growth, each hop counts.",
		}),
		toOutbox: factory.NewHistogram(prometheus.HistogramOpts{
			Name:    "ringonce_receipt_to_outbox_seconds",
			Help:    "Time from an event's arrival to the commit of its effect, with any time that it was held.",
			Buckets: []float64{.005, .01, .025, .05, .1, .25, .5, 1, 2.5, 5, 10, 35, 60, 300},
		}),
		receipts: factory.NewGaugeVec(prometheus.GaugeOpts{
			Name: "ringonce_window_receipts",
			Help: "Receipts in a partition's window.",
		}, []string{"partition"}),
		incompleteLists: factory.NewGaugeVec(prometheus.GaugeOpts{
			Name: "ringonce_call_lists_incomplete",
			Help: "1 while a partition that a growth has added lacks a call list, and sends every event to its ancestors first.",
		}, []string{"partition"}),
	}
}

// startSeriesAtZero creates the series of every source and verdict. A series that starts at its
// first count would hide that count from Prometheus's increase().
func (m *metrics) startSeriesAtZero(cfg *config.Config) {
	for _, verdict := range event.Verdicts() {
		m.events.WithLabelValues(source.Plain, string(verdict))
		for name := range cfg.Sources {
			m.events.WithLabelValues(name, string(verdict))
		}
	}
}

// addBatch counts a batch that committed at the given time.
func (m *metrics) addBatch(report *batchReport, now time.Time) {
	var verdicts, effects labelCounts
	for i := range report.verdicts {
		v := &report.verdicts[i]
		verdicts.add(v.source, string(v.verdict))
	}
	for _, effect := range report.effects {
		effects.add(string(effect.effectType), "")
		if !effect.receivedAt.IsZero() {
			m.toOutbox.Observe(max(0, now.Sub(effect.receivedAt).Seconds()))
		}
	}
	for _, c := range verdicts {
		m.events.WithLabelValues(c.first, c.second).Add(c.count)
	}
	for _, c := range effects {
		m.effects.WithLabelValues(c.first).Add(c.count)
	}
	m.forwarded.Add(float64(report.forwarded))
}

// labelCounts sums a batch by one or two label values. A batch has few different ones, and looking
// a series up in a metric costs ten times as much as searching this slice.
type labelCounts []labelCount

type labelCount struct {
	first, second string
	count         float64
}

func (counts *labelCounts) add(first, second string) {
	for i := range *counts {
		if c := &(*counts)[i]; c.first == first && c.second == second {
			c.count++
			return
		}
	}
	*counts = append(*counts, labelCount{first: first, second: second, count: 1})
}

// startCallListGauge gives every partition a series, so that the metric exists before any growth.
func (t *task) startCallListGauge() {
	t.metrics.incompleteLists.WithLabelValues(strconv.Itoa(int(t.partition))).Set(0)
	t.updateCallListGauge()
}

func (t *task) updateReceiptsGauge() {
	gauge := t.metrics.receipts.WithLabelValues(strconv.Itoa(int(t.partition)))
	gauge.Set(float64(t.window.Receipts()))
}

func (t *task) removeReceiptsGauge() {
	t.metrics.receipts.DeleteLabelValues(strconv.Itoa(int(t.partition)))
}
