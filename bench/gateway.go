package main

import (
	"syscall"
	"time"
)

const bareProducer = "bare handler"

// front is a contender that takes callbacks.
type front struct {
	*process
	*load
	name, topic string
}

// startFronts has both warm, and gives half of the gateway's top rate.
func (in *installation) startFronts(round int, requests []request) (fronts []front, half float64) {
	gateway, address, topic := in.startReady("gateway"), in.freeAddress(), in.createTopic(in.topic("bare-events"), in.partitions)
	bare := in.launch(in.newDir(), in.self, "bare-handler", in.kafka.seeds, address, topic)
	in.awaitReady(bare, address)
	fronts = []front{{gateway.process, newLoad(gateway.gateway, requests), ours, in.topic("events")}, {bare, newLoad(address, requests), bareProducer, topic}}
	// The broker's JVM needs it more than they do.
	inTurns(round, fronts, func(f front) { f.topRate(in.scaledTime(8 * time.Second)) })
	inTurns(round, fronts, func(f front) {
		rate := f.topRate(in.scaledTime(10 * time.Second))
		if in.results.add("requests/s", f.name, rate); f.name == ours {
			half = rate / 2
		}
	})
	// An open loop has smaller batches, for which the JVM compiles again.
	inTurns(round, fronts, func(f front) { f.openLoop(half, func() { in.sleep(in.scaledTime(4 * time.Second)) }) })
	return fronts, half
}

func (in *installation) finish(fronts []front) {
	for _, f := range fronts {
		f.remove()
		in.checkStored(f.load, f.topic)
	}
	in.remove()
}

func (b *bench) timeUnder(f front, what string, perSecond float64, meanwhile func()) {
	millis, failed := f.openLoop(perSecond, meanwhile)
	b.results.add(what+", p99 ms", f.name, millis)
	b.results.add(what+", % not 2xx", f.name, failed)
}

func (b *bench) gateway() {
	requests := signedRequests(usualWorkload(b.scaled(200_000)))
	for round := range b.rounds {
		in := b.install(usualPartitions, settings{})
		fronts, half := in.startFronts(round, requests)
		inTurns(round, fronts, func(f front) {
			b.timeUnder(f, "at half the gateway's top rate", half, func() { b.sleep(b.scaledTime(15 * time.Second)) })
		})
		inTurns(round, fronts, func(f front) { in.overload(f, half) })
		in.finish(fronts)
	}
}

// overload is four times that rate, with the broker frozen for a third of the time.
func (in *installation) overload(f front, half float64) {
	third, broker := in.scaledTime(4*time.Second), in.brokerProcess()
	_, failed := f.openLoop(4*half, func() {
		in.sleep(third)
		check(broker.Signal(syscall.SIGSTOP))
		defer func() { check(broker.Signal(syscall.SIGCONT)) }()
		in.sleep(third)
		check(broker.Signal(syscall.SIGCONT))
		in.sleep(third)
	})
	in.results.add("in overload, % not 2xx", f.name, failed)
	in.results.add("in overload, peak memory, MiB", f.name, f.peakMemory())
}

// trouble has three brokers. Processors work on each contender's side, so that both have the same cores to share.
func (b *bench) trouble() {
	requests := signedRequests(usualWorkload(b.scaled(200_000)))
	for round := range b.rounds {
		in := b.install(usualPartitions, settings{})
		fronts, half := in.startFronts(round, requests)
		inTurns(round, fronts, func(f front) {
			b.timeUnder(f, "in a broker's restart", half, func() {
				b.sleep(b.scaledTime(5 * time.Second))
				b.command(kafkaScript, "restart", "1")
				b.sleep(b.scaledTime(15 * time.Second))
			})
			b.takeLeadershipBack()
		})
		in.rebalance(fronts[0], half)
		in.finish(fronts)
	}
}

// rebalance has a second processor join the first, and the first leave.
func (in *installation) rebalance(gateway front, perSecond float64) {
	first := in.startConsumer(ours)
	in.reachOffset(first, int(in.ends(in.topic("events"))))
	var second *instance
	in.timeUnder(gateway, "in two rebalances, with the processors' load", perSecond, func() {
		in.sleep(in.scaledTime(3 * time.Second))
		second = in.startReady("processor")
		in.sleep(in.scaledTime(5 * time.Second))
		first.remove()
		in.sleep(in.scaledTime(5 * time.Second))
	})
	second.remove()
}
