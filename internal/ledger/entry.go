package ledger

import (
	"strings"
	"time"

	"github.com/tidwall/gjson"

	"github.com/ringonce/ringonce/internal/event"
)

// Entry is what the ledger takes from one effect: an end, an end's correction or a timeout.
type Entry struct {
	// offset is the effect's offset in the outbox.
	offset     int64
	effectType event.Type
	// line is the call as the effect has it, with one revision.
	line Line
	// For a correction, formerScope is the scope of the corrected end, and old is what that end said.
	// old is nil if the correction does not know.
	formerScope event.Scope
	old         *Revision
	// onlyRevision is the memory of line.Revisions.
	onlyRevision [1]Revision
}

// takes reports whether the ledger has a use for the effects about a type of event.
func takes(about event.Type) bool { return about == event.Ended || about == event.TimedOut }

// NewEntry returns the entry for an effect, or nil if the ledger has no use for it. Call [Entry.Place]
// once the effect is in the outbox. The entry copies the event's strings, since they may be parts of a
// large body.
func NewEntry(effect *event.Effect) *Entry {
	e := effect.Event
	if !takes(e.Type) {
		return nil
	}
	values := &e.Data.Values
	direction := values[event.FieldDirection]
	entry := &Entry{effectType: effect.Type()}
	revision := &entry.onlyRevision[0]
	revision.Outcome = values[event.FieldOutcome]
	revision.Duration = values[event.FieldDuration]
	entry.line = Line{
		CallSID:   e.CallSID,
		Customer:  Customer{Scope: e.Scope, Labels: string(e.Data.Labels)},
		Time:      toMillisecond(e.When()),
		Direction: direction[:min(len(direction), maxDirectionBytes)],
		Parent:    values[event.FieldParentCallSID],
		Root:      values[event.FieldRootCallSID],
		Revisions: entry.onlyRevision[:],
	}
	line := &entry.line
	scope := &line.Scope
	cloneTogether(
		&line.CallSID, &line.Direction, &line.Parent, &line.Root, &revision.Outcome, &revision.Duration,
		&scope.Tenant, &scope.Provider, &scope.Account, &scope.Environment,
	)
	entry.formerScope = line.Scope
	if c := effect.Correction; c != nil {
		revision.Kind = Corrected
		if former, err := event.ParseScope(c.FormerScope); err == nil {
			entry.formerScope = former
		}
		if c.Corrects != "" {
			entry.old = &Revision{Kind: Uncounted, Outcome: c.Old.Get(event.FieldOutcome), Duration: c.Old.Get(event.FieldDuration)}
		}
	}
	return entry
}

// cloneTogether is [strings.Clone] for several strings, with one allocation.
func cloneTogether(texts ...*string) {
	joined := make([]byte, 0, 256)
	for _, text := range texts {
		joined = append(joined, *text...)
	}
	rest := string(joined)
	for _, text := range texts {
		length := len(*text)
		*text = rest[:length]
		rest = rest[length:]
	}
}

// Place gives an entry the offset and the time of its effect's record in the outbox.
func (e *Entry) Place(offset int64, published time.Time) {
	e.offset = offset
	e.line.Revisions[0].Published = toMillisecond(published)
	if e.old != nil {
		e.old.Published = toMillisecond(published)
	}
}

// ReadEntry returns the entry for a record of the outbox, or nil if the ledger has no use for it.
func ReadEntry(offset int64, published time.Time, value []byte) *Entry {
	read, err := event.ReadPublished(value)
	if err != nil {
		return nil // The relay files a dead letter about a record that is no effect.
	}
	read.Type = event.Type(strings.TrimPrefix(string(read.Type), event.DrillPrefix))
	if !takes(read.About()) {
		return nil
	}
	entry := NewEntry(effectOf(read))
	entry.Place(offset, published)
	return entry
}

// effectOf turns a published effect back into as much of the effect as [NewEntry] reads.
func effectOf(read *event.Published) *event.Effect {
	e := &event.Event{Scope: read.Scope, CallSID: read.Subject, Type: read.About(), Time: read.Time}
	e.Data = valuesOf(read.Data)
	e.Data.Labels = []byte(read.Data.Get("labels").Raw)
	if read.Type != event.Corrected {
		return &event.Effect{Event: e}
	}
	old := valuesOf(read.Data.Get("old"))
	return &event.Effect{Event: e, Correction: &event.Correction{
		Corrects:    read.Data.Get("corrects").Str,
		FormerScope: read.FormerScope().String(),
		Old: event.Meaning{
			{Field: event.FieldOutcome, Value: strings.Clone(old.Values[event.FieldOutcome])},
			{Field: event.FieldDuration, Value: strings.Clone(old.Values[event.FieldDuration])},
		},
	}}
}

// valuesOf reads the members of an object that are fields of a call's event.
func valuesOf(object gjson.Result) (data event.Data) {
	for name, member := range object.ForEach {
		field, isField := event.CallFieldNamed(name.Str)
		if isField && member.Type == gjson.String {
			data.Values[field] = member.Str
		} else if isField {
			data.Values[field] = member.Raw
		}
	}
	return data
}

// maxDirectionBytes bounds the one text of a line that a sender is free to choose.
const maxDirectionBytes = 64

func toMillisecond(t time.Time) time.Time { return time.UnixMilli(t.UnixMilli()).UTC() }
