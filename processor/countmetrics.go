package processor

import (
	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"

	"github.com/ringonce/ringonce/internal/kafka"
)

// registerCountMetrics adds the partition counts that the process knows. They differ while a growth is unfinished.
func registerCountMetrics(cluster *kafka.Cluster, registry prometheus.Registerer) {
	factory := promauto.With(registry)
	factory.NewGaugeFunc(prometheus.GaugeOpts{
		Name: "ringonce_partition_count",
		Help: "The installation's partitions, with those of an unfinished growth.",
	}, func() float64 { return float64(cluster.Counts().All.Last()) })
	factory.NewGaugeFunc(prometheus.GaugeOpts{
		Name: "ringonce_open_partition_count",
		Help: "The partitions that get new calls.",
	}, func() float64 { return float64(cluster.Counts().Open.Last()) })
}
