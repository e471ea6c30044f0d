package form

import (
	"bytes"
	"encoding/hex"
	"maps"
	"math/bits"
	"slices"
)

// A sender writes each kind of callback with the same names in the same order. A form that has learnt
// such a layout need not search for the names, sort them or encode them again: it copies each value from
// the body straight to its place in the JSON. The result is the same as without the layout.

const (
	// maxLayouts and maxNameBytes bound what a form keeps of bodies that anyone may have sent.
	maxLayouts   = 16
	maxNameBytes = 48
	// learnEvery says that a form learns from one in so many bodies of unknown layout. Learning takes
	// longer than parsing, so a form that is used once, or whose bodies all differ, must seldom do it.
	learnEvery = 16
)

// layout is the names of a form's fields. They are all different, and need no escape in a form or in JSON.
type layout struct {
	// prefixes has each name with its equals sign, in the order of the body.
	prefixes []string
	// members are sorted by name.
	members []member
	// buckets has, for each [bucketOf] a name, a bit for each member with such a name. A decoder asks for
	// some twenty names of each body, which takes about twice as long with a map.
	buckets [nameBuckets]uint64
}

const nameBuckets = 128

func bucketOf(name string) int {
	if name == "" {
		return 0
	}
	return (len(name)*17 + int(name[0])*5 + int(name[len(name)-1])) % nameBuckets
}

// rankOf returns the index of a name among the members, or -1.
func (l *layout) rankOf(name string) int {
	for ranks := l.buckets[bucketOf(name)]; ranks != 0; ranks &= ranks - 1 {
		if rank := bits.TrailingZeros64(ranks); l.members[rank].name == name {
			return rank
		}
	}
	return -1
}

// member is one of a layout's fields, as a member of a JSON object.
type member struct {
	name string
	// opening is the JSON before the value: `,"name":"`.
	opening string
	// place is the field's index in the body.
	place int
}

// layoutOf returns a body's layout, or nil if the body can't have one.
func layoutOf(body []byte) *layout {
	l := new(layout)
	places := map[string]int{}
	for text := range bytes.SplitSeq(body, []byte("&")) {
		name, _, hasValue := bytes.Cut(text, []byte("="))
		_, isRepeated := places[string(name)]
		if !hasValue || isRepeated || len(name) > maxNameBytes || countLiterals(name) < len(name) || len(places) == usualFields {
			return nil
		}
		places[string(name)] = len(l.prefixes)
		l.prefixes = append(l.prefixes, string(name)+"=")
	}
	for rank, name := range slices.Sorted(maps.Keys(places)) {
		l.members = append(l.members, member{name: name, opening: `,"` + name + `":"`, place: places[name]})
		l.buckets[bucketOf(name)] |= 1 << rank
	}
	return l
}

// span says where a value is in a body.
type span struct{ start, end int }

// locate fills values with the spans of a body's values, and reports whether the body has this layout.
// The body must have as many fields as the layout.
func (l *layout) locate(body []byte, values *[usualFields]span) bool {
	at := 0
	for place, prefix := range l.prefixes {
		start := at + len(prefix)
		if start > len(body) || string(body[at:start]) != prefix {
			return false
		}
		end := indexFrom(body, start, '&')
		values[place] = span{start: start, end: end}
		at = end + 1
	}
	return true
}

// layouts are those that one form has learnt.
type layouts struct {
	// known has the newest layout first.
	known []*layout
	// unknownBodies counts the bodies that had none of them.
	unknownBodies int
}

// find returns the known layout of a body and fills in its values, or else returns nil.
func (ls *layouts) find(body []byte, values *[usualFields]span) *layout {
	fields := 1 + bytes.Count(body, []byte("&"))
	for _, l := range ls.known {
		if len(l.prefixes) == fields && l.locate(body, values) {
			return l
		}
	}
	return nil
}

// noteUnknown counts a body that has no known layout, and now and then learns from it.
func (ls *layouts) noteUnknown(body []byte) {
	ls.unknownBodies++
	if ls.unknownBodies%learnEvery != 0 {
		return
	}
	if l := layoutOf(body); l != nil {
		kept := ls.known[:min(len(ls.known), maxLayouts-1)]
		ls.known = slices.Insert(kept, 0, l)
	}
}

// parseByLayout reads a body if its layout is known, and all its values are plain text with valid
// escapes. Otherwise it reports false, and the form's content is undefined.
func (f *Form) parseByLayout(body []byte) bool {
	var values [usualFields]span
	f.layout = f.layouts.find(body, &values)
	if f.layout == nil {
		f.layouts.noteUnknown(body)
		return false
	}
	f.scratch = slices.Grow(f.scratch[:0], len(body)+len(f.layout.members)*len(`,"":""`))
	object := f.scratch
	fields := f.fields[:0]
	for _, m := range f.layout.members {
		value := values[m.place]
		if value.start == value.end {
			fields = append(fields, field{})
			continue
		}
		object = append(object, m.opening...)
		quote := uint32(len(object) - 1)
		var isPlain bool
		if object, isPlain = appendPlain(object, body[value.start:value.end]); !isPlain {
			return false
		}
		fields = append(fields, field{start: quote, equals: quote, end: uint32(len(object))})
		object = append(object, '"')
	}
	if len(object) == 0 {
		return false
	}
	object[0] = '{' // in place of the first member's comma
	f.text = string(append(object, '}'))
	f.fields = fields
	return true
}

// appendPlain appends a value without its escapes. It reports false if an escape is not valid, or if
// the value would need an escape in JSON.
func appendPlain(plain, escaped []byte) ([]byte, bool) {
	for {
		literals := countLiterals(escaped)
		plain = append(plain, escaped[:literals]...)
		escaped = escaped[literals:]
		switch {
		case len(escaped) == 0:
			return plain, true
		case escaped[0] == '+':
			plain = append(plain, ' ')
			escaped = escaped[1:]
		case escaped[0] == '%' && len(escaped) >= len("%20"):
			var decoded [1]byte
			if _, err := hex.Decode(decoded[:], escaped[1:3]); err != nil || !isPlain(decoded[0]) {
				return plain, false
			}
			plain = append(plain, decoded[0])
			escaped = escaped[3:]
		default:
			return plain, false
		}
	}
}

// isPlain reports whether a byte needs no escape in JSON.
func isPlain(c byte) bool { return ' ' <= c && c <= '~' && c != '"' && c != '\\' }

// isLiteral marks the bytes that stand for themselves both in a form and in JSON.
var isLiteral = func() (table [256]bool) {
	for c := range table {
		table[c] = isPlain(byte(c)) && c != '%' && c != '+'
	}
	return table
}()

// countLiterals returns how many bytes at the start of the text are in [isLiteral].
func countLiterals(text []byte) int {
	for i, c := range text {
		if !isLiteral[c] {
			return i
		}
	}
	return len(text)
}
