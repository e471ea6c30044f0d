package test

import (
	"bytes"
	"context"
	"encoding/json"
	"flag"
	"fmt"
	"maps"
	"math/rand/v2"
	"os/exec"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

var (
	campaignSeed       = flag.Uint64("campaign.seed", 1, "which calls and which faults")
	campaignDeliveries = flag.Int("campaign.deliveries", 0, "at least so many acknowledged deliveries, and as many effects")
	campaignFaults     = flag.Int("campaign.faults", 0, "at least so many faults")
	campaignRate       = flag.Int("campaign.rate", 300, "at most so many new events a second")
	campaignBreak      = flag.String("campaign.break", "", "build a product that must fail")
)

const (
	campaignSession = 3 * time.Second
	// campaignLimit bounds the load, however slow the machine is.
	campaignLimit = 2 * time.Hour
)

// campaign is an installation under load, and the faults that it has had.
type campaign struct {
	*installation
	began        time.Time
	billing, crm *books
	// deck has the kinds of fault that are next for a process.
	deck                 []int
	events, acknowledged atomic.Int64

	mu     sync.Mutex
	slots  []*slot
	past   []*process
	faults map[string]int
}

// TestCampaign kills brokers, so it runs only under scripts/campaign.sh.
func TestCampaign(t *testing.T) {
	if *campaignFaults == 0 {
		t.Skip("run scripts/campaign.sh")
	}
	c := newCampaign(t)
	ctx, stop := context.WithTimeout(t.Context(), campaignLimit)
	var beside sync.WaitGroup
	defer beside.Wait()
	defer stop()
	load := c.startLoad(ctx)
	beside.Go(func() { c.troubleBrokers(ctx, c.random(1)) })
	beside.Go(func() { c.replay(ctx, c.random(2)) })
	for random := c.random(3); ctx.Err() == nil && (c.faultCount() < *campaignFaults || c.delivered() < *campaignDeliveries); c.awaitLoad(ctx) {
		c.troubleProcess(ctx, random)
	}
	require.NoError(t, ctx.Err(), "the campaign did not reach its size")
	stop()
	beside.Wait()
	sent := load.finish()
	c.logf("the load has ended")
	c.awaitEnd()

	problems := check(sent, c.observe())
	c.report(sent)
	assert.Empty(t, problems[:min(len(problems), 20)], "%d problems", len(problems))
	output, err := exec.CommandContext(t.Context(), executable(), "audit", "--scratch", t.TempDir(), "--config", c.configFile()).CombinedOutput()
	c.logf("the audit says:\n%s", output[max(0, len(output)-2000):])
	assert.NoError(t, err)
}

func newCampaign(t *testing.T) *campaign {
	t.Helper()
	c := &campaign{billing: newBooks(t, false), crm: newBooks(t, true), faults: map[string]int{}}
	brokers := strings.Split(apacheKafka, ",")
	require.Len(t, brokers, 3)
	const quick = "timeout: 2s, retry: {initial: 100ms, max: 2s}"
	c.installation = installationOn(t, brokers,
		setting{"kafka.standby_replicas", "1"}, setting{"kafka.keep_unused_state", "20s"}, setting{"kafka.session_timeout", campaignSession.String()},
		// No outage may let an event go before its predecessor. The lone ones have none, and leave by a timer.
		setting{"calls.reorder_wait", "3h"}, setting{"sources.lone", "{provider: native, reorder_wait: 1s, secrets: [" + nativeSecret + "]}"},
		setting{"destinations.crm", fmt.Sprintf("{url: %q, idempotent: true, %s}", c.crm.url, quick)},
		setting{"destinations.billing", fmt.Sprintf("{url: %q, idempotent: false, lookup_url: '%[1]s/{{id}}', types: [call.ended, call.corrected], %s}", c.billing.url, quick)})
	c.createTopics()
	for _, topic := range []string{"processor-changelog", "relay-changelog"} {
		c.setTopic(topic, "segment.bytes", fmt.Sprint(1<<20)) // so that restores read what has been compacted
	}
	for range fewestProcesses {
		c.addProcess().awaitReady()
	}
	c.began = time.Now()
	return c
}

func (*campaign) random(stream uint64) *rand.Rand {
	return rand.New(rand.NewPCG(*campaignSeed, stream))
}

func (c *campaign) logf(format string, args ...any) {
	c.t.Helper()
	c.t.Logf("%s %5.0fs  %s", time.Now().Format(time.TimeOnly), time.Since(c.began).Seconds(), fmt.Sprintf(format, args...))
}

func (c *campaign) count(fault, where string) {
	c.t.Helper()
	c.mu.Lock()
	defer c.mu.Unlock()
	c.faults[fault]++
	c.logf("%7d  %s %s", c.delivered(), fault, where)
}

func (c *campaign) faultCount() (sum int) {
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, count := range c.faults {
		sum += count
	}
	return sum
}

func (c *campaign) delivered() int { return int(min(c.events.Load(), c.acknowledged.Load())) }

// awaitLoad spreads the faults over the load, so that each finds work under way.
func (c *campaign) awaitLoad(ctx context.Context) {
	for ctx.Err() == nil && c.delivered() < *campaignDeliveries*min(c.faultCount(), *campaignFaults) / *campaignFaults {
		time.Sleep(100 * time.Millisecond)
	}
}

// awaitEnd waits for as long as anything moves, and leaves it to the checker to say what is lacking.
func (c *campaign) awaitEnd() {
	last, changed, quiet := "", time.Now(), 0
	for ; quiet < 6 && time.Since(changed) < patience; time.Sleep(500 * time.Millisecond) {
		s := view[status](c.slots[0].process, "/v1/status")
		left := 0
		for _, partition := range s.Partitions {
			if partition.State != "running" || partition.Lag == nil {
				left++
			} else {
				left += *partition.Lag
			}
		}
		for _, d := range s.Destinations {
			for _, count := range d.Deliveries {
				left += count
			}
		}
		if quiet++; left > 0 || len(s.Partitions) == 0 {
			quiet = 0
		}
		if now := fmt.Sprint(left, c.crm.requests.Load()); now != last {
			last, changed = now, time.Now()
		}
	}
	if quiet == 0 {
		c.t.Errorf("the work is stuck:\n%s", c.slots[0].command("status").stdout)
	}
}

func (c *campaign) observe() observed {
	seen := observed{billing: c.billing.entries(), crm: c.crm.entries()}
	for _, record := range c.read("outbox") {
		var e effect
		require.NoError(c.t, json.Unmarshal(record.Value, &e))
		seen.outbox = append(seen.outbox, entryOf(e))
	}
	for _, record := range c.read("dead") {
		var l deadLetter
		require.NoError(c.t, json.Unmarshal(record.Value, &l))
		seen.letters = append(seen.letters, entry{callSID: l.Subject, id: l.ID, text: l.Reason})
	}
	return seen
}

func (c *campaign) report(sent map[string]*sentCall) {
	text := new(strings.Builder)
	fmt.Fprintf(text, "seed %d: %d calls, %d events, %d acknowledged deliveries of them, %d requests to destinations, %d faults\n",
		*campaignSeed, len(sent), c.events.Load(), c.acknowledged.Load(), c.billing.requests.Load()+c.crm.requests.Load(), c.faultCount())
	for _, fault := range slices.Sorted(maps.Keys(c.faults)) {
		fmt.Fprintf(text, "%6d  %s\n", c.faults[fault], fault)
	}
	logged := map[string]int{}
	for _, p := range c.past {
		for raw := range bytes.Lines([]byte(p.output("stderr"))) {
			var line logLine
			if !bytes.Contains(raw, []byte(`"level":"INFO"`)) && json.Unmarshal(raw, &line) == nil {
				if logged[line.Level+" "+line.Msg]++; strings.Contains(line.Error, "Kafka had left open") {
					logged["(of those, to end a transaction whose marker Kafka dropped)"]++
				}
				assert.NotEqual(c.t, "ERROR", line.Level, "%s", raw)
			}
		}
	}
	text.WriteString("The processes logged:\n")
	for _, message := range slices.Sorted(maps.Keys(logged)) {
		fmt.Fprintf(text, "%6d  %s\n", logged[message], message)
	}
	c.logf("%s", text)
}
