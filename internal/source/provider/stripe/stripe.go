// Package stripe verifies and decodes Stripe's events. An event's subject is its object, such as an
// invoice, and its effect has the type stripe.TYPE.
//
// An event is identified by its id. But one change can give two events with different ids, so an
// event of a type that happens once to an object is identified by the object and the type alone.
package stripe

import (
	"cmp"
	"crypto/hmac"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/tidwall/gjson"

	"github.com/ringonce/ringonce/internal/event"
	"github.com/ringonce/ringonce/internal/source/provider"
)

// Descriptor declares the provider.
func Descriptor() *provider.Descriptor {
	return &provider.Descriptor{
		Name:             "stripe",
		Title:            "Stripe",
		New:              func(s provider.Settings) provider.Provider { return Provider{OnceTypes: s.OnceTypes} },
		RetryHorizon:     3 * 24 * time.Hour,
		Keys:             []string{provider.KeyOnce, "once_types"},
		Check:            check,
		TypePrefix:       event.StripePrefix,
		NamesEnvironment: true,
		// Any event may be named in `once` or `once_types`.
		DependsOnSettings: func(*event.Event) bool { return true },
	}
}

func check(c provider.Checker, s *provider.Settings) {
	for key, secret := range c.Secrets() {
		if !strings.HasPrefix(secret, "whsec_") {
			c.Warn(key, "an endpoint's signing secret starts with whsec_, and this does not; an API key signs nothing")
		}
	}
	if !c.Has("once_types") {
		s.OnceTypes = defaultOnceTypes()
	}
	// A type may also be written as its effect spells it, with the prefix.
	for i, name := range s.OnceTypes {
		s.OnceTypes[i] = strings.TrimPrefix(strings.ToLower(name), event.StripePrefix)
	}
}

// defaultOnceTypes lists the types that happen at most once to an object. It leaves out those that
// can recur (updates, refunds, failures) and those of objects whose ids their owner chooses and
// may use again (products, plans, coupons).
func defaultOnceTypes() []string {
	return []string{
		"charge.captured", "charge.dispute.created", "charge.succeeded",
		"checkout.session.async_payment_failed", "checkout.session.async_payment_succeeded",
		"checkout.session.completed", "checkout.session.expired",
		"credit_note.created", "credit_note.voided",
		"customer.created", "customer.deleted", "customer.subscription.created", "customer.subscription.deleted",
		"invoice.created", "invoice.deleted", "invoice.finalized", "invoice.paid", "invoice.payment_succeeded", "invoice.voided",
		"payment_intent.canceled", "payment_intent.created", "payment_intent.succeeded",
		"payout.canceled", "payout.created", "payout.failed", "payout.paid",
		"refund.created", "setup_intent.canceled", "setup_intent.created", "setup_intent.succeeded", "transfer.created",
	}
}

// Provider reads one source's events.
type Provider struct {
	// OnceTypes are the types that happen at most once to an object.
	OnceTypes []string
}

// FieldNames implements [provider.FieldNamer].
func (Provider) FieldNames() provider.FieldNames {
	return provider.FieldNames{CallSID: "data.object.id", Time: "created"}
}

// Essential lists the fields that say which event this is and what it bills.
func (Provider) Essential() []string {
	paths := []string{"id", "type", "created", "livemode", "account", "data.object.id", "data.object.object", "data.object.currency"}
	for _, name := range usualFields {
		paths = append(paths, "data.object."+name)
	}
	return paths
}

// RedactionHints spares the other amounts. They are not essential, so that `redact` may name them.
func (Provider) RedactionHints() provider.RedactionHints {
	return provider.RedactionHints{Spared: amountPaths()}
}

// Verify accepts any of the header's v1 signatures by any of the secrets, because there are several
// of each while a secret is being rotated.
func (Provider) Verify(r provider.Request, secrets []string) (string, error) {
	var timestamp string
	var signatures [][]byte
	for item := range strings.SplitSeq(r.Header.Get("Stripe-Signature"), ",") {
		name, value, _ := strings.Cut(strings.TrimSpace(item), "=")
		switch name {
		case "t":
			timestamp = value
		case "v1":
			if signature, err := hex.DecodeString(value); err == nil {
				signatures = append(signatures, signature)
			}
		}
	}
	if len(signatures) == 0 {
		return "", errors.New("the header Stripe-Signature is missing or has no v1 signature")
	}
	if err := provider.CheckFresh("Stripe-Signature", timestamp); err != nil {
		return "", err
	}
	for _, secret := range secrets {
		mac := hmac.New(sha256.New, []byte(secret)) // the key is the whole secret, whsec_ included
		mac.Write([]byte(timestamp + "."))
		mac.Write(r.Body)
		want := mac.Sum(nil)
		if slices.ContainsFunc(signatures, func(signature []byte) bool { return hmac.Equal(signature, want) }) {
			return secret, nil
		}
	}
	return "", errors.New("no secret gives this Stripe-Signature; each endpoint has its own whsec_ secret, in live and in test mode")
}

// Decode reads one event.
func (p Provider) Decode(body []byte) (*event.Event, error) {
	root, err := provider.ParseObject(body)
	if err != nil {
		return nil, err
	}
	var f provider.Fields
	e := &event.Event{Scope: event.Scope{Account: f.TextAt(root, "account")}, Sequence: event.NoSequence, ID: f.TextAt(root, "id")}
	theirType := strings.ToLower(f.TextAt(root, "type"))
	object := f.Member(root, "data.object")
	if !object.IsObject() {
		return e, whyNoObject(root)
	}
	livemode := f.Member(root, "livemode")
	f.Check(provider.CheckID("id", e.ID))
	f.Check(provider.CheckID("type", theirType))
	isLive, err := strconv.ParseBool(livemode.String())
	if err != nil {
		f.Check(errors.New("livemode is missing, so this may be a test"))
	}
	objectID := f.TextAt(object, "id")
	subject := cmp.Or(objectID, f.TextAt(object, "object"), e.ID)
	if objectID == "" {
		if owner := ownerOf(object); owner != "" {
			// The owner's id alone would order this event among the owner's own, and could make those late.
			e.FormerSubject = subject
			subject += ":" + owner
		}
	}
	f.Check(provider.CheckID("data.object.id", subject))
	if f.Err != nil {
		return e, f.Err
	}

	e.CallSID = subject
	e.Type = event.Type(event.StripePrefix + theirType)
	e.Time = f.TimeAt(root, "created")
	e.Scope.Environment = "test"
	if isLive {
		e.Scope.Environment = "live"
	}
	if objectID != "" && slices.Contains(p.OnceTypes, theirType) {
		e.ID = "" // with no id, the subject and the type are all of the event's identity
	}
	setMoney(e, moneyOf(theirType, object, root.Get("data.previous_attributes")))
	e.Data.Provider = root.Raw
	return e, f.Err
}

// DecodeFormer implements [provider.FormerReader]. The first release took every event's amount
// from the usual fields.
func (p Provider) DecodeFormer(body []byte) *event.Event {
	e, err := p.Decode(body)
	if err != nil {
		return nil
	}
	var f provider.Fields
	setMoney(e, usualMoney(f.Member(gjson.Parse(e.Data.Provider), "data.object")))
	return e
}

func setMoney(e *event.Event, m money) {
	e.Data.Values[event.FieldAmount] = m.amount
	e.Data.Values[event.FieldCurrency] = m.currency
}

// ownerOf says whose an object without an id is, such as the subscription of an upcoming invoice.
// It returns "" for an object that an account has only one of, such as its balance.
func ownerOf(object gjson.Result) string {
	var owner string
	for _, path := range []string{"subscription", "parent.subscription_details.subscription", "customer", "customer_account"} {
		owner = cmp.Or(owner, idOf(object.Get(path)))
	}
	if alert := idOf(object.Get("alert")); alert != "" {
		return alert + ":" + owner // one customer can set off several alerts
	}
	return owner
}

// idOf reads a reference to an object, which is either its id or the whole object.
func idOf(reference gjson.Result) string { return cmp.Or(reference.Str, reference.Get("id").Str) }

// whyNoObject returns the error for a body that lacks data.object. A thin event is valid without one.
func whyNoObject(root gjson.Result) error {
	const expected = "expected one Stripe event, with its object in data.object"
	switch kind := root.Get("object").Str; {
	case kind == "v2.core.event" || root.Get("related_object").Exists():
		return provider.ErrIgnored
	case kind == "list" || kind == "search_result":
		return errors.New("this looks like a page of a list from Stripe's API; " + expected + ", so send the items of data")
	case root.Get("detail-type").Exists():
		return errors.New("this looks like an EventBridge event; " + expected + ", so send only its detail")
	case kind != "" && kind != "event":
		return errors.New("this looks like a Stripe object without the event around it; " + expected)
	default:
		return errors.New("this is a JSON object without data.object, which has " + provider.DescribeFields(root) + "; " + expected)
	}
}
