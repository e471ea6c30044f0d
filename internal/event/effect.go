package event

import (
	"strconv"
	"time"
)

// EffectContentType is the media type of an effect: a structured CloudEvent.
const EffectContentType = "application/cloudevents+json"

// Effect is the processor's output: the statement, made exactly once, that an event has happened. It
// is written to the outbox topic as a CloudEvent, and the relay delivers it to the destinations.
type Effect struct {
	// Event is the event that the effect reports. Its Key must be set.
	Event *Event
	// Sequence counts the call's effects from 1.
	Sequence uint64
	// Late says that the event belongs before one of the call's earlier effects.
	Late bool
	// Correction is set if this effect amends an earlier effect of the same event.
	Correction *Correction
	// IsErased says that the event has lost its personal data; see [Data.Erase].
	IsErased bool
}

// Correction says what has changed about an earlier effect. An effect is never rewritten. So when a
// later copy supplies a missing duration, or a person approves a conflict, a correction follows.
type Correction struct {
	// Revision counts the corrections of one key from 1.
	Revision uint64
	// Corrects is the earlier effect's id. It is empty if that effect can't be found, and the
	// correction then does not show Old either.
	Corrects string
	// FormerScope is the earlier effect's scope as text, if that differs from this effect's scope.
	FormerScope string
	// Old is the meaning that held until this correction, and New is the one that replaces it.
	Old, New Meaning
}

// Type is [Corrected] for a correction, and otherwise the event's type.
func (fx *Effect) Type() Type {
	if fx.Correction != nil {
		return Corrected
	}
	return fx.Event.Type
}

// ID is the effect's id. It is the same after any crash or rewind, so a consumer can use it as its
// own idempotency key.
func (fx *Effect) ID() string { return string(fx.appendID(nil)) }

func (fx *Effect) appendID(b []byte) []byte {
	if fx.Correction != nil {
		return appendEffectID(b, fx.Event.Key, Corrected, fx.Correction.Revision)
	}
	return appendEffectID(b, fx.Event.Key, fx.Event.Type, 0)
}

// JSON gives the effect as a structured CloudEvent on one line.
func (fx *Effect) JSON() []byte { return fx.AppendJSON(make([]byte, 0, fx.Size())) }

// Size is about how many bytes the effect's JSON takes. It is seldom too little.
func (fx *Effect) Size() int { return 384 + fx.Event.Size() }

// AppendJSON appends the text of [Effect.JSON]. It is written out by hand because it runs for every event.
func (fx *Effect) AppendJSON(b []byte) []byte {
	e := fx.Event
	b = append(b, `{"specversion":"1.0","id":"`...)
	b = fx.appendID(b)
	b = append(b, `","source":"`...)
	b = e.Scope.appendTo(b)
	b = append(b, `","type":`...)
	if e.Scope.IsDrill() {
		b = AppendString(b, DrillPrefix+string(fx.Type()))
	} else {
		b = AppendString(b, string(fx.Type()))
	}
	b = append(b, `,"subject":`...)
	b = AppendString(b, e.CallSID)
	b = append(b, `,"time":"`...)
	b = e.When().UTC().AppendFormat(b, time.RFC3339Nano)
	b = append(b, `","sequence":"`...)
	b = appendSequence(b, fx.Sequence)
	b = append(b, `","datacontenttype":"application/json","data":`...)
	b = fx.appendData(b)
	if fx.IsErased {
		b = append(b, erasedAttribute...)
	}
	return append(b, '}')
}

// appendSequence pads the number to ten digits, because CloudEvents compares sequences as text.
func appendSequence(b []byte, sequence uint64) []byte {
	const zeros = "0000000000"
	digits := strconv.FormatUint(sequence, 10)
	b = append(b, zeros[min(len(digits), len(zeros)):]...)
	return append(b, digits...)
}

// appendData appends the object that is the CloudEvent's data.
func (fx *Effect) appendData(b []byte) []byte {
	e := fx.Event
	// Each member is written with a comma before it, and the first comma becomes the brace.
	open := len(b)
	if e.isOfCall() {
		b = append(b, `,"call_sid":`...)
		b = AppendString(b, e.CallSID)
	}
	for f, value := range &e.Data.Values {
		if value != "" {
			b = append(b, ',')
			b = appendMember(b, Field(f), value)
		}
	}
	if fx.Late {
		b = append(b, `,"late":true`...)
	}
	if fx.Correction != nil {
		b = fx.Correction.appendMembers(b, e.Type)
	}
	if len(e.Data.Labels) > 0 {
		b = append(b, `,"labels":`...)
		b = append(b, e.Data.Labels...)
	}
	if e.Data.Provider != "" {
		b = append(b, `,"provider":`...)
		b = append(b, e.Data.Provider...)
	}
	if len(b) == open {
		return append(b, "{}"...)
	}
	b[open] = '{'
	return append(b, '}')
}

// appendMembers appends a correction's members of the data, each with a comma before it.
func (c *Correction) appendMembers(b []byte, correctedType Type) []byte {
	b = append(b, `,"corrects_type":`...)
	b = AppendString(b, string(correctedType))
	b = append(b, `,"revision":`...)
	b = strconv.AppendUint(b, c.Revision, 10)
	if c.Corrects != "" {
		b = append(b, `,"corrects":`...)
		b = AppendString(b, c.Corrects)
		b = append(b, `,"old":`...)
		b = c.Old.appendJSON(b)
	}
	if c.FormerScope != "" {
		b = append(b, `,"corrects_source":`...)
		b = AppendString(b, c.FormerScope)
	}
	b = append(b, `,"new":`...)
	return c.New.appendJSON(b)
}
