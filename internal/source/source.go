// Package source turns what a sender sends into events. It joins each configured source to its
// provider, and does everything that is the same for all providers.
//
// A request at the gateway takes these steps:
//
//  1. [Source.Verify] authenticates it (request.go).
//  2. [Source.Prepare] splits the body into events, redacts each, has the provider decode it, finds
//     its scope, and masks its credentials. The result is one [Arrival] for each event (arrival.go).
//  3. [Arrival.Record] makes the record for the events topic, with the scope and the time of
//     arrival stamped in its headers (record.go).
//
// The processor then calls [Set.Read], which decodes the record's body again and takes the rest
// from the stamp. For a record from a plain Kafka producer, Read does step 2 itself. Last,
// [Arrival.Recognise] gives the event its key, which can depend on earlier events (identity.go).
//
// The gateway, the processor and the commands all decode through this package, so they derive the
// same idempotency key from the same body. An Arrival holds nothing that its source redacts. The
// package does no I/O, and no result depends on an earlier one.
package source

import (
	"encoding/json"
	"maps"
	"slices"
	"sync/atomic"

	"github.com/ringonce/ringonce/config"
	"github.com/ringonce/ringonce/internal/event"
	"github.com/ringonce/ringonce/internal/kafka"
	"github.com/ringonce/ringonce/internal/source/provider"
	"github.com/ringonce/ringonce/internal/source/provider/builtin"
	"github.com/ringonce/ringonce/internal/source/redact"
)

// The names that logs and metrics use for sources that are not in the configuration.
const (
	// Plain is the source of a Kafka record that names no source.
	Plain = "kafka"
	// Unknown is the source of a record that names a source which is not configured. The name in
	// the record is not used, so that a producer can't create metric labels at will.
	Unknown = "unknown"
	// Drill is the source of the drill's calls. No configured source can have this name.
	Drill = "_drill"
)

// Source is one route by which events come: its settings, joined to its provider.
//
// The Source of an [Arrival] that has no event may have nothing but a Name.
type Source struct {
	Name string
	config.Source
	// Descriptor is what the source's provider declares about itself.
	Descriptor *provider.Descriptor

	provider provider.Provider
	// forms is the provider again if its bodies can be forms, and otherwise nil.
	forms    provider.FormReader
	redactor *redact.Redactor
	// credentials masks what no configuration may keep.
	credentials *redact.Credentials

	// isNamed says that [Set.Named] finds the source, so that its records can carry its name.
	isNamed bool
	// isStandIn says that the source decodes in place of one that this process lacks.
	isStandIn bool
	// namesAccounts says that the source's events can say which account they belong to.
	namesAccounts bool
	// accountsHaveSecrets says that which secrets may sign a request depends on its body.
	accountsHaveSecrets bool
	// maxPayload is the largest value, in bytes, that a record may have.
	maxPayload int
	// labels has the labels of each account, as JSON.
	labels map[string]json.RawMessage
	// secretPlaces says where the configuration has each secret.
	secretPlaces map[string]SecretPlace
	// lastScope is the scope that was last read from a stamp.
	lastScope *atomic.Pointer[stampedScope]
}

// newSource builds a source from settings that have been checked.
func newSource(name string, settings config.Source, cfg *config.Config) *Source {
	descriptor := builtin.Named(settings.Provider)
	forProvider := providerSettings(&settings, cfg)
	s := &Source{
		Name:          name,
		Source:        settings,
		Descriptor:    descriptor,
		provider:      descriptor.New(forProvider),
		namesAccounts: descriptor.EventsNameAccounts(forProvider),
		maxPayload:    kafka.MaxPayloadBytes(cfg),
		labels:        map[string]json.RawMessage{},
		secretPlaces:  map[string]SecretPlace{},
		lastScope:     new(atomic.Pointer[stampedScope]),
	}
	s.forms, _ = s.provider.(provider.FormReader)
	var hints provider.RedactionHints
	if hinter, ok := s.provider.(provider.RedactionHinter); ok {
		hints = hinter.RedactionHints()
	}
	rules := s.redactionRules(hints)
	s.redactor = redact.New(rules)
	credentials := hints.Credentials
	if !hints.IsUsersOwn {
		credentials = append(redact.UsualCredentials(), credentials...)
	}
	s.credentials = redact.NewCredentials(credentials, rules.Essential)
	s.addSecretPlaces("", s.Secrets)
	for _, id := range slices.Sorted(maps.Keys(s.Accounts)) {
		account := s.Accounts[id]
		s.addSecretPlaces(id, account.Secrets)
		if len(account.Secrets) > 0 {
			s.accountsHaveSecrets = true
		}
		if len(account.Labels) > 0 {
			s.labels[id], _ = json.Marshal(account.Labels) // a map of strings always encodes
		}
	}
	return s
}

// providerSettings copies what a provider reads. Package config has a twin of this function, which
// it can't export.
func providerSettings(s *config.Source, cfg *config.Config) provider.Settings {
	return provider.Settings{
		PublicURL:      cfg.Gateway.PublicURL,
		HasAccounts:    len(s.Accounts) > 0,
		DefaultAccount: s.SpeaksFor.Account,
		TenantFrom:     s.TenantFrom,
		ForwardTo:      s.ForwardTo,
		GatherFrom:     s.GatherFrom,
		OnceTypes:      s.OnceTypes,
		Types:          s.Types,
		Signature:      provider.Signature(s.Signature),
		Paths:          provider.Paths(s.Paths),
		Fields:         s.Fields,
		Outcomes:       s.Outcomes,
	}
}

// redactionRules joins what the source asks to have masked with what its provider and its other
// settings need to have left alone.
func (s *Source) redactionRules(hints provider.RedactionHints) redact.Rules {
	rules := redact.Rules{
		Named:     s.Redact,
		Essential: slices.Concat(s.provider.Essential(), hints.Spared, []string{s.TenantFrom}),
		Repeats:   hints.Repeats,
	}
	for _, rule := range s.Once {
		rules.Essential = append(rules.Essential, rule.Key)
		rules.Essential = slices.AppendSeq(rules.Essential, maps.Keys(rule.When))
	}
	if !s.KeepCardNumbers {
		rules.Spoken = slices.Concat(redact.SpokenFields(), hints.Spoken)
	}
	return rules
}

// SecretPlace says where the configuration has a secret, so that a metric can count the secret's
// use without revealing it.
type SecretPlace struct {
	// Account is empty for one of the source's own secrets.
	Account string
	// Number is the secret's position in its list, counted from 1.
	Number int
}

// PlaceOf returns where the configuration has a secret. If it has the secret in several places,
// the source's own list comes first, and then the accounts in the order of their ids.
func (s *Source) PlaceOf(secret string) (SecretPlace, bool) {
	place, ok := s.secretPlaces[secret]
	return place, ok
}

func (s *Source) addSecretPlaces(account string, secrets []string) {
	for i, secret := range secrets {
		if _, taken := s.secretPlaces[secret]; !taken {
			s.secretPlaces[secret] = SecretPlace{Account: account, Number: i + 1}
		}
	}
}

// DrillSecret returns the secret that signs the requests of the source [Drill]. It is derived from
// the installation's secret, so only someone who can read that can send a drill.
func DrillSecret(keyer *event.Keyer) string { return string(keyer.Sign([]byte(Drill))) }
