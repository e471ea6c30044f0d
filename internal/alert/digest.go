package alert

import (
	"cmp"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/tidwall/gjson"

	"github.com/ringonce/ringonce/internal/event"
	"github.com/ringonce/ringonce/internal/source"
)

// A message is followed by a quiet time, which doubles for as long as letters keep coming.
const (
	firstQuiet   = 5 * time.Second
	longestQuiet = 5 * time.Minute
	// newCauseQuiet is all that a cause waits that is new to the flood.
	newCauseQuiet = time.Second
	longestRetry  = time.Minute
	namedLetters  = 10
	namedCauses   = 20
)

type cause struct {
	Reason      event.Reason `json:"reason"`
	Destination string       `json:"destination,omitempty"`
	Source      string       `json:"source,omitempty"`
}

type causeCount struct {
	cause
	Count int `json:"count"`
}

type letter struct {
	ID    string `json:"id"`
	Round int64  `json:"round"`
	cause
}

// digest gathers the letters that have not been told yet, and says when to tell them.
type digest struct {
	counts  map[cause]int
	letters []letter

	told     map[cause]bool // in this flood
	lastSent time.Time
	quiet    time.Duration
	// notBefore is set by a failure.
	notBefore time.Time
	retry     time.Duration
}

func newDigest() *digest { return &digest{counts: map[cause]int{}, told: map[cause]bool{}} }

// plainName is all that ids and the configuration's names can be. It has nothing that a chat tool acts on.
var plainName = regexp.MustCompile(`^[\w.-]{0,100}$`)

// add skips a record that ringonce did not write.
func (d *digest) add(value []byte, now time.Time) {
	field := func(name string) string { return strings.Clone(gjson.GetBytes(value, name).Str) }
	l := letter{field("id"), gjson.GetBytes(value, "round").Int(), cause{event.Reason(field("reason")), field("destination"), field("source")}}
	if l.Source == source.Drill || !slices.Contains(event.Reasons(), l.Reason) || slices.ContainsFunc([]string{l.ID, l.Destination, l.Source}, func(name string) bool { return !plainName.MatchString(name) }) {
		return
	}
	if len(d.counts) == 0 && now.Sub(d.lastSent) > 2*d.quiet {
		d.quiet = 0 // the flood is over
		clear(d.told)
	}
	if d.counts[l.cause]++; len(d.letters) < namedLetters {
		d.letters = append(d.letters, l)
	}
}

// due reports false if there is nothing to tell.
func (d *digest) due() (time.Time, bool) {
	quiet := d.quiet
	for c := range d.counts {
		if !d.told[c] {
			quiet = min(quiet, newCauseQuiet)
		}
	}
	if due := d.lastSent.Add(quiet); due.After(d.notBefore) {
		return due, len(d.counts) > 0
	}
	return d.notBefore, len(d.counts) > 0
}

func (d *digest) sent(now time.Time) {
	for c := range d.counts {
		d.told[c] = true
	}
	clear(d.counts)
	d.letters, d.lastSent, d.retry = nil, now, 0
	d.quiet = min(max(2*d.quiet, firstQuiet), longestQuiet)
}

func (d *digest) failed(now time.Time, retryAfter time.Duration) {
	d.retry = min(max(2*d.retry, time.Second), longestRetry)
	d.notBefore = now.Add(max(d.retry, min(retryAfter, longestQuiet)))
}

func (d *digest) message() *message {
	m := &message{Alert: "dead_letters", Letters: d.letters}
	causes := slices.SortedFunc(maps.Keys(d.counts), func(a, b cause) int {
		return cmp.Or(cmp.Compare(d.counts[b], d.counts[a]), cmp.Compare(a.String(), b.String()))
	})
	var lines []string
	for i, c := range causes {
		if m.Count += d.counts[c]; i < namedCauses {
			m.Causes, lines = append(m.Causes, causeCount{c, d.counts[c]}), append(lines, fmt.Sprintf("%d %s", d.counts[c], c))
		}
	}
	if m.Count > 1 {
		m.Text = fmt.Sprintf("%d dead letters: %s. See `ringonce dead list`.", m.Count, strings.Join(lines, ", "))
	} else if l := d.letters[0]; l.Round > 1 {
		m.Text = fmt.Sprintf("a redrive has failed: %s. See `ringonce dead show %s`.", l.cause, l.ID)
	} else {
		m.Text = fmt.Sprintf("a dead letter: %s. See `ringonce dead show %s`.", l.cause, l.ID)
	}
	return m
}

func (c cause) String() string {
	return (&event.Cause{Reason: c.Reason, Destination: c.Destination, Source: c.Source}).Origin()
}
