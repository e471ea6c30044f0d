package stream

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"sync/atomic"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/ringonce/ringonce/config"
	"github.com/ringonce/ringonce/internal/base/timeutil"
	"github.com/ringonce/ringonce/internal/kafka"
)

const (
	// leaveTimeout bounds a request to leave the group, which only saves the others some waiting.
	leaveTimeout = 3 * time.Second
	// heartbeatEvery bounds how long it takes to hear that a partition is free.
	heartbeatEvery = 500 * time.Millisecond
	// checkPlanEvery bounds how long a member has news for the leader before it asks for a rebalance.
	checkPlanEvery = 250 * time.Millisecond
	// logGroupErrorEvery keeps an error that repeats from flooding the log.
	logGroupErrorEvery = 10 * time.Second
)

// group is the process's membership of a role's consumer group. The group only hands out partitions:
// its client fetches nothing and commits nothing.
type group struct {
	name           string
	input          string
	sessionTimeout time.Duration
	cluster        *kafka.Installation
	balancer       *balancer
	log            *slog.Logger

	// idFile keeps the member id across restarts, and savedID is the id last written to it.
	idFile  string
	savedID string

	// rebalanced holds a value if a rebalance has ended since the last value was taken.
	rebalanced chan struct{}
	// planToCheck holds a value if the plan or the partition count has changed since the last value was taken.
	planToCheck chan struct{}

	// client is set before any listener is called.
	client atomic.Pointer[kgo.Client]
	// clientCtx outlives the member's context, so that the client can still leave the group.
	clientCtx context.Context
	abandon   context.CancelFunc
}

// rebalanceListener hears of the group's decisions. Its functions are called one at a time, and the
// rebalance waits for them.
type rebalanceListener struct {
	// revoked is called with the partitions that the process has lost or must give up.
	revoked func(partitions []int32)
	// assigned is called at the end of each rebalance, with all that the process owns and follows.
	assigned func(owns, follows []int32)
}

func newGroup(role *Role, cluster *kafka.Installation, cfg *config.Config, behind func() []int64) *group {
	return &group{
		name:           cluster.Group(role.Name),
		input:          role.Input,
		sessionTimeout: cfg.Kafka.SessionTimeout,
		cluster:        cluster,
		log:            role.Log,
		idFile:         cluster.MemberFile(role.Name),
		rebalanced:     make(chan struct{}, 1),
		planToCheck:    make(chan struct{}, 1),
		balancer: &balancer{
			input:    role.Input,
			hasGrown: func() bool { return cluster.Counts().All.HasGrown() },
			standbys: cfg.Kafka.StandbyReplicas,
			rack:     cfg.Kafka.Rack,
			behind:   behind,
		},
	}
}

// join starts to take part in the group, in the background. If it succeeds, the caller must call close.
func (g *group) join(ctx context.Context, listener rebalanceListener) error {
	onAssigned := func(_ context.Context, client *kgo.Client, _ map[string][]int32) {
		g.client.Store(client) // The first rebalance can end before join has the client.
		g.saveMemberID(client)
		share := g.balancer.lastShare()
		listener.assigned(share.Owns, share.Follows)
		g.checkPlanSoon()
		select {
		case g.rebalanced <- struct{}{}:
		default:
		}
	}
	onRevoked := func(_ context.Context, _ *kgo.Client, partitions map[string][]int32) {
		listener.revoked(partitions[g.input])
	}
	g.clientCtx, g.abandon = context.WithCancel(context.WithoutCancel(ctx))
	client, err := g.cluster.Client(
		kgo.WithContext(g.clientCtx),
		kgo.ConsumerGroup(g.name),
		g.cluster.Advertised(g.clientCtx),
		kgo.ConsumeTopics(g.input),
		kgo.Balancers(g.balancer),
		kgo.SessionTimeout(g.sessionTimeout),
		kgo.HeartbeatInterval(min(g.sessionTimeout/4, heartbeatEvery)),
		kgo.DisableAutoCommit(),
		kgo.OnPartitionsAssigned(onAssigned),
		kgo.OnPartitionsRevoked(onRevoked),
		kgo.OnPartitionsLost(onRevoked),
	)
	if err != nil {
		g.abandon()
		return err
	}
	client.PauseFetchTopics(g.input) // Each owner fetches for itself.
	g.client.Store(client)
	return nil
}

// leave tells the coordinator that the process is going, so that the others take over at once.
func (g *group) leave() {
	ctx, cancel := context.WithTimeout(g.clientCtx, leaveTimeout)
	defer cancel()
	if err := g.client.Load().LeaveGroupContext(ctx); err != nil {
		g.log.Warn("could not leave the group, so others take over only after kafka.session_timeout", "error", err)
	}
}

// close drops the client without waiting for Kafka.
func (g *group) close() {
	g.abandon()
	g.client.Load().Close()
}

// checkMembership sends a heartbeat, and returns an error unless the coordinator still knows the
// process as a member of the current generation.
func (g *group) checkMembership(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	client := g.client.Load()
	request := kmsg.NewPtrHeartbeatRequest()
	request.Group = g.name
	request.MemberID, request.Generation = client.GroupMetadata()
	response, err := request.RequestWith(ctx, client)
	if err == nil {
		err = kerr.ErrorForCode(response.ErrorCode)
	}
	// A member keeps its partitions during a cooperative rebalance.
	if err != nil && !errors.Is(err, kerr.RebalanceInProgress) {
		return fmt.Errorf("confirm membership of the group: %w", err)
	}
	return nil
}

// logErrors runs until ctx ends. It polls the client, which fetches nothing, for the errors that
// franz-go reports that way, such as a session timeout that the broker refuses.
func (g *group) logErrors(ctx context.Context) {
	var lastLogged time.Time
	for {
		failures := g.client.Load().PollFetches(ctx).Errors()
		if ctx.Err() != nil {
			return
		}
		if len(failures) > 0 && time.Since(lastLogged) > logGroupErrorEvery {
			lastLogged = time.Now()
			g.log.Warn("trouble in the consumer group", "group", g.name, "error", failures[0].Err)
		}
	}
}

// rebalanceWhenNeeded runs until ctx ends. It asks for a rebalance whenever the process has learned of
// new partitions, or a partition that it follows has become warm. The leader may be waiting for either.
func (g *group) rebalanceWhenNeeded(ctx context.Context) {
	for timeutil.Sleep(ctx, checkPlanEvery) {
		if g.balancer.needsRebalance() {
			g.client.Load().ForceRebalance()
		}
		if g.balancer.isWarmingUp() {
			continue
		}
		// Until the next rebalance or growth there can be no news, and an idle process should not wake.
		select {
		case <-ctx.Done():
		case <-g.planToCheck:
		}
	}
}

// checkPlanSoon makes [group.rebalanceWhenNeeded] look for news again.
func (g *group) checkPlanSoon() {
	select {
	case g.planToCheck <- struct{}{}:
	default:
	}
}

// refreshMetadata makes the group's client learn of partitions that have been added.
func (g *group) refreshMetadata() { g.client.Load().ForceMetadataRefresh() }

// memberID is empty while the process is not in the group.
func (g *group) memberID() string {
	id, _ := g.client.Load().GroupMetadata()
	return id
}

// saveMemberID writes the member id to the disk for evictPredecessor. That only saves time, so an
// error is ignored.
func (g *group) saveMemberID(client *kgo.Client) {
	if id, _ := client.GroupMetadata(); id != g.savedID {
		g.savedID = id
		_ = os.WriteFile(g.idFile, []byte(id), 0o600)
	}
}

// evictPredecessor removes from the group the process that last ran on this disk. A process that was
// killed stays in its group until its session ends, and holds up every rebalance. This process has
// the lock on the disk, so it knows that the other is gone. That only saves time, so errors are
// ignored.
func (g *group) evictPredecessor(ctx context.Context, admin *kgo.Client) {
	id, err := os.ReadFile(g.idFile)
	if err != nil {
		return
	}
	_ = g.remove(ctx, admin, string(id), "its process has started again")
}

// remove takes another member out of the group, which starts a rebalance. Kafka demands the right to
// Read the group for that, as it does for joining.
func (g *group) remove(ctx context.Context, admin *kgo.Client, memberID, reason string) error {
	ctx, cancel := context.WithTimeout(ctx, leaveTimeout)
	defer cancel()
	request := kmsg.NewPtrLeaveGroupRequest()
	request.Group = g.name
	request.MemberID = memberID // Older versions of the request have this in place of Members.
	request.Members = []kmsg.LeaveGroupRequestMember{{MemberID: memberID, Reason: &reason}}
	response, err := request.RequestWith(ctx, admin)
	if err != nil {
		return err
	}
	code := response.ErrorCode
	for _, member := range response.Members {
		code = cmp.Or(code, member.ErrorCode)
	}
	return kerr.ErrorForCode(code)
}
