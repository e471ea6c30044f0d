package test

import (
	"cmp"
	"context"
	"encoding/json"
	"flag"
	"fmt"
	"maps"
	"math/rand/v2"
	"os/exec"
	"slices"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// The fault campaign sends calls to several processes on three Apache Kafka brokers, while it kills,
// pauses and cuts off processes, brokers and PostgreSQL. At the end it checks that every call was charged
// exactly once. docs/how-it-works/fault-campaign.md describes it for users.
//
//	campaign_test.go          the run from start to end, and its report
//	campaign_slots_test.go    the processes
//	campaign_load_test.go     the senders and the destinations
//	campaign_agents_test.go   the agents, which ask for operations
//	campaign_faults_test.go   the faults
//	campaign_changes_test.go  the upgrade, the edits of the configuration, and the growths
//	campaign_check_test.go    the checker, which compares what came out with what was sent
//	campaign_breaks_test.go   broken builds of the product, which show that the checker can fail

var (
	campaignSeed       = flag.Uint64("campaign.seed", 1, "which calls and which faults")
	campaignDeliveries = flag.Int("campaign.deliveries", 0, "at least so many acknowledged copies of events, and as many effects")
	campaignFaults     = flag.Int("campaign.faults", 0, "at least so many faults")
	campaignRate       = flag.Int("campaign.rate", 300, "at most so many new events a second")
	campaignGrowths    = flag.Int("campaign.growths", 1, "1 grows the partitions to 8, and 2 then grows them to 24")
	campaignBreak      = flag.String("campaign.break", "", "build a product that must fail")
	campaignFrom       = flag.String("campaign.from", "", "begin with this build of the last release, and upgrade under load")
)

const (
	// campaignSession is kafka.session_timeout, by which most faults are timed.
	campaignSession = 3 * time.Second
	// campaignLimit bounds the load, however slow the machine is.
	campaignLimit = 2 * time.Hour
)

// campaignRetries is in the settings of each destination.
const campaignRetries = "timeout: 2s, retry: {initial: 100ms, max: 2s}"

// addToCampaignBalance takes a call's sender for its customer, which is the part of its id before the
// dash. Many transactions therefore update the same rows.
var addToCampaignBalance = strings.Replace(addToBalance, "{{data.labels.customer}}", "split_part({{subject}}, '-', 1)", 1)

// campaign is an installation under load, with the faults that it has had.
type campaign struct {
	*installation
	test               *testing.T
	began              time.Time
	billing, crm, tool *campaignDestination
	ledger             *database
	// binary is the build with which processes are started.
	binary string
	// edits counts the edits of the configuration, and edited has the settings of the latest.
	edits  int
	edited []setting
	// vacant has the slots of the processes that have left.
	vacant []*slot
	// wrongRemovals counts how often a live process was removed from a group.
	wrongRemovals int
	// growths counts the growths that have ended.
	growths atomic.Int64
	// processFaults chooses the kind of each fault of a process.
	processFaults shuffledCycle
	// events counts the distinct events of the calls that have been started, and acknowledged counts the
	// requests and records that ringonce has acknowledged.
	events, acknowledged atomic.Int64

	// mu guards the rest. Only the test's own goroutine changes slots, so that one may read them without mu.
	mu    sync.Mutex
	slots []*slot
	// started has every process that has run, for their logs.
	started []*process
	// faults counts the faults by name.
	faults map[string]int
}

// TestCampaign kills brokers, so it runs only under scripts/campaign.sh.
func TestCampaign(t *testing.T) {
	if *campaignFaults == 0 {
		t.Skip("run scripts/campaign.sh")
	}
	require.Contains(t, []int{1, 2}, *campaignGrowths, "-campaign.growths")
	c := newCampaign(t)
	ctx, stop := context.WithTimeout(t.Context(), campaignLimit)
	var background sync.WaitGroup
	defer background.Wait()
	defer stop()
	load := c.startLoad(ctx)
	if *campaignFrom != "" {
		c.upgrade()
		c.addPostgres(ctx)
	}
	config := c.configFile()
	background.Go(func() { c.runGrowths(ctx, c.random(5), config) })
	background.Go(func() { c.injectBrokerFaults(ctx, c.random(1)) })
	background.Go(func() { c.runReplays(ctx, c.random(2)) })
	background.Go(func() { c.injectPostgresFaults(ctx, c.random(4)) })
	random := c.random(3)
	for ctx.Err() == nil && !c.hasReachedItsSize() {
		c.injectProcessFault(ctx, random)
		c.awaitLoad(ctx)
		c.awaitGrowth(ctx)
	}
	require.NoError(t, ctx.Err(), "the campaign did not reach its size")
	stop()
	background.Wait()
	sent, told := load.finish()
	c.logf("the load has ended")
	c.drainSpools()
	c.awaitEnd()
	c.checkLastEdit(sent)
	c.awaitEnd()

	seen := c.observe()
	problems := slices.Concat(
		check(sent, seen),
		checkBookings(told, c.tool.entries()),
		checkPostgres(sent, c.observePostgres()),
		checkUsage(sent, c.observeUsage()))
	c.report(sent, len(told))
	assert.Empty(t, problems[:min(len(problems), 20)], "%d problems", len(problems))
	audit := exec.CommandContext(t.Context(), executable(), "audit", "--scratch", t.TempDir(), "--config", config)
	output, err := audit.CombinedOutput()
	c.logf("the audit says:\n%s", endOf(string(output), 2000))
	require.NoError(t, err)
	c.requireGrown(seen)
}

// newCampaign creates the topics, and starts the first processes.
func newCampaign(t *testing.T) *campaign {
	t.Helper()
	c := &campaign{
		test:    t,
		billing: newCampaignDestination(t, false),
		crm:     newCampaignDestination(t, true),
		tool:    newCampaignDestination(t, false),
		ledger:  newDatabase(t, createBalances),
		binary:  cmp.Or(*campaignFrom, executable()),
		faults:  map[string]int{},
	}
	brokers := strings.Split(apacheKafka, ",")
	require.Len(t, brokers, 3)
	c.installation = installationOn(t, brokers,
		setting{"kafka.standby_replicas", "1"},
		setting{"kafka.keep_unused_state", "20s"},
		setting{"kafka.session_timeout", campaignSession.String()},
		// No outage may last long enough for a held event to be released before its predecessor has come.
		setting{"calls.reorder_wait", "3h"},
		// The events of this source have no sequence number, so only a timer releases them.
		setting{"sources.lone", "{provider: native, reorder_wait: 1s, secrets: [" + nativeSecret + "]}"},
		setting{"destinations.crm", fmt.Sprintf("{url: %q, idempotent: true, %s}", c.crm.url, campaignRetries)},
		setting{"destinations.billing", fmt.Sprintf("{url: %q, idempotent: false, concurrency: 128, lookup_url: '%[1]s/{{id}}', types: [call.ended, call.corrected], %s}", c.billing.url, campaignRetries)},
		setting{"operations.kinds.book", fmt.Sprintf("{url: %q, idempotent: false, lookup_url: '%[1]s/{{id}}', %s}", c.tool.url, campaignRetries)},
		clients("book"),
		spoolOn)
	if *campaignFrom == "" {
		c.settings = append(c.settings, c.postgresSettings()...)
	}
	created, err := exec.CommandContext(t.Context(), c.binary, "topics", "create", "--config", c.configFile()).CombinedOutput()
	require.NoError(t, err, "%s", created)
	for _, topic := range []string{"processor-changelog", "relay-changelog"} {
		// Kafka compacts only closed segments. Small segments make the restores read a compacted log.
		c.setTopic(topic, "segment.bytes", fmt.Sprint(1<<20))
	}
	for range fewestProcesses {
		c.addProcess().awaitReady()
	}
	c.began = time.Now()
	return c
}

func (c *campaign) postgresSettings() []setting {
	return []setting{
		ledgerAt("ledger", c.ledger.url, campaignRetries, "breaker: {cooldown: 1s}"),
		{"destinations.ledger.postgres.sql", strconv.Quote(addToCampaignBalance)},
		tablesAt(c.ledger.url, campaignRetries, "breaker: {cooldown: 1s}"),
	}
}

// random returns one of the sequences that -campaign.seed decides. Each goroutine takes its own, so that
// its choices do not depend on the others.
func (*campaign) random(stream uint64) *rand.Rand {
	return rand.New(rand.NewPCG(*campaignSeed, stream))
}

func (c *campaign) logf(format string, args ...any) {
	c.t.Helper()
	c.t.Logf("%s %5.0fs  %s", time.Now().Format(time.TimeOnly), time.Since(c.began).Seconds(), fmt.Sprintf(format, args...))
}

// endOf returns at most so many bytes from the end of a command's output.
func endOf(output string, bytes int) string { return output[max(0, len(output)-bytes):] }

// recordFault counts a fault, and logs it with its target.
func (c *campaign) recordFault(fault, where string) {
	c.t.Helper()
	c.mu.Lock()
	defer c.mu.Unlock()
	c.faults[fault]++
	c.logf("%7d  %s %s", c.loadSoFar(), fault, where)
}

func (c *campaign) faultCount() (sum int) {
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, count := range c.faults {
		sum += count
	}
	return sum
}

// loadSoFar is the figure that must reach -campaign.deliveries.
func (c *campaign) loadSoFar() int { return int(min(c.events.Load(), c.acknowledged.Load())) }

func (c *campaign) hasReachedItsSize() bool {
	hasGrown := int(c.growths.Load()) == *campaignGrowths
	return hasGrown && c.faultCount() >= *campaignFaults && c.loadSoFar() >= *campaignDeliveries
}

// awaitLoad waits until the load has come as far toward its size as the faults have toward theirs. That
// spreads the faults over the whole load, so that each finds work under way.
func (c *campaign) awaitLoad(ctx context.Context) {
	for ctx.Err() == nil {
		faults := min(c.faultCount(), *campaignFaults)
		due := *campaignDeliveries * faults / *campaignFaults
		if c.loadSoFar() >= due {
			return
		}
		time.Sleep(100 * time.Millisecond)
	}
}

// awaitEnd waits until ringonce has no work left. A backlog may take any time, so awaitEnd gives up only
// if nothing has moved for waitLimit. The checker then says what is missing.
func (c *campaign) awaitEnd() {
	// One status can miss work that moves from one stage to the next, as process.awaitQuiet explains.
	const quietInARow = 6
	var lastLeft, quiet int
	var lastRequests int64
	lastMoved := time.Now()
	for quiet < quietInARow && time.Since(lastMoved) < waitLimit {
		s := getJSON[status](c.slots[0].process, "/v1/status")
		left := workLeft(s)
		if left == 0 && len(s.Partitions) > 0 {
			quiet++
		} else {
			quiet = 0
		}
		requests := c.crm.requests.Load()
		if left != lastLeft || requests != lastRequests {
			lastLeft, lastRequests = left, requests
			lastMoved = time.Now()
		}
		time.Sleep(500 * time.Millisecond)
	}
	if quiet == 0 {
		c.t.Errorf("the work is stuck:\n%s", c.slots[0].command("status").stdout)
	}
}

// workLeft adds up the unread records and the unfinished deliveries. A partition that does not run counts as one.
func workLeft(s status) int {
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
	return left
}

// observe collects what came out, for the checker.
func (c *campaign) observe() observed {
	seen := observed{billing: c.billing.entries(), crm: c.crm.entries()}
	for _, record := range c.read("outbox") {
		var e effect
		require.NoError(c.t, json.Unmarshal(record.Value, &e))
		seen.outbox = append(seen.outbox, entryOf(e))
		seen.highestPartition = max(seen.highestPartition, record.Partition)
	}
	for _, record := range c.read("dead") {
		var l deadLetter
		require.NoError(c.t, json.Unmarshal(record.Value, &l))
		seen.deadLetters = append(seen.deadLetters, entry{callSID: l.Subject, id: l.ID, text: l.Reason})
	}
	return seen
}

// observePostgres collects what the database has, for the checker.
func (c *campaign) observePostgres() observedRows {
	numbers := func(sql string) map[string]int {
		byName := map[string]int{}
		for row := range strings.FieldsSeq(c.ledger.query(sql)) {
			name, text, _ := strings.Cut(row, "|")
			number, err := strconv.Atoi(text)
			require.NoError(c.t, err, row)
			byName[name] += number
		}
		return byName
	}
	return observedRows{
		balances:  numbers(selectBalances),
		durations: numbers("SELECT call_sid, coalesce(duration_seconds, 0)::bigint FROM ringonce_calls"),
		effects:   numbers("SELECT call_sid, count(*) FROM ringonce_effects GROUP BY call_sid"),
	}
}

// observeUsage collects what `usage` and `calls` say, for the checker.
func (c *campaign) observeUsage() observedUsage {
	p := c.slots[0].process
	seen := observedUsage{total: p.usageSummary(allDays...).Total.usageFigures, lines: map[string]usageFigures{}}
	type line struct {
		CallSID string `json:"call_sid"`
		usageFigures
	}
	for _, l := range decodeEach[line](c.t, p.do(withAllDays("calls", "--json")...)) {
		if l.CallSID != "" { // The last line has the totals.
			l.add(seen.lines[l.CallSID])
			seen.lines[l.CallSID] = l.usageFigures
		}
	}
	return seen
}

// report logs the size of the run, its faults, and the warnings of its processes.
func (c *campaign) report(sent map[string]*sentCall, bookings int) {
	text := new(strings.Builder)
	fmt.Fprintf(text, "seed %d: %d calls, %d events, %d acknowledged copies of them, %d requests to destinations, %d faults\n",
		*campaignSeed, len(sent), c.events.Load(), c.acknowledged.Load(), c.billing.requests.Load()+c.crm.requests.Load(), c.faultCount())
	fmt.Fprintf(text, "%d bookings, %d wrong removals of a live process\n", bookings, c.wrongRemovals)
	fmt.Fprintf(text, "the balances add up to %s s\n", c.ledger.query("SELECT sum(seconds) FROM balances"))
	for _, fault := range slices.Sorted(maps.Keys(c.faults)) {
		fmt.Fprintf(text, "%6d  %s\n", c.faults[fault], fault)
	}
	logged := c.checkLogs()
	text.WriteString("The processes logged:\n")
	for _, message := range slices.Sorted(maps.Keys(logged)) {
		fmt.Fprintf(text, "%6d  %s\n", logged[message], message)
	}
	c.logf("%s", text)
}

// checkLogs fails the test if any process has logged an unexpected error. It returns how often each message above
// the level INFO was logged.
func (c *campaign) checkLogs() map[string]int {
	logged := map[string]int{}
	for _, p := range c.started {
		for raw := range strings.Lines(p.output("stderr")) {
			if strings.Contains(raw, `"level":"INFO"`) {
				continue
			}
			var line logLine
			if err := json.Unmarshal([]byte(raw), &line); err != nil {
				continue // The process was killed in the middle of this line.
			}
			logged[line.Level+" "+line.Msg]++
			if strings.Contains(line.Error, "Kafka had left open") {
				logged["(of those, to end a transaction whose marker Kafka dropped)"]++
			}
			// A long fault of the connections rightly causes the first error, and a killed growth the second.
			isExpected := line.Msg == "reading keeps failing" || strings.Contains(line.Error, "put them to use with `ringonce topics grow")
			if !isExpected {
				assert.NotEqual(c.t, "ERROR", line.Level, "%s", raw)
			}
		}
	}
	return logged
}
