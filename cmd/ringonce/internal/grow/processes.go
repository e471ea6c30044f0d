package grow

// This file asks the running processes, and their consumer groups.

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"golang.org/x/sync/errgroup"

	"github.com/ringonce/ringonce/internal/admin/api"
	"github.com/ringonce/ringonce/internal/admin/peer"
	"github.com/ringonce/ringonce/internal/base/timeutil"
	"github.com/ringonce/ringonce/internal/kafka"
)

const (
	// askTimeout bounds one request to Kafka, or one question to a partition.
	askTimeout = 5 * time.Second
	retryPause = 100 * time.Millisecond
	// maxQuestions bounds the connections to the processes.
	maxQuestions = 16
)

// keepTrying calls try until it succeeds or Options.Wait has passed, and returns its last error.
func (g *Grower) keepTrying(ctx context.Context, try func() error) error {
	deadline := time.Now().Add(g.options.Wait)
	for {
		err := try()
		if err == nil || errors.Is(err, kerr.GroupAuthorizationFailed) {
			return err
		}
		if time.Now().After(deadline) {
			return fmt.Errorf("gave up after %s: %w", timeutil.Format(g.options.Wait), err)
		}
		if !timeutil.Sleep(ctx, retryPause) {
			return ctx.Err()
		}
	}
}

func (g *Grower) members(ctx context.Context, role string) ([]kafka.Member, error) {
	ctx, cancel := context.WithTimeout(ctx, askTimeout)
	defer cancel()
	return g.cluster.Members(ctx, g.client, role)
}

// requireCurrentReleases returns an error if a process of any role has a release that can't grow.
func (g *Grower) requireCurrentReleases(ctx context.Context) error {
	var older []string
	for _, role := range []string{kafka.Gateway, kafka.Processor, kafka.Relay} {
		err := g.keepTrying(ctx, func() error {
			ctx, cancel := context.WithTimeout(ctx, askTimeout)
			defer cancel()
			addresses, err := g.cluster.OlderMembers(ctx, g.client, role)
			for _, address := range addresses {
				older = append(older, fmt.Sprintf("the %s at %q", role, address))
			}
			return err
		})
		if err != nil {
			return fmt.Errorf("find the release of each %s: %w", role, err)
		}
	}
	if len(older) > 0 {
		return fmt.Errorf("an older release, which would bill calls again after a growth, is running: %s; upgrade every process first",
			strings.Join(older, ", "))
	}
	return nil
}

// awaitSummaries waits until each of a role's first count partitions has been seen to run, and returns
// what they said. It returns nil if the role has no process.
func (g *Grower) awaitSummaries(ctx context.Context, role string, count int32) ([]peer.Summary, error) {
	summaries := make([]peer.Summary, count)
	err := g.keepTrying(ctx, func() error {
		members, err := g.members(ctx, role)
		if err != nil {
			return err
		}
		if len(members) == 0 {
			summaries = nil
			return nil
		}
		return g.askForSummaries(ctx, role, summaries)
	})
	return summaries, err
}

// askForSummaries asks the partitions whose summaries do not say that they run. It stops at the first that
// still does not run, and returns the reason.
func (g *Grower) askForSummaries(ctx context.Context, role string, summaries []peer.Summary) error {
	asking, ctx := errgroup.WithContext(ctx)
	asking.SetLimit(maxQuestions)
	for partition := range int32(len(summaries)) {
		if summaries[partition].State == api.StateRunning {
			continue
		}
		asking.Go(func() error {
			ctx, cancel := context.WithTimeout(ctx, askTimeout)
			defer cancel()
			answer, err := peer.Ask(ctx, g.peers, peer.Summarize, peer.RolePartition{Role: role, Partition: partition}, struct{}{})
			if err != nil {
				return fmt.Errorf("the %s's partition %d does not answer: %w", role, partition, err)
			}
			summaries[partition] = answer.Value
			if answer.Value.State != api.StateRunning {
				return fmt.Errorf("the %s's partition %d is %s; see `ringonce status`, and the log of %q", role, partition, answer.Value.State, answer.Owner)
			}
			return nil
		})
	}
	return asking.Wait()
}
