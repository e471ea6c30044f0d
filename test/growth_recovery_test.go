package test

import (
	"fmt"
	"maps"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// sendEnds sends the ends of the calls CA<from> to CA<to> through the gateway, and returns their effects.
func (p *process) sendEnds(from, to int) byCall {
	p.t.Helper()
	want := byCall{}
	for i := from; i <= to; i++ {
		callSID := fmt.Sprint("CA", i)
		p.sendNative(nativeEnd(callSID, 42))
		want[callSID] = []string{"call.ended completed 42"}
	}
	return want
}

// growAndAwaitAdoption grows the installation, and waits until each earlier partition has adopted the count.
func (in *installation) growAndAwaitAdoption(from, to int) {
	in.t.Helper()
	in.grow(to)
	eventually(in.t, "each partition has a grow record", func() bool {
		found := map[int32]bool{}
		for _, r := range in.read("events") {
			if len(r.Headers) > 0 && r.Headers[0].Key == "ringonce-grow" && strings.HasSuffix(string(r.Value), fmt.Sprintf(",%d]}", to)) {
				found[r.Partition] = true
			}
		}
		return len(found) >= from
	})
	in.settle()
}

// Calls 1 to 12 stay on the first partitions, and about half of calls 13 to 24 are passed to the new ones.
func TestG2_ACopyOfAGrownInstallationBillsEachCallOnce(t *testing.T) {
	billing := newEndpoint(t, false)
	old := newInstallation(t, billing.as("billing"))
	p := old.run(everyRole)
	want := old.endCalls(1, 12)
	old.growAndAwaitAdoption(4, 8)
	maps.Copy(want, old.endCalls(13, 24))
	billing.awaitCharges(24)
	p.awaitQuiet()
	p.stop()

	t.Run("the events", func(t *testing.T) {
		again := newEndpoint(t, false)
		fresh := installationOn(t, startEmbedded(t))
		fresh.createTopics()
		assert.Equal(t, "copied 24 events\n", ringonce(t, fresh.copyFrom(old, "--settled")...).stdout)
		learner := fresh.run("processor")
		assert.Equal(t, want, fresh.effects())
		learner.stop()
		p := fresh.run(everyRole, again.as("billing"))
		require.Zero(t, ringonce(t, fresh.copyFrom(old)...).code)
		p.sendEnds(1, 25)
		assert.Empty(t, p.awaitQuiet().DeadLetters)
		assert.Equal(t, byCall{"CA25": {"call.ended completed 42"}}, again.awaitCharges(1))
		for _, r := range fresh.read("events") {
			for _, header := range r.Headers {
				assert.NotContains(t, []string{"ringonce-passed", "ringonce-grow"}, header.Key)
			}
		}
	})
	t.Run("the state", func(t *testing.T) {
		maps.Copy(want, old.endCalls(25, 30))
		moved := installationOn(t, startEmbedded(t), billing.as("billing"))
		assert.Equal(t, "copied the secret, the state and 6 events\n", ringonce(t, moved.copyFrom(old, "--state")...).stdout)
		p := moved.run(everyRole)
		maps.Copy(want, p.sendEnds(1, 36))
		billing.awaitCharges(36)
		assert.Empty(t, p.awaitQuiet().DeadLetters)
		assert.Equal(t, want, billing.charged())
		assert.EqualValues(t, 36, p.usageSummary(allDays...).Total.Calls)
	})
}
