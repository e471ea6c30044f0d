//go:build !race

package test

import (
	"net/http"
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestTheConsoleRefusesAStaleViewAndShowsWhatApprovingChanges(t *testing.T) {
	in := newInstallation(t)
	p := in.run(bothRoles)
	to70, to80 := p.endThrice(in)
	b := openConsole(t, p)
	b.signIn(operatorToken)
	b.visit("letter/"+to70, "duration_seconds 61 → 70, a charge of 9 s")
	p.do("dead", "approve", to80)
	p.awaitDeadLetter(to80, "resolved", 1)

	b.click("[data-action=approve]")
	b.enter("dialog input", "on the old page")
	b.await("not approved: it has changed since it was shown", "What stands has changed since this dead letter was filed")
	b.checkLayout("letter-changed")
	b.visit("dead", "Approving: duration_seconds 80 → 70, a credit of 10 s")
	b.click("thead input")
	b.click("[data-action=approve]")
	assert.Contains(t, b.text("dialog"), "duration_seconds 80 → 70, a credit of 10 s")
	b.checkLayout("dialog-changed")
	b.enter("dialog input", "on the new page")
	b.await("1 dead letter approved.")
	assert.Equal(t, "on the new page", p.awaitDeadLetter(to70, "resolved", 1).History[0].Why)

	p.send(completed("CA2", 0, 7))
	in.awaitEffects("CA2", 1)
	b.visit("report", "Total")
	assert.Contains(t, b.text("tbody tr:last-child"), "key conflict 2")
	b.checkLayout("report-totals")
}

func TestTheConsoleRetriesADestinationAndAsksASecondOperatorToDiscard(t *testing.T) {
	billing := newEndpoint(t, true)
	billing.react(func(got arrival) reaction {
		return reaction{status: map[string]int{"CA1": http.StatusTooManyRequests, "CA2": http.StatusBadRequest}[got.Subject]}
	})
	in := newInstallation(t, billing.as("billing", "retry: {initial: 1h, max: 1h}"),
		setting{"admin.second_approver", "true"}, setting{"admin.second_approver_for_all", "true"})
	p := in.run(everyRole)
	in.endCalls(1, 2)
	letter := p.awaitDeadLetters(1)[0].ID
	p.awaitDeliveries("retry_wait", 1)
	billing.acceptAll()

	b := openConsole(t, p)
	b.signIn(operatorToken)
	b.click("[data-action=retry]")
	b.enter("dialog input", "it is fixed")
	b.await("Trying billing now: 1 waiting for a retry, and 0 pending.", "This does not send the 1 ")
	b.checkLayout("overview-retry")
	p.awaitDelivered("CA1", "billing")

	b.visit("letter/"+letter, "billing has not accepted it")
	assert.Equal(t, "Approve\nConfirm\nDiscard", b.text("main button:disabled"))
	b.click("[data-action=request_discard]")
	b.enter("dialog input", "a test call")
	b.await("ops-a asks another operator to discard it.")
	assert.Equal(t, "Approve\nConfirm\nDiscard", b.text("main button:disabled"), "whoever requests it can't discard it")
	b.checkLayout("letter-requested")
	b.click("#user button")
	b.enter("#token", secondToken)
	b.await("ops-b")
	b.click("[data-action=discard]")
	b.enter("dialog input", "agreed")
	b.await("1 dead letter discarded.")
}

func TestTheConsoleShowsLongNumbersExactly(t *testing.T) {
	p, letter, underWay, done := holdLongNumbers(t)
	b := openConsole(t, p)
	b.signIn(viewerToken)
	for _, page := range []string{"letter/" + letter, "search/" + underWay, "search/" + done} {
		b.visit("nowhere", "no such page")
		b.visit(page, `"order": `+longInteger, `"rate": `+longDecimal)
	}
}
