package processor

import (
	"context"
	"log/slog"
	"net/http"
	"sync"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/ringonce/ringonce/config"
	"github.com/ringonce/ringonce/dedup"
	"github.com/ringonce/ringonce/internal/admin/api"
	"github.com/ringonce/ringonce/internal/admin/peer"
	"github.com/ringonce/ringonce/internal/books/inquiry"
	"github.com/ringonce/ringonce/internal/books/runner"
	"github.com/ringonce/ringonce/internal/callstate"
	"github.com/ringonce/ringonce/internal/deadletter"
	"github.com/ringonce/ringonce/internal/kafka"
	"github.com/ringonce/ringonce/internal/ledger"
	"github.com/ringonce/ringonce/internal/stream"
)

// Processor is one member of the group that processes an installation's events.
type Processor struct {
	cluster *kafka.Cluster
	member  *stream.Member
	// live is what the tasks share, other than those of a dry run.
	live *shared
	// peerServer answers the installation's other processes, and peerClient asks them.
	peerServer *peer.Server
	peerClient *peer.Client
}

// New returns a processor, and registers its metrics. It does not connect to Kafka.
func New(cfg *config.Config, log *slog.Logger, registry prometheus.Registerer) (*Processor, error) {
	cluster, err := kafka.New(cfg)
	if err != nil {
		return nil, err
	}
	live := newShared(cfg, cluster, log, registry)
	peerClient := peer.NewClient(cfg, cluster)
	var member *stream.Member
	live.runner = runner.New(cfg, peerClient, func(ctx context.Context, partition int32, work func(dedup.Store) error) error {
		return member.Do(ctx, partition, func(t stream.Task) error { return work(t.(*task).tx) })
	}, log, registry)
	inquirer := inquiry.New(cfg, live.runner.ApplyEnd, log, registry)
	member = stream.NewMember(cfg, stream.Role{
		Name:         kafka.Processor,
		Input:        cluster.Topics.Events,
		Changelog:    cluster.Topics.Changelog,
		Outputs:      []string{cluster.Topics.Outbox, cluster.Topics.Dead},
		PersonalKeys: []string{deadletter.PersonalKeys, callstate.OpenCallPrefix},
		KeepsNoInput: true,
		ReplayName:   string(api.Rewind),
		Watch:        peer.NewWatch(cfg, kafka.Processor),
		Log:          log,
		Metrics:      registry,
		// Both functions return a literal nil with an error. A nil *task would make an interface
		// that is not nil.
		Open: func(installation *kafka.Installation, partition int32, tx *stream.Tx) (stream.Task, error) {
			t, err := live.openTask(installation.NewKeyer(), partition, tx, tx.Now)
			if err != nil {
				return nil, err
			}
			if err := t.openLedger(installation.TopicID(cluster.Topics.Outbox), tx.Wake); err != nil {
				t.Close()
				return nil, err
			}
			t.newRecord = tx.NewRecord
			t.calls.overdue = newOverdueCalls(inquirer, tx.Wake)
			if t.callLists != nil {
				t.listPuller = newListPuller(peerClient, tx.Wake)
			}
			t.releaseBooks = live.runner.Own(installation, partition)
			return t, nil
		},
		OpenDryRun: func(installation *kafka.Installation, partition int32, tx *stream.Tx) (stream.Replayer, error) {
			t, err := newSilentShared(cfg, cluster).openTask(installation.NewKeyer(), partition, tx, tx.Now)
			if err != nil {
				return nil, err
			}
			return t, nil
		},
		ForwardDryRun: func(ctx context.Context, partition int32, forwarded stream.DryRunForward) (stream.DryRunReply, error) {
			owner := peer.RolePartition{Role: kafka.Processor, Partition: partition}
			answer, err := peer.Ask(ctx, peerClient, peer.ForwardDryRun, owner, forwarded)
			return answer.Value, err
		},
	})
	peerServer := peer.NewServer(kafka.Processor, member, &cfg.Admin)
	peerServer.ServeDryRunForwards(cluster.MaxRecordBytes())
	peer.Serve(peerServer, peer.Verdict, func(ctx context.Context, _ int32, token string) (api.Verdict, error) {
		return live.waiters.await(ctx, token)
	})
	peer.ServeInTask(peerServer, peer.CallEnds, (*task).callEnds)
	peer.ServeInTask(peerServer, peer.LedgerTotals, fromLedger((*ledger.Ledger).Totals))
	peer.ServeInTask(peerServer, peer.LedgerLines, fromLedger((*ledger.Ledger).Lines))
	serveBooks(peerServer)
	peer.ServeErasures(peerServer, (*task).erase)
	serveSearch(peerServer)
	peer.ServeInTask(peerServer, peer.UnendedCalls, (*task).unendedCalls)
	peer.ServeInTask(peerServer, peer.CallList, (*task).listCalls)
	return &Processor{cluster: cluster, member: member, peerServer: peerServer, peerClient: peerClient, live: live}, nil
}

// Run works until ctx ends, and then stops cleanly. It waits for Kafka for as
// long as that is away, and creates the topics of a new installation. Call it once.
func (p *Processor) Run(ctx context.Context) error {
	defer p.peerClient.Close()
	// The runner outlives the tasks, which use its connection to Kafka.
	runnerCtx, stop := context.WithCancel(context.WithoutCancel(ctx))
	var running sync.WaitGroup
	running.Go(func() { p.live.runner.Run(runnerCtx) })
	defer running.Wait()
	defer stop()
	return p.member.Run(ctx, p.cluster)
}

// Ready returns nil once the processor works on its first partitions, and otherwise says why not.
func (p *Processor) Ready() error { return p.member.Ready() }

// ServeHTTP answers the installation's other processes, about timelines, dead
// letters, verdicts and rewinds. Serve it at /peer/v1/processor/ on admin.listen.
func (p *Processor) ServeHTTP(w http.ResponseWriter, r *http.Request) { p.peerServer.ServeHTTP(w, r) }
