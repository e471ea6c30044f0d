package test

import (
	"fmt"
	"net/http"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kmsg"
)

// runLastRelease is [installation.run] with the build of the last release. It skips the test if none is given.
func (in *installation) runLastRelease(roles string, settings ...setting) *process {
	in.t.Helper()
	if *campaignFrom == "" {
		in.t.Skip("only with -campaign.from")
	}
	return launchBinary(in.t, *campaignFrom, environment(), "run", "--roles", roles, "--config", in.configFile(settings...)).awaitReady()
}

func TestTheUnfinishedWorkOfTheLastReleaseIsFinishedOnce(t *testing.T) {
	crm, tool := newEndpoint(t, false), newBookings(t, false)
	in := newInstallation(t, crm.as("crm"), tool.as("book"), clients("book"), setting{"gateway.max_body", "4KiB"})
	old := in.runLastRelease(everyRole)
	old.do("destination", "pause", "crm")
	old.send(callback("CAopen", "initiated", 0), completed("CAopen", 2, 42), completed("CAconflict", 0, 20), completed("CAconflict", 0, 25))
	booked := old.agent("book").start("booked", dinner)
	require.Equal(t, http.StatusOK, booked.status)
	old.awaitDeadLetters(1)

	proxy, throughProxy := in.startProxy()
	gateway := in.runLastRelease("gateway", throughProxy, spoolOn, setting{"gateway.spool_size", "64KiB"})
	proxy.setRule(func(kmsg.Key) action { return cut })
	want := byCall{
		"CAopen":     {"call.initiated", "call.answered", "call.ended completed 42"},
		"CAconflict": {"call.ended completed 20", "call.corrected completed 25"},
	}
	spooled := 0
	for ; gateway.postTwilio(completed(fmt.Sprint("CA", spooled), 0, 42)).status == http.StatusNoContent; spooled++ {
		want[fmt.Sprint("CA", spooled)] = []string{"call.ended completed 42"}
		require.Less(t, spooled, 1000)
	}
	require.Greater(t, spooled, 50)
	gateway.kill()
	old.kill()

	in.run("gateway", setting{"data_dir", gateway.dataDir()}).awaitDrained()
	p := in.run(everyRole, setting{"data_dir", old.dataDir()})
	p.send(callback("CAopen", "initiated", 0), callback("CAopen", "in-progress", 1), completed("CAconflict", 0, 20))
	again := p.agent("book").start("booked", dinner)
	assert.Equal(t, booked.brief(), again.brief())
	assert.True(t, again.replayed)
	assert.Equal(t, 1, tool.count())
	p.do("dead", "approve", p.awaitDeadLetters(1)[0].ID)
	assert.Equal(t, want, in.effects())
	assert.Empty(t, crm.received())
	p.do("destination", "resume", "crm")
	assert.Equal(t, want, crm.awaitCharges(spooled+5))
	assert.Equal(t, spooled+2, p.usageSummary(allDays...).Total.Calls)
}
