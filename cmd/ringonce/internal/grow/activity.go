package grow

// This file finds the replays that must end before a growth begins, because a replay reports on the
// partitions that there were at its start.

import (
	"context"
	"fmt"
	"slices"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/ringonce/ringonce/cmd/ringonce/internal/scratch"
	"github.com/ringonce/ringonce/internal/admin/peer"
	"github.com/ringonce/ringonce/internal/kafka"
	"github.com/ringonce/ringonce/internal/stream"
)

// activity is what is going on in one role's partitions.
type activity struct {
	role string
	// isStopped says that the role has no process.
	isStopped   bool
	isReplaying bool
}

// requireNoReplay looks at the first count partitions of both roles.
func (g *Grower) requireNoReplay(ctx context.Context, count int32) error {
	for _, role := range []string{kafka.Processor, kafka.Relay} {
		found, err := g.activityOf(ctx, role, count)
		if err != nil {
			return err
		}
		if err := found.replayError(); err != nil {
			return err
		}
	}
	return nil
}

// activityOf asks a role's processes, or reads its changelog if it has none.
func (g *Grower) activityOf(ctx context.Context, role string, count int32) (activity, error) {
	summaries, err := g.awaitSummaries(ctx, role, count)
	if err != nil {
		return activity{}, err
	}
	if summaries == nil {
		return g.readActivity(ctx, role)
	}
	found := activity{role: role}
	found.isReplaying = slices.ContainsFunc(summaries, func(s peer.Summary) bool { return s.Replay != nil })
	return found, nil
}

// readActivity reads the changelog of a role that has no process.
func (g *Grower) readActivity(ctx context.Context, role string) (activity, error) {
	found := activity{role: role, isStopped: true}
	topic := g.cluster.Topics.Changelog
	if role == kafka.Relay {
		topic = g.cluster.Topics.RelayChangelog
		// Without a destination, a relay has nothing to send, and may never run again.
		if len(g.cfg.Destinations) == 0 {
			return found, nil
		}
	}
	reader, err := scratch.Connect(ctx, g.cfg)
	if err != nil {
		return found, err
	}
	defer reader.Close()
	isReplaying := make([]bool, reader.Cluster.Partitions())
	take := func(record *kgo.Record) error {
		hasReplay, isPosition, err := stream.ReplayingIn(record.Key, record.Value)
		if isPosition {
			isReplaying[record.Partition] = hasReplay
		}
		return err
	}
	err = reader.Read(ctx, []scratch.Topic{{Name: topic, Take: take}}, func(done, total int64) error {
		g.options.Reading(done, total)
		return nil
	})
	if err != nil {
		return found, fmt.Errorf("read %s: %w", topic, err)
	}
	found.isReplaying = slices.Contains(isReplaying, true)
	return found, nil
}

func (a activity) replayError() error {
	if !a.isReplaying {
		return nil
	}
	kind := "rewind"
	if a.role == kafka.Relay {
		kind = "resend"
	}
	return fmt.Errorf("a %s is under way; %swait until `ringonce status` no longer shows it", kind, a.startAdvice())
}

// startAdvice begins the advice in an error, if that advice needs a running process.
func (a activity) startAdvice() string {
	if a.isStopped {
		return "start a " + a.role + ", and "
	}
	return ""
}
