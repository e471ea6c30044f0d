package twilio

import (
	"encoding/binary"
	"encoding/hex"
	"slices"
	"strings"

	"github.com/tidwall/gjson"

	"github.com/ringonce/ringonce/internal/event"
)

type field struct{ name, value string }

// form is a body's distinct fields, sorted bytewise by name and then by value:
// the order in which Twilio signs them.
type form []field

// parseForm keeps a bad escape as it is, where net/url would drop the field, so
// that no part of a body goes unsigned. It reports whether there was none.
func parseForm(text string) (fields form, wellFormed bool) {
	var r request
	wellFormed = r.readForm(text)
	return r.form, wellFormed
}

// readForm is parseForm into a request's own memory, and looks at most bytes only in bulk, since it runs for every event.
func (r *request) readForm(text string) (wellFormed bool) {
	wellFormed = true
	var plain strings.Builder
	percent, plus := indexFrom(text, 0, '%'), indexFrom(text, 0, '+')
	var end int
	for start := 0; start < len(text); start = end + 1 {
		if end = indexFrom(text, start, '&'); end == start {
			continue
		}
		equals := indexFrom(text[:end], start, '=')
		f := field{text[start:equals], text[min(equals+1, end):end]}
		if escape := min(percent, plus); escape < end {
			if plain.Cap() == 0 {
				plain.Grow(128)
			}
			wellFormed = f.unescape(&plain, escape < equals) && wellFormed
			if percent < end {
				percent = indexFrom(text, end, '%')
			}
			if plus < end {
				plus = indexFrom(text, end, '+')
			}
		}
		r.form = append(r.form, f)
	}
	r.form, r.isPlain = r.sorted(), event.IsPlain(text) && event.IsPlain(plain.String())
	return wellFormed
}

// indexFrom gives the text's length if it has no more of the byte.
func indexFrom(text string, from int, c byte) int {
	if i := strings.IndexByte(text[from:], c); i >= 0 {
		return from + i
	}
	return len(text)
}

func (f *field) unescape(plain *strings.Builder, nameToo bool) bool {
	name, ok := f.name, true
	if nameToo {
		name, ok = unescape(plain, name)
	}
	value, valueOK := unescape(plain, f.value)
	if ok && valueOK {
		*f = field{name, value}
	}
	return ok && valueOK
}

// unescape is url.QueryUnescape onto the end of plain.
func unescape(plain *strings.Builder, text string) (string, bool) {
	start, copied := plain.Len(), 0
	for i := 0; i < len(text); i++ {
		c := text[i]
		if c != '%' && c != '+' {
			continue
		}
		plain.WriteString(text[copied:i])
		decoded := [1]byte{' '}
		if c == '%' {
			if i += 2; i >= len(text) {
				return "", false
			}
			if _, err := hex.Decode(decoded[:], []byte{text[i-1], text[i]}); err != nil {
				return "", false
			}
		}
		plain.WriteByte(decoded[0])
		copied = i + 1
	}
	plain.WriteString(text[copied:])
	return plain.String()[start:], true
}

// formOf reads the parameters of an Event Streams event.
func formOf(parameters gjson.Result) (fields form) {
	parameters.ForEach(func(name, value gjson.Result) bool {
		fields = append(fields, field{name.Str, value.String()})
		return true
	})
	return fields.sorted()
}

// usualFields is more than any of Twilio's requests has.
const usualFields = 64

// sorted orders numbers, each a name's start and its place, which takes a third of the time of comparing the names.
func (f form) sorted() form {
	if len(f) > usualFields {
		slices.SortFunc(f, compareFields)
		return slices.Compact(f)
	}
	var ranks [usualFields]uint64
	var given [usualFields]field
	for i := range copy(given[:], f) {
		var lead [8]byte
		copy(lead[:7], f[i].name)
		ranks[i] = binary.BigEndian.Uint64(lead[:]) | uint64(i)
	}
	slices.Sort(ranks[:len(f)])
	for i := range f {
		f[i] = given[byte(ranks[i])]
		for j := i; j > 0 && ranks[j-1]>>8 == ranks[i]>>8 && compareFields(f[j-1], f[j]) > 0; j-- {
			f[j-1], f[j] = f[j], f[j-1]
		}
	}
	return slices.Compact(f)
}

func compareFields(a, b field) int {
	if order := strings.Compare(a.name, b.name); order != 0 {
		return order
	}
	return strings.Compare(a.value, b.value)
}

// all returns the fields with this name. Few have its length, so a binary search would be slower.
func (f form) all(name string) form {
	for start := range f {
		if f[start].name == name {
			end := start + 1
			for end < len(f) && f[end].name == name {
				end++
			}
			return f[start:end]
		}
	}
	return nil
}

func (f form) has(name string) bool { return len(f.all(name)) > 0 }

// json gives the fields that are not empty as an object, with a list for a repeated name.
func (r *request) json() []byte {
	f, size := r.form, 0
	for _, field := range f {
		size += len(field.name) + len(field.value) + len(`"":"",`)
	}
	b := append(make([]byte, 0, size+1), '{')
	for i, field := range f {
		continues := i > 0 && f[i-1].name == field.name
		repeats := i+1 < len(f) && f[i+1].name == field.name
		if field.value == "" && !repeats {
			continue
		}
		if len(b) > 1 {
			b = append(b, ',')
		}
		if !continues {
			b = append(r.appendString(b, field.name), ':')
			if repeats {
				b = append(b, '[')
			}
		}
		b = r.appendString(b, field.value)
		if continues && !repeats {
			b = append(b, ']')
		}
	}
	return append(b, '}')
}

func (r *request) appendString(b []byte, text string) []byte {
	if r.isPlain {
		return append(append(append(b, '"'), text...), '"')
	}
	return event.AppendString(b, text)
}
