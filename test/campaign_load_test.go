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
	"net/url"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"
	"golang.org/x/time/rate"
)

const (
	senders = 96
	// openCalls is how many calls each sender has under way at once, so that a call lasts through faults.
	openCalls = 10
)

// load sends calls as providers do: out of order, with repeats, and each request until it is acknowledged.
type load struct {
	*campaign
	pace, bookingPace *rate.Limiter
	working           sync.WaitGroup
	// sent has the calls that each sender has finished, by their ids.
	sent [senders]map[string]*sentCall
	// told has each agent's final answers, by their keys.
	told [campaignAgents]map[string][]toldAnswer
}

// attempt sends one request or record, and reports whether it was acknowledged. It can be called again.
type attempt func(*process) bool

// plannedCall is a call under way: what it must give, and what has yet to be sent for it.
type plannedCall struct {
	callSID string
	sentCall
	left []attempt
	// conflictingEnd reports the call's end with another duration. Few calls have one.
	conflictingEnd attempt
}

// startLoad starts the senders and the agents. They begin nothing new once ctx has ended.
func (c *campaign) startLoad(ctx context.Context) *load {
	l := &load{campaign: c, pace: rate.NewLimiter(rate.Limit(*campaignRate), 100), bookingPace: rate.NewLimiter(bookingsPerSecond, 1)}
	for sender := range senders {
		l.sent[sender] = map[string]*sentCall{}
		l.working.Go(func() { l.runSender(ctx, sender, c.random(100+uint64(sender))) })
	}
	for agent := range campaignAgents {
		l.told[agent] = map[string][]toldAnswer{}
		l.working.Go(func() { l.runAgent(ctx, agent, c.random(50+uint64(agent))) })
	}
	return l
}

// finish waits until the senders and the agents have finished, and returns all calls and all bookings.
func (l *load) finish() (sent map[string]*sentCall, told map[string][]toldAnswer) {
	l.working.Wait()
	sent = map[string]*sentCall{}
	for _, calls := range l.sent {
		maps.Copy(sent, calls)
	}
	told = map[string][]toldAnswer{}
	for _, answers := range l.told {
		maps.Copy(told, answers)
	}
	return sent, told
}

// runSender keeps openCalls calls under way, and sends the next request of a random one of them.
func (l *load) runSender(ctx context.Context, sender int, random *rand.Rand) {
	var open []*plannedCall
	// firstRequests has the first request of every call so far, to send some again much later.
	var firstRequests []attempt
	// toContradict has the finished calls whose conflicting end is still to be sent.
	var toContradict []*plannedCall
	gateway := sender
	for (ctx.Err() == nil || len(open) > 0) && l.t.Context().Err() == nil {
		// A conflicting end waits until the true end has come out. Otherwise it could overtake a true end
		// that is in a spool, and the checker could not tell which of the two must be billed.
		if len(toContradict) > 0 && l.crm.hasEnded(toContradict[0].callSID) {
			l.contradict(toContradict[0], &gateway)
			toContradict = toContradict[1:]
		}
		// A sender begins with few open calls, so that its first requests go out at once.
		if len(open) < min(openCalls, 1+len(firstRequests)/2) && ctx.Err() == nil {
			call := l.plan(fmt.Sprintf("CA%d-%d", sender, len(firstRequests)+1), random)
			_ = l.pace.WaitN(ctx, len(call.effects)) // It fails only when the load ends.
			l.events.Add(int64(len(call.effects)))
			open = append(open, call)
			firstRequests = append(firstRequests, call.left[0])
			// All but the latest calls are most likely over, so a repeat of theirs is a late duplicate.
			oldCalls := len(firstRequests) - 2*openCalls
			if random.IntN(4) == 0 && oldCalls > 0 {
				l.sendUntilAcknowledged(firstRequests[random.IntN(oldCalls)], &gateway)
			}
			continue
		}
		i := random.IntN(len(open))
		call := open[i]
		l.sendUntilAcknowledged(call.left[0], &gateway)
		call.left = call.left[1:]
		if len(call.left) == 0 {
			l.sent[sender][call.callSID] = &call.sentCall
			if call.conflictingEnd != nil {
				toContradict = append(toContradict, call)
			}
			last := len(open) - 1
			open[i] = open[last]
			open = open[:last]
		}
	}
}

// contradict sends a call's conflicting end, twice.
func (l *load) contradict(call *plannedCall, gateway *int) {
	l.sendUntilAcknowledged(call.conflictingEnd, gateway)
	l.sendUntilAcknowledged(call.conflictingEnd, gateway)
	call.hasConflict = true
}

// sendUntilAcknowledged tries one gateway after another. It leaves *gateway at the one that answered, so
// the sender stays with a gateway for as long as that gateway works.
func (l *load) sendUntilAcknowledged(try attempt, gateway *int) {
	for l.t.Context().Err() == nil {
		if try(l.anyProcess(*gateway)) {
			l.acknowledged.Add(1)
			return
		}
		time.Sleep(50 * time.Millisecond)
		*gateway++
	}
}

// senderClient gives up as soon as a provider would, so that a paused gateway does not hold a sender up.
var senderClient = &http.Client{Timeout: 2 * time.Second, Transport: &http.Transport{MaxIdleConnsPerHost: senders}}

// posting returns an attempt that posts a body. It signs the body anew each time, because a signature may
// expire.
func posting(uri, body string, sign func() http.Header) attempt {
	return func(p *process) bool {
		request, _ := http.NewRequest(http.MethodPost, "http://"+p.gateway+uri, strings.NewReader(body)) // The URL is valid.
		request.Header = sign()
		response, err := senderClient.Do(request)
		if err != nil {
			return false
		}
		defer response.Body.Close()
		_, _ = io.Copy(io.Discard, response.Body) // Only the status matters.
		return response.StatusCode/100 == 2
	}
}

func postingNative(source, body string) attempt {
	return posting("/v1/hooks/"+source, body, func() http.Header { return nativeHeader(body, time.Now()) })
}

func postingTwilio(form url.Values) attempt {
	const uri = "/v1/hooks/voice"
	return posting(uri, form.Encode(), func() http.Header { return twilioHeader(twilioToken, uri, form) })
}

// plan makes up a call of a random kind. Its requests are shuffled, and one of them is there twice.
func (l *load) plan(callSID string, random *rand.Rand) *plannedCall {
	seconds := 1 + random.IntN(3600)
	call := &plannedCall{callSID: callSID, sentCall: sentCall{seconds: seconds}}
	switch kind := random.IntN(20); {
	case kind < 2:
		// The call is only an end without a sequence number, which is held until a timer releases it.
		end := strings.Replace(nativeEnd(callSID, seconds), `"sequence":0`, `"id":"end"`, 1)
		call.left = []attempt{postingNative("lone", end)}
	case kind < 3:
		// A producer with another partitioner writes the end to the wrong partition.
		call.left = []attempt{l.producing(misplaced(record(callSID, nativeEnd(callSID, seconds))))}
	case kind < 4:
		// The end comes through a gateway, and from a producer that still uses the first partition count.
		end := nativeEnd(callSID, seconds)
		call.left = []attempt{postingNative("bot", end), l.producing(fromSource("bot", record(callSID, end)))}
	case kind < 10:
		call.effects = []string{"call.initiated", "call.ringing", "call.answered"}
		for _, form := range wholeCall(callSID)[:3] {
			call.left = append(call.left, postingTwilio(form))
		}
		call.left = append(call.left, postingTwilio(completed(callSID, 3, seconds)))
		if random.IntN(50) == 0 {
			call.conflictingEnd = postingTwilio(completed(callSID, 3, seconds+1))
		}
	default:
		call.planKeyPresses(seconds, random)
	}
	call.effects = append(call.effects, fmt.Sprint("call.ended completed ", seconds))

	repeated := call.left[random.IntN(len(call.left))]
	call.left = append(call.left, repeated)
	random.Shuffle(len(call.left), func(i, j int) { call.left[i], call.left[j] = call.left[j], call.left[i] })
	return call
}

// producing returns an attempt that writes a record to the events topic.
func (l *load) producing(r *kgo.Record) attempt {
	return func(*process) bool {
		sent := &kgo.Record{Topic: l.topic("events"), Partition: r.Partition, Key: r.Key, Value: r.Value, Headers: r.Headers}
		return l.client.ProduceSync(l.t.Context(), sent).FirstErr() == nil
	}
}

// planKeyPresses gives a call key presses, of which many have equal digits. They are spread over two
// batches, and both batches have the call's end.
func (call *plannedCall) planKeyPresses(seconds int, random *rand.Rand) {
	const keyPress = `{"call_sid":%q,"type":"call.dtmf","sequence":%d,"data":{"digits":"%d"}}`
	var batches [2][]string
	presses := 2 + random.IntN(8)
	for sequence := range presses {
		digit := random.IntN(2)
		half := random.IntN(2)
		call.effects = append(call.effects, fmt.Sprint("call.dtmf ", digit))
		batches[half] = append(batches[half], fmt.Sprintf(keyPress, call.callSID, sequence, digit))
	}
	end := strings.Replace(nativeEnd(call.callSID, seconds), `"sequence":0`, fmt.Sprint(`"sequence":`, presses), 1)
	for _, events := range batches {
		call.left = append(call.left, postingNative("bot", batch(append(events, end)...)))
	}
}

// campaignDestination is like an endpoint, but keeps only what the checker needs, so that it can take a
// million effects. It drops one connection in a thousand after it has made the charge. A GET is a lookup.
type campaignDestination struct {
	url        string
	idempotent bool
	requests   atomic.Int64

	mu      sync.Mutex
	charges []entry
	charged map[string]bool
	// ended has the calls whose end has come.
	ended map[string]bool
	// edit is the editHeader of the latest request.
	edit string
}

func newCampaignDestination(t testing.TB, idempotent bool) *campaignDestination {
	t.Helper()
	d := &campaignDestination{idempotent: idempotent, charged: map[string]bool{}, ended: map[string]bool{}}
	server := httptest.NewServer(d)
	t.Cleanup(server.Close)
	d.url = server.URL
	return d
}

func (d *campaignDestination) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	if r.Method == http.MethodGet {
		if !d.hasCharged(strings.TrimPrefix(r.URL.Path, "/")) {
			w.WriteHeader(http.StatusNotFound)
		}
		return
	}
	var e effect
	if err := json.NewDecoder(r.Body).Decode(&e); err != nil {
		dropConnection() // The relay was killed while it was sending.
	}
	d.charge(r.Header, e)
	if d.requests.Add(1)%1000 == 0 {
		dropConnection()
	}
}

func (d *campaignDestination) hasCharged(key string) bool {
	d.mu.Lock()
	defer d.mu.Unlock()
	return d.charged[key]
}

func (d *campaignDestination) hasEnded(callSID string) bool {
	d.mu.Lock()
	defer d.mu.Unlock()
	return d.ended[callSID]
}

func (d *campaignDestination) latestEdit() string {
	d.mu.Lock()
	defer d.mu.Unlock()
	return d.edit
}

func (d *campaignDestination) charge(header http.Header, e effect) {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.edit = header.Get(editHeader)
	key := header.Get("Idempotency-Key")
	if d.idempotent && d.charged[key] {
		return
	}
	d.charges = append(d.charges, entryOf(e))
	d.charged[key] = true
	if e.Type == "call.ended" {
		d.ended[e.Subject] = true
	}
}

func (d *campaignDestination) entries() []entry {
	d.mu.Lock()
	defer d.mu.Unlock()
	return d.charges
}
