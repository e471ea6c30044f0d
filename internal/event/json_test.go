package event

import (
	"bytes"
	"encoding/json"
	"testing"

	"github.com/stretchr/testify/require"
)

func TestIsPlainJudgesEveryByteAtEveryPosition(t *testing.T) {
	for c := range 256 {
		for at := range 17 {
			text := []byte(" !#[]~ !#[]~ !#[]")
			text[at] = byte(c)
			require.Equal(t, c >= ' ' && c <= '~' && c != '"' && c != '\\', IsPlain(string(text)), "%q", text)
		}
	}
}

// Keys depend on the canonical form, which is defined as what encoding/json writes after decoding.
func FuzzCanonicalJSON(f *testing.F) {
	for _, seed := range []string{
		``, `{`, `{}`, ` { "b" : [1.50, -0, 1e9, true, null, [], {}], "a":{"z":"\u0041","y":"<\/>&\u2028"} } `,
		`{"a":1,"\u0061":2,"a":3,"":4}`, `{"é":"\ud800","e":"\ud83d\udcde\"","\\":"` + "\xff\x7f" + `"}`, `[{"b":1,"a":[{"d":1,"c":2}]}]`,
	} {
		f.Add([]byte(seed))
	}
	f.Fuzz(func(t *testing.T, document []byte) {
		want := document
		if json.Valid(document) {
			var tree any
			decoder := json.NewDecoder(bytes.NewReader(document))
			decoder.UseNumber()
			require.NoError(t, decoder.Decode(&tree))
			var err error
			want, err = json.Marshal(tree)
			require.NoError(t, err)
		}
		require.Equal(t, string(want), canonicalJSON(string(document)))
	})
}
