package event

import (
	"encoding/json"
	"slices"
)

// Field names one of the values in [Data] that ringonce knows for every provider.
type Field uint8

// The fields, in the order in which effects show them. Their numbers are
// stored: add new ones at the end.
const (
	FieldOutcome  Field = iota // how the call ended: one of Outcomes
	FieldDuration              // of the call or the recording, in seconds
	FieldDirection
	FieldFrom
	FieldTo
	FieldParentCallSID // the call from which this leg was made
	FieldRootCallSID   // the first call in that chain
	FieldDigits        // the keys that the caller pressed
	FieldSpeech        // what the caller said
	FieldAgentID
	FieldQueue
	FieldTarget     // where the call was transferred to
	FieldAnsweredBy // the result of answering machine detection
	FieldRecordingID
	FieldRecordingURL
	FieldStatus
	FieldSummary
	FieldAmount   // of a payment; a call's event has none
	FieldCurrency // of that amount
	fieldCount

	// fieldProvider occurs only in a [Meaning], where it stands for all of [Data.Provider].
	fieldProvider Field = 255
	// fieldHidden occurs only in a [Meaning], where it stands for [Event.Hidden].
	fieldHidden Field = 254
)

var fieldNames = [fieldCount]string{
	"outcome", "duration_seconds", "direction", "from", "to", "parent_call_sid", "root_call_sid",
	"digits", "speech", "agent_id", "queue", "target", "answered_by",
	"recording_id", "recording_url", "status", "summary", "amount", "currency",
}

// String gives the field's name in JSON.
func (f Field) String() string {
	switch {
	case f == fieldHidden:
		return "redacted value"
	case f >= fieldCount:
		return "provider"
	default:
		return fieldNames[f]
	}
}

// CallFieldNames lists the JSON names of the fields that a call's event can have.
func CallFieldNames() []string { return slices.Clone(fieldNames[:FieldAmount]) }

// CallFieldNamed returns the field that has one of the names in [CallFieldNames].
func CallFieldNamed(name string) (Field, bool) {
	i := slices.Index(fieldNames[:FieldAmount], name)
	return Field(i), i >= 0
}

// Data is what an event says beyond its type.
type Data struct {
	// Values is indexed by [Field]. An empty string means that the field is absent. The duration and
	// the amount must be valid JSON numbers, because effects show them without quotes.
	Values [fieldCount]string
	// Provider is a compact JSON object of the provider's own fields, or empty. It is a string so that
	// it can share its memory with the values.
	Provider string
	// Labels is a compact JSON object of the labels that the configuration gives the account, or nil.
	Labels json.RawMessage
}

// canonical returns a field's value in a form that does not depend on how its JSON was written.
func (d *Data) canonical(f Field) string {
	if f != fieldProvider {
		return d.Values[f]
	}
	return canonicalJSON(d.Provider)
}

// Adopt copies a meaning's values into the data. It skips those that the meaning has only as hashes.
func (d *Data) Adopt(m Meaning) {
	for _, fact := range m {
		if fact.Field.storedInClear() {
			d.Values[fact.Field] = fact.Value
		}
	}
}

// Clear removes a field's value. It does nothing for the fields that occur only in a [Meaning].
func (d *Data) Clear(f Field) {
	if f < fieldCount {
		d.Values[f] = ""
	}
}

// appendMember appends a field as a member of a JSON object: `"name":value`.
func appendMember(dst []byte, f Field, value string) []byte {
	dst = append(dst, '"')
	dst = append(dst, f.String()...)
	dst = append(dst, `":`...)
	if f == FieldDuration || f == FieldAmount {
		return append(dst, value...)
	}
	return AppendString(dst, value)
}
