package test

import (
	"fmt"
	"net/http"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// endThrice ends CA1 with 61 s, and returns the ids of the conflicts of 70 s and 80 s that follow.
func (p *process) endThrice(in *installation) (to70, to80 string) {
	p.t.Helper()
	p.sendNative(nativeEnd("CA1", 61))
	in.awaitEffects("CA1", 1)
	p.sendNative(nativeEnd("CA1", 70))
	to70 = p.awaitDeadLetters(1)[0].ID
	p.sendNative(nativeEnd("CA1", 80))
	return to70, p.awaitDeadLetters(2)[1].ID
}

// advisedCommand returns the arguments of the command that `dead show` gives for an action.
func advisedCommand(t *testing.T, shown, action string) []string {
	t.Helper()
	match := regexp.MustCompile(`(?m)ringonce (dead ` + action + ` .*)$`).FindStringSubmatch(shown)
	require.NotNil(t, match, shown)
	return strings.Fields(match[1])
}

func TestAnApprovalNeverUndoesACorrectionUnseen(t *testing.T) {
	in := newInstallation(t)
	p := in.run(bothRoles)
	to70, to80 := p.endThrice(in)
	before := p.do("dead", "show", to70)
	assert.Contains(t, before, "duration_seconds 61 → 70, a charge of 9 s")

	both := p.command("dead", "approve", to80, to70)
	assert.Equal(t, 1, both.code)
	assert.Contains(t, both.stderr, "duration_seconds 61 → 80, a charge of 19 s")
	assert.Contains(t, both.stdout, "which is about the same event")
	p.awaitDeadLetter(to80, "resolved", 1)

	for _, args := range [][]string{
		advisedCommand(t, before, "approve"),
		advisedCommand(t, before, "discard"),
		{"dead", "approve", to70},
		{"dead", "approve", "--all", "--yes"},
	} {
		got := p.command(args...)
		assert.Equal(t, 1, got.code, args)
		assert.Regexp(t, "refused: .*duration_seconds 80 → 70, a credit of 10 s", got.stdout, args)
	}
	assert.Equal(t, http.StatusConflict, p.callAPI(operatorToken, http.MethodPost, "/v1/dead/"+to70+"/approve", `{"round":1}`).status)
	assert.NotContains(t, p.do("dead", "list", "--status", "any")+p.do("call", "CA1"), "the first stands")
	assert.Contains(t, p.do("dead", "show", to70, "--json"), `"seconds_if_approved":-10`)

	p.do(advisedCommand(t, p.do("dead", "show", to70), "approve")...)
	p.awaitDeadLetter(to70, "resolved", 1)
	want := []string{"call.ended completed 61", "call.corrected completed 80", "call.corrected completed 70"}
	assert.Equal(t, want, in.effects()["CA1"])
}

func TestUnderSecondApproverForAllNobodyConfirmsOrDiscardsAlone(t *testing.T) {
	billing := newEndpoint(t, true)
	billing.refuseAll(http.StatusNotFound)
	in := newInstallation(t, billing.as("billing"))
	p := in.run(everyRole, setting{"admin.second_approver", "true"}, setting{"admin.second_approver_for_all", "true"})
	lax := in.run("gateway")
	in.endCalls(1, 2)
	letters := p.awaitDeadLetters(2)

	for i, action := range []string{"confirm", "discard"} {
		id := letters[i].ID
		post := func(through *process, token, action, body string) int {
			return through.callAPI(token, http.MethodPost, fmt.Sprintf("/v1/dead/%s/%s", id, action), body).status
		}
		assert.Equal(t, http.StatusForbidden, post(p, operatorToken, action, ""))
		assert.Equal(t, http.StatusForbidden, post(lax, operatorToken, action, ""), "the owner's setting holds")
		assert.Equal(t, http.StatusBadRequest, post(p, operatorToken, "request", `{"to":"reopen"}`))
		p.do("dead", "request", id, "--to", action)
		assert.Contains(t, p.do("dead", "show", id), "ops-a asks another operator to "+action+" it")
		assert.Equal(t, http.StatusForbidden, post(p, operatorToken, action, ""))
		assert.Equal(t, http.StatusForbidden, post(lax, operatorToken, action, ""))
		assert.Equal(t, http.StatusForbidden, post(p, secondToken, "approve", ""), "that was not requested")
		assert.Equal(t, http.StatusOK, post(p, secondToken, action, ""))
		assert.Equal(t, http.StatusOK, post(p, secondToken, action, ""), "which changes nothing")
	}
	p.awaitDeadLetter(letters[0].ID, "resolved", 1)
	p.awaitDeadLetter(letters[1].ID, "discarded", 1)
	assert.Len(t, billing.received(), 2)
}

func TestDeadShowAdvisesARequestWhereADecisionNeedsTwoOperators(t *testing.T) {
	in := newInstallation(t, setting{"admin.second_approver", "true"}, setting{"admin.second_approver_for_all", "true"})
	p := in.run(bothRoles)
	to70, _ := p.endThrice(in)
	asSecond := func(args ...string) string {
		got := ringonce(t, slices.Concat(args, p.adminFlags(), []string{"--token", secondToken})...)
		require.Zero(t, got.code, "%+v", got)
		return got.stdout
	}

	shown := p.do("dead", "show", to70)
	assert.NotRegexp(t, "ringonce dead (approve|discard)", shown)
	assert.Regexp(t, `If what stands now is right: +ringonce dead request .* --to discard\n`, shown)
	p.do(advisedCommand(t, shown, "request")...)
	assert.Contains(t, p.do("dead", "show", to70), "have another operator run ringonce dead approve")

	shown = asSecond("dead", "show", to70)
	assert.Regexp(t, `If the second version is right: +ringonce dead approve`, shown)
	asSecond(advisedCommand(t, shown, "approve")...)
	p.awaitDeadLetter(to70, "resolved", 1)
}
