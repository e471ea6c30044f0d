package event

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// docs/guides/erase-a-call.md lists the removed fields too.
func TestTheProcessorAndTheRelayEraseTheSameFields(t *testing.T) {
	e := &Event{
		Scope:   Scope{Tenant: "acme", Provider: "twilio", Account: "AC1", Environment: "live"},
		CallSID: "CA1",
		Type:    Ended,
		Time:    time.Unix(1, 0),
		Data:    Data{Provider: `{"CallerName":"Ada"}`, Labels: []byte(`{"plan":"gold"}`)},
	}
	for f := range fieldCount {
		e.Data.Values[f] = "1"
	}
	whole, err := ReadPublished((&Effect{Event: e}).JSON())
	require.NoError(t, err)
	e.Data.Erase()
	fromProcessor, err := ReadPublished((&Effect{Event: e, IsErased: true}).JSON())
	require.NoError(t, err)
	require.Equal(t, string(fromProcessor.JSON), string(whole.Erased().JSON))
	assert.True(t, fromProcessor.IsErased)

	var removed []string
	for name := range whole.Data.ForEach {
		isRemoved := !fromProcessor.Data.Get(name.Str).Exists()
		assert.Equal(t, isRemoved, IsErasedPath("data."+name.Str), name.Str)
		if isRemoved {
			removed = append(removed, name.Str)
		}
	}
	assert.Equal(t, []string{"from", "to", "digits", "speech", "target", "recording_url", "summary", "provider"}, removed)
	assert.False(t, IsErasedPath("provider"), "that is the scope's provider")
}
