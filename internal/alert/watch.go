package alert

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/ringonce/ringonce/internal/api"
	"github.com/ringonce/ringonce/internal/cluster"
)

const (
	// lookBack is how old a letter may be that is told when alerts are first turned on.
	lookBack    = 24 * time.Hour
	leaveWithin = 3 * time.Second
	remindAfter = time.Hour
)

func (a *Alerter) watchLetters(ctx context.Context) error {
	// The role that this process also has logs what there is to say of the cluster.
	installation, err := a.kafka.Await(ctx, slog.New(slog.DiscardHandler))
	if installation == nil {
		return err
	}
	clientCtx, abandon := context.WithCancel(context.WithoutCancel(ctx))
	defer abandon()
	client, err := installation.Client(
		kgo.WithContext(clientCtx),
		kgo.ConsumerGroup(a.kafka.Group("alerts")),
		kgo.ConsumeTopics(a.kafka.Topics.Dead),
		kgo.ConsumeResetOffset(kgo.NewOffset().AfterMilli(time.Now().Add(-lookBack).UnixMilli())),
		kgo.SessionTimeout(a.cfg.Kafka.SessionTimeout),
		kgo.HeartbeatInterval(min(a.cfg.Kafka.SessionTimeout/4, 3*time.Second)),
		kgo.FetchMaxBytes(1<<20),
		kgo.DisableAutoCommit(),
	)
	if err != nil {
		return err
	}
	for pending := newDigest(); ctx.Err() == nil; {
		a.gather(ctx, client, pending)
		if due, has := pending.due(); !has || time.Now().Before(due) {
			continue
		}
		if retryAfter, ok := a.send(ctx, pending.message()); !ok {
			pending.failed(time.Now(), retryAfter)
			continue
		}
		pending.sent(time.Now())
		commitCtx, cancel := context.WithTimeout(clientCtx, leaveWithin)
		_ = client.CommitUncommittedOffsets(commitCtx) // at worst these letters are told again
		cancel()
	}
	time.AfterFunc(leaveWithin, abandon)
	client.Close()
	return nil
}

// gather waits for letters, but not past the time when those that it has are due.
func (a *Alerter) gather(ctx context.Context, client *kgo.Client, pending *digest) {
	if due, has := pending.due(); has {
		var cancel context.CancelFunc
		ctx, cancel = context.WithDeadline(ctx, due)
		defer cancel()
	}
	fetches := client.PollFetches(ctx)
	fetches.EachRecord(func(record *kgo.Record) { pending.add(record.Value, time.Now()) })
	if err := fetches.Err(); err != nil && !errors.Is(err, ctx.Err()) {
		a.log.Warn("the dead letters can't be read for alerts", "error", err)
		cluster.Pause(ctx, sendWithin)
	}
}

// watchWaiting tells of a destination once, and then every hour until it has caught up.
func (a *Alerter) watchWaiting(ctx context.Context, destinations func() []api.Destination) {
	limit := a.cfg.Alerts.Waiting
	quietUntil := map[string]time.Time{}
	for cluster.Pause(ctx, time.Second) {
		for _, d := range destinations() {
			now := time.Now()
			if d.Waited(now) < limit {
				// No sooner, or one that hovers around the limit would flood.
				if soonest := now.Add(limit); quietUntil[d.Name].After(soonest) {
					quietUntil[d.Name] = soonest
				}
			} else if now.After(quietUntil[d.Name]) {
				if quietUntil[d.Name] = now.Add(remindAfter); !a.tellWaiting(ctx, &d, now) {
					quietUntil[d.Name] = now.Add(sendWithin)
				}
			}
		}
	}
}

func (a *Alerter) tellWaiting(ctx context.Context, d *api.Destination, now time.Time) bool {
	waited, why := d.Waited(now).Truncate(time.Second), ""
	if d.Paused != nil {
		why = ", which is paused"
	} else if d.BreakerOpen {
		why = ", which seems to be down"
	}
	_, ok := a.send(ctx, &message{
		Alert: "destination_behind", Destination: d.Name, WaitingSince: d.WaitingSince, WaitingSeconds: int64(waited.Seconds()),
		Text: fmt.Sprintf("an effect has waited %s for %s%s. See `ringonce status`.", waited, d.Name, why),
	})
	return ok
}
