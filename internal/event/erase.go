package event

import (
	"encoding/json"
	"slices"
	"strings"

	"github.com/tidwall/gjson"
)

// keptFields are the fields that an erasure keeps, because they say what to bill and nothing about the
// people on the call. It removes every other field, and all of [Data.Provider].
var keptFields = []Field{
	FieldOutcome, FieldDuration, FieldDirection, FieldParentCallSID, FieldRootCallSID,
	FieldAgentID, FieldQueue, FieldAnsweredBy, FieldRecordingID, FieldStatus, FieldAmount, FieldCurrency,
}

// erasedAttribute is the CloudEvents attribute of an effect whose personal data has been erased.
const erasedAttribute = `,"erased":true`

// Erase removes the values that can be personal.
func (d *Data) Erase() {
	for f := range fieldCount {
		if !slices.Contains(keptFields, f) {
			d.Values[f] = ""
		}
	}
	d.Provider = ""
}

// isErasedMember reports whether an erasure removes the member of an effect's data that has this name.
func isErasedMember(name string) bool {
	i := slices.Index(fieldNames[:], name)
	return name == fieldProvider.String() || (i >= 0 && !slices.Contains(keptFields, Field(i)))
}

// IsErasedPath reports whether a path into an effect, such as data.to, leads to a value that an erasure removes.
func IsErasedPath(path string) bool {
	inData, isInData := strings.CutPrefix(path, "data.")
	name, _, _ := strings.Cut(inData, ".")
	return isInData && isErasedMember(name)
}

// Erased returns a copy of the effect without the values that [Data.Erase] removes.
func (p *Published) Erased() *Published {
	if p.IsErased {
		return p
	}
	data := appendMembers([]byte("{"), p.Data, isErasedMember)
	data = append(data, '}')
	whole := appendMembers([]byte("{"), gjson.ParseBytes(p.JSON), func(name string) bool { return name == "data" })
	whole = append(whole, `,"data":`...)
	whole = append(whole, data...)
	whole = append(whole, erasedAttribute+"}"...)

	erased := *p
	erased.JSON = whole
	erased.Data = gjson.ParseBytes(data)
	erased.IsErased = true
	return &erased
}

// appendMembers appends an object's members to an opening brace, except those that are to be left out.
func appendMembers(b []byte, object gjson.Result, isLeftOut func(name string) bool) []byte {
	if !object.IsObject() {
		return b
	}
	separator := ""
	for name, value := range object.ForEach {
		if !isLeftOut(name.Str) {
			b = append(b, separator+name.Raw+":"+value.Raw...)
			separator = ","
		}
	}
	return b
}

// erasedDetail replaces the detail of an undecodable record, which can quote names from the body.
const erasedDetail = "the record could not be read, and has been erased; " +
	"while the events topic still has it, a rewind reads it again"

// Erase removes what can be personal from a dead letter. A record keeps only its position. An effect
// keeps what [Published.Erased] keeps.
func (l *DeadLetter) Erase() {
	l.IsErased = true
	if l.Reason == Undecodable {
		l.Detail = erasedDetail
	}
	l.Answer = ""
	if r := l.Record; r != nil {
		// Every release refuses to approve a truncated record.
		l.Record = &Record{Topic: r.Topic, Partition: r.Partition, Offset: r.Offset, Time: r.Time, Key: l.Subject, Truncated: true}
	}
	l.Effect = erasedEffect(l.Effect)
}

// erasedEffect returns nil for a value that is not an effect.
func erasedEffect(value json.RawMessage) json.RawMessage {
	effect, err := ReadPublished(value)
	if err != nil {
		return nil
	}
	return effect.Erased().JSON
}
