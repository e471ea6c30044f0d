package test

import (
	"context"
	"fmt"
	"math/rand/v2"
	"os/exec"
	"strconv"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// editHeader is the header by which the CRM sees which edit of the configuration a relay has taken.
const editHeader = "X-Edit"

// campaignCounts returns the partition count with which the campaign starts, and those to which it grows in turn.
func campaignCounts() []int { return []int{partitions, 8, 24}[:1+*campaignGrowths] }

// upgrade replaces the last release's processes one by one. It kills the first while its spool has events,
// and stops the others in good order.
func (c *campaign) upgrade() {
	const effectsOfLastRelease = 1500
	eventually(c.t, "the last release has delivered effects", func() bool { return c.crm.requests.Load() >= effectsOfLastRelease })
	c.binary = executable()
	for i, s := range c.slots {
		c.recordFault("upgrade a process", s.admin)
		if i == 0 {
			s.proxy.setRule(cutEverything)
			eventually(c.t, "the spool has events", func() bool { return s.metric("ringonce_spool_records") > 0 })
			s.crash()
			s.proxy.heal()
		} else {
			s.shutDown()
		}
		c.start(s)
		s.awaitReady()
	}
}

// addPostgres adds the destinations that the last release lacks, and resends to them what they have missed.
func (c *campaign) addPostgres(ctx context.Context) {
	c.settings = append(c.settings, c.postgresSettings()...)
	c.editAndAwait()
	for _, destination := range []string{"ledger", "calls"} {
		eventually(c.t, "the past is resent to "+destination, func() bool {
			_, ok := c.tryReplay(ctx, 0, "resend", "--destination", destination, "--since", "24h")
			return ok
		})
	}
}

// edit changes a header of both HTTP destinations and of the tool, in the file of every process. Each relay
// then replaces its senders while they have requests under way.
func (c *campaign) edit() {
	c.edits++
	header := fmt.Sprintf("{%s: '%d'}", editHeader, c.edits)
	c.edited = []setting{
		{"destinations.crm.headers", header},
		{"destinations.billing.headers", header},
		{"operations.kinds.book.headers", header},
	}
	for _, s := range c.slots {
		c.writeConfig(s)
	}
}

// editAndAwait makes an edit, and waits until every relay has taken it. The brokers must be running.
func (c *campaign) editAndAwait() {
	const taken = "the relay has taken the edited destinations"
	before := make([]int, len(c.slots))
	for i, s := range c.slots {
		before[i] = len(s.logged(taken))
	}
	c.edit()
	for i, s := range c.slots {
		eventually(c.t, "the edit is taken", func() bool { return len(s.logged(taken)) > before[i] })
	}
}

// checkLastEdit edits the configuration of the idle installation, and requires that the CRM sees the edit.
// The calls that it sends for that are added to sent.
func (c *campaign) checkLastEdit(sent map[string]*sentCall) {
	c.editAndAwait()
	isSeen := poll(func() bool {
		callSID := fmt.Sprint("CAedit-", len(sent))
		c.slots[0].sendNative(nativeEnd(callSID, 1))
		sent[callSID] = &sentCall{effects: []string{"call.ended completed 1"}, seconds: 1}
		eventually(c.t, "the CRM has the call", func() bool { return c.crm.hasEnded(callSID) })
		return c.crm.latestEdit() == strconv.Itoa(c.edits)
	})
	assert.True(c.t, isSeen, "the CRM has not seen the last edit of the configuration")
}

// runGrowths grows the partitions, at even shares of the campaign's faults. It finishes even if ctx ends.
func (c *campaign) runGrowths(ctx context.Context, random *rand.Rand, config string) {
	for i, count := range campaignCounts()[1:] {
		for ctx.Err() == nil && c.faultCount() < faultsBeforeGrowth(i) {
			time.Sleep(100 * time.Millisecond)
		}
		c.recordFault("grow the partitions", fmt.Sprint("to ", count))
		c.growDespiteFaults(random, config, count)
		c.growths.Add(1)
	}
}

// faultsBeforeGrowth returns how many faults come before the growth with the given index.
func faultsBeforeGrowth(index int) int {
	return *campaignFaults * (index + 1) / (*campaignGrowths + 2)
}

// awaitGrowth waits for the end of a growth that has had its share of the faults. Each fault can make
// `topics grow` start over, so on a slow machine a growth would otherwise take most of the run.
func (c *campaign) awaitGrowth(ctx context.Context) {
	for ctx.Err() == nil {
		ended := int(c.growths.Load())
		if ended == *campaignGrowths || c.faultCount() < faultsBeforeGrowth(ended+1) {
			return
		}
		time.Sleep(100 * time.Millisecond)
	}
}

// growDespiteFaults kills `topics grow` at a random moment, and then runs it until it succeeds. Other
// faults make it fail or refuse.
func (c *campaign) growDespiteFaults(random *rand.Rand, config string, count int) {
	limit := time.Duration(random.Int64N(int64(campaignSession)))
	giveUpAt := time.Now().Add(10 * waitLimit)
	for c.t.Context().Err() == nil {
		ctx, cancel := context.WithTimeout(c.t.Context(), limit)
		command := exec.CommandContext(ctx, executable(), "topics", "grow", "--partitions", strconv.Itoa(count), "--yes", "--config", config)
		output, err := command.CombinedOutput()
		cancel()
		if err == nil {
			c.logf("%7d  the installation has %d partitions", c.loadSoFar(), count)
			return
		}
		c.logf("%7d  topics grow: %v: %s", c.loadSoFar(), err, endOf(string(output), 200))
		if time.Now().After(giveUpAt) {
			c.t.Errorf("the growth to %d partitions is stuck", count)
			return
		}
		limit = waitLimit
		time.Sleep(time.Second)
	}
}

// requireGrown requires that the last count is in use: some effect is on a partition that only it has.
func (c *campaign) requireGrown(seen observed) {
	countBefore := campaignCounts()[*campaignGrowths-1]
	require.GreaterOrEqual(c.t, int(seen.highestPartition), countBefore, "no effect is on the partitions of the last growth")
}
