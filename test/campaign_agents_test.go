package test

import (
	"context"
	"fmt"
	"math/rand/v2"
	"time"
)

const (
	campaignAgents = 16
	// bookingsPerSecond bounds the new operations of all agents together.
	bookingsPerSecond = 8
)

// runAgent asks for bookings until ctx ends. It repeats each request until the answer is final, and asks
// for an earlier booking again after each new one.
func (l *load) runAgent(ctx context.Context, agent int, random *rand.Rand) {
	var keys []string
	for l.bookingPace.Wait(ctx) == nil {
		keys = append(keys, fmt.Sprintf("booking-%d-%d", agent, len(keys)))
		for _, key := range []string{keys[len(keys)-1], keys[random.IntN(len(keys))]} {
			answer := l.bookUntilFinal(ctx, key, random.IntN(slotChoices))
			l.told[agent][key] = append(l.told[agent][key], answer)
		}
	}
}

// bookUntilFinal asks one gateway after another. The faults last until ctx ends, and may keep an answer away
// until then. If no final answer comes within several times waitLimit after that, bookUntilFinal returns an
// empty answer, which the checker refuses.
func (l *load) bookUntilFinal(ctx context.Context, key string, gateway int) toldAnswer {
	// The first timeout is short, so that a paused gateway does not hold an agent up. After two growths a
	// request passes three busy partitions, so the last one is longer than a gateway keeps a request.
	const lastTimeout = 16 * time.Second
	timeout := senderClient.Timeout
	lastFaultAt := time.Now()
	for l.t.Context().Err() == nil && time.Since(lastFaultAt) < 5*waitLimit {
		if answer, isFinal := book(l.anyProcess(gateway), key, timeout); isFinal {
			return answer
		}
		time.Sleep(50 * time.Millisecond)
		gateway++
		timeout = min(2*timeout, lastTimeout)
		if ctx.Err() == nil {
			lastFaultAt = time.Now()
		}
	}
	return toldAnswer{}
}
