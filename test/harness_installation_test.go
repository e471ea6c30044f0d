package test

import (
	"bytes"
	"context"
	"crypto/rand"
	"errors"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/goccy/go-yaml"
	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/ringonce/ringonce/internal/kafka/devbroker"
)

const (
	// partitions is the number of partitions of each topic, unless a test sets kafka.partitions.
	partitions = 4
	// publicURL is the gateway's address as Twilio would know it, which is part of what Twilio signs.
	publicURL = "https://hooks.example.com"
	// These are the secrets of the two sources that every installation has: voice and bot.
	twilioToken  = "0123456789abcdef0123456789abcdef"
	nativeSecret = "whsec_c2VjcmV0LW9mLXRoZS1lbmQtdG8tZW5kLXRlc3Rz"
)

// installation is one test's own set of topics, with the settings that its processes share. Its name is
// random, so that tests can share a cluster.
type installation struct {
	t       testing.TB
	name    string
	brokers []string
	// client and admin are the test's own connections to Kafka.
	client *kgo.Client
	admin  *kadm.Client
	// settings are in every configuration file of the installation.
	settings []setting
}

// setting is one key of the configuration: its dotted path, and its value as YAML. An example is
// setting{"calls.reorder_wait", "0s"}.
type setting struct{ path, value string }

// newInstallation marks the test as parallel, and returns an installation with the default settings and
// the given ones. It starts no process and creates no topic.
func newInstallation(t *testing.T, settings ...setting) *installation {
	t.Helper()
	t.Parallel()
	return installationOn(t, brokersFor(t), settings...)
}

// brokersFor returns the brokers of the Apache Kafka cluster, or else starts an embedded broker.
func brokersFor(t testing.TB) []string {
	t.Helper()
	if apacheKafka == "" {
		return startEmbedded(t)
	}
	return strings.Split(apacheKafka, ",")
}

// startEmbedded starts a broker inside the test process, and returns its address.
func startEmbedded(t testing.TB, options ...kfake.Opt) []string {
	t.Helper()
	broker, err := devbroker.Start(t.TempDir(), 0, options...)
	require.NoError(t, err)
	t.Cleanup(func() { require.NoError(t, broker.Close()) })
	return []string{broker.Address()}
}

// installationOn is newInstallation on the given brokers, and does not call t.Parallel.
func installationOn(t testing.TB, brokers []string, settings ...setting) *installation {
	t.Helper()
	in := &installation{
		t:       t,
		name:    "test-" + strings.ToLower(rand.Text()[:10]),
		brokers: brokers,
		client:  newClient(t, brokers),
		admin:   kadm.NewClient(newClient(t, brokers)),
	}
	t.Cleanup(in.deleteTopics)
	in.settings = append([]setting{
		{"name", in.name},
		{"kafka.brokers", "[" + strings.Join(brokers, ", ") + "]"},
		{"kafka.partitions", strconv.Itoa(partitions)},
		{"kafka.session_timeout", "3s"},
		{"gateway.listen", "127.0.0.1:0"},
		{"gateway.public_url", publicURL},
		{"admin.listen", "127.0.0.1:0"},
		users,
		// This is long, so that a held event is never released only because the test is slow to send
		// the event before it.
		{"calls.reorder_wait", "5m"},
		{"sources.voice", "{provider: twilio, secrets: [" + twilioToken + "]}"},
		{"sources.bot", "{provider: native, secrets: [" + nativeSecret + "]}"},
	}, settings...)
	return in
}

// newClient returns a client that is closed with the test.
func newClient(t testing.TB, brokers []string) *kgo.Client {
	t.Helper()
	client, err := kgo.NewClient(
		kgo.SeedBrokers(brokers...),
		kgo.RecordPartitioner(kgo.ManualPartitioner()),
		kgo.MetadataMinAge(10*time.Millisecond),
		kgo.ProducerLinger(0),
		kgo.ProducerBatchMaxBytes(32<<20),
	)
	require.NoError(t, err)
	t.Cleanup(client.Close)
	return client
}

// forgetTopics lets the test produce to topics that have been created again. Purging them from the client would
// not do: it would number its records from zero again, and a topic that has stayed could drop them as repeats.
func (in *installation) forgetTopics() { in.client = newClient(in.t, in.brokers) }

// deleteTopics keeps a shared cluster from slowing down. It leaves the topics of a test that has failed,
// so that they can be inspected.
func (in *installation) deleteTopics() {
	if in.t.Failed() || strings.Join(in.brokers, ",") != apacheKafka {
		return
	}
	ctx, cancel := context.WithTimeout(context.Background(), waitLimit)
	defer cancel()
	var topics []string
	for _, name := range []string{"events", "outbox", "dead", "processor-changelog", "relay-changelog", "meta"} {
		topics = append(topics, in.topic(name))
	}
	_, _ = in.admin.DeleteTopics(ctx, topics...) // The test may not have created them.
}

// topic returns the full name of a topic, such as "events".
func (in *installation) topic(name string) string { return in.name + "." + name }

// group returns the name of the processors' consumer group.
func (in *installation) group() string { return in.name + "-processor" }

// configFile writes a configuration file, and returns its path. The file has a new data_dir, the
// installation's settings, and then the given ones. A later setting overrides an earlier one.
func (in *installation) configFile(settings ...setting) string {
	in.t.Helper()
	dir := in.t.TempDir()
	root := map[string]any{"data_dir": filepath.Join(dir, "data")}
	for _, s := range slices.Concat(in.settings, settings) {
		var value any
		require.NoError(in.t, yaml.Unmarshal([]byte(s.value), &value))
		setAtPath(root, s.path, value)
	}
	text, err := yaml.Marshal(root)
	require.NoError(in.t, err)
	path := filepath.Join(dir, "ringonce.yaml")
	require.NoError(in.t, os.WriteFile(path, text, 0o600))
	return path
}

// setAtPath sets the value at a dotted path of a YAML mapping, and creates the mappings on the way.
func setAtPath(mapping map[string]any, path string, value any) {
	key, rest, isNested := strings.Cut(path, ".")
	if !isNested {
		mapping[key] = value
		return
	}
	if mapping[key] == nil {
		mapping[key] = map[string]any{}
	}
	setAtPath(mapping[key].(map[string]any), rest, value)
}

// result is the exit code and the output of a command.
type result struct {
	code           int
	stdout, stderr string
}

// ringonce runs a command in an empty directory, and waits for it to exit.
func ringonce(t testing.TB, args ...string) result {
	t.Helper()
	return ringonceIn(t, nil, args...)
}

// ringonceIn is like ringonce, with the given environment. A nil environment stands for the test's own.
func ringonceIn(t testing.TB, env []string, args ...string) result {
	t.Helper()
	path := executable()
	ctx, cancel := context.WithTimeout(t.Context(), waitLimit)
	defer cancel()
	var stdout, stderr bytes.Buffer
	cmd := exec.CommandContext(ctx, path, args...)
	cmd.Dir = t.TempDir()
	cmd.Env = env
	cmd.Stdout = &stdout
	cmd.Stderr = &stderr
	if err := cmd.Run(); err != nil {
		_, exited := errors.AsType[*exec.ExitError](err)
		require.True(t, exited, "%v", err)
	}
	return result{code: cmd.ProcessState.ExitCode(), stdout: stdout.String(), stderr: stderr.String()}
}

// createTopics is for a test that needs the topics before a process has started and created them.
func (in *installation) createTopics() {
	in.t.Helper()
	created := ringonce(in.t, "topics", "create", "--config", in.configFile())
	require.Zero(in.t, created.code, "%+v", created)
}

// growArguments returns the command line that grows the installation to a partition count without asking.
func (in *installation) growArguments(count int) []string {
	return []string{"topics", "grow", "--partitions", strconv.Itoa(count), "--yes", "--config", in.configFile()}
}

// grow runs `topics grow` to its end. The processes learn within seconds that the growth is open. The
// installation's settings keep their kafka.partitions, and the test's own client hears of the new partitions.
func (in *installation) grow(count int) {
	in.t.Helper()
	grown := ringonce(in.t, in.growArguments(count)...)
	require.Zero(in.t, grown.code, "%+v", grown)
	in.client.ForceMetadataRefresh()
	eventually(in.t, "the test's client sees the new partitions", func() bool {
		topics, err := in.admin.ListTopics(in.t.Context(), in.topic("events"))
		return err == nil && len(topics[in.topic("events")].Partitions) >= count
	})
}

// requireFails runs a command that must exit with 1 and print the wanted text.
func requireFails(t *testing.T, want string, args ...string) {
	t.Helper()
	got := ringonce(t, args...)
	require.Equal(t, 1, got.code, "%+v", got)
	require.Contains(t, got.stdout+got.stderr, want)
}
