package slab

import (
	"testing"

	"github.com/stretchr/testify/require"
)

func TestASlabGivesZeroValuesAndKeepsTheirOrder(t *testing.T) {
	var pool Pool[int]
	var s Slab[int]
	for _, count := range []int{1, 3 * valuesPerBlock, 0, valuesPerBlock + 1, 3 * valuesPerBlock} {
		for i := range count {
			value := s.New(&pool)
			require.Zero(t, *value)
			*value = i + 1
		}
		seen := 0
		for value := range s.All() {
			seen++
			require.Equal(t, seen, *value)
		}
		require.Equal(t, count, seen)
		s.Release(&pool)
	}
}
