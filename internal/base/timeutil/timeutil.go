// Package timeutil parses and formats durations and times as users write them, compares
// deadlines, and sleeps. A duration has Go's syntax, with days as a further unit.
package timeutil

import (
	"cmp"
	"context"
	"fmt"
	"math"
	"regexp"
	"strconv"
	"strings"
	"time"
)

const day = 24 * time.Hour

// daysSyntax splits a duration such as 1d12h into its number of days and the rest.
var daysSyntax = regexp.MustCompile(`^(\d+(?:\.\d+)?)d(.*)$`)

// Parse reads a duration that is not negative, such as 35d, 1d12h or 500ms.
func Parse(text string) (time.Duration, error) {
	rest := strings.ReplaceAll(text, " ", "")
	var days float64
	if match := daysSyntax.FindStringSubmatch(rest); match != nil {
		days, _ = strconv.ParseFloat(match[1], 64) // the pattern admits only numbers
		rest = cmp.Or(match[2], "0")
	}
	duration, err := time.ParseDuration(rest)
	isTooLong := days*float64(day)+float64(duration) >= math.MaxInt64/2
	if err != nil || duration < 0 || isTooLong {
		return 0, fmt.Errorf("%q is not a duration; write it with a unit, like 500ms, 30s, 15m, 24h or 35d", text)
	}
	return time.Duration(days*float64(day)) + duration, nil
}

// ParseMoment reads an RFC 3339 time, which may have a space for its T, or a duration that counts
// back from now.
func ParseMoment(text string, now time.Time) (time.Time, error) {
	if ago, err := Parse(text); err == nil {
		return now.Add(-ago), nil
	}
	normalized := strings.ToUpper(strings.Replace(text, " ", "T", 1))
	moment, err := time.Parse(time.RFC3339, normalized)
	if err != nil {
		return moment, fmt.Errorf("%q is neither a time with its zone, like 2026-03-02T10:00:00Z, "+
			"nor how long ago, like 2h or 7d", text)
	}
	return moment, nil
}

// ParsePeriod reads the two ends of a period with [ParseMoment]. An empty text leaves its end open,
// and so does "start" for the first. An open end is returned as the zero time. The period must not
// begin in the future, and must end after it begins.
func ParsePeriod(first, last string, now time.Time) (since, until time.Time, err error) {
	first = strings.TrimSpace(first)
	if first != "" && !strings.EqualFold(first, "start") {
		if since, err = ParseMoment(first, now); err != nil {
			return since, until, err
		}
	}
	last = strings.TrimSpace(last)
	if last != "" {
		if until, err = ParseMoment(last, now); err != nil {
			return since, until, err
		}
	}
	if since.After(now) {
		return since, until, fmt.Errorf("%q is in the future; check its zone", first)
	}
	if !until.IsZero() && !until.After(since) {
		return since, until, fmt.Errorf("%q is not after %q, so nothing lies between", last, first)
	}
	return since, until, nil
}

// Format writes a duration as a whole number of days, hours or minutes if it is one, and otherwise
// as [time.Duration.String] does.
func Format(d time.Duration) string {
	units := []struct {
		size time.Duration
		name string
	}{{size: day, name: "d"}, {size: time.Hour, name: "h"}, {size: time.Minute, name: "m"}}
	for _, unit := range units {
		if d != 0 && d%unit.size == 0 {
			return strconv.FormatInt(int64(d/unit.size), 10) + unit.name
		}
	}
	return d.String()
}

// Earliest returns the first of some deadlines. The zero time means never, so it is the result only
// if there is no other.
func Earliest(times ...time.Time) time.Time {
	var first time.Time
	for _, t := range times {
		if !t.IsZero() && (first.IsZero() || t.Before(first)) {
			first = t
		}
	}
	return first
}

// Sleep waits for the duration, and reports false if ctx ended first.
func Sleep(ctx context.Context, d time.Duration) bool {
	select {
	case <-ctx.Done():
		return false
	case <-time.After(d):
		return true
	}
}
