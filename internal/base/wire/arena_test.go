package wire

import (
	"bytes"
	"math/rand/v2"
	"testing"

	"github.com/stretchr/testify/require"
)

func TestAnArenaNeverOverwritesWhatItKeeps(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 1))
	var arena Arena
	var kept, wanted [][]byte
	for i := range 500 {
		value := bytes.Repeat([]byte{byte(i)}, random.IntN(chunkBytes/3)*(i%2))
		kept = append(kept, arena.Keep(append(arena.Scratch(), value...)))
		wanted = append(wanted, value)
	}
	for i := range kept {
		_ = append(kept[i], 0xff)
	}
	require.Equal(t, wanted, kept, "an empty value must not be nil either, which a store takes for a deletion")
}
