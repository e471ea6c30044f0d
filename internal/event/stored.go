package event

import (
	"slices"

	"github.com/ringonce/ringonce/internal/base/wire"
)

// numberedTypes lists the types that are stored as one byte: their position here, counted from 1.
// Any other type is stored as a zero byte and its name. Add new types only at the end.
var numberedTypes = []Type{
	Initiated, Ringing, Queued, Answered, AgentConnected, DTMF, Held, Resumed,
	Transferred, MachineDetected, Recorded, Analyzed, Updated, Ended, TimedOut, Corrected,
}

// Write appends the type to a stored value.
func (t Type) Write(w *wire.Writer) {
	number := slices.Index(numberedTypes, t) + 1
	w.Byte(byte(number))
	if number == 0 {
		w.Text(string(t))
	}
}

// ReadType is the inverse of [Type.Write].
func ReadType(r *wire.Reader) Type {
	switch number := int(r.Byte()); {
	case number == 0:
		return Type(r.Text())
	case number > len(numberedTypes):
		r.Fail()
		return ""
	default:
		return numberedTypes[number-1]
	}
}

// Write appends the scope to a stored value.
func (s Scope) Write(w *wire.Writer) {
	w.Text(s.Tenant)
	w.Text(s.Provider)
	w.Text(s.Account)
	w.Text(s.Environment)
}

// ReadScope is the inverse of [Scope.Write].
func ReadScope(r *wire.Reader) Scope { return ReadScopeLike(r, Scope{}) }

// ReadScopeLike is [ReadScope] that shares the strings of a likely scope where they are equal.
func ReadScopeLike(r *wire.Reader, likely Scope) Scope {
	return Scope{
		Tenant:      r.TextLike(likely.Tenant),
		Provider:    r.TextLike(likely.Provider),
		Account:     r.TextLike(likely.Account),
		Environment: r.TextLike(likely.Environment),
	}
}

// Write appends the meaning to a stored value.
func (m Meaning) Write(w *wire.Writer) {
	w.Uint(uint64(len(m)))
	for _, fact := range m {
		w.Byte(byte(fact.Field))
		w.Text(fact.Value)
	}
}

// ReadMeaning is the inverse of [Meaning.Write].
func ReadMeaning(r *wire.Reader) Meaning {
	var m Meaning
	for range r.Count() {
		m = append(m, Fact{Field: Field(r.Byte()), Value: r.Text()})
	}
	return m
}

// Write appends the event to a stored value, as the processor does with a held event. It leaves out
// the scope and the call id, which are stored once for the call, and Hidden, which is in the
// event's receipt.
func (e *Event) Write(w *wire.Writer) {
	w.Text(string(e.Type))
	w.Text(e.ID)
	w.Int(e.Sequence)
	w.Int(e.Ordinal)
	w.Time(e.Time)
	w.Time(e.ReceivedAt)
	w.Fixed(e.Key[:])
	// The fields that are present use a meaning's encoding, though none of them is hashed.
	var present Meaning
	for f, value := range e.Data.Values {
		if value != "" {
			present = append(present, Fact{Field: Field(f), Value: value})
		}
	}
	present.Write(w)
	w.Text(e.Data.Provider)
	w.Bytes(e.Data.Labels)
}

// ReadEvent is the inverse of [Event.Write].
func ReadEvent(r *wire.Reader, scope Scope, callSID string) *Event {
	e := &Event{Scope: scope, CallSID: callSID}
	e.Type = Type(r.Text())
	e.ID = r.Text()
	e.Sequence = r.Int()
	e.Ordinal = r.Int()
	e.Time = r.Time()
	e.ReceivedAt = r.Time()
	r.Fixed(e.Key[:])
	for _, fact := range ReadMeaning(r) {
		if fact.Field >= fieldCount {
			r.Fail()
			break
		}
		e.Data.Values[fact.Field] = fact.Value
	}
	e.Data.Provider = r.Text()
	e.Data.Labels = r.Bytes()
	return e
}

// Size is about how many bytes the event takes when stored.
func (e *Event) Size() int {
	size := 64 + len(e.Type) + len(e.ID) + len(e.Data.Provider) + len(e.Data.Labels)
	for _, value := range e.Data.Values {
		size += len(value)
	}
	return size
}
