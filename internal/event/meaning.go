package event

import (
	"cmp"
	"slices"
	"strings"

	"github.com/tidwall/gjson"
)

// Fact is one field of a [Meaning].
type Fact struct {
	Field Field
	Value string
}

// Meaning is an event's fingerprint: the fields that decide whether two copies
// with one key say the same. A value that may be personal is a keyed hash.
type Meaning []Fact

// meaningFields is the fixed list for each type.
func meaningFields(t Type) []Field {
	switch t {
	case Ended:
		return []Field{FieldOutcome, FieldDuration}
	case Queued:
		return []Field{FieldQueue}
	case AgentConnected:
		return []Field{FieldAgentID}
	case DTMF:
		return []Field{FieldDigits, FieldSpeech}
	case Transferred:
		return []Field{FieldTarget}
	case MachineDetected:
		return []Field{FieldAnsweredBy}
	case Recorded:
		return []Field{FieldRecordingID, FieldStatus, FieldDuration}
	case Analyzed, Updated:
		// These say whatever their sender likes, so all of it counts.
		return []Field{FieldStatus, FieldSummary, fieldProvider}
	default:
	}
	if strings.HasPrefix(string(t), StripePrefix) {
		return []Field{FieldAmount, FieldCurrency}
	}
	return nil
}

// storedInClear reports whether a receipt may hold the field's value. A
// correction needs these as its old values.
func (f Field) storedInClear() bool {
	return f == FieldOutcome || f == FieldDuration || f == FieldAmount || f == FieldCurrency
}

// Get returns a field's value, or "" if the meaning lacks it.
func (m Meaning) Get(f Field) string {
	for _, fact := range m {
		if fact.Field == f {
			return fact.Value
		}
	}
	return ""
}

// Agrees reports whether no field has different values in the two. A field
// that one of them lacks is no disagreement.
func (m Meaning) Agrees(other Meaning) bool {
	for _, fact := range m {
		if value := other.Get(fact.Field); value != "" && value != fact.Value {
			return false
		}
	}
	return true
}

// Covers reports whether other says nothing that m does not.
func (m Meaning) Covers(other Meaning) bool {
	return !slices.ContainsFunc(other, func(fact Fact) bool { return m.Get(fact.Field) != fact.Value })
}

// With returns m plus the fields of other that it lacks. It leaves m unchanged.
func (m Meaning) With(other Meaning) Meaning {
	for _, fact := range other {
		if m.Get(fact.Field) == "" {
			m = append(slices.Clip(m), fact)
		}
	}
	return m
}

// ReplacedBy returns what stands once a person has chosen other. What other
// lacks is kept, unless the call ended in another way.
func (m Meaning) ReplacedBy(other Meaning) Meaning {
	if outcome := (Meaning{{FieldOutcome, m.Get(FieldOutcome)}}); outcome[0].Value != "" && !outcome.Agrees(other) {
		return other
	}
	return other.With(slices.DeleteFunc(slices.Clone(m), func(fact Fact) bool { return !fact.Field.storedInClear() }))
}

// Differences names the fields on which the two disagree.
func (m Meaning) Differences(other Meaning) []string {
	var names []string
	for _, fact := range m {
		if !(Meaning{fact}).Agrees(other) {
			names = append(names, fact.Field.String())
		}
	}
	return names
}

// MarshalJSON shows the meaning as an object, with "(hidden)" for hashed values.
func (m Meaning) MarshalJSON() ([]byte, error) { return m.appendJSON(nil), nil }

// UnmarshalJSON is the inverse of [Meaning.MarshalJSON], but for the values that it hid.
func (m *Meaning) UnmarshalJSON(text []byte) error {
	*m = nil
	for name, value := range gjson.ParseBytes(text).ForEach {
		field := fieldProvider
		if i := slices.Index(fieldNames[:], name.Str); i >= 0 {
			field = Field(i)
		} else if name.Str == fieldHidden.String() {
			field = fieldHidden
		}
		*m = append(*m, Fact{field, cmp.Or(value.Str, value.Raw)})
	}
	return nil
}

func (m Meaning) appendJSON(dst []byte) []byte {
	dst = append(dst, '{')
	for i, fact := range m {
		if i > 0 {
			dst = append(dst, ',')
		}
		if !fact.Field.storedInClear() {
			fact.Value = "(hidden)"
		}
		dst = appendMember(dst, fact.Field, fact.Value)
	}
	return append(dst, '}')
}

// Adopt sets the fields whose values a meaning has in the clear.
func (d *Data) Adopt(m Meaning) {
	for _, fact := range m {
		if fact.Field.storedInClear() {
			d.Values[fact.Field] = fact.Value
		}
	}
}

// Clear removes a field of a meaning, unless that stands for more than one value.
func (d *Data) Clear(f Field) {
	if f < fieldCount {
		d.Values[f] = ""
	}
}
