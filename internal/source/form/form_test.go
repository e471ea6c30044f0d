package form

import (
	"encoding/json"
	"maps"
	"net/url"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/ringonce/ringonce/internal/base/seeded"
)

func TestAFormIsReadAsNetURLReadsItAndSortedByNameAndValue(t *testing.T) {
	pieces := rapid.SampledFrom([]string{"&", "&", "&Called", "&CalledCity", "&CalledCo", "=", "=", "a", "B", "+", "%26", "%3d", "%00", "%22", `\`, "é"})
	seeded.Check(t, func(t *rapid.T) {
		text := strings.Join(rapid.SliceOfN(pieces, 0, 400).Draw(t, "pieces"), "")
		text += rapid.SampledFrom([]string{"", "", "", "%", "%4", "%4&a", "%zz=a"}).Draw(t, "end")
		values, err := url.ParseQuery(text)
		var r Form
		require.Equal(t, err == nil, r.Parse([]byte(text)))
		if err != nil {
			return
		}
		var want, got [][2]string
		for _, name := range slices.Sorted(maps.Keys(values)) {
			for _, value := range slices.Compact(slices.Sorted(slices.Values(values[name]))) {
				want = append(want, [2]string{name, value})
			}
		}
		for _, each := range r.fields {
			got = append(got, [2]string{r.name(each), r.value(each)})
		}
		require.Equal(t, want, got)
		require.True(t, json.Valid([]byte(r.JSON())), "%s", r.JSON())
	})
}
