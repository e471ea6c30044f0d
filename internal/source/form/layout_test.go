package form

import (
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/ringonce/ringonce/internal/base/seeded"
)

// content is all that a caller can learn from a form.
type content struct {
	isWellFormed bool
	json         string
	fields       [][2]string
	lookups      []string
}

func contentOf(f *Form, isWellFormed bool, names []string) content {
	c := content{isWellFormed: isWellFormed, json: f.JSON()}
	for name, value := range f.All() {
		c.fields = append(c.fields, [2]string{name, value})
	}
	for _, name := range names {
		value, count := f.Get(name)
		c.lookups = append(c.lookups, fmt.Sprint(name, value, count, f.Has(name), f.Len()))
	}
	return c
}

// teach parses a body often enough for the form to learn its layout.
func teach(f *Form, body string) {
	for range learnEvery {
		f.Parse([]byte(body))
	}
}

func TestALayoutChangesNothingButTheSpeed(t *testing.T) {
	names := []string{"To", "ToZip", "Called", "CalledCity", "CallSid", "a", "B", "a.b", "a<b", "", "T%6f", "a+b", `"`, "é"}
	usualPieces := rapid.SampledFrom([]string{"a", "42", "=", "+", "%2B", "%3a", "%26", "%25", "<", "~", " "})
	oddPieces := rapid.SampledFrom([]string{"a", "&", "&To=", "%", "%4", "%zz", "%22", "%5C", "%0A", "%7F", "%C3%A9", `"`, `\`, "é", "\x00"})
	readByLayout := 0
	seeded.Check(t, func(t *rapid.T) {
		var reused Form
		var got, want []content
		for range 10 {
			sent := rapid.SliceOfN(rapid.SampledFrom(names), 1, 6).Draw(t, "names")
			teach(&reused, strings.Join(sent, "=x&")+"=x")
			for _, pieces := range []*rapid.Generator[string]{usualPieces, oddPieces, usualPieces} {
				var fields []string
				for _, name := range sent {
					fields = append(fields, name+"="+strings.Join(rapid.SliceOfN(pieces, 0, 3).Draw(t, "value"), ""))
				}
				body := strings.Join(fields, "&")
				cut := rapid.SampledFrom([]int{0, 0, 0, 1, 2}).Draw(t, "cut")
				body = body[:max(0, len(body)-cut)]

				var plain Form
				want = append(want, contentOf(&plain, plain.parseAny([]byte(body)), names))
				got = append(got, contentOf(&reused, reused.Parse([]byte(body)), names))
				if reused.layout != nil {
					readByLayout++
				}
			}
		}
		require.Equal(t, want, got) // at the end, to show that reuse leaves earlier results alone
	})
	assert.Greater(t, readByLayout, 300)
}

func TestEveryByteIsReadAlikeWithAndWithoutALayout(t *testing.T) {
	var reused, plain Form
	for c := range 256 {
		for _, value := range []string{string([]byte{byte(c)}), fmt.Sprintf("%%%02x", c)} {
			teach(&reused, "b=1&a=2")
			body := []byte("b=" + value + "&a=2")
			require.Equal(t, contentOf(&plain, plain.parseAny(body), nil), contentOf(&reused, reused.Parse(body), nil))
		}
	}
}

func TestAFormKeepsFewAndSmallLayouts(t *testing.T) {
	var f Form
	teach(&f, strings.Repeat("a", maxNameBytes+1)+"=1")
	var many []string
	for i := range usualFields + 1 {
		many = append(many, fmt.Sprintf("f%d=1", i))
	}
	teach(&f, strings.Join(many, "&"))
	assert.Empty(t, f.layouts.known)

	for i := range 2 * maxLayouts {
		body := fmt.Sprintf("f%d=1", i)
		teach(&f, body)
		require.True(t, f.parseByLayout([]byte(body)))
	}
	assert.Len(t, f.layouts.known, maxLayouts)
}

func TestABodyOfAKnownLayoutAndItsJSONTakeOneAllocation(t *testing.T) {
	var f Form
	teach(&f, "To=1&ToZip=2&From=3")
	body := []byte("To=%2B1212&ToZip=&From=client%3Aa+b")
	var object string
	allocations := testing.AllocsPerRun(10, func() {
		f.Parse(body)
		object = f.JSON()
	})
	assert.Equal(t, 1, int(allocations))
	assert.JSONEq(t, `{"From":"client:a b","To":"+1212"}`, object)
}
