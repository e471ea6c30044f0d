package test

import (
	"fmt"
	"log/slog"
	"net"
	"net/http"
	"net/http/httputil"
	"net/url"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kmsg"
)

const (
	watchedPeers = "ringonce_watched_peers"
	removedPeers = "ringonce_removed_peers_total"
)

var (
	// endlessSession outlasts waitLimit, so a partition that moves was not moved by the session timeout.
	endlessSession = setting{"kafka.session_timeout", "5m"}
	oneStandby     = setting{"kafka.standby_replicas", "1"}
)

func TestG8_EffectsAndOperationsGoOnAfterAKillWithoutTheSessionTimeout(t *testing.T) {
	billing, tool := newEndpoint(t, true), newBookings(t, false)
	in := newInstallation(t, endlessSession, oneStandby, billing.as("billing"), tool.as("book"), clients("book"))
	survivor, doomed := in.run(everyRole), in.run("processor,relay")
	awaitShared(t, "processor", survivor, doomed)
	awaitShared(t, "relay", survivor, doomed)
	in.endCalls(1, 20)
	survivor.awaitQuiet() // The gateway now knows the doomed process as an owner.
	acme := survivor.agent("book").with("Prefer", "wait=14")
	acme.start("before", dinner)
	survivor.awaitMetric(2, watchedPeers)

	doomed.kill()
	const bookings = 20 // With this many keys, some belong to the dead process's partitions.
	var asking sync.WaitGroup
	for i := range bookings {
		asking.Go(func() {
			got := acme.with("Idempotency-Key", fmt.Sprint("k", i)).send(http.MethodPost, "", dinner)
			assert.Contains(t, []int{http.StatusOK, http.StatusAccepted}, got.status, got.body)
		})
	}
	asking.Wait()
	tool.awaitCount(1 + bookings)
	want := in.endCalls(1, 40)
	assert.Equal(t, want, billing.awaitCharges(40))
	survivor.awaitMetric(2, removedPeers)
	assert.Len(t, survivor.logged("removed a dead process from the group"), 2)
}

func TestG11_AProcessThatIsPausedOrDrainingIsNotRemoved(t *testing.T) {
	plain := newEndpoint(t, false)
	in := newInstallation(t, endlessSession, plain.as("plain"))
	survivor, leaving := in.run(everyRole), in.run("relay")
	awaitShared(t, "relay", survivor, leaving)
	survivor.awaitMetric(1, watchedPeers)
	// The status waits some seconds for the partitions that do not answer, and they stay unavailable only
	// if nobody takes them over in that time.
	requireUnavailable := func() {
		require.Regexp(t, `"state": ?"unavailable"`, survivor.callAPI(viewerToken, http.MethodGet, "/v1/status", "").body)
	}

	leaving.signal(syscall.SIGSTOP)
	requireUnavailable()
	leaving.signal(syscall.SIGCONT)
	survivor.awaitQuiet()
	survivor.awaitMetric(1, watchedPeers)

	wait, open := latch(t)
	plain.react(func(arrival) reaction { return reaction{then: wait} })
	want := in.endCalls(1, 8)
	plain.awaitRequests(8)
	leaving.signal(syscall.SIGTERM)
	survivor.awaitMetric(0, watchedPeers)
	requireUnavailable()
	open()
	awaitShared(t, "relay", survivor)
	survivor.awaitQuiet()
	assert.Zero(t, survivor.metric(removedPeers))
	assert.Equal(t, want, plain.charged())
	assert.Empty(t, in.deadLetters())
}

// forward passes HTTP requests from an address to a process's admin listener. The function that it returns
// breaks the open connections and refuses new ones, as the process's death would.
func forward(t *testing.T, address string, to *process) (cutOff func()) {
	t.Helper()
	listener, err := net.Listen("tcp", address)
	require.NoError(t, err)
	handler := httputil.NewSingleHostReverseProxy(&url.URL{Scheme: "http", Host: to.admin})
	handler.ErrorLog = slog.NewLogLogger(slog.DiscardHandler, slog.LevelError) // It would log each broken request.
	server := &http.Server{Handler: handler, ReadHeaderTimeout: waitLimit}
	go func() { _ = server.Serve(listener) }()
	cutOff = func() { _ = server.Close() }
	t.Cleanup(cutOff)
	return cutOff
}

func TestG7_AProcessThatIsWronglyRemovedComesBackAndIsSpared(t *testing.T) {
	in := newInstallation(t, endlessSession)
	address := freeAddress(t)
	judge, victim := in.run("processor"), in.run("processor", setting{"admin.advertise", address})
	cutOff := forward(t, address, victim)
	judge.awaitMetric(1, watchedPeers)

	cutOff()
	judge.awaitMetric(1, removedPeers)
	in.endCalls(1, 20)
	awaitShared(t, "processor", judge, victim) // It is out of reach, and stays in the group.

	cutOff = forward(t, address, victim)
	const isBack = "a process that was taken for dead is back; check the network between the two"
	eventually(t, "the mistake is logged", func() bool { return len(judge.logged(isBack)) == 1 })
	cutOff()
	judge.awaitMetric(0, watchedPeers)
	want := in.endCalls(1, 40)
	assert.Equal(t, want, in.effects())
	assert.Equal(t, 1, judge.metric(removedPeers))
}

func TestAMemberWhoseAddressLeadsToAnotherProcessIsNotRemovedWithThatProcess(t *testing.T) {
	in := newInstallation(t, endlessSession)
	doomed, judge := in.run("processor"), in.run("processor")
	namesake := in.run("processor", setting{"admin.advertise", doomed.admin})
	awaitShared(t, "processor", doomed, judge, namesake)
	namesake.awaitMetric(2, watchedPeers)
	judge.awaitMetric(1, watchedPeers)

	doomed.kill()
	judge.awaitPartitions("running", 2)
	namesake.awaitPartitions("running", 2)
	awaitEqual(t, 1, "the removals", func() int { return judge.metric(removedPeers) + namesake.metric(removedPeers) })
}

func TestWhereKafkaRefusesARemovalTheSessionTimeoutAppliesAndTheStatusSaysSo(t *testing.T) {
	t.Parallel()
	broker, err := kfake.NewCluster(kfake.NumBrokers(1), kfake.GroupMinSessionTimeout(time.Second))
	require.NoError(t, err)
	t.Cleanup(broker.Close)
	broker.ControlKey(int16(kmsg.LeaveGroup), func(request kmsg.Request) (kmsg.Response, error, bool) {
		broker.KeepControl()
		response := request.ResponseKind().(*kmsg.LeaveGroupResponse)
		response.ErrorCode = kerr.GroupAuthorizationFailed.Code
		return response, nil, true
	})
	in := installationOn(t, broker.ListenAddrs(), setting{"kafka.session_timeout", "6s"})
	survivor, doomed := in.run("processor"), in.run("processor")
	awaitShared(t, "processor", survivor, doomed)
	survivor.awaitMetric(1, watchedPeers)

	doomed.kill()
	awaitShared(t, "processor", survivor)
	survivor.awaitStatus("Kafka refused to remove a dead process")
	assert.Zero(t, survivor.metric(removedPeers))
}

func TestAStandbyIsInAnotherRackThanItsOwner(t *testing.T) {
	in := newInstallation(t, oneStandby)
	east := setting{"kafka.rack", "east"}
	a, b, west := in.run("processor", east), in.run("processor", east), in.run("processor", setting{"kafka.rack", "west"})
	awaitShared(t, "processor", a, b, west)
	isWest := func(address string) bool { return strings.HasSuffix(address, west.admin) }
	awaitEqual(t, partitions, "the partitions with a copy in each rack", func() (spread int) {
		for _, p := range getJSON[status](a, "/v1/status").Partitions {
			if len(p.Standbys) == 1 && isWest(p.Owner) != isWest(p.Standbys[0].Process) {
				spread++
			}
		}
		return spread
	})
}
