package test

import (
	"fmt"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/ringonce/ringonce/internal/kafka/devbroker"
)

// The fixtures in this file have the formats that the first release lacks: those of restores, timeouts,
// erasures, trace contexts, shared operations, lookups, the books and growths.

const (
	additionsDir = "testdata/formats/additions"
	backupFile   = "backup"
	// bookedDay is the day that the fixture's books have checked.
	bookedDay = "2026-06-15"
	// The fixture has the calls CA1 to CA<fixtureCalls>, and its backup the first backedUpCalls of them.
	fixtureCalls, backedUpCalls = 30, 6
)

// laterArchive is an archive whose broker runs in the test, so that commands can use it while no process runs.
type laterArchive struct {
	*archive
	twilio *countedTwilio
}

func newLaterArchive(t *testing.T) *laterArchive {
	t.Helper()
	a := &laterArchive{archive: newArchive(t)}
	var api []setting
	a.twilio, api = serveTwilio(t)
	a.billing = newEndpoint(t, false)
	a.settings = slices.Concat(a.settings, api, []setting{
		{"usage.time_zone", "UTC"},
		a.billing.as("billing", "types: [call.ended]", "lookup_url: '"+a.billing.url+"/{{id}}'"),
		a.tool.as("book", oncePerCall),
	})
	return a
}

// startBroker starts the broker on the archive's data, and returns the function that stops it.
func (a *laterArchive) startBroker() (stop func()) {
	a.t.Helper()
	_, port, _ := net.SplitHostPort(a.brokers[0])
	number, err := strconv.Atoi(port)
	require.NoError(a.t, err)
	broker, err := devbroker.Start(filepath.Join(a.dir, "broker"), number)
	require.NoError(a.t, err)
	return func() { assert.NoError(a.t, broker.Close()) }
}

// restoreFromBackup leaves a backup, a call that has timed out, and the marks of a restore.
func (a *laterArchive) restoreFromBackup() {
	p := a.run(everyRole, setting{"calls.timeout", "1s"})
	p.sendNative(nativeEvent("silent", "call.ringing", 0))
	a.awaitEffects("silent", 2)
	p.sendEnds(1, backedUpCalls, byCall{})
	a.billing.awaitCharges(backedUpCalls)
	p.awaitQuiet()
	a.topics("backup", filepath.Join(a.dir, backupFile))
	p.sendEnds(backedUpCalls+1, backedUpCalls+1, byCall{})
	a.billing.awaitCharges(backedUpCalls + 1)
	p.awaitQuiet()
	p.stop()
	a.lose("processor-changelog", "relay-changelog")
	a.topics("restore", filepath.Join(a.dir, backupFile))
}

func (a *laterArchive) fill() {
	p := a.run(everyRole)
	p.awaitQuiet()
	p.do("erase", "CA1", "--yes", "--why", "they have asked")
	p.do("destination", "pause", "crm")
	p.sendTraced(traceparent(1), callback("CAtraced", "initiated", 0))
	p.sendTraced(traceparent(2), completed("CAtraced", 2, 42))
	shared := p.agent("book").inCall("CA2").start("first", dinner)

	noon, err := time.Parse(time.DateTime, bookedDay+" 12:00:00")
	require.NoError(a.t, err)
	a.twilio.Put(twilioCallOf("CAearlier", 61, time.Since(noon)))
	days := fmt.Sprintf(`{"from":%q,"to":%[1]q}`, bookedDay)
	require.Equal(a.t, http.StatusOK, p.callAPI(operatorToken, http.MethodPost, "/v1/books/voice/reconcile", days).status)
	p.awaitDay(bookedDay, "differs")

	a.growUntilAdopted(4)
	p.awaitGatewayCount(4)
	p.sendEnds(1, fixtureCalls, byCall{})
	a.billing.awaitCharges(fixtureCalls)
	p.awaitMetric(0, "ringonce_call_lists_incomplete")
	p.agent("book").start("after the growth", dinner)
	a.writeAnswers(p, "/v1/operations/"+shared.ID, "/v1/calls/CA1", "/v1/calls/CA2", "/v1/calls/CA30", "/v1/calls/silent", "/v1/calls/CAtraced")
	a.requireKeys("processor-changelog", "Bl", "Bu", "Rd", "Rr", "Zm", "Zw", "\x00purge", "g", "h", "la", "lb", "p", "u")
	a.requireKeys("relay-changelog", "Zm", "e", "h", "k", "p", "u", "w")
	p.stop()
}

func TestWriteAFixtureOfAdditions(t *testing.T) {
	path := newFixturePath(t, additionsDir)
	a := newLaterArchive(t)
	stopBroker := a.startBroker()
	a.createTopics()
	a.restoreFromBackup()
	a.fill()
	stopBroker()
	a.pack(path)
}

func TestTheFormatsThatEachReleaseAddedOpenWholeAndWorkOn(t *testing.T) {
	t.Parallel()
	eachFixture(t, additionsDir, func(t *testing.T, fixture string, keepsDisks bool) {
		t.Helper()
		a := newLaterArchive(t)
		a.unpack(fixture, keepsDisks)
		t.Cleanup(a.startBroker())
		p := a.run(everyRole)
		a.requireAnswers(p)
		assert.Equal(t, 1, p.awaitDay(bookedDay, "differs").Check.Earlier)
		assert.Contains(t, p.do(withAllDays("calls", "--open")...), "silent")

		assert.True(t, p.agent("book").inCall("CA2").start("first", dinner).replayed)
		assert.True(t, p.agent("book").inCall("CA2").start("second", dinner).replayed)
		assert.True(t, p.agent("book").start("after the growth", dinner).replayed)
		assert.Zero(t, a.tool.count())

		p.sendEnds(1, fixtureCalls+1, byCall{})
		p.send(callback("CAtraced", "in-progress", 1))
		ended := []string{"call.ended completed 42"}
		assert.Equal(t, byCall{"CA31": ended, "CAtraced": ended}, a.billing.awaitCharges(2))
		assert.Equal(t, traceparent(2), a.outboxTraces()["CAtraced call.ended"])
		assert.Equal(t, fixtureCalls+2, p.usageSummary(allDays...).Total.Calls)
		assert.Empty(t, a.crm.received(), "its pause is kept")
	})
}

func TestTheBackupOfEachReleaseCanBeRestored(t *testing.T) {
	t.Parallel()
	for _, fixture := range fixturesIn(t, additionsDir) {
		a := newLaterArchive(t)
		a.unpack(fixture, false)
		require.NoError(t, os.RemoveAll(filepath.Join(a.dir, "broker")))
		t.Cleanup(a.startBroker())
		a.topics("restore", filepath.Join(a.dir, backupFile))
		a.run(bothRoles).sendEnds(1, backedUpCalls+1, byCall{})
		assert.Equal(t, byCall{"CA7": {"call.ended completed 42"}}, a.effects())
	}
}
