package test

import (
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"
)

// documentedMetrics are those that a process serves, as another test shows.
func documentedMetrics(t *testing.T) []string {
	t.Helper()
	return matches("(?m)^\\| `(ringonce_\\w+)", readFile(t, "../docs/reference/metrics.md"))
}

func TestEveryMetricThatTheDeploymentAndTheRunbookNameExists(t *testing.T) {
	text := readFile(t, "../docs/runbook.md") + readFile(t, "../docs/guides/deploy.md")
	require.NoError(t, filepath.WalkDir("../deploy", func(path string, entry fs.DirEntry, err error) error {
		if err == nil && !entry.IsDir() {
			text += readFile(t, path)
		}
		return err
	}))
	named := matches(`\b(ringonce_\w+?)(?:_bucket)?\b`, text)
	require.Contains(t, named, "ringonce_gateway_request_seconds")
	tables := []string{"ringonce_applied", "ringonce_calls"}
	assert.Subset(t, append(documentedMetrics(t), tables...), named)
}

func TestEveryAlertHasATestAndAnEntryInTheRunbook(t *testing.T) {
	rules := readFile(t, "../deploy/prometheus/rules.yaml")
	alerts := matches(`alert: (\w+)`, rules)
	require.NotEmpty(t, alerts)
	tested := matches(`alertname: (\w+)`, readFile(t, "../deploy/prometheus/rules_test.yaml"))
	slices.Sort(tested)
	assert.ElementsMatch(t, alerts, slices.Compact(tested))
	assert.ElementsMatch(t, alerts, matches(`(?m)^### (Ringonce\w+)$`, readFile(t, "../docs/runbook.md")))
	assert.Equal(t, strings.ToLower(strings.Join(alerts, " ")), strings.Join(matches(`docs/runbook.md#(\w+)`, rules), " "))
}

func TestTheDeploymentsConfigurationsAreValid(t *testing.T) {
	t.Parallel()
	secret := writeFile(t, operatorToken)
	for _, path := range []string{"../deploy/compose/config/ringonce.yaml", "../deploy/kubernetes/ringonce.yaml"} {
		text := strings.ReplaceAll(readFile(t, path), "${DATABASE_URL}", "postgres://127.0.0.1/ringonce")
		text = regexp.MustCompile(`\$\{[^}]+\}`).ReplaceAllLiteralString(text, "${file:"+secret+"}")
		checked := ringonce(t, "config", "check", "--config", writeFile(t, text))
		assert.Zero(t, checked.code, "%s: %+v", path, checked)
	}
}

// as makes a Kafka user with what deploy/kafka/acls.sh would grant a role, and gives the settings to log in with.
func (in *installation) as(role string) []setting {
	in.t.Helper()
	user := in.name + "-" + role
	made, err := in.admin.AlterUserSCRAMs(in.t.Context(), nil, []kadm.UpsertSCRAM{{User: user, Mechanism: kadm.ScramSha256, Iterations: 4096, Password: "test-only"}})
	require.NoError(in.t, err)
	require.NoError(in.t, made.Error())
	lines, err := exec.Command("../deploy/kafka/acls.sh", in.name, role, "User:"+user, "echo").Output()
	require.NoError(in.t, err)
	for line := range strings.Lines(string(lines)) {
		acls := kadm.NewACLs().Allow(matches(`--allow-principal (\S+)`, line)...).AllowHosts("*").ResourcePatternType(kadm.ACLPatternLiteral).
			MaybeTopics(matches(`--topic (\S+)`, line)...).MaybeGroups(matches(`--group (\S+)`, line)...).MaybeTransactionalIDs(matches(`--transactional-id (\S+)`, line)...)
		if strings.Contains(line, "--resource-pattern-type prefixed") {
			acls.ResourcePatternType(kadm.ACLPatternPrefixed)
		}
		var operations []kadm.ACLOperation
		for _, name := range matches(`--operation (\S+)`, line) {
			operation, err := kmsg.ParseACLOperation(name)
			require.NoError(in.t, err)
			operations = append(operations, operation)
		}
		_, err := in.admin.CreateACLs(in.t.Context(), acls.Operations(operations...))
		require.NoError(in.t, err)
	}
	return []setting{
		{"kafka.brokers", os.Getenv("RINGONCE_TEST_KAFKA_SECURE")}, {"kafka.tls.ca_file", os.Getenv("RINGONCE_TEST_KAFKA_CA")},
		{"kafka.sasl", "{mechanism: SCRAM-SHA-256, username: " + user + ", password: test-only}"},
	}
}

func TestEachRoleWorksWithItsACLsAndNoneCanDoAnothersWork(t *testing.T) {
	if os.Getenv("RINGONCE_TEST_KAFKA_SECURE") == "" {
		t.Skip("this needs the Apache Kafka of scripts/kafka.sh, which enforces ACLs")
	}
	billing, chat := newEndpoint(t, true), newEndpoint(t, true)
	in := newInstallation(t, billing.as("billing"), chat.asAlerts(), setting{"alerts.waiting", "1h"})
	users := map[string][]setting{}
	for _, role := range []string{"gateway", "processor", "relay", "checker", "installer", "grower", "restorer"} {
		users[role] = in.as(role)
	}
	command := func(role string, args ...string) result {
		return ringonce(t, append(args, "--config", in.configFile(users[role]...))...)
	}
	eventually(t, "every broker knows the users", func() bool { return command("installer", "topics", "create").code == 0 })
	all := []*process{in.run("gateway", users["gateway"]...), in.run("processor", users["processor"]...), in.run("relay", users["relay"]...)}
	gateway := all[0]

	gateway.send(append(wholeCall("CA1"), completed("CA1", 3, 95))...)
	chat.awaitRequests(1)
	gateway.do("dead", "approve", gateway.awaitDeadLetters(1)[0].ID)
	billing.awaitCharges(5)
	gateway.do("rewind", "--to", "start", "--yes")
	for _, p := range all {
		p.awaitQuiet()
		eventually(t, "it finds all three", func() bool { return len(getJSON[struct{ Processes []struct{} }](p, "/v1/pulse").Processes) == 3 })
		assert.NotContains(t, p.output("stderr"), "AUTHORIZATION_FAILED")
	}
	assert.Zero(t, command("checker", "audit").code)
	assert.Contains(t, command("checker", "drill", "--calls", "4", "--gateway", gateway.gateway).stdout, "pass  duplicate billing effects")

	for role, topic := range map[string]string{"gateway": "events", "relay": "events", "installer": "outbox"} {
		assert.Contains(t, command(role, "tail", topic, "--from-start", "--exit-at-end").stderr, "AUTHORIZATION_FAILED", role)
	}
	assert.Contains(t, command("relay", "import", "bot", writeFile(t, nativeEnd("CA2", 1))).stderr, "AUTHORIZATION_FAILED")

	producer := in.leaveOpen("users-"+in.name, record("CA2", nativeEnd("CA2", 1)))
	eventually(t, "a gateway can name a user's transaction", func() bool { return strings.Contains(gateway.do("status"), "users-"+in.name) })
	require.NoError(t, producer.EndTransaction(t.Context(), kgo.TryAbort))

	grow := []string{"topics", "grow", "--partitions", "8", "--yes"}
	assert.Contains(t, command("restorer", grow...).stderr, "lacks the permission Alter on that topic")
	assert.Contains(t, command("checker", grow...).stderr, "the Kafka user needs Describe on the groups")
	grown := command("grower", grow...)
	assert.Zero(t, grown.code, "%+v", grown)

	backup := filepath.Join(t.TempDir(), "backup")
	assert.Zero(t, command("checker", "topics", "backup", backup).code)
	for _, p := range all {
		p.stop()
	}
	in.lose("meta", "events", "processor-changelog")
	restored := command("restorer", "topics", "restore", backup)
	assert.Zero(t, restored.code, "%+v", restored)
}
