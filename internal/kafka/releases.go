package kafka

// This file tells the processes of releases that can grow from those that can't. Each member of a role's
// group says so in the user data with which it joins.

import (
	"context"
	"encoding/json"
	"errors"
	"strings"

	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"
)

// abilities is the part of a member's user data that is the same in every role. Processors and relays
// send it as part of a placement.Member.
type abilities struct {
	CanGrow bool `json:"can_grow"`
}

// gatewayBalancer is franz-go's default balancer, with abilities as the user data. The first release has
// that balancer too, and ignores user data that it can't decode.
type gatewayBalancer struct{ kgo.GroupBalancer }

// JoinGroupMetadata encodes what this member tells the group when it joins.
func (b gatewayBalancer) JoinGroupMetadata(topics []string, owned map[string][]int32, generation int32) []byte {
	var metadata kmsg.ConsumerMemberMetadata
	_ = metadata.ReadFrom(b.GroupBalancer.JoinGroupMetadata(topics, owned, generation)) // franz-go has just encoded it
	metadata.UserData, _ = json.Marshal(abilities{CanGrow: true})                       // a bool can always be encoded
	return metadata.AppendTo(nil)
}

// ErrRebalancing says that Kafka does not show what a group's members have told it, until a rebalance ends.
var ErrRebalancing = errors.New("its group is rebalancing")

// OlderMembers returns the addresses of a role's processes whose release can't grow.
func (c *Cluster) OlderMembers(ctx context.Context, client *kgo.Client, role string) ([]string, error) {
	group, err := c.describeGroup(ctx, client, role)
	if err != nil {
		return nil, err
	}
	if len(group.Members) > 0 && group.State != "Stable" {
		return nil, ErrRebalancing
	}
	var older []string
	for _, member := range group.Members {
		var told abilities
		if joined, ok := member.Join.AsConsumer(); ok {
			_ = json.Unmarshal(joined.UserData, &told) // An older gateway's user data is not JSON.
		}
		address, ours := strings.CutPrefix(member.ClientID, c.clientIDPrefix())
		if ours && !told.CanGrow {
			older = append(older, address)
		}
	}
	return older, nil
}
