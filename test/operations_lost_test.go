package test

import (
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kmsg"
)

func TestG13_AToolsAnswerThatIsLostIsSettledByARetryALookupOrAPerson(t *testing.T) {
	safe, findable, plain := newBookings(t, true), newBookings(t, false), newBookings(t, false)
	in := newInstallation(t, safe.as("safe"), findable.as("findable", "lookup_url: 'URL/find/{{id}}'", "timeout: 2s"), plain.as("plain"), clients("safe", "findable", "plain"))
	p := in.run(everyRole)
	for _, tool := range []*bookings{safe, findable, plain} {
		tool.onFirst(dropConnection)
	}

	retried := p.agent("safe").start("k", dinner)
	assert.Equal(t, []any{"200 succeeded bk_1", 2}, []any{retried.brief(), retried.Attempts})
	sent := safe.received("/")
	assert.Equal(t, []string{retried.ID, retried.ID}, []string{sent[0].key(), sent[1].key()})
	assert.NotEqual(t, sent[0].header.Get("Ringonce-Attempt"), sent[1].header.Get("Ringonce-Attempt"))

	finder := p.agent("findable")
	assert.Equal(t, "202 unknown", finder.with("Prefer", "wait=2").start("k", dinner).brief())

	acme := p.agent("plain")
	for key, decision := range map[string][]string{"happened": {"confirm", "--remote-id", "bk_seen"}, "given up": {"discard", "--why", "the guest has left"}, "again": {"approve"}} {
		lost := acme.start(key, dinner)
		require.Equal(t, "202 unknown", lost.brief())
		assert.Equal(t, "202 unknown", acme.noWait().start(key, dinner).brief())
		assert.Contains(t, p.do("dead", "show", lost.DeadLetter), "ringonce operation "+lost.ID)
		assert.Contains(t, p.do("operation", lost.ID), guest, "a person needs the arguments to look for it")
		p.do(append([]string{"dead", decision[0], lost.DeadLetter}, decision[1:]...)...)
	}
	assert.Equal(t, "200 succeeded bk_seen", acme.start("happened", dinner).brief())
	assert.Equal(t, "200 failed", acme.start("given up", dinner).brief())
	assert.Equal(t, 2, acme.awaitState("again", "succeeded").Attempts)
	assert.Equal(t, "200 succeeded bk_1", finder.awaitState("k", "succeeded").brief())
	assert.Equal(t, []int{1, 1, 4}, []int{safe.count(), findable.count(), plain.count()}, "only the approval books again")
	for _, r := range in.read("dead") {
		assert.NotContains(t, string(r.Value), guest)
	}
}

func TestG13_ALostAnswerNeverBecomesAFailureByItself(t *testing.T) {
	tool := newBookings(t, true)
	in := newInstallation(t, tool.as("book", "retry: {initial: 10ms, attempts: 3}", "breaker: {failures: 100}"), clients("book"))
	p := in.run(everyRole)
	for key, status := range map[string]int{"down": 503, "busy": 429, "unrouted": 404, "colliding": 409, "answered": 422} {
		tool.react(func(r toolRequest) reaction {
			if r.attempt == 1 {
				return reaction{then: dropConnection}
			}
			return reaction{status: status}
		})
		got := p.agent("book").start(key, dinner)
		assert.Equal(t, "202 unknown", got.brief(), key)
		assert.Equal(t, "outcome_unknown", p.awaitDeadLetter(got.DeadLetter, "open", 1).Reason)

		// Nor does a person's wish for another try say that the first did not happen.
		p.do("dead", "approve", got.DeadLetter)
		assert.Equal(t, "outcome_unknown", p.awaitDeadLetter(got.DeadLetter, "open", 2).Reason, key)
		tool.react(nil)
		p.do("dead", "approve", got.DeadLetter, "--round", "2")
		p.agent("book").awaitState(key, "succeeded")
	}
	assert.Equal(t, 5, tool.count())
}

func TestAnOperationThatIsFoundUndoneAfterItsMaxAgeIsNotSent(t *testing.T) {
	tool := newBookings(t, false)
	in := newInstallation(t, tool.as("book", "lookup_url: 'URL/find/{{id}}'", "timeout: 2s", "retry: {initial: 20ms, max: 100ms, max_age: 2s}"), clients("book"))
	p := in.run(everyRole)
	p.agent("book").start("the lookup is checked on this one", dinner)
	wait, open := latch(t)
	tool.react(func(toolRequest) reaction { return reaction{status: http.StatusBadGateway, then: wait} })
	p.agent("book").noWait().start("k", dinner)
	eventually(t, "the tool is asked", func() bool { return len(tool.received("/book")) == 2 })
	p.kill()
	open()
	tool.react(nil)
	assert.Contains(t, p.restart().agent("book").awaitState("k", "failed").Problem, "max_age")
	assert.Equal(t, 1, tool.count())
}

func TestG13_AWrongLookupDoesNotBookTwice(t *testing.T) {
	tool := newBookings(t, false)
	in := newInstallation(t, tool.as("book", "lookup_url: 'URL/find/{{id}}-typo'", "timeout: 2s"), clients("book"))
	p := in.run(everyRole)
	p.agent("book").start("first", dinner)
	tool.onFirst(dropConnection)
	p.agent("book").noWait().start("second", dinner)
	assert.Contains(t, p.awaitDeadLetters(1)[0].Detail, "the lookup looks wrong")
	assert.Equal(t, 2, tool.count())
}

func TestG13_ACommitWhoseAnswerIsLostRunsOnce(t *testing.T) {
	tool := newBookings(t, false)
	in := newInstallation(t, tool.as("book"), clients("book"))
	kafka, throughProxy := in.startProxy()
	in.run("relay", throughProxy)
	acme := in.run("gateway").agent("book")
	require.Equal(t, "200 succeeded bk_1", acme.start("warm", dinner).brief())
	for i, f := range []action{cutAnswer, cut} {
		kafka.next(kmsg.EndTxn, f)
		key := strings.Repeat("k", i+1)
		acme.start(key, dinner)
		kafka.awaitFault()
		acme.awaitState(key, "succeeded")
		assert.Equal(t, i+2, tool.count())
	}
}

func TestG13_TheClientAndRingonceAreBothKilledAndTheirAnswersDropped(t *testing.T) {
	tool := newBookings(t, true)
	in := newInstallation(t, tool.as("book", "timeout: 3s"), clients("book"))
	program, home := filepath.Join(t.TempDir(), "agent"), t.TempDir()
	output, err := exec.Command("go", "build", "-o", program, "../examples/booking/agent").CombinedOutput()
	require.NoError(t, err, "%s", output)

	// A load balancer, which can lose a gateway's answer.
	var behind atomic.Pointer[process]
	var drops, posts atomic.Int32
	balancer := httptest.NewServer(&httputil.ReverseProxy{
		Rewrite: func(r *httputil.ProxyRequest) { r.SetURL(&url.URL{Scheme: "http", Host: behind.Load().gateway}) },
		ModifyResponse: func(r *http.Response) error {
			if r.Request.Method == http.MethodPost && posts.Add(1) > 0 && drops.Add(-1) >= 0 {
				dropConnection()
			}
			return nil
		},
	})
	t.Cleanup(balancer.Close)
	agent := func(args ...string) *exec.Cmd {
		cmd := exec.CommandContext(t.Context(), program, append(args, "-gateway", balancer.URL)...)
		cmd.Env = append(os.Environ(), "ACME_TOKEN="+acmeToken, "HOME="+home, "XDG_CONFIG_HOME="+home)
		return cmd
	}
	told := func(args ...string) string {
		output, err := agent(args...).CombinedOutput()
		require.NoError(t, err, "%s", output)
		return string(output)
	}

	behind.Store(in.run(everyRole))
	drops.Store(1)
	assert.Contains(t, told("-at", "19:00"), "booked as bk_1, at attempt 1")
	assert.EqualValues(t, 1, posts.Load(), "it looked the operation up")

	wait, open := latch(t)
	tool.onFirst(wait)
	doomed := agent("-at", "20:00")
	require.NoError(t, doomed.Start())
	tool.awaitCount(2)
	require.NoError(t, doomed.Process.Kill())
	require.Error(t, doomed.Wait())
	behind.Load().kill()
	open()

	behind.Store(behind.Load().restart())
	assert.Regexp(t, `^\{"time":"20:00","guests":2} booked as bk_2, at attempt 2 of op_\w+\n$`, told("-at", "20:00"))
	assert.Empty(t, told(), "nothing is left to resume")
	assert.Equal(t, 2, tool.count())
}

func TestACallerThatHangsUpIsNotLoggedAsAWrongAddress(t *testing.T) {
	in := newInstallation(t, newBookings(t, true).as("book"), clients("book"))
	gateway, relay := in.run("gateway"), in.run("relay")
	require.Equal(t, "200 succeeded bk_1", gateway.agent("book").start("first", dinner).brief())
	warnings := func() []logLine { return gateway.logged("no answer about an operation") }
	relay.signal(syscall.SIGSTOP)
	defer relay.signal(syscall.SIGCONT)

	eventually(t, "the gateway logs a request that it had passed on", func() bool {
		book(gateway, "second", 500*time.Millisecond)
		return slices.ContainsFunc(warnings(), func(line logLine) bool { return strings.Contains(line.Error, relay.admin) })
	})
	for _, line := range warnings() {
		assert.NotContains(t, line.Error, "admin.advertise")
	}
}
