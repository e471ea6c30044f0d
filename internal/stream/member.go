package stream

import (
	"context"
	"crypto/rand"
	"errors"
	"os"
	"path/filepath"
	"sync"
	"sync/atomic"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/ringonce/ringonce/config"
	"github.com/ringonce/ringonce/internal/base/memory"
	"github.com/ringonce/ringonce/internal/kafka"
	"github.com/ringonce/ringonce/internal/stream/failover"
	"github.com/ringonce/ringonce/internal/stream/ownership"
	"github.com/ringonce/ringonce/internal/stream/replay"
	"github.com/ringonce/ringonce/internal/stream/store"
)

// Member is one process's part in a role's consumer group. Any goroutine may call its methods, also
// before and after [Member.Run].
type Member struct {
	role    *Role
	cfg     *config.Config
	metrics *metrics
	gauges  *restoreGauges
	workers *workers

	// These are nil until Run has reached Kafka.
	installation atomic.Pointer[kafka.Installation]
	replays      atomic.Pointer[replays]
	// presence is nil until Run has begun to join the group.
	presence atomic.Pointer[func() Presence]
}

// NewMember registers the role's metrics, and does not connect.
func NewMember(cfg *config.Config, role Role) *Member {
	metrics := newMetrics(role.Metrics, role.Name)
	gauges := new(restoreGauges)
	return &Member{role: &role, cfg: cfg, metrics: metrics, gauges: gauges, workers: newWorkers(gauges, metrics)}
}

// Run works until ctx ends. Then it lets each transaction under way finish, and leaves the group so
// that others take over at once. It also returns, with an error, if the local state's disk fails.
func (m *Member) Run(ctx context.Context, cluster *kafka.Cluster) (err error) {
	db, err := store.Open(m.stateDir(), memory.Budget(m.cfg.Memory), m.role.Log)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, db.Close()) }()
	// A crash during a dry run leaves its clone behind.
	if err := os.RemoveAll(m.dryRunDir()); err != nil {
		return err
	}
	installation, err := cluster.Await(ctx, m.role.Log)
	if installation == nil {
		return err // The error is nil if ctx has ended.
	}
	return m.runConnected(ctx, installation, db)
}

func (m *Member) stateDir() string  { return filepath.Join(m.cfg.DataDir, m.role.Name) }
func (m *Member) dryRunDir() string { return m.stateDir() + "-dry-run" }

// runConnected builds the member's parts, joins the group, and takes all down again in order.
func (m *Member) runConnected(ctx context.Context, cluster *kafka.Installation, db *store.DB) error {
	ctx, stop := context.WithCancel(ctx)
	defer stop()
	// Questions to Kafka have a client of their own, so that they can't hold up the heartbeats.
	admin, err := cluster.Client(kgo.WithContext(ctx))
	if err != nil {
		return err
	}
	defer admin.Close()
	// The guard ends working to stop all work on the partitions, while the process stays in its group
	// and shows why they have stopped.
	working, halt := context.WithCancelCause(ctx)
	defer halt(nil)

	restorer := newRestorer(m.role, cluster, db, m.gauges, m.metrics)
	group := newGroup(m.role, cluster, m.cfg, m.workers.behind)
	launcher := &launcher{
		working:    working,
		role:       m.role,
		cluster:    cluster,
		admin:      admin,
		db:         db,
		group:      group,
		restorer:   restorer,
		metrics:    m.metrics,
		keepUnused: m.cfg.Kafka.KeepUnusedState,
	}
	dryRuns := &dryRuns{working: working, role: m.role, cluster: cluster, admin: admin, db: db, dir: m.dryRunDir(), workers: m.workers}
	monitor := &monitor{role: m.role, admin: admin, db: db, workers: m.workers, gauges: m.gauges, metrics: m.metrics}
	guard := &topicGuard{role: m.role, cluster: cluster, admin: admin, faults: m.metrics.topicFaults, halt: halt}
	counts := &countFollower{role: m.role, cluster: cluster, restorer: restorer, workers: m.workers, group: group}
	counts.takeUp(cluster.Counts(), unseenEnd)
	m.replays.Store(&replays{input: m.role.Input, admin: admin, workers: m.workers, dryRuns: dryRuns})
	m.installation.Store(cluster)

	// The first plan needs to know how far behind this process is.
	if err := restorer.surveyDisk(); err != nil {
		return err
	}
	monitor.measure(ctx)
	group.evictPredecessor(ctx, admin)
	err = group.join(ctx, rebalanceListener{
		assigned: func(owns, follows []int32) { m.workers.reassign(owns, follows, launcher) },
		revoked:  m.workers.release,
	})
	if err != nil {
		return err
	}

	process := failover.ProcessID(rand.Text())
	m.presence.Store(new(func() Presence {
		return Presence{MemberID: group.memberID(), Process: process, Stopping: ctx.Done()}
	}))
	peers := &peerWatcher{role: m.role, cluster: cluster, admin: admin, group: group, metrics: m.metrics}

	var watchers sync.WaitGroup
	watchers.Go(func() { peers.run(ctx) })
	watchers.Go(func() { group.logErrors(ctx) })
	watchers.Go(func() { group.rebalanceWhenNeeded(ctx) })
	watchers.Go(func() { cluster.WatchCounts(ctx, admin, func(kafka.Counts) { group.refreshMetadata() }) })
	watchers.Go(func() { counts.run(ctx) })
	watchers.Go(func() { monitor.run(ctx) })
	watchers.Go(func() { restorer.purger.run(ctx) })
	watchers.Go(func() { guard.run(ctx, m.cfg.Kafka.SessionTimeout) })
	select {
	case <-ctx.Done():
	case <-db.Failed(): // Closing the database returns the cause.
	}
	stop()

	m.workers.releaseOwners()
	group.leave()
	watchers.Wait()
	group.close()
	m.workers.releaseAll() // This includes any owners that were assigned while leaving.
	dryRuns.awaitEnd()
	return nil
}

// Installation returns nil until Run has reached Kafka.
func (m *Member) Installation() *kafka.Installation { return m.installation.Load() }

// Presence returns what the member tells its peers. It is zero until Run has begun to join the group.
func (m *Member) Presence() Presence {
	if current := m.presence.Load(); current != nil {
		return (*current)()
	}
	return Presence{}
}

// Ready returns nil once the first partitions given to this process run or are warm, and for as long
// as none has stopped or is stuck. So a rolling restart waits until there is a standby again. Later
// restores don't count, because a rebalance would make every process unready at once.
func (m *Member) Ready() error { return m.workers.ready() }

// State returns what this process is doing as a partition's owner.
func (m *Member) State(partition int32) ownership.State { return m.workers.stateOf(partition) }

// RestoreProgress says how far the local state has come, for a partition that this process owns.
func (m *Member) RestoreProgress(partition int32) RestoreProgress {
	return m.gauges.of(partition).progress()
}

// Standbys lists the partitions that this process follows.
func (m *Member) Standbys() []Standby { return m.workers.standbys() }

// Do runs work in a partition's goroutine, on state that is all committed, and returns once what it
// wrote is committed too. An error from work drops the task. After any error the work may have been
// done or not, or may still run.
func (m *Member) Do(ctx context.Context, partition int32, work func(Task) error) error {
	return m.workers.do(ctx, partition, func(t *term) error { return work(t.task) })
}

// DoTogether is [Member.Do] for small work that many callers ask for at once. Their work shares one commit, so no
// caller waits for the commits of all those before it. The work may see what other such work has written in the batch.
func (m *Member) DoTogether(ctx context.Context, partition int32, work func(Task) error) error {
	c := command{work: func(t *term) error { return work(t.task) }, sharesBatch: true}
	return m.workers.submit(ctx, partition, c)
}

// Reopen ends each partition's task after its batch, without a drain, and opens it anew.
func (m *Member) Reopen() { m.workers.reopen() }

// StartReplay starts a partition's part of a replay or a dry run, and returns its progress. It starts
// nothing if the partition has had this request before, or is busy with another replay. In the second
// case it returns the progress of the other replay.
func (m *Member) StartReplay(ctx context.Context, partition int32, request replay.Request) (replay.Progress, error) {
	replays := m.replays.Load()
	if replays == nil {
		return replay.Progress{}, ErrNotRunning
	}
	return replays.start(ctx, partition, request)
}

// ReplayProgress returns the progress of the dry run with this id. If there is no such dry run, it
// returns the progress of the partition's latest replay, whatever the id of that.
func (m *Member) ReplayProgress(ctx context.Context, partition int32, id string) (replay.Progress, error) {
	replays := m.replays.Load()
	if replays == nil {
		return replay.Progress{}, ErrNotRunning
	}
	return replays.progress(ctx, partition, id)
}

// CancelReplay ends a replay or a dry run, and undoes nothing. With an empty id, it ends whichever
// replay is under way.
func (m *Member) CancelReplay(ctx context.Context, partition int32, id string) (replay.Progress, error) {
	replays := m.replays.Load()
	if replays == nil {
		return replay.Progress{}, ErrNotRunning
	}
	return replays.cancel(ctx, partition, id)
}

// ReceiveDryRunForward has a partition's dry run handle records as if they had come in its input.
func (m *Member) ReceiveDryRunForward(ctx context.Context, partition int32, forward DryRunForward) (DryRunReply, error) {
	replays := m.replays.Load()
	if replays == nil {
		return DryRunReply{}, ErrNotRunning
	}
	return replays.dryRuns.receive(ctx, partition, forward)
}
