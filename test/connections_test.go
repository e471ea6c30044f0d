package test

import (
	"fmt"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/twmb/franz-go/pkg/kmsg"
)

// These tests check the formulas of "Connections" in docs/guides/run-on-managed-kafka.md.

func (p *proxy) openConnections() int {
	p.mu.Lock()
	defer p.mu.Unlock()
	return len(p.clients)
}

// newInstallationOnOneBroker returns an installation with the default number of partitions.
func newInstallationOnOneBroker(t *testing.T, settings ...setting) *installation {
	t.Helper()
	t.Parallel()
	defaults := []setting{{"kafka.partitions", "12"}, {"kafka.session_timeout", "10s"}}
	in := installationOn(t, startEmbedded(t), append(defaults, settings...)...)
	in.createTopics()
	return in
}

// awaitFewConnections waits until a process holds no more connections than the formula allows. It keeps
// every partition busy meanwhile, because an idle connection would be closed in time.
func (in *installation) awaitFewConnections(kafka *proxy, roles, owned, standbys int, awaitHandled func(calls int)) {
	in.t.Helper()
	const callsAtOnce = 120
	allowed := 3*owned + standbys + 7*roles
	calls := 0
	eventually(in.t, fmt.Sprint("at most ", allowed, " connections are open"), func() bool {
		in.endCalls(calls+1, calls+callsAtOnce)
		calls += callsAtOnce
		awaitHandled(calls)
		return kafka.openConnections() <= allowed
	})
}

func TestAProcessWithAllRolesKeepsToTheFormulasForItsConnections(t *testing.T) {
	const roles, owned = 3, 2 * 12 // The processor and the relay each own all the partitions.
	billing := newEndpoint(t, false)
	in := newInstallationOnOneBroker(t, billing.as("billing"))
	kafka, viaProxy := in.startProxy()
	var opened atomic.Int64
	kafka.setRule(func(key kmsg.Key) action {
		if key == kmsg.ApiVersions { // Each connection starts with this request.
			opened.Add(1)
		}
		return pass
	})
	p := in.run("gateway,processor,relay", viaProxy)

	in.awaitFewConnections(kafka, roles, owned, 0, func(calls int) { billing.awaitCharges(calls) })
	t.Logf("%d connections are open, and %d have been opened", kafka.openConnections(), opened.Load())
	assert.LessOrEqual(t, int(opened.Load()), 5*p.metric("ringonce_restores_total")+30*roles)
}

func TestAStandbyHoldsOneConnection(t *testing.T) {
	in := newInstallationOnOneBroker(t, setting{"kafka.standby_replicas", "1"})
	in.run("processor")
	kafka, viaProxy := in.startProxy()
	p := in.run("processor", viaProxy)
	p.awaitPartitions("running", 6)
	p.awaitPartitions("standby", 6)
	in.awaitFewConnections(kafka, 1, 6, 6, func(int) { in.settle() })
}
