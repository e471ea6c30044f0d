package main

import (
	"encoding/hex"
	"fmt"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"
)

const (
	ours       = "ringonce"
	streams    = "Kafka Streams"
	bareCopier = "bare loop"
)

// consumer is a contender that reads an installation's events.
type consumer struct {
	*process
	group, outbox string
}

func (in *installation) startConsumer(contender string) consumer {
	switch contender {
	case ours:
		return consumer{in.start("processor").process, in.name + "-processor", in.topic("outbox")}
	case streams:
		c, dir := consumer{group: in.name + "-streams", outbox: in.createTopic(in.topic("streams-outbox"), in.partitions)}, in.newDir()
		c.process = in.launch(dir, "java", append([]string{
			"-Xmx512m", "-XX:+UseParallelGC", "-Dorg.slf4j.simpleLogger.defaultLogLevel=warn", "-cp", in.classPath(), "Dedup",
			in.kafka.seeds, c.group, in.topic("events"), c.outbox, in.topic("dead"), dir, hex.EncodeToString(in.secret()),
		}, in.tuning...)...)
		return c
	default:
		c := consumer{group: in.name + "-bare", outbox: in.createTopic(in.topic("bare-outbox"), in.partitions)}
		c.process = in.launch(in.newDir(), in.self, "bare-loop", in.kafka.seeds, c.group, in.topic("events"), c.outbox)
		return c
	}
}

// mark is how far a process had come at some moment.
type mark struct {
	done int64
	at   time.Time
	cpu  float64
}

// reach returns as soon as progress is at least so far.
func (b *bench) reach(p *process, goal int, progress func() int64) (m mark) {
	b.await(p, fmt.Sprint(goal, " are done"), 50*time.Millisecond, func() bool {
		m.done, m.at = progress(), time.Now()
		return m.done >= int64(goal)
	})
	m.cpu = p.cpu()
	return m
}

func (b *bench) reachOffset(c consumer, goal int) mark {
	return b.reach(c.process, goal, func() int64 { return b.committed(c.group) })
}

func (m mark) rateSince(before mark) float64 {
	return float64(m.done-before.done) / m.at.Sub(before.at).Seconds()
}

func (m mark) perCPUSecondSince(before mark) float64 {
	return float64(m.done-before.done) / (m.cpu - before.cpu)
}

// workOff times a backlog but for its first third, in which a JVM warms up and the caches fill.
func (b *bench) workOff(c consumer, backlog int) (warm, end mark) {
	return b.reachOffset(c, backlog/3), b.reachOffset(c, backlog)
}

func (b *bench) processor() {
	w := usualWorkload(b.scaled(1_500_000))
	for round := range b.rounds {
		in := b.install(usualPartitions, settings{})
		backlog, digests := in.produce(w.deliveries()), map[string]uint64{}
		inTurns(round, []string{ours, streams, bareCopier}, func(contender string) {
			c := in.startConsumer(contender)
			warm, end := b.workOff(c, backlog)
			b.results.add("events/s", contender, end.rateSince(warm))
			b.results.add("events per CPU-second", contender, end.perCPUSecondSince(warm))
			b.results.add("peak memory, MiB", contender, c.peakMemory())
			if c.stop(); contender == bareCopier {
				copies := 0
				b.readAll(c.outbox, func(*kgo.Record) { copies++ })
				demand(copies == backlog, "the bare loop has copied %d of %d records", copies, backlog)
			} else {
				digests[contender] = b.checkOutbox(c.outbox, w)
				lines := c.countInLog(`"msg":"delivery"`)
				demand(lines == backlog, "%s has logged %d of %d deliveries", contender, lines, backlog)
			}
			c.remove()
		})
		demand(digests[ours] == digests[streams], "the effects of ringonce and of Kafka Streams are not the same bytes")
		in.remove()
	}
}

func (b *bench) manyPartitions() {
	w := usualWorkload(b.scaled(1_000_000))
	for round := range b.rounds {
		inTurns(round, []int{96, usualPartitions}, func(partitions int) {
			in, name := b.install(partitions, settings{}), fmt.Sprint(partitions, " partitions")
			backlog := in.produce(w.deliveries())
			c := in.startConsumer(ours)
			warm, end := b.workOff(c, backlog)
			b.results.add("events/s", name, end.rateSince(warm))
			b.results.add("events per CPU-second", name, end.perCPUSecondSince(warm))
			b.results.add("peak memory, MiB", name, c.peakMemory())
			c.remove()
			b.checkOutbox(c.outbox, w)
			in.remove()
		})
	}
}

// longCalls has as many calls open either way. Their events are holds in a conference, which have no gapless number, so the wait for stragglers is off.
func (b *bench) longCalls() {
	const open, longest = 32, 10_000
	for round := range b.rounds {
		inTurns(round, []int{longest, 1000}, func(length int) {
			w := workload{calls: open * longest / length, open: open, length: max(eventsPerCall+1, b.scaled(length))}
			name, in := fmt.Sprint("calls of ", length), b.install(1, settings{source: "reorder_wait: 0s"})
			backlog := in.produce(w.deliveries())
			c := in.startConsumer(ours)
			first, end := b.reachOffset(c, 1), b.reachOffset(c, backlog)
			b.results.add("processor, CPU-µs per event", name, 1e6/end.perCPUSecondSince(first))
			c.remove()
			b.checkOutbox(c.outbox, w)
			in.remove()

			// A relay works on all the calls in a backlog at once, and more would share each of its transactions.
			w.calls = open
			sink := b.newSink(w, 0)
			defer sink.Close()
			in = b.fillOutbox(1, w, settings{top: sink.asDestination(true).top, source: "reorder_wait: 0s"})
			relay := in.start("relay").process
			first, end = b.reach(relay, 1, sink.progress), b.reach(relay, w.events(), sink.progress)
			b.results.add("relay, CPU-µs per event", name, 1e6/end.perCPUSecondSince(first))
			relay.remove()
			check(sink.close())
			in.remove()
		})
	}
}

func (b *bench) idle() {
	w := usualWorkload(b.scaled(100_000))
	for range b.rounds {
		sink := b.newSink(w, 0)
		in := b.install(usualPartitions, sink.asDestination(true))
		all := in.startReady("gateway,processor,relay")
		in.produce(w.deliveries())
		b.reach(all.process, w.events(), sink.progress)
		b.sleep(b.scaledTime(10 * time.Second))
		before, length := all.cpu(), b.scaledTime(time.Minute)
		b.sleep(length)
		b.results.add("% of a core", "all three roles", 100*(all.cpu()-before)/length.Seconds())
		all.remove()
		sink.Close()
		check(sink.close())
		in.remove()
	}
}

func (b *bench) scaledTime(d time.Duration) time.Duration { return time.Duration(b.scaled(int(d))) }
