package test

import (
	"context"
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"os/exec"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/twmb/franz-go/pkg/kmsg"
)

// shuffledCycle chooses among kinds in a random order, so that every kind comes once before any comes again.
type shuffledCycle struct{ left []int }

// next returns a number in [0, kinds).
func (s *shuffledCycle) next(random *rand.Rand, kinds int) int {
	if len(s.left) == 0 {
		s.left = random.Perm(kinds)
	}
	kind := s.left[0]
	s.left = s.left[1:]
	return kind
}

// sleepBetween waits for a random time between least and most, or until ctx ends.
func sleepBetween(ctx context.Context, random *rand.Rand, least, most time.Duration) {
	duration := least + time.Duration(random.Int64N(int64(most-least)))
	select {
	case <-ctx.Done():
	case <-time.After(duration):
	}
}

// awaitOtherFaults waits until there have been at least so many more faults, and at most twice as many.
// That keeps the kinds of fault in proportion, however fast the machine is.
func (c *campaign) awaitOtherFaults(ctx context.Context, random *rand.Rand, faults int) {
	due := c.faultCount() + faults + random.IntN(faults)
	for ctx.Err() == nil && c.faultCount() < due {
		time.Sleep(100 * time.Millisecond)
	}
	sleepBetween(ctx, random, 0, campaignSession)
}

// injectProcessFault causes one fault of a random process, and ends the fault again.
func (c *campaign) injectProcessFault(ctx context.Context, random *rand.Rand) {
	index := random.IntN(slotChoices) % len(c.slots)
	s := c.slots[index]
	waitBriefly := func() { sleepBetween(ctx, random, 0, 2*campaignSession) }
	waitPastSession := func() { sleepBetween(ctx, random, campaignSession+2*time.Second, 4*campaignSession) }
	// atProxy returns a fault that applies an action to the requests of the given kinds, or to all.
	atProxy := func(chosen action, keys ...kmsg.Key) func() {
		return func() {
			s.proxy.setRule(func(key kmsg.Key) action {
				if keys == nil || slices.Contains(keys, key) {
					return chosen
				}
				return pass
			})
			waitPastSession()
			s.proxy.heal()
			s.proxy.cutAll()
		}
	}
	faults := []struct {
		name string
		run  func()
	}{
		{"kill a process", func() {
			s.crash()
			waitBriefly()
			c.start(s)
		}},
		{"kill a process and delete its state", func() {
			s.crash()
			s.deleteState()
			waitBriefly()
			c.start(s)
		}},
		{"pause a process past its session", func() {
			s.signal(syscall.SIGSTOP)
			waitPastSession()
			s.signal(syscall.SIGCONT)
		}},
		{"restart a process", func() {
			s.shutDown()
			c.start(s)
		}},
		{"cut a process's connections", atProxy(cut)},
		{"kill a process while it spools", func() {
			s.proxy.setRule(cutEverything)
			waitBriefly()
			s.crash()
			s.proxy.heal()
			c.start(s)
		}},
		{"cut a process off from its peers", func() { c.cutOffFromPeers(s, waitPastSession) }},
		{"edit the configuration", c.edit},
		{"lose a process's heartbeats", atProxy(swallow, kmsg.Heartbeat)},
		{"lose a process's commits", atProxy(cut, kmsg.EndTxn)},
		{"lose the answers to its commits", atProxy(cutAnswer, kmsg.EndTxn)},
		{"delay a process's connections", func() {
			s.proxy.delay.Store(int64(100*time.Millisecond) + random.Int64N(int64(2*time.Second)))
			waitBriefly()
			s.proxy.delay.Store(0)
		}},
		{"scale up or down", func() { c.scale(index, random.IntN(2) == 0) }},
	}
	fault := faults[c.processFaults.next(random, len(faults))]
	c.recordFault(fault.name, s.admin)
	fault.run()
	sleepBetween(ctx, random, 0, campaignSession)
	for _, s := range c.slots {
		s.requireRunning()
	}
}

func cutEverything(kmsg.Key) action { return cut }

// cutOffFromPeers closes a running process's address for a while, so that the other processes wrongly take
// it for dead. Each of them may remove it from each group once, but not again and again.
func (c *campaign) cutOffFromPeers(victim *slot, wait func()) {
	type removal struct{ by, group string }
	countRemovals := func() map[removal]int {
		counts := map[removal]int{}
		for _, s := range c.slots {
			for _, line := range s.logged("removed a dead process from the group") {
				if strings.HasSuffix(line.Process, victim.address) {
					counts[removal{by: s.address, group: line.Group}]++
				}
			}
		}
		return counts
	}
	before := countRemovals()
	victim.cutOff()
	wait()
	for r, count := range countRemovals() {
		c.wrongRemovals += count - before[r]
		assert.LessOrEqual(c.t, count-before[r], 1, "%s has removed a live process from %s again and again", r.by, r.group)
	}
	victim.cutOff = forward(c.test, victim.address, victim.process)
}

// injectBrokerFaults kills and revives brokers until ctx ends. It leaves all brokers running.
func (c *campaign) injectBrokerFaults(ctx context.Context, random *rand.Rand) {
	var kinds shuffledCycle
	sleepBetween(ctx, random, 3*time.Second, 10*time.Second)
	for ctx.Err() == nil {
		fault, nodes := c.chooseBrokers(ctx, random, &kinds)
		if nodes[0] >= 0 && ctx.Err() == nil {
			c.recordFault(fault, fmt.Sprint(nodes))
			for _, node := range nodes {
				c.controlBroker("kill", node)
			}
			sleepBetween(ctx, random, time.Second, 12*time.Second)
			// They come back one by one, so some partitions have to wait for their leaders.
			for _, node := range nodes {
				c.controlBroker("revive", node)
			}
		}
		c.awaitOtherFaults(ctx, random, 4)
	}
}

// chooseBrokers returns the name of the next fault of brokers, and the node ids to kill. The id is
// negative for a coordinator that can't be found just now.
func (c *campaign) chooseBrokers(ctx context.Context, random *rand.Rand, kinds *shuffledCycle) (fault string, nodes []int32) {
	kind := kinds.next(random, 4)
	group := c.name + "-" + []string{"processor", "relay"}[random.IntN(2)]
	anyNode := random.Int32N(3)
	transactionalID := fmt.Sprintf("%s-%d", group, random.IntN(partitions))
	switch kind {
	case 0:
		return "kill a broker", []int32{anyNode}
	case 1:
		coordinator := c.admin.FindGroupCoordinators(ctx, group)[group]
		return "kill a group's coordinator", []int32{coordinator.NodeID}
	case 2:
		coordinator := c.admin.FindTxnCoordinators(ctx, transactionalID)[transactionalID]
		return "kill a transaction's coordinator", []int32{coordinator.NodeID}
	default:
		return "kill every broker", []int32{0, 1, 2}
	}
}

// controlBroker has scripts/kafka.sh "kill" or "revive" a broker.
func (c *campaign) controlBroker(verb string, node int32) {
	output, err := exec.Command("../scripts/kafka.sh", verb, strconv.Itoa(int(node))).CombinedOutput()
	assert.NoError(c.t, err, "%s", output)
}

// injectPostgresFaults kills and restarts PostgreSQL until ctx ends. After each restart it resends the
// latest charges with --force. It leaves the server running.
func (c *campaign) injectPostgresFaults(ctx context.Context, random *rand.Rand) {
	sleepBetween(ctx, random, 3*time.Second, 10*time.Second)
	for ctx.Err() == nil {
		c.recordFault("kill PostgreSQL", c.ledger.server.Address())
		c.ledger.server.Kill()
		sleepBetween(ctx, random, 0, 2*campaignSession)
		if err := c.ledger.server.Restart(); err != nil {
			c.t.Error(err)
			return
		}
		if found, ok := c.runReplay(ctx, random, "resend", "--destination", "ledger", "--since", "60s", "--force"); ok {
			c.logf("%7d  resent %d charges to PostgreSQL", c.loadSoFar(), found["repeated"])
		}
		c.awaitOtherFaults(ctx, random, 4)
	}
}

// runReplays runs rewinds and resends in turn until ctx ends. None of them may find anything new to do.
func (c *campaign) runReplays(ctx context.Context, random *rand.Rand) {
	commands := [][]string{
		{"rewind", "--to", "40s"},
		{"resend", "--destination", "billing", "--since", "60s"},
		{"rewind", "--to", "start", "--until", "1s", "--partitions", "0"},
		{"resend", "--destination", "crm", "--since", "5s"},
	}
	for i := 0; ; i++ {
		c.awaitOtherFaults(ctx, random, 3)
		if ctx.Err() != nil {
			return
		}
		args := commands[i%len(commands)]
		if i > len(commands) && args[2] == "start" {
			args = commands[0] // The rewind from the start runs only once, while the topic is short.
		}
		if found, ok := c.runReplay(ctx, random, args...); ok {
			c.recordFault(args[0], fmt.Sprint(args[1:], found))
		}
	}
}

// runReplay runs a rewind or a resend, which must find nothing new to do. It returns false if another
// fault has cut the command short.
func (c *campaign) runReplay(ctx context.Context, random *rand.Rand, args ...string) (figures, bool) {
	found, ok := c.tryReplay(ctx, random.IntN(slotChoices), args...)
	for _, outcome := range []string{"applied", "conflict", "never_sent", "forced"} {
		assert.Zero(c.t, found[outcome], "%v: %s", args, outcome)
	}
	return found, ok
}

// tryReplay runs a rewind or a resend through the process that a number chooses, and returns its figures.
func (c *campaign) tryReplay(ctx context.Context, choice int, args ...string) (figures, bool) {
	flags := []string{"--yes", "--json", "--admin", c.anyProcess(choice).admin, "--token", operatorToken}
	command := exec.CommandContext(ctx, executable(), slices.Concat(args, flags)...)
	var stderr strings.Builder
	command.Stderr = &stderr
	output, err := command.Output()
	var done replay
	if err != nil || json.Unmarshal(output, &done) != nil {
		c.logf("%7d  %s: %v: %s", c.loadSoFar(), args[0], err, endOf(stderr.String(), 200))
		return nil, false
	}
	return done.Figures, true
}
