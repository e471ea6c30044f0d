package processor

import (
	"log/slog"

	"github.com/prometheus/client_golang/prometheus"
	"golang.org/x/sync/semaphore"

	"github.com/ringonce/ringonce/config"
	"github.com/ringonce/ringonce/internal/base/reloadable"
	"github.com/ringonce/ringonce/internal/base/tracing"
	"github.com/ringonce/ringonce/internal/books/runner"
	"github.com/ringonce/ringonce/internal/deadletter"
	"github.com/ringonce/ringonce/internal/kafka"
	"github.com/ringonce/ringonce/internal/source"
)

// shared is what the tasks of one process share. Each task uses it from its own goroutine.
type shared struct {
	cfg     *config.Config
	log     *slog.Logger
	cluster *kafka.Cluster
	// counts returns the partition counts that the process knows.
	counts func() kafka.Counts
	// isSilent says that the tasks are a dry run's, or offline.
	isSilent bool
	// sources decode the records. They are built again after the configuration is reloaded.
	sources           *reloadable.Value[*source.Set]
	metrics           *metrics
	deadLetterManager *deadletter.Manager
	waiters           *waiters
	unknownValues     *unknownValues
	// tracer makes no spans in a dry run and offline.
	tracer tracing.Tracer
	// runner reconciles the sources whose books are in this process. It is nil in a dry run and offline.
	runner *runner.Runner
	// outboxReaders has a permit for each ledger that may read the outbox.
	outboxReaders *semaphore.Weighted
}

// newShared also registers the metrics of verdicts, effects and dead letters.
func newShared(cfg *config.Config, cluster *kafka.Cluster, log *slog.Logger, registry prometheus.Registerer) *shared {
	m := newMetrics(registry)
	registerCountMetrics(cluster, registry)
	return &shared{
		cfg:     cfg,
		log:     log,
		cluster: cluster,
		counts:  cluster.Counts,
		sources: reloadable.New(cfg, func(cfg *config.Config) *source.Set {
			m.startSeriesAtZero(cfg)
			return source.NewSet(cfg)
		}),
		metrics: m,
		deadLetterManager: &deadletter.Manager{
			Topic:   cluster.Topics.Dead,
			Keep:    cfg.Dedup.Window,
			Log:     log,
			Metrics: deadletter.NewMetrics(registry),
		},
		waiters:       &waiters{byToken: map[string]*awaitedVerdict{}},
		unknownValues: &unknownValues{seen: map[unknownEntry]bool{}},
		outboxReaders: semaphore.NewWeighted(maxOutboxReaders),
	}
}

// newSilentShared is for a dry run or an offline task. Their work shows in no log and no metric.
func newSilentShared(cfg *config.Config, cluster *kafka.Cluster) *shared {
	s := newShared(cfg, cluster, slog.New(slog.DiscardHandler), prometheus.NewRegistry())
	s.isSilent = true
	return s
}
