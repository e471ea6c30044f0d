package provider

import (
	"slices"
	"strings"
	"time"
)

// rfc2822Layout takes a day of one digit or of two, because Twilio writes both.
const rfc2822Layout = "Mon, 2 Jan 2006 15:04:05 -0700"

var (
	weekdayNames = []string{"Mon", "Tue", "Wed", "Thu", "Fri", "Sat", "Sun"}
	monthNames   = []string{"Jan", "Feb", "Mar", "Apr", "May", "Jun", "Jul", "Aug", "Sep", "Oct", "Nov", "Dec"}
)

// parseUsualRFC2822 reads a time in UTC that is written exactly like "Mon, 02 Mar 2026 10:06:10 +0000",
// with or without the day's leading zero. It reports false for any other text. Nearly all of Twilio's
// callbacks have such a time, and [time.Parse] takes several times as long.
func parseUsualRFC2822(text string) (time.Time, bool) {
	const afterDay = len(" Mar 2026 10:06:10")
	text, isUTC := strings.CutSuffix(text, " +0000")
	dayEnd := len(text) - afterDay
	if !isUTC || (dayEnd != len("Mon, 2") && dayEnd != len("Mon, 02")) {
		return time.Time{}, false
	}
	rest := text[dayEnd:]
	hasSeparators := text[3:5] == ", " && rest[0] == ' ' && rest[4] == ' ' && rest[9] == ' ' && rest[12] == ':' && rest[15] == ':'
	if !hasSeparators || !slices.Contains(weekdayNames, text[:3]) {
		return time.Time{}, false
	}
	day := numberUpTo(31, text[5:dayEnd])
	month := slices.Index(monthNames, rest[1:4])
	year := numberUpTo(9999, rest[5:9])
	hour := numberUpTo(23, rest[10:12])
	minute := numberUpTo(59, rest[13:15])
	second := numberUpTo(59, rest[16:18])
	if min(day, month, year, hour, minute, second) < 0 {
		return time.Time{}, false
	}
	parsed := time.Date(year, time.January+time.Month(month), day, hour, minute, second, 0, time.UTC)
	return parsed, parsed.Day() == day // Date takes 31 April for 1 May
}

// numberUpTo reads a few decimal digits. It returns -1 for any other text, and for a number above the limit.
func numberUpTo(limit int, digits string) int {
	number := 0
	for _, c := range []byte(digits) {
		if c < '0' || c > '9' {
			return -1
		}
		number = 10*number + int(c-'0')
	}
	if number > limit {
		return -1
	}
	return number
}
