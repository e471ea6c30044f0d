// Package telnyx verifies and decodes the webhooks of Telnyx's Voice API, also called Call Control.
//
// Each leg is a call of its own. A hangup has no duration, and does not always say whether the leg
// was answered, so the bill is made from the hangup and the answer together: see hangup.go.
package telnyx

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
		Name:  "telnyx",
		Title: "Telnyx",
		New:   func(provider.Settings) provider.Provider { return Provider{} },

		// A call's own retry policy ends within a minute. The rest is a margin for the default policy.
		RetryHorizon: 24 * time.Hour,
		Keys:         []string{provider.KeySpeaksFor},
		Check:        checkKeys,

		AnswerStatus: http.StatusOK,
		// An application's webhook timeout is at most 30 s.
		Forwarding: &provider.Forwarding{Timeout: 29 * time.Second},

		NamesAccounts:    func(provider.Settings) bool { return false },
		HasGlobalCallIDs: true,
		ReplacesJSON:     true,
		SignsPerAccount:  true,
	}
}

// Provider reads one source's events.
type Provider struct{}

// The paths of the fields that say which event this is and what it bills.
const (
	pathID         = "data.id"
	pathType       = "data.event_type"
	pathTime       = "data.occurred_at"
	pathLeg        = "data.payload.call_leg_id"
	pathStart      = "data.payload.start_time"
	pathEnd        = "data.payload.end_time"
	pathCause      = "data.payload.hangup_cause"
	pathSIPCode    = "data.payload.sip_hangup_cause"
	pathAudioHeard = "data.payload.call_quality_stats.inbound.packet_count"
)

// Essential lists the fields that say which event this is and what it bills.
func (Provider) Essential() []string {
	return []string{pathID, pathType, pathTime, pathLeg, pathStart, pathEnd, pathCause, pathSIPCode, pathAudioHeard}
}

// FieldNames implements [provider.FieldNamer].
func (Provider) FieldNames() provider.FieldNames {
	return provider.FieldNames{CallSID: pathLeg, ID: pathID, Time: pathTime, Duration: pathStart + " to " + pathEnd}
}

// Recognises implements [provider.Recogniser].
func (Provider) Recognises(body []byte) bool { return gjson.GetBytes(body, pathType).Exists() }

// BodyName implements [provider.Recogniser].
func (Provider) BodyName() string { return "a Telnyx webhook" }

// types maps Telnyx's types to ours. The others report on commands, such as a playback's end, or
// repeat these, as call.gather.ended repeats the key presses.
var types = map[string]event.Type{
	"call.initiated":                       event.Initiated,
	"call.answered":                        event.Answered,
	"call.enqueued":                        event.Queued,
	"call.bridged":                         event.AgentConnected,
	"call.hold":                            event.Held,
	"call.unhold":                          event.Resumed,
	"call.dtmf.received":                   event.DTMF,
	"call.machine.detection.ended":         event.MachineDetected,
	"call.machine.premium.detection.ended": event.MachineDetected,
	"call.hangup":                          event.Ended,
	"call.recording.saved":                 event.Recorded,
}

// webhook is one body that is being decoded. Its methods keep their first error in Err.
type webhook struct {
	provider.Fields
	root gjson.Result
}

func (w *webhook) text(path string) string    { return w.TextAt(w.root, path) }
func (w *webhook) time(path string) time.Time { return w.TimeAt(w.root, path) }

var errNotAWebhook = errors.New("the body is not a webhook of Telnyx's API v2: it has no " + pathType +
	"; set the application's webhook API version to 2, and note that TeXML callbacks are not read")

// Decode reads one webhook.
func (Provider) Decode(body []byte) (*event.Event, error) {
	root, err := provider.ParseObject(body)
	if err != nil {
		return nil, err
	}
	w := &webhook{root: root}
	theirType := strings.ToLower(w.text(pathType))
	if theirType == "" {
		return nil, cmp.Or(w.Err, errNotAWebhook)
	}
	e := &event.Event{Type: types[theirType], Sequence: event.NoSequence}
	leg := w.text(pathLeg)
	idErr := provider.CheckID(pathLeg, leg)
	if idErr == nil {
		e.CallSID = leg
	}
	if e.Type == "" {
		return e, cmp.Or(w.Err, provider.ErrIgnored) // it need not be about a call
	}
	w.Check(idErr)

	e.ID = w.text(pathID)
	e.Time = w.time(pathTime)
	values := &e.Data.Values
	values[event.FieldDirection] = provider.Direction(w.text("data.payload.direction"))
	values[event.FieldFrom] = w.text("data.payload.from")
	values[event.FieldTo] = w.text("data.payload.to")
	// This leaves out `meta`, whose attempt number changes with each retry.
	e.Data.Provider = w.Member(root, "data.payload").Raw
	switch e.Type {
	case event.Queued:
		values[event.FieldQueue] = w.text("data.payload.queue")
	case event.DTMF:
		values[event.FieldDigits] = w.text("data.payload.digit")
	case event.MachineDetected:
		values[event.FieldAnsweredBy] = w.text("data.payload.result")
	case event.Recorded:
		w.decodeRecording(e)
	case event.Ended:
		w.decodeHangup(e)
	default:
	}
	return e, w.Err
}

func (w *webhook) decodeRecording(e *event.Event) {
	const pathRecordingEnd = "data.payload.recording_ended_at"
	seconds, err := provider.SecondsBetween(pathRecordingEnd, w.time("data.payload.recording_started_at"), w.time(pathRecordingEnd))
	w.Check(err)
	values := &e.Data.Values
	values[event.FieldDuration] = seconds
	values[event.FieldStatus] = "completed"
	values[event.FieldRecordingID] = w.text("data.payload.recording_id")
	// A public URL lasts as long as the file does, and the other kind for ten minutes.
	values[event.FieldRecordingURL] = cmp.Or(
		w.text("data.payload.public_recording_urls.mp3"), w.text("data.payload.public_recording_urls.wav"),
		w.text("data.payload.recording_urls.mp3"), w.text("data.payload.recording_urls.wav"))
}
