// Package native verifies and decodes events in ringonce's own JSON form, and
// the same events as CloudEvents.
package native

import (
	"cmp"
	"errors"
	"fmt"
	"strings"

	"github.com/tidwall/gjson"

	"github.com/ringonce/ringonce/internal/event"
	"github.com/ringonce/ringonce/internal/source/provider"
)

// Name is the provider's name in the configuration and in scopes.
const Name = "native"

// Descriptor declares the provider.
func Descriptor() *provider.Descriptor {
	return &provider.Descriptor{
		Name: Name,
		New: func(s provider.Settings) provider.Provider {
			return Provider{Types: s.Types, HasAccounts: s.HasAccounts}
		},
		Keys:             []string{provider.KeySpeaksFor, provider.KeyTypes},
		Check:            checkSecrets,
		TakesCloudEvents: true,
		NamesAccounts:    func(s provider.Settings) bool { return s.HasAccounts },
	}
}

// Provider reads one source's events.
type Provider struct {
	// Types maps the sender's own type names to ringonce's, and to the user's custom types.
	Types map[string]string
	// HasAccounts says that the field `account` is read. Otherwise it is ignored, like any unknown field.
	HasAccounts bool
}

// FieldNames implements [provider.FieldNamer].
func (Provider) FieldNames() provider.FieldNames {
	return provider.FieldNames{Duration: "data.duration_seconds"}
}

// RedactionHints implements [provider.RedactionHinter].
func (Provider) RedactionHints() provider.RedactionHints {
	return provider.RedactionHints{IsUsersOwn: true}
}

// Essential lists the fields that say which event this is and what it bills.
func (Provider) Essential() []string {
	return []string{
		"specversion", "call_sid", "subject", "account", "type", "id", "sequence", "time",
		"data.call_sid", "data.outcome", "data.duration_seconds",
	}
}

// Decode reads one event, in ringonce's own form or as a structured CloudEvent.
func (p Provider) Decode(body []byte) (*event.Event, error) {
	root, err := provider.ParseObject(body)
	if err != nil {
		return nil, fmt.Errorf("%w; %s", err, expectedShape)
	}
	var f provider.Fields
	e := &event.Event{}
	if p.HasAccounts {
		e.Scope.Account = f.TextAt(root, "account")
	}
	isCloud := isCloudEvent(&f, root)
	callSID, idErr := callSIDOf(root, isCloud)
	if idErr == nil {
		e.CallSID = callSID
	} else if !isCloud {
		return e, idErr
	}

	theirType := f.TextAt(root, "type")
	e.Type = p.typeOf(theirType)
	if e.Type == "" {
		// A CloudEvent that is ignored need not be about a call, so a missing subject is no error here.
		return e, cmp.Or(f.Err, provider.CheckID("type", theirType), provider.ErrIgnored)
	}
	f.Check(idErr)
	e.ID = f.TextAt(root, "id")
	e.Time = f.TimeAt(root, "time")
	if isCloud && e.ID != "" {
		readCloudEvent(&f, e, root)
	} else {
		e.Sequence, err = provider.ParseSequence("sequence", f.TextAt(root, "sequence"))
		f.Check(err)
	}
	data := f.Member(root, "data")
	switch {
	case isCloud && f.Member(root, "data_base64").Type != gjson.Null:
		f.Check(errBadBase64) // cloudevents.Unwrap has replaced every data_base64 that it could decode
	case data.Type != gjson.Null && !data.IsObject():
		f.Check(errors.New("data must be an object; ringonce reads no text or XML, and no JSON that is inside a string"))
	case e.IsCustom():
		decodeCustomData(&e.Data, data)
	default:
		decodeData(&f, &e.Data, data)
	}
	if e.ID == "" && e.Sequence == event.NoSequence && e.Time.IsZero() {
		f.Check(errors.New("one of id, sequence and time is needed, to tell a repeat from a new event"))
	}
	return e, f.Err
}

const expectedShape = "a native event is a JSON object with call_sid and type, and a CloudEvent is one with specversion"

// callSIDOf returns the id of the call that an event is about.
func callSIDOf(root gjson.Result, isCloud bool) (string, error) {
	var f provider.Fields
	callSID := f.TextAt(root, "call_sid")
	if isCloud {
		callSID = cmp.Or(f.TextAt(f.Member(root, "data"), "call_sid"), f.TextAt(root, "subject"), callSID)
	}
	switch {
	case f.Err != nil:
		return "", f.Err
	case callSID != "":
		return callSID, provider.CheckID("call_sid", callSID)
	case isCloud:
		return "", errors.New("subject is missing, and so is data.call_sid")
	default:
		return "", fmt.Errorf("call_sid is missing; the body has %s, but %s", provider.DescribeFields(root), expectedShape)
	}
}

// typeOf returns the type that a sender's name stands for, or "" if its events are ignored. A custom
// type counts only if `types` lists it, so that a sender can't create types, and metrics, at will.
func (p Provider) typeOf(theirs string) event.Type {
	if mapped, ok := provider.LookUp(p.Types, theirs); ok {
		return event.Type(mapped)
	}
	ours := event.Type(strings.ToLower(theirs))
	if ours.IsInput() {
		return ours
	}
	for _, listed := range p.Types {
		if event.Type(listed) == ours {
			return ours
		}
	}
	return ""
}

// decodeCustomData keeps a custom event's data whole, because all of it is the event's meaning. The
// fields that ringonce has a name for are set as well, where their values fit. A value that does not
// fit is no error, since a name such as `outcome` may mean something else in the user's own type.
func decodeCustomData(data *event.Data, object gjson.Result) {
	decodeData(new(provider.Fields), data, object)
	data.Provider = "{}" // so that a copy with data conflicts with a copy that has none
	if object.IsObject() {
		data.Provider = object.Raw
	}
}

// decodeData reads the member `data`. Fields that ringonce has no name for go into data.Provider,
// together with the members of an object `provider`, if the sender wrote one.
func decodeData(f *provider.Fields, data *event.Data, object gjson.Result) {
	if object.Type == gjson.Null {
		return
	}
	var own strings.Builder // data.Provider, without its closing brace
	beginMember := func() {
		if own.Len() > 0 {
			own.WriteByte(',')
			return
		}
		own.Grow(len(object.Raw)) // one allocation holds all that can follow
		own.WriteByte('{')
	}
	object.ForEach(func(name, value gjson.Result) bool {
		switch field, known := event.CallFieldNamed(name.Str); {
		case known:
			text := f.Text("data."+name.Str, value)
			if earlier := data.Values[field]; earlier != "" && earlier != text {
				f.Check(provider.GivenTwice("data." + name.Str))
			}
			data.Values[field] = text
		case name.Str == "call_sid": // Decode has read it
		case name.Str != "provider" || !value.IsObject():
			beginMember()
			own.WriteString(name.Raw)
			own.WriteByte(':')
			own.WriteString(value.Raw)
		case value.Raw != "{}":
			beginMember()
			own.WriteString(value.Raw[1 : len(value.Raw)-1]) // without its braces
		}
		return true
	})
	if own.Len() > 0 {
		own.WriteByte('}')
		data.Provider = own.String()
	}

	var err error
	values := &data.Values
	values[event.FieldDuration], err = provider.ParseSeconds("data.duration_seconds", values[event.FieldDuration])
	f.Check(err)
	values[event.FieldOutcome], err = provider.ParseOutcome("data.outcome", values[event.FieldOutcome])
	f.Check(err)
}
