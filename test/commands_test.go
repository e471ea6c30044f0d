package test

import (
	"cmp"
	"errors"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"
)

func TestWrongUsageExitsWithTwo(t *testing.T) {
	t.Parallel()
	bad := filepath.Join(t.TempDir(), "bad.yaml")
	require.NoError(t, os.WriteFile(bad, []byte("dedup:\n  windw: 1d\n"), 0o600))
	for args, want := range map[string]string{
		"":                               "Usage:",
		"topics chek":                    "did you mean `ringonce topics check`?",
		"tail":                           "events|outbox|dead",
		"tail outbox --follow":           "unknown flag",
		"run --roles gateway,janitor":    "gateway, processor",
		"run --config missing.yaml":      "missing.yaml",
		"call":                           "name one call",
		"dead list --since yesterday":    "--since: \"yesterday\" is neither a time",
		"rewind":                         "say how far back",
		"rewind --to 36":                 "has no unit",
		"rewind --to 10:00:00":           "a time needs its date and zone",
		"rewind --to 0:5 --partitions 1": "leave out --partitions",
		"resend --since 1h":              "give --destination",
		"config check":                   "--config FILE",
		"config check --config " + bad:   bad + `:2: dedup.windw: unknown key; did you mean "window"?`,
	} {
		got := ringonce(t, strings.Fields(args)...)
		assert.Equal(t, 2, got.code, args)
		assert.Contains(t, got.stderr, want, args)
	}
}

func TestTopicsAreCreatedOnceAndChecked(t *testing.T) {
	in := newInstallation(t)
	config := in.configFile()
	assert.Equal(t, result{stdout: config + " is valid; sources: bot, voice\n"}, ringonce(t, "config", "check", "--config", config))
	requireFails(t, "run `ringonce topics create`", "topics", "check", "--config", config)
	requireFails(t, "run `ringonce topics create`", "tail", "outbox", "--config", config)

	assert.Equal(t, 6, strings.Count(ringonce(t, "topics", "create", "--config", config).stdout, "created "))
	again := ringonce(t, "topics", "create", "--config", config)
	if !in.hasTransactionsV2() {
		warning, rest, _ := strings.Cut(again.stdout, "\n")
		assert.Contains(t, warning, "warning: transaction.version is below 2")
		again.stdout = rest
	}
	assert.Equal(t, result{stdout: "the topics are as the guarantees need\n"}, again)
	assert.Len(t, in.read("meta"), 1)

	altered, err := in.admin.AlterTopicConfigs(t.Context(), []kadm.AlterConfig{{Name: "cleanup.policy", Value: new("delete")}}, in.topic("processor-changelog"))
	require.NoError(t, errors.Join(err, altered[0].Err))
	var got result
	eventually(t, "the check fails", func() bool {
		got = ringonce(t, "topics", "check", "--json", "--config", config)
		return got.code == 1
	})
	finding := decodeEach[struct{ Severity, Topic, Fix string }](t, got.stdout)[0]
	assert.Equal(t, []string{"error", in.topic("processor-changelog")}, []string{finding.Severity, finding.Topic})
	assert.Contains(t, finding.Fix, "--add-config cleanup.policy=compact")
	requireFails(t, "cleanup.policy is delete", "run", "--config", config)
}

func TestAFileThatContradictsTheInstallationIsRefused(t *testing.T) {
	in := newInstallation(t)
	in.createTopics()
	requireFails(t, "set it back to 4", "run", "--roles", "gateway", "--config", in.configFile(setting{"kafka.partitions", "8"}))
	requireFails(t, "set it back to 1s", "run", "--roles", "processor", "--config", in.configFile(setting{"dedup.bucket", "2s"}))
}

func TestALostTopicIsNeverReplacedByAnEmptyOne(t *testing.T) {
	t.Parallel()
	for topic, want := range map[string]string{"meta": "a new secret would make every event look new", "processor-changelog": "it was deleted", "events": "it was deleted", "relay-changelog": "it was deleted"} {
		t.Run(topic, func(t *testing.T) {
			in := newInstallation(t)
			in.run("processor").stop()
			_, err := in.admin.DeleteTopic(t.Context(), in.topic(topic))
			require.NoError(t, err)
			eventually(t, "the topic is gone", func() bool { return ringonce(t, "topics", "check", "--config", in.configFile()).code == 1 })
			requireFails(t, want, "run", "--config", in.configFile())

			eventually(t, "someone has created it again", func() bool {
				_, err := in.admin.CreateTopic(t.Context(), partitions, 1, nil, in.topic(topic))
				return err == nil
			})
			requireFails(t, want, "run", "--config", in.configFile())
		})
	}
}

func TestTailPrintsCommittedRecords(t *testing.T) {
	in := newInstallation(t)
	p := in.run(bothRoles)
	config := in.configFile()
	tail := func(args ...string) string {
		got := ringonce(t, append([]string{"tail", "--exit-at-end", "--config", config}, args...)...)
		require.Zero(t, got.code, got.stderr)
		return got.stdout
	}
	assert.Empty(t, tail("outbox", "--from-start"))
	p.send(wholeCall("CA1")...)
	in.produce(record("CA1", "\x1b[2Jgarbage\n"))
	in.settle()

	for _, topic := range []string{"outbox", "dead"} {
		var want strings.Builder
		for _, r := range in.read(topic) {
			want.WriteString(string(r.Value) + "\n")
		}
		assert.Equal(t, want.String(), tail(topic, "--from-start", "--json"))
	}
	assert.Empty(t, tail("outbox"))
	assert.Regexp(t, `CA1  fx_\w{32}  #4 call.ended outcome=completed duration_seconds=42 `, tail("outbox", "--from-start"))
	assert.Contains(t, tail("dead", "--from-start"), "undecodable: the value is not JSON")
	assert.Contains(t, tail("events", "--from-start"), `offset=4  "\x1b[2Jgarbage\n"`)
	assert.Contains(t, tail("events", "--from-start", "--json"), `"value":"\u001b[2Jgarbage\n"`)
}

func TestEveryDocumentedMetricExistsAndTheReverse(t *testing.T) {
	in, _ := newKeptBooks(t, every("1h"), setting{"calls.reorder_wait", "5m"},
		newEndpoint(t, true).as("billing"), newEndpoint(t, true).asAlerts(), newBookings(t, true).as("book"), clients("book"))
	p := in.run(everyRole, withTLS(t)...)
	call := wholeCall("CA1")
	call[3].Set("CallStatus", "a-new-status") // the metric of unknown values has no series before the first
	p.send(call...)
	p.awaitQuiet()
	// Some gauges appear only when a timer first sets them, one after another.
	awaitEqual(t, slices.Sorted(slices.Values(documentedMetrics(t))), "the metrics that are served", func() []string {
		_, served := p.get("/metrics")
		return slices.Sorted(slices.Values(matches(`# TYPE (ringonce_\w+)`, served)))
	})
	p.awaitMetric(4, "ringonce_receipt_to_outbox_seconds_count")
	p.awaitMetric(4, "ringonce_gateway_request_seconds_count")
	p.awaitMetric(4, "ringonce_window_receipts")
	p.awaitMetric(4, "ringonce_delivered_total")
	p.awaitMetric(4, "ringonce_relay_requests_total", `result="accepted"`)
}

func TestLagAndOpenTransactionsShowInTheMetrics(t *testing.T) {
	in := newInstallation(t)
	p := in.run("processor")
	client, err := kgo.NewClient(kgo.SeedBrokers(in.brokers...), kgo.TransactionalID(in.name), kgo.DefaultProduceTopic(in.topic("events")))
	require.NoError(t, err)
	defer client.Close()
	require.NoError(t, client.BeginTransaction())
	require.NoError(t, client.ProduceSync(t.Context(), record("CA1", nativeEnd("CA1", 1)), record("CA1", nativeEnd("CA1", 1))).FirstErr())
	shows := func(want int) func() bool {
		return func() bool {
			return p.metric("ringonce_lag_records") == want && p.metric("ringonce_unstable_records", in.topic("events")) == want
		}
	}
	eventually(t, "two records are stuck", shows(2))
	require.NoError(t, client.EndTransaction(t.Context(), kgo.TryCommit))
	eventually(t, "none is", shows(0))
}

func TestVersionAndCompletion(t *testing.T) {
	t.Parallel()
	version := ringonce(t, "version")
	assert.Regexp(t, `^ringonce \S+, commit \w+, go1\.`, version.stdout)
	assert.Equal(t, version, ringonce(t, "--version"))
	assert.Contains(t, ringonce(t, "completion", "bash").stdout, "complete -o default")
	assert.Contains(t, ringonce(t, "__complete", "dead", "app").stdout, "approve")
	assert.Contains(t, ringonce(t, "__complete", "dead", "list", "--reason", "").stdout, "key_conflict")
	assert.Equal(t, 2, ringonce(t, "completion", "tcsh").code)
}

func TestTheDocsHaveEveryCommandAndNoLinkThatLeadsNowhere(t *testing.T) {
	t.Parallel()
	commands := matches(`(?m)^  ([a-z]+)  +[A-Z]`, ringonce(t, "--help").stdout)
	require.Contains(t, commands, "drill")
	assert.Subset(t, append(matches("`([a-z]+)", readFile(t, "../docs/reference/commands.md")), "help"), commands)

	pages, err := filepath.Glob("../docs/*/*.md")
	require.NoError(t, err)
	for _, page := range append(pages, "../docs/runbook.md", "../README.md", "../CONTRIBUTING.md") {
		for _, link := range matches(`\]\(([^):]+)\)`, readFile(t, page)) {
			file, anchor, _ := strings.Cut(link, "#")
			target := filepath.Join(filepath.Dir(page), cmp.Or(file, filepath.Base(page)))
			if _, err := os.Stat(target); assert.NoError(t, err, page) && anchor != "" {
				headings := strings.ToLower(strings.Join(matches(`(?m)^#+ (.*)$`, readFile(t, target)), "\n"))
				assert.Contains(t, strings.Split(strings.NewReplacer(" ", "-", "`", "", "'", "", ",", "", ".", "").Replace(headings), "\n"), anchor, page)
			}
		}
	}
}
