package peer

// This file finds out which partitions there are. The count can grow at any time, so the [Client] has no
// list of them: whoever asks several partitions first gets a [View], and keeps it for the whole request.

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/ringonce/ringonce/internal/kafka"
	"github.com/ringonce/ringonce/internal/partitioning"
)

// KnownCounts asks a process, whatever it owns, for the partition counts that it has read.
const KnownCounts Question[struct{}, Counts] = "counts"

// Counts is [kafka.Counts] as a document.
type Counts struct {
	All  partitioning.History `json:"all"`
	Open partitioning.History `json:"open"`
}

// countsTimeout bounds each try at getting the counts. It is short, so that a request has time left for
// its partitions while Kafka is away.
const countsTimeout = time.Second

// View is the installation's partitions at one moment. It never changes.
type View struct {
	client *Client
	counts kafka.Counts
	// unused has those of the processor's partitions that an unfinished growth has added, and whose input
	// has never had a record.
	unused map[int32]bool
	// doubt says why there may be more partitions. It is nil if the counts are certain.
	doubt error
}

// View returns the partitions as they are now. While Kafka is away it goes by what the processors know. If
// one of them does not answer either, the view may lack partitions. A sum therefore needs [Client.Ledgers].
func (c *Client) View(ctx context.Context) *View {
	conn, err := c.connect(ctx)
	if err != nil {
		return &View{client: c, counts: c.cluster.Counts(), doubt: err}
	}
	readCtx, cancel := context.WithTimeout(ctx, countsTimeout)
	defer cancel()
	counts, err := conn.ReadCounts(readCtx, conn.client)
	if err != nil {
		return c.viewOfProcessors(ctx, err)
	}
	v := &View{client: c, counts: counts, unused: map[int32]bool{}}
	if counts.IsGrowing() {
		for partition, progress := range conn.ProgressOf(readCtx, conn.client, kafka.Processor) {
			v.unused[partition] = partition >= counts.Open.Last() && progress.End == 0
		}
	}
	return v
}

// viewOfProcessors takes the latest counts that any processor knows. A new partition gets a call only
// after the owners of its ancestors have heard of the growth, so no call is outside that view.
func (c *Client) viewOfProcessors(ctx context.Context, readErr error) *View {
	ctx, cancel := context.WithTimeout(ctx, countsTimeout)
	defer cancel()
	v := &View{client: c, counts: c.cluster.Counts()}
	members, _ := c.members(ctx, kafka.Processor, time.Time{}) // After an error, there are none.
	answers := make([]Counts, len(members))
	errs := make([]error, len(members))
	var asking sync.WaitGroup
	for i, member := range members {
		asking.Go(func() {
			answers[i], errs[i] = AskProcess(ctx, c, KnownCounts, kafka.Processor, member.Address, struct{}{})
		})
	}
	asking.Wait()
	for _, known := range answers {
		if kafka.Counts(known).IsAheadOf(v.counts) {
			v.counts = kafka.Counts(known)
		}
	}
	if len(members) == 0 || errors.Join(errs...) != nil {
		v.doubt = fmt.Errorf("neither Kafka nor all the processors tell how many partitions there are: %w", readErr)
	}
	return v
}

// knownCounts answers [KnownCounts].
func (s *Server) knownCounts(context.Context, int32, struct{}) (Counts, error) {
	return Counts(s.member.Installation().Counts()), nil
}

// Counts returns the view's partition counts.
func (v *View) Counts() kafka.Counts { return v.counts }

// All lists every partition of the given roles: role by role, and in order within a role.
func (v *View) All(roles ...string) []RolePartition {
	var partitions []RolePartition
	for _, role := range roles {
		for partition := range v.counts.All.Last() {
			partitions = append(partitions, RolePartition{Role: role, Partition: partition})
		}
	}
	return partitions
}

// InUse is like [View.All], and leaves out the partitions of an unfinished growth that can hold nothing
// yet. So a request does not wait for those to get owners. Until the growth is open no new partition has
// a call, an effect or an operation, but a producer's record can be a dead letter in one.
func (v *View) InUse(roles ...string) []RolePartition {
	return slices.DeleteFunc(v.All(roles...), func(p RolePartition) bool {
		isOpen := p.Partition < v.counts.Open.Last()
		return !isOpen && (p.Role == kafka.Relay || v.unused[p.Partition])
	})
}

// PathOf returns the partitions that may have a call, oldest first. It is the same in both roles.
func (v *View) PathOf(callSID string) []int32 { return kafka.PathOf([]byte(callSID), v.counts.Open) }

// CheckCurrent returns an error unless the counts are still those of the view. Call it after a change
// that must reach every partition. If it returns nil, any further growth finds the change in place.
func (v *View) CheckCurrent(ctx context.Context) error {
	conn, err := v.client.connect(ctx)
	if err != nil {
		return err
	}
	now, err := conn.ReadCounts(ctx, conn.client)
	if err != nil {
		return fmt.Errorf("the partitions may have grown meanwhile: %w", err)
	}
	if now.IsAheadOf(v.counts) {
		return errors.New("the partitions have grown meanwhile")
	}
	return nil
}
