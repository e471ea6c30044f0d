package processor

import (
	"slices"
	"time"

	"github.com/ringonce/ringonce/internal/admin/api"
	"github.com/ringonce/ringonce/internal/event"
)

// An event's key depends on its source's tenant, account, environment and mapping. After one of those
// is edited, a rewind can read a handled record as an event with a new key. Such an event is rekeyed.
// It has had its effect under the old key, so it is refused and filed as a conflict. If a person
// approves it, it corrects the old key's effect, and never gives a second one.

// refuseRekeyed refuses a rekeyed event whose new key was just recorded. Because the receipt stays,
// another rewind or a live copy gives no second dead letter and no effect.
func (t *task) refuseRekeyed(in *incoming, c *call) error {
	t.scopeIndex.addScope(in.Scope)
	t.scopeIndex.addInSeveralScopes(event.CallHash(in.key[:]))
	note := newReceiptNote(t.keyer, in)
	note.rekeyed = true
	c.setNote(in.key, &note)
	c.receipts.Refuse(in.key)
	return t.fileEvent(in, c, event.Cause{
		Reason: event.KeyConflict,
		Detail: "this event was handled before under another key: " +
			"its source's tenant, account, environment or mapping has been edited since",
		Conflict: &event.Conflict{Second: in.meaning},
	})
}

// hasEndedUnderAnotherKey reports whether an end that gave no event at first has been billed all the
// same, because another copy of it was read under a wrong tenant or account.
func (t *task) hasEndedUnderAnotherKey(in *incoming) (bool, error) {
	if !in.isSecondTry || in.Event.Type != event.Ended {
		return false, nil
	}
	applied, err := t.appliedEvents(in.CallSID)
	if err != nil {
		return false, err
	}
	return slices.ContainsFunc(applied, in.isSameEndAs), nil
}

// correctRekeyed carries out the approval of a rekeyed event: it emits a correction of the effect
// that the event had under its old key. standing is what the copies have said under the new key.
func (t *task) correctRekeyed(in *incoming, c *call, standing event.Meaning) error {
	original, chosen, err := t.planRekeying(in, standing)
	if err != nil {
		return err
	}
	c.receipts.Overrule(in.key, chosen, t.clock.now)

	// The call has never held a refused event, so the state machine returns exactly one correction.
	effects := c.Correct(t.calls.rules, t.clock.now, in.Event, original.Meaning, chosen)
	correction := effects[0].Correction
	correction.Corrects = original.effectID
	if original.scope != in.Scope.String() {
		correction.FormerScope = original.scope
	}
	return t.emit(c, effects)
}

// planRekeying returns a rekeyed event as it stands under its old key, and the meaning that its approval gives.
func (t *task) planRekeying(in *incoming, standing event.Meaning) (appliedEvent, event.Meaning, error) {
	original, err := t.findOriginal(in)
	if err != nil {
		return original, nil, err
	}
	chosen := in.meaning
	if standing.Agrees(chosen) {
		chosen = chosen.With(standing)
	}
	// A meaning that has lost a conflict under the old key does not come back under the new one.
	if slices.ContainsFunc(original.Conflicts, chosen.Agrees) && !original.Meaning.Agrees(chosen) {
		chosen = nil
	}
	// What later copies added under the old key, or a person chose there, still holds.
	return original, original.Meaning.ReplacedBy(chosen), nil
}

// appliedEvent is an event of a call's timeline that has had its effect.
type appliedEvent struct {
	api.Event
	scope, effectID string
}

// appliedEvents lists the events of a call id that have had their effects, in every scope.
func (t *task) appliedEvents(callSID string) ([]appliedEvent, error) {
	timeline, err := t.TimelineOf(t.keyer.Call(callSID), callSID)
	if err != nil {
		return nil, err
	}
	var applied []appliedEvent
	for _, scoped := range timeline.Calls {
		for _, e := range scoped.Events {
			i := slices.IndexFunc(scoped.Effects, func(effect api.Effect) bool { return effect.Key == e.Key })
			if i >= 0 {
				applied = append(applied, appliedEvent{Event: e, scope: scoped.Scope, effectID: scoped.Effects[i].ID})
			}
		}
	}
	return applied, nil
}

// findOriginal returns a rekeyed event as it stands under its old key. Nothing stored links the two
// keys, so it looks for these, in turn:
//
//  1. an event of the same type that was received in the same millisecond;
//  2. the same end in another scope;
//  3. an event of another type that was received in the same millisecond.
//
// The first of these that finds anything decides. The result is zero unless it finds exactly one.
func (t *task) findOriginal(in *incoming) (appliedEvent, error) {
	applied, err := t.appliedEvents(in.CallSID)
	if err != nil {
		return appliedEvent{}, err
	}
	var sameType, sameEnd, otherType []appliedEvent
	for _, e := range applied {
		if in.isSameEndAs(e) {
			sameEnd = append(sameEnd, e)
		}
		if e.Key == in.key.String() || e.ReceivedAt.UnixMilli() != in.ReceivedAt.UnixMilli() {
			continue
		}
		if e.Type == in.Event.Type {
			sameType = append(sameType, e)
		} else {
			// Its meaning is left out, since it billed nothing that the correction must take back.
			otherType = append(otherType, appliedEvent{scope: e.scope, effectID: e.effectID})
		}
	}
	for _, candidates := range [][]appliedEvent{sameType, sameEnd, otherType} {
		if len(candidates) == 1 {
			return candidates[0], nil
		}
		if len(candidates) > 1 {
			break
		}
	}
	return appliedEvent{}, nil
}

// isSameEndAs reports whether another copy of this end must have given an end in another scope. Two
// tenants may use one call id, but not for calls that end at the same moment. Ends without a time
// are compared by their durations.
func (in *incoming) isSameEndAs(other appliedEvent) bool {
	if in.Event.Type != event.Ended || other.Type != event.Ended || other.scope == in.Scope.String() {
		return false
	}
	if !other.Time.Equal(in.Event.Time.Truncate(time.Millisecond)) {
		return false
	}
	if !other.Time.IsZero() {
		return true
	}
	duration := in.meaning.Get(event.FieldDuration)
	return duration != "" && duration == other.Meaning.Get(event.FieldDuration)
}
