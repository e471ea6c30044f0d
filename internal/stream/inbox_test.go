package stream

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestFinishingABatchUsesUpAWakeUnlessACommandIsWaiting(t *testing.T) {
	in := new(inbox)
	in.wake()
	in.forgetWakes()
	assert.False(t, in.listen(nil))

	in.add(command{})
	in.forgetWakes()
	assert.True(t, in.listen(nil))
}

func TestOnlyNeighboursThatAllowItShareABatch(t *testing.T) {
	current := &term{tx: new(Tx)}
	var batch string
	// A capital letter stands for a command that commits by itself, and f for one that fills the batch.
	for _, name := range "abCDefgh" {
		work := func(t *term) error {
			batch += string(name)
			if name == 'f' {
				t.tx.bytes = batchBytes
			}
			return nil
		}
		current.commands = append(current.commands, command{work: work, sharesBatch: name >= 'a', done: make(chan error, 1)})
	}
	all := current.commands

	var batches []string
	for {
		hasRun, err := current.runCommand()
		require.NoError(t, err)
		if !hasRun {
			break
		}
		batches = append(batches, batch)
		batch = ""
		current.tx.startBatch()
		current.answerCommand(nil)
	}
	assert.Equal(t, []string{"ab", "C", "D", "ef", "gh"}, batches)
	for _, c := range all {
		assert.Len(t, c.done, 1)
	}
}
