package config

import (
	"fmt"
	"regexp"
	"strings"
	"unicode/utf8"
)

// minTokenBytes is the length below which a token gets a warning.
const minTokenBytes = 16

// maxUserNameLength is no part of userName, whose table of letters would take memory for each repetition.
const maxUserNameLength = 100

var (
	userName    = regexp.MustCompile(`^[\pL\pN][\pL\pN._@+ -]*$`)
	tokenSyntax = regexp.MustCompile(`^[!-~]+$`) // printable ASCII without spaces
)

func (d *document) validateAdmin(admin *Admin) {
	if admin.Advertise != "" {
		d.validateAdvertise(admin)
	}
	tokens := map[string]bool{}
	operators := map[string]bool{} // by name, since one person may have several tokens
	for i := range admin.Users {
		path := fmt.Sprintf("admin.users[%d]", i)
		user := &admin.Users[i]
		if !userName.MatchString(user.Name) || utf8.RuneCountInString(user.Name) > maxUserNameLength {
			d.fail(path+".name", "give a name of up to 100 letters and digits, such as ops-a or an email address")
		}
		d.checkToken(path+".token", user.Token, tokens,
			"another user has the same token, so nobody could tell who made a decision; give each user their own token")
		d.checkChoice(path+".role", &user.Role, "viewer", "operator")
		if user.Role == "operator" {
			operators[strings.ToLower(user.Name)] = true
		}
	}
	if admin.OIDC != nil {
		d.validateOIDC(admin.OIDC)
		if admin.SecondApprover {
			d.warnOfTwoSubjects(admin.OIDC)
		}
	}
	// Only the issuer knows how many people have a value of admin.oidc.operators.
	mayHaveTwoOperators := len(operators) >= 2 || (admin.OIDC != nil && len(admin.OIDC.Operators) > 0)
	if admin.SecondApprover && !mayHaveTwoOperators {
		d.fail("admin.second_approver", "it needs two operators under admin.users, with different names, or else admin.oidc.operators")
	}
	if admin.SecondApproverForAll && !admin.SecondApprover {
		d.fail("admin.second_approver_for_all", "it extends admin.second_approver, so set that to true as well")
	}
}

// validateAdvertise checks admin.advertise, and completes it to a URL without a final slash.
func (d *document) validateAdvertise(admin *Admin) {
	if !strings.Contains(admin.Advertise, "://") {
		admin.Advertise = admin.TLS.Scheme() + "://" + admin.Advertise
	}
	admin.Advertise = strings.TrimRight(admin.Advertise, "/")
	address := d.checkURL("admin.advertise", admin.Advertise, "http://10.0.0.7:8081")
	if address != nil && (address.User != nil || address.RawQuery != "") {
		d.fail("admin.advertise", "this URL is published in Kafka, so give it no password and no query")
	}
}

// checkToken checks a bearer token, and adds it to taken. ifTaken is the problem to report if the
// token is already there.
func (d *document) checkToken(path, token string, taken map[string]bool, ifTaken string) {
	switch {
	case !tokenSyntax.MatchString(token):
		d.fail(path, "give printable ASCII without spaces; make one with: openssl rand -hex 24")
	case taken[token]:
		d.fail(path, "%s", ifTaken)
	case len(token) < minTokenBytes:
		d.warn(path, "it is short enough to guess; make one with: openssl rand -hex 24")
	}
	taken[token] = true
}
