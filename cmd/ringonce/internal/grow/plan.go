package grow

import (
	"context"
	"fmt"
	"slices"

	"github.com/ringonce/ringonce/internal/kafka"
	"github.com/ringonce/ringonce/internal/partitioning"
)

// State says how far a growth has come.
type State string

// A growth is Unfinished from when it is recorded until it is open.
const (
	Planned    State = "planned"
	Unfinished State = "unfinished"
	Done       State = "done"
)

// Plan is what a growth changes.
type Plan struct {
	State State `json:"state"`
	// From is the count that writers used when the plan was made. It equals To if there was nothing to do.
	From int32 `json:"from"`
	To   int32 `json:"to"`
	// History is the installation's counts once it has grown.
	History partitioning.History `json:"history"`
	Topics  []Topic              `json:"topics"`
	// WaitingRecords is how many offsets producers have written to partitions that were added by hand.
	WaitingRecords int64 `json:"waiting_records"`
	// Roles has the processor and the relay, unless there was nothing to do.
	Roles []Role `json:"roles,omitempty"`
}

// Topic is a topic that grows, with the number of partitions that it had when the plan was made.
type Topic struct {
	Name       string `json:"name"`
	Partitions int32  `json:"partitions"`
}

// Role is a role that owns partitions.
type Role struct {
	Name string `json:"name"`
	// Processes is how many processes have the role. If none has, the next to start takes the new partitions.
	Processes int `json:"processes"`
	// TransactionalIDs has the id of each new partition's producer, for ACLs that name every id.
	TransactionalIDs []string `json:"transactional_ids"`
}

// Plan returns the plan for growing to a count, or the reason why the installation can't. It changes nothing.
func (g *Grower) Plan(ctx context.Context, count int32) (*Plan, error) {
	readCtx, cancel := context.WithTimeout(ctx, askTimeout)
	defer cancel()
	counts, err := g.cluster.ReadCounts(readCtx, g.client)
	if err != nil {
		return nil, err
	}
	plan := &Plan{State: Planned, From: counts.Open.Last(), To: count, History: counts.Open}
	if err := g.addTopics(ctx, plan, counts); err != nil {
		return nil, err
	}
	if err := checkCount(count, counts, plan.Topics); err != nil {
		return nil, err
	}
	switch {
	case counts.IsGrowing():
		plan.State = Unfinished
	case count == plan.From:
		plan.State = Done
		return plan, nil
	}
	plan.History = append(slices.Clone(counts.Open), count)
	if err := g.requireCurrentReleases(ctx); err != nil {
		return nil, err
	}
	if plan.State == Planned {
		if err := g.cluster.ValidatePartitions(ctx, count); err != nil {
			return nil, err
		}
		if err := g.requireNoReplay(ctx, plan.From); err != nil {
			return nil, err
		}
	}
	if err := g.addRoles(ctx, plan); err != nil {
		return nil, err
	}
	return plan, nil
}

// addTopics fills in what the topics have now.
func (g *Grower) addTopics(ctx context.Context, plan *Plan, counts kafka.Counts) error {
	names := g.cluster.Topics
	for _, name := range names.Partitioned() {
		partitions, err := g.cluster.PartitionBounds(ctx, name)
		if err != nil {
			return err
		}
		plan.Topics = append(plan.Topics, Topic{Name: name, Partitions: int32(len(partitions))})
		for number := int(counts.All.Last()); number < len(partitions); number++ {
			bounds := partitions[number]
			if name == names.Events {
				plan.WaitingRecords += bounds.End - bounds.Start
			}
			// A new history would route some of that partition's calls past it, and they would be billed again.
			if (name == names.Changelog || name == names.RelayChangelog) && bounds.End > 0 {
				return fmt.Errorf("partition %d of %s has state, but %s knows of only %d partitions, so it has lost the record of a growth; "+
					"stop the processes, delete %s, and run `ringonce topics restore FILE` with a backup",
					number, name, names.Meta, counts.All.Last(), names.Meta)
			}
		}
	}
	return nil
}

// checkCount returns an error unless an installation with these counts and topics can grow to count, or
// has that count already.
func checkCount(count int32, counts kafka.Counts, topics []Topic) error {
	current := counts.All.Last()
	if counts.IsGrowing() {
		if count != current {
			return fmt.Errorf("the growth to %d partitions is unfinished; finish it first, with %s", current, kafka.GrowCommand(current))
		}
		return nil
	}
	widest := slices.MaxFunc(topics, func(a, b Topic) int { return int(a.Partitions - b.Partitions) })
	fitting := partitioning.MultipleFrom(current, max(count, widest.Partitions))
	advice := fmt.Sprintf("the next count that fits is %d", fitting)
	if fitting > partitioning.MaxCount {
		advice = fmt.Sprintf("the next count that fits would be over the limit of %d", partitioning.MaxCount)
	}
	switch {
	case count < current:
		return fmt.Errorf("the installation has %d partitions, and the count can't be lowered", current)
	case count < widest.Partitions:
		return fmt.Errorf("%s has %d partitions already, and Kafka can't remove any; %s", widest.Name, widest.Partitions, advice)
	case count%current != 0:
		return fmt.Errorf("%d is not a multiple of today's count, %d; %s", count, current, advice)
	default:
		return nil
	}
}

// addRoles fills in who takes the new partitions.
func (g *Grower) addRoles(ctx context.Context, plan *Plan) error {
	for _, name := range []string{kafka.Processor, kafka.Relay} {
		members, err := g.members(ctx, name)
		if err != nil {
			return err
		}
		role := Role{Name: name, Processes: len(members)}
		for partition := plan.From; partition < plan.To; partition++ {
			role.TransactionalIDs = append(role.TransactionalIDs, fmt.Sprintf("%s-%d", g.cluster.Group(name), partition))
		}
		plan.Roles = append(plan.Roles, role)
	}
	return nil
}
