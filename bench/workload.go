package main

import (
	"fmt"
	"iter"
	"math/rand/v2"
	"net/url"
	"strconv"
	"strings"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"
)

const (
	eventsPerCall = 4
	openCalls     = 20_000
	repeatShare   = 0.10
	// An event that is overtaken counts as one that is out of order.
	overtakenShare = 0.05
	// repeatWithin is how many deliveries back a repeat's original may be.
	repeatWithin = 20_000

	account = "AC5d1f0c9e8b7a46d3a2c1b0f9e8d7c6b5"
)

// workload is Twilio's status callbacks of whole calls.
type workload struct {
	calls, open int
	// length is the number of a call's events. Those past four are holds in a conference.
	length int
}

func usualWorkload(events int) workload {
	calls := max(1, events/eventsPerCall)
	return workload{calls: calls, open: min(calls, openCalls), length: eventsPerCall}
}

func (w workload) events() int { return w.calls * w.length }

// delivery is one event of one call, or a copy of it.
type delivery struct {
	call, step, length int
	sent               time.Time
	// overtakes says that the event before it comes next.
	isCopy, overtakes bool
}

// number counts the events of all calls.
func (d delivery) number() int { return d.call*d.length + d.step }

func (d delivery) copy() delivery {
	d.isCopy = true
	return d
}

// deliveries always gives the same, but for their times.
func (w workload) deliveries() iter.Seq[delivery] {
	return func(yield func(delivery) bool) {
		random := rand.New(rand.NewPCG(1, 1)) //nolint:gosec // seeded on purpose
		var recent []delivery
		open, begun := make([]delivery, w.open), w.open
		for i := range open {
			open[i] = delivery{call: i, length: w.length}
		}
		for len(open) > 0 {
			i := random.IntN(len(open))
			for _, d := range open[i].advance(random) {
				if recent = append(recent[max(0, len(recent)-repeatWithin):], d); !yield(d) {
					return
				}
				if !d.overtakes && random.Float64() < repeatShare/(1-repeatShare)/(1-overtakenShare) && !yield(recent[random.IntN(len(recent))].copy()) {
					return
				}
			}
			switch {
			case open[i].step < w.length:
			case begun < w.calls:
				open[i], begun = delivery{call: begun, length: w.length}, begun+1
			default:
				open[i], open = open[len(open)-1], open[:len(open)-1]
			}
		}
	}
}

// advance gives a call's next event, or its next two the wrong way round.
func (d *delivery) advance(random *rand.Rand) []delivery {
	d.sent = time.Now()
	first := *d
	// Only three of a call's four events have one after them.
	if d.step++; d.length != eventsPerCall || d.step == d.length || random.Float64() >= overtakenShare*1.4 {
		return []delivery{first}
	}
	second := *d
	second.overtakes, d.step = true, d.step+1
	return []delivery{second, first}
}

// mix spreads a number over all bits, as real ids and phone numbers are.
func mix(n uint64) uint64 { return rand.NewPCG(n, 7).Uint64() }

// callSID ends with the call's number, by which a check finds it.
func (d delivery) callSID() string {
	return fmt.Sprintf("CA%016x%08x%08x", mix(uint64(d.call)), uint32(mix(uint64(d.call)+1<<40)), d.call)
}

func callOf(callSID []byte) int {
	return int(must(strconv.ParseInt(string(callSID[len(callSID)-8:]), 16, 64)))
}

func (d delivery) seconds() int { return 5 + int(mix(uint64(d.call))%600) }

func (d delivery) effectType() string {
	switch {
	case d.step == d.length-1:
		return "call.ended"
	case d.step >= eventsPerCall-1:
		return "call.held"
	default:
		return [...]string{"call.initiated", "call.ringing", "call.answered"}[d.step]
	}
}

type party struct{ number, city, state, zip string }

func partyOf(n uint64) party {
	city, state, _ := strings.Cut([...]string{"SAN+FRANCISCO/CA", "NEW+YORK/NY", "CHICAGO/IL", "HOUSTON/TX", "SALT+LAKE+CITY/UT", "MIAMI/FL", "SEATTLE/WA", "/OH"}[n%8], "/")
	return party{"%2B1" + strconv.FormatUint(2e9+n>>8%8e9, 10), city, state, strconv.FormatUint(1e4+n>>44%9e4, 10)}
}

// body has the fields that Twilio documents, and in no sorted order, as it sends them.
func (d delivery) body() []byte {
	// A customer calls from any number, to one of a few.
	from, to := partyOf(mix(uint64(d.call)+2<<40)), partyOf(mix(uint64(d.call%50)+3<<40))
	status, more := "in-progress", "&CallbackSource=call-progress-events&SequenceNumber="+strconv.Itoa(min(d.step, eventsPerCall-1))
	switch d.effectType() {
	case "call.initiated", "call.ringing":
		status = strings.TrimPrefix(d.effectType(), "call.")
	case "call.ended":
		status = "completed"
		more += fmt.Sprintf("&SipResponseCode=200&Duration=%d&CallDuration=%d", (d.seconds()+59)/60, d.seconds())
	case "call.held":
		more = "&ConferenceSid=CF" + d.callSID()[2:] + "&StatusCallbackEvent=participant-hold&SequenceNumber=" + strconv.Itoa(d.step)
	}
	body := make([]byte, 0, 768)
	for _, part := range [...]string{
		"Called=", to.number, "&ToState=", to.state, "&CallerCountry=US&Direction=inbound&Timestamp=", url.QueryEscape(d.sent.UTC().Format(time.RFC1123Z)), more,
		"&CallerState=", from.state, "&ToZip=", to.zip, "&CallSid=", d.callSID(), "&To=", to.number, "&CallerZip=", from.zip,
		"&ToCountry=US&CalledZip=", to.zip, "&ApiVersion=2010-04-01&CalledCity=", to.city, "&CallStatus=", status, "&From=", from.number,
		"&AccountSid=", account, "&CalledCountry=US&CallerCity=", from.city, "&ToCity=", to.city, "&FromCountry=US&Caller=", from.number,
		"&FromCity=", from.city, "&CalledState=", to.state, "&FromZip=", from.zip, "&FromState=", from.state,
	} {
		body = append(body, part...)
	}
	return body
}

func (d delivery) record(topic string) *kgo.Record {
	return &kgo.Record{Topic: topic, Key: []byte(d.callSID()), Value: d.body(), Headers: stamp()}
}

// stamp is a gateway's headers.
func stamp() []kgo.RecordHeader {
	return []kgo.RecordHeader{
		{Key: "ringonce-provider", Value: []byte("twilio")},
		{Key: "ringonce-received-at", Value: strconv.AppendInt(nil, time.Now().UnixMilli(), 10)},
		{Key: "ringonce-source", Value: []byte("voice")},
		{Key: "ringonce-scope", Value: []byte("/ringonce/default/twilio/" + account + "/live")},
	}
}
