package relay

import (
	"context"
	"log/slog"
	"net/http"
	"sync"
	"sync/atomic"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/ringonce/ringonce/config"
	"github.com/ringonce/ringonce/internal/admin/api"
	"github.com/ringonce/ringonce/internal/admin/peer"
	"github.com/ringonce/ringonce/internal/base/reloadable"
	"github.com/ringonce/ringonce/internal/base/timeutil"
	"github.com/ringonce/ringonce/internal/base/tracing"
	"github.com/ringonce/ringonce/internal/deadletter"
	"github.com/ringonce/ringonce/internal/erasure"
	"github.com/ringonce/ringonce/internal/kafka"
	"github.com/ringonce/ringonce/internal/source"
	"github.com/ringonce/ringonce/internal/stream"
)

// Relay is the relay role of one process, and what the tasks of its partitions share.
type Relay struct {
	log               *slog.Logger
	cluster           *kafka.Cluster
	member            *stream.Member
	peers             *peer.Server
	peerClient        *peer.Client
	deadLetterManager *deadletter.Manager
	tracer            tracing.Tracer

	// latestSetup has the senders of the newest configuration that the relay has taken up.
	latestSetup atomic.Pointer[setup]
	// isNeeded is set once the configuration has had a destination or a tool for the relay.
	isNeeded atomic.Bool
	// counts returns the installation's partition counts, which can grow at any time.
	counts    func() kafka.Counts
	inFlights inFlights
	// sources gives the labels that accounts have in the current configuration.
	sources *reloadable.Value[*source.Set]

	operationWatchers *operationWatchers
	operationsEnded   *prometheus.CounterVec
}

// New returns a relay and registers its metrics. It does not connect.
func New(cfg *config.Config, log *slog.Logger, registry prometheus.Registerer) (*Relay, error) {
	cluster, err := kafka.New(cfg)
	if err != nil {
		return nil, err
	}
	r := &Relay{
		log:        log,
		cluster:    cluster,
		counts:     cluster.Counts,
		peerClient: peer.NewClient(cfg, cluster),
		deadLetterManager: &deadletter.Manager{
			Topic:   cluster.Topics.Dead,
			Keep:    cfg.Dedup.Window,
			Log:     log,
			Metrics: deadletter.NewMetrics(registry),
		},
		sources:           reloadable.New(cfg, source.NewSet),
		operationWatchers: newOperationWatchers(),
		operationsEnded:   newOperationsEnded(registry),
	}
	first, err := r.newSetup(cfg, &setup{cfg: cfg})
	if err != nil {
		return nil, err
	}
	r.latestSetup.Store(first)
	r.isNeeded.Store(kafka.NeedsRelay(cfg))
	registry.MustRegister(senderCollector{relay: r})

	r.member = stream.NewMember(cfg, stream.Role{
		Name:         kafka.Relay,
		Input:        cluster.Topics.Outbox,
		Changelog:    cluster.Topics.RelayChangelog,
		Outputs:      []string{cluster.Topics.Dead},
		PersonalKeys: []string{deadletter.PersonalKeys, string(payloadPrefix), string(resultPrefix)},
		ReplayName:   string(api.Resend),
		Open:         r.openTask,
		OpenDryRun:   r.openDryRun,
		Watch:        peer.NewWatch(cfg, kafka.Relay),
		Log:          log,
		Metrics:      registry,
	})
	r.peers = peer.NewServer(kafka.Relay, r.member, &cfg.Admin)
	peer.ServeInTask(r.peers, peer.SetPause, (*task).setPause)
	peer.ServeInTask(r.peers, peer.StoppedQueues, (*task).stoppedQueues)
	peer.ServeInTask(r.peers, peer.StartRetry, (*task).startRetry)
	peer.ServeInTask(r.peers, peer.FindOperation, (*task).findOperation)
	peer.ServeErasures(r.peers, (*task).erase)
	peer.Serve(r.peers, peer.Operate, r.serveOperation)
	r.serveSearch()
	return r, nil
}

// partitions is the number of partitions among which limits and memory are divided. The process knows
// a new count before it is given any of the new partitions.
func (r *Relay) partitions() int { return int(r.counts().All.Last()) }

// openTask is called when a partition's state has been restored.
func (r *Relay) openTask(installation *kafka.Installation, partition int32, tx *stream.Tx) (stream.Task, error) {
	startOf := func(destination string) int64 {
		if !installation.HasStarted(destination) {
			return 0 // An inherited queue can be a tool's, which reads no effects.
		}
		return installation.StartOf(destination, partition)
	}
	if err := r.inheritIfNew(partition, tx, startOf); err != nil {
		return nil, err
	}
	t, err := r.newTask(installation.NewKeyer(), partition, tx, startOf)
	if err != nil {
		return nil, err // Returning t would put a nil *task into an interface that is not nil.
	}
	return t, nil
}

// openDryRun returns what the dry run of a resend needs, which is a planner without a task.
func (r *Relay) openDryRun(installation *kafka.Installation, _ int32, tx *stream.Tx) (stream.Replayer, error) {
	recovery, err := readRecovery(tx)
	if err != nil {
		return nil, err
	}
	erasures, err := erasure.Open(tx)
	if err != nil {
		return nil, err
	}
	keyer := installation.NewKeyer()
	return &resendPlanner{Relay: r, setup: r.latestSetup.Load(), tx: tx, keyer: keyer, recovery: recovery, erasures: erasures}, nil
}

// Run works until ctx ends, and then waits for the requests under way. Call it once. It does not
// connect before the configuration has a destination or a tool for the relay.
func (r *Relay) Run(ctx context.Context) error {
	for !kafka.NeedsRelay(r.latestSetup.Load().cfg.Current()) {
		if !timeutil.Sleep(ctx, reloadPollInterval) {
			return nil
		}
	}
	r.isNeeded.Store(true)
	defer r.peerClient.Close()
	ctx, stop := context.WithCancel(ctx)
	var following sync.WaitGroup
	defer following.Wait()
	defer stop()
	following.Go(func() { r.followReloads(ctx) })
	return r.member.Run(ctx, r.cluster)
}

// Ready returns nil once the relay works on its first partitions, or if it has nothing to do. A
// destination that is down does not make the relay unready.
func (r *Relay) Ready() error {
	if !r.isNeeded.Load() {
		return nil
	}
	return r.member.Ready()
}

// ServeHTTP answers the questions that other processes put to the owner of a partition.
func (r *Relay) ServeHTTP(w http.ResponseWriter, request *http.Request) {
	r.peers.ServeHTTP(w, request)
}

// Destinations returns each destination's status, summed over the partitions of this process.
func (r *Relay) Destinations() []api.Destination {
	var all []api.Destination
	for _, s := range r.latestSetup.Load().senders {
		all = append(all, s.status())
	}
	return all
}
