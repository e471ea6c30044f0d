package main

import (
	"encoding/hex"
	"fmt"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"
)

// The names of the contenders, as the results print them.
const (
	ours       = "ringonce"
	released   = "release " + lastRelease
	streams    = "Kafka Streams"
	bareCopier = "bare loop"
)

// consumer is a contender that reads an installation's events topic, and writes to an outbox.
type consumer struct {
	*process
	group, outbox string
	// ringonce is nil for the other programs.
	ringonce *instance
}

func (in *installation) startConsumer(contender string) consumer {
	switch contender {
	case ours, released:
		processor := in.start("processor")
		return consumer{process: processor.process, group: in.name + "-processor", outbox: in.topic("outbox"), ringonce: processor}
	case streams:
		c := consumer{group: in.name + "-streams", outbox: in.createTopic(in.topic("streams-outbox"), in.partitions)}
		dir := in.newDir()
		args := []string{
			"-Xmx512m", "-XX:+UseParallelGC", "-Dorg.slf4j.simpleLogger.defaultLogLevel=warn", "-cp", in.classPath(), "Dedup",
			in.kafka.seeds, c.group, in.topic("events"), c.outbox, in.topic("dead"), dir, hex.EncodeToString(in.secret()),
		}
		c.process = in.launch(dir, "java", append(args, in.tuning...)...)
		return c
	default:
		c := consumer{group: in.name + "-bare", outbox: in.createTopic(in.topic("bare-outbox"), in.partitions)}
		c.process = in.launch(in.newDir(), in.self, "bare-loop", in.kafka.seeds, c.group, in.topic("events"), c.outbox)
		return c
	}
}

// measureBacklog waits for a consumer to finish a backlog, and records its rates and peak memory
// under a name. The first third is not timed, because there the JVM warms up and the caches fill.
func (b *bench) measureBacklog(c consumer, backlog int, name string) {
	warm := b.reachOffset(c, backlog/3)
	end := b.reachOffset(c, backlog)
	b.results.add("events/s", name, end.rateSince(warm))
	b.results.add("events per CPU-second", name, end.perCPUSecondSince(warm))
	b.results.add("peak memory, MiB", name, c.peakMemory())
}

// measureCost records all that a ringonce process has spent since its start, on a backlog that it has finished.
func (b *bench) measureCost(processor *instance, backlog int, name string) {
	b.results.add("CPU-seconds for the backlog", name, processor.cpu())
	b.results.add("allocations per event", name, float64(processor.metric("go_memstats_mallocs_total"))/float64(backlog))
	b.results.add("bytes allocated per event", name, float64(processor.metric("go_memstats_alloc_bytes_total"))/float64(backlog))
}

// processor is the suite that compares the processor with Kafka Streams, the bare loop and the last
// release, on one backlog.
func (b *bench) processor() {
	w := usualWorkload(b.scaled(1_500_000))
	contenders := []string{ours, streams, bareCopier}
	release, hasRelease := b.buildLastRelease()
	if hasRelease {
		contenders = append(contenders, released)
	}
	for round := range b.rounds {
		in := b.install(usualPartitions, settings{})
		backlog := in.produce(w.callbacks())
		digests := map[string]uint64{}
		inTurns(round, contenders, func(contender string) {
			if contender != released {
				digests[contender] = in.workOff(contender, w, backlog)
				return
			}
			// Two processors can't both work on one installation's backlog, so the release gets a copy.
			own := b.installWith(release, usualPartitions, settings{})
			own.workOff(contender, w, own.produce(w.callbacks()))
			own.remove()
		})
		demand(digests[ours] == digests[streams], "the effects of ringonce and of Kafka Streams are not the same bytes")
		in.remove()
	}
}

// workOff measures a contender on the installation's backlog, and checks its output. It returns the
// digest of the effects, which is zero for the bare loop.
func (in *installation) workOff(contender string, w workload, backlog int) (digest uint64) {
	c := in.startConsumer(contender)
	in.measureBacklog(c, backlog, contender)
	if c.ringonce != nil {
		in.measureCost(c.ringonce, backlog, contender)
	}
	c.stop()
	if contender == bareCopier {
		copies := 0
		in.readAll(c.outbox, func(*kgo.Record) { copies++ })
		demand(copies == backlog, "the bare loop has copied %d of %d records", copies, backlog)
	} else {
		digest = in.checkOutbox(c.outbox, w)
		lines := c.countInLog(`"msg":"delivery"`)
		demand(lines == backlog, "%s has logged %d of %d deliveries", contender, lines, backlog)
	}
	c.remove()
	return digest
}

// manyPartitions is the suite that compares a processor with 96 partitions to one with the usual number.
func (b *bench) manyPartitions() {
	w := usualWorkload(b.scaled(1_000_000))
	for round := range b.rounds {
		inTurns(round, []int{96, usualPartitions}, func(partitions int) {
			in := b.install(partitions, settings{})
			backlog := in.produce(w.callbacks())
			c := in.startConsumer(ours)
			b.measureBacklog(c, backlog, fmt.Sprint(partitions, " partitions"))
			c.remove()
			b.checkOutbox(c.outbox, w)
			in.remove()
		})
	}
}

// longCalls is the suite that compares the CPU time for an event in calls of two lengths, with the
// same number of calls open. The events are holds in a conference, whose sequence numbers may have
// gaps, so the wait for earlier events is turned off.
func (b *bench) longCalls() {
	const open, longest = 32, 10_000
	for round := range b.rounds {
		inTurns(round, []int{longest, 1000}, func(length int) {
			w := workload{calls: open * longest / length, open: open, length: max(eventsPerCall+1, b.scaled(length))}
			name := fmt.Sprint("calls of ", length)
			in := b.install(1, settings{source: "reorder_wait: 0s"})
			backlog := in.produce(w.callbacks())
			c := in.startConsumer(ours)
			first := b.reachOffset(c, 1)
			end := b.reachOffset(c, backlog)
			b.results.add("processor, CPU-µs per event", name, 1e6/end.perCPUSecondSince(first))
			c.remove()
			b.checkOutbox(c.outbox, w)
			in.remove()

			// A relay works on all the calls in a backlog at once. With more calls, more deliveries would
			// share each transaction, so both lengths get the same number of calls.
			w.calls = open
			sink := newSink(w, 0)
			defer sink.Close()
			in = b.fillOutbox(1, w, settings{top: sink.asDestination(idempotentRelay).top, source: "reorder_wait: 0s"})
			relay := in.start("relay").process
			first = b.reach(relay, 1, sink.progress)
			end = b.reach(relay, w.events(), sink.progress)
			b.results.add("relay, CPU-µs per event", name, 1e6/end.perCPUSecondSince(first))
			relay.remove()
			check(sink.close())
			in.remove()
		})
	}
}

// idle is the suite that measures the CPU use of a process with all three roles, once its work is done.
func (b *bench) idle() {
	w := usualWorkload(b.scaled(100_000))
	for range b.rounds {
		sink := newSink(w, 0)
		in := b.install(usualPartitions, sink.asDestination(idempotentRelay))
		all := in.startReady("gateway,processor,relay")
		in.produce(w.callbacks())
		b.reach(all.process, w.events(), sink.progress)
		b.sleep(b.scaledTime(10 * time.Second))
		before := all.cpu()
		length := b.scaledTime(time.Minute)
		b.sleep(length)
		b.results.add("% of a core", allRoles, 100*(all.cpu()-before)/length.Seconds())
		all.remove()
		sink.Close()
		check(sink.close())
		in.remove()
	}
}
