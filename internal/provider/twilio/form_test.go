package twilio

import (
	"encoding/json"
	"maps"
	"net/url"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/ringonce/ringonce/internal/seeded"
)

func TestAFormIsReadAsNetURLReadsItAndSortedAsTwilioSignsIt(t *testing.T) {
	pieces := rapid.SampledFrom([]string{"&", "&", "&Called", "&CalledCity", "&CalledCo", "=", "=", "a", "B", "+", "%26", "%3d", "%00", "%22", `\`, "é"})
	seeded.Check(t, func(t *rapid.T) {
		text := strings.Join(rapid.SliceOfN(pieces, 0, 400).Draw(t, "pieces"), "") + rapid.SampledFrom([]string{"", "", "", "%", "%4", "%4&a", "%zz=a"}).Draw(t, "end")
		values, err := url.ParseQuery(text)
		var r request
		if require.Equal(t, err == nil, r.readForm(text)); err != nil {
			return
		}
		var want form
		for _, name := range slices.Sorted(maps.Keys(values)) {
			for _, value := range slices.Compact(slices.Sorted(slices.Values(values[name]))) {
				want = append(want, field{name, value})
			}
		}
		require.True(t, slices.Equal(want, r.form), "%q, not %q", r.form, want)
		require.True(t, json.Valid(r.json()), "%s", r.json())
	})
}
