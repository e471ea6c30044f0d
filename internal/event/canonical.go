package event

import (
	"bytes"
	"cmp"
	"encoding/json"
	"slices"
	"strings"
)

// canonicalJSON rewrites a document so that equal documents have equal text: there is no white
// space, members are sorted, the last member with a repeated name counts, and each string has one
// spelling. Numbers stay as they were written. Invalid JSON is returned unchanged.
//
// Keys depend on this form, so it must never change. It is what encoding/json would write after
// decoding the document, but decoding into a tree would take up to forty times the document's size.
func canonicalJSON(document string) string {
	var compact bytes.Buffer
	if json.Compact(&compact, []byte(document)) != nil {
		return document
	}
	if compact.Len() < len(document) {
		document = compact.String()
	}
	c := canonicalizer{rest: document, out: compact.Bytes()[:0]}
	c.value()
	return string(c.out)
}

// canonicalizer copies compact, valid JSON from rest to out, token by token.
type canonicalizer struct {
	rest string
	out  []byte
	// scratch holds a copy of an object's members while they are written again in order.
	scratch []byte
}

// member is one member of an object. start and end locate it in the output, counted from the byte
// after the object's opening brace.
type member struct {
	name       string
	start, end uint32
}

// next consumes one token.
func (c *canonicalizer) next() string {
	token := NextToken(c.rest)
	c.rest = c.rest[len(token):]
	return token
}

// value copies one value, with everything that is nested in it.
func (c *canonicalizer) value() {
	switch token := c.next(); token[0] {
	case '{':
		c.object()
	case '[':
		c.out = append(c.out, '[')
		for c.rest[0] != ']' {
			c.value() // a comma between two items is copied like a number
		}
		c.out = append(c.out, c.next()...)
	case '"':
		c.text(token)
	default:
		c.out = append(c.out, token...)
	}
}

// text writes a string token as encoding/json would spell it, and returns the decoded string.
func (c *canonicalizer) text(token string) string {
	text := token[1 : len(token)-1]
	if IsPlain(text) && !strings.ContainsAny(text, "<>&") {
		c.out = append(c.out, token...)
		return text
	}
	var decoded string
	_ = json.Unmarshal([]byte(token), &decoded) // it is a valid string
	encoded, _ := json.Marshal(decoded)
	c.out = append(c.out, encoded...)
	return decoded
}

// object copies the rest of an object whose opening brace has been consumed.
func (c *canonicalizer) object() {
	c.out = append(c.out, '{')
	start := len(c.out)
	var members []member
	isSorted := true
	for token := c.next(); token != "}"; token = c.next() {
		if token == "," {
			c.out = append(c.out, ',')
			continue
		}
		m := member{start: uint32(len(c.out) - start)}
		m.name = c.text(token)
		c.out = append(c.out, c.next()...) // the colon
		c.value()
		m.end = uint32(len(c.out) - start)
		isSorted = isSorted && (len(members) == 0 || members[len(members)-1].name < m.name)
		if len(members) == cap(members) {
			// Doubling leaves less garbage than append, which grows a long slice by only a quarter.
			members = slices.Grow(members, len(members)+1)
		}
		members = append(members, m)
	}
	if !isSorted {
		c.sort(start, members)
	}
	c.out = append(c.out, '}')
}

// sort writes the members that follow start again, in the order of their names.
func (c *canonicalizer) sort(start int, members []member) {
	// Of the members with one name, the last in the document sorts first, and only that one is kept.
	slices.SortFunc(members, func(a, b member) int {
		return cmp.Or(strings.Compare(a.name, b.name), cmp.Compare(b.start, a.start))
	})
	members = slices.CompactFunc(members, func(a, b member) bool { return a.name == b.name })
	c.scratch = append(c.scratch[:0], c.out[start:]...)
	c.out = c.out[:start]
	for i, m := range members {
		if i > 0 {
			c.out = append(c.out, ',')
		}
		c.out = append(c.out, c.scratch[m.start:m.end]...)
	}
}
