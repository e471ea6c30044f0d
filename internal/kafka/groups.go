package kafka

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net"
	"os"
	"strings"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
)

// Group is the name of a role's consumer group.
func (c *Cluster) Group(role string) string { return c.cfg.Name + "-" + role }

// Member is one process in a role's group.
type Member struct {
	// ID is the member id that the group's coordinator gave it.
	ID string
	// Address is the URL of its admin listener.
	Address string
	// Partitions are those assigned to it. The list is empty while the group rebalances.
	Partitions []int32
}

// Advertised returns the client option by which a group's member tells other processes the URL of
// its admin listener. The URL goes in the client id, which Kafka shows even during a rebalance.
func (c *Cluster) Advertised(ctx context.Context) kgo.Opt {
	url := cmp.Or(c.cfg.Admin.Advertise, c.cfg.Admin.TLS.Scheme()+"://"+c.ownAddress(ctx))
	return kgo.ClientID(c.clientIDPrefix() + url)
}

// clientIDPrefix starts the client id of each member of the installation's groups. Kafka starts a
// member's id with its client id, so member ids have this prefix too.
func (c *Cluster) clientIDPrefix() string { return c.cfg.Name + "@" }

// ownAddress returns admin.listen. If that listens on all interfaces, the host is the address of
// the interface that leads to Kafka, or else the machine's name.
func (c *Cluster) ownAddress(ctx context.Context) string {
	host, port, _ := net.SplitHostPort(c.cfg.Admin.Listen) // the configuration is valid
	if host != "" && !net.ParseIP(host).IsUnspecified() {
		return c.cfg.Admin.Listen
	}
	host, _ = os.Hostname()
	for _, broker := range c.cfg.Kafka.Brokers {
		// Dialing UDP only chooses a route, and sends nothing.
		if route, err := new(net.Dialer).DialContext(ctx, "udp", broker); err == nil {
			host, _, _ = net.SplitHostPort(route.LocalAddr().String())
			_ = route.Close()
			break
		}
	}
	return net.JoinHostPort(host, port)
}

// Attend keeps the process in the gateways' group until ctx ends, so that the console finds it.
func (c *Cluster) Attend(ctx context.Context) error {
	// The client outlives ctx, because it must still tell the coordinator that it leaves.
	clientCtx, abandon := context.WithCancel(context.WithoutCancel(ctx))
	defer abandon()
	client, err := c.Client(
		kgo.WithContext(clientCtx),
		c.Advertised(ctx),
		kgo.ConsumerGroup(c.Group(Gateway)),
		kgo.ConsumeTopics(c.Topics.Meta), // a member must name a topic, but this one is never fetched
		kgo.Balancers(gatewayBalancer{kgo.CooperativeStickyBalancer()}),
		kgo.DisableAutoCommit(),
		kgo.SessionTimeout(c.cfg.Kafka.SessionTimeout),
		kgo.HeartbeatInterval(min(c.cfg.Kafka.SessionTimeout/4, 3*time.Second)),
	)
	if err != nil {
		return err
	}
	client.PauseFetchTopics(c.Topics.Meta)
	for ctx.Err() == nil {
		client.PollFetches(ctx) // this drains the client's errors, which would otherwise pile up
	}
	// If Kafka is away, leaving the group must not hold up the shutdown for long.
	time.AfterFunc(time.Second, abandon)
	client.Close()
	return nil
}

// Progress is how far a role has read one partition of its input.
type Progress struct {
	// Next is the group's committed offset, or negative if it has none.
	Next int64
	// End is the partition's high watermark.
	End int64
}

// ProgressOf returns a role's progress by partition. It leaves out each partition for which Kafka
// gives no answer, and any that someone has added by hand.
func (c *Cluster) ProgressOf(ctx context.Context, client *kgo.Client, role string) map[int32]Progress {
	input := c.Topics.Events
	if role == Relay {
		input = c.Topics.Outbox
	}
	admin := kadm.NewClient(client)
	ends, _ := admin.ListEndOffsets(ctx, input)
	handled, err := admin.FetchOffsets(ctx, c.Group(role))
	if err != nil && !errors.Is(err, kerr.GroupIDNotFound) {
		return nil
	}
	all := map[int32]Progress{}
	ends.Each(func(end kadm.ListedOffset) {
		next, known := handled.Lookup(input, end.Partition)
		if !known {
			next.At = -1
		}
		if end.Err == nil && next.Err == nil && end.Partition < c.Partitions() {
			all[end.Partition] = Progress{Next: next.At, End: end.Offset}
		}
	})
	return all
}

// describeGroup asks the coordinator about a role's group. A group that does not exist has no members.
func (c *Cluster) describeGroup(ctx context.Context, client *kgo.Client, role string) (kadm.DescribedGroup, error) {
	groups, err := kadm.NewClient(client).DescribeGroups(ctx, c.Group(role))
	group := groups[c.Group(role)]
	if err = cmp.Or(err, group.Err); err != nil && !errors.Is(err, kerr.GroupIDNotFound) {
		return group, fmt.Errorf("describe the group %s: %w", c.Group(role), err)
	}
	return group, nil
}

// Members asks the coordinator of a role's group for the processes that are in it.
func (c *Cluster) Members(ctx context.Context, client *kgo.Client, role string) ([]Member, error) {
	group, err := c.describeGroup(ctx, client, role)
	if err != nil {
		return nil, err
	}
	var members []Member
	for _, described := range group.Members {
		address, ours := strings.CutPrefix(described.ClientID, c.clientIDPrefix())
		if !ours {
			continue
		}
		member := Member{ID: described.MemberID, Address: address}
		if assigned, ok := described.Assigned.AsConsumer(); ok {
			for _, topic := range assigned.Topics {
				member.Partitions = append(member.Partitions, topic.Partitions...)
			}
		}
		members = append(members, member)
	}
	return members, nil
}
