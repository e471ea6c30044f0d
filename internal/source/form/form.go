// Package form reads URL-encoded forms, for the providers whose senders post them.
//
// It differs from net/url in three ways. It keeps a field with a bad escape, so that no part of a
// body escapes a signature. It sorts the fields, as signatures over forms need. And a [Form] can be
// reused. It then learns the layouts of the bodies that it reads, after which reading a usual body and
// writing it as JSON take one allocation together.
package form

import (
	"bytes"
	"encoding/binary"
	"encoding/hex"
	"iter"
	"slices"
	"strings"

	"github.com/tidwall/gjson"

	"github.com/ringonce/ringonce/internal/event"
	"github.com/ringonce/ringonce/internal/source/provider"
)

// IsJSON reports whether a body starts as a JSON object or array does, and so is not a form.
func IsJSON(body []byte) bool {
	body = provider.Trim(body)
	return len(body) > 0 && (body[0] == '{' || body[0] == '[')
}

// Form has a body's fields, sorted bytewise by name and then by value. A name and value that the
// body repeats count once. The zero value is an empty form.
type Form struct {
	// text has the fields' names and values, without escapes. It is never overwritten, so the strings
	// that a form returns stay valid when the form is reused.
	text   string
	fields []field
	// scratch is the buffer in which text is built. Its content is valid only within one method.
	scratch []byte
	// layout is set if the body was read by a known layout. Then text is the form's JSON, fields
	// locate only the values in it, and the names are the layout's.
	layout  *layout
	layouts layouts
}

// field says where a name and its value are in a form's text: the name runs from start to equals,
// and the value from one byte after equals to end. It has offsets rather than strings to stay
// small, since a body that is not yet authenticated may have a million fields of two bytes each.
type field struct{ start, equals, end uint32 }

func (f *Form) name(of field) string  { return f.text[of.start:of.equals] }
func (f *Form) value(of field) string { return f.text[min(of.equals+1, of.end):of.end] }

// usualFields is more fields than a real callback has. A layout has a bit for each, in a uint64.
const usualFields = 64

// Parse replaces the form's fields with those of a body, and reports whether all its escapes were
// valid. A field with a bad escape is kept as it was written.
func (f *Form) Parse(body []byte) (wellFormed bool) {
	return f.parseByLayout(body) || f.parseAny(body)
}

// parseAny is [Form.Parse] for a body of any layout.
func (f *Form) parseAny(body []byte) (wellFormed bool) {
	wellFormed = true
	f.layout = nil
	f.scratch = append(f.scratch[:0], body...)
	f.fields = slices.Grow(f.fields[:0], 1+min(bytes.Count(body, []byte("&")), len(body)/2))
	// For speed, this does not look at each byte. It keeps the positions of the next % and the
	// next +, and unescapes only the fields that have one.
	percent := indexFrom(body, 0, '%')
	plus := indexFrom(body, 0, '+')
	var end int
	for start := 0; start < len(body); start = end + 1 {
		end = indexFrom(body, start, '&')
		if end == start {
			continue
		}
		equals := indexFrom(body[:end], start, '=')
		found := field{start: uint32(start), equals: uint32(equals), end: uint32(end)}
		if min(percent, plus) < end {
			ok := f.unescape(body, &found)
			wellFormed = wellFormed && ok
		}
		if percent < end {
			percent = indexFrom(body, end, '%')
		}
		if plus < end {
			plus = indexFrom(body, end, '+')
		}
		f.fields = append(f.fields, found)
	}
	f.text = string(f.scratch)
	f.sort()
	return wellFormed
}

// indexFrom returns the index of the first c at or after from, or the body's length if there is none.
func indexFrom(body []byte, from int, c byte) int {
	if i := bytes.IndexByte(body[from:], c); i >= 0 {
		return from + i
	}
	return len(body)
}

// unescape overwrites a field in the scratch buffer with its unescaped text, which is never longer,
// and moves the field's offsets to match. After a bad escape it restores the field and reports false.
func (f *Form) unescape(body []byte, at *field) bool {
	withName, nameOK := appendUnescaped(f.scratch[:at.start], body[at.start:at.equals])
	whole, valueOK := appendUnescaped(withName, body[at.equals:at.end])
	if !nameOK || !valueOK {
		copy(f.scratch[at.start:], body[at.start:at.end])
		return false
	}
	at.equals = uint32(len(withName))
	at.end = uint32(len(whole))
	return true
}

// appendUnescaped appends to plain what url.QueryUnescape would return, without allocating.
func appendUnescaped(plain, escaped []byte) ([]byte, bool) {
	for i := 0; i < len(escaped); i++ {
		decoded := [1]byte{escaped[i]}
		switch escaped[i] {
		case '+':
			decoded[0] = ' '
		case '%':
			if i+2 >= len(escaped) {
				return plain, false
			}
			if _, err := hex.Decode(decoded[:], escaped[i+1:i+3]); err != nil {
				return plain, false
			}
			i += 2
		}
		plain = append(plain, decoded[0])
	}
	return plain, true
}

// ParseObject replaces the form's fields with the members of a JSON object, for a sender that can
// also send a form's fields as JSON.
func (f *Form) ParseObject(object gjson.Result) {
	f.layout = nil
	f.scratch = slices.Grow(f.scratch[:0], len(object.Raw))
	f.fields = slices.Grow(f.fields[:0], 1+strings.Count(object.Raw, ","))
	for name, value := range object.ForEach {
		// Some web frameworks save each field as the list of its values.
		if value.IsArray() && value.Get("#").Int() == 1 {
			value = value.Get("0")
		}
		start := len(f.scratch)
		f.scratch = append(f.scratch, name.Str...)
		equals := len(f.scratch)
		f.scratch = append(f.scratch, '=')
		f.scratch = append(f.scratch, value.String()...)
		f.fields = append(f.fields, field{start: uint32(start), equals: uint32(equals), end: uint32(len(f.scratch))})
	}
	f.text = string(f.scratch)
	f.sort()
}

// sort orders the fields and drops exact repeats.
func (f *Form) sort() {
	if len(f.fields) > usualFields {
		slices.SortFunc(f.fields, f.compare)
	} else {
		f.sortFew()
	}
	f.fields = slices.CompactFunc(f.fields, func(a, b field) bool { return f.name(a) == f.name(b) && f.value(a) == f.value(b) })
}

// sortFew sorts up to usualFields fields in a third of the time that comparing their names takes.
// It sorts one number for each field: the first seven bytes of the name, and then the field's index
// in the last byte. An insertion sort then orders the fields whose first seven bytes are the same.
func (f *Form) sortFew() {
	fields := f.fields
	var ranks [usualFields]uint64
	var given [usualFields]field
	copy(given[:], fields)
	for i := range fields {
		var lead [8]byte
		copy(lead[:7], f.name(fields[i]))
		ranks[i] = binary.BigEndian.Uint64(lead[:]) | uint64(i)
	}
	slices.Sort(ranks[:len(fields)])
	for i := range fields {
		fields[i] = given[byte(ranks[i])]
		for j := i; j > 0 && ranks[j-1]>>8 == ranks[i]>>8 && f.compare(fields[j-1], fields[j]) > 0; j-- {
			fields[j-1], fields[j] = fields[j], fields[j-1]
		}
	}
}

func (f *Form) compare(a, b field) int {
	if order := strings.Compare(f.name(a), f.name(b)); order != 0 {
		return order
	}
	return strings.Compare(f.value(a), f.value(b))
}

// named returns the fields with this name.
func (f *Form) named(name string) []field {
	if f.layout != nil {
		if rank := f.layout.rankOf(name); rank >= 0 {
			return f.fields[rank : rank+1]
		}
		return nil
	}
	// Most names differ in length, which is quick to see, so a linear search is faster than a binary one.
	for start, first := range f.fields {
		if int(first.equals-first.start) == len(name) && f.name(first) == name {
			end := start + 1
			for end < len(f.fields) && f.name(f.fields[end]) == name {
				end++
			}
			return f.fields[start:end]
		}
	}
	return nil
}

// Has reports whether the form has a field with this name, even an empty one.
func (f *Form) Has(name string) bool { return len(f.named(name)) > 0 }

// JSON returns the fields as a JSON object. A name with several values gets an array. A name whose
// only value is empty is left out.
func (f *Form) JSON() string {
	if f.layout != nil {
		return f.text
	}
	size := len("{}")
	for _, each := range f.fields {
		size += int(each.end-each.start) + len(`"":"",`)
	}
	var object strings.Builder
	object.Grow(size)
	object.WriteByte('{')
	for i, each := range f.fields {
		name, value := f.name(each), f.value(each)
		followsSameName := i > 0 && f.name(f.fields[i-1]) == name
		precedesSameName := i+1 < len(f.fields) && f.name(f.fields[i+1]) == name
		if value == "" && !precedesSameName {
			continue
		}
		b := f.scratch[:0]
		if object.Len() > 1 {
			b = append(b, ',')
		}
		if !followsSameName {
			b = event.AppendString(b, name)
			b = append(b, ':')
			if precedesSameName {
				b = append(b, '[')
			}
		}
		b = event.AppendString(b, value)
		if followsSameName && !precedesSameName {
			b = append(b, ']')
		}
		object.Write(b)
	}
	object.WriteByte('}')
	return object.String()
}

// Get returns the first of a name's values, and how many distinct values the name has.
func (f *Form) Get(name string) (value string, count int) {
	fields := f.named(name)
	if len(fields) == 0 {
		return "", 0
	}
	return f.value(fields[0]), len(fields)
}

// Len returns the number of distinct fields.
func (f *Form) Len() int { return len(f.fields) }

// All yields each field's name and value, in sorted order.
func (f *Form) All() iter.Seq2[string, string] {
	return func(yield func(name, value string) bool) {
		for i, each := range f.fields {
			name := f.name(each)
			if f.layout != nil {
				name = f.layout.members[i].name
			}
			if !yield(name, f.value(each)) {
				return
			}
		}
	}
}

// Reset empties the form and keeps its buffers and its layouts for the next body.
func (f *Form) Reset() {
	f.layout = nil
	f.text = ""
	f.fields = f.fields[:0]
}

// BufferSize returns the size of the largest body that the form can read without a new buffer.
func (f *Form) BufferSize() int { return cap(f.scratch) }
