package test

import (
	"encoding/json"
	"flag"
	"fmt"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/tidwall/gjson"
	"github.com/twmb/franz-go/pkg/kgo"
)

var newFixture = flag.String("write-fixture", "", "write the fixtures NAME.tar.gz under testdata/formats, with what this build stores")

const (
	formatsDir = "testdata/formats"
	forAges    = "36500d"
	// answersFile has what the API said of a fixture when it was written, by path.
	answersFile = "answers.json"
)

// archive is an installation under dev, whose data_dir has all that is stored: topics, groups, Pebble and the spool.
type archive struct {
	*installation
	dir          string
	billing, crm *endpoint
	tool         *bookings
}

func newArchive(t *testing.T) *archive {
	t.Helper()
	a := &archive{dir: t.TempDir(), billing: newEndpoint(t, true), crm: newEndpoint(t, true), tool: newBookings(t, false)}
	a.installation = installationOn(t, []string{freeAddress(t)}, setting{"name", "fixture"}, setting{"data_dir", a.dir}, setting{"kafka.partitions", "2"},
		setting{"gateway.spool", "true"}, setting{"dedup.window", forAges}, setting{"calls", "{reorder_wait: " + forAges + ", timeout: " + forAges + "}"},
		setting{"sources.voice.reorder_wait", forAges}, setting{"operations.keep_results", forAges}, a.tool.as("book", cancelable), clients("book"),
		a.billing.as("billing", "types: [call.ended, call.corrected]", "key_lifetime: forever"), a.crm.as("crm", "key_lifetime: forever"))
	a.name = "fixture"
	return a
}

func (a *archive) dev(settings ...setting) *process {
	a.t.Helper()
	return launch(a.t, "dev", "--config", a.configFile(settings...)).awaitReady()
}

func nativeEvent(callSID, what string, sequence int) string {
	return fmt.Sprintf(`{"call_sid":%q,"type":%q,"sequence":%d,"data":{"digits":"%[3]d"}}`, callSID, what, sequence)
}

// forget leaves the marks that only a sweep writes.
func (a *archive) forget() {
	p := a.dev(setting{"dedup.window", "2s"}, setting{"kafka.events_retention", "2s"}, setting{"operations.keep_results", "1s"},
		setting{"sources.voice.retry_horizon", "1s"}, setting{"sources.bot.retry_horizon", "1s"}, setting{"calls", "{reorder_wait: 1s}"}, setting{"sources.voice.reorder_wait", "1s"})
	p.agent("book").start("forgotten", dinner)
	for i := range 200 {
		p.sendNative(nativeEnd(fmt.Sprint("old", i), 1))
	}
	eventually(a.t, "a delivery and an operation are swept", func() bool {
		return strings.Contains(a.keysOf("relay-changelog"), "f") && strings.Contains(a.keysOf("relay-changelog"), "z")
	})
	p.stop()
}

// keysOf gives the first byte of each key that has been written.
func (a *archive) keysOf(changelog string) (firsts string) {
	for _, r := range a.read(changelog) {
		if !strings.Contains(firsts, string(r.Key[:1])) {
			firsts += string(r.Key[:1])
		}
	}
	return firsts
}

func (a *archive) fill() {
	p := a.dev()
	p.do("destination", "pause", "crm")
	a.billing.react(func(got arrival) reaction { return reaction{status: map[string]int{"rejected": 422}[got.Subject]} })
	p.sendNative(nativeEnd("billed", 42), nativeEnd("billed", 95), nativeEnd("rejected", 7), nativeEvent("held", "call.answered", 1), nativeEvent("billed", "not.mapped", 1))
	for i := range 40 {
		p.sendNative(nativeEvent("long", "call.dtmf", i))
	}
	p.sendNative(`{"call_sid":"unread"}`)
	acme := p.agent("book").with("Ringonce-Call-Sid", "billed")
	acme.start("canceled", dinner)
	paths := []string{"/v1/operations/" + acme.start("booked", dinner).ID, "/v1/operations/" + acme.cancel("canceled").ID}
	a.tool.onFirst(dropConnection)
	paths = append(paths, "/v1/operations/"+acme.start("unknown", dinner).ID)
	for _, l := range p.awaitDeadLetters(4) {
		paths = append(paths, "/v1/dead/"+l.ID)
	}
	p.do("rewind", "--to", "1s", "--yes")
	p.awaitDelivered("billed", "billing")
	paths = append(paths, "/v1/calls/billed", "/v1/calls/rejected", "/v1/calls/held", "/v1/calls/long")
	a.writeAnswers(p, paths...)
	for changelog, firsts := range map[string]string{"processor-changelog": "\x00BLTcimorw", "relay-changelog": "\x00LTabcdfnoqstxyz"} {
		assert.ElementsMatch(a.t, []byte(firsts), []byte(a.keysOf(changelog)), "a fixture has each key of docs/reference/formats.md but those of the fixture of additions")
	}
	p.stop()
}

// requireKeys checks that a changelog has a key with each of the prefixes.
func (a *archive) requireKeys(changelog string, prefixes ...string) {
	a.t.Helper()
	records := a.read(changelog)
	for _, prefix := range prefixes {
		hasPrefix := func(r *kgo.Record) bool { return strings.HasPrefix(string(r.Key), prefix) }
		assert.True(a.t, slices.ContainsFunc(records, hasPrefix), "%s has no key that starts with %q", changelog, prefix)
	}
}

// writeAnswers stores what the API says at the paths.
func (a *archive) writeAnswers(p *process, paths ...string) {
	answers := map[string]json.RawMessage{}
	for _, path := range paths {
		answers[path] = getJSON[json.RawMessage](p, path)
	}
	text, err := json.MarshalIndent(answers, "", " ")
	require.NoError(a.t, err)
	require.NoError(a.t, os.WriteFile(filepath.Join(a.dir, answersFile), text, 0o600))
	p.do("usage") // The ledger is written before it answers.
}

// requireAnswers checks that the API says what it said when the fixture was written, and returns that by path.
func (a *archive) requireAnswers(p *process) map[string]gjson.Result {
	a.t.Helper()
	text, err := os.ReadFile(filepath.Join(a.dir, answersFile))
	require.NoError(a.t, err)
	answers := gjson.ParseBytes(text).Map()
	for path, then := range answers {
		requireWithin(a.t, path, then, gjson.Parse(p.callAPI(viewerToken, http.MethodGet, path, "").body))
	}
	return answers
}

// newFixturePath returns where to write a fixture. It skips the test unless one is asked for.
func newFixturePath(t *testing.T, dir string) string {
	t.Helper()
	if *newFixture == "" {
		t.Skip("only with -write-fixture")
	}
	path := filepath.Join(dir, *newFixture+".tar.gz")
	require.NoFileExists(t, path, "a fixture is never written again")
	return path
}

func (a *archive) pack(path string) {
	a.t.Helper()
	require.False(a.t, a.t.Failed(), "no fixture is written")
	require.NoError(a.t, os.MkdirAll(filepath.Dir(path), 0o750))
	require.NoError(a.t, exec.Command("tar", "-czf", path, "--numeric-owner", "-C", a.dir, ".").Run())
}

func (a *archive) unpack(fixture string, keepsDisks bool) {
	a.t.Helper()
	require.NoError(a.t, exec.Command("tar", "-xzf", fixture, "--no-same-owner", "-C", a.dir).Run())
	if !keepsDisks {
		require.NoError(a.t, exec.Command("rm", "-r", filepath.Join(a.dir, "processor"), filepath.Join(a.dir, "relay")).Run())
	}
}

func fixturesIn(t *testing.T, dir string) []string {
	t.Helper()
	fixtures, err := filepath.Glob(dir + "/*.tar.gz")
	require.NoError(t, err)
	require.NotEmpty(t, fixtures)
	return fixtures
}

// eachFixture runs a test twice for each fixture in a directory: with its local disks, and without.
func eachFixture(t *testing.T, dir string, test func(t *testing.T, fixture string, keepsDisks bool)) {
	t.Helper()
	for _, fixture := range fixturesIn(t, dir) {
		for _, keepsDisks := range []bool{true, false} {
			t.Run(fmt.Sprint(filepath.Base(fixture), ", with its disks: ", keepsDisks), func(t *testing.T) {
				t.Parallel()
				test(t, fixture, keepsDisks)
			})
		}
	}
}

func TestWriteAFixture(t *testing.T) {
	path := newFixturePath(t, formatsDir)
	a := newArchive(t)
	a.forget()
	a.fill()
	alone := a.run("gateway")
	alone.sendNative(nativeEnd("spooled", 9))
	alone.stop()
	a.pack(path)
}

// requireWithin allows a later release to add fields.
func requireWithin(t testing.TB, where string, then, now gjson.Result) {
	t.Helper()
	switch {
	case then.IsArray():
		require.Len(t, now.Array(), len(then.Array()), where)
		for i, item := range then.Array() {
			requireWithin(t, fmt.Sprint(where, ".", i), item, now.Array()[i])
		}
	case then.IsObject():
		for name, member := range then.Map() {
			requireWithin(t, where+"."+name, member, now.Map()[name])
		}
	default:
		require.Equal(t, then.Value(), now.Value(), where)
	}
}

func TestWhatEachReleaseStoredOpensWholeAndWorksOn(t *testing.T) {
	t.Parallel()
	eachFixture(t, formatsDir, func(t *testing.T, fixture string, keepsDisks bool) {
		t.Helper()
		a := newArchive(t)
		a.unpack(fixture, keepsDisks)
		p := a.dev()
		assert.Equal(t, keepsDisks, p.metric("ringonce_restored_records_total") == 0)
		answers := a.requireAnswers(p)
		a.workOn(t, p, answers["/v1/calls/billed"])
	})
}

func (a *archive) workOn(t *testing.T, p *process, billed gjson.Result) {
	t.Helper()
	copies := `COPIES\n\S+ +call.ended +applied +bot\n\S+ +call.ended +conflict +bot\n`
	if !billed.Get("calls.0.events.0.copies").Exists() { // The first release stored no list of copies.
		copies = `COPIES\n\S+ +call.ended +applied +-\n\.\.\. .*1 more, not listed`
	}
	assert.Regexp(t, `(?s)is a call.ended of billed.\n\nCharged once at billing.*Not charged yet at crm: crm is paused.*in conflict.*`+
		copies, p.do("call", billed.Get("calls.0.effects.0.id").Str))
	assert.Equal(t, billed.Get("calls.0.events.0.key").Str, p.postNative(nativeEnd("billed", 42)).receipt)
	p.sendNative(nativeEvent("long", "call.dtmf", 39), nativeEvent("held", "call.ringing", 0))
	assert.Equal(t, []string{"200 succeeded bk_3", "200 canceled bk_2"}, []string{p.agent("book").start("booked", dinner).brief(), p.agent("book").start("canceled", dinner).brief()})
	p.do("dead", "approve", "--reason", "key_conflict", "--yes")
	p.do("dead", "approve", "--destination", "billing", "--yes")
	p.do("destination", "resume", "crm")

	assert.Equal(t, byCall{"billed": {"call.corrected completed 95"}, "rejected": {"call.ended completed 7"}, "spooled": {"call.ended completed 9"}}, a.billing.awaitCharges(3))
	const billedTwo, rejected, held, long, spooled = 2, 1, 2, 40, 1
	a.crm.awaitCharges(billedTwo + rejected + held + long + spooled)
	assert.Equal(t, billed.Get("calls.0.effects.0.id").Str, a.crm.received("billed")[0].ID)
	assert.Empty(t, a.tool.received("/"))
	p.awaitMetric(2, "ringonce_events_total", `verdict="duplicate"`)
	const forgottenCalls = 200 // They lasted a second each, and their receipts have expired.
	wantUsage := usageFigures{Calls: forgottenCalls + 3, Seconds: forgottenCalls + 95 + 7 + 9, Minutes: forgottenCalls + 4, Corrections: 1}
	assert.Equal(t, wantUsage, p.totalThatAddsUp(allDays...).usageFigures)
	if fixtureYear := billed.Get("calls.0.events.0.received_at").Time().Year(); time.Now().Year() < fixtureYear+7 {
		assert.Contains(t, p.do("report", "--last", "400", "--json"), `"key_conflict":1`)
	}
}
