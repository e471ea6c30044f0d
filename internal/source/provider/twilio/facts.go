package twilio

import (
	"cmp"
	"path"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"unicode"

	"github.com/ringonce/ringonce/internal/event"
	"github.com/ringonce/ringonce/internal/source/provider"
)

// decodeFact sets the event's type, its identity and the data that belong to that type. It reports
// whether the request gives an event. Most kinds of request also carry the CallStatus, so a request
// is read as a change of status only after every other kind has been ruled out.
func (p *Provider) decodeFact(r *request, e *event.Event) bool {
	switch {
	case strings.EqualFold(r.Value("CallbackSource"), "call-progress-events"):
		return r.decodeStatus(e)
	case r.Has("RecordingStatus"):
		return r.decodeRecording(e)
	case r.Has("ConferenceSid") && r.Has("RecordingUrl") && !r.Has("CallSid"):
		return r.decodeEarlyRecording(e)
	case r.Has("ConferenceSid"):
		return r.decodeConference(e)
	case r.Has("DialCallStatus"):
		// The dialled leg is billed from its own callback.
		e.Type = event.Transferred
		e.ID = r.Value("DialCallSid")
		e.Data.Values[event.FieldTarget] = e.ID
		e.Data.Values[event.FieldStatus] = strings.ToLower(r.Value("DialCallStatus"))
		return e.ID != "" || p.identifyByRoute(r, e)
	case r.Has("RecordingUrl") && !r.Has("CallDuration"):
		// This is <Record>'s action, whose Digits is only the key that ended it, or the second body from
		// [Provider.Split]. A transcription just repeats a recording's URL.
		return !r.Has("TranscriptionSid") && r.decodeEarlyRecording(e)
	case r.Has("Digits") || r.Has("SpeechResult"):
		digits := r.Value("Digits")
		speech := r.Value("SpeechResult")
		e.Type = event.DTMF
		e.Data.Values[event.FieldDigits] = digits
		e.Data.Values[event.FieldSpeech] = speech
		if digits+speech == "" || strings.EqualFold(digits, "hangup") {
			return false
		}
		return p.identifyByRoute(r, e)
	case r.Has("MachineDetectionDuration") && !r.Has("CallDuration"), r.Has("AnsweredBy") && !r.Has("CallStatus"):
		e.Type = event.MachineDetected
		return true
	case r.HasAny("UnstableSpeechResult", "FinishedOnKey", "QueueResult", "TranscriptionSid"):
		return false // partial speech, an empty <Gather>, the end of <Enqueue>, or a transcription
	case strings.EqualFold(r.Value("CallStatus"), "completed") && !r.HasAny("CallDuration", "Timestamp", "SequenceNumber"):
		return false // an action request after a hang-up, with nothing to bill from
	default:
		return r.decodeStatus(e)
	}
}

// identifyByRoute is for an event that has no id, time or number of its own, so that its copies
// from the two routes can't be matched. It reports whether the request came by the route that
// counts. An Event Streams event is then identified by its own id. An action request is left with
// no id, and package source identifies it by the request's retry token.
func (p *Provider) identifyByRoute(r *request, e *event.Event) bool {
	e.ID = r.stream.Get("id").Str
	return r.stream.Exists() == p.gatherFromStreams
}

// statusKind is what a CallStatus reports. Only an end has an outcome.
type statusKind struct {
	eventType event.Type
	outcome   string
}

// statuses has each CallStatus by its [statusWord].
var statuses = map[string]statusKind{
	"queued":      {eventType: event.Queued},
	"initiated":   {eventType: event.Initiated},
	"ringing":     {eventType: event.Ringing},
	"in-progress": {eventType: event.Answered},
	"answered":    {eventType: event.Answered},
	"completed":   {eventType: event.Ended, outcome: event.OutcomeCompleted},
	"busy":        {eventType: event.Ended, outcome: "busy"},
	"failed":      {eventType: event.Ended, outcome: "failed"},
	"no-answer":   {eventType: event.Ended, outcome: "no_answer"},
	"canceled":    {eventType: event.Ended, outcome: "canceled"},
	"cancelled":   {eventType: event.Ended, outcome: "canceled"},
}

// statusWord spells a status as a callback does. The console writes No Answer, and some SDKs NO_ANSWER.
func statusWord(status string) string {
	if _, isSpelledSo := statuses[status]; isSpelledSo {
		return status
	}
	return strings.Map(func(r rune) rune {
		if r == ' ' || r == '_' {
			return '-'
		}
		return unicode.ToLower(r)
	}, status)
}

func (r *request) decodeStatus(e *event.Event) bool {
	status := statusWord(r.Value("CallStatus"))
	if status == "" {
		return false
	}
	kind, isKnown := statuses[status]
	if !isKnown {
		kind = r.kindOfUnknownStatus()
		e.Unknown = provider.Unknown("CallStatus", status)
	}
	if kind.eventType == "" {
		return false
	}
	e.Type = kind.eventType
	if e.Type == event.Ended {
		e.Data.Values[event.FieldOutcome] = kind.outcome
		e.Data.Values[event.FieldDuration] = r.Seconds("CallDuration") // not Duration, which is billed minutes
	}
	e.Sequence = r.sequence()
	e.Time = r.timestamp()
	return true
}

// kindOfUnknownStatus decides from CallDuration, which only an end has, and which runs from the answer.
// Without it, the status gives no event.
func (r *request) kindOfUnknownStatus() statusKind {
	switch r.Seconds("CallDuration") {
	case "":
		return statusKind{}
	case "0":
		return statuses["failed"]
	default:
		return statuses["completed"]
	}
}

// decodeEarlyRecording reads a recording from a request that is sent before Twilio has processed it.
// The recording's own callback may follow with another duration, once silence has been trimmed.
func (r *request) decodeEarlyRecording(e *event.Event) bool {
	address := r.Value("RecordingUrl")
	// A <Dial> action names its recording only by the URL.
	e.ID = cmp.Or(r.Value("RecordingSid"), recordingSIDSyntax.FindString(path.Base(address)))
	if e.ID == "" {
		return false
	}
	r.Check(provider.CheckID("RecordingSid", e.ID))
	e.Type = event.Recorded
	e.IsEstimate = true
	values := &e.Data.Values
	values[event.FieldRecordingID] = e.ID
	values[event.FieldRecordingURL] = address
	values[event.FieldStatus] = "completed"
	if r.Value("RecordingDuration") != "-1" { // Twilio's word for a length that it does not know yet
		values[event.FieldDuration] = r.Seconds("RecordingDuration")
	}
	return true
}

var recordingSIDSyntax = regexp.MustCompile(`^RE[0-9a-fA-F]+`)

func (r *request) decodeRecording(e *event.Event) bool {
	status := strings.ToLower(r.Value("RecordingStatus"))
	if !slices.Contains([]string{"completed", "absent", "failed"}, status) {
		return false
	}
	e.Type = event.Recorded
	e.ID = r.Value("RecordingSid")
	r.Check(provider.CheckID("RecordingSid", e.ID))
	values := &e.Data.Values
	values[event.FieldRecordingID] = e.ID
	values[event.FieldRecordingURL] = r.Value("RecordingUrl")
	values[event.FieldStatus] = status
	if status == "completed" {
		values[event.FieldDuration] = r.Seconds("RecordingDuration")
	}
	return true
}

func (r *request) decodeConference(e *event.Event) bool {
	switch strings.ToLower(r.Value("StatusCallbackEvent")) {
	case "participant-join":
		e.Type = event.AgentConnected
		e.Data.Values[event.FieldAgentID] = r.Value("ParticipantLabel")
	case "participant-hold":
		e.Type = event.Held
	case "participant-unhold":
		e.Type = event.Resumed
	default:
		return false
	}
	// The number counts the events of the whole conference, so one call sees gaps in it. It can
	// identify and order an event, but it can't be its Sequence, which has no gaps.
	if number := r.sequence(); number != event.NoSequence {
		e.ID = r.Value("ConferenceSid") + "/" + strconv.FormatInt(number, 10)
		e.Ordinal = number + 1
	}
	e.Time = r.timestamp()
	return true
}
