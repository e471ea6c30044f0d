package provider

import (
	"fmt"
	"math"
	"net/mail"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"
	"unicode"
	"unicode/utf8"

	"github.com/ringonce/ringonce/internal/event"
)

// maxIDBytes bounds ids, which become Kafka keys and are logged.
const maxIDBytes = 256

// CheckID refuses an id that is missing, too long or not plain text. Here and in the functions
// below, field is the name by which an error refers to the value.
func CheckID(field, id string) error {
	switch {
	case id == "":
		return fmt.Errorf("%s is missing", field)
	case len(id) > maxIDBytes:
		return fmt.Errorf("%s is longer than %d bytes", field, maxIDBytes)
	case !event.IsPlain(id) && (!utf8.ValidString(id) || strings.ContainsFunc(id, unicode.IsControl)):
		return fmt.Errorf("%s has control characters or is not UTF-8", field)
	}
	return nil
}

const (
	// smallestUnixMilli is the number from which a Unix time is read as milliseconds. As seconds
	// it would be in the year 5138, and as milliseconds it is in 1973.
	smallestUnixMilli = 1e11
	// largestUnixSecond is the end of the year 9999, since RFC 3339 has four digits for the year.
	largestUnixSecond = 253402300799
)

// ParseTime reads a time to the microsecond. It takes RFC 3339, RFC 2822, Unix seconds or milliseconds,
// or a date and time with a zone whose name is not ambiguous. Empty text gives the zero time. So does
// the first day of 1970 or anything before it, which is how senders write "not set".
func ParseTime(field, text string) (time.Time, error) {
	if text == "" {
		return time.Time{}, nil
	}
	parsed, ok := parseTime(text)
	if !ok || parsed.Unix() > largestUnixSecond {
		return time.Time{}, fmt.Errorf(
			"%s is not a time; write it like 2026-03-02T10:06:10Z, with its zone, or as Unix seconds or milliseconds", field)
	}
	if parsed.Unix() < 24*60*60 {
		return time.Time{}, nil
	}
	return parsed.UTC().Truncate(time.Microsecond), nil
}

func parseTime(text string) (time.Time, bool) {
	if parsed, ok := parseUsualRFC2822(text); ok {
		return parsed, true
	}
	if parsed, err := time.Parse(rfc2822Layout, text); err == nil {
		return parsed, true
	}
	iso := strings.Replace(strings.ToUpper(text), " ", "T", 1)
	for _, layout := range []string{time.RFC3339, "2006-01-02T15:04:05Z0700"} {
		if parsed, err := time.Parse(layout, iso); err == nil {
			return parsed, true
		}
	}
	if seconds, ok := parseNumber(text); ok {
		if seconds >= smallestUnixMilli {
			seconds /= 1000
		}
		seconds = min(seconds, largestUnixSecond+1) // too late for ParseTime, but no overflow
		return time.UnixMicro(int64(math.Round(seconds * 1e6))), true
	}
	if strings.HasSuffix(text, " GMT") || strings.HasSuffix(text, " UTC") {
		if parsed, err := mail.ParseDate(text); err == nil {
			return parsed, true
		}
	}
	parsed, err := TimeFormat{}.parseWritten(text)
	return parsed, err == nil
}

// maxNumber is the bound below which a float64 holds every whole number exactly.
const maxNumber = 1 << 53

// parseNumber reads a decimal number that is not negative.
func parseNumber(text string) (float64, bool) {
	if text == "" || text[0] < '0' || text[0] > '9' || strings.ContainsAny(text, "xX_") {
		return 0, false
	}
	value, err := strconv.ParseFloat(text, 64)
	return value, err == nil && value < maxNumber
}

// ParseSeconds reads a duration and gives it in its shortest form, so that 42,
// "42" and 42.0 mean the same. Empty text stays empty.
func ParseSeconds(field, text string) (string, error) {
	if text == "" {
		return "", nil
	}
	seconds, ok := parseNumber(text)
	if !ok {
		return "", fmt.Errorf("%s is not a number of seconds, zero or more", field)
	}
	return strconv.FormatFloat(seconds, 'f', -1, 64), nil
}

// ParseSequence reads a sequence number. Empty text gives [event.NoSequence].
func ParseSequence(field, text string) (int64, error) {
	if text == "" {
		return event.NoSequence, nil
	}
	if whole, err := strconv.ParseUint(text, 10, 32); err == nil {
		return int64(whole), nil
	}
	sequence, ok := parseNumber(text)
	if !ok || sequence != math.Trunc(sequence) {
		return 0, fmt.Errorf("%s is not a whole number, zero or more", field)
	}
	return int64(sequence), nil
}

// SecondsBetween returns a duration rounded to whole seconds, or "" if either time is missing.
func SecondsBetween(endField string, start, end time.Time) (string, error) {
	if start.IsZero() || end.IsZero() {
		return "", nil
	}
	seconds := end.Sub(start).Round(time.Second) / time.Second
	if seconds < 0 {
		return "", fmt.Errorf("%s is before the call's start", endField)
	}
	return strconv.FormatInt(int64(seconds), 10), nil
}

// ParseOutcome reads one of [event.Outcomes], in any letter case and with - or _. Empty text stays empty.
func ParseOutcome(field, text string) (string, error) {
	outcome := strings.ReplaceAll(strings.ToLower(text), "-", "_")
	if outcome == "cancelled" {
		outcome = "canceled"
	}
	if outcome != "" && !slices.Contains(event.Outcomes(), outcome) {
		return "", fmt.Errorf("%s must be one of %s", field, strings.Join(event.Outcomes(), ", "))
	}
	return outcome, nil
}

// Direction turns the usual words for a call's direction into inbound and outbound. It leaves any
// other word as it is.
func Direction(theirs string) string {
	switch word := strings.ToLower(theirs); {
	case word == "incoming" || strings.HasPrefix(word, "inbound"):
		return "inbound"
	case word == "outgoing" || strings.HasPrefix(word, "outbound"):
		return "outbound"
	default:
		return theirs
	}
}

// LookUp finds a sender's word in a table, in any letter case. The result does not depend on the
// map's order, because the configuration refuses keys that differ only in letter case.
func LookUp(table map[string]string, word string) (string, bool) {
	for theirs, ours := range table {
		if strings.EqualFold(theirs, word) {
			return ours, true
		}
	}
	return "", false
}

// Unknown returns the [event.Event.Unknown] for a word that a provider's table lacks. The word is
// logged and becomes a metric's label, so anything that does not look like a code is left out.
func Unknown(field, word string) *event.UnknownValue {
	if !codeSyntax.MatchString(word) {
		word = "(not a code)"
	}
	return &event.UnknownValue{Field: field, Value: strings.Clone(word)}
}

var codeSyntax = regexp.MustCompile(`^(\d{1,5}|[A-Za-z][\w .:/()-]{0,119})$`)

// SetInput makes an event the report of what a caller has keyed or said. It leaves the event as it is
// if the caller has done neither.
func SetInput(e *event.Event, digits, speech string) {
	if digits+speech == "" {
		return
	}
	e.Type = event.DTMF
	e.Data.Values[event.FieldDigits] = digits
	e.Data.Values[event.FieldSpeech] = speech
}
