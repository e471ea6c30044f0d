package test

import (
	"context"
	"flag"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kgo"
)

var takeoverEvents = flag.String("takeover.events", "1000000,10000000", "the sizes of BenchmarkTakeover's window")

const (
	defaultSession = 10 * time.Second
	// longWork is how long a benchmark's backlog or restore may take.
	longWork = 30 * time.Minute
	// progressEvery is how often the benchmark says what it is waiting for.
	progressEvery = 10 * time.Second
)

// BenchmarkTakeover fills the window, and then measures a restore against that. It also measures how long
// effects stop reaching a destination in a rolling restart, after kill -9 with and without a standby, and
// during a growth.
func BenchmarkTakeover(b *testing.B) {
	for size := range strings.SplitSeq(*takeoverEvents, ",") {
		events, err := strconv.Atoi(size)
		require.NoError(b, err)
		b.Run(size, func(b *testing.B) {
			for b.Loop() {
				measureTakeover(b, events)
			}
		})
	}
}

// takeover is one run of the benchmark.
type takeover struct {
	b     *testing.B
	in    *installation
	probe *probe
	began time.Time
	// group has the processes that are running.
	group []*process
}

func measureTakeover(b *testing.B, events int) {
	b.Helper()
	t := &takeover{b: b, probe: newProbe(), began: time.Now()}
	server := httptest.NewServer(t.probe)
	b.Cleanup(server.Close)
	t.in = installationOn(b, brokersFor(b), setting{"kafka.default_source", "voice"}, setting{"kafka.session_timeout", defaultSession.String()},
		setting{"kafka.keep_unused_state", "1s"}, setting{"destinations.probe", "{url: '" + server.URL + "', idempotent: true, types: [call.recorded]}"})
	t.say("building ringonce, and creating the topics")
	t.in.createTopics()
	disks := append(t.fillAndRestore(events/len(wholeCallEffects)), b.TempDir())

	ctx, stop := context.WithCancel(b.Context())
	defer stop()
	go t.probe.send(ctx, t.in)
	t.runGroup(disks, "1")
	t.measurePause("s-rolling-restart", t.restartInTurn)
	t.measurePause("s-kill-with-standby", t.killOne)
	t.runGroup(disks[1:], "0")
	t.measurePause("s-kill-without-standby", t.killOne)
	t.runGroup(disks[1:], "1")
	t.measurePause("s-grow", t.grow)
}

// say prints progress at once. The testing package would hold a benchmark's log back until its end.
func (t *takeover) say(format string, args ...any) {
	fmt.Fprintf(os.Stderr, "%5.0fs  %s\n", time.Since(t.began).Seconds(), fmt.Sprintf(format, args...))
}

func (t *takeover) report(value float64, unit string) {
	t.say("%.2f %s", value, unit)
	t.b.ReportMetric(value, unit)
}

// await waits until left, which counts what is still missing, returns 0. It fails if a process exits.
func (t *takeover) await(what string, left func() int) time.Duration {
	t.b.Helper()
	began := time.Now()
	lastSaid := began
	for missing := left(); missing > 0; missing = left() {
		for _, p := range t.group {
			p.requireRunning()
		}
		require.Less(t.b, time.Since(began), longWork, "gave up waiting until %s", what)
		if time.Since(lastSaid) >= progressEvery {
			lastSaid = time.Now()
			t.say("waiting until %s: %d to go", what, missing)
		}
		time.Sleep(100 * time.Millisecond)
	}
	return time.Since(began)
}

// sum adds up a figure over the group.
func (t *takeover) sum(figure func(*process) int) (total int) {
	for _, p := range t.group {
		total += figure(p)
	}
	return total
}

// start adds a process to the group, and waits until it is ready.
func (t *takeover) start(roles, config string) *process {
	p := launch(t.b, "run", "--roles", roles, "--config", config)
	t.group = append(t.group, p)
	t.await("a process has restored its changelog offsets and is ready", func() int {
		if status, _ := p.get("/readyz"); status == http.StatusOK {
			return 0
		}
		return max(1, p.metric("ringonce_restore_left_records"))
	})
	return p
}

// takeOldest takes the process that has run longest out of the group, for the caller to end it.
func (t *takeover) takeOldest() *process {
	p := t.group[0]
	t.group = t.group[1:]
	return p
}

func (t *takeover) killOne() { t.takeOldest().kill() }

func (t *takeover) produceCalls(calls int) {
	const recordsAtOnce, eventsPerLine = 20_000, 500_000
	var records []*kgo.Record
	for call := range calls {
		for _, form := range wholeCall(fmt.Sprintf("CA%032x", call)) {
			records = append(records, record(form.Get("CallSid"), form.Encode()))
		}
		isLast := call == calls-1
		if len(records) >= recordsAtOnce || isLast {
			t.in.produce(records...)
			records = nil
		}
		if events := (call + 1) * len(wholeCallEffects); events%eventsPerLine == 0 || isLast {
			t.say("produced %d events", events)
		}
	}
}

// fillAndRestore has one process handle the calls, and another restore the result. It returns their disks.
func (t *takeover) fillAndRestore(calls int) (disks []string) {
	events := calls * len(wholeCallEffects)
	t.produceCalls(calls)
	alone := t.start("processor", t.in.configFile())
	processing := t.await("the backlog's events are handled", func() int { return events - alone.metric("ringonce_effects_total") })
	t.takeOldest().stop()
	// The log has a line for each event, and the harness would read all of it into memory at the end.
	require.NoError(t.b, os.Truncate(filepath.Join(alone.dir, "stderr"), 0))
	t.report(float64(events)/processing.Seconds(), "processed/s")

	began := time.Now()
	restored := t.start("processor", t.in.configFile())
	t.report(processing.Seconds()/time.Since(began).Seconds(), "x-restore-rate")
	t.report(float64(restored.metric("process_resident_memory_bytes"))/(1<<20), "RSS-MiB-restored")
	t.takeOldest().stop()
	return []string{alone.dataDir(), restored.dataDir()}
}

// runGroup replaces the group with a process on each disk, and waits until that has settled.
func (t *takeover) runGroup(disks []string, standbys string) {
	for len(t.group) > 0 {
		p := t.takeOldest()
		p.signal(syscall.SIGTERM)
		<-p.exited
	}
	for _, disk := range disks {
		t.start("processor,relay", t.in.configFile(setting{"data_dir", disk}, setting{"kafka.standby_replicas", standbys}))
	}
	t.awaitSettled()
}

// awaitSettled waits until each process owns its share, and has no copy that is cold or unused.
func (t *takeover) awaitSettled() {
	t.await("the processes have settled", func() int {
		return t.sum(func(p *process) int {
			_, metrics := p.get("/metrics")
			inUse := p.metric("ringonce_partition_state")
			isIdle := p.runningPartitions("processor") == 0 || p.runningPartitions("relay") == 0
			isCold := p.metric("ringonce_partition_state", `state="running"`)+p.metric("ringonce_partition_state", `state="standby"`) < inUse
			if isIdle || isCold || strings.Count(metrics, "\nringonce_state_bytes{") != inUse {
				return 1
			}
			return 0
		})
	})
}

// measurePause reports the longest silence of any partition, from just before the trouble until all flow again.
func (t *takeover) measurePause(unit string, trouble func()) {
	awaitFlow := func() {
		since := time.Now().Add(2 * time.Second)
		t.await("every partition delivers", func() int { return t.probe.silentSince(since) })
	}
	awaitFlow()
	t.probe.takeLongest()
	t.say("measuring %s", unit)
	trouble()
	awaitFlow()
	t.report(t.probe.takeLongest().Seconds(), unit)
}

func (t *takeover) restartInTurn() {
	for range len(t.group) {
		p := t.takeOldest()
		p.stop()
		t.start("processor,relay", p.configPath())
	}
	t.awaitSettled()
}

// grow lasts until the new partitions have their ancestors' call lists, and so send no new call there.
func (t *takeover) grow() {
	began := time.Now()
	t.in.grow(grownPartitions)
	t.probe.count.Store(grownPartitions)
	t.report(time.Since(began).Seconds(), "s-grow-command")
	t.await("the new partitions have their call lists", func() int {
		missing := 0
		for partition := partitions; partition < grownPartitions; partition++ {
			isComplete := fmt.Sprintf("\nringonce_call_lists_incomplete{partition=\"%d\"} 0\n", partition)
			owners := t.sum(func(p *process) int {
				_, metrics := p.get("/metrics")
				return strings.Count(metrics, isComplete)
			})
			if owners == 0 {
				missing++
			}
		}
		return missing
	})
	t.report(time.Since(began).Seconds(), "s-until-call-lists")
}
