package source

import (
	"cmp"
	"fmt"
	"strconv"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/ringonce/ringonce/internal/event"
	"github.com/ringonce/ringonce/internal/source/provider"
)

// The limits on an event's values. No real call comes near them.
const (
	maxDuration = 30 * 24 * time.Hour
	// maxAhead is how far an event's time may be after its arrival.
	maxAhead        = 366 * 24 * time.Hour
	maxEventIDBytes = 1 << 10
)

// CheckLimits returns an error if one of the event's values can't be believed. It is a step apart
// from decoding so that such an event still has its key: a copy of an event that an older release
// applied must be recognised as a duplicate.
func (a *Arrival) CheckLimits() error {
	e := a.Event
	var seconds float64
	if duration := e.Data.Values[event.FieldDuration]; duration != "" {
		seconds, _ = strconv.ParseFloat(duration, 64) // the provider has checked that it is a number
	}
	switch {
	case seconds > maxDuration.Seconds():
		field := nameField("duration_seconds", a.Source.fieldNames().Duration)
		return fmt.Errorf("%s is more than 30 days; check its unit", field)
	case e.Time.After(e.ReceivedAt.Add(maxAhead)):
		field := nameField("time", a.Source.fieldNames().Time)
		return fmt.Errorf("%s is more than a year after the event's arrival; check its unit and the sender's clock", field)
	case len(e.ID) > maxEventIDBytes:
		field := nameField("id", a.Source.fieldNames().ID)
		return fmt.Errorf("%s is longer than %d bytes", field, maxEventIDBytes)
	default:
		return a.checkIDsAreIntact()
	}
}

// checkIDsAreIntact refuses an id that has the replacement character U+FFFD. Decoding puts that in
// place of half a surrogate pair and of any byte that is not text, so two different ids can come
// out the same.
func (a *Arrival) checkIDsAreIntact() error {
	e := a.Event
	isMangled := func(id string) bool { return !event.IsPlain(id) && strings.ContainsRune(id, utf8.RuneError) }
	var field string
	switch {
	case isMangled(e.CallSID) && a.Claim != nil:
		field = "the key of " + string(a.Claim.Effect)
	case isMangled(e.CallSID):
		field = nameField("call_sid", a.Source.fieldNames().CallSID)
	case isMangled(e.ID):
		field = nameField("id", a.Source.fieldNames().ID)
	case isMangled(e.Scope.Account):
		field = "the account"
	case isMangled(e.Scope.Tenant):
		field = nameField("the tenant", a.Source.TenantFrom)
	case isMangled(e.Data.Values[event.FieldParentCallSID]):
		field = event.FieldParentCallSID.String()
	case isMangled(e.Data.Values[event.FieldRootCallSID]):
		field = event.FieldRootCallSID.String()
	default:
		return nil
	}
	return fmt.Errorf("%s has half of a surrogate pair or a replacement character, so it can't be told from other ids", field)
}

func (s *Source) fieldNames() provider.FieldNames {
	if namer, ok := s.provider.(provider.FieldNamer); ok {
		return namer.FieldNames()
	}
	return provider.FieldNames{}
}

// nameField names a field for an error. It gives both ringonce's name and the sender's, unless one
// of them says it all.
func nameField(ours, theirs string) string {
	if theirs == "" || strings.HasSuffix(theirs, ours) {
		return cmp.Or(theirs, ours)
	}
	return ours + " (" + theirs + ")"
}
