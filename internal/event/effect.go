package event

import (
	"strconv"
	"time"
)

// EffectContentType is the media type of an effect: a structured CloudEvent.
const EffectContentType = "application/cloudevents+json"

// Effect is something that happened, told once.
type Effect struct {
	Event *Event
	// Sequence counts the call's effects from 1.
	Sequence uint64
	// Late marks an event that belongs before an effect already told.
	Late bool
	// Correction is set when this effect amends the one that Event first gave.
	Correction *Correction
}

// Correction says what changed about an earlier effect.
type Correction struct {
	// Revision counts the corrections of one key from 1.
	Revision uint64
	// Corrects is the earlier effect's id. If that is not known, neither is Old.
	Corrects string
	// FormerScope is the earlier effect's source, if that is another.
	FormerScope string
	Old, New    Meaning
}

// Type is the effect's type.
func (fx *Effect) Type() Type {
	if fx.Correction != nil {
		return Corrected
	}
	return fx.Event.Type
}

// ID is the same after any crash or rewind.
func (fx *Effect) ID() string { return string(fx.appendID(nil)) }

func (fx *Effect) appendID(b []byte) []byte {
	if fx.Correction != nil {
		return appendEffectID(b, fx.Event.Key, Corrected, fx.Correction.Revision)
	}
	return appendEffectID(b, fx.Event.Key, fx.Event.Type, 0)
}

// JSON gives the effect as a structured CloudEvent on one line. It is written
// out by hand because it runs for every event.
func (fx *Effect) JSON() []byte {
	e := fx.Event
	b := make([]byte, 0, 384+e.Size())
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
	return append(fx.appendData(b), '}')
}

// appendSequence pads, because CloudEvents compares sequences as text.
func appendSequence(b []byte, sequence uint64) []byte {
	const zeros = "0000000000"
	digits := strconv.FormatUint(sequence, 10)
	b = append(b, zeros[min(len(digits), len(zeros)):]...)
	return append(b, digits...)
}

func (fx *Effect) appendData(b []byte) []byte {
	e := fx.Event
	// Each member is written with a comma before it, and the first comma becomes the brace.
	open := len(b)
	if e.Type.IsCall() {
		b = AppendString(append(b, `,"call_sid":`...), e.CallSID)
	}
	for f, value := range &e.Data.Values {
		if value != "" {
			b = appendMember(append(b, ','), Field(f), value)
		}
	}
	if fx.Late {
		b = append(b, `,"late":true`...)
	}
	if c := fx.Correction; c != nil {
		b = AppendString(append(b, `,"corrects_type":`...), string(e.Type))
		b = strconv.AppendUint(append(b, `,"revision":`...), c.Revision, 10)
		if c.Corrects != "" {
			b = AppendString(append(b, `,"corrects":`...), c.Corrects)
			b = c.Old.appendJSON(append(b, `,"old":`...))
		}
		if c.FormerScope != "" {
			b = AppendString(append(b, `,"corrects_source":`...), c.FormerScope)
		}
		b = c.New.appendJSON(append(b, `,"new":`...))
	}
	if len(e.Data.Labels) > 0 {
		b = append(append(b, `,"labels":`...), e.Data.Labels...)
	}
	if len(e.Data.Provider) > 0 {
		b = append(append(b, `,"provider":`...), e.Data.Provider...)
	}
	if len(b) == open {
		return append(b, "{}"...)
	}
	b[open] = '{'
	return append(b, '}')
}
