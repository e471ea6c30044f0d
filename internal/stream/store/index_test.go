package store

import (
	"testing"

	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/ringonce/ringonce/internal/base/seeded"
)

func TestAnIndexTellsApartKeysWithTheSameHash(t *testing.T) {
	seeded.Check(t, func(t *rapid.T) {
		x := newIndex(rapid.IntRange(0, 20).Draw(t, "expected"))
		added := map[uint32]bool{}
		// A key is its own location, and every seventh key has the same hash.
		for _, key := range rapid.SliceOfN(rapid.Uint32Range(0, 60), 1, 200).Draw(t, "keys") {
			hash := keyHash(key%7*5 + 1)
			found := x.find(hash, func(l location) bool { return l.offset == key })
			require.Equal(t, added[key], found.hash != 0)
			if !added[key] {
				x.add(found, hash, location{offset: key})
				added[key] = true
			}
		}
	})
}
