package peer

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/ringonce/ringonce/internal/base/timeutil"
	"github.com/ringonce/ringonce/internal/kafka"
)

// departureCheckEvery is how often Kafka is asked whether a process that has not answered yet is still
// in its group. All the questions that are waiting share one lookup.
const departureCheckEvery = 500 * time.Millisecond

var errDeparted = errors.New("it has not answered, and is no longer in its group")

// postToMember is like post, but stops waiting once the process has left a role's group. A process that
// hangs, or whose machine has gone, would otherwise hold the question while a new owner could answer it.
func (c *Client) postToMember(ctx context.Context, role, address, path string, body []byte) ([]byte, error) {
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	watch := time.AfterFunc(departureCheckEvery, func() {
		if c.awaitDeparture(ctx, role, address) {
			cancel(errDeparted)
		}
	})
	defer watch.Stop()
	text, err := c.post(ctx, address, path, body)
	if err != nil && errors.Is(context.Cause(ctx), errDeparted) {
		return nil, errDeparted
	}
	return text, err
}

// awaitDeparture returns true once no member of the role's group has the address, or false if ctx ends first.
func (c *Client) awaitDeparture(ctx context.Context, role, address string) bool {
	for {
		members, err := c.members(ctx, role, time.Now().Add(-departureCheckEvery))
		if err == nil && !slices.ContainsFunc(members, func(m kafka.Member) bool { return m.Address == address }) {
			return true
		}
		if !timeutil.Sleep(ctx, departureCheckEvery) {
			return false
		}
	}
}
