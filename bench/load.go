package main

import (
	"bufio"
	"context"
	"fmt"
	"io"
	"net"
	"net/http"
	"sync"
	"sync/atomic"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/ringonce/ringonce/internal/base/timeutil"
	"github.com/ringonce/ringonce/internal/source/provider/twilio"
)

const (
	hookPath = "/v1/hooks/voice"
	// closedLoopSenders is the number of connections with which the top rate is found.
	closedLoopSenders = 128
	// maxOpenLoopSenders is the most connections that an open loop opens.
	maxOpenLoopSenders = 4000
)

// request is a callback as the bytes of an HTTP request. It is signed and formatted beforehand, so
// that sending it takes little CPU time from the contenders.
type request struct {
	callback
	text []byte
}

func signedRequests(w workload) (all []request) {
	for cb := range w.callbacks() {
		body := cb.body()
		text := fmt.Appendf(nil, "POST %s HTTP/1.1\r\n"+
			"Host: hooks.example.com\r\n"+
			"User-Agent: TwilioProxy/1.1\r\n"+
			"Content-Type: application/x-www-form-urlencoded; charset=UTF-8\r\n"+
			"I-Twilio-Idempotency-Token: %032x\r\n"+
			"X-Twilio-Signature: %s\r\n"+
			"Content-Length: %d\r\n\r\n%s",
			hookPath, mix(uint64(cb.number())), twilio.Sign(authToken, publicURL+hookPath, body), len(body), body)
		all = append(all, request{callback: cb, text: text})
	}
	return all
}

// load sends requests to one address, and keeps the results. After the last request it starts again
// with the first.
type load struct {
	address  string
	requests []request
	sent     atomic.Int64

	mu sync.Mutex
	// accepted counts the answers with a 2xx, by call, over all runs.
	accepted map[int]int
	// times and failed are those of the latest run of topRate or openLoop.
	times  []time.Duration
	failed int
}

func newLoad(address string, requests []request) *load {
	return &load{address: address, requests: requests, accepted: map[int]int{}}
}

// sender is one connection.
type sender struct {
	conn    net.Conn
	answers *bufio.Reader
}

// send makes one request, and reports whether it got a 2xx. After an error it closes the
// connection, so that the next request opens a new one.
func (s *sender) send(address string, text []byte) (accepted bool) {
	if s.conn == nil {
		conn, err := net.Dial("tcp", address)
		if err != nil {
			return false
		}
		s.conn = conn
		s.answers = bufio.NewReaderSize(conn, 1024)
	}
	status, err := s.roundTrip(text)
	if err != nil {
		s.close()
		return false
	}
	return status/100 == 2
}

// insist sends a request until it gets a 2xx, and reports whether it did. It gives up after some tries.
func (s *sender) insist(ctx context.Context, address string, text []byte) (accepted bool) {
	const tries, pause = 20, 100 * time.Millisecond
	for try := 0; try < tries && ctx.Err() == nil; try++ {
		if s.send(address, text) {
			return true
		}
		timeutil.Sleep(ctx, pause)
	}
	return false
}

func (s *sender) roundTrip(text []byte) (status int, err error) {
	_ = s.conn.SetDeadline(time.Now().Add(time.Minute)) // a connection that is closed fails below
	if _, err := s.conn.Write(text); err != nil {
		return 0, err
	}
	response, err := http.ReadResponse(s.answers, nil)
	if err != nil {
		return 0, err
	}
	defer response.Body.Close()
	_, err = io.Copy(io.Discard, response.Body)
	return response.StatusCode, err
}

func (s *sender) close() {
	if s.conn != nil {
		_ = s.conn.Close()
	}
	s.conn = nil
}

// sendNext sends the next request. It times the request from when it was due, so that the time for
// which a sender was held up counts too.
func (l *load) sendNext(s *sender, due time.Time) {
	r := &l.requests[int(l.sent.Add(1))%len(l.requests)]
	accepted := s.send(l.address, r.text)
	took := time.Since(due)
	l.mu.Lock()
	defer l.mu.Unlock()
	l.times = append(l.times, took)
	if accepted {
		l.accepted[r.call]++
	} else {
		l.failed++
	}
}

// topRate runs a closed loop, in which each sender sends again as soon as it has an answer. It
// returns the answers with a 2xx per second.
func (l *load) topRate(length time.Duration) float64 {
	l.times, l.failed = nil, 0
	var sending sync.WaitGroup
	began := time.Now()
	for range closedLoopSenders {
		sending.Go(func() {
			var s sender
			defer s.close()
			for time.Since(began) < length {
				l.sendNext(&s, time.Now())
			}
		})
	}
	sending.Wait()
	return float64(len(l.times)-l.failed) / time.Since(began).Seconds()
}

// openLoop sends at a steady rate, however slow the answers are, until meanwhile returns. It returns
// the answers' p99 in milliseconds, and the percentage of requests that got no 2xx.
func (l *load) openLoop(perSecond float64, meanwhile func()) (millis, failed float64) {
	l.times, l.failed = nil, 0
	var sending sync.WaitGroup
	var done atomic.Bool
	dues := make(chan time.Time)
	sending.Go(func() {
		defer close(dues)
		senders := 0
		for due := time.Now(); !done.Load(); due = due.Add(time.Duration(1e9 / perSecond)) {
			time.Sleep(time.Until(due))
			select {
			case dues <- due:
				continue
			default:
			}
			// Every sender is busy, so start another.
			if senders < maxOpenLoopSenders {
				senders++
				sending.Go(func() { l.keepSending(dues) })
			}
			dues <- due
		}
	})
	func() {
		// The senders must stop even if meanwhile ends the run with a panic.
		defer sending.Wait()
		defer done.Store(true)
		meanwhile()
	}()
	return p99(l.times), 100 * float64(l.failed) / float64(len(l.times))
}

func (l *load) keepSending(dues <-chan time.Time) {
	var s sender
	defer s.close()
	for due := range dues {
		l.sendNext(&s, due)
	}
}

// schedule says when each of a load's requests is due. At an infinite rate, all are due at once.
type schedule struct {
	began     time.Time
	perSecond float64
}

func (s schedule) due(request int) time.Time {
	return s.began.Add(time.Duration(float64(request) * 1e9 / s.perSecond))
}

// sendAll sends each request once it is due and a sender is free, and repeats a request that gets no 2xx.
// It returns how many requests were not accepted, because a sender gave up or ctx ended.
func (l *load) sendAll(ctx context.Context, sending schedule) (refused int) {
	var senders sync.WaitGroup
	var accepted atomic.Int64
	for range closedLoopSenders {
		senders.Go(func() {
			var s sender
			defer s.close()
			for {
				next := int(l.sent.Add(1)) - 1
				if next >= len(l.requests) {
					return
				}
				time.Sleep(time.Until(sending.due(next)))
				if !s.insist(ctx, l.address, l.requests[next].text) {
					return
				}
				accepted.Add(1)
			}
		})
	}
	senders.Wait()
	return len(l.requests) - int(accepted.Load())
}

// checkStored ends the run unless the topic has a record for each request that got a 2xx.
func (b *bench) checkStored(l *load, topic string) {
	b.readAll(topic, func(r *kgo.Record) { l.accepted[callOf(r.Key)]-- })
	for call, missing := range l.accepted {
		demand(missing <= 0, "%s lacks %d of call %d's requests that got a 2xx", topic, missing, call)
	}
}
