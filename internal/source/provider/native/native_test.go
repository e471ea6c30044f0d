package native

import (
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/ringonce/ringonce/internal/event"
	"github.com/ringonce/ringonce/internal/source/provider"
)

const end = `{"call_sid":"CA1","type":"call.ended","id":"17","sequence":3,"time":"2026-03-02T10:06:10Z",` +
	`"data":{"outcome":"no_answer","duration_seconds":42,"order":{"id":9007199254740993}}}`

func TestAnEndHoweverItIsWritten(t *testing.T) {
	want := &event.Event{CallSID: "CA1", Type: event.Ended, ID: "17", Sequence: 3, Time: time.Date(2026, 3, 2, 10, 6, 10, 0, time.UTC)}
	want.Data.Values[event.FieldOutcome], want.Data.Values[event.FieldDuration] = "no_answer", "42"
	want.Data.Provider = `{"order":{"id":9007199254740993}}`
	edit := func(pairs ...string) string { return strings.NewReplacer(pairs...).Replace(end) }
	for _, body := range []string{
		end,
		"\ufeff" + edit(",", ",\r\n  ", `":`, `" : `) + "\n",
		edit(`"17"`, "17", ":3", `:"3"`, ":42", `:"42.0"`, `"2026-03-02T10:06:10Z"`, "1772445970000"),
		edit("call.ended", "Call.Ended", "no_answer", "No-Answer"),
		edit("call.ended", "hangup"),
		edit(`"call_sid"`, `"extra":[1],"call\u005fsid"`, `"outcome"`, `"digits":null,"outcome"`),
		edit(`"order":{"id":9007199254740993}`, `"provider":{"order":{"id":9007199254740993}}`),
	} {
		got, err := Provider{Types: map[string]string{"hangup": "call.ended"}}.Decode([]byte(body))
		require.NoError(t, err, body)
		assert.Equal(t, want, got, body)
	}
}

func TestTypesThatAreNotInputsAreIgnoredAndStillNameTheirCall(t *testing.T) {
	for _, eventType := range []string{"sms.received", "call.timed_out", "call.corrected"} {
		e, err := Provider{}.Decode([]byte(`{"call_sid":"CA1","type":"` + eventType + `"}`))
		require.ErrorIs(t, err, provider.ErrIgnored)
		assert.Equal(t, "CA1", e.CallSID)
	}
}

func TestWhatCannotBeReadIsNamed(t *testing.T) {
	const held = `{"call_sid":"CA1","type":"call.held",`
	for body, want := range map[string]string{
		"[" + end + "]":                 "not a JSON object",
		end + end:                       "more than one JSON value",
		strings.Repeat("[", 100_000):    "nested more than 64 deep",
		`{"type":"call.held","id":"1"}`: "call_sid is missing",
		`{"object":"event","type":"paid","+14155550123":1}`: "the body has the fields object, type and 1 more, but a native event is",
		"CallSid=CA1":                       "a native event is a JSON object with call_sid and type",
		`{"call_sid":"CA1","id":"1"}`:       "type is missing",
		`{"call_sid":["CA1"]}`:              "call_sid must be a string or a number",
		held + `"call_sid":"CA2"}`:          "call_sid is given twice",
		held + `"id":""}`:                   "one of id, sequence and time",
		held + `"sequence":-1}`:             "sequence is not a whole number",
		held + `"time":"2026-03-02"}`:       "time is not a time",
		held + `"id":1,"data":[]}`:          "data must be an object",
		held + `"data":{"outcome":"okay"}}`: "data.outcome must be one of completed, busy",

		`{"call_sid":"` + strings.Repeat("x", 257) + `"}`: "call_sid is longer than 256 bytes",
	} {
		_, err := Provider{}.Decode([]byte(body))
		assert.ErrorContains(t, err, want)
	}
}
