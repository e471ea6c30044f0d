package alert

import (
	"context"
	"maps"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/ringonce/ringonce/internal/base/timeutil"
	"github.com/ringonce/ringonce/internal/kafka"
)

// watchTopics reports each change to the topics that breaks a guarantee, and again every hour until
// it is mended.
func (a *Alerter) watchTopics(ctx context.Context, installation *kafka.Installation, client *kgo.Client, isLeader func() bool) {
	var watch kafka.FaultWatch
	reportedAt := map[kafka.Finding]time.Time{}
	for timeutil.Sleep(ctx, a.cfg.Kafka.SessionTimeout) {
		if !isLeader() {
			continue
		}
		checkCtx, cancel := context.WithTimeout(ctx, checkTimeout)
		faults, err := watch.Next(checkCtx, installation, client)
		cancel()
		if err != nil {
			continue
		}
		// Forget the faults that are due for a reminder, and those that have been mended.
		maps.DeleteFunc(reportedAt, func(fault kafka.Finding, at time.Time) bool {
			return time.Since(at) > remindAfter || !slices.Contains(faults, fault)
		})
		for _, fault := range faults {
			if _, reported := reportedAt[fault]; reported {
				continue
			}
			m := &message{Alert: "topic_fault", Topic: fault.Topic, Text: fault.String()}
			if _, ok := a.send(ctx, m); ok {
				reportedAt[fault] = time.Now()
			}
		}
	}
}
