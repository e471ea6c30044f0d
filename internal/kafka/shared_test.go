package kafka

import (
	"context"
	"fmt"
	"net"
	"testing"

	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/ringonce/ringonce/config"
)

func TestALookupGivesUpOnASilentBroker(t *testing.T) {
	t.Parallel()
	silent, err := new(net.ListenConfig).Listen(t.Context(), "tcp", "127.0.0.1:0")
	require.NoError(t, err)
	defer func() { _ = silent.Close() }()
	cfg, err := config.Parse("test", fmt.Appendf(nil, "kafka: {brokers: [%q]}", silent.Addr()))
	require.NoError(t, err)
	c, err := New(cfg)
	require.NoError(t, err)
	c.clientOptions = append(c.clientOptions, kgo.RequestTimeoutOverhead(100*dialTimeout))
	clients, err := c.newPartitionClients()
	require.NoError(t, err)
	defer clients.close()

	ctx, cancel := context.WithTimeout(t.Context(), 6*dialTimeout)
	defer cancel()
	_, err = clients.describeTopic(ctx, testTopic)
	require.ErrorIs(t, err, context.DeadlineExceeded)
	require.NoError(t, ctx.Err(), "the lookup has waited for as long as its caller would")
}
