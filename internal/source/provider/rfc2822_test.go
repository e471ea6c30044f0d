package provider

import (
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/ringonce/ringonce/internal/base/seeded"
)

func TestAUsualTimeIsReadAsPackageTimeReadsIt(t *testing.T) {
	seeded.Check(t, func(t *rapid.T) {
		want := time.Unix(rapid.Int64Range(0, largestUnixSecond).Draw(t, "seconds"), 0).UTC()
		text := want.Format(rapid.SampledFrom([]string{rfc2822Layout, time.RFC1123Z}).Draw(t, "layout"))
		got, ok := parseUsualRFC2822(text)
		require.True(t, ok)
		require.Equal(t, want, got)

		// A text with one byte changed or left out may be refused, but must not be misread.
		for at := range len(text) {
			for _, other := range []string{"", "0", "2", "3", "6", "9", " ", ":", "/", "-", "a"} {
				changed := text[:at] + other + text[at+1:]
				if got, ok := parseUsualRFC2822(changed); ok {
					want, err := time.Parse(rfc2822Layout, changed)
					require.NoError(t, err)
					require.Equal(t, want.UTC(), got)
				}
			}
		}
	})
}

func TestADayThatItsMonthLacksIsNoTime(t *testing.T) {
	for _, day := range []string{"Sun, 29 Feb 2026", "Fri, 31 Apr 2026", "Sun, 0 Mar 2026"} {
		_, err := ParseTime("Timestamp", day+" 10:06:10 +0000")
		require.ErrorContains(t, err, "Timestamp is not a time", day)
	}
}
