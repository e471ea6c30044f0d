package ownership_test

import (
	"errors"
	"slices"

	"github.com/ringonce/ringonce/internal/stream/placement"
)

// This file is the simulation's model of the consumer group's coordinator.

var errNotMember = errors.New("the coordinator does not know this member")

// coordinator is the consumer group. A rebalance ends once every member has joined it.
type coordinator struct {
	sim           *simulation
	members       []*process
	isRebalancing bool
	// joined has what each member has told in the rebalance under way.
	joined map[*process]placement.Member
}

func (c *coordinator) has(p *process) bool { return slices.Contains(c.members, p) }

func (c *coordinator) join(p *process, told placement.Member) {
	if !c.has(p) {
		c.members = append(c.members, p)
	}
	c.joined[p] = told
	c.isRebalancing = true
}

func (c *coordinator) remove(p *process) {
	if c.has(p) {
		c.members = slices.DeleteFunc(c.members, func(member *process) bool { return member == p })
		delete(c.joined, p)
		c.isRebalancing = true
	}
}

// advance expels the members whose sessions have ended, and ends a rebalance that all have joined.
func (c *coordinator) advance() {
	for _, p := range slices.Clone(c.members) {
		if c.sim.now.Sub(p.lastHeard) > sessionTimeout {
			c.remove(p)
		}
	}
	if len(c.members) == 0 || len(c.joined) < len(c.members) {
		return
	}
	for i, share := range c.plan() {
		c.members[i].newShare = &share
	}
	clear(c.joined)
	c.isRebalancing = false
}

// plan has the leader make its plan, and checks that. The leader is the member that joined first.
func (c *coordinator) plan() []placement.Share {
	leader := c.members[0]
	var told, heard []placement.Member
	for _, p := range c.members {
		member := c.joined[p]
		told = append(told, member)
		if len(member.Behind) > len(leader.workers) {
			c.sim.reach("a leader plans partitions that it has not heard of")
		}
		if distort := c.sim.groupSabotage.distort; distort != nil {
			distort(&member, leader)
		}
		heard = append(heard, member)
	}
	shares := placement.Plan(heard, c.sim.standbys)
	c.sim.checkPlan(told, shares)
	return shares
}
