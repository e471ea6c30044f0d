package kafka

import (
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestEachWaiterHearsThatTheCountsWereReread(t *testing.T) {
	isClosed := func(channel <-chan struct{}) bool {
		select {
		case <-channel:
			return true
		default:
			return false
		}
	}
	c := &Cluster{counts: &knownCounts{}}
	c.counts.learn(countsOf(2), 1)
	first, second := c.CountsReread(), c.CountsReread()
	assert.False(t, isClosed(first))

	c.counts.learn(countsOf(4), 2)
	assert.True(t, isClosed(first))
	assert.True(t, isClosed(second))
	assert.False(t, isClosed(c.CountsReread()), "a later waiter waits for the next reading")
}
