package main

import (
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strconv"
	"time"
)

// concurrency is a destination's default.
const concurrency = 32

// sink is a destination.
type sink struct {
	*httptest.Server
	*ledger
}

func (*bench) newSink(w workload, delay time.Duration) *sink {
	s := &sink{ledger: newLedger(w)}
	s.Server = httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		effect := make([]byte, r.ContentLength)
		if _, err := io.ReadFull(r.Body, effect); err == nil {
			time.Sleep(delay)
			s.take(effect)
			_, _ = io.WriteString(w, `{"id":"ch_1"}`) // a sender that has gone sends it again, which the ledger notices
		}
	}))
	return s
}

func (s *sink) progress() int64 { return int64(s.taken()) }

func (s *sink) asDestination(idempotent bool) settings {
	return settings{top: fmt.Sprintf("destinations: {sink: {url: %q, idempotent: %t, secrets: [whsec_c2VjcmV0LW9mLXRoZS1iZW5jaG1hcmtzLXNpbms=]}}", s.URL, idempotent)}
}

// fillOutbox returns an installation whose relay has not run yet.
func (b *bench) fillOutbox(partitions int, w workload, more settings) *installation {
	in := b.install(partitions, more)
	backlog := in.produce(w.deliveries())
	c := in.startConsumer(ours)
	b.reachOffset(c, backlog)
	c.remove()
	return in
}

func (b *bench) relay() {
	const idempotent, other, bare = "idempotent", "not idempotent", "bare client"
	for round := range b.rounds {
		inTurns(round, []string{idempotent, bare, other}, func(contender string) {
			w := usualWorkload(b.scaled(200_000))
			if contender == other {
				w = usualWorkload(b.scaled(20_000))
			}
			b.drain(w, 0, contender == idempotent, contender == bare, func(rate float64, p *process) {
				b.results.add("deliveries/s", contender, rate)
				b.results.add("peak memory, MiB", contender, p.peakMemory())
			})
		})
		inTurns(round, []string{idempotent, other}, func(contender string) {
			const delay = 100 * time.Millisecond
			b.drain(usualWorkload(b.scaled(5000)), delay, contender == idempotent, false, func(rate float64, _ *process) {
				b.results.add("at 100 ms, of concurrency ÷ delay", contender, rate/(concurrency/delay.Seconds()))
			})
		})
	}
}

// drain times a backlog without its first tenth and its last, in which partitions start and run dry.
func (b *bench) drain(w workload, delay time.Duration, idempotent, bare bool, report func(rate float64, p *process)) {
	sink := b.newSink(w, delay)
	defer sink.Close()
	in := b.fillOutbox(usualPartitions, w, sink.asDestination(idempotent))
	var p *process
	if bare {
		p = b.launch(b.newDir(), b.self, "bare-client", b.kafka.seeds, in.topic("outbox"), sink.URL, strconv.Itoa(concurrency))
	} else {
		p = in.start("relay").process
	}
	first, last := b.reach(p, w.events()/10, sink.progress), b.reach(p, w.events()*9/10, sink.progress)
	b.reach(p, w.events(), sink.progress)
	report(last.rateSince(first), p)
	p.remove()
	check(sink.close())
	in.remove()
}
