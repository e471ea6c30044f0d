package stream

import (
	"context"
	"math"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/ringonce/ringonce/internal/base/timeutil"
	"github.com/ringonce/ringonce/internal/stream/ownership"
	"github.com/ringonce/ringonce/internal/stream/store"
)

const (
	measureEvery     = 2 * time.Second
	logProgressEvery = 10 * time.Second
)

// monitor asks Kafka where the role's logs end, and from that sets the restore gauges and the metrics
// of lag and progress. The owners don't do this themselves, because an owner that is stuck would not
// see its lag grow. While Kafka is away, the gauges keep their last values.
type monitor struct {
	role    *Role
	admin   *kgo.Client
	db      *store.DB
	workers *workers
	gauges  *restoreGauges
	metrics *metrics
}

// run returns when ctx ends.
func (m *monitor) run(ctx context.Context) {
	lastLogged := time.Now()
	failing := map[int32]*worker{}
	for timeutil.Sleep(ctx, measureEvery) {
		m.logReadFailures(failing)
		m.measure(ctx)
		if time.Since(lastLogged) >= logProgressEvery {
			lastLogged = time.Now()
			m.logRestores()
		}
	}
}

func (m *monitor) measure(ctx context.Context) {
	admin := kadm.NewClient(m.admin)
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	// In this order, a transaction that ends in between is not taken for an open one. After an error
	// the lists lack some partitions, which are skipped.
	ends, _ := admin.ListEndOffsets(ctx, m.role.topics()...)
	stable, _ := admin.ListCommittedOffsets(ctx, m.role.topics()...)

	m.workers.visit(func(partition int32, w *worker) {
		if end, ok := lookUp(stable, m.role.Changelog, partition); ok {
			m.gauges.of(partition).seeEnd(end, time.Now())
		}
		state := m.workers.stateName(w)
		m.showDiskUsage(partition, state != "")
		if state == "" {
			return
		}
		if w.owner != nil {
			m.showLags(partition, w.owner.status.nextOffset.Load(), ends, stable)
		} else {
			m.metrics.showState(partition, state) // An owner shows its own state.
		}
		m.showRestore(partition, state)
	})
}

func lookUp(offsets kadm.ListedOffsets, topic string, partition int32) (int64, bool) {
	offset, ok := offsets.Lookup(topic, partition)
	return offset.Offset, ok && offset.Err == nil
}

// showLags sets how much input is unread, and how many offsets of each topic are behind an open
// transaction. next is the owner's input offset, which is negative until it is known.
func (m *monitor) showLags(partition int32, next int64, ends, stable kadm.ListedOffsets) {
	label := partitionLabel(partition)
	if end, ok := lookUp(ends, m.role.Input, partition); ok && next >= 0 {
		m.metrics.lag.WithLabelValues(label).Set(float64(max(0, end-next)))
	}
	for _, topic := range m.role.topics() {
		end, hasEnd := lookUp(ends, topic, partition)
		lastStable, hasStable := lookUp(stable, topic, partition)
		if hasEnd && hasStable {
			m.metrics.unstable.WithLabelValues(topic, label).Set(float64(max(0, end-lastStable)))
		}
	}
}

// showDiskUsage also covers local state that is no longer in use, until it is freed.
func (m *monitor) showDiskUsage(partition int32, isInUse bool) {
	label := partitionLabel(partition)
	size, err := m.db.DiskUsage(partition)
	if err == nil && (isInUse || m.gauges.of(partition).hasLocalState()) {
		m.metrics.diskBytes.WithLabelValues(label).Set(float64(size))
	} else {
		m.metrics.diskBytes.DeleteLabelValues(label)
	}
}

func (m *monitor) showRestore(partition int32, state string) {
	progress := m.gauges.of(partition).progress()
	var secondsLeft float64
	switch {
	case !isCatchingUp(state):
	case progress.SecondsLeft == nil:
		secondsLeft = math.NaN()
	default:
		secondsLeft = float64(*progress.SecondsLeft)
	}
	label := partitionLabel(partition)
	m.metrics.restoreLeft.WithLabelValues(label).Set(float64(progress.Left))
	m.metrics.restoreSecondsLeft.WithLabelValues(label).Set(secondsLeft)
}

func isCatchingUp(state string) bool {
	return state == ownership.Restoring.String() || state == stateWarming
}

// logReadFailures logs when a lasting failure to read begins, and when it ends. failing has the workers
// whose failure has been logged, by partition.
func (m *monitor) logReadFailures(failing map[int32]*worker) {
	m.workers.visit(func(partition int32, w *worker) {
		wasFailing := w != nil && failing[partition] == w
		err := w.readFailure()
		if err == nil {
			delete(failing, partition)
		} else {
			failing[partition] = w
		}
		switch {
		case err != nil && !wasFailing:
			m.role.Log.Error("reading keeps failing", "partition", partition, "error", err)
		case err == nil && wasFailing:
			m.role.Log.Info("reading works again", "partition", partition)
		}
	})
}

func (m *monitor) logRestores() {
	m.workers.visit(func(partition int32, w *worker) {
		state := m.workers.stateName(w)
		progress := m.gauges.of(partition).progress()
		if isCatchingUp(state) && progress.Left > 0 {
			m.role.Log.Info("catching up", "partition", partition, "state", state,
				"percent", progress.percent(), "offsets_left", progress.Left, "seconds_left", progress.SecondsLeft)
		}
	})
}
