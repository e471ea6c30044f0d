package source

import (
	"bytes"
	"compress/gzip"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/ringonce/ringonce/internal/event"
	"github.com/ringonce/ringonce/internal/source/redact"
)

const (
	leaked = "made-up-credential"

	sourcesOfCredentials = `sources:
  vapi: {provider: vapi, secrets: []}
  mapped: {provider: json, secrets: [], paths: {call_sid: message.call.id, type: message.type}, types: {end-of-call-report: call.ended}}
  native: {provider: native, secrets: [], redact: [note]}`

	// reportWithCredentials has a credential in each place where Vapi's payload types have one.
	reportWithCredentials = `{"message":{"type":"end-of-call-report","endedReason":"customer-ended-call",
		"phoneNumber":{"number":"+15555550101","twilioAuthToken":"$","twilioApiKey":"$","twilioApiSecret":"$",
			"authentication":{"username":"pbx","password":"$"},"serverUrlSecret":"$","server":{"secret":"$"}},
		"assistant":{"credentials":[{"provider":"azure-openai","openAIKey":"$"},{"gcpKey":{"privateKey":"$"}}],
			"server":{"url":"https://example.com","headers":{"X-Mine":"$"}},"voice":{"server":{"headers":{"X-Mine":"$"}}},
			"model":{"headers":{"X-Mine":"$"},"tools":[{"headers":{"properties":{"X-Mine":{"value":"$"}}}}]},
			"hooks":[{"do":[{"tool":{"headers":{"properties":{"X-Mine":{"value":"$"}}}}}]}]},
		"call":{"id":"c1","transport":{"callToken":"$"},"workflow":{"credentials":[{"hmacSecret":"$"}]},
			"assistantOverrides":{"credentials":[{"ocpApimSubscriptionKey":"$"}],"tools:append":[{"headers":{"X-Mine":"$"}}]},
			"squad":{"membersOverrides":{"credentials":[{"awsSecretAccessKey":"$"}]}}}}}`
)

func plainRecord(source string, value []byte) *kgo.Record {
	return &kgo.Record{Key: []byte("c1"), Value: value, Headers: []kgo.RecordHeader{{Key: headerSource, Value: []byte(source)}}}
}

func TestNoArrivalHasACredentialHoweverItsBodyCame(t *testing.T) {
	set := newSet(t, sourcesOfCredentials)
	body := []byte(strings.ReplaceAll(reportWithCredentials, "$", leaked))
	var zipped bytes.Buffer
	writer := gzip.NewWriter(&zipped)
	_, err := writer.Write(body)
	require.NoError(t, err)
	require.NoError(t, writer.Close())

	for _, source := range []string{"vapi", "mapped"} {
		prepared := prepareOne(t, set.Named(source), string(body))
		assert.NotContains(t, string(prepared.Body), leaked)
		assert.Contains(t, prepared.Event.Data.Provider, `"username":"pbx"`)
		requireReadsBack(t, set, *prepared)

		ofEarlierGateway := prepared.Record(newKeyer())
		ofEarlierGateway.Value = body
		for _, record := range []*kgo.Record{ofEarlierGateway, plainRecord(source, body), plainRecord(source, zipped.Bytes())} {
			read, _ := set.Read(newKeyer(), record)
			assert.True(t, read.Masked)
			assert.Equal(t, string(prepared.Body), string(read.Body))
			assert.Equal(t, prepared.Event.Data, read.Event.Data)
		}
	}

	for _, record := range []*kgo.Record{
		plainRecord("native", body), plainRecord("missing", body), plainRecord("missing", zipped.Bytes()),
		plainRecord("vapi", body[:len(body)-1]), plainRecord("vapi", []byte("["+string(body)+"]")),
	} {
		read, parts := set.Read(newKeyer(), record)
		require.Error(t, read.Err)
		for _, a := range append(parts, read) {
			assert.True(t, a.Masked)
			assert.NotContains(t, string(a.Body), leaked)
		}
	}
}

// An update without an id is identified by its time and all its data, credentials included.
func TestMaskingACredentialDoesNotChangeAKey(t *testing.T) {
	set := newSet(t, sourcesOfCredentials)
	// The keys are those that the release which masked no credentials gave these bodies.
	for data, key := range map[string]string{
		`"twilioAuthToken":"one"`:                  "f513cc613ec4e5152bc07f92cd649291",
		`"twilioAuthToken":"two"`:                  "f513cc613ec4e515fe8fce1858eb09e2",
		`"twilioAuthToken":"one","note":"private"`: "f513cc613ec4e5153ffbf521e73d8072",
	} {
		a := prepareOne(t, set.Named("native"), `{"call_sid":"c1","type":"call.updated","time":1772445960,"data":{`+data+`}}`)
		assert.Contains(t, a.Event.Data.Provider, redact.CredentialMask)
		assert.Equal(t, key, a.Key(newKeyer()).String())
		requireReadsBack(t, set, *a)
	}

	withID := prepareOne(t, set.Named("native"), `{"call_sid":"c1","type":"call.updated","id":"1","data":{"twilioAuthToken":"one"}}`)
	assert.Equal(t, event.Key{}, withID.Event.UnmaskedKey, "a key that needs no header gets none")
}

func TestAUsualNameOfACredentialIsDataInAUsersOwnEvents(t *testing.T) {
	set := newSet(t, sourcesOfCredentials)
	own := prepareOne(t, set.Named("native"), `{"call_sid":"c1","type":"call.ended","id":"1","data":{"api_key":"customer-7"}}`)
	assert.Contains(t, own.Event.Data.Provider, `"api_key":"customer-7"`)

	vendors := prepareOne(t, set.Named("mapped"), `{"message":{"type":"end-of-call-report","call":{"id":"c1"},"api_key":"customer-7"}}`)
	assert.NotContains(t, string(vendors.Body), "customer-7")
}
