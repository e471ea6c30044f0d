package lifecycle

import (
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/ringonce/ringonce/internal/base/seeded"
	"github.com/ringonce/ringonce/internal/event"
)

// drawCall gives a call's events in the order in which they happened. They have
// either gapless sequence numbers, with times that may tie, or distinct times.
func drawCall(t *rapid.T) []*event.Event {
	acts := []event.Type{event.Queued, event.AgentConnected, event.DTMF, event.Held, event.Resumed, event.Transferred, event.MachineDetected}
	types := slices.DeleteFunc([]event.Type{event.Initiated, event.Ringing, event.Answered}, func(event.Type) bool { return rapid.Bool().Draw(t, "skipped") })
	types = append(append(types, rapid.SliceOfN(rapid.SampledFrom(acts), 0, 6).Draw(t, "acts")...), event.Ended)
	types = append(types, rapid.SliceOfN(rapid.SampledFrom([]event.Type{event.Recorded, event.Analyzed}), 0, 2).Draw(t, "afterwards")...)

	numbered := rapid.Bool().Draw(t, "numbered")
	var events []*event.Event
	for i, eventType := range types {
		e := &event.Event{CallSID: "CA1", Type: eventType, Key: event.Key{byte(i)}, Sequence: event.NoSequence, Time: start.Add(time.Duration(i) * time.Second)}
		if numbered {
			e.Sequence, e.Time = int64(i), start.Add(time.Duration(i/3)*time.Second)
		}
		e.Data.Values[event.FieldDuration] = "42"
		events = append(events, e)
	}
	return events
}

// deliver gives the events to a call with up to maxGap between them, then lets a minute pass.
func deliver(t *rapid.T, events []*event.Event, maxGap time.Duration) []event.Effect {
	var c Call
	var effects []event.Effect
	now := start
	for _, e := range rapid.Permutation(events).Draw(t, "arrival") {
		now = now.Add(time.Duration(rapid.Int64Range(0, maxGap.Milliseconds()).Draw(t, "gap")) * time.Millisecond)
		effects = append(effects, c.Advance(testRules, now)...)
		effects = c.Accept(effects, testRules, now, e, reorderWait)
		c = stored(t, &c)
	}
	effects = append(effects, c.Advance(testRules, now.Add(time.Minute))...)
	_, open := c.Due(testRules)
	require.False(t, open)
	require.Len(t, effects, len(events))
	return effects
}

func TestG6_EventsWithinTheWaitLeaveInTheOrderInWhichTheyHappened(t *testing.T) {
	seeded.Check(t, func(t *rapid.T) {
		events := drawCall(t)
		for i, effect := range deliver(t, events, reorderWait/time.Duration(len(events)+1)) {
			require.Equal(t, event.Effect{Event: events[i], Sequence: uint64(i + 1)}, effect)
		}
	})
}

func TestG6_StragglersAreKeptAndAllThatIsOutOfOrderIsMarkedLate(t *testing.T) {
	seeded.Check(t, func(t *rapid.T) {
		seen, latest := map[event.Key]bool{}, -1
		for _, effect := range deliver(t, drawCall(t), 2*reorderWait) {
			require.False(t, seen[effect.Event.Key])
			seen[effect.Event.Key] = true
			place := int(effect.Event.Key[0])
			// A recording's time does not say whether the call had ended.
			if effect.Event.Type != event.Ended || effect.Event.Sequence != event.NoSequence {
				require.Equal(t, place < latest, effect.Late, "%s", describe(effect))
			}
			latest = max(latest, place)
		}
	})
}

func TestACallHoldsOnlySoMuch(t *testing.T) {
	var c Call
	hold := func(sequence int64, speech string) []event.Effect {
		e := &event.Event{Type: event.DTMF, Sequence: sequence}
		e.Data.Values[event.FieldSpeech] = speech
		return c.Accept(nil, testRules, start, e, reorderWait)
	}
	for i := range int64(maxHeldEvents) {
		require.Empty(t, hold(10+2*i, ""))
	}
	released := hold(9000, "")
	require.Len(t, released, 1)
	require.EqualValues(t, 10, released[0].Event.Sequence)

	require.Len(t, hold(9002, strings.Repeat("x", testRules.MaxHeldBytes)), maxHeldEvents+1)
}
