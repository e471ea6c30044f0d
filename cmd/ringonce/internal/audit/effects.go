package audit

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/ringonce/ringonce/internal/admin/api"
	"github.com/ringonce/ringonce/internal/base/timeutil"
	"github.com/ringonce/ringonce/internal/event"
)

// clockSlack is how far a provider's clock, a processor's and the brokers' may be apart.
const clockSlack = 5 * time.Minute

// mayLackEvents reports whether Kafka may have deleted some of the events behind an effect.
func (c *call) mayLackEvents(fx *effect) bool {
	since := c.partitions[fx.partition].eventsSince
	return mayBeBefore(since, fx.happened, fx.time)
}

// mayLackResult reports whether an event's effect, or its dead letter, may have been deleted.
func (c *call) mayLackResult(v *eventCopy) bool {
	return c.isBeforeWindow(v.position) || mayBeBefore(c.outboxSinceOf(v.callSID), v.happened, v.time)
}

// mayBeBefore reports whether a record or its event may be from before since. Nothing is before a zero since.
func mayBeBefore(since, happened, written time.Time) bool {
	return !since.IsZero() && timeutil.Earliest(happened, written).Before(since.Add(clockSlack))
}

// compareEffects checks that each of the call's keys has its effect, that each effect has its cause
// and comes once, and that the effects are in order.
func (c *call) compareEffects() error {
	byID := make(map[string]*effect, len(c.effects))
	var distinct []*effect
	for _, fx := range c.effects {
		if first := byID[fx.id]; first != nil {
			c.addEffectFinding(Repeated, fx, "", describeRepeat(first, fx))
			continue
		}
		byID[fx.id] = fx
		distinct = append(distinct, fx)
	}
	hasRekeyed := false
	for _, k := range c.keys {
		isRekeyed, err := c.compareKey(k, byID)
		if err != nil {
			return err
		}
		hasRekeyed = hasRekeyed || isRekeyed
	}
	for _, fx := range distinct {
		switch {
		case fx.cause != nil, c.isTimeout(fx):
		case hasRekeyed:
			// It may be the effect of an old key, which today's configuration does not derive.
		case c.mayLackEvents(fx):
			c.summary.Unchecked++
		default:
			c.addEffectFinding(Unexpected, fx, "", "no event gives it under today's configuration")
		}
	}
	c.checkOrder(distinct)
	return c.checkScopes(distinct)
}

// describeRepeat says where the outbox has an effect for the first time.
func describeRepeat(first, repeat *effect) string {
	if first.partition != repeat.partition {
		return fmt.Sprintf("the outbox has it at offset %d of partition %d too", first.offset, first.partition)
	}
	return fmt.Sprintf("the outbox has it at offset %d too", first.offset)
}

// compareKey compares a key's copies with its effects. It reports whether the key is rekeyed: a
// rewind has found that its event had its effect under another key.
func (c *call) compareKey(k *keyCopies, byID map[string]*effect) (isRekeyed bool, err error) {
	first, corrections := linkEffects(k, byID)
	if first == nil {
		if !k.needsResult() {
			return false, nil
		}
		return c.explainAbsence(k, len(corrections) > 0)
	}
	effects := append([]*effect{first}, corrections...)
	// An erasure keeps an end's meaning whole, and may remove that of any other event.
	if first.effectType != event.Ended && slices.ContainsFunc(effects, func(fx *effect) bool { return fx.isErased }) {
		return false, nil
	}
	if err := c.compareMeanings(k, effects); err != nil {
		return false, err
	}
	return false, c.checkCorrection(k, effects[len(effects)-1])
}

// linkEffects finds a key's first effect and its corrections, and sets the key as their cause.
func linkEffects(k *keyCopies, byID map[string]*effect) (first *effect, corrections []*effect) {
	v := k.versions[0]
	first = byID[event.EffectID(v.key, v.eventType, 0)]
	if first != nil {
		first.cause = k
	}
	for revision := uint64(1); ; revision++ {
		correction := byID[event.EffectID(v.key, event.Corrected, revision)]
		if correction == nil {
			return first, corrections
		}
		correction.cause = k
		corrections = append(corrections, correction)
	}
}

// isTimeout reports whether an effect is its call's timeout, which needs no event.
func (c *call) isTimeout(fx *effect) bool {
	if fx.effectType != event.TimedOut {
		return false
	}
	key := c.keyer.Key(&event.Event{Scope: fx.scope, CallSID: fx.callSID, Type: event.TimedOut})
	return fx.id == event.EffectID(key, event.TimedOut, 0)
}

// conflictStatus returns the status of a copy's key conflict, or "" if none was filed.
func (c *call) conflictStatus(v *eventCopy) (api.LetterStatus, error) {
	return c.deadLetterStatus(c.keyer.MeaningLetterID(event.KeyConflict, v.key, v.meaning))
}

// hasUnresolved reports whether any of these dead letters exists and is not resolved. A resolved one
// has led to an effect, so it can't explain why there is none.
func (c *call) hasUnresolved(ids ...string) (bool, error) {
	for _, id := range ids {
		status, err := c.deadLetterStatus(id)
		if err != nil {
			return false, err
		}
		if status != "" && status != api.Resolved {
			return true, nil
		}
	}
	return false, nil
}

// explainAbsence checks that a key without a first effect has a reason for that: its event is held,
// is a dead letter, or is rekeyed. A correction without a first effect shows an approved rekeying.
func (c *call) explainAbsence(k *keyCopies, isCorrected bool) (isRekeyed bool, err error) {
	isRekeyed = isCorrected
	isDead := false
	for _, v := range k.versions {
		hasConflict, err := c.hasUnresolved(
			withoutEffectPrefix+c.keyer.MeaningLetterID(event.KeyConflict, v.key, v.meaning),
			c.keyer.OtherCallLetterID(v.key, v.meaning),
		)
		if err != nil {
			return false, err
		}
		hasOther, err := c.hasUnresolved(
			c.keyer.MeaningLetterID(event.BeyondWindow, v.key, v.meaning),
			c.keyer.MeaningLetterID(event.ScopeConflict, v.key, v.meaning),
			c.keyer.PositionLetterID(event.Undecodable, v.partition, v.offset),
		)
		if err != nil {
			return false, err
		}
		isRekeyed = isRekeyed || hasConflict
		isDead = isDead || hasOther
	}
	v := k.versions[0]
	switch {
	case c.held[v.key]:
		c.summary.Held++
	case isRekeyed, isDead:
	case c.mayLackResult(v):
		c.summary.Unchecked++
	default:
		c.addEventFinding(Missing, v, "the event was read, and has neither an effect nor a dead letter")
	}
	return isRekeyed, nil
}

// isShownBy reports whether an effect accounts for a copy. A later copy may add fields without a
// correction, unless they change an end's bill. No duration bills like a duration of zero.
func (v *eventCopy) isShownBy(fx *effect) bool {
	if v.eventType != event.Ended {
		return fx.shown.Agrees(v.shown)
	}
	if v.leeway.Admits(v.shown, fx.shown, fx.happened.Sub(v.happened)) {
		return true
	}
	return fx.shown.With(event.Meaning{{Field: event.FieldDuration, Value: "0"}}).Covers(v.shown)
}

// compareMeanings checks that a key's effects say what its copies said, unless a conflict was filed.
// effects has the key's first effect, and then its corrections.
func (c *call) compareMeanings(k *keyCopies, effects []*effect) error {
	if slices.ContainsFunc(k.versions, func(v *eventCopy) bool { return v.isEstimate }) {
		return nil // the effect has the values of whichever copy came first, and the others may differ
	}
	if k.versions[0].lacksCredential {
		return nil // an earlier release's effect has the credential, which no correction can take back
	}
	first, latest := effects[0], effects[len(effects)-1]
	var notShown []*eventCopy
	for _, v := range k.versions {
		if !slices.ContainsFunc(effects, v.isShownBy) {
			notShown = append(notShown, v)
		}
	}
	if k.versions[0].mayHaveFormerMeaning && k.lacksValueOf(first) {
		// An earlier mapping may have given the first effect, so only its correction must be right.
		first = latest
		effects = []*effect{latest}
	}
	unfounded := slices.IndexFunc(effects, k.lacksValueOf)
	if len(notShown) == 0 && unfounded < 0 && k.hasCopyCoveredBy(first) {
		return nil
	}

	conflicts, err := c.filedConflicts(k)
	if err != nil {
		return err
	}
	for _, v := range notShown {
		// A copy that a person overruled while it was held has neither an effect nor a dead letter.
		isOverruled := slices.ContainsFunc(k.approvals, func(approval *eventCopy) bool {
			return approval.partition == v.partition && approval.offset > v.offset
		})
		isFiled := slices.ContainsFunc(conflicts, func(m event.Meaning) bool { return m.Covers(v.meaning) })
		if v.isJudged() && !isOverruled && !isFiled && !c.mayLackResult(v) {
			c.addEventFinding(Different, v,
				"the event and its effect differ in "+differences(v.shown, latest.shown)+", and no dead letter says so")
			return nil
		}
	}
	switch {
	case len(conflicts) > 0, c.mayLackEvents(first):
	case unfounded >= 0:
		c.addEffectFinding(Different, effects[unfounded], "", "it has a value that no copy of its event has")
	case !k.hasCopyCoveredBy(first):
		c.addEffectFinding(Different, first, "", "it lacks the "+differences(k.versions[0].shown, first.shown)+" of its event")
	}
	return nil
}

// filedConflicts lists those of a key's meanings that have been filed as a key conflict.
func (c *call) filedConflicts(k *keyCopies) ([]event.Meaning, error) {
	var conflicts []event.Meaning
	for _, v := range k.versions {
		status, err := c.conflictStatus(v)
		if err != nil {
			return nil, err
		}
		if status != "" {
			conflicts = append(conflicts, v.meaning)
		}
	}
	return conflicts, nil
}

// checkCorrection checks that a key's latest effect shows the conflict that was approved last. It
// checks nothing while the processor has yet to read an approval.
func (c *call) checkCorrection(k *keyCopies, latest *effect) error {
	for _, v := range slices.Backward(k.approvals) {
		// An end's conflict may have been filed before its call's answer came, or after.
		completed := cmp.Or(c.withAnswer(v), v)
		statusBefore, err := c.conflictStatus(v)
		if err != nil || !v.isHandled {
			return err
		}
		statusAfter, err := c.conflictStatus(completed)
		if err != nil {
			return err
		}
		if statusBefore != api.Resolved && statusAfter != api.Resolved {
			continue
		}
		if !latest.shown.Covers(completed.shown) {
			c.addEventFinding(Missing, v, "its conflict was approved, and no correction has its "+differences(completed.shown, latest.shown))
		}
		return nil
	}
	return nil
}

// lacksValueOf reports whether an effect has a value that none of the copies has.
func (k *keyCopies) lacksValueOf(fx *effect) bool {
	return slices.ContainsFunc(fx.shown, func(fact event.Fact) bool {
		return !slices.ContainsFunc(k.versions, func(v *eventCopy) bool { return slices.Contains(v.shown, fact) })
	})
}

// hasCopyCoveredBy reports whether an effect has all that one of the copies says. An earlier
// mapping may have left out a duration of zero, which bills the same.
func (k *keyCopies) hasCopyCoveredBy(fx *effect) bool {
	return slices.ContainsFunc(k.versions, func(v *eventCopy) bool {
		isSameBill := v.mayHaveFormerMeaning && v.eventType == event.Ended && v.isShownBy(fx)
		return isSameBill || fx.shown.Covers(v.shown)
	})
}

// differences names the fields of want that got lacks, or has with another value.
func differences(want, got event.Meaning) string {
	var names []string
	for _, fact := range want {
		if got.Get(fact.Field) != fact.Value {
			names = append(names, fact.Field.String())
		}
	}
	return strings.Join(names, " and ")
}

// checkOrder checks that the effects of each scope are numbered without gaps, and that they follow
// the provider's sequence unless they are marked late. It takes the call's effects without their repeats.
func (c *call) checkOrder(effects []*effect) {
	type progress struct {
		last *effect
		// eventSequence is the greatest of the provider's sequence numbers so far.
		eventSequence int64
	}
	// An effect that has been reported missing leaves a gap, which is no second finding.
	hasMissing := slices.ContainsFunc(c.findings, func(f Finding) bool { return f.Kind == Missing })
	scopes := map[event.Scope]progress{}
	for _, fx := range effects {
		p := scopes[fx.scope]
		// A call whose receipts have expired counts from 1 again.
		if p.last != nil && fx.sequence == 1 && fx.time.Sub(p.last.time) > c.cfg.Dedup.Window/2 {
			p = progress{}
		}
		want := int64(1)
		if p.last != nil {
			want = p.last.sequence + 1
		}
		// After a growth, a call whose receipts have expired goes on in another partition.
		isFirstInPartition := p.last == nil || p.last.partition != fx.partition
		if isFirstInPartition && c.partitions[fx.partition].outboxStart > 0 {
			want = fx.sequence // Kafka may have deleted the earlier ones
		}
		if fx.sequence < want || (fx.sequence > want && !hasMissing) {
			c.addEffectFinding(Different, fx, "",
				fmt.Sprintf("its sequence is %d, and its place in the outbox makes it %d", fx.sequence, want))
		}
		if fx.cause != nil && fx.cause.sequence != event.NoSequence && !fx.isLate && fx.effectType != event.Corrected {
			if fx.cause.sequence < p.eventSequence {
				c.addEffectFinding(Different, fx, "", "it follows the effect of a later event, and is not marked late")
			}
			p.eventSequence = max(p.eventSequence, fx.cause.sequence)
		}
		p.last = fx
		scopes[fx.scope] = p
	}
}
