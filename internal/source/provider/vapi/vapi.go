// Package vapi verifies and decodes the messages that Vapi sends to a server URL.
//
// A call's end comes twice: as a status-update with only the reason, and as an end-of-call-report
// that also has the times. The two are one end, and never disagree, because the status-update gives
// an outcome only where the reason alone decides it.
package vapi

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
		Name:         "vapi",
		Title:        "Vapi",
		New:          func(provider.Settings) provider.Provider { return Provider{} },
		RetryHorizon: 4 * time.Hour, // enough for a backoffPlan of ten retries that double from 10 s
		Keys:         []string{provider.KeySpeaksFor},
		// Vapi acts on the body of the answer to some messages, so the answer has none.
		AnswerStatus: http.StatusOK,
		// A message names its organisation, but calls read with the provider json had no account.
		NamesAccounts:    func(provider.Settings) bool { return false },
		HasGlobalCallIDs: true,
		ReplacesJSON:     true,
		SignsPerAccount:  true,
		CallAPI:          &provider.CallAPI{URL: "https://api.vapi.ai", Check: checkAPI, New: newLister},
	}
}

// Provider reads one source's messages.
type Provider struct{}

// FieldNames implements [provider.FieldNamer].
func (Provider) FieldNames() provider.FieldNames {
	return provider.FieldNames{
		CallSID:  "message.call.id",
		Time:     "message.endedAt or message.timestamp",
		Duration: "up to message.endedAt",
	}
}

// Essential lists the fields that say which event this is and what it bills.
func (Provider) Essential() []string {
	return []string{
		"message.call.id", "message.type", "message.status", "message.timestamp",
		"message.endedReason", "message.startedAt", "message.endedAt",
	}
}

// RedactionHints implements [provider.RedactionHinter]. Vapi repeats the whole configuration of a
// call in its messages, and these names are credentials wherever they are in it.
func (Provider) RedactionHints() provider.RedactionHints {
	return provider.RedactionHints{Credentials: []string{"credentials", "headers", "password", "secret"}}
}

// webhook is one body that is being decoded.
type webhook struct {
	provider.Fields
	root gjson.Result
}

func (w *webhook) text(path string) string    { return w.Text(path, w.root.Get(path)) }
func (w *webhook) time(path string) time.Time { return w.Time(path, w.root.Get(path)) }

// detail returns a string that only describes the call. A value of another kind is left out, so that
// it can't keep the call from being billed.
func (w *webhook) detail(path string) string { return strings.TrimSpace(w.root.Get(path).Str) }

// Decode reads one message. It ignores all but status updates and end-of-call reports.
func (Provider) Decode(body []byte) (*event.Event, error) {
	root, err := provider.ParseObject(body)
	if err != nil {
		return nil, err
	}
	w := &webhook{root: root}
	e := &event.Event{Type: w.eventType(), Sequence: event.NoSequence}
	callID := w.text("message.call.id")
	idErr := provider.CheckID("message.call.id", callID)
	if idErr == nil {
		e.CallSID = callID
	}
	if e.Type == "" {
		// A message that is ignored need not be about a call, so a missing id is no error here.
		return e, cmp.Or(w.Err, provider.ErrIgnored)
	}
	w.Check(idErr)

	e.Time = w.time("message.endedAt")
	if e.Time.IsZero() {
		e.Time = w.time("message.timestamp")
	}
	if e.Type == event.Ended {
		w.decodeEnd(e)
	}
	w.describe(e)
	return e, w.Err
}

const (
	typeStatusUpdate = "status-update"
	typeReport       = "end-of-call-report"
)

// statuses has the statuses that give an event.
var statuses = map[string]event.Type{
	"ringing":     event.Ringing,
	"in-progress": event.Answered,
	// A transfer gets no target, because that would be part of a key that the provider json made without one.
	"forwarding": event.Transferred,
	"ended":      event.Ended,
}

func (w *webhook) messageType() string { return strings.ToLower(w.text("message.type")) }

// eventType returns "" for a message that gives no event.
func (w *webhook) eventType() event.Type {
	switch w.messageType() {
	case typeReport:
		return event.Ended
	case typeStatusUpdate:
		status := strings.ToLower(w.text("message.status"))
		if status == "" {
			w.Check(errors.New("message.status is missing"))
		}
		return statuses[status]
	case "":
		w.Check(errors.New(`message.type is missing; expected what Vapi sends to a server URL, as in {"message":{"type":"status-update"}}`))
	}
	return ""
}

// decodeEnd sets the outcome and the duration, as far as the message decides them.
func (w *webhook) decodeEnd(e *event.Event) {
	reason := w.text("message.endedReason")
	ending, isKnown := endingOf(strings.ToLower(reason))
	if !isKnown && reason != "" {
		e.Unknown = provider.Unknown("endedReason", reason)
	}
	if strings.EqualFold(reason, reasonVoicemail) {
		e.Data.Values[event.FieldAnsweredBy] = "machine"
	}
	if w.messageType() == typeReport {
		e.IsFinal = true
		ending.Bill(e, w.seconds())
		return
	}
	e.IsProvisional = true
	e.FromAnswer = event.OutcomeFromAnswer
	e.Data.Values[event.FieldOutcome] = ending.Outcome()
}

// seconds returns the time from the answer to the end, or "" if the message lacks either.
func (w *webhook) seconds() string {
	seconds, err := provider.SecondsBetween("message.endedAt", w.time("message.startedAt"), w.time("message.endedAt"))
	w.Check(err)
	return seconds
}

// describe sets the data that events of every type have.
func (w *webhook) describe(e *event.Event) {
	values := &e.Data.Values
	ours := cmp.Or(w.detail("message.phoneNumber.number"), w.detail("message.phoneNumber.twilioPhoneNumber"))
	theirs := cmp.Or(w.detail("message.customer.number"), w.detail("message.call.customer.number"))
	switch callType := w.detail("message.call.type"); callType {
	case "inboundPhoneCall":
		values[event.FieldDirection] = "inbound"
		values[event.FieldFrom] = theirs
		values[event.FieldTo] = ours
	case "outboundPhoneCall":
		values[event.FieldDirection] = "outbound"
		values[event.FieldFrom] = ours
		values[event.FieldTo] = theirs
	default:
		values[event.FieldDirection] = callType
	}
	values[event.FieldAgentID] = cmp.Or(w.detail("message.call.assistantId"), w.detail("message.assistant.id"))
	values[event.FieldSummary] = w.detail("message.analysis.summary")
	values[event.FieldRecordingURL] = w.detail("message.artifact.recordingUrl")
	e.Data.Provider = w.root.Get("message").Raw
}
