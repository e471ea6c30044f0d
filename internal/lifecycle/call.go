// Package lifecycle is the state machine of one call: it puts the call's events
// in order and says which effects they give.
//
// A call goes from initiated over ringing and answered to ended, and may skip any
// of these. An event that may have overtaken an earlier one is held for a while,
// and then released as an effect. An event that comes after its turn is released
// too, and marked late. A call that falls silent before its end times out.
//
// It is pure. Events and the time go in, effects come out, and it knows nothing
// of Kafka, Pebble or the wall clock. Its caller must:
//
//  1. pass each event to [Call.Accept] once, and its later copies to nothing
//     but [Call.Amend], [Call.Correct] and [Call.Complete];
//  2. call [Call.Advance] or [Call.Release] before any of these, and some time after [Call.Due];
//  3. pass times that never go back;
//  4. store the call together with the effects that it returned;
//  5. keep [Call.Lineage] when the call closes, and pass it to [Call.Learn] before a later event.
//
// How late Advance is called changes when effects come out, never which.
package lifecycle

import (
	"slices"
	"time"

	"github.com/ringonce/ringonce/internal/base/timeutil"
	"github.com/ringonce/ringonce/internal/event"
)

const (
	// maxHeldEvents bounds a call's stored size. Past it, the first held event is released at once.
	maxHeldEvents = 1000
	// maxAmendedBytes bounds a value that a later copy adds to a held event. Otherwise copies
	// that each fit in a record could add up to an effect that doesn't.
	maxAmendedBytes = 512
)

// Rules are the settings that all calls share.
type Rules struct {
	// EndWait is how long an answered call's end waits for its duration, and a provisional end for
	// whatever completes it.
	EndWait time.Duration
	// Timeout is how long a call may be silent before it is timed out.
	Timeout time.Duration
	// MaxHeldBytes bounds the events that one call holds.
	MaxHeldBytes int
}

// Call is one call. The zero value is a call that nothing has happened to.
type Call struct {
	progress progress
	pending  pending
}

// progress is how far the call has come. It is small, has no personal data, and
// is stored for as long as the call's receipts.
type progress struct {
	phase    phase
	timedOut bool
	// nextSequence is the provider's sequence number that follows those of the released events.
	nextSequence int64
	// latestTime is the greatest provider time among the released events.
	latestTime time.Time
	// lastHeard is when the last event was accepted. It is zero once the call can't time out.
	lastHeard time.Time
	// effects counts the call's effects, and so gives each its sequence.
	effects uint64
}

// pending is what the call needs only while it is open: its held events, and
// what a timeout's effect is made of.
type pending struct {
	scope   event.Scope
	callSID string
	lineage Lineage
	labels  []byte
	held    []heldEvent // in the order in which they will be released
}

// heldEvent is an event that has been accepted, and has not given its effect yet.
type heldEvent struct {
	event   *event.Event
	arrived time.Time
	// due is when its wait for earlier events is over.
	due time.Time
}

// Accept takes an event that has not been seen before. It may be held for up to
// reorderWait, in case an earlier one is on its way. Accept appends the effects
// of the events that can be released now.
func (c *Call) Accept(effects []event.Effect, rules Rules, now time.Time, e *event.Event, reorderWait time.Duration) []event.Effect {
	c.pending.scope = e.Scope
	c.pending.callSID = e.CallSID
	c.pending.labels = e.Data.Labels
	c.Learn(LineageOf(e))
	if !c.progress.finished() && !e.IsCustom() {
		c.progress.lastHeard = now
	}
	if c.progress.isLate(e) {
		reorderWait = 0 // its turn has passed, so waiting can put nothing right
	}
	if e.IsProvisional {
		reorderWait = max(reorderWait, rules.EndWait)
	}
	held := heldEvent{event: e, arrived: now, due: now.Add(reorderWait)}
	if len(c.pending.held) == 0 && !now.Before(c.releaseAt(rules, []heldEvent{held})) {
		return append(effects, c.releaseOne(e)) // Most events come in their turn, and are never held.
	}
	c.pending.held = slices.Insert(c.pending.held, c.placeFor(e), held)
	return append(effects, c.release(rules, now)...)
}

// placeFor returns an event's index among the held ones. It searches from the
// back, where most events belong. Events that nothing else orders keep the order
// of their arrival.
func (c *Call) placeFor(e *event.Event) int {
	place := len(c.pending.held)
	for i, h := range slices.Backward(c.pending.held) {
		if precedes(e, h.event) {
			place = i
		} else if precedes(h.event, e) {
			break
		}
	}
	return place
}

// Amend takes a copy of an accepted event that has fields which the earlier
// copies lacked. known is their meaning, and fuller is the meaning with this copy.
//
// An event that is still held gets the fields. An end that has been released gets
// a correction, if the fields change its bill. Amend reports whether it did either.
func (c *Call) Amend(rules Rules, now time.Time, e *event.Event, known, fuller event.Meaning) ([]event.Effect, bool) {
	if i := c.indexOf(e.Key); i >= 0 {
		held := c.pending.held[i].event
		added := e.Data
		if e.IsFinal {
			added = held.Data
			held.Data = e.Data
			held.Time = e.Time
		}
		fillIn(&held.Data, &added)
		return c.release(rules, now), true
	}
	if e.Type != event.Ended || BillsTheSame(known, fuller) {
		return nil, false
	}
	return c.Correct(rules, now, e, known, fuller), true
}

// Correct takes a copy of an accepted event whose meaning is to stand in place
// of the old one. An event that is still held just takes the copy's data. For any
// other, Correct returns one correction, whose revision the caller must set.
func (c *Call) Correct(rules Rules, now time.Time, e *event.Event, old, chosen event.Meaning) []event.Effect {
	corrected := *e
	corrected.Data.Adopt(chosen)
	if i := c.indexOf(e.Key); i >= 0 {
		held := &c.pending.held[i].event.Data
		for _, fact := range old {
			held.Clear(fact.Field)
		}
		fillIn(&corrected.Data, held)
		*held = corrected.Data
		return c.release(rules, now)
	}
	if e.Type == event.Ended {
		c.progress.apply(e) // it may have been accepted under another key
	}
	effect := c.nextEffect(&corrected)
	effect.Correction = &event.Correction{Corrects: event.EffectID(e.Key, e.Type, 0), Old: old, New: chosen}
	return []event.Effect{effect}
}

// Complete takes what the call's answer has settled about an end that came before it. An end that
// is still held gets the new bill. For any other, Complete returns a correction with e's data.
func (c *Call) Complete(rules Rules, now time.Time, e *event.Event, old, completed event.Meaning) []event.Effect {
	i := c.indexOf(e.Key)
	if i < 0 {
		return c.Correct(rules, now, e, old, completed)
	}
	c.pending.held[i].event.Data.SetBill(completed)
	return c.release(rules, now)
}

// Confirm says that the end with this key is no longer provisional, so that it waits only for
// earlier events. Call it before [Call.Amend] or [Call.Complete], which release what is then due.
func (c *Call) Confirm(key event.Key, reorderWait time.Duration) {
	if i := c.indexOf(key); i >= 0 {
		end := &c.pending.held[i]
		end.due = timeutil.Earliest(end.due, end.arrived.Add(reorderWait))
	}
}

// fillIn copies into data the values that it lacks and from has.
func fillIn(data, from *event.Data) {
	for f, value := range from.Values {
		if data.Values[f] == "" && len(value) <= maxAmendedBytes {
			data.Values[f] = value
		}
	}
}

// BillsTheSame reports whether a fuller meaning leaves an end's outcome and
// duration as they were. No duration and a duration of zero bill alike.
func BillsTheSame(known, fuller event.Meaning) bool {
	duration := fuller.Get(event.FieldDuration)
	return known.Get(event.FieldOutcome) == fuller.Get(event.FieldOutcome) &&
		(duration == known.Get(event.FieldDuration) || duration == "0")
}

// Advance lets time pass: it releases the events whose wait is over, and times
// out a silent call. The caller must give a timeout's event its key.
func (c *Call) Advance(rules Rules, now time.Time) []event.Effect {
	effects := c.release(rules, now)
	if !c.IsSilent(rules, now) {
		return effects
	}
	timeout := &event.Event{
		Scope:    c.pending.scope,
		CallSID:  c.pending.callSID,
		Type:     event.TimedOut,
		Sequence: event.NoSequence,
		Time:     c.progress.lastHeard.Add(rules.Timeout),
	}
	timeout.Data.Labels = c.pending.labels
	c.progress.timedOut = true
	c.progress.lastHeard = time.Time{}
	return append(effects, c.nextEffect(timeout))
}

// Release is [Call.Advance] without the timeout, for a caller that wants to delay a timeout.
func (c *Call) Release(rules Rules, now time.Time) []event.Effect { return c.release(rules, now) }

// IsSilent reports whether the call holds no event, and has had none for so long that it times out.
func (c *Call) IsSilent(rules Rules, now time.Time) bool {
	due, open := c.Due(rules)
	return open && len(c.pending.held) == 0 && !now.Before(due)
}

// Identity returns the scope and the id of a call that is open.
func (c *Call) Identity() (scope event.Scope, callSID string) {
	return c.pending.scope, c.pending.callSID
}

// Due returns when [Call.Advance] next has something to do. If it never will, the
// call is not open, and its [Call.AppendPending] need not be stored.
func (c *Call) Due(rules Rules) (due time.Time, open bool) {
	if len(c.pending.held) > 0 {
		return c.releaseAt(rules, c.pending.held), true
	}
	// A call that has had only a recording or the like was never seen under way, so it can't time out.
	if c.progress.phase == phaseUnknown || c.progress.finished() {
		return time.Time{}, false
	}
	return c.progress.lastHeard.Add(rules.Timeout), true
}

// HasBegun reports whether the call has accepted any event.
func (c *Call) HasBegun() bool { return c.progress.effects > 0 || len(c.pending.held) > 0 }

// HasEnd reports whether the call has accepted its end, which may still be held.
func (c *Call) HasEnd() bool {
	return c.progress.phase == phaseEnded ||
		slices.ContainsFunc(c.pending.held, func(h heldEvent) bool { return h.event.Type == event.Ended })
}

// Holds reports whether the event with this key is still held.
func (c *Call) Holds(key event.Key) bool { return c.indexOf(key) >= 0 }

// HeldKeys lists the keys of the held events.
func (c *Call) HeldKeys() (keys []event.Key) {
	for _, h := range c.pending.held {
		keys = append(keys, h.event.Key)
	}
	return keys
}

// indexOf returns the index of the held event with this key, or -1.
func (c *Call) indexOf(key event.Key) int {
	return slices.IndexFunc(c.pending.held, func(h heldEvent) bool { return h.event.Key == key })
}

// release turns held events into effects, in order, until the first one must wait.
func (c *Call) release(rules Rules, now time.Time) []event.Effect {
	var effects []event.Effect
	for len(c.pending.held) > 0 && (!now.Before(c.releaseAt(rules, c.pending.held)) || c.holdsTooMuch(rules)) {
		e := c.pending.held[0].event
		c.pending.held = slices.Delete(c.pending.held, 0, 1)
		effects = append(effects, c.releaseOne(e))
	}
	return effects
}

// releaseOne gives an event its effect, and moves the call on.
func (c *Call) releaseOne(e *event.Event) event.Effect {
	effect := c.nextEffect(e)
	effect.Late = c.progress.isLate(e)
	c.progress.apply(e)
	return effect
}

// releaseAt returns when the first of the held events may be released. That is at once
// if it is next in sequence. Otherwise it is when any held event's wait is over,
// since no event can be released before the first. An end that is provisional, or
// lacks its duration, also waits for whatever completes it.
func (c *Call) releaseAt(rules Rules, held []heldEvent) time.Time {
	first := held[0]
	at := first.arrived
	if first.event.Sequence != c.progress.nextSequence {
		at = slices.MinFunc(held, func(a, b heldEvent) int { return a.due.Compare(b.due) }).due
	}
	endWaitOver := first.arrived.Add(rules.EndWait)
	// That an end is provisional is not stored, but it shows in how long the end was given to wait.
	isProvisional := first.event.Type == event.Ended && first.event.Sequence == event.NoSequence && !first.due.Before(endWaitOver)
	if (isProvisional || c.lacksDuration(first.event)) && endWaitOver.After(at) {
		return endWaitOver
	}
	return at
}

// lacksDuration reports whether an event is the end of an answered call, and has no duration.
func (c *Call) lacksDuration(e *event.Event) bool {
	answered := c.progress.phase == phaseAnswered || e.Data.Values[event.FieldOutcome] == event.OutcomeCompleted
	return e.Type == event.Ended && answered && e.Data.Values[event.FieldDuration] == ""
}

func (c *Call) holdsTooMuch(rules Rules) bool {
	size := 0
	for _, h := range c.pending.held {
		size += h.event.Size()
	}
	return len(c.pending.held) > maxHeldEvents || size > rules.MaxHeldBytes
}

// nextEffect makes the call's next effect of an event, and gives the event the call's lineage.
func (c *Call) nextEffect(e *event.Event) event.Effect {
	c.pending.lineage.addTo(e)
	c.progress.effects++
	return event.Effect{Event: e, Sequence: c.progress.effects}
}
