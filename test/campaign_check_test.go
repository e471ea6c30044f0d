package test

import (
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// sentCall is a sender's own record of a call whose requests have all been acknowledged.
type sentCall struct {
	// effects are those that the call must give, in order and in the short form of effect.String. The
	// last is the call's end.
	effects []string
	// seconds is the call's duration.
	seconds int
	// hasConflict says that the end was then sent again, with another duration.
	hasConflict bool
}

// entry is an effect, a charge or a dead letter. Its text is the effect's short form, or the dead letter's
// reason.
type entry struct {
	callSID, id, text string
	sequence          int
}

func entryOf(e effect) entry {
	sequence, _ := strconv.Atoi(e.Sequence) // A failure leaves 0, which the checker refuses.
	return entry{callSID: e.Subject, id: e.ID, text: e.String(), sequence: sequence}
}

// observed is what came out of ringonce. Each list is in the order in which its entries came.
type observed struct {
	outbox, deadLetters, crm, billing []entry
	// highestPartition is the highest partition of the outbox that has an effect.
	highestPartition int32
}

func perCall(entries []entry) map[string][]entry {
	calls := map[string][]entry{}
	for _, e := range entries {
		calls[e.callSID] = append(calls[e.callSID], e)
	}
	return calls
}

func textsOf(entries []entry) (texts []string) {
	for _, e := range entries {
		texts = append(texts, e.text)
	}
	return texts
}

func countsFromOne(effects []entry) bool {
	for i, e := range effects {
		if e.sequence != i+1 {
			return false
		}
	}
	return true
}

// check compares what came out with what was sent, and returns the differences. The outbox and the CRM
// must have every effect once and in order. The billing service must have one charge for each call, and
// each conflict must have one dead letter.
func check(sent map[string]*sentCall, seen observed) (problems []string) {
	complain := func(format string, args ...any) { problems = append(problems, fmt.Sprintf(format, args...)) }
	ids := map[string]bool{}
	for _, e := range seen.outbox {
		if ids[e.id] {
			complain("%s: the outbox has %s twice", e.callSID, e.id)
		}
		ids[e.id] = true
	}
	outbox := perCall(seen.outbox)
	deadLetters := perCall(seen.deadLetters)
	crm := perCall(seen.crm)
	billing := perCall(seen.billing)
	for _, calls := range []map[string][]entry{outbox, deadLetters, crm, billing} {
		for callSID := range calls {
			if sent[callSID] == nil {
				complain("%s was never sent", callSID)
			}
		}
	}
	for _, callSID := range slices.Sorted(maps.Keys(sent)) {
		want, effects := sent[callSID], outbox[callSID]
		var conflicts []string
		if want.hasConflict {
			conflicts = []string{"key_conflict"}
		}
		switch {
		case !slices.Equal(textsOf(effects), want.effects):
			complain("%s: the outbox has %q, and must have %q", callSID, textsOf(effects), want.effects)
		case !countsFromOne(effects):
			complain("%s: the sequence does not count from 1: %v", callSID, effects)
		case !slices.Equal(crm[callSID], effects):
			complain("%s: the CRM has %v, and must have %v", callSID, crm[callSID], effects)
		case !slices.Equal(billing[callSID], effects[len(effects)-1:]):
			complain("%s: billing has %v, and must have its end once", callSID, billing[callSID])
		case !slices.Equal(textsOf(deadLetters[callSID]), conflicts):
			complain("%s: its dead letters are %q, and must be %q", callSID, textsOf(deadLetters[callSID]), conflicts)
		}
	}
	return problems
}

func TestTheCampaignsCheckerSeesEachKindOfFault(t *testing.T) {
	t.Parallel()
	sent := map[string]*sentCall{"CA1": {effects: []string{"call.answered", "call.ended"}, hasConflict: true}}
	answered, ended, conflict := entry{"CA1", "a", "call.answered", 1}, entry{"CA1", "e", "call.ended", 2}, entry{callSID: "CA1", text: "key_conflict"}
	right := observed{outbox: []entry{answered, ended}, deadLetters: []entry{conflict}, crm: []entry{answered, ended}, billing: []entry{ended}}
	require.Empty(t, check(sent, right))

	for _, c := range []struct {
		plant func(*observed)
		want  string
	}{
		{func(o *observed) { o.outbox = []entry{answered} }, "the outbox has"},
		{func(o *observed) { o.outbox = []entry{ended, answered} }, "the outbox has"},
		{func(o *observed) { o.outbox = []entry{answered, ended, ended} }, "has e twice"},
		{func(o *observed) { o.outbox = []entry{answered, {"CA1", "e", "call.ended", 3}} }, "does not count from 1"},
		{func(o *observed) { o.crm = []entry{ended, answered} }, "the CRM has"},
		{func(o *observed) { o.crm = []entry{answered, {"CA1", "other", "call.ended", 2}} }, "the CRM has"},
		{func(o *observed) { o.billing = nil }, "billing has"},
		{func(o *observed) { o.billing = []entry{ended, ended} }, "billing has"},
		{func(o *observed) { o.billing = []entry{ended, {callSID: "CA2"}} }, "CA2 was never sent"},
		{func(o *observed) { o.deadLetters = nil }, "its dead letters are"},
		{func(o *observed) { o.deadLetters = []entry{conflict, conflict} }, "its dead letters are"},
	} {
		wrong := right
		c.plant(&wrong)
		assert.Contains(t, strings.Join(check(sent, wrong), "\n"), c.want)
	}
}

// checkBookings compares the tool's bookings with what the agents were told for each key, and returns the
// differences. Every answer for a key must be the same success, and the tool must have booked once.
func checkBookings(told map[string][]toldAnswer, bookings []entry) (problems []string) {
	booked := perCall(bookings)
	for _, key := range slices.Sorted(maps.Keys(told)) {
		answers := slices.Compact(slices.Clone(told[key]))
		switch {
		case len(answers) != 1 || answers[0].state != "succeeded":
			problems = append(problems, fmt.Sprintf("%s: its agent was told %v, and must be told of one success", key, answers))
		case len(booked[key]) != 1:
			problems = append(problems, fmt.Sprintf("%s was booked %d times", key, len(booked[key])))
		}
	}
	if len(booked) > len(told) {
		problems = append(problems, "there are bookings that no agent asked for")
	}
	return problems
}

func TestTheCampaignsCheckerSeesEachKindOfFaultInBookings(t *testing.T) {
	t.Parallel()
	success, booking := toldAnswer{"op1", "succeeded"}, entry{callSID: "k"}
	require.Empty(t, checkBookings(map[string][]toldAnswer{"k": {success, success}}, []entry{booking}))

	for want, c := range map[string]struct {
		told     []toldAnswer
		bookings []entry
	}{
		"was booked 2 times": {[]toldAnswer{success}, []entry{booking, booking}},
		"was booked 0 times": {[]toldAnswer{success}, nil},
		"op2 succeeded":      {[]toldAnswer{success, {"op2", "succeeded"}}, []entry{booking}},
		"op1 failed":         {[]toldAnswer{{"op1", "failed"}}, []entry{booking}},
		"no agent asked for": {[]toldAnswer{success}, []entry{booking, {callSID: "other"}}},
	} {
		assert.Contains(t, strings.Join(checkBookings(map[string][]toldAnswer{"k": c.told}, c.bookings), "\n"), want)
	}
}

// observedRows is what PostgreSQL has: the balance of each customer, and for each call its duration in
// ringonce_calls and the number of its rows in ringonce_effects.
type observedRows struct{ balances, durations, effects map[string]int }

// checkPostgres compares the database with what was sent, and returns the differences. Every balance
// must be exact, and so must their sum.
func checkPostgres(sent map[string]*sentCall, seen observedRows) (problems []string) {
	want := observedRows{balances: map[string]int{}, durations: map[string]int{}, effects: map[string]int{}}
	for callSID, call := range sent {
		customer, _, _ := strings.Cut(callSID, "-")
		want.balances[customer] += call.seconds
		want.durations[callSID] = call.seconds
		want.effects[callSID] = len(call.effects)
	}
	compare := func(what string, want, got map[string]int) {
		either := maps.Clone(want)
		maps.Copy(either, got)
		for _, name := range slices.Sorted(maps.Keys(either)) {
			if got[name] != want[name] {
				problems = append(problems, fmt.Sprintf("%s: the %s in PostgreSQL is %d, and must be %d", name, what, got[name], want[name]))
			}
		}
	}
	compare("balance", want.balances, seen.balances)
	compare("duration", want.durations, seen.durations)
	compare("number of effects", want.effects, seen.effects)
	return problems
}

func TestTheCampaignsCheckerSeesEachKindOfFaultInPostgres(t *testing.T) {
	t.Parallel()
	ended := []string{"call.ended"}
	sent := map[string]*sentCall{"CA1-1": {effects: ended, seconds: 10}, "CA1-2": {effects: ended, seconds: 5}}
	right := func() observedRows {
		return observedRows{
			balances:  map[string]int{"CA1": 15},
			durations: map[string]int{"CA1-1": 10, "CA1-2": 5},
			effects:   map[string]int{"CA1-1": 1, "CA1-2": 1},
		}
	}
	require.Empty(t, checkPostgres(sent, right()))

	for want, plant := range map[string]func(observedRows){
		"CA1: the balance in PostgreSQL is 20, and must be 15":           func(o observedRows) { o.balances["CA1"] = 20 },
		"CA1: the balance in PostgreSQL is 0, and must be 15":            func(o observedRows) { clear(o.balances) },
		"CA2: the balance in PostgreSQL is 5, and must be 0":             func(o observedRows) { o.balances["CA2"] = 5 },
		"CA1-2: the duration in PostgreSQL is 0, and must be 5":          func(o observedRows) { delete(o.durations, "CA1-2") },
		"CA1-1: the number of effects in PostgreSQL is 2, and must be 1": func(o observedRows) { o.effects["CA1-1"] = 2 },
	} {
		wrong := right()
		plant(wrong)
		assert.Equal(t, []string{want}, checkPostgres(sent, wrong))
	}
}

// observedUsage is the total of `ringonce usage`, and the sum of each call's line items.
type observedUsage struct {
	total usageFigures
	lines map[string]usageFigures
}

// checkUsage compares the ledger with what was sent, and returns the differences.
func checkUsage(sent map[string]*sentCall, seen observedUsage) (problems []string) {
	var total usageFigures
	for _, callSID := range slices.Sorted(maps.Keys(sent)) {
		seconds := sent[callSID].seconds
		want := usageFigures{Calls: 1, Seconds: seconds, Minutes: (seconds + 59) / 60}
		if got := seen.lines[callSID]; got != want {
			problems = append(problems, fmt.Sprintf("%s: its line items have %+v, and must have %+v", callSID, got, want))
		}
		total.add(want)
	}
	if len(seen.lines) > len(sent) {
		problems = append(problems, "there are line items of calls that were never sent")
	}
	if seen.total != total {
		problems = append(problems, fmt.Sprintf("usage has %+v, and must have %+v", seen.total, total))
	}
	return problems
}

func TestTheCampaignsCheckerSeesEachKindOfFaultInUsage(t *testing.T) {
	t.Parallel()
	sent := map[string]*sentCall{"CA1": {seconds: 42}}
	once, twice := usageOf42Seconds(1), usageOf42Seconds(2)
	require.Empty(t, checkUsage(sent, observedUsage{total: once, lines: map[string]usageFigures{"CA1": once}}))

	for _, wrong := range []observedUsage{
		{total: twice, lines: map[string]usageFigures{"CA1": once}},
		{total: once, lines: map[string]usageFigures{"CA1": twice}},
		{total: once, lines: map[string]usageFigures{"CA1": once, "CA2": once}},
		{total: once},
	} {
		assert.Len(t, checkUsage(sent, wrong), 1)
	}
}
