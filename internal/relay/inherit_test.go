package relay

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestADestinationThatLeftBeforeAGrowthComesBackPausedInANewPartition(t *testing.T) {
	ancestor, billing := newPartition(t)
	destination := "d" + billing.settings(quickRetries)
	ancestor.configure(destination)
	ancestor.commit()
	ancestor.configure("")
	ancestor.commit()
	stopped, err := ancestor.task.stoppedQueues(struct{}{})
	require.NoError(t, err)

	added, _ := newPartition(t)
	added.now = ancestor.now.Add(2 * rolloutGrace)
	added.configure("")
	storeStoppedQueues(added, stopped, func(string) int64 { return 0 })
	added.commit()
	added.configure(destination)
	added.publish("CA1")
	added.commit()
	assert.Empty(t, billing.charged)

	added.disrupt(4, nil) // An operator resumes the destination.
	added.commit()
	assert.Len(t, billing.charged, 1)
}
