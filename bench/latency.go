package main

import (
	"cmp"
	"context"
	"fmt"
	"iter"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"
)

// follower reads an outbox as it is written.
type follower struct {
	*ledger
	cancel context.CancelFunc
	done   chan struct{}
}

// follow calls any arrived for each effect, in one goroutine.
func (b *bench) follow(topic string, l *ledger, arrived func(delivery)) *follower {
	ctx, cancel := context.WithCancel(b.ctx)
	f, reader := &follower{l, cancel, make(chan struct{})}, newClient(b.kafka.seeds, kgo.ConsumeTopics(topic))
	go func() {
		defer close(f.done)
		defer reader.Close()
		for ctx.Err() == nil {
			reader.PollFetches(ctx).EachRecord(func(r *kgo.Record) {
				if d := l.take(r.Value); arrived != nil {
					arrived(d)
				}
			})
		}
	}()
	return f
}

func (f *follower) stop() error {
	f.cancel()
	<-f.done
	return f.close()
}

func (b *bench) paced(deliveries iter.Seq[delivery], perSecond int) iter.Seq[delivery] {
	return func(yield func(delivery) bool) {
		due := time.Now()
		for d := range deliveries {
			if due = due.Add(time.Second / time.Duration(perSecond)); time.Until(due) > time.Millisecond {
				b.sleep(time.Until(due))
			}
			if !yield(d) {
				return
			}
		}
	}
}

// latency is from the moment at which a record is produced to that at which a consumer has its effect.
func (b *bench) latency() {
	for round := range b.rounds {
		inTurns(round, []string{ours, streams}, func(contender string) {
			in := b.install(usualPartitions, settings{})
			c := in.startConsumer(contender)
			times := in.timeEffects(c)
			b.results.add(fmt.Sprintf("receipt to outbox at %d/s, p99 ms", lightLoad), contender, p99(times))
			b.results.add("and the median", contender, times[len(times)/2].Seconds()*1000)
			c.remove()
			in.remove()
		})
	}
}

const lightLoad = 100

// timeEffects warms the contender up with a backlog, and then with a third of the light load's time.
func (in *installation) timeEffects(c consumer) (times []time.Duration) {
	light := in.scaled(30 * lightLoad)
	w := usualWorkload(in.scaled(300_000) + light)
	deliveries := slices.Collect(w.deliveries())
	backlog := deliveries[:len(deliveries)-light]
	for backlog[len(backlog)-1].overtakes { // or it would be let go before the other comes
		backlog = backlog[:len(backlog)-1]
	}
	sent, arrived := make([]time.Time, w.events()), make([]time.Time, w.events())
	outbox := in.follow(c.outbox, newLedger(w), func(d delivery) { arrived[d.number()%len(arrived)] = time.Now() })
	in.reachOffset(c, in.produce(slices.Values(backlog)))
	in.produce(func(yield func(delivery) bool) {
		for d := range in.paced(slices.Values(deliveries[len(backlog):]), lightLoad) {
			sent[d.number()] = cmp.Or(sent[d.number()], time.Now())
			yield(d)
		}
	})
	in.reach(c.process, w.events(), func() int64 { return int64(outbox.taken()) })
	check(outbox.stop())
	for _, d := range deliveries[len(deliveries)-light*2/3:] {
		if !d.isCopy && !d.overtakes { // which waits for the other on purpose
			times = append(times, arrived[d.number()].Sub(sent[d.number()]))
		}
	}
	return times
}
