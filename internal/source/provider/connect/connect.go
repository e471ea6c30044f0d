// Package connect verifies and decodes Amazon Connect's contact events, as an EventBridge API
// destination delivers them, and its contact records.
//
// Two copies of one event may have different envelope ids, so an event is identified by its own
// timestamp where it has one. DISCONNECTED, COMPLETED and the contact's record are all reports of
// the same end.
package connect

import (
	"cmp"
	"errors"
	"slices"
	"strings"
	"time"

	"github.com/tidwall/gjson"

	"github.com/ringonce/ringonce/internal/event"
	"github.com/ringonce/ringonce/internal/source/provider"
)

// Descriptor declares the provider.
func Descriptor() *provider.Descriptor {
	return &provider.Descriptor{
		Name:             "amazon-connect",
		Title:            "Amazon Connect",
		New:              func(provider.Settings) provider.Provider { return Provider{} },
		RetryHorizon:     24 * time.Hour, // the longest that an EventBridge rule retries
		HasGlobalCallIDs: true,
	}
}

// Provider reads one source's events.
type Provider struct{}

// FieldNames implements [provider.FieldNamer].
func (Provider) FieldNames() provider.FieldNames {
	return provider.FieldNames{
		CallSID:  "detail.contactId",
		Time:     "its timestamp in detail",
		Duration: "up to detail.disconnectTimestamp",
	}
}

// Essential lists the fields that say which event this is and what it bills.
func (Provider) Essential() []string {
	return []string{
		"id", "account", "time", "detail-type",
		"detail.eventType", "detail.contactId", "detail.channel", "detail.initiationMethod",
		"detail.initiationTimestamp", "detail.connectedToSystemTimestamp", "detail.disconnectTimestamp",
		"detail.queueInfo.enqueueTimestamp", "detail.agentInfo.connectedToAgentTimestamp",
	}
}

// RedactionHints spares the other fields that decide the bill. They are not essential, so that
// `redact` may name them.
func (Provider) RedactionHints() provider.RedactionHints {
	spared := []string{"AWSAccountId", "InstanceARN", "Contact.Id", "Contact.Arn"}
	for _, field := range []string{
		"contactId", "channel", "initiationMethod", "initiationTimestamp", "connectedToSystemTimestamp", "disconnectTimestamp",
		"disconnectReason", "disconnectReason.code", "answeringMachineDetectionStatus", "customerVoiceActivity.greetingStartTimestamp",
		"agentInfo.connectedToAgentTimestamp", "agent.connectedToAgentTimestamp",
	} {
		spared = append(spared, field, "detail."+field, "Contact."+field)
	}
	return provider.RedactionHints{Spared: spared}
}

// Verify checks a shared key, since EventBridge signs nothing.
func (Provider) Verify(r provider.Request, secrets []string) (string, error) {
	if secret, ok := provider.MatchToken(r.Header.Get("X-Api-Key"), secrets); ok {
		return secret, nil
	}
	if secret, ok := provider.MatchBasic(r.Header, secrets); ok {
		return secret, nil
	}
	return "", errors.New("neither X-Api-Key nor Basic authorization has one of the secrets; check the EventBridge connection")
}

// contact is one body that is being decoded. Its fields are found in any letter case, because
// records differ from events in that, and so do AWS's own samples of events.
type contact struct {
	provider.Fields
	// envelope is the whole body, and detail is the part with the contact's fields.
	envelope, detail gjson.Result
	// isRecord says that the body describes a whole contact, and not one event of it.
	isRecord    bool
	id, account string
}

func (c *contact) text(path string) string    { return c.TextAt(c.detail, path) }
func (c *contact) word(path string) string    { return strings.ToUpper(c.text(path)) }
func (c *contact) time(path string) time.Time { return c.TimeAt(c.detail, path) }

// name returns a field's name for an error.
func (c *contact) name(field string) string {
	if c.isRecord {
		return strings.ToUpper(field[:1]) + field[1:]
	}
	return "detail." + field
}

// Decode reads one EventBridge event or one record. It ignores contacts that are not calls, such as chats.
func (Provider) Decode(body []byte) (*event.Event, error) { return decode(body, (*contact).decodeEnd) }

// DecodeFormer implements [provider.FormerReader]. The first release billed an end by its
// timestamps and its direction alone.
func (Provider) DecodeFormer(body []byte) *event.Event {
	e, err := decode(body, (*contact).billByTimestamps)
	if err != nil {
		return nil
	}
	return e
}

// decode takes the function that gives an end its outcome and its duration.
func decode(body []byte, bill func(*contact, *event.Event)) (*event.Event, error) {
	root, err := provider.ParseObject(body)
	if err != nil {
		return nil, err
	}
	c := &contact{envelope: root}
	err = c.find()
	e := &event.Event{Scope: event.Scope{Account: c.account}, Sequence: event.NoSequence}
	if err != nil {
		return e, err
	}
	c.Check(provider.CheckID(c.name("contactId"), c.id))
	if c.Err != nil {
		return e, c.Err
	}
	e.CallSID = c.id

	channel := c.text("channel")
	if channel == "" {
		return e, errors.New(c.name("channel") + " is missing, so this may not be a call")
	}
	if !strings.EqualFold(channel, "VOICE") {
		if !slices.Contains([]string{"CHAT", "TASK", "EMAIL"}, strings.ToUpper(channel)) {
			e.Unknown = provider.Unknown("channel", channel)
		}
		return e, cmp.Or(c.Err, provider.ErrIgnored)
	}
	if isMapped := c.decodeType(e); !isMapped {
		return e, cmp.Or(c.Err, provider.ErrIgnored)
	}
	if e.Type == event.Ended {
		bill(c, e)
	}
	if e.Time.IsZero() {
		e.Time = c.TimeAt(root, "time")
	}
	c.describe(e)
	return e, c.Err
}

// decodeType sets the event's type, its time and the data that belong to that type. It reports
// whether the type is one that gives an event.
func (c *contact) decodeType(e *event.Event) bool {
	values := &e.Data.Values
	eventType := c.word("eventType")
	if c.isRecord {
		eventType = "DISCONNECTED"
	}
	switch eventType {
	case "INITIATED":
		e.Type = event.Initiated
		e.Time = c.time("initiationTimestamp")
	case "CONNECTED_TO_SYSTEM":
		e.Type = event.Answered
		e.Time = c.time("connectedToSystemTimestamp")
	case "QUEUED":
		e.Type = event.Queued
		e.Time = c.time("queueInfo.enqueueTimestamp")
		values[event.FieldQueue] = c.text("queueInfo.queueArn")
	case "CONNECTED_TO_AGENT":
		e.Type = event.AgentConnected
		e.Time = c.time("agentInfo.connectedToAgentTimestamp")
		values[event.FieldAgentID] = c.text("agentInfo.agentArn")
	case "DISCONNECTED", "COMPLETED":
		e.Type = event.Ended
		e.Time = c.time("disconnectTimestamp")
		if c.isRecord && e.Time.IsZero() {
			c.Check(errors.New("DisconnectTimestamp is missing, so this contact has not ended"))
		}
	case "CONTACT_DATA_UPDATED", "PAUSED", "RESUMED": // a pause is not a call on hold
		e.Type = event.Updated
		e.ID = c.TextAt(c.envelope, "id")
		values[event.FieldStatus] = strings.ToLower(eventType)
	case "":
		c.Check(errors.New("detail.eventType is missing"))
		return false
	default:
		return false
	}
	return true
}

// directions says for each initiation method whether Connect dialled the call, which can then go
// unanswered.
var directions = map[string]string{
	"API": outbound, "CALLBACK": outbound, "CAMPAIGN_PREVIEW": outbound, "EXTERNAL_OUTBOUND": outbound, "OUTBOUND": outbound,
	"AGENT_REPLY": inbound, "DISCONNECT": inbound, "FLOW": inbound, "INBOUND": inbound, "MONITOR": inbound,
	"QUEUE_TRANSFER": inbound, "TRANSFER": inbound, "WEBRTC_API": inbound,
}

const inbound, outbound = "inbound", "outbound"

// direction returns "" if the contact does not say how the call began.
func (c *contact) direction() string {
	method := c.word("initiationMethod")
	if method == "" {
		return ""
	}
	return cmp.Or(directions[method], inbound)
}

// describe sets the data that events of every type have.
func (c *contact) describe(e *event.Event) {
	values := &e.Data.Values
	values[event.FieldDirection] = c.direction()
	values[event.FieldFrom] = c.text("customerEndpoint.address")
	values[event.FieldTo] = c.text("systemEndpoint.address")
	if values[event.FieldDirection] == outbound {
		values[event.FieldFrom], values[event.FieldTo] = values[event.FieldTo], values[event.FieldFrom]
	}
	if previous := c.text("previousContactId"); previous != e.CallSID {
		values[event.FieldParentCallSID] = previous
	}
	if first := c.text("initialContactId"); first != e.CallSID {
		values[event.FieldRootCallSID] = first
	}
	e.Data.Provider = c.detail.Raw
}
