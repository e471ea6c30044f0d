package source

import (
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/ringonce/ringonce/internal/event"
)

const (
	stripeSettings = "sources: {pay: {provider: stripe, secrets: [], once: [{effect: order.paid, key: data.object.order, types: [invoice.paid], keep: 400d}]}}"
	invoicePaid    = `{"id":"evt_1","type":"invoice.paid","livemode":true,"data":{"object":{"id":"in_1","order":"o1"}}}`
)

func prepareOne(t *testing.T, src *Source, body string) *Arrival {
	t.Helper()
	arrivals, err := src.Prepare(newKeyer(), []byte(body), &Origin{ReceivedAt: time.Now().UTC().Truncate(time.Millisecond)})
	require.NoError(t, err)
	require.Len(t, arrivals, 1)
	return &arrivals[0]
}

func TestOnlyTheInstallationCanMakeAClaim(t *testing.T) {
	set, keyer := newSet(t, stripeSettings), newKeyer()
	claim := prepareOne(t, set.Named("pay"), invoicePaid).Claims()[0]
	read, _ := set.Read(keyer, claim.Record(keyer))
	assert.Equal(t, &Claim{Effect: "order.paid", Keep: 400 * 24 * time.Hour}, read.Claim)

	otherOrder, otherTenant := claim.Record(keyer), claim.Record(keyer)
	otherOrder.Key = []byte("o2")
	scope := slices.IndexFunc(otherTenant.Headers, func(h kgo.RecordHeader) bool { return h.Key == headerScope })
	otherTenant.Headers[scope].Value = []byte("/ringonce/other/stripe/default/live")
	for _, forged := range []*kgo.Record{otherOrder, otherTenant, claim.Record(event.NewKeyer([]byte("a guess"), time.Second))} {
		read, _ := set.Read(keyer, forged)
		assert.Nil(t, read.Event)
		assert.ErrorContains(t, read.Err, "was not written by this installation")
	}
}

func TestAProcessorThatLacksASourceReadsOnlyWhatItsSettingsCannotChange(t *testing.T) {
	keyer, without := newKeyer(), newSet(t, "")
	sent := prepareOne(t, newSet(t, "sources: {voice: {provider: twilio, secrets: [], tenant: acme}}").Named("voice"), "CallSid=CA1&CallStatus=busy")
	read, _ := without.Read(keyer, sent.Record(keyer))
	require.NoError(t, read.Err)
	assert.Equal(t, sent.Key(keyer), read.Key(keyer))

	read, _ = without.Read(keyer, prepareOne(t, newSet(t, stripeSettings).Named("pay"), invoicePaid).Record(keyer))
	assert.ErrorIs(t, read.Err, errUnknownSource, "or its order would never be paid")
}

func TestAStampsScopeHoldsWhateverTheSettingsSayNow(t *testing.T) {
	const settings = "sources: {voice: {provider: twilio, secrets: [], tenant: acme}}"
	keyer := newKeyer()
	sent := prepareOne(t, newSet(t, settings).Named("voice"), "AccountSid=AC1&CallSid=CA1&CallStatus=busy")
	for _, now := range []string{settings, twilioSettings, "sources: {voice: {provider: twilio, secrets: [], tenant: acme, environment: test}}"} {
		read, _ := newSet(t, now).Read(keyer, sent.Record(keyer))
		require.NoError(t, read.Err)
		assert.Equal(t, event.Scope{Tenant: "acme", Provider: "twilio", Account: "AC1", Environment: "live"}, read.Event.Scope)
	}
}

func TestEachRecordOfASourceKeepsItsOwnScope(t *testing.T) {
	set, keyer := newSet(t, twilioSettings), newKeyer()
	for _, account := range []string{"AC1", "AC1", "AC2", "AC1"} {
		sent := prepareOne(t, set.Named("voice"), "CallSid=CA1&CallStatus=busy&AccountSid="+account)
		read, _ := set.Read(keyer, sent.Record(keyer))
		require.NoError(t, read.Err)
		assert.Equal(t, account, read.Event.Scope.Account)
	}
}
