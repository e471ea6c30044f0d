package test

import (
	"net/http"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kmsg"
)

func TestG13_AMoveNoticesThatTheOldRelaysBookedAfterTheCopy(t *testing.T) {
	old := newInstallation(t, newBookings(t, false).as("book"), clients("book"))
	old.run(everyRole).stop()
	move := installationOn(t, old.brokers).copyFrom(old, "--state")
	requireFails(t, "leave --since out", append(move, "--since", "1h")...)
	assert.Equal(t, "copied the secret, the state and 0 events\n", ringonce(t, move...).stdout)
	assert.Equal(t, "copied 0 events\n", ringonce(t, move...).stdout)

	p := old.run("gateway,relay")
	require.Equal(t, "200 succeeded bk_1", p.agent("book").start("k", dinner).brief())
	p.stop()
	requireFails(t, "the old relays have run since the state was copied", move...)
	assert.Equal(t, "copied 0 events\n", ringonce(t, append(move, "--force")...).stdout)
}

func TestG2_AMoveKeepsTheNameUnderWhichPostgreSQLHasTheAppliedEffects(t *testing.T) {
	ledger := setting{"destinations.ledger", `{postgres: {url: "postgres://127.0.0.1/unused"}}`} // No relay runs.
	old := newInstallation(t, ledger)
	old.createTopics()
	requireFails(t, "a retried effect would be applied again", installationOn(t, old.brokers, ledger).copyFrom(old, "--state")...)

	sameName := installationOn(t, startEmbedded(t), ledger, setting{"name", old.name})
	assert.Equal(t, "copied the secret, the state and 0 events\n", ringonce(t, sameName.copyFrom(old, "--state")...).stdout)
}

func TestAMoveRefusesAnUnfinishedRewind(t *testing.T) {
	old := newInstallation(t)
	proxy, throughProxy := old.startProxy()
	processor, gateway := old.run("processor", throughProxy), old.run("gateway")
	old.endCalls(1, 20)
	old.settle()
	proxy.every(kmsg.Fetch, cut)
	eventually(t, "the rewind has started", func() bool {
		return gateway.callAPI(operatorToken, http.MethodPost, "/v1/rewinds", `{"since":"start","id":"stuck"}`).status == http.StatusOK
	})
	processor.stop()
	requireFails(t, "a rewind or a resend is under way", installationOn(t, old.brokers).copyFrom(old, "--state")...)
}
