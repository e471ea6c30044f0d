package event

import (
	"encoding/json"
	"testing"

	cloudevents "github.com/cloudevents/sdk-go/v2/event"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/ringonce/ringonce/internal/base/seeded"
	"github.com/ringonce/ringonce/internal/base/wire"
)

func TestAnEffectIsAStructuredCloudEvent(t *testing.T) {
	e := testEvent(Ended, with(FieldOutcome, "completed"), with(FieldDuration, "42"), with(FieldFrom, "+1"),
		withProvider(`{"Duration":"1"}`))
	effect := Effect{Event: e, Sequence: 4, Late: true}
	assert.JSONEq(t, `{"specversion":"1.0","id":"`+EffectID(e.Key, Ended, 0)+`","source":"/ringonce/acme/twilio/AC1/live",
		"type":"call.ended","subject":"CA1","time":"2026-03-02T10:06:10Z","sequence":"0000000004","datacontenttype":"application/json",
		"data":{"call_sid":"CA1","outcome":"completed","duration_seconds":42,"from":"+1","late":true,"provider":{"Duration":"1"}}}`,
		string(effect.JSON()))
	assert.Equal(t, "before"+string(effect.JSON()), string(effect.AppendJSON([]byte("before"))))

	// The CloudEvents SDK is an independent check of the format.
	var witness cloudevents.Event
	require.NoError(t, json.Unmarshal(effect.JSON(), &witness))
	require.NoError(t, witness.Validate())
	assert.Equal(t, "0000000004", witness.Extensions()["sequence"])
}

func TestACorrectionNamesWhatItCorrects(t *testing.T) {
	e := testEvent(Ended, with(FieldDuration, "42"))
	effect := Effect{Event: e, Sequence: 5, Correction: &Correction{
		Revision: 1, Corrects: EffectID(e.Key, Ended, 0), New: Meaning{{FieldDuration, "42"}},
	}}
	var got struct {
		ID, Type string
		Data     json.RawMessage
	}
	require.NoError(t, json.Unmarshal(effect.JSON(), &got))
	assert.Equal(t, []string{EffectID(e.Key, Corrected, 1), "call.corrected"}, []string{got.ID, got.Type})
	assert.JSONEq(t, `{"call_sid":"CA1","duration_seconds":42,"corrects":"`+EffectID(e.Key, Ended, 0)+`",
		"corrects_type":"call.ended","revision":1,"old":{},"new":{"duration_seconds":42}}`, string(got.Data))
}

func TestAnyTextSurvivesTheStoredFormAndTheEffectsJSON(t *testing.T) {
	seeded.Check(t, func(t *rapid.T) {
		text := func(label string) string { return rapid.StringN(1, 20, -1).Draw(t, label) }
		scope := Scope{text("tenant"), "native", text("account"), "live"}
		e := testEvent(DTMF, with(FieldSpeech, text("speech")), withID(text("id")),
			func(e *Event) { e.Scope, e.CallSID = scope, text("call") })

		w := wire.NewWriter(1)
		e.Write(&w)
		r := wire.NewReader("an event", 1, w)
		require.Equal(t, e, ReadEvent(r, scope, e.CallSID))
		require.NoError(t, r.Finish())

		var got struct {
			Source, Subject string
			Data            struct{ Speech string }
		}
		line := (&Effect{Event: e}).JSON()
		require.NotContains(t, string(line), "\n")
		require.NoError(t, json.Unmarshal(line, &got))
		require.Equal(t, []string{e.CallSID, e.Data.Values[FieldSpeech]}, []string{got.Subject, got.Data.Speech})
		parsed, err := ParseScope(got.Source)
		require.NoError(t, err)
		require.Equal(t, scope, parsed)
	})
}
