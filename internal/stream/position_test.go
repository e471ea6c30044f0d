package stream

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/ringonce/ringonce/internal/base/wire"
)

func TestOnlyAGrowthChangesThePositionsVersion(t *testing.T) {
	tx := &Tx{position: &position{next: 3}}
	assert.Equal(t, []byte{1, 6, 0}, tx.position.encode())
	tx.ExcludeOlderReleases()
	assert.Equal(t, []byte{2, 6, 0}, tx.position.encode())

	read, err := decodePosition(tx.position.encode())
	require.NoError(t, err)
	assert.Equal(t, *tx.position, read)
	_, err = decodePosition([]byte{3, 6, 0})
	assert.ErrorIs(t, err, wire.ErrUnreadable)
}
