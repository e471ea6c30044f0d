package redact

import (
	"bytes"
	"regexp"
	"slices"
	"strings"

	"github.com/ringonce/ringonce/internal/event"
	"github.com/ringonce/ringonce/internal/source/provider"
)

// CredentialMask replaces a credential that a sender has put in a body.
const CredentialMask = "[credential]" //nolint:gosec // it stands in place of one

// UsualCredentials lists the names that vendors usually give a credential. In a user's own events
// they can be data, such as the API key by which a customer is billed.
func UsualCredentials() []string {
	return []string{
		"accessToken", "access_token", "refreshToken", "refresh_token", "authToken", "auth_token",
		"apiKey", "api_key", "apiSecret", "api_secret", "clientSecret", "client_secret",
		"secretKey", "secret_key", "privateKey", "private_key", "secretAccessKey", "authPassword", "auth_password",
		"headers.authorization", "sipHeaders.authorization", "custom_sip_headers.authorization",
	}
}

// credentialFields lists the patterns that are a credential in any body, whichever provider reads it.
// A name that can also mean something else, such as `headers`, is listed only with its parent.
func credentialFields() []string {
	return []string{
		// Vapi's phone numbers and transports.
		"twilioAuthToken", "twilioApiKey", "twilioApiSecret", "authentication.password", "transport.callToken",
		// Vapi's assistants, squads and workflows.
		"assistant.credentials", "assistantOverrides.credentials", "membersOverrides.credentials",
		"squadOverrides.credentials", "workflow.credentials", "authenticationPlan",
		// The servers that Vapi calls.
		"serverUrlSecret", "server.secret", "server.headers",
		"model.headers", "tool.headers", "tools.headers", "tools:append.headers", "toolWithToolCallList.headers",
		// Retell's web calls.
		"ice_servers.credential",
		// LiveKit's rooms and ingresses. LiveKit itself masks the credentials of an egress.
		"turnPassword", "turn_password", "ingressInfo.streamKey", "ingress_info.stream_key",
	}
}

// Credentials masks the credentials in one source's bodies. It is safe for concurrent use.
type Credentials struct {
	rules *Redactor
	// lastNames has the last name of each pattern, by the name's length.
	lastNames [maxNameBytes + 1][][]byte
	// endings marks the [endingOf] each of those names. It rules out most fields at a glance.
	endings [1 << 10]bool
}

// endingOf returns the same number for all texts that end with the same two letters, in any case.
func endingOf(text []byte) int {
	const letterBits = 0x1f
	return int(text[len(text)-2]&letterBits)<<5 | int(text[len(text)-1]&letterBits)
}

// maxNameBytes is the longest that a pattern's last name may be.
const maxNameBytes = 32

// NewCredentials masks the fields that are credentials anywhere, and also those that the further
// patterns match. It never masks an essential path.
func NewCredentials(further, essential []string) *Credentials {
	patterns := slices.Concat(credentialFields(), further)
	c := &Credentials{rules: New(Rules{Named: patterns, Essential: essential})}
	for _, pattern := range patterns {
		name := pattern[strings.LastIndexAny(pattern, ".:")+1:]
		c.lastNames[len(name)] = append(c.lastNames[len(name)], []byte(name))
		c.endings[endingOf([]byte(name))] = true
	}
	return c
}

// JSON masks a JSON body, which comes back compact if anything was masked.
func (c *Credentials) JSON(body []byte) []byte {
	if !c.mayBeIn(body) {
		return body
	}
	root, err := provider.ParseJSON(body)
	if err != nil {
		return []byte(Withheld)
	}
	return c.rewrite(body, root.Raw, (*walker).walkJSON, event.AppendString)
}

// Form masks a form.
func (c *Credentials) Form(body []byte) []byte {
	if !c.mayBeIn(body) {
		return body
	}
	return c.rewrite(body, string(provider.Trim(body)), (*walker).walkForm, appendFormValue)
}

// mayBeIn reports whether a body, JSON or a form, has a field with the last name of a pattern. It
// neither parses nor allocates, so that the usual body costs little.
func (c *Credentials) mayBeIn(body []byte) bool {
	hasEscapes := bytes.IndexByte(body, '\\') >= 0
	for _, separator := range []byte{':', '='} {
		rest := body
		for at := bytes.IndexByte(rest, separator); at >= 0; at = bytes.IndexByte(rest, separator) {
			if c.endsWithName(rest[:at], hasEscapes) {
				return true
			}
			rest = rest[at+1:]
		}
	}
	return false
}

// endsWithName reports whether the text before a colon or an equals sign ends with the last name of
// a pattern, or with a name that has an escape and so could be any.
func (c *Credentials) endsWithName(text []byte, hasEscapes bool) bool {
	end := len(text)
	for end > 0 && (text[end-1] == '"' || text[end-1] <= ' ') {
		end--
	}
	if !hasEscapes && (end < 2 || !c.endings[endingOf(text[:end])]) {
		return false
	}
	start := end
	for start > 0 && isNameByte(text[start-1]) {
		start--
	}
	name := text[start:end]
	if start > 0 && text[start-1] == '\\' && escapedASCII.Match(name) {
		return true
	}
	return len(name) <= maxNameBytes &&
		slices.ContainsFunc(c.lastNames[len(name)], func(known []byte) bool { return bytes.EqualFold(known, name) })
}

// escapedASCII matches what follows the backslash in the JSON escape of a letter or an underscore.
var escapedASCII = regexp.MustCompile(`^u00[4-7]`)

func isNameByte(c byte) bool {
	return 'a' <= c && c <= 'z' || 'A' <= c && c <= 'Z' || c == '_' || isDigit(c)
}

// rewrite is [Redactor.rewrite] for credentials. It looks for no echoes, because a field such as
// `headers` also has ordinary values.
func (c *Credentials) rewrite(body []byte, text string, walk func(*walker) bool, encode func([]byte, string) []byte) []byte {
	var out []byte
	done := 0 // how much of text is in out
	mask := func(l leaf) {
		if l.isNamed && l.value != CredentialMask {
			out = append(out, text[done:l.start]...)
			out = encode(out, CredentialMask)
			done = l.end
		}
	}
	if !walk(&walker{Redactor: c.rules, text: text, path: []byte("."), visit: mask}) {
		return []byte(Withheld)
	}
	if out == nil {
		return body
	}
	return append(out, text[done:]...)
}
