package provider_test

import (
	"errors"
	"fmt"

	"github.com/ringonce/ringonce/internal/event"
	"github.com/ringonce/ringonce/internal/source/provider"
)

// pbx is the provider for a sender that reports nothing but hangups.
type pbx struct{}

func (pbx) Essential() []string { return []string{"call", "what", "seconds"} }

func (pbx) Verify(r provider.Request, secrets []string) (string, error) {
	secret, ok := provider.MatchToken(r.Header.Get("X-Token"), secrets)
	if !ok {
		return "", errors.New("the header X-Token has none of the secrets")
	}
	return secret, nil
}

func (pbx) Decode(body []byte) (*event.Event, error) {
	root, err := provider.ParseObject(body)
	if err != nil {
		return nil, err
	}
	var f provider.Fields
	callSID := f.TextAt(root, "call")
	f.Check(provider.CheckID("call", callSID))
	if f.Err != nil {
		return nil, f.Err
	}
	// Without a sequence number, the event is held for reorder_wait in case an earlier one follows.
	e := &event.Event{CallSID: callSID, Sequence: event.NoSequence}
	if f.TextAt(root, "what") != "hangup" {
		return e, provider.ErrIgnored
	}
	seconds, err := provider.ParseSeconds("seconds", f.TextAt(root, "seconds"))
	f.Check(err)
	// An end's outcome and duration are what is billed. Data.Provider passes the whole body on.
	e.Type = event.Ended
	e.Data.Values[event.FieldOutcome] = event.OutcomeCompleted
	e.Data.Values[event.FieldDuration] = seconds
	e.Data.Provider = root.Raw
	return e, f.Err
}

// This is a whole provider. Its descriptor's line in package builtin is all that it lacks.
func Example() {
	descriptor := &provider.Descriptor{
		Name: "pbx",
		New:  func(provider.Settings) provider.Provider { return pbx{} },
	}

	e, err := descriptor.New(provider.Settings{}).Decode([]byte(`{"call": "c1", "what": "hangup", "seconds": 42}`))
	fmt.Println(e.CallSID, e.Type, e.Data.Values[event.FieldDuration], err)
	// Output: c1 call.ended 42 <nil>
}
