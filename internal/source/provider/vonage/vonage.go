// Package vonage verifies and decodes the event webhooks of Vonage's Voice API. An event is JSON, or
// the query of a GET.
//
// Each leg is a call of its own. A leg that nobody answered ends twice: with a status that says why,
// such as busy, and with completed, which every leg gets. The two are copies of one end: see end.go.
package vonage

import (
	"cmp"
	"errors"
	"net/http"
	"strings"
	"time"

	"github.com/tidwall/gjson"

	"github.com/ringonce/ringonce/internal/event"
	"github.com/ringonce/ringonce/internal/source/form"
	"github.com/ringonce/ringonce/internal/source/provider"
)

// Descriptor declares the provider.
func Descriptor() *provider.Descriptor {
	return &provider.Descriptor{
		Name:  "vonage",
		Title: "Vonage",
		New:   func(provider.Settings) provider.Provider { return Provider{} },

		RetryHorizon: time.Hour, // Vonage retries a voice webhook once, so this is mostly a margin
		Keys:         []string{provider.KeySpeaksFor},

		TakesGET:     true,
		AnswerStatus: http.StatusOK, // with no body, which Vonage could take for an NCCO
		// Vonage waits at most 5 s for an answer URL, and at most 10 s for an event URL.
		Forwarding: &provider.Forwarding{Timeout: 9 * time.Second},

		NamesAccounts:    func(provider.Settings) bool { return false },
		HasGlobalCallIDs: true,
		ReplacesJSON:     true,
		SignsPerAccount:  true,
	}
}

// Provider reads one source's events.
type Provider struct{}

// Essential lists the fields that say which event this is and what it bills.
func (Provider) Essential() []string {
	return []string{"uuid", "call_uuid", "conversation_uuid", "recording_uuid", "status", "timestamp", "duration", "start_time", "end_time"}
}

// FieldNames implements [provider.FieldNamer].
func (Provider) FieldNames() provider.FieldNames {
	return provider.FieldNames{CallSID: "uuid", ID: "recording_uuid", Time: "timestamp", Duration: "duration"}
}

// IsForm tells the query of a GET from the body of a POST.
func (Provider) IsForm(body []byte) bool { return !form.IsJSON(body) }

// Field looks only in the event itself, because the token of a POST does not sign the URL's query.
func (Provider) Field(body []byte, _, path string) (string, error) {
	w, err := parse(body)
	if err != nil {
		return "", err
	}
	value := w.Text(path, w.root.Get(path))
	return value, w.Err
}

// webhook is one body that is being decoded. Its methods keep their first error in Err.
type webhook struct {
	provider.Fields
	root gjson.Result
}

func (w *webhook) text(path string) string    { return w.TextAt(w.root, path) }
func (w *webhook) time(path string) time.Time { return w.TimeAt(w.root, path) }
func (w *webhook) has(path string) bool       { return w.Member(w.root, path).Exists() }

// parse reads a JSON object, or a query as the object that has the same fields.
func parse(body []byte) (*webhook, error) {
	if !form.IsJSON(body) {
		var query form.Form
		if !query.Parse(provider.Trim(body)) {
			return nil, errors.New("the body is neither JSON nor a query: a % is not followed by two hexadecimal digits")
		}
		body = []byte(query.JSON())
	}
	root, err := provider.ParseObject(body)
	return &webhook{root: root}, err
}

// namesACall reports whether the body has the id of a leg or of a conversation.
func (w *webhook) namesACall() bool {
	return w.has("uuid") || w.has("call_uuid") || w.has("conversation_uuid")
}

// Recognises implements [provider.Recogniser]. Many senders have a field uuid, so that alone is not enough.
func (Provider) Recognises(body []byte) bool {
	w, err := parse(body)
	return err == nil && (w.has("conversation_uuid") || w.has("conversation_uuid_to") || (w.namesACall() && w.has("status")))
}

// BodyName implements [provider.Recogniser].
func (Provider) BodyName() string { return "a webhook of Vonage's Voice API" }

var errNotAWebhook = errors.New("the body is not a webhook of Vonage's Voice API: it has no uuid and no conversation_uuid; " +
	"give the webhooks of the Messages API and of RTC another URL")

// Decode reads one webhook.
func (Provider) Decode(body []byte) (*event.Event, error) {
	w, err := parse(body)
	if err != nil {
		return nil, err
	}
	if !w.namesACall() {
		return nil, errNotAWebhook
	}
	e := &event.Event{Sequence: event.NoSequence}
	w.decodeFact(e)

	subject := cmp.Or(w.text("uuid"), w.text("call_uuid"))
	if e.Type == event.Recorded {
		subject = cmp.Or(subject, w.text("conversation_uuid")) // a recording is of all the conversation's legs
	}
	idErr := provider.CheckID("uuid", subject)
	if idErr == nil {
		e.CallSID = subject
	}
	// An input that has timed out may name no leg.
	if e.Type == "" || (e.Type == event.DTMF && subject == "") {
		return e, cmp.Or(w.Err, provider.ErrIgnored)
	}
	w.Check(idErr)

	e.Time = w.time("timestamp")
	values := &e.Data.Values
	values[event.FieldDirection] = provider.Direction(w.text("direction"))
	values[event.FieldFrom] = cmp.Or(w.text("from"), w.text("from_user"))
	values[event.FieldTo] = w.text("to")
	e.Data.Provider = w.root.Raw
	return e, w.Err
}

// decodeFact sets the event's type and the data that belong to that type. It sets no type for a
// request that gives no event, such as one for an NCCO, a notification or an error's report.
func (w *webhook) decodeFact(e *event.Event) {
	values := &e.Data.Values
	status := strings.ToLower(w.text("status"))
	switch {
	case status == "transcribed":
	case w.has("recording_url"):
		w.decodeRecording(e)
	case w.has("dtmf") || w.has("speech"):
		w.decodeInput(e)
	case w.has("conversation_uuid_to"):
		e.Type = event.Transferred
		values[event.FieldTarget] = w.text("conversation_uuid_to")
	case status != "":
		w.decodeStatus(e, status)
	case w.has("duration"):
		w.Check(errors.New("status is missing"))
	}
}

func (w *webhook) decodeStatus(e *event.Event, status string) {
	values := &e.Data.Values
	switch status {
	case "started":
		e.Type = event.Initiated
	case "ringing":
		e.Type = event.Ringing
	case "answered":
		e.Type = event.Answered
	case "human", "machine":
		e.Type = event.MachineDetected
		values[event.FieldAnsweredBy] = status
	case "disconnected": // the application has closed a WebSocket, and completed follows
		e.Type = event.Updated
		values[event.FieldStatus] = status
	case "completed":
		w.decodeCompleted(e)
	default:
		if ending, isFinal := unanswered[status]; isFinal {
			e.Type = event.Ended
			ending.Bill(e, "")
			return
		}
		// The status gives no event. Whatever it means, the leg is billed from its completed.
		e.Unknown = provider.Unknown("status", status)
	}
}

func (w *webhook) decodeInput(e *event.Event) {
	digits := w.text("dtmf.digits")
	if dtmf := w.Member(w.root, "dtmf"); !dtmf.IsObject() {
		digits = w.Text("dtmf", dtmf) // an input action without `type` reports the digits alone
	}
	speech := w.Text("speech.results.0.text", w.root.Get("speech.results.0.text"))
	provider.SetInput(e, digits, speech)
}

func (w *webhook) decodeRecording(e *event.Event) {
	e.Type = event.Recorded
	e.ID = w.text("recording_uuid")
	w.Check(provider.CheckID("recording_uuid", e.ID))
	seconds, err := provider.SecondsBetween("end_time", w.time("start_time"), w.time("end_time"))
	w.Check(err)
	values := &e.Data.Values
	values[event.FieldRecordingID] = e.ID
	values[event.FieldRecordingURL] = w.text("recording_url")
	values[event.FieldStatus] = "completed"
	values[event.FieldDuration] = seconds
}
