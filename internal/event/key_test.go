package event

import (
	"encoding/hex"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

var (
	testScope = Scope{Tenant: "acme", Provider: "twilio", Account: "AC1", Environment: "live"}
	testTime  = time.Date(2026, 3, 2, 10, 6, 10, 0, time.UTC)
)

func testKeyer() *Keyer { return NewKeyer([]byte("0123456789abcdef0123456789abcdef"), time.Second) }

func testEvent(t Type, edits ...func(*Event)) *Event {
	e := &Event{Scope: testScope, CallSID: "CA1", Type: t, Sequence: NoSequence, Time: testTime}
	for _, edit := range edits {
		edit(e)
	}
	e.Key = testKeyer().Key(e)
	return e
}

func withID(id string) func(*Event)         { return func(e *Event) { e.ID = id } }
func withSequence(n int64) func(*Event)     { return func(e *Event) { e.Sequence = n } }
func with(f Field, v string) func(*Event)   { return func(e *Event) { e.Data.Values[f] = v } }
func later(d time.Duration) func(*Event)    { return func(e *Event) { e.Time = e.Time.Add(d) } }
func withProvider(json string) func(*Event) { return func(e *Event) { e.Data.Provider = json } }

// Users store these keys and ids. If a key changes, every event in every window looks new.
// They were computed from docs/reference/formats.md by a separate program.
func TestGoldenIdentities(t *testing.T) {
	end, digit := testEvent(Ended), testEvent(DTMF, with(FieldDigits, "5"))
	subject := testKeyer().Subject(end)
	assert.Equal(t, "76dacbb73645835a4e4832011a758ee6", end.Key.String())
	assert.Equal(t, "76dacbb73645835a4331ece721d5172d", testEvent(Held, withID("e-17")).Key.String())
	assert.Equal(t, "76dacbb73645835add1bcd142283ba52", testEvent(Held, withSequence(3)).Key.String())
	assert.Equal(t, "76dacbb73645835aaa1ec3eb7014cd1a", digit.Key.String())
	assert.Equal(t, "76dacbb73645835a121b4e54684432ff", Key(subject).String())
	assert.Equal(t, "3a6f9b065cdeda51c4ff6d3fbfa7258d", testKeyer().BodyKey([]byte("garbage")).String())
	assert.Equal(t, "fx_6ab6b0db538ccf12c73208e88fb4784a", EffectID(end.Key, Ended, 0))
	assert.Equal(t, "fx_13e95b409114e246b86130562ba79964", EffectID(end.Key, Corrected, 1))
	assert.Equal(t, "04e12971b5c38272", hex.EncodeToString([]byte(testKeyer().Meaning(digit).Get(FieldDigits))))
	assert.Equal(t, "dl_25da4aae45728807b8232a1f6b12dfce", testKeyer().PositionLetterID(Undecodable, 3, 17))
	assert.Equal(t, "dl_ee896ee07ccdafaed15fe9d7db3df136", testKeyer().MeaningLetterID(KeyConflict, end.Key, Meaning{{FieldDuration, "95"}}))
}

func TestG2_CopiesHaveOneKey(t *testing.T) {
	five := with(FieldDigits, "5")
	for name, pair := range map[string][2]*Event{
		"an end, whatever it says":      {testEvent(Ended, withID("a")), testEvent(Ended, withID("b"), later(time.Hour), with(FieldDuration, "9"))},
		"one id at two times":           {testEvent(Held, withID("a")), testEvent(Held, withID("a"), later(time.Hour))},
		"one sequence number":           {testEvent(DTMF, withSequence(2), five), testEvent(DTMF, withSequence(2), with(FieldDigits, "6"))},
		"equal acts in one bucket":      {testEvent(DTMF, five), testEvent(DTMF, five, later(999*time.Millisecond))},
		"another time of arrival":       {testEvent(Held), testEvent(Held, func(e *Event) { e.ReceivedAt = testTime })},
		"Twilio's status queued":        {testEvent(Queued, withSequence(0)), testEvent(Queued, withSequence(1))},
		"an update with its keys moved": {testEvent(Updated, withProvider(`{"a":1,"b":{"c":2,"d":3}}`)), testEvent(Updated, withProvider(`{"b":{"d":3,"c":2},"a":1}`))},
	} {
		assert.Equal(t, pair[0].Key, pair[1].Key, name)
	}
}

func TestG4_DifferentThingsHaveDifferentKeys(t *testing.T) {
	scoped := func(s Scope) func(*Event) { return func(e *Event) { e.Scope = s } }
	native := scoped(Scope{"acme", "native", "AC1", "live"})
	seen := map[Key]int{}
	for i, e := range []*Event{
		testEvent(Ended), testEvent(Answered), testEvent(Ended, func(e *Event) { e.CallSID = "CA2" }),
		testEvent(Ended, native),
		testEvent(Ended, scoped(Scope{"other", "twilio", "AC1", "live"})),
		testEvent(Ended, scoped(Scope{"acme", "twilio", "AC2", "live"})),
		testEvent(Ended, scoped(Scope{"acme", "twilio", "AC1", "test"})),
		testEvent(Ended, scoped(Scope{"acmet", "wilio", "AC1", "live"})),
		testEvent(Held, withID("1")), testEvent(Held, withID("2")), testEvent(Held, withSequence(1)), testEvent(Resumed, withID("1")),
		testEvent(Queued, native, withSequence(0)), testEvent(Queued, native, withSequence(1)),
		testEvent(DTMF, with(FieldDigits, "5")), testEvent(DTMF, with(FieldDigits, "6")), testEvent(DTMF, with(FieldDigits, "5"), later(time.Second)),
		testEvent(Updated, withProvider(`{"a":1}`)), testEvent(Updated, withProvider(`{"a":2}`)),
	} {
		require.NotContains(t, seen, e.Key, "event %d has the key of event %d", i, seen[e.Key])
		seen[e.Key] = i
	}
}

func TestG5_MeaningsAreComparedFieldByField(t *testing.T) {
	meaning := func(edits ...func(*Event)) Meaning { return testKeyer().Meaning(testEvent(Ended, edits...)) }
	completed := with(FieldOutcome, "completed")
	full := meaning(completed, with(FieldDuration, "42"))

	assert.True(t, full.Agrees(meaning(completed)))
	assert.True(t, meaning().Agrees(full))
	assert.True(t, full.Agrees(meaning(completed, with(FieldDuration, "42"), with(FieldFrom, "+1"), withProvider(`{"attempt":2}`))))
	assert.Equal(t, []string{"duration_seconds"}, full.Differences(meaning(completed, with(FieldDuration, "43"))))
	assert.Equal(t, []string{"outcome"}, full.Differences(meaning(with(FieldOutcome, "busy"))))
	assert.Equal(t, full, meaning(completed).With(full))
}

func TestG12_AMeaningHidesDigits(t *testing.T) {
	first := testKeyer().Meaning(testEvent(DTMF, withID("a"), with(FieldDigits, "1234")))
	second := testKeyer().Meaning(testEvent(DTMF, withID("b"), with(FieldDigits, "1234")))
	assert.NotContains(t, first.Get(FieldDigits), "1234")
	assert.NotEqual(t, first, second, "equal digits must not look equal across receipts")
	shown, err := first.MarshalJSON()
	require.NoError(t, err)
	assert.JSONEq(t, `{"digits":"(hidden)"}`, string(shown))
}
