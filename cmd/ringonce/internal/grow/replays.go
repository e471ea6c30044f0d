package grow

// This file finds the replays that must end before a growth begins, because a replay reports on the
// partitions that there were at its start.

import (
	"context"
	"fmt"
	"slices"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/ringonce/ringonce/cmd/ringonce/internal/scratch"
	"github.com/ringonce/ringonce/internal/admin/api"
	"github.com/ringonce/ringonce/internal/admin/peer"
	"github.com/ringonce/ringonce/internal/kafka"
	"github.com/ringonce/ringonce/internal/stream"
)

// replayer is a role, with its kind of replay and the changelog that stores the replay's progress.
type replayer struct {
	role      string
	kind      api.ReplayKind
	changelog string
}

// requireNoReplay looks at the first count partitions of the processor and of the relay.
func (g *Grower) requireNoReplay(ctx context.Context, count int32) error {
	topics := g.cluster.Topics
	for _, r := range []replayer{{kafka.Processor, api.Rewind, topics.Changelog}, {kafka.Relay, api.Resend, topics.RelayChangelog}} {
		summaries, err := g.awaitSummaries(ctx, r.role, count)
		if err != nil {
			return err
		}
		if slices.ContainsFunc(summaries, func(s peer.Summary) bool { return s.Replay != nil }) {
			return fmt.Errorf("a %s is under way; wait until `ringonce status` no longer shows it", r.kind)
		}
		if isStopped := summaries == nil; isStopped {
			if err := g.requireNoStoredReplay(ctx, r); err != nil {
				return err
			}
		}
	}
	return nil
}

// requireNoStoredReplay reads the changelog of a role that has no process.
func (g *Grower) requireNoStoredReplay(ctx context.Context, r replayer) error {
	// Without a destination, a relay has nothing to resend, and may never run again.
	if r.role == kafka.Relay && len(g.cfg.Destinations) == 0 {
		return nil
	}
	reader, err := scratch.Connect(ctx, g.cfg)
	if err != nil {
		return err
	}
	defer reader.Close()
	replaying := map[int32]bool{}
	take := func(record *kgo.Record) error {
		isReplaying, isPosition, err := stream.ReplayingIn(record.Key, record.Value)
		if isReplaying {
			replaying[record.Partition] = true
		} else if isPosition {
			delete(replaying, record.Partition)
		}
		return err
	}
	err = reader.Read(ctx, []scratch.Topic{{Name: r.changelog, Take: take}}, func(done, total int64) error {
		g.options.Reading(done, total)
		return nil
	})
	if err != nil {
		return fmt.Errorf("read %s: %w", r.changelog, err)
	}
	if len(replaying) > 0 {
		return fmt.Errorf("a %s is under way; start a %s, and wait until `ringonce status` no longer shows it", r.kind, r.role)
	}
	return nil
}
