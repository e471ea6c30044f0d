package twilio

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/ringonce/ringonce/internal/event"
	"github.com/ringonce/ringonce/internal/source/provider"
)

const (
	call = "AccountSid=AC1&CallSid=CA1&"
	end  = call + "CallStatus=completed&CallDuration=125&Duration=3&SequenceNumber=7&Timestamp=Mon%2C+2+Mar+2026+10%3A06%3A10+%2B0000" +
		"&Direction=outbound-dial&From=client%3Aagent&To=%2B1212&ParentCallSid=CA0&ToZip=&Tag=b&Tag=a"
)

func TestAnEnd(t *testing.T) {
	e, err := New(provider.Settings{}).Decode([]byte(end))
	require.NoError(t, err)
	assert.JSONEq(t, `{"AccountSid":"AC1","CallDuration":"125","CallSid":"CA1","CallStatus":"completed","Direction":"outbound-dial","Duration":"3",
		"From":"client:agent","ParentCallSid":"CA0","SequenceNumber":"7","Tag":["a","b"],"Timestamp":"Mon, 2 Mar 2026 10:06:10 +0000","To":"+1212"}`, e.Data.Provider)
	want := &event.Event{
		Scope: event.Scope{Account: "AC1"}, CallSID: "CA1", Type: event.Ended,
		Sequence: 7, Time: time.Date(2026, 3, 2, 10, 6, 10, 0, time.UTC), Data: event.Data{Provider: e.Data.Provider},
	}
	copy(want.Data.Values[:], []string{
		event.FieldOutcome: "completed", event.FieldDuration: "125", event.FieldDirection: "outbound",
		event.FieldFrom: "client:agent", event.FieldTo: "+1212", event.FieldParentCallSID: "CA0",
	})
	assert.Equal(t, want, e)

	same, err := New(provider.Settings{}).Decode([]byte("\ufeff" + end + "&&CallSid=CA1\r\n"))
	require.NoError(t, err)
	assert.Equal(t, e, same)
}

func TestEachStatus(t *testing.T) {
	for status, want := range map[string]string{
		"queued": "call.queued", "initiated": "call.initiated", "ringing": "call.ringing", "in-progress": "call.answered", "answered": "call.answered",
		"Completed": "call.ended" + "completed", "busy": "call.ended" + "busy", "failed": "call.ended" + "failed",
		"no-answer": "call.ended" + "no_answer", "canceled": "call.ended" + "canceled",
	} {
		e, err := New(provider.Settings{}).Decode([]byte(call + "CallbackSource=call-progress-events&CallStatus=" + status))
		require.NoError(t, err)
		assert.Equal(t, want, string(e.Type)+e.Data.Values[event.FieldOutcome])
		assert.EqualValues(t, event.NoSequence, e.Sequence)
	}
}

func TestOtherRequestsAreIgnoredAndNeverAnEnd(t *testing.T) {
	for _, body := range []string{
		call + "CallStatus=completed&Digits=hangup",
		call + "CallStatus=completed",
		call + "CallStatus=completed&RecordingUrl=https%3A%2F%2Fr&RecordingDuration=9&Digits=%23",
		call + "CallStatus=in-progress&Digits=&FinishedOnKey=",
		call + "CallStatus=in-progress&UnstableSpeechResult=hel",
		call + "RecordingStatus=in-progress&RecordingSid=RE1",
		call + "ConferenceSid=CF1&StatusCallbackEvent=participant-mute",
		call + "CallStatus=teleported",
		call + "RecordingUrl=https%3A%2F%2Fr%2FRE1&RecordingSid=RE1&TranscriptionSid=TR1",
		"AccountSid=AC1&StatusCallbackEvent=conference-start&ConferenceSid=CF1",
		`{"type":"com.twilio.eventstreams.test-event"}`,
		`{"type":"com.twilio.voice.twiml.call.requested","data":{"request":{"parameters":{"CallSid":"CA1","CallStatus":"ringing"}}}}`,
	} {
		_, err := New(provider.Settings{}).Decode([]byte(body))
		assert.ErrorIs(t, err, provider.ErrIgnored, body)
	}
}

func TestWhatCannotBeReadIsNamed(t *testing.T) {
	for body, want := range map[string]string{
		"":                                       "empty",
		"hello":                                  "not a Twilio callback",
		call + "CallStatus=%zz":                  "not a form",
		"AccountSid=AC1&CallStatus=ringing":      "CallSid is missing",
		"CallSid=CA%0A1&CallStatus=ringing":      "CallSid has control characters",
		end + "&CallDuration=126":                "CallDuration is given twice",
		call + "CallStatus=busy&Timestamp=soon":  "Timestamp is not a time",
		call + "CallStatus=busy&CallDuration=-1": "CallDuration is not a number",
	} {
		_, err := New(provider.Settings{}).Decode([]byte(body))
		assert.ErrorContains(t, err, want, body)
	}
}
