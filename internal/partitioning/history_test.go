package partitioning

import (
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestAHistoryIsValidIfEachCountIsAGreaterMultiple(t *testing.T) {
	assert.True(t, History{4}.IsValid())
	assert.True(t, History{4, 8, 24}.IsValid())
	for _, invalid := range []History{nil, {0}, {4, 4}, {4, 6}, {8, 4}, {4, 8, 12}} {
		assert.False(t, invalid.IsValid(), "%v", invalid)
	}
}

func TestAPathHasAKeysPartitionUnderEachCount(t *testing.T) {
	history := History{4, 8, 24}
	assert.Equal(t, []int32{1, 5, 13}, history.Path(13))
	assert.Equal(t, []int32{1, 9}, history.Path(9))
	assert.Equal(t, []int32{1}, history.Path(1))
	assert.Equal(t, []int32{1, 5}, history.Ancestors(13))
	assert.Equal(t, History{4, 8}, history.AtCreationOf(5))

	for home := range history.Last() {
		var onPath []int32
		for partition := range history.Last() {
			if history.IsOnPath(partition, home) {
				onPath = append(onPath, partition)
			}
		}
		assert.Equal(t, history.Path(home), onPath)
	}
}
