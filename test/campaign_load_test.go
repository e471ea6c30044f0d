package test

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"maps"
	"math/rand/v2"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"golang.org/x/time/rate"
)

const (
	senders = 96
	// openCalls is how many each sender has under way, so that calls outlast faults.
	openCalls = 10
)

// load sends as providers do: out of order, with repeats, and each delivery until it is acknowledged.
type load struct {
	*campaign
	pace    *rate.Limiter
	working sync.WaitGroup
	ledgers [senders]map[string]*sentCall
}

// attempt makes one delivery, and reports whether it was acknowledged.
type attempt func(*process) bool

// plannedCall is the deliveries that a call has left.
type plannedCall struct {
	callSID string
	sentCall
	left []attempt
}

func (c *campaign) startLoad(ctx context.Context) *load {
	l := &load{campaign: c, pace: rate.NewLimiter(rate.Limit(*campaignRate), 100)}
	for sender := range senders {
		l.ledgers[sender] = map[string]*sentCall{}
		l.working.Go(func() { l.send(ctx, sender, c.random(100+uint64(sender))) })
	}
	return l
}

// finish returns once the calls that were open have been sent whole.
func (l *load) finish() map[string]*sentCall {
	l.working.Wait()
	all := map[string]*sentCall{}
	for _, ledger := range l.ledgers {
		maps.Copy(all, ledger)
	}
	return all
}

func (l *load) send(ctx context.Context, sender int, random *rand.Rand) {
	var open []*plannedCall
	var repeats []attempt // of calls that are over
	gateway := sender
	for number := 0; (ctx.Err() == nil || len(open) > 0) && l.t.Context().Err() == nil; {
		if len(open) < openCalls && ctx.Err() == nil {
			number++
			call := l.plan(fmt.Sprintf("CA%d-%d", sender, number), random)
			_ = l.pace.WaitN(ctx, len(call.effects)) // it fails only as the load ends
			l.events.Add(int64(len(call.effects)))
			open = append(open, call)
			if repeats = append(repeats, call.left[0]); random.IntN(4) == 0 && len(repeats) > 2*openCalls {
				l.deliver(repeats[random.IntN(len(repeats)-2*openCalls)], &gateway)
			}
			continue
		}
		i := random.IntN(len(open))
		l.deliver(open[i].left[0], &gateway)
		if open[i].left = open[i].left[1:]; len(open[i].left) == 0 {
			l.ledgers[sender][open[i].callSID] = &open[i].sentCall
			open[i], open = open[len(open)-1], open[:len(open)-1]
		}
	}
}

// deliver stays with a gateway for as long as that answers.
func (l *load) deliver(try attempt, gateway *int) {
	for ; l.t.Context().Err() == nil; *gateway++ {
		if try(l.anyProcess(*gateway)) {
			l.acknowledged.Add(1)
			return
		}
		time.Sleep(50 * time.Millisecond)
	}
}

var impatient = &http.Client{Timeout: 2 * time.Second, Transport: &http.Transport{MaxIdleConnsPerHost: senders}}

func posting(uri, body string, sign func() http.Header) attempt {
	return func(p *process) bool {
		request, _ := http.NewRequest(http.MethodPost, "http://"+p.gateway+uri, strings.NewReader(body)) // the URL is valid
		request.Header = sign()
		response, err := impatient.Do(request)
		if err != nil {
			return false
		}
		defer response.Body.Close()
		_, _ = io.Copy(io.Discard, response.Body) // the status is the acknowledgement
		return response.StatusCode/100 == 2
	}
}

func postingNative(source, body string) attempt {
	return posting("/v1/hooks/"+source, body, func() http.Header { return nativeHeader(body, time.Now()) })
}

func (l *load) plan(callSID string, random *rand.Rand) *plannedCall {
	seconds := 1 + random.IntN(3600)
	call, ended := &plannedCall{callSID: callSID}, fmt.Sprint("call.ended completed ", seconds)
	var otherEnd attempt
	switch kind := random.IntN(20); {
	case kind < 2: // a lone end, which leaves by a timer
		call.effects = []string{ended}
		call.left = []attempt{postingNative("lone", strings.Replace(nativeEnd(callSID, seconds), `"sequence":0`, `"id":"end"`, 1))}
	case kind < 3: // from a Kafka producer with another partitioner
		call.effects = []string{ended}
		call.left = []attempt{func(*process) bool {
			r := misplaced(record(callSID, nativeEnd(callSID, seconds)))
			r.Topic = l.topic("events")
			return l.client.ProduceSync(l.t.Context(), r).FirstErr() == nil
		}}
	case kind < 10:
		call.effects = []string{"call.initiated", "call.ringing", "call.answered", ended}
		for _, form := range append(wholeCall(callSID)[:3], completed(callSID, 3, seconds), completed(callSID, 3, seconds+1)) {
			call.left = append(call.left, posting("/v1/hooks/voice", form.Encode(), func() http.Header { return twilioHeader(twilioToken, "/v1/hooks/voice", form) }))
		}
		call.left, otherEnd = call.left[:4], call.left[4]
	default: // key presses, of which many are equal, in two batches
		var batches [2][]string
		presses := 2 + random.IntN(8)
		for sequence := range presses {
			digit, half := random.IntN(2), random.IntN(2)
			call.effects = append(call.effects, fmt.Sprint("call.dtmf ", digit))
			batches[half] = append(batches[half], fmt.Sprintf(`{"call_sid":%q,"type":"call.dtmf","sequence":%d,"data":{"digits":"%d"}}`, callSID, sequence, digit))
		}
		end := strings.Replace(nativeEnd(callSID, seconds), `"sequence":0`, fmt.Sprint(`"sequence":`, presses), 1)
		call.effects = append(call.effects, ended)
		call.left = []attempt{postingNative("bot", batch(append(batches[0], end)...)), postingNative("bot", batch(append(batches[1], end)...))}
	}
	call.left = append(call.left, call.left[random.IntN(len(call.left))])
	random.Shuffle(len(call.left), func(i, j int) { call.left[i], call.left[j] = call.left[j], call.left[i] })
	if call.hasConflict = otherEnd != nil && random.IntN(50) == 0; call.hasConflict {
		call.left = append(call.left, otherEnd, otherEnd)
	}
	return call
}

// books is a destination that keeps only what the checker needs. A GET is a lookup.
type books struct {
	url        string
	idempotent bool
	requests   atomic.Int64

	mu      sync.Mutex
	charges []entry
	charged map[string]bool
}

func newBooks(t testing.TB, idempotent bool) *books {
	t.Helper()
	b := &books{idempotent: idempotent, charged: map[string]bool{}}
	server := httptest.NewServer(b)
	t.Cleanup(server.Close)
	b.url = server.URL
	return b
}

func (b *books) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	var e effect
	if r.Method == http.MethodPost && json.NewDecoder(r.Body).Decode(&e) != nil {
		panic(http.ErrAbortHandler) // its sender was killed
	}
	b.mu.Lock()
	defer b.mu.Unlock()
	switch key := r.Header.Get("Idempotency-Key"); {
	case r.Method == http.MethodGet:
		if !b.charged[strings.TrimPrefix(r.URL.Path, "/")] {
			w.WriteHeader(http.StatusNotFound)
		}
		return
	case !b.idempotent || !b.charged[key]:
		b.charges, b.charged[key] = append(b.charges, entryOf(e)), true
	}
	if b.requests.Add(1)%1000 == 0 {
		dropConnection() // after the charge
	}
}

func (b *books) entries() []entry {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.charges
}
