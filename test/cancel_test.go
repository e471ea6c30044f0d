package test

import (
	"net/http"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestG13_ACancelBeforeAnOperationKeepsItFromRunning(t *testing.T) {
	tool := newBookings(t, true)
	in := newInstallation(t, tool.as("book"), clients("book"))
	p := in.run(everyRole)
	acme := p.agent("book")

	first := acme.cancel("overtaken")
	require.Equal(t, "200 canceled", first.brief())
	assert.Equal(t, []any{false, "succeeded"}, []any{first.replayed, first.Cancel.State})
	assert.NotEqual(t, first.ID, first.Cancel.ID)
	assert.Equal(t, first.body, acme.start("overtaken", dinner).body)
	assert.True(t, acme.cancel("overtaken").replayed)
	assert.Equal(t, "200 succeeded bk_1", acme.as(globexToken).start("overtaken", dinner).brief(), "it was not globex who canceled")

	p.do("destination", "pause", "operation:book")
	assert.Equal(t, "202 pending", acme.noWait().start("queued", dinner).brief())
	assert.Equal(t, "200 canceled", acme.cancel("queued").brief())
	p.do("destination", "resume", "operation:book")
	assert.Equal(t, "200 succeeded bk_2", acme.start("next", dinner).brief())
	assert.Equal(t, "200 canceled", acme.start("queued", dinner).brief())
	assert.Len(t, tool.received("/"), 2)
}

func TestG13_ACancelDuringOrAfterAnOperationUndoesItOnce(t *testing.T) {
	tool := newBookings(t, true)
	in := newInstallation(t, tool.as("book", cancelable), clients("book"))
	p := in.run(everyRole)
	acme := p.agent("book")

	booked := acme.start("after", dinner)
	assert.Contains(t, acme.cancel(booked.ID).body, "give the idempotency key", "it must not pass for a key that has yet to come")
	assert.Equal(t, booked.ID, acme.lookUp(`"after"`).ID)
	var callers sync.WaitGroup
	for range 10 {
		callers.Go(func() { assert.Equal(t, "200 canceled bk_1", acme.cancel("after").brief()) })
	}
	callers.Wait()
	undone := acme.start("after", dinner)
	assert.Equal(t, "200 canceled bk_1", undone.brief())
	sent := tool.received("/cancel")
	require.Len(t, sent, 1)
	assert.Equal(t, []string{"/cancel/bk_1", undone.Cancel.ID}, []string{sent[0].path, sent[0].key()})
	assert.JSONEq(t, `{"operation_id":"`+booked.ID+`","result_id":"bk_1"}`, sent[0].body)

	// Its answer is lost too, so that only a retry can tell what to undo.
	wait, open := latch(t)
	tool.onFirst(func() { wait(); dropConnection() })
	acme.noWait().start("during", dinner)
	tool.awaitCount(2)
	waiting := acme.noWait().cancel("during")
	assert.Equal(t, []string{"202 running", "pending"}, []string{waiting.brief(), waiting.Cancel.State})
	open()
	assert.Equal(t, "200 canceled bk_2", acme.cancel("during").brief())
	assert.Len(t, tool.received("/cancel/bk_2"), 1)

	// One that the tool declines meanwhile is not tried again.
	wait, open = latch(t)
	tool.react(func(toolRequest) reaction { return reaction{status: http.StatusTooManyRequests, then: wait} })
	acme.noWait().start("declined", dinner)
	eventually(t, "the tool is asked", func() bool { return len(tool.received("/book")) == 4 })
	acme.noWait().cancel("declined")
	open()
	assert.Equal(t, []any{"200 canceled", 1}, []any{acme.cancel("declined").brief(), acme.lookUp("declined").Attempts})
	assert.Len(t, tool.received("/cancel"), 2)
	assert.Equal(t, 2, tool.count())
}

func TestG13_ACancelThatComesTooLateIsRefusedOrIsLostSaysSo(t *testing.T) {
	tool := newBookings(t, false)
	in := newInstallation(t, tool.as("book", cancelable), tool.as("send"), clients("book", "send"))
	p := in.run(everyRole)
	acme, sender := p.agent("book"), p.agent("send")

	wait, open := latch(t)
	tool.onFirst(wait)
	sender.noWait().start("k", dinner)
	tool.awaitCount(1)
	late := sender.cancel("k")
	assert.Equal(t, http.StatusConflict, late.status)
	assert.Contains(t, late.body, "too late")
	open()
	assert.Equal(t, "200 succeeded bk_1", sender.start("k", dinner).brief())
	assert.Equal(t, http.StatusConflict, sender.cancel("k").status)

	acme.start("refused", dinner)
	acme.start("lost", dinner)
	tool.react(func(toolRequest) reaction {
		return reaction{status: http.StatusUnprocessableEntity, body: "it has begun"}
	})
	assert.Contains(t, acme.cancel("refused").body, "it has begun")
	assert.Equal(t, "200 succeeded bk_2", acme.lookUp("refused").brief())

	tool.react(func(toolRequest) reaction { return reaction{then: dropConnection} })
	lost := acme.cancel("lost")
	require.Equal(t, []string{"202 succeeded bk_3", "unknown"}, []string{lost.brief(), lost.Cancel.State})
	p.do("dead", "confirm", lost.Cancel.DeadLetter)
	assert.Equal(t, "200 canceled bk_3", acme.cancel("lost").brief())

	unknown := acme.start("unknown", dinner)
	assert.Equal(t, "202 unknown", acme.cancel("unknown").brief())
	assert.Contains(t, p.command("dead", "approve", unknown.DeadLetter).stdout, "its caller has asked to cancel it")
	tool.react(nil)
	p.do("dead", "confirm", unknown.DeadLetter, "--remote-id", "bk_4")
	assert.Equal(t, "200 canceled bk_4", acme.cancel("unknown").brief())
	assert.Len(t, tool.received("/cancel"), 3)
}

func TestACancelThatIsTooLateForOneAttemptStopsTheNext(t *testing.T) {
	tool := newBookings(t, false)
	acme := newInstallation(t, tool.as("book"), clients("book")).run(everyRole).agent("book")
	wait, open := latch(t)
	tool.react(func(toolRequest) reaction { return reaction{status: http.StatusTooManyRequests, then: wait} })
	acme.noWait().start("k", dinner)
	eventually(t, "the tool is asked", func() bool { return len(tool.received("/")) == 1 })
	assert.Equal(t, http.StatusConflict, acme.cancel("k").status)
	tool.react(nil)
	open()
	assert.Equal(t, []string{"200 canceled", "200 canceled"}, []string{acme.start("k", dinner).brief(), acme.cancel("k").brief()})
	assert.Zero(t, tool.count())
}

func TestACancelThatIsTurnedAwayWaitsForAPerson(t *testing.T) {
	tool := newBookings(t, true)
	p := newInstallation(t, tool.as("book", cancelable, "retry: {initial: 10ms, attempts: 2}", "breaker: {failures: 100}"), clients("book")).run(everyRole)
	acme := p.agent("book")
	for _, status := range []int{307, 403, 404, 405} {
		key := http.StatusText(status)
		acme.start(key, dinner)
		tool.react(func(toolRequest) reaction { return reaction{status: status} })
		waiting := acme.cancel(key)
		require.Equal(t, http.StatusAccepted, waiting.status, key)
		tool.react(nil)
		p.do("dead", "approve", waiting.Cancel.DeadLetter)
		acme.awaitState(key, "canceled")
	}
}
