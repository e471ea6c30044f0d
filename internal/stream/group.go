package stream

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"path/filepath"
	"slices"
	"sync"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/ringonce/ringonce/config"
	"github.com/ringonce/ringonce/internal/cluster"
	"github.com/ringonce/ringonce/internal/store"
)

const leaveTimeout = 3 * time.Second

// Member is one process's part in a role's consumer group.
type Member struct {
	role    Role
	cfg     *config.Config
	metrics *metrics

	// Set by Run before it joins.
	kafka *cluster.Installation
	group string
	db    *store.DB

	mu      sync.Mutex
	owners  map[int32]*owner
	joined  bool
	started bool // every partition of the first assignment has run
}

// NewMember registers the role's metrics, and does not connect.
func NewMember(cfg *config.Config, role Role) *Member {
	return &Member{role: role, cfg: cfg, metrics: newMetrics(role.Metrics, role.Name), owners: map[int32]*owner{}}
}

// Run works until ctx ends. Then it lets each transaction under way finish, and
// leaves the group so that others take over at once.
func (m *Member) Run(ctx context.Context, kafka *cluster.Cluster) (err error) {
	if m.db, err = store.Open(filepath.Join(m.cfg.DataDir, m.role.Name), m.role.Log); err != nil {
		return err
	}
	defer func() { err = errors.Join(err, m.db.Close()) }()
	installation, err := kafka.Await(ctx, m.role.Log)
	if installation == nil {
		return err
	}
	m.mu.Lock()
	m.kafka, m.group = installation, kafka.Group(m.role.Name)
	m.mu.Unlock()

	clientCtx, abandon := context.WithCancel(context.WithoutCancel(ctx))
	defer abandon()
	session := m.cfg.Kafka.SessionTimeout
	client, err := m.kafka.Client(
		kgo.WithContext(clientCtx),
		kgo.ConsumerGroup(m.group),
		m.kafka.Advertised(ctx),
		kgo.ConsumeTopics(m.role.Input),
		kgo.Balancers(kgo.CooperativeStickyBalancer()),
		kgo.SessionTimeout(session),
		kgo.HeartbeatInterval(min(session/4, time.Second)),
		kgo.DisableAutoCommit(),
		kgo.OnPartitionsAssigned(func(_ context.Context, client *kgo.Client, assigned map[string][]int32) {
			m.take(ctx, client, assigned[m.role.Input])
		}),
		kgo.OnPartitionsRevoked(m.onTakenAway),
		kgo.OnPartitionsLost(m.onTakenAway),
	)
	if err != nil {
		return err
	}
	client.PauseFetchTopics(m.role.Input) // each owner fetches for itself

	watchCtx, stopWatching := context.WithCancel(ctx)
	var watchers sync.WaitGroup
	watchers.Go(func() { m.logGroupErrors(watchCtx, client) })
	watchers.Go(func() { m.observe(watchCtx, client) })
	select {
	case <-ctx.Done():
	case <-m.db.Failed(): // Close says why
	}
	stopWatching()
	watchers.Wait()

	m.release(m.owned())
	leaveCtx, cancel := context.WithTimeout(clientCtx, leaveTimeout)
	defer cancel()
	if leaveErr := client.LeaveGroupContext(leaveCtx); leaveErr != nil {
		m.role.Log.Warn("could not leave the group, so others take over only after kafka.session_timeout", "error", leaveErr)
	}
	abandon()
	client.Close()
	m.release(m.owned()) // any that were assigned while leaving
	return nil
}

func (m *Member) take(ctx context.Context, groupClient *kgo.Client, partitions []int32) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.joined = true
	for _, partition := range partitions {
		if m.owners[partition] == nil {
			m.owners[partition] = startOwner(ctx, m, groupClient, partition)
		}
	}
}

func (m *Member) onTakenAway(_ context.Context, _ *kgo.Client, partitions map[string][]int32) {
	m.release(partitions[m.role.Input])
}

// release returns once the partitions' owners have stopped.
func (m *Member) release(partitions []int32) {
	var stopping []*owner
	m.mu.Lock()
	for _, partition := range partitions {
		if o := m.owners[partition]; o != nil {
			o.cancel()
			stopping = append(stopping, o)
		}
	}
	m.mu.Unlock()
	for _, o := range stopping {
		select {
		case <-o.done:
		case <-m.db.Failed(): // it may never return from a write, and its successor will fence it
		}
		m.mu.Lock()
		if m.owners[o.partition] == o {
			delete(m.owners, o.partition)
			m.metrics.forget(o.partition)
		}
		m.mu.Unlock()
	}
}

func (m *Member) owned() []int32 {
	m.mu.Lock()
	defer m.mu.Unlock()
	return slices.Collect(maps.Keys(m.owners))
}

func (m *Member) ownerOf(partition int32) *owner {
	m.mu.Lock()
	defer m.mu.Unlock()
	return m.owners[partition]
}

// Installation is nil until Run has reached Kafka.
func (m *Member) Installation() *cluster.Installation {
	m.mu.Lock()
	defer m.mu.Unlock()
	return m.kafka
}

// State is restoring, running or stopped, or empty for a partition that this process does not own.
func (m *Member) State(partition int32) string {
	if o := m.ownerOf(partition); o != nil {
		return stateNames[o.currentState()]
	}
	return ""
}

// logGroupErrors polls a client that fetches nothing, for the errors that
// franz-go reports that way, such as a session timeout that the broker refuses.
func (m *Member) logGroupErrors(ctx context.Context, client *kgo.Client) {
	var lastLogged time.Time
	for {
		failures := client.PollFetches(ctx).Errors()
		if ctx.Err() != nil {
			return
		}
		if len(failures) > 0 && time.Since(lastLogged) > 10*time.Second {
			lastLogged = time.Now()
			m.role.Log.Warn("trouble in the consumer group", "group", m.group, "error", failures[0].Err)
		}
	}
}

// stillInGroup asks the coordinator. A process that was paused believes in its
// partitions until its next heartbeat, and would fence their new owners.
func (m *Member) stillInGroup(ctx context.Context, groupClient *kgo.Client) error {
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	request := kmsg.NewPtrHeartbeatRequest()
	request.Group = m.group
	request.MemberID, request.Generation = groupClient.GroupMetadata()
	response, err := request.RequestWith(ctx, groupClient)
	if err == nil {
		err = kerr.ErrorForCode(response.ErrorCode)
	}
	if err != nil && !errors.Is(err, kerr.RebalanceInProgress) {
		return fmt.Errorf("confirm membership of the group: %w", err)
	}
	return nil
}

// Ready is nil once the first partitions given to this process run, and while
// none has stopped. Later restores don't count: a rebalance would make every
// process unready at once.
func (m *Member) Ready() error {
	m.mu.Lock()
	defer m.mu.Unlock()
	if !m.joined {
		return errors.New("it has not joined its group yet")
	}
	for partition, o := range m.owners {
		switch state := o.currentState(); {
		case state == stateStopped:
			return fmt.Errorf("partition %d has stopped; the log says why", partition)
		case o.failures.Load() >= stuckAfter:
			return fmt.Errorf("partition %d keeps starting over; the log says why", partition)
		case state == stateRestoring && !m.started:
			return fmt.Errorf("partition %d is being restored", partition)
		}
	}
	m.started = true
	return nil
}
