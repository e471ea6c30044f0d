// Package retell verifies and decodes Retell's call webhooks.
//
// Retell's events have no id. Each type that gives an event comes once for a call, so the call's id
// stands in for it.
package retell

import (
	"cmp"
	"errors"
	"net/http"
	"strings"
	"time"

	"github.com/tidwall/gjson"

	"github.com/ringonce/ringonce/internal/event"
	"github.com/ringonce/ringonce/internal/source/provider"
)

// Descriptor declares the provider.
func Descriptor() *provider.Descriptor {
	return &provider.Descriptor{
		Name:             "retell",
		Title:            "Retell",
		New:              func(provider.Settings) provider.Provider { return Provider{} },
		RetryHorizon:     time.Hour, // Retell retries three times, and does not say how far apart
		Keys:             []string{provider.KeySpeaksFor},
		AnswerStatus:     http.StatusNoContent,
		NamesAccounts:    func(provider.Settings) bool { return false },
		HasGlobalCallIDs: true,
		ReplacesJSON:     true,
		SignsPerAccount:  true,
		CallAPI:          &provider.CallAPI{URL: "https://api.retellai.com", Check: checkAPI, New: newLister},
	}
}

// Provider reads one source's events.
type Provider struct{}

// FieldNames implements [provider.FieldNamer].
func (Provider) FieldNames() provider.FieldNames {
	return provider.FieldNames{
		CallSID:  "call.call_id",
		ID:       "call.call_id",
		Time:     "call.end_timestamp or call.start_timestamp",
		Duration: "call.duration_ms",
	}
}

// Essential lists the fields that say which event this is and what it bills.
func (Provider) Essential() []string {
	return []string{
		"event", "call.call_id", "call.call_status", "call.disconnection_reason",
		"call.start_timestamp", "call.end_timestamp", "call.duration_ms",
	}
}

// RedactionHints implements [provider.RedactionHinter]. An agent's tools get their credentials from
// the call's dynamic variables, which every event repeats.
func (Provider) RedactionHints() provider.RedactionHints {
	return provider.RedactionHints{Credentials: []string{"authorization", "password", "secret"}}
}

// types has the events that give one of ours.
var types = map[string]event.Type{
	"call_started":  event.Answered,
	"call_ended":    event.Ended,
	"call_analyzed": event.Analyzed,
}

// webhook is one body that is being decoded.
type webhook struct {
	provider.Fields
	root gjson.Result
}

func (w *webhook) text(path string) string    { return w.Text(path, w.root.Get(path)) }
func (w *webhook) time(path string) time.Time { return w.Time(path, w.root.Get(path)) }

// Decode reads one event. It ignores those about chats, transcripts and the steps of a transfer.
func (Provider) Decode(body []byte) (*event.Event, error) {
	root, err := provider.ParseObject(body)
	if err != nil {
		return nil, err
	}
	w := &webhook{root: root}
	name := strings.ToLower(w.text("event"))
	if name == "" {
		w.Check(errors.New(`event is missing; expected one of Retell's webhooks, as in {"event":"call_ended","call":{}}`))
	}
	e := &event.Event{Type: types[name], Sequence: event.NoSequence}
	callID := w.text("call.call_id")
	idErr := provider.CheckID("call.call_id", callID)
	if idErr == nil {
		e.CallSID = callID
	}
	if e.Type == "" {
		// An event that is ignored need not be about a call, so a missing id is no error here.
		return e, cmp.Or(w.Err, provider.ErrIgnored)
	}
	w.Check(idErr)

	e.ID = callID
	e.Time = w.time("call.end_timestamp")
	if e.Time.IsZero() {
		e.Time = w.time("call.start_timestamp")
	}
	if e.Type == event.Ended {
		w.decodeEnd(e)
	}
	w.describe(e)
	return e, w.Err
}

// decodeEnd sets the outcome and the duration.
func (w *webhook) decodeEnd(e *event.Event) {
	reason := w.text("call.disconnection_reason")
	ending, isKnown := endings[strings.ToLower(reason)]
	if !isKnown && reason != "" {
		e.Unknown = provider.Unknown("disconnection_reason", reason)
	}
	if strings.EqualFold(reason, reasonVoicemail) || strings.EqualFold(reason, reasonMenu) {
		e.Data.Values[event.FieldAnsweredBy] = "machine"
	}

	seconds := w.seconds()
	status := strings.ToLower(w.text("call.call_status"))
	if status == "not_connected" {
		seconds = "0"
	}
	if status == "error" && !isKnown && seconds != "" {
		ending = provider.Faulted
	}
	ending.Bill(e, seconds)
}

// seconds returns how long the call lasted, or "" if the event does not say.
func (w *webhook) seconds() string {
	seconds, err := provider.SecondsOfMillis("call.duration_ms", w.text("call.duration_ms"))
	if seconds == "" && err == nil {
		seconds, err = provider.SecondsBetween("call.end_timestamp", w.time("call.start_timestamp"), w.time("call.end_timestamp"))
	}
	w.Check(err)
	return seconds
}

// describe sets the data that events of every type have.
func (w *webhook) describe(e *event.Event) {
	values := &e.Data.Values
	values[event.FieldDirection] = w.text("call.direction")
	values[event.FieldFrom] = w.text("call.from_number")
	values[event.FieldTo] = w.text("call.to_number")
	values[event.FieldAgentID] = w.text("call.agent_id")
	values[event.FieldRecordingURL] = w.text("call.recording_url")
	values[event.FieldSummary] = w.text("call.call_analysis.call_summary")
	e.Data.Provider = w.root.Get("call").Raw
}
