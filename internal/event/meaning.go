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
	// Value is never empty. It is a keyed hash unless it is an outcome, a duration, an amount or a
	// currency.
	Value string
}

// Meaning is an event's fingerprint: the fields that decide whether two copies with one key say the
// same thing. For a call's end they are the outcome and the duration. So a second end with another
// duration is a conflict, but one that differs only in the provider's retry counter is a duplicate.
//
// A meaning is stored in the event's receipt for the whole deduplication window, so any value that
// may be personal data is replaced by a keyed hash. A field that the event lacks is left out.
type Meaning []Fact

// The fields that make up the meaning of each kind of event. Keys depend on these lists and their order, so
// they must never change.
var (
	meaningOfCustom   = []Field{fieldProvider}
	meaningOfEnd      = []Field{FieldOutcome, FieldDuration}
	meaningOfQueue    = []Field{FieldQueue}
	meaningOfAgent    = []Field{FieldAgentID}
	meaningOfDTMF     = []Field{FieldDigits, FieldSpeech}
	meaningOfTransfer = []Field{FieldTarget}
	meaningOfMachine  = []Field{FieldAnsweredBy}
	meaningOfRecord   = []Field{FieldRecordingID, FieldStatus, FieldDuration}
	// A report has no fixed content, so all of the provider's fields count.
	meaningOfReport  = []Field{FieldStatus, FieldSummary, fieldProvider}
	meaningOfPayment = []Field{FieldAmount, FieldCurrency}
)

// meaningFields lists the fields that make up the meaning of the event. The caller must not change the list.
func (e *Event) meaningFields() []Field {
	if e.IsCustom() {
		return meaningOfCustom
	}
	switch e.Type {
	case Ended:
		return meaningOfEnd
	case Queued:
		return meaningOfQueue
	case AgentConnected:
		return meaningOfAgent
	case DTMF:
		return meaningOfDTMF
	case Transferred:
		return meaningOfTransfer
	case MachineDetected:
		return meaningOfMachine
	case Recorded:
		return meaningOfRecord
	case Analyzed, Updated:
		return meaningOfReport
	default:
	}
	if strings.HasPrefix(string(e.Type), StripePrefix) {
		return meaningOfPayment
	}
	return nil
}

// MeansAllItsData reports whether all of [Data.Provider] is part of the event's meaning.
func (e *Event) MeansAllItsData() bool { return slices.Contains(e.meaningFields(), fieldProvider) }

// IsOfAllData reports whether the fact changes with any part of [Data.Provider].
func (f Fact) IsOfAllData() bool { return f.Field == fieldProvider || f.Field == fieldHidden }

// Meaning derives an event's meaning. The event's Key must be set.
func (k *Keyer) Meaning(e *Event) Meaning {
	var meaning Meaning
	fields := e.meaningFields()
	for _, f := range fields {
		value := e.Data.canonical(f)
		if value == "" || (e.IsEstimate && (f == FieldStatus || f == FieldDuration)) {
			continue
		}
		if !f.storedInClear() {
			// The hash is salted with the key, or equal digits would look equal across receipts.
			k.begin(hashOfValue, string(e.Key[:]), value)
			value = string(k.end()[:halfKey])
		}
		if meaning == nil {
			meaning = make(Meaning, 0, len(fields))
		}
		meaning = append(meaning, Fact{Field: f, Value: value})
	}
	if e.Hidden != "" {
		meaning = append(meaning, Fact{Field: fieldHidden, Value: e.Hidden})
	}
	return meaning
}

// MeaningOf derives the meaning of an effect. An effect does not show its event's key, so the hashes
// are salted with the call's hash instead. The result can therefore be compared with the MeaningOf
// another effect of the same call, but not with the meaning in a receipt.
func (k *Keyer) MeaningOf(effect *Published, call CallHash) Meaning {
	e := Event{Scope: effect.Scope, Type: effect.About()}
	copy(e.Key[:], call[:])
	for _, f := range e.meaningFields() {
		value := effect.Data.Get(f.String())
		if f == fieldProvider {
			e.Data.Provider = value.Raw
		} else {
			e.Data.Values[f] = cmp.Or(value.Str, value.Raw)
		}
	}
	return k.Meaning(&e)
}

// storedInClear reports whether a meaning holds the field's value itself, and not a hash of it. A
// correction needs these values to show what it replaces.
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

// Agrees reports whether the two meanings have equal values in every field that they both have. A
// field that one of them lacks is no disagreement.
func (m Meaning) Agrees(other Meaning) bool {
	for _, fact := range m {
		if value := other.Get(fact.Field); value != "" && value != fact.Value {
			return false
		}
	}
	return true
}

// Covers reports whether m has every field of other, with the same value. Then other adds nothing.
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

// ReplacedBy returns the meaning that holds after a person has chosen other in place of m. The
// fields that other lacks are filled in from m's unhashed values, unless the two have different
// outcomes: a call that turns out to have been busy must not keep its duration.
func (m Meaning) ReplacedBy(other Meaning) Meaning {
	oldOutcome := m.Get(FieldOutcome)
	newOutcome := other.Get(FieldOutcome)
	if oldOutcome != "" && newOutcome != "" && oldOutcome != newOutcome {
		return other
	}
	inClear := slices.DeleteFunc(slices.Clone(m), func(fact Fact) bool { return !fact.Field.storedInClear() })
	return other.With(inClear)
}

// Differences names the fields on which the two meanings disagree.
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

// UnmarshalJSON is the inverse of [Meaning.MarshalJSON], except that a hashed value stays "(hidden)".
func (m *Meaning) UnmarshalJSON(text []byte) error {
	*m = nil
	for name, value := range gjson.ParseBytes(text).ForEach {
		field := fieldProvider
		if i := slices.Index(fieldNames[:], name.Str); i >= 0 {
			field = Field(i)
		} else if name.Str == fieldHidden.String() {
			field = fieldHidden
		}
		*m = append(*m, Fact{Field: field, Value: cmp.Or(value.Str, value.Raw)})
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
			fact.Value = hiddenValue
		}
		dst = appendMember(dst, fact.Field, fact.Value)
	}
	return append(dst, '}')
}
