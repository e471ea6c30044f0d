package timeutil

import (
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
)

func TestPollersThatStartApartWakeTogether(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		assert.Equal(t, time.Second, UntilTick(time.Second), "simulated time begins at midnight")
		time.Sleep(1700 * time.Millisecond)
		for _, period := range []time.Duration{500 * time.Millisecond, time.Second, 2 * time.Second} {
			assert.Equal(t, 300*time.Millisecond, UntilTick(period))
		}
	})
}
