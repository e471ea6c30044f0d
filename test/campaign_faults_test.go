package test

import (
	"context"
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"os"
	"os/exec"
	"slices"
	"strconv"
	"syscall"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kmsg"
)

const (
	fewestProcesses = 3
	mostProcesses   = 5
)

// slot is a place for one process, with its own disk and its own way to Kafka.
type slot struct {
	*process
	proxy  *proxy
	config string
}

func (c *campaign) addProcess() *slot {
	proxy, throughProxy := c.proxied()
	s := &slot{proxy: proxy, config: c.configFile(throughProxy)}
	c.start(s)
	c.mu.Lock()
	defer c.mu.Unlock()
	c.slots = append(c.slots, s)
	return s
}

// start does not wait for the process to be ready: Kafka may be away.
func (c *campaign) start(s *slot) {
	p := launch(c.t, "run", "--config", s.config)
	c.mu.Lock()
	defer c.mu.Unlock()
	s.process, c.past = p, append(c.past, p)
}

// anyProcess may give one that is dead. Any goroutine may call it.
func (c *campaign) anyProcess(choice int) *process {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.slots[choice%len(c.slots)].process
}

// rest waits for a time between the two, or until ctx ends.
func rest(ctx context.Context, random *rand.Rand, least, most time.Duration) {
	select {
	case <-ctx.Done():
	case <-time.After(least + time.Duration(random.Int64N(int64(most-least)))):
	}
}

// restBetween waits for at least so many other faults, and at most twice as many.
func (c *campaign) restBetween(ctx context.Context, random *rand.Rand, faults int) {
	for due := c.faultCount() + faults + random.IntN(faults); ctx.Err() == nil && c.faultCount() < due; {
		time.Sleep(100 * time.Millisecond)
	}
	rest(ctx, random, 0, campaignSession)
}

// troubleProcess brings one fault about, and ends it.
func (c *campaign) troubleProcess(ctx context.Context, random *rand.Rand) {
	index := random.IntN(mostProcesses*12) % len(c.slots)
	s := c.slots[index]
	briefly := func() { rest(ctx, random, 0, 2*campaignSession) }
	pastSession := func() { rest(ctx, random, campaignSession+2*time.Second, 4*campaignSession) }
	behind := func(f fate, keys ...kmsg.Key) func() {
		return func() {
			s.proxy.setRule(func(key kmsg.Key) fate {
				if keys == nil || slices.Contains(keys, key) {
					return f
				}
				return pass
			})
			pastSession()
			s.proxy.heal()
			s.proxy.cutAll()
		}
	}
	faults := []struct {
		name string
		run  func()
	}{
		{"kill a process", func() { s.kill(); briefly(); c.start(s) }},
		{"kill a process and delete its disk", func() {
			s.kill()
			require.NoError(c.t, os.RemoveAll(s.dataDir()))
			briefly()
			c.start(s)
		}},
		{"pause a process past its session", func() { s.signal(syscall.SIGSTOP); pastSession(); s.signal(syscall.SIGCONT) }},
		{"restart a process", func() { s.stop(); c.start(s) }},
		{"cut a process's connections", behind(cut)},
		{"lose a process's heartbeats", behind(swallow, kmsg.Heartbeat)},
		{"lose a process's commits", behind(cut, kmsg.EndTxn)},
		{"lose the answers to its commits", behind(cutAnswer, kmsg.EndTxn)},
		{"delay a process's connections", func() {
			s.proxy.delay.Store(int64(100*time.Millisecond) + random.Int64N(int64(2*time.Second)))
			briefly()
			s.proxy.delay.Store(0)
		}},
		{"scale up or down", func() { c.scale(index, random.IntN(2) == 0) }},
	}
	// Every kind comes once before any comes again.
	if len(c.deck) == 0 {
		c.deck = random.Perm(len(faults))
	}
	fault := faults[c.deck[0]]
	c.deck = c.deck[1:]
	c.count(fault.name, s.admin)
	fault.run()
	rest(ctx, random, 0, campaignSession)
	for _, s := range c.slots {
		s.requireRunning()
	}
}

func (c *campaign) scale(index int, up bool) {
	if len(c.slots) == fewestProcesses || (up && len(c.slots) < mostProcesses) {
		c.addProcess()
		return
	}
	leaving := c.slots[index]
	c.mu.Lock()
	c.slots = slices.Delete(c.slots, index, index+1)
	c.mu.Unlock()
	leaving.stop()
}

// troubleBrokers runs beside the other faults, and leaves all brokers running.
func (c *campaign) troubleBrokers(ctx context.Context, random *rand.Rand) {
	var deck []int
	for rest(ctx, random, 3*time.Second, 10*time.Second); ctx.Err() == nil; c.restBetween(ctx, random, 4) {
		if len(deck) == 0 {
			deck = random.Perm(4)
		}
		role := []string{"processor", "relay"}[random.IntN(2)]
		fault, nodes := "kill a broker", []int32{random.Int32N(3)}
		switch id := fmt.Sprintf("%s-%s-%d", c.name, role, random.IntN(partitions)); deck[0] {
		case 1:
			fault, nodes[0] = "kill a group's coordinator", c.admin.FindGroupCoordinators(ctx, c.name+"-"+role)[c.name+"-"+role].NodeID
		case 2:
			fault, nodes[0] = "kill a transaction's coordinator", c.admin.FindTxnCoordinators(ctx, id)[id].NodeID
		case 3:
			fault, nodes = "kill every broker", []int32{0, 1, 2}
		}
		if deck = deck[1:]; nodes[0] < 0 || ctx.Err() != nil {
			continue
		}
		c.count(fault, fmt.Sprint(nodes))
		for _, node := range nodes {
			c.broker("kill", node)
		}
		rest(ctx, random, time.Second, 12*time.Second)
		for _, node := range nodes { // one by one, so some partitions wait for their leaders
			c.broker("revive", node)
		}
	}
}

func (c *campaign) broker(verb string, node int32) {
	output, err := exec.Command("../scripts/kafka.sh", verb, strconv.Itoa(int(node))).CombinedOutput()
	assert.NoError(c.t, err, "%s", output)
}

// replay rewinds and resends beside the other faults, which may cut a command short. None may find anything to do twice.
func (c *campaign) replay(ctx context.Context, random *rand.Rand) {
	commands := [][]string{
		{"rewind", "--to", "40s"},
		{"resend", "--destination", "billing", "--since", "60s"},
		{"rewind", "--to", "start", "--until", "1s", "--partitions", "0"},
		{"resend", "--destination", "crm", "--since", "5s"},
	}
	for i := 0; ; i++ {
		if c.restBetween(ctx, random, 3); ctx.Err() != nil {
			return
		}
		args := commands[i%len(commands)]
		if i > len(commands) && args[2] == "start" { // only once, while the log is short
			args = commands[0]
		}
		output, err := exec.CommandContext(ctx, executable(), append(args, "--yes", "--json", "--admin", c.anyProcess(random.IntN(60)).admin, "--token", operatorToken)...).Output()
		var done replay
		if err != nil || json.Unmarshal(output, &done) != nil {
			continue
		}
		c.count(args[0], fmt.Sprint(args[1:], done.Figures))
		for _, outcome := range []string{"applied", "conflict", "never_sent", "forced"} {
			assert.Zero(c.t, done.Figures[outcome], "%v: %s", args, outcome)
		}
	}
}
