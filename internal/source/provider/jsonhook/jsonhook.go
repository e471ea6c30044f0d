// Package jsonhook is the provider `json`. It verifies and decodes any webhook with a JSON or form
// body: the source's configuration says how the sender signs, and where a body has the parts of an event.
package jsonhook

import (
	"cmp"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"

	"github.com/ringonce/ringonce/internal/event"
	"github.com/ringonce/ringonce/internal/source/provider"
)

// Name is the provider's name in the configuration.
const Name = "json"

// Descriptor declares the provider.
func Descriptor() *provider.Descriptor {
	return &provider.Descriptor{
		Name:          Name,
		New:           newForSource,
		Keys:          []string{provider.KeySpeaksFor, provider.KeyTypes, provider.KeyAnswerStatus, "signature", "paths", "fields", "outcomes"},
		Check:         check,
		NamesAccounts: func(s provider.Settings) bool { return len(s.Paths.Account) > 0 },
		HasNoStandIn:  true,
	}
}

func newForSource(s provider.Settings) provider.Provider {
	if guessesUnanswered(&s) {
		return guessingProvider{New(s)}
	}
	return New(s)
}

// Provider reads one source's events.
type Provider struct {
	// paths says where a body has an event's parts, and fields where it has each field of an
	// effect's data. In each list the first path that has a value counts, except in paths.Type.
	paths  provider.Paths
	fields map[string][]string
	// types and outcomes map the sender's words to ringonce's.
	types    map[string]string
	outcomes map[string]string

	signature provider.Signature
	// format matches the header that has the signature.
	format *regexp.Regexp
}

// New returns the provider of a source. Verify and Decode need settings that have been checked.
func New(s provider.Settings) *Provider {
	return &Provider{
		paths:     s.Paths,
		fields:    s.Fields,
		types:     s.Types,
		outcomes:  s.Outcomes,
		signature: s.Signature,
		format:    compileFormat(s.Signature.Format),
	}
}

// pathsOf returns where a body has one of the fields of an effect's data.
func (p *Provider) pathsOf(field event.Field) []string { return p.fields[field.String()] }

// FieldNames implements [provider.FieldNamer].
func (p *Provider) FieldNames() provider.FieldNames {
	durations := slices.Concat(p.pathsOf(event.FieldDuration), p.paths.DurationMS, p.paths.EndedAt)
	return provider.FieldNames{
		CallSID:  strings.Join(p.paths.CallSID, " or "),
		ID:       strings.Join(p.paths.ID, " or "),
		Time:     strings.Join(p.paths.Time, " or "),
		Duration: strings.Join(durations, " or "),
	}
}

// Essential lists the fields that say which event this is and what it bills.
func (p *Provider) Essential() []string {
	return slices.Concat(
		p.paths.CallSID, p.paths.ID, p.paths.Type, p.paths.Time, p.paths.Sequence, p.paths.Account,
		p.paths.DurationMS, p.paths.StartedAt, p.paths.EndedAt,
		p.pathsOf(event.FieldOutcome), p.pathsOf(event.FieldDuration))
}

// RedactionHints has the fields that are mapped to digits, speech or a summary searched for card numbers.
func (p *Provider) RedactionHints() provider.RedactionHints {
	return provider.RedactionHints{
		Spoken: slices.Concat(p.pathsOf(event.FieldDigits), p.pathsOf(event.FieldSpeech), p.pathsOf(event.FieldSummary)),
	}
}

// BodyName implements [provider.Recogniser].
func (p *Provider) BodyName() string {
	return fmt.Sprintf("a JSON object or a form with %s and %s", p.paths.Type[0], strings.Join(p.paths.CallSID, " or "))
}

// Recognises reports whether a body has the shape that the mapping describes: a type, and the call's
// id or another of the parts in `paths`. A type alone is too little, since most senders have one.
func (p *Provider) Recognises(raw []byte) bool {
	b, err := p.parse(raw)
	if err != nil {
		return false
	}
	return b.has(p.paths.Type) && b.has(slices.Concat(p.paths.CallSID, p.paths.ID, p.paths.Time, p.paths.Sequence))
}

// Decode reads one event.
func (p *Provider) Decode(raw []byte) (*event.Event, error) {
	b, err := p.parse(raw)
	if err != nil {
		return nil, err
	}
	e := &event.Event{Scope: event.Scope{Account: b.text(p.paths.Account)}, Type: p.typeOf(b)}
	where, callSID := b.textAt(p.paths.CallSID)
	idErr := provider.CheckID(where, callSID)
	if idErr == nil {
		e.CallSID = callSID
	}
	if e.Type == "" {
		// A body that is ignored need not be about a call, so a missing call id is no error here.
		return e, cmp.Or(b.Err, provider.ErrIgnored)
	}

	e.ID = b.text(p.paths.ID)
	e.Time = b.time(p.paths.Time)
	e.Sequence, err = provider.ParseSequence(b.textAt(p.paths.Sequence))
	b.Check(idErr)
	b.Check(err)
	p.readData(b, &e.Data)
	// Only an end gets an outcome and a duration. Senders repeat them on later events, where they
	// must not look like another bill.
	if e.Type == event.Ended {
		p.readEnd(b, e)
	}
	if e.IsCustom() {
		p.completeCustom(b, e)
	}
	return e, b.Err
}

// readData reads an event's data, except for an outcome and a duration.
func (p *Provider) readData(b *body, data *event.Data) {
	for _, name := range slices.Sorted(maps.Keys(p.fields)) {
		if field, _ := event.CallFieldNamed(name); field != event.FieldOutcome && field != event.FieldDuration {
			data.Values[field] = b.text(p.fields[name])
		}
	}
	data.Values[event.FieldDirection] = provider.Direction(data.Values[event.FieldDirection])
	if _, own := b.first(p.paths.Data); own.IsObject() {
		data.Provider = own.Raw
	} else if len(p.paths.Data) == 0 {
		data.Provider = b.root.Raw
	}
}

// completeCustom refuses a custom event whose retry would be billed again. If paths.data finds nothing,
// the event keeps its whole body, so that what it says is neither lost nor left out of its meaning.
func (p *Provider) completeCustom(b *body, e *event.Event) {
	if e.LacksIdentity() {
		needed := strings.Join(slices.Concat(p.paths.ID, p.paths.Sequence, p.paths.Time), " or ")
		b.Check(fmt.Errorf("%s is missing, so a repeat of this %s can't be told from a new one", needed, e.Type))
	}
	if e.Data.Provider == "" {
		e.Data.Provider = b.root.Raw
	}
}

// typeOf joins the values at the type's paths with colons, and looks that up in `types`. While that
// finds nothing it drops the last value, so that "status:ended" is tried before "status". It returns
// "" for a type that is not listed.
func (p *Provider) typeOf(b *body) event.Type {
	var parts []string
	for _, path := range p.paths.Type {
		if part := b.text([]string{path}); part != "" {
			parts = append(parts, part)
		}
	}
	if len(parts) == 0 {
		b.Check(fmt.Errorf("%s is missing; the body has %s, but this source takes %s",
			p.paths.Type[0], provider.DescribeFields(b.root), p.BodyName()))
	}
	for ; len(parts) > 0; parts = parts[:len(parts)-1] {
		if ours, ok := provider.LookUp(p.types, strings.Join(parts, ":")); ok {
			return event.Type(ours)
		}
	}
	return ""
}
