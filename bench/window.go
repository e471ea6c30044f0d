package main

import (
	"fmt"
	"path/filepath"
	"time"
)

// largeWindow is the suite that times two equal stretches of one backlog: an early one, and one when
// the window holds ten times as many events.
func (b *bench) largeWindow() {
	small := b.scaled(2_000_000)
	large := b.scaled(20_000_000)
	stretch := b.scaled(2_000_000)
	w := usualWorkload(large + stretch*5/4)
	for range b.rounds {
		in := b.install(usualPartitions, settings{})
		backlog := in.produce(w.callbacks())
		// The backlog also has copies, so an offset is greater than the number of events before it.
		offsetOf := func(events int) int { return int(float64(events) * float64(backlog) / float64(w.events())) }
		c := in.startConsumer(ours)
		var rates, peaks []float64
		for _, remembered := range []int{small, large} {
			first := b.reachOffset(c, offsetOf(remembered))
			last := b.reachOffset(c, offsetOf(remembered+stretch))
			rates = append(rates, last.rateSince(first))
			peaks = append(peaks, c.peakMemory())
		}
		b.results.add("events/s", "20 million remembered", rates[1])
		b.results.add("events/s", "2 million", rates[0])
		b.results.add("peak memory, MiB", "20 million remembered", peaks[1])
		b.results.add("peak memory, MiB", "2 million", peaks[0])
		b.reachOffset(c, backlog)
		c.stop()
		b.measureState(c.process, "processor", w.events())
		c.remove()
		b.checkOutbox(c.outbox, w)
		in.remove()
	}
}

// fullWindow is the suite that shows whether the processor's disk stops growing once events expire.
// It keeps up a steady load for eight short windows. The ledger grows by design, so the build has none.
func (b *bench) fullWindow() {
	const perSecond, windows = 20_000, 8
	window := max(b.scaledTime(30*time.Second), 6*time.Second)
	w := usualWorkload(int(perSecond * (1 - repeatShare) * windows * window.Seconds()))
	binary := b.buildWithoutLedger()
	for range b.rounds {
		in := b.installWith(binary, usualPartitions, settings{
			top:    fmt.Sprintf("dedup: {window: %s}", window),
			kafka:  fmt.Sprint("events_retention: ", window),
			source: fmt.Sprint("retry_horizon: ", window/2),
		})
		p := in.startReady("processor")
		var sizes [windows + 1][]float64 // the samples of each window, and then those from after the last
		began, sampled := time.Now(), time.Now()
		produced := in.produce(func(yield func(callback) bool) {
			for cb := range b.paced(w.callbacks(), perSecond) {
				yield(cb) // produce never stops early
				if time.Since(sampled) > window/30 {
					nth := min(int(time.Since(began)/window), windows)
					sizes[nth] = append(sizes[nth], sizeOf(filepath.Join(p.dir, "data"))/mebibyte)
					sampled = time.Now()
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
