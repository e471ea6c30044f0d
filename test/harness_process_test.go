package test

import (
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// process is a ringonce that a test has started. Its output goes to the files stdout and stderr in dir.
type process struct {
	t   testing.TB
	cmd *exec.Cmd
	// dir is the process's working directory.
	dir string
	// exited is closed once the process has exited.
	exited chan struct{}
	// gateway and admin are the addresses on which the process listens.
	gateway, admin             string
	gatewayHasTLS, adminHasTLS bool
}

// logLine has the fields that the tests read from any line of a process's log.
type logLine struct {
	Level          string    `json:"level"`
	Msg            string    `json:"msg"`
	Error          string    `json:"error"`
	Gateway        string    `json:"gateway"`
	Admin          string    `json:"admin"`
	GatewayTLS     bool      `json:"gateway_tls"`
	AdminTLS       bool      `json:"admin_tls"`
	Verdict        string    `json:"verdict"`
	CallSID        string    `json:"call_sid"`
	Attempt        int       `json:"attempt"`
	Dedup          bool      `json:"dedup"`
	IdempotencyKey string    `json:"idempotency_key"`
	Source         string    `json:"source"`
	Group          string    `json:"group"`
	Process        string    `json:"process"`
	ReceivedAt     time.Time `json:"received_at"`
	Partition      *int      `json:"partition"`
	Offset         *int      `json:"offset"`
}

// These are the usual arguments of installation.run.
const (
	bothRoles = "gateway,processor"
	everyRole = "gateway,processor,relay"
)

// run starts a process with the given roles and an empty disk, and waits until it is ready. The settings
// apply to this process only.
func (in *installation) run(roles string, settings ...setting) *process {
	in.t.Helper()
	return in.runWith(nil, roles, settings...)
}

// runWith is run with further environment variables, each written as NAME=VALUE.
func (in *installation) runWith(variables []string, roles string, settings ...setting) *process {
	in.t.Helper()
	return launchIn(in.t, environment(variables...), "run", "--roles", roles, "--config", in.configFile(settings...)).awaitReady()
}

// launch starts ringonce with the given arguments. It returns once the process listens, which may be long
// before the process is ready.
func launch(t testing.TB, args ...string) *process {
	t.Helper()
	return launchIn(t, environment(), args...)
}

// environment returns the test's own variables and the given ones. It leaves out the test's OTEL_
// variables, so that no process sends spans to a developer's collector.
func environment(variables ...string) []string {
	own := slices.DeleteFunc(os.Environ(), func(variable string) bool { return strings.HasPrefix(variable, "OTEL_") })
	return append(own, variables...)
}

// launchIn is launch with a given environment.
func launchIn(t testing.TB, env []string, args ...string) *process {
	t.Helper()
	return launchBinary(t, executable(), env, args...)
}

// launchBinary is launchIn with a given build of ringonce.
func launchBinary(t testing.TB, binary string, env []string, args ...string) *process {
	t.Helper()
	p := &process{t: t, cmd: exec.Command(binary, args...), dir: t.TempDir(), exited: make(chan struct{})}
	create := func(name string) *os.File {
		file, err := os.Create(filepath.Join(p.dir, name))
		require.NoError(t, err)
		t.Cleanup(func() { assert.NoError(t, file.Close()) })
		return file
	}
	p.cmd.Dir = p.dir
	p.cmd.Env = env
	p.cmd.Stdout = create("stdout")
	p.cmd.Stderr = create("stderr")
	require.NoError(t, p.cmd.Start())
	go func() {
		_ = p.cmd.Wait() // ProcessState has the result.
		close(p.exited)
	}()
	t.Cleanup(p.cleanUp)
	eventually(t, "the process listens", func() bool {
		for _, line := range p.logged("listening") {
			p.gateway, p.admin = line.Gateway, line.Admin
			p.gatewayHasTLS, p.adminHasTLS = line.GatewayTLS, line.AdminTLS
		}
		p.requireRunning()
		return p.admin != ""
	})
	return p
}

// restart starts a new process with the same arguments, environment and disk, and waits until it is ready. The
// caller must have ended p. The new process has its own ports, log and metrics.
func (p *process) restart() *process {
	p.t.Helper()
	return launchIn(p.t, p.cmd.Env, p.cmd.Args[1:]...).awaitReady()
}

// configPath returns the process's configuration file, which is always its last argument.
func (p *process) configPath() string { return p.cmd.Args[len(p.cmd.Args)-1] }

// dataDir returns the data_dir that configFile gave the process. It does not follow a setting for data_dir.
func (p *process) dataDir() string { return filepath.Join(filepath.Dir(p.configPath()), "data") }

// cleanUp ends the process with its test, and fails the test if the process has had a data race or a
// panic.
func (p *process) cleanUp() {
	p.kill()
	log := p.output("stderr")
	assert.NotContains(p.t, log, "DATA RACE")
	assert.NotContains(p.t, log, "panic")
	if p.t.Failed() {
		p.t.Logf("the end of the log of %v:\n%s", p.cmd.Args[1:], log[max(0, len(log)-6000):])
	}
}

func (p *process) requireRunning() {
	p.t.Helper()
	select {
	case <-p.exited:
		p.t.Fatalf("the process has exited: %v", p.cmd.ProcessState)
	default:
	}
}

// awaitReady waits until /readyz answers 200, and returns p.
func (p *process) awaitReady() *process {
	p.t.Helper()
	eventually(p.t, "the process is ready", func() bool {
		p.requireRunning()
		status, _ := p.get("/readyz")
		return status == http.StatusOK
	})
	return p
}

func (p *process) signal(signal syscall.Signal) { _ = p.cmd.Process.Signal(signal) }

// kill ends the process with SIGKILL, as a crash would, and waits until it has gone.
func (p *process) kill() {
	p.signal(syscall.SIGKILL)
	<-p.exited
}

// stop sends SIGTERM, and requires that the process then exits with 0.
func (p *process) stop() {
	p.t.Helper()
	p.signal(syscall.SIGTERM)
	select {
	case <-p.exited:
		require.Zero(p.t, p.cmd.ProcessState.ExitCode())
	case <-time.After(waitLimit):
		p.t.Fatal("the process did not stop on SIGTERM")
	}
}

// output returns what the process has written so far to "stdout" or to "stderr", which is its log.
func (p *process) output(name string) string {
	text, err := os.ReadFile(filepath.Join(p.dir, name))
	require.NoError(p.t, err)
	return string(text)
}

// logged returns the lines with this message that the process has logged so far.
func (p *process) logged(message string) []logLine {
	var lines []logLine
	for text := range strings.Lines(p.output("stderr")) {
		if !strings.Contains(text, message) {
			continue // This only saves time on a long log.
		}
		var line logLine
		err := json.Unmarshal([]byte(text), &line) // It fails on a last line that is only half written.
		if err == nil && line.Msg == message {
			lines = append(lines, line)
		}
	}
	return lines
}

// awaitVerdicts waits until the processor has logged its verdict on at least count copies of events, and
// returns all those lines. Their message is "delivery".
func (p *process) awaitVerdicts(count int) []logLine {
	p.t.Helper()
	var lines []logLine
	eventually(p.t, strconv.Itoa(count)+" verdicts are logged", func() bool {
		lines = p.logged("delivery")
		return len(lines) >= count
	})
	return lines
}

func verdictsOf(lines []logLine) []string {
	var verdicts []string
	for _, line := range lines {
		verdicts = append(verdicts, line.Verdict)
	}
	return verdicts
}

// get makes a request without a token to the admin listener. The status is 0 if there is no answer.
func (p *process) get(path string) (status int, body string) {
	response, err := httpClient.Get(p.adminURL() + path)
	if err != nil {
		return 0, err.Error()
	}
	defer response.Body.Close()
	text, _ := io.ReadAll(response.Body)
	return response.StatusCode, string(text)
}

// metric returns the sum of those series of a metric that have all the labels, such as `verdict="held"`.
// It returns 0 if there is no such series, or if the process does not answer.
func (p *process) metric(name string, labels ...string) int {
	_, body := p.get("/metrics")
	sum := 0.0
	for line := range strings.Lines(body) {
		fields := strings.Fields(line)
		series, _, _ := strings.Cut(fields[0], "{")
		lacks := func(label string) bool { return !strings.Contains(line, label) }
		if series == name && !slices.ContainsFunc(labels, lacks) {
			value, err := strconv.ParseFloat(fields[len(fields)-1], 64)
			require.NoError(p.t, err)
			sum += value
		}
	}
	return int(sum)
}

// awaitMetric waits until a metric has the wanted value. A process updates its metrics after the commit or
// the answer that they count, so a test that has seen the commit or the answer may be ahead of them.
func (p *process) awaitMetric(want int, name string, labels ...string) {
	p.t.Helper()
	awaitEqual(p.t, want, fmt.Sprint(name, " ", labels), func() int { return p.metric(name, labels...) })
}

// partitionsIn counts the process's partitions of a role that are in a state, such as "running".
func (p *process) partitionsIn(role, state string) int {
	return p.metric("ringonce_partition_state", `role="`+role+`"`, `state="`+state+`"`)
}

func (p *process) runningPartitions(role string) int { return p.partitionsIn(role, "running") }

// awaitPartitions waits until exactly count of the process's processor partitions are in a state.
func (p *process) awaitPartitions(state string, count int) {
	p.t.Helper()
	awaitEqual(p.t, count, "the partitions that are "+state, func() int { return p.partitionsIn("processor", state) })
}

// awaitShared waits until the members run all partitions of a role between them, and each runs at least one.
func awaitShared(t *testing.T, role string, members ...*process) {
	t.Helper()
	eventually(t, "the partitions are shared out", func() bool {
		total := 0
		for _, member := range members {
			running := member.runningPartitions(role)
			if running == 0 {
				return false
			}
			total += running
		}
		return total == partitions
	})
}
