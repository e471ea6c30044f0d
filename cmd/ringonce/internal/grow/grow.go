// Package grow raises the partition count of an installation, for `ringonce topics grow`.
//
// A growth has these steps:
//
//  1. Add the partitions to the topics.
//  2. Record the growth in the meta topic. The processes now take the new partitions.
//  3. Wait until the new partitions run.
//  4. Record that the growth is open. Only now do writers use the new count.
//
// The command keeps no state of its own, and each step does nothing if it has been done. If it is killed
// in step 1, the topics look as if someone had added partitions by hand. If it is killed later, the new
// partitions run and get no new calls. Either way the installation works on, and another run finishes the job.
package grow

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/ringonce/ringonce/config"
	"github.com/ringonce/ringonce/internal/admin/api"
	"github.com/ringonce/ringonce/internal/admin/peer"
	"github.com/ringonce/ringonce/internal/base/timeutil"
	"github.com/ringonce/ringonce/internal/kafka"
)

// Grower plans and carries out growths of one installation.
type Grower struct {
	cluster *kafka.Installation
	client  *kgo.Client
	peers   *peer.Client
}

// Connect returns a Grower for an installation that exists. The caller must close it.
func Connect(ctx context.Context, cfg *config.Config) (*Grower, error) {
	cluster, err := kafka.New(cfg)
	if err != nil {
		return nil, err
	}
	counts, err := cluster.StoredCounts(ctx)
	if err != nil {
		return nil, err
	}
	// The file may have the new count already, which every other command refuses.
	cfg.Kafka.Partitions = int(counts.Open.Last())
	installation, err := cluster.Existing(ctx)
	if err != nil {
		return nil, err
	}
	client, err := cluster.Client()
	if err != nil {
		return nil, err
	}
	return &Grower{cluster: installation, client: client, peers: peer.NewClient(cfg, cluster)}, nil
}

// Close closes the Grower's connections.
func (g *Grower) Close() {
	g.peers.Close()
	g.client.Close()
}

// Grow grows the installation to a count.
func (g *Grower) Grow(ctx context.Context, count int32) error {
	open := g.cluster.Counts().Open
	if open.Last() == count {
		return nil
	}
	history := append(slices.Clone(open), count)
	if !history.IsValid() {
		return fmt.Errorf("--partitions must be a greater multiple of %d", open.Last())
	}
	if err := g.cluster.AddPartitions(ctx, count); err != nil {
		return err
	}
	if err := g.cluster.RecordGrowth(ctx, history); err != nil {
		return err
	}
	for _, role := range []string{kafka.Processor, kafka.Relay} {
		for partition := open.Last(); partition < count; partition++ {
			if err := g.awaitRunning(ctx, peer.RolePartition{Role: role, Partition: partition}); err != nil {
				return err
			}
		}
	}
	return g.cluster.OpenGrowth(ctx, history)
}

// awaitRunning waits until a partition runs, or its role has no process.
func (g *Grower) awaitRunning(ctx context.Context, place peer.RolePartition) error {
	for {
		members, err := g.cluster.Members(ctx, g.client, place.Role)
		if err != nil || len(members) == 0 {
			return err
		}
		askCtx, cancel := context.WithTimeout(ctx, time.Second)
		answer, err := peer.Ask(askCtx, g.peers, peer.Summarize, place, struct{}{})
		cancel()
		if err == nil && answer.Value.State == api.StateRunning {
			return nil
		}
		if !timeutil.Sleep(ctx, 100*time.Millisecond) {
			return ctx.Err()
		}
	}
}
