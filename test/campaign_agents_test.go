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
			answer := l.bookUntilFinal(key, random.IntN(slotChoices))
			l.told[agent][key] = append(l.told[agent][key], answer)
		}
	}
}

// bookUntilFinal asks one gateway after another. If no final answer comes within several times waitLimit, it
// returns an empty answer, which the checker refuses.
func (l *load) bookUntilFinal(key string, gateway int) toldAnswer {
	giveUpAt := time.Now().Add(5 * waitLimit)
	for l.t.Context().Err() == nil && time.Now().Before(giveUpAt) {
		if answer, isFinal := book(l.anyProcess(gateway), key); isFinal {
			return answer
		}
		time.Sleep(50 * time.Millisecond)
		gateway++
	}
	return toldAnswer{}
}

// book makes one request. Its arguments name the key as their subject, so that the tool can record a booking
// as a destination records an effect.
func book(p *process, key string) (_ toldAnswer, isFinal bool) {
	arguments := strings.NewReader(fmt.Sprintf(`{"subject":%q}`, key))
	request, _ := http.NewRequest(http.MethodPost, "http://"+p.gateway+"/v1/operations/book", arguments) // The URL is valid.
	request.Header.Set("Authorization", "Bearer "+acmeToken)
	request.Header.Set("Idempotency-Key", key)
	response, err := senderClient.Do(request)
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
