package test

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"math/rand/v2"
	"net/http"
	"strings"
	"time"
)

const (
	campaignAgents = 16
	// bookingsPerSecond bounds the new operations of all agents together.
	bookingsPerSecond = 8
)

// toldAnswer is a final answer that an agent got for an idempotency key.
type toldAnswer struct{ operationID, state string }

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
	const firstTimeout, lastTimeout = 2 * time.Second, 16 * time.Second
	timeout := firstTimeout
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

// book makes one request. Its arguments name the key as their subject, so that the tool can record a booking
// as a destination records an effect.
func book(p *process, key string, timeout time.Duration) (_ toldAnswer, isFinal bool) {
	arguments := strings.NewReader(fmt.Sprintf(`{"subject":%q}`, key))
	request, _ := http.NewRequest(http.MethodPost, "http://"+p.gateway+"/v1/operations/book", arguments) // The URL is valid.
	request.Header.Set("Authorization", "Bearer "+acmeToken)
	request.Header.Set("Idempotency-Key", key)
	client := http.Client{Timeout: timeout, Transport: senderClient.Transport}
	response, err := client.Do(request)
	if err != nil {
		return toldAnswer{}, false
	}
	defer response.Body.Close()
	body, err := io.ReadAll(response.Body)
	var got operation
	if err != nil || response.StatusCode != http.StatusOK || json.Unmarshal(body, &got) != nil {
		return toldAnswer{}, false
	}
	return toldAnswer{operationID: got.ID, state: got.State}, true
}
