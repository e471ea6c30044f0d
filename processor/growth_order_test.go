package processor

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/ringonce/ringonce/internal/event"
)

// In both tests a gateway writes a call's first event with the old count, and its second with the new one.
// An event that is judged out of its order is held.

func TestG6_AnEventDoesNotOvertakeOneInTheBacklogOfItsNearestAncestor(t *testing.T) {
	g := newGrowing(t, twilioConfig)
	call := withHome("CA", 3)
	g.send(call, callback(call, 0))
	g.grow(2)
	g.completeLists()
	g.write(1, call, callback(call, 1))
	g.grow(4)
	g.write(3, call, callback(call, 2))
	g.drain(3)
	g.settle()
	assert.Equal(t, []event.Verdict{event.VerdictApplied, event.VerdictApplied, event.VerdictApplied}, g.parts[0].verdicts)
}

func TestG6_ACallListDoesNotClearWhatWasWrittenBeforeIt(t *testing.T) {
	g := newGrowing(t, twilioConfig)
	call := withHome("CA", 1)
	g.grow(2)
	g.write(0, call, callback(call, 0))
	g.write(1, call, callback(call, 1))
	g.drain(0)
	g.parts[0].idle(listingWait)
	g.parts[1].wall = g.parts[1].wall.Add(listingWait + time.Second) // It has a backlog, so its clock stands still.
	assert.True(t, g.pullLists())
	g.restart(1)
	g.settle()
	assert.Equal(t, []event.Verdict{event.VerdictApplied, event.VerdictApplied}, g.parts[1].verdicts)
}
