package sso

import (
	"encoding/json"
	"net/http"
	"regexp"
	"slices"
	"unicode/utf8"

	"github.com/ringonce/ringonce/config"
	"github.com/ringonce/ringonce/internal/admin/api"
)

// maxNameLength is no part of nameSyntax, whose table of letters would take memory for each repetition.
const maxNameLength = 254

var (
	// nameSyntax leaves out colons and brackets, with which a name could imitate someone else's subject,
	// and control characters.
	nameSyntax = regexp.MustCompile(`^[\pL\pN][\pL\pM\pN._@+#'’, -]*$`)
	// subjectSyntax is what OpenID Connect allows for the claim sub, without control characters.
	subjectSyntax = regexp.MustCompile(`^[ -~]{1,255}$`)
)

func isName(text string) bool {
	return utf8.RuneCountInString(text) <= maxNameLength && nameSyntax.MatchString(text)
}

// claims is the payload of a verified token, or an answer of the issuer's userinfo endpoint.
type claims map[string]json.RawMessage

// find returns the claim at a path, or nil. A dot in the path is either part of a name, as in
// https://example.com/roles, or leads into an object, as in realm_access.roles.
func (c claims) find(path string) json.RawMessage {
	if value, ok := c[path]; ok {
		return value
	}
	for i, char := range path {
		var inner claims
		if char != '.' || json.Unmarshal(c[path[:i]], &inner) != nil {
			continue
		}
		if value := inner.find(path[i+1:]); value != nil {
			return value
		}
	}
	return nil
}

// texts returns the values of a claim that is a string or a list of strings, and nil for any other. It
// also returns nil for an email address that the issuer has not verified, since anyone can enter any.
func (c claims) texts(path string) []string {
	// Some issuers write email_verified as a string.
	verified := string(c["email_verified"])
	if path == "email" && verified != `true` && verified != `"true"` {
		return nil
	}
	value := c.find(path)
	var list []string
	if json.Unmarshal(value, &list) == nil {
		return list
	}
	var one string
	if json.Unmarshal(value, &one) == nil {
		return []string{one}
	}
	return nil
}

// firstTexts returns the values of a claim in the first of the sources that has it.
func firstTexts(sources []claims, path string) []string {
	for _, source := range sources {
		if values := source.texts(path); values != nil {
			return values
		}
	}
	return nil
}

// identity is what the issuer has said about a person, as far as it matters here.
type identity struct {
	// Name is the recorded name, which includes the subject.
	Name string `json:"name"`
	// Grants has those values of the role claim that the configuration lists. A session keeps these and
	// not the role, so that it loses the role as soon as the configuration drops the value.
	Grants []string `json:"grants"`
}

// identify reads an identity from claims. An earlier source goes before a later one.
func identify(settings *config.OIDC, sources ...claims) (identity, error) {
	subject := firstTexts(sources, settings.SubjectClaim)
	if len(subject) != 1 || !subjectSyntax.MatchString(subject[0]) {
		return identity{}, unauthorized("the issuer did not say who you are: the claim %q, which admin.oidc.subject_claim names, "+
			"must have 1 to 255 ASCII characters", settings.SubjectClaim)
	}
	name := ""
	if names := firstTexts(sources, settings.NameClaim); len(names) == 1 && isName(names[0]) {
		name = names[0]
	}
	who := identity{Name: api.RecordedName(name, subject[0])}
	values := firstTexts(sources, settings.RoleClaim)
	if values == nil {
		return identity{}, problem(http.StatusForbidden, "%s has no role: the issuer sent no usable claim %q, which admin.oidc.role_claim names",
			who.Name, settings.RoleClaim)
	}
	for _, listed := range slices.Concat(settings.Operators, settings.Viewers) {
		if slices.Contains(values, listed) {
			who.Grants = append(who.Grants, listed)
		}
	}
	return who, nil
}

// asPerson gives an identity its role, or refuses it if it has none.
func (who identity) asPerson(settings *config.OIDC) (Person, error) {
	isGranted := func(value string) bool { return slices.Contains(who.Grants, value) }
	isOperator := slices.ContainsFunc(settings.Operators, isGranted)
	if !isOperator && !slices.ContainsFunc(settings.Viewers, isGranted) {
		return Person{}, problem(http.StatusForbidden, "%s has no role: no value of the claim %q is under admin.oidc.operators or admin.oidc.viewers",
			who.Name, settings.RoleClaim)
	}
	return Person{Name: who.Name, IsOperator: isOperator}, nil
}
