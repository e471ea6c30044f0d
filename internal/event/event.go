// Package event is ringonce's vocabulary: events, their scopes, keys and
// meanings, and the effects and dead letters that come of them.
//
// It does no I/O. Keys, effect ids and field numbers are stored by users and by
// ringonce itself, so golden vectors pin them and they never change.
package event

import (
	"slices"
	"strings"
	"time"

	"github.com/tidwall/match"
)

// Type says what happened.
type Type string

// The types that an event can have.
const (
	Initiated       Type = "call.initiated"
	Ringing         Type = "call.ringing"
	Queued          Type = "call.queued"
	Answered        Type = "call.answered"
	AgentConnected  Type = "call.agent_connected"
	DTMF            Type = "call.dtmf"
	Held            Type = "call.held"
	Resumed         Type = "call.resumed"
	Transferred     Type = "call.transferred"
	MachineDetected Type = "call.machine_detected"
	Recorded        Type = "call.recorded"
	Analyzed        Type = "call.analyzed"
	Updated         Type = "call.updated"
	Ended           Type = "call.ended"
)

// The types that only ringonce itself concludes.
const (
	TimedOut  Type = "call.timed_out"
	Corrected Type = "call.corrected"
)

// StripePrefix starts the type of each of Stripe's events.
const StripePrefix = "stripe."

// IsCall reports whether the type is about a call. Any other is about an object or an order.
func (t Type) IsCall() bool { return strings.HasPrefix(string(t), "call.") }

// Matches reports whether any pattern names the type. In a pattern, * stands for any text.
func (t Type) Matches(patterns []string) bool {
	return slices.ContainsFunc(patterns, func(pattern string) bool { return match.Match(string(t), pattern) })
}

// InputTypes lists the types that a source may send.
func InputTypes() []Type {
	return []Type{
		Initiated, Ringing, Queued, Answered, AgentConnected, DTMF, Held, Resumed,
		Transferred, MachineDetected, Recorded, Analyzed, Updated, Ended,
	}
}

// IsInput reports whether a source may send this type.
func (t Type) IsInput() bool { return slices.Contains(InputTypes(), t) }

// Outcomes lists the ways in which a call can end.
func Outcomes() []string {
	return []string{OutcomeCompleted, "busy", "no_answer", "canceled", "failed"}
}

// OutcomeCompleted is the outcome of a call that was answered.
const OutcomeCompleted = "completed"

// NoSequence is the [Event.Sequence] of an event that has none.
const NoSequence = -1

// Event is one thing that happened to a call, in a provider-neutral form.
type Event struct {
	Scope Scope
	// CallSID is the subject: a call's id, or that of an object or an order.
	CallSID string
	Type    Type
	// ID is the sender's id for this act, if it has one.
	ID string
	// Sequence counts the call's events from 0 without gaps, or is NoSequence.
	Sequence int64
	// Ordinal, counted from 1, orders events of one time. It may have gaps.
	Ordinal int64
	// Time is the provider's time, zero if it gave none.
	Time time.Time
	// ReceivedAt is when this copy reached the gateway, or else Kafka.
	ReceivedAt time.Time
	// Hidden is a keyed hash of what redaction took from the meaning, if anything.
	Hidden string
	Key    Key
	Data   Data
}

// When is the best known time of the event.
func (e *Event) When() time.Time {
	if e.Time.IsZero() {
		return e.ReceivedAt
	}
	return e.Time
}

// Verdict is what the processor made of one delivery.
type Verdict string

// The verdicts.
const (
	VerdictApplied   Verdict = "applied"
	VerdictHeld      Verdict = "held"
	VerdictDuplicate Verdict = "duplicate"
	VerdictConflict  Verdict = "conflict"
	VerdictIgnored   Verdict = "ignored"
	VerdictDead      Verdict = "dead"
	VerdictReplayed  Verdict = "replayed"
)

// Verdicts lists them all.
func Verdicts() []Verdict {
	return []Verdict{
		VerdictApplied, VerdictHeld, VerdictDuplicate, VerdictConflict,
		VerdictIgnored, VerdictDead, VerdictReplayed,
	}
}
