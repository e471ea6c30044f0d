package event

import (
	"testing"

	"github.com/stretchr/testify/require"
)

func TestEachByteIsPlainOrNotWhereverItStands(t *testing.T) {
	for c := range 256 {
		for at := range 17 {
			text := []byte(" !#[]~ !#[]~ !#[]")
			text[at] = byte(c)
			require.Equal(t, c >= ' ' && c <= '~' && c != '"' && c != '\\', IsPlain(string(text)), "%q", text)
		}
	}
}
