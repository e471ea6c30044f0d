package stream

import (
	"encoding/json"
	"fmt"
	"sync"

	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/ringonce/ringonce/internal/stream/placement"
)

// balancer is the [kgo.GroupBalancer] that carries [placement] through Kafka's cooperative protocol,
// as JSON in the user data. What a member owns is also in the protocol's usual fields, so that Kafka's
// own tools show it.
type balancer struct {
	input    string
	standbys int
	rack     string
	// behind returns, for each partition, how many offsets the local state lacks.
	behind func() []int64
	// hasGrown reports whether the installation has had more than one partition count.
	hasGrown func() bool

	mu          sync.Mutex
	participant placement.Participant
}

func (*balancer) ProtocolName() string { return "ringonce" }

func (*balancer) IsCooperative() bool { return true }

// JoinGroupMetadata encodes what this member tells the leader at the start of a rebalance.
func (b *balancer) JoinGroupMetadata(topics []string, owned map[string][]int32, generation int32) []byte {
	b.mu.Lock()
	defer b.mu.Unlock()
	member := b.participant.Join(owned[b.input], b.behind())
	member.Rack = b.rack
	member.HasGrown = b.hasGrown()
	metadata := kmsg.NewConsumerMemberMetadata()
	metadata.Version = 2 // This is the first version that has the generation.
	metadata.Topics = topics
	metadata.Generation = generation
	metadata.OwnedPartitions = []kmsg.ConsumerMemberMetadataOwnedPartition{{Topic: b.input, Partitions: member.Owns}}
	metadata.UserData, _ = json.Marshal(member) // Numbers can always be encoded.
	return metadata.AppendTo(nil)
}

// MemberBalancer is called at the leader, and has franz-go decode the members and call Balance.
func (b *balancer) MemberBalancer(
	members []kmsg.JoinGroupResponseMember,
) (kgo.GroupMemberBalancer, map[string]struct{}, error) {
	group, err := kgo.NewConsumerBalancer(b, members)
	return group, group.MemberTopics(), err
}

// Balance makes the leader's plan. It goes by the partition counts that the members tell, and not by
// Kafka's, because partitions that were added by hand are no part of the installation.
func (b *balancer) Balance(group *kgo.ConsumerBalancer, _ map[string]int32) kgo.IntoSyncAssignment {
	members := make([]placement.Member, len(group.Members()))
	for i := range members {
		_, metadata := group.MemberAt(i)
		// A member whose data can't be read is taken to own nothing and to know no partition.
		_ = json.Unmarshal(metadata.UserData, &members[i])
	}
	var all assignments
	for i, share := range placement.Plan(members, b.standbys) {
		assignment := kmsg.NewConsumerMemberAssignment()
		if len(share.Owns) > 0 {
			assignment.Topics = []kmsg.ConsumerMemberAssignmentTopic{{Topic: b.input, Partitions: share.Owns}}
		}
		assignment.UserData, _ = json.Marshal(share) // Numbers can always be encoded.
		all = append(all, kmsg.SyncGroupRequestGroupAssignment{
			MemberID:         group.Members()[i].MemberID,
			MemberAssignment: assignment.AppendTo(nil),
		})
	}
	return all
}

// assignments is a plan in the form that franz-go sends.
type assignments []kmsg.SyncGroupRequestGroupAssignment

func (a assignments) IntoSyncAssignment() []kmsg.SyncGroupRequestGroupAssignment { return a }

// ParseSyncAssignment decodes this member's part of the plan, and keeps its share.
func (b *balancer) ParseSyncAssignment(raw []byte) (map[string][]int32, error) {
	var assignment kmsg.ConsumerMemberAssignment
	if err := assignment.ReadFrom(raw); err != nil {
		return nil, fmt.Errorf("read the group's assignment: %w", err)
	}
	var share placement.Share
	if err := json.Unmarshal(assignment.UserData, &share); err != nil {
		return nil, fmt.Errorf("read the group's assignment: %w", err)
	}
	b.mu.Lock()
	defer b.mu.Unlock()
	b.participant.Share = share
	return kgo.ParseConsumerSyncAssignment(raw)
}

func (b *balancer) lastShare() placement.Share {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.participant.Share
}

// needsRebalance reports, once, that the member has news which the last plan lacked.
func (b *balancer) needsRebalance() bool {
	b.mu.Lock()
	defer b.mu.Unlock()
	behind := b.behind()
	return b.participant.HasNewPartitions(behind) || b.participant.HasWarmedUp(behind)
}

func (b *balancer) isWarmingUp() bool {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.participant.IsWarmingUp()
}
