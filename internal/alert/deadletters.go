package alert

import (
	"context"
	"errors"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/ringonce/ringonce/internal/kafka"
)

const (
	// lookBack is how far back the group starts reading when alerts are first turned on.
	lookBack = 24 * time.Hour
	// groupTimeout bounds a commit of offsets, and leaving the group at shutdown.
	groupTimeout = 3 * time.Second
	// readWarningInterval is the least time between two warnings that the topic can't be read.
	readWarningInterval = 10 * time.Second
)

// runInGroup joins the alerts' consumer group, and reports dead letters until ctx ends.
//
// The group also elects a leader: the member that has partition 0. Only the leader runs the checks
// that concern the whole installation, so that each of those alerts is sent once.
func (a *Alerter) runInGroup(ctx context.Context) error {
	// A fault in the topics must not end the alerter, because the roles may have started before it.
	installation := a.cluster.AwaitKnown(ctx)
	if installation == nil {
		return nil
	}
	// The client outlives ctx, so that it can still commit and leave the group.
	clientCtx, abandon := context.WithCancel(context.WithoutCancel(ctx))
	defer abandon()
	var isLeader atomic.Bool
	client, err := a.joinGroup(clientCtx, installation, &isLeader)
	if err != nil {
		return err
	}
	var watching sync.WaitGroup
	// The group takes a growth's partitions once its clients have refreshed their metadata, which WatchCounts does.
	watching.Go(func() { installation.WatchCounts(ctx, client, func(kafka.Counts) {}) })
	watching.Go(func() { a.watchTopics(ctx, installation, client, isLeader.Load) })
	watching.Go(func() { a.watchOutbox(ctx, installation, client, isLeader.Load) })
	watching.Go(func() { a.watchSources(ctx, isLeader.Load) })
	watching.Go(func() { a.watchBooks(ctx, isLeader.Load) })

	pending := newDigest()
	for ctx.Err() == nil {
		a.poll(ctx, client, pending)
		if due, ok := pending.due(); !ok || time.Now().Before(due) {
			continue
		}
		retryAfter, accepted := a.send(ctx, pending.message())
		if !accepted {
			pending.failed(time.Now(), retryAfter)
			continue
		}
		pending.sent(time.Now())
		commitCtx, cancel := context.WithTimeout(clientCtx, groupTimeout)
		_ = client.CommitUncommittedOffsets(commitCtx) // At worst, these dead letters are reported again.
		cancel()
	}
	time.AfterFunc(groupTimeout, abandon)
	watching.Wait()
	client.Close()
	return nil
}

// joinGroup returns a consumer of the dead letter topic, which keeps isLeader up to date.
func (a *Alerter) joinGroup(ctx context.Context, installation *kafka.Installation, isLeader *atomic.Bool) (*kgo.Client, error) {
	setLeader := func(value bool) func(context.Context, *kgo.Client, map[string][]int32) {
		return func(_ context.Context, _ *kgo.Client, changed map[string][]int32) {
			if slices.Contains(changed[a.cluster.Topics.Dead], 0) {
				isLeader.Store(value)
			}
		}
	}
	return installation.Client(
		kgo.WithContext(ctx),
		kgo.ConsumerGroup(a.cluster.Group("alerts")),
		kgo.ConsumeTopics(a.cluster.Topics.Dead),
		kgo.ConsumeResetOffset(kgo.NewOffset().AfterMilli(time.Now().Add(-lookBack).UnixMilli())),
		kgo.SessionTimeout(a.cfg.Kafka.SessionTimeout),
		kgo.HeartbeatInterval(min(a.cfg.Kafka.SessionTimeout/4, 3*time.Second)),
		kgo.FetchMaxBytes(1<<20),
		kgo.DisableAutoCommit(),
		kgo.OnPartitionsAssigned(setLeader(true)),
		kgo.OnPartitionsRevoked(setLeader(false)),
		kgo.OnPartitionsLost(setLeader(false)),
	)
}

// poll adds the next dead letters to the digest. It stops waiting for them when the digest is due.
func (a *Alerter) poll(ctx context.Context, client *kgo.Client, pending *digest) {
	if due, ok := pending.due(); ok {
		var cancel context.CancelFunc
		ctx, cancel = context.WithDeadline(ctx, due)
		defer cancel()
	}
	fetches := client.PollFetches(ctx)
	fetches.EachRecord(func(record *kgo.Record) { pending.add(record.Value, time.Now()) })
	err := fetches.Err()
	if err == nil || errors.Is(err, ctx.Err()) {
		return
	}
	if time.Since(a.lastReadWarning) > readWarningInterval {
		a.lastReadWarning = time.Now()
		a.log.Warn("the dead letters can't be read for alerts", "error", err)
	}
}
