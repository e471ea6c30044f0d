package stream

import (
	"context"
	"strconv"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"
	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/ringonce/ringonce/internal/cluster"
)

const observeEvery = 2 * time.Second

type metrics struct {
	commits, aborts, restores, restoredRecords, lostOffsets prometheus.Counter
	commitSeconds, restoreSeconds                           prometheus.Histogram
	state, lag, unstable, diskBytes                         *prometheus.GaugeVec
}

func newMetrics(registry prometheus.Registerer, role string) *metrics {
	factory := promauto.With(prometheus.WrapRegistererWith(prometheus.Labels{"role": role}, registry))
	counter := func(name, help string) prometheus.Counter {
		return factory.NewCounter(prometheus.CounterOpts{Name: name, Help: help})
	}
	histogram := func(name, help string, buckets []float64) prometheus.Histogram {
		return factory.NewHistogram(prometheus.HistogramOpts{Name: name, Help: help, Buckets: buckets})
	}
	gauge := func(name, help string, labels ...string) *prometheus.GaugeVec {
		return factory.NewGaugeVec(prometheus.GaugeOpts{Name: name, Help: help}, append(labels, "partition"))
	}
	return &metrics{
		commits:         counter("ringonce_commits_total", "Batches committed."),
		aborts:          counter("ringonce_aborts_total", "Batches dropped because their commit failed or was not answered."),
		restores:        counter("ringonce_restores_total", "Times that a partition was brought up to date from its changelog."),
		restoredRecords: counter("ringonce_restored_records_total", "Changelog records copied to the local state."),
		lostOffsets:     counter("ringonce_lost_offsets_total", "Input offsets that Kafka deleted before they were read."),
		commitSeconds:   histogram("ringonce_commit_seconds", "Time to write and commit a batch.", prometheus.DefBuckets),
		restoreSeconds:  histogram("ringonce_restore_seconds", "Time to restore a partition.", prometheus.ExponentialBuckets(0.05, 4, 9)),
		state:           gauge("ringonce_partition_state", "1 for the state of each partition that this process owns.", "state"),
		lag:             gauge("ringonce_lag_records", "Input offsets not yet handled."),
		unstable:        gauge("ringonce_unstable_records", "Offsets behind an open transaction, which no committed reader can see.", "topic"),
		diskBytes:       gauge("ringonce_state_bytes", "Estimated size of a partition's state on disk."),
	}
}

func partitionLabel(partition int32) string { return strconv.Itoa(int(partition)) }

func (m *metrics) showState(partition int32, current ownerState) {
	for state, name := range stateNames {
		value := 0.0
		if ownerState(state) == current {
			value = 1
		}
		m.state.WithLabelValues(name, partitionLabel(partition)).Set(value)
	}
}

func (m *metrics) forget(partition int32) {
	for _, gauges := range []*prometheus.GaugeVec{m.state, m.lag, m.unstable, m.diskBytes} {
		gauges.DeletePartialMatch(prometheus.Labels{"partition": partitionLabel(partition)})
	}
}

// observe keeps up the gauges that an owner can't: one that is stuck would not
// see its lag grow. While Kafka is away they keep their last values.
func (m *Member) observe(ctx context.Context, client *kgo.Client) {
	admin := kadm.NewClient(client)
	topics := append([]string{m.role.Input, m.role.Changelog}, m.role.Outputs...)
	for cluster.Pause(ctx, observeEvery) {
		listCtx, cancel := context.WithTimeout(ctx, requestTimeout)
		// In this order, a transaction that ends in between is not taken for an open one.
		ends, _ := admin.ListEndOffsets(listCtx, topics...)
		stable, _ := admin.ListCommittedOffsets(listCtx, topics...)
		cancel()

		m.mu.Lock()
		for partition, o := range m.owners {
			label := partitionLabel(partition)
			if end, ok := listed(ends, m.role.Input, partition); ok && o.next.Load() >= 0 {
				m.metrics.lag.WithLabelValues(label).Set(float64(max(0, end-o.next.Load())))
			}
			for _, topic := range topics {
				end, hasEnd := listed(ends, topic, partition)
				if lastStable, ok := listed(stable, topic, partition); ok && hasEnd {
					m.metrics.unstable.WithLabelValues(topic, label).Set(float64(max(0, end-lastStable)))
				}
			}
			if size, err := m.db.DiskUsage(partition); err == nil {
				m.metrics.diskBytes.WithLabelValues(label).Set(float64(size))
			}
		}
		m.mu.Unlock()
	}
}

func listed(offsets kadm.ListedOffsets, topic string, partition int32) (int64, bool) {
	offset, ok := offsets.Lookup(topic, partition)
	return offset.Offset, ok && offset.Err == nil
}
