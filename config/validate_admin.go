package config

import (
	"fmt"
	"regexp"
	"strings"
)

const minTokenBytes = 16

var (
	userName    = regexp.MustCompile(`^[\pL\pN][\pL\pN._@+ -]{0,99}$`)
	tokenSyntax = regexp.MustCompile(`^[!-~]+$`)
)

func (d *document) validateAdmin(admin *Admin) {
	if admin.Advertise != "" {
		if !strings.Contains(admin.Advertise, "://") {
			admin.Advertise = "http://" + admin.Advertise
		}
		admin.Advertise = strings.TrimRight(admin.Advertise, "/")
		if address := d.checkURL("admin.advertise", admin.Advertise, "http://10.0.0.7:8081"); address != nil && (address.User != nil || address.RawQuery != "") {
			d.fail("admin.advertise", "others can read it in Kafka, so give it no password and no query")
		}
	}
	tokens, operators := map[string]bool{}, map[string]bool{}
	for i := range admin.Users {
		path, user := fmt.Sprintf("admin.users[%d]", i), &admin.Users[i]
		if !userName.MatchString(user.Name) {
			d.fail(path+".name", "give a name of up to 100 letters and digits, such as ops-a or an email address")
		}
		d.checkToken(path+".token", user.Token, tokens, "another user has the same token, so nobody could tell who decided; give each their own")
		if d.checkChoice(path+".role", &user.Role, "viewer", "operator"); user.Role == "operator" {
			operators[strings.ToLower(user.Name)] = true
		}
	}
	if admin.SecondApprover && len(operators) < 2 {
		d.fail("admin.second_approver", "it needs two operators under admin.users, with different names")
	}
}

// checkToken adds it to those that are taken.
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
