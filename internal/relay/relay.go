// Package relay delivers the outbox's effects to their destinations, and runs
// callers' operations at their tools, as one member of a consumer group.
//
// Reading the outbox never waits for a destination: each effect is copied to the
// queue of every destination that takes it, in the partition's state. What always holds:
//
//  1. A call has one delivery in a queue that is scheduled or under way. When that ends, its earliest unfinished one follows.
//  2. A request is made only after its claim has committed.
//  3. Memory holds only the requests that a destination's gate has let through.
//  4. An operation's record changes in the same transaction as its delivery, and a caller hears only what has committed.
//
// A crash leaves claims without outcomes. The next owner takes each for a request
// that may have arrived. A handover, and a failed commit, leave none: the process
// waits for its requests, or keeps their outcomes for its next term.
package relay

import (
	"context"
	"log/slog"
	"net/http"
	"slices"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/ringonce/ringonce/config"
	"github.com/ringonce/ringonce/internal/api"
	"github.com/ringonce/ringonce/internal/cluster"
	"github.com/ringonce/ringonce/internal/destination"
	"github.com/ringonce/ringonce/internal/event"
	"github.com/ringonce/ringonce/internal/letters"
	"github.com/ringonce/ringonce/internal/peer"
	"github.com/ringonce/ringonce/internal/stream"
)

// Relay is what the tasks of one process share.
type Relay struct {
	cfg    *config.Config
	log    *slog.Logger
	kafka  *cluster.Cluster
	member *stream.Member
	peers  *peer.Server
	office *letters.Office

	gates     []*gate    // of the destinations and then of the kinds, each in the order of their names
	mailboxes []*mailbox // by partition

	watchers   *watchers
	operations *prometheus.CounterVec
}

// New takes a configuration that has destinations or kinds. It registers the relay's metrics, and does not connect.
func New(cfg *config.Config, log *slog.Logger, registry prometheus.Registerer) (*Relay, error) {
	kafka, err := cluster.New(cfg)
	if err != nil {
		return nil, err
	}
	r := &Relay{cfg: cfg, log: log, kafka: kafka, watchers: &watchers{byKey: map[event.SubjectID][]chan struct{}{}}}
	r.office = &letters.Office{Topic: kafka.Topics.Dead, Keep: cfg.Dedup.Window, Log: log, Metrics: letters.NewMetrics(registry)}
	targets, err := destination.All(cfg)
	if err != nil {
		return nil, err
	}
	for _, target := range targets {
		r.gates = append(r.gates, newGate(target, cfg.Kafka.Partitions, log, registry))
	}
	tools, err := destination.Tools(cfg)
	if err != nil {
		return nil, err
	}
	tools = slices.DeleteFunc(tools, func(tool *destination.Tool) bool { return tool.ReadOnly })
	r.operations = newOperationMetrics(registry, tools)
	for _, tool := range tools {
		g := newGate(tool.Destination, cfg.Kafka.Partitions, log, registry)
		g.tool, r.gates = tool, append(r.gates, g)
	}
	for range cfg.Kafka.Partitions {
		r.mailboxes = append(r.mailboxes, newMailbox())
	}
	r.member = stream.NewMember(cfg, stream.Role{
		Name: cluster.Relay, Input: kafka.Topics.Outbox, Changelog: kafka.Topics.RelayChangelog, Outputs: []string{kafka.Topics.Dead},
		ReplayName: string(api.Resend), Log: log, Metrics: registry,
		Open: func(installation *cluster.Installation, partition int32, tx *stream.Tx) (stream.Task, error) {
			return r.open(installation.NewKeyer(), partition, tx, func(name string) int64 { return installation.StartOf(name, partition) })
		},
		Rehearse: func(installation *cluster.Installation, _ int32, tx *stream.Tx) (stream.Replayer, error) {
			return &selector{Relay: r, tx: tx, keyer: installation.NewKeyer()}, nil
		},
	})
	r.peers = peer.NewServer(cluster.Relay, r.member, cfg.Admin.SecondApprover)
	peer.ServeInTask(r.peers, peer.SetPause, (*task).setPause)
	peer.ServeInTask(r.peers, peer.FindOperation, (*task).findOperation)
	peer.Serve(r.peers, peer.Operate, r.serveOperation)
	return r, nil
}

// Run works until ctx ends, and then waits for the requests under way. Call it once.
func (r *Relay) Run(ctx context.Context) error { return r.member.Run(ctx, r.kafka) }

// Ready is nil once the relay works on its first partitions. No destination has a say in it.
func (r *Relay) Ready() error { return r.member.Ready() }

// ServeHTTP answers the other processes.
func (r *Relay) ServeHTTP(w http.ResponseWriter, request *http.Request) {
	r.peers.ServeHTTP(w, request)
}

// Destinations says what waits in the partitions of this process.
func (r *Relay) Destinations() []api.Destination {
	var all []api.Destination
	for _, g := range r.gates {
		all = append(all, g.status())
	}
	return all
}
