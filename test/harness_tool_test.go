package test

import (
	"cmp"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"net/url"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
)

const (
	acmeToken   = "token-of-the-tenant-acme"
	globexToken = "token-of-the-tenant-globex"
	// guest stands for personal data, which must be in no log.
	guest = "Ada Lovelace"
	// dinner is the arguments of an ordinary booking.
	dinner = `{"guest":"` + guest + `","seats":2}`
)

// bookings is an HTTP server that stands in for a tool. A request to /book makes a booking, and /find/KEY
// looks one up. Any other path, such as /cancel/ID, is only recorded and answered.
type bookings struct {
	t          testing.TB
	url        string
	idempotent bool

	mu sync.Mutex
	// behave chooses the reaction to a request. If it is nil, every request is carried out.
	behave   func(toolRequest) reaction
	requests []toolRequest
	// booked counts the bookings. Their ids are bk_1, bk_2 and so on.
	booked int
	// byKey has the id of the latest booking for each Idempotency-Key.
	byKey map[string]string
}

// toolRequest is one request that the tool has received.
type toolRequest struct {
	method, path, body string
	header             http.Header
	// attempt counts the requests with this Idempotency-Key, from 1.
	attempt int
}

func (r toolRequest) key() string { return r.header.Get("Idempotency-Key") }

func newBookings(t testing.TB, idempotent bool) *bookings {
	t.Helper()
	b := &bookings{t: t, idempotent: idempotent, byKey: map[string]string{}}
	server := httptest.NewServer(b)
	t.Cleanup(server.Close)
	b.url = server.URL
	return b
}

// as returns the setting that makes the tool a kind of operation. Each key is a YAML entry, in which
// "URL" stands for the tool's address. Unless the keys say otherwise, retries are quick and no request times out.
func (b *bookings) as(name string, keys ...string) setting {
	keys = append(keys, fmt.Sprintf("url: 'URL/book', idempotent: %t", b.idempotent))
	mapping := yamlMapping(keys, "retry: {initial: 20ms, max: 100ms}", "timeout: 1m")
	return setting{"operations.kinds." + name, strings.ReplaceAll(mapping, "URL", b.url)}
}

// cancelable is the key for bookings.as that lets an operation be undone.
const cancelable = "cancel_url: 'URL/cancel/{{result_id}}'"

// clients returns the setting that lets the tenant acme call all the given kinds, and the tenant globex
// only the first.
func clients(kinds ...string) setting {
	return setting{"operations.clients", fmt.Sprintf("[{tenant: acme, token: %s, kinds: [%s]}, {tenant: globex, token: %s, kinds: [%s]}]",
		acmeToken, strings.Join(kinds, ", "), globexToken, kinds[0])}
}

// react sets how the tool treats requests from now on. The function runs under the tool's lock, so it must
// not block. With nil, every request is carried out.
func (b *bookings) react(behave func(toolRequest) reaction) {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.behave = behave
}

// onFirst makes the tool call then at the first request for each booking, after it has booked and before
// it answers.
func (b *bookings) onFirst(then func()) {
	b.react(func(r toolRequest) reaction {
		if r.path == "/book" && r.attempt == 1 {
			return reaction{then: then}
		}
		return reaction{}
	})
}

func (b *bookings) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	body, _ := io.ReadAll(r.Body) // It fails only if the relay was killed while it was sending.
	answer := b.take(toolRequest{method: r.Method, path: r.URL.RequestURI(), body: string(body), header: r.Header})
	if answer.then != nil {
		answer.then()
	}
	w.WriteHeader(cmp.Or(answer.status, http.StatusOK))
	_, _ = io.WriteString(w, answer.body)
}

// take records a request, chooses the reaction, and makes the booking if there is to be one.
func (b *bookings) take(r toolRequest) reaction {
	b.mu.Lock()
	defer b.mu.Unlock()
	r.attempt = 1
	for _, earlier := range b.requests {
		if earlier.key() == r.key() {
			r.attempt++
		}
	}
	b.requests = append(b.requests, r)

	var answer reaction
	if b.behave != nil {
		answer = b.behave(r)
	}
	if answer.status != 0 {
		return answer
	}
	var bookingID string
	if key, isLookup := strings.CutPrefix(r.path, "/find/"); isLookup {
		bookingID = b.byKey[key]
		if bookingID == "" {
			return reaction{status: http.StatusNotFound}
		}
	} else if r.path == "/book" {
		bookingID = b.book(r.key())
	}
	answer.body = cmp.Or(answer.body, fmt.Sprintf(`{"id":%q,"for":%q}`, bookingID, guest))
	return answer
}

// book returns the id of a new booking, or of the key's earlier booking if the tool is idempotent.
// The caller holds the lock.
func (b *bookings) book(key string) string {
	if !b.idempotent || b.byKey[key] == "" {
		b.booked++
		b.byKey[key] = fmt.Sprint("bk_", b.booked)
	}
	return b.byKey[key]
}

// count returns how many bookings the tool has made.
func (b *bookings) count() int {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.booked
}

// received returns the requests so far whose path starts with a prefix.
func (b *bookings) received(pathPrefix string) []toolRequest {
	b.mu.Lock()
	defer b.mu.Unlock()
	return slices.DeleteFunc(slices.Clone(b.requests), func(r toolRequest) bool { return !strings.HasPrefix(r.path, pathPrefix) })
}

// awaitCount waits until the tool has made at least count bookings.
func (b *bookings) awaitCount(count int) {
	b.t.Helper()
	eventually(b.t, fmt.Sprint(count, " bookings are made"), func() bool { return b.count() >= count })
}

// operation is the record of an operation, as its caller gets it.
type operation struct {
	ID       string `json:"operation_id"`
	Kind     string `json:"kind"`
	Key      string `json:"idempotency_key"`
	State    string `json:"state"`
	Attempts int    `json:"attempts"`
	ResultID string `json:"result_id"`
	Result   *struct {
		Status    int             `json:"status"`
		Body      json.RawMessage `json:"body"`
		Truncated bool            `json:"truncated"`
	} `json:"result"`
	Problem    string     `json:"problem"`
	DeadLetter string     `json:"dead_letter"`
	ExpiresAt  time.Time  `json:"expires_at"`
	Cancel     *operation `json:"cancel"`
}

// toolAnswer is the gateway's answer to an agent. The status is 0 if there was none.
type toolAnswer struct {
	operation
	status   int
	replayed bool
	header   http.Header
	body     string
}

// brief returns the short form in which the tests compare answers, such as "200 succeeded bk_1".
func (a toolAnswer) brief() string {
	return strings.TrimSpace(fmt.Sprint(a.status, " ", a.State, " ", a.ResultID))
}

// agent asks one gateway for operations of one kind. Its methods never change it, so any goroutine may use
// it.
type agent struct {
	t                       testing.TB
	gatewayURL, token, kind string
	header                  http.Header
}

// agent returns an agent of the tenant acme.
func (p *process) agent(kind string) agent {
	return agent{t: p.t, gatewayURL: p.gatewayURL(), token: acmeToken, kind: kind, header: http.Header{}}
}

// as returns a copy of the agent with another token.
func (a agent) as(token string) agent {
	a.token = token
	return a
}

// with returns a copy of the agent that also sends a header.
func (a agent) with(name, value string) agent {
	a.header = a.header.Clone()
	a.header.Set(name, value)
	return a
}

// noWait returns a copy of the agent that asks to be answered before the operation has ended.
func (a agent) noWait() agent { return a.with("Prefer", "wait=0") }

// send makes one request to a path below the kind's route.
func (a agent) send(method, path, body string) (got toolAnswer) {
	// The body is wrapped so that net/http can't rewind it, and so never repeats a request by itself.
	reader := io.NopCloser(strings.NewReader(body))
	request, err := http.NewRequest(method, a.gatewayURL+"/v1/operations/"+a.kind+path, reader)
	if err != nil {
		panic(err)
	}
	request.Header = a.with("Authorization", "Bearer "+a.token).header
	response, err := httpClient.Do(request)
	if err != nil {
		return toolAnswer{body: err.Error()}
	}
	defer response.Body.Close()
	text, _ := io.ReadAll(response.Body)
	gatewayOpenAPI().check(a.t, request, response, text)
	got = toolAnswer{
		status:   response.StatusCode,
		header:   response.Header,
		body:     string(text),
		replayed: response.Header.Get("Idempotent-Replayed") == "true",
	}
	assert.NoError(a.t, json.Unmarshal(text, &got.operation), "%s", text)
	return got
}

// sendWithRetries repeats a request while the answer is 503, as a real caller must.
func (a agent) sendWithRetries(method, path, body string) (got toolAnswer) {
	poll(func() bool {
		got = a.send(method, path, body)
		return got.status != http.StatusServiceUnavailable
	})
	return got
}

// start asks for an operation under an idempotency key.
func (a agent) start(key, arguments string) toolAnswer {
	return a.with("Idempotency-Key", key).sendWithRetries(http.MethodPost, "", arguments)
}

func (a agent) lookUp(key string) toolAnswer {
	return a.sendWithRetries(http.MethodGet, "/"+url.PathEscape(key), "")
}

func (a agent) cancel(key string) toolAnswer {
	return a.sendWithRetries(http.MethodPost, "/"+url.PathEscape(key)+"/cancel", "")
}

// awaitState looks an operation up until it has a state, and returns that answer.
func (a agent) awaitState(key, state string) (got toolAnswer) {
	a.t.Helper()
	eventually(a.t, key+" is "+state, func() bool {
		got = a.lookUp(key)
		return got.State == state
	})
	return got
}

// toldAnswer is a final answer that an agent got for an idempotency key.
type toldAnswer struct{ operationID, state string }

// book asks for a booking once, and hangs up after the timeout. The arguments name the key as their subject,
// so that a tool can record a booking as a destination records an effect.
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
