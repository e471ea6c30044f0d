package source

import (
	"fmt"
	"math/rand/v2"
	"net/url"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/ringonce/ringonce/internal/event"
)

const twilioSettings = "sources: {voice: {provider: twilio, secrets: []}}"

// usualCallbacks returns the status callbacks of many calls, in no order, with their fields as Twilio sends them.
func usualCallbacks() [][]byte {
	random := rand.New(rand.NewPCG(1, 1))
	cities := []string{"SAN+FRANCISCO", "NEW+YORK", "CHICAGO", "HOUSTON", "SALT+LAKE+CITY", "MIAMI", "SEATTLE", ""}
	statuses := []string{"initiated", "ringing", "in-progress", "completed"}
	bodies := make([][]byte, 4096)
	for i := range bodies {
		step := random.IntN(len(statuses))
		sent := time.Date(2026, 3, 2, 10, 6, i/100, 0, time.UTC)
		more := fmt.Sprintf("CallbackSource=call-progress-events&SequenceNumber=%d", step)
		if statuses[step] == "completed" {
			more += fmt.Sprintf("&SipResponseCode=200&Duration=3&CallDuration=%d", random.IntN(600))
		}
		bodies[i] = fmt.Appendf(nil, "Called=%[1]s&ToState=CA&CallerCountry=US&Direction=inbound&Timestamp=%[3]s&%[4]s"+
			"&CallerState=NY&ToZip=94105&CallSid=%[5]s&To=%[1]s&CallerZip=10001&ToCountry=US&CalledZip=94105&ApiVersion=2010-04-01"+
			"&CalledCity=%[7]s&CallStatus=%[6]s&From=%[2]s&AccountSid=AC5d1f0c9e8b7a46d3a2c1b0f9e8d7c6b5&CalledCountry=US"+
			"&CallerCity=%[8]s&ToCity=%[7]s&FromCountry=US&Caller=%[2]s&FromCity=%[8]s&CalledState=CA&FromZip=10001&FromState=NY",
			fmt.Sprint("%2B1", 2e9+random.Int64N(8e9)), fmt.Sprint("%2B1", 2e9+random.Int64N(8e9)),
			url.QueryEscape(sent.Format(time.RFC1123Z)), more, fmt.Sprintf("CA%016x%016x", random.Uint64(), random.Uint64()),
			statuses[step], cities[random.IntN(len(cities))], cities[random.IntN(len(cities))])
	}
	return bodies
}

// stampedCallbacks returns [usualCallbacks] as a gateway stores them.
func stampedCallbacks(tb testing.TB, set *Set) []*kgo.Record {
	tb.Helper()
	keyer := newKeyer()
	origin := &Origin{ReceivedAt: time.Date(2026, 3, 2, 10, 7, 0, 0, time.UTC)}
	var records []*kgo.Record
	for _, body := range usualCallbacks() {
		arrivals, err := set.Named("voice").Prepare(keyer, body, origin)
		require.NoError(tb, err)
		require.NoError(tb, arrivals[0].Err)
		records = append(records, arrivals[0].Record(keyer))
	}
	return records
}

// BenchmarkFromRecordToEffect does what the processor asks of this package and of package event for one callback.
func BenchmarkFromRecordToEffect(b *testing.B) {
	set, keyer := newSet(b, twilioSettings), newKeyer()
	records := stampedCallbacks(b, set)
	var line []byte
	b.ReportAllocs()
	for i := 0; b.Loop(); i++ {
		a, _ := set.Read(keyer, records[i%len(records)])
		if err := a.Recognise(keyer, nil); err != nil {
			b.Fatal(err)
		}
		keyer.Meaning(a.Event)
		keyer.Subject(a.Event)
		if err := a.CheckLimits(); err != nil {
			b.Fatal(err)
		}
		effect := event.Effect{Event: a.Event, Sequence: 1}
		line = effect.AppendJSON(line[:0])
	}
}

// BenchmarkFromBodyToRecord does what the gateway asks of this package for one authentic callback.
func BenchmarkFromBodyToRecord(b *testing.B) {
	src, keyer := newSet(b, twilioSettings).Named("voice"), newKeyer()
	bodies := usualCallbacks()
	origin := &Origin{ReceivedAt: time.Date(2026, 3, 2, 10, 7, 0, 0, time.UTC)}
	b.ReportAllocs()
	for i := 0; b.Loop(); i++ {
		arrivals, err := src.Prepare(keyer, bodies[i%len(bodies)], origin)
		if err != nil {
			b.Fatal(err)
		}
		arrivals[0].Key(keyer)
		arrivals[0].Record(keyer)
	}
}
