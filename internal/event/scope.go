package event

import (
	"fmt"
	"net/url"
	"strings"
)

// Default is the tenant or the account of an event for which none is named.
const Default = "default"

// `ringonce drill` tests a running installation with made-up calls, which must never be billed.
const (
	// DrillEnvironment is the environment of those calls. No configured source can have it.
	DrillEnvironment = "drill"
	// DrillPrefix starts the type of their effects, so that no reader of the outbox takes them for
	// real ones.
	DrillPrefix = "drill."
)

// Scope says whose call an event is about. Events in different scopes have different keys, even if
// their call ids are equal. The source's name is no part of the scope, so an event that arrives
// through two sources is still one event.
type Scope struct {
	// Tenant is the user's own name for whoever the call belongs to, or [Default].
	Tenant string
	// Provider is the service that gave the call its id, such as "twilio".
	Provider string
	// Account is the account at that provider, such as a Twilio account SID, or [Default].
	Account string
	// Environment is "live", "test" or [DrillEnvironment].
	Environment string
}

const (
	scopePrefix   = "/ringonce/"
	maxScopeBytes = 4 << 10
)

// IsDrill reports whether the call is one that `ringonce drill` made up.
func (s Scope) IsDrill() bool { return s.Environment == DrillEnvironment }

// Clone returns a scope whose strings share no memory with a body, which may be large.
func (s Scope) Clone() Scope {
	return Scope{
		Tenant:      strings.Clone(s.Tenant),
		Provider:    strings.Clone(s.Provider),
		Account:     strings.Clone(s.Account),
		Environment: strings.Clone(s.Environment),
	}
}

// String gives the scope as /ringonce/TENANT/PROVIDER/ACCOUNT/ENVIRONMENT, which is the `source` of
// its effects.
func (s Scope) String() string { return string(s.appendTo(make([]byte, 0, 128))) }

// appendTo appends the text of [Scope.String]. That text has no character that JSON would escape.
func (s Scope) appendTo(b []byte) []byte {
	b = append(b, scopePrefix...)
	for _, part := range [...]string{s.Tenant, s.Provider, s.Account} {
		b = append(b, url.PathEscape(part)...)
		b = append(b, '/')
	}
	return append(b, url.PathEscape(s.Environment)...)
}

// ParseScope is the inverse of [Scope.String].
func ParseScope(text string) (Scope, error) {
	var scope Scope
	rest, ok := strings.CutPrefix(text, scopePrefix)
	for _, part := range []*string{&scope.Tenant, &scope.Provider, &scope.Account, &scope.Environment} {
		var escaped string
		escaped, rest, _ = strings.Cut(rest, "/")
		*part = escaped
		if strings.IndexByte(escaped, '%') >= 0 {
			*part, _ = url.PathUnescape(escaped) // the part is empty after an error
		}
		ok = ok && *part != ""
	}
	if !ok || rest != "" || len(text) > maxScopeBytes {
		return Scope{}, fmt.Errorf("it must have the form %sTENANT/PROVIDER/ACCOUNT/ENVIRONMENT", scopePrefix)
	}
	return scope, nil
}
