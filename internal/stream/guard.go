package stream

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/ringonce/ringonce/internal/base/timeutil"
	"github.com/ringonce/ringonce/internal/kafka"
	"github.com/ringonce/ringonce/internal/stream/ownership"
)

// repeatFaultAfter is how long the guard waits before it logs the same fault again.
const repeatFaultAfter = 10 * time.Minute

// topicGuard watches for changes to the topics that break a guarantee. Only a topic that
// was deleted and created again stops the partitions. After any other change, working on does less
// harm than stopping.
type topicGuard struct {
	role    *Role
	cluster *kafka.Installation
	admin   *kgo.Client
	faults  prometheus.Gauge
	// halt stops all the role's workers for good.
	halt context.CancelCauseFunc
}

// run checks the topics at the given interval until ctx ends.
func (g *topicGuard) run(ctx context.Context, interval time.Duration) {
	var watch kafka.FaultWatch
	lastLogged := map[kafka.Finding]time.Time{}
	for timeutil.Sleep(ctx, interval) {
		checkCtx, cancel := context.WithTimeout(ctx, requestTimeout)
		faults, err := watch.Next(checkCtx, g.cluster, g.admin)
		cancel()
		if err != nil {
			continue
		}
		g.faults.Set(float64(len(faults)))
		for _, fault := range faults {
			if time.Since(lastLogged[fault]) > repeatFaultAfter {
				lastLogged[fault] = time.Now()
				g.role.Log.Error("a topic is not as the guarantees need", "topic", fault.Topic, "error", fault.String())
			}
			if fault.Replaced && slices.Contains(g.role.topics(), fault.Topic) {
				g.halt(replacedError(fault.Topic))
			}
		}
	}
}

// replacedError is the error that stops a partition because one of its topics was replaced.
func replacedError(topic string) error {
	return fmt.Errorf("%w: %s was deleted and created again; %s", ownership.ErrLogChanged, topic, kafka.Restoring)
}
