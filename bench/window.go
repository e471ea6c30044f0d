package main

import (
	"fmt"
	"path/filepath"
	"time"
)

// largeWindow times one stretch of a backlog early on, and an equal one when ten times as much is remembered.
func (b *bench) largeWindow() {
	small, large, stretch := b.scaled(2_000_000), b.scaled(20_000_000), b.scaled(2_000_000)
	w := usualWorkload(large + stretch*5/4)
	for range b.rounds {
		in := b.install(usualPartitions, settings{})
		backlog := in.produce(w.deliveries())
		deliveriesFor := func(events int) int { return int(float64(events) * float64(backlog) / float64(w.events())) }
		c := in.startConsumer(ours)
		var rates, peaks []float64
		for _, remembered := range []int{small, large} {
			first, last := b.reachOffset(c, deliveriesFor(remembered)), b.reachOffset(c, deliveriesFor(remembered+stretch))
			rates, peaks = append(rates, last.rateSince(first)), append(peaks, c.peakMemory())
		}
		b.results.add("events/s", "20 million remembered", rates[1])
		b.results.add("events/s", "2 million", rates[0])
		b.results.add("peak memory, MiB", "20 million remembered", peaks[1])
		b.results.add("peak memory, MiB", "2 million", peaks[0])
		b.reachOffset(c, backlog)
		c.stop()
		b.weigh(c.process, "processor", w.events())
		c.remove()
		b.checkOutbox(c.outbox, w)
		in.remove()
	}
}

// fullWindow keeps a steady load up for eight windows.
func (b *bench) fullWindow() {
	const perSecond, windows = 20_000, 8
	window := max(b.scaledTime(30*time.Second), 6*time.Second)
	w := usualWorkload(int(perSecond * (1 - repeatShare) * windows * window.Seconds()))
	for range b.rounds {
		in := b.install(usualPartitions, settings{
			top: fmt.Sprintf("dedup: {window: %s}", window), kafka: fmt.Sprint("events_retention: ", window), source: fmt.Sprint("retry_horizon: ", window/2),
		})
		p := in.startReady("processor")
		var sizes [windows + 1][]float64
		began, sampled := time.Now(), time.Now()
		produced := in.produce(func(yield func(delivery) bool) {
			for d := range b.paced(w.deliveries(), perSecond) {
				if yield(d); time.Since(sampled) > window/30 {
					nth := min(int(time.Since(began)/window), windows)
					sizes[nth], sampled = append(sizes[nth], sizeOf(filepath.Join(p.dir, "data"))/mebibyte), time.Now()
				}
			}
		})
		b.results.add("disk, MiB", "in windows 7 and 8", median(append(sizes[6], sizes[7]...)))
		b.results.add("disk, MiB", "in windows 3 and 4", median(append(sizes[2], sizes[3]...)))
		b.reachOffset(consumer{process: p.process, group: in.name + "-processor"}, produced)
		p.remove()
		b.checkOutbox(in.topic("outbox"), w)
		in.remove()
	}
}
