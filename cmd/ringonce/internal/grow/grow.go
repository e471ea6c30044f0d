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
	"errors"
	"fmt"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/ringonce/ringonce/config"
	"github.com/ringonce/ringonce/internal/admin/peer"
	"github.com/ringonce/ringonce/internal/kafka"
)

// Options says how a Grower waits, and whom it tells of its progress.
type Options struct {
	// Wait bounds each wait for the processes.
	Wait time.Duration
	// Step is told of each step of a growth before it begins.
	Step func(text string)
	// Reading is told how many offsets of a stopped role's changelog have been read, and how many there are.
	Reading func(done, total int64)
}

// Grower plans and carries out growths of one installation.
type Grower struct {
	options Options
	cfg     *config.Config
	cluster *kafka.Installation
	client  *kgo.Client
	peers   *peer.Client
}

// Connect returns a Grower for an installation that exists. The caller must close it.
func Connect(ctx context.Context, file *config.Config, options Options) (*Grower, error) {
	cfg := new(*file)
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
	return &Grower{options: options, cfg: cfg, cluster: installation, client: client, peers: peer.NewClient(cfg, cluster)}, nil
}

// Close closes the Grower's connections.
func (g *Grower) Close() {
	g.peers.Close()
	g.client.Close()
}

// Grow carries a plan out, and marks it as done.
func (g *Grower) Grow(ctx context.Context, plan *Plan) error {
	g.options.Step("Adding the partitions to the topics.")
	if err := g.cluster.AddPartitions(ctx, plan.To); err != nil {
		return err
	}
	// An older process may have joined since the plan was made. From now on none can start.
	if err := g.requireCurrentReleases(ctx); err != nil {
		return err
	}
	if err := g.cluster.RecordGrowth(ctx, plan.History); err != nil {
		return err
	}
	g.options.Step("Waiting until the new partitions run.")
	for _, role := range []string{kafka.Processor, kafka.Relay} {
		if _, err := g.awaitSummaries(ctx, role, plan.To); err != nil {
			return err
		}
	}
	g.options.Step("Opening the new partitions to new calls.")
	if err := g.cluster.OpenGrowth(ctx, plan.History); err != nil {
		return err
	}
	plan.State = Done
	return nil
}

// NamePermissions adds to an error by which Kafka denies a request the permissions that a growth needs.
func NamePermissions(err error) error {
	var needed string
	switch {
	case errors.Is(err, kerr.GroupAuthorizationFailed):
		needed = "Describe on the groups of the gateway, the processor and the relay"
	case errors.Is(err, kerr.TopicAuthorizationFailed):
		needed = "Describe and DescribeConfigs on all six topics, and Read on the meta topic and the changelogs"
	default:
		return err
	}
	return fmt.Errorf("%w\nthe Kafka user needs %s; the role grower of deploy/kafka/acls.sh has all that this command needs", err, needed)
}
