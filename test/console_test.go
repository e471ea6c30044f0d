//go:build !race

package test

import (
	"fmt"
	"net/http"
	"testing"

	"github.com/stretchr/testify/assert"
)

// hostile would show, and would load a picture, if it were ever taken for HTML.
const hostile = `<img src=x onerror="document.title='taken'">`

func TestTheConsoleLeadsFromWhatIsWrongToItsCure(t *testing.T) {
	billing, tool := newEndpoint(t, true), newBookings(t, true)
	in := newInstallation(t, billing.as("billing", "types: [call.ended, call.corrected]"), tool.as("book"), clients("book"), setting{"admin.second_approver", "true"})
	workers, gateway := in.run("processor,relay"), in.run("gateway")
	b := openConsole(t, workers)
	b.await("Sign in")
	b.checkLayout("sign-in")
	b.enter("#token", "wrong")
	b.await("no user under admin.users has this token")
	b.enter("#token", operatorToken)
	b.await("ops-a, operator", "Events a second")
	b.checkLayout("overview-empty")
	b.visit("dead", "No dead letter waits")
	b.checkLayout("dead-empty")
	b.visit("report", "There were no events")

	billing.react(func(got arrival) reaction {
		if got.Subject == "CA1" {
			return reaction{}
		}
		return reaction{status: http.StatusUnprocessableEntity, body: hostile}
	})
	gateway.send(append(wholeCall("CA1"), completed("CA1", 3, 42), completed("CA2", 0, 7), completed("CA3", 0, 7), completed(hostile, 0, 7))...)
	key := gateway.postTwilio(completed("CA1", 3, 95)).receipt
	booked := gateway.agent("book").with("Ringonce-Call-Sid", "CA1").start("k", dinner)
	workers.awaitDeadLetters(4)

	b.visit("", "4 dead letters: 3 destination rejected, 1 key conflict", "conflict 0", "≤ ")
	b.checkLayout("overview")
	b.visit("partitions", "http://"+gateway.admin, "running")
	b.checkLayout("partitions")
	b.visit("report", "to billing", "11.1%")
	b.checkLayout("report")
	for query, shows := range map[string]string{key: "The call of the key", booked.ID: "Result id", workers.keyHashOf(booked.ID): "Result id", "CA1": "in conflict: ", hostile: "its letter", "CA0": "Nothing found"} {
		b.visit("nowhere", "no such page")
		b.enter("#search input", " "+query+" ")
		b.await(shows)
	}
	b.visit("call/CA1", "delivered", "book")
	b.checkLayout("timeline")

	b.visit("dead", "Destination rejected at billing 3", "duration_seconds: 42 stood, then came 95", hostile)
	b.checkLayout("dead")
	b.click(`[data-reason=destination_rejected] tbody a`)
	b.await("The start of the last answer", hostile)
	b.checkLayout("letter")
	assert.Equal(t, 1, evaluate[int](b, "document.images.length"), "only the logo")

	billing.acceptAll()
	inBulk := func(action, outcome string) {
		t.Helper()
		b.visit("nowhere", "no such page")
		b.visit("dead", "Destination rejected")
		b.click(`[data-reason=destination_rejected] thead input`)
		b.click(`[data-reason=destination_rejected] [data-action=` + action + `]`)
		b.enter("dialog input", "billing is mended")
		b.await(outcome)
	}
	inBulk("request", "3 dead letters requested.")
	b.visit("nowhere", "no such page")
	b.visit("dead", "Destination rejected")
	b.click(`[data-reason=destination_rejected] thead input`)
	whyNot := evaluate[string](b, `document.querySelector('[data-reason=destination_rejected] [data-action=approve]:disabled').title`)
	assert.Contains(t, whyNot, "another must then do it")
	b.click("#user button")
	b.enter("#token", secondToken)
	b.await("ops-b")
	inBulk("approve", "3 dead letters approved.")
	billing.awaitCharges(4)

	conflict := workers.awaitDeadLetters(1)[0].ID
	b.visit("letter/"+conflict, "The two sides", "duration_seconds\t42\t95\t42")
	assert.Equal(t, "Approve", b.text("button:disabled"), "nobody has requested it")
	b.checkLayout("conflict")
	b.click("[data-action=discard]")
	b.checkLayout("dialog")
	b.enter("dialog input", "the first was right")
	b.await("1 dead letter discarded.", "the first was right")
	assert.Equal(t, "ops-b", workers.awaitDeadLetter(conflict, "discarded", 1).History[0].Who)

	b.visit("", "Destinations")
	b.click("table button")
	b.enter("dialog input", hostile)
	b.await("billing was paused by ops-b", hostile)
	assert.NotEqual(t, "taken", evaluate[string](b, "document.title"))

	b.click("#user button")
	b.enter("#token", viewerToken)
	b.await("finance, viewer", "Destinations")
	assert.Empty(t, b.text("main button"))
	workers.kill()
	b.await("This process does not answer")
}

func (p *process) keyHashOf(operationID string) string {
	return getJSON[struct {
		KeyHash string `json:"key_hash"`
	}](p, "/v1/operations/"+operationID).KeyHash
}

func TestTheConsoleExplainsAScopeConflictAStalledPartitionAndFilesThatDiffer(t *testing.T) {
	in := newInstallation(t, voiceOf("acme"))
	p, other := in.run(bothRoles), in.run("gateway", voiceOf("acme-inc"))
	p.send(completed("CA1", 0, 42))
	other.send(completed("CA1", 0, 42))
	dead := p.awaitDeadLetters(1)[0]
	in.leaveOpen(in.name+hostile, record("CA1", nativeEnd("CA1", 42)))

	b := openConsole(t, p)
	b.await("Sign in")
	b.enter("#token", operatorToken)
	b.await(fmt.Sprintf("Partition %d of %s is stalled", partitionOf("CA1"), in.topic("events")), "The way out: have that producer commit or abort", "sources.voice has version 1")
	b.checkLayout("overview-mistakes")
	assert.Equal(t, 1, evaluate[int](b, "document.images.length"), "only the logo")
	b.visit("letter/"+dead.ID, "The two scopes", "/ringonce/acme-inc/twilio/", "sources.voice.tenant")
	b.checkLayout("letter-scopes")
}
