package stream

import (
	"context"
	"fmt"
	"net"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/ringonce/ringonce/config"
	"github.com/ringonce/ringonce/internal/kafka"
)

// dialer keeps the connections that it opens.
type dialer struct {
	mu     sync.Mutex
	opened []net.Conn
}

func (d *dialer) dial(ctx context.Context, network, address string) (net.Conn, error) {
	conn, err := new(net.Dialer).DialContext(ctx, network, address)
	if err != nil {
		return nil, err
	}
	d.mu.Lock()
	defer d.mu.Unlock()
	d.opened = append(d.opened, conn)
	return conn, nil
}

func (d *dialer) closeAll() {
	d.mu.Lock()
	defer d.mu.Unlock()
	for _, conn := range d.opened {
		_ = conn.Close()
	}
}

func TestATransactionBeginsAfterItsCoordinatorHasLeftTheCluster(t *testing.T) {
	const topic, transactionalID = "changelog", "owner-0"
	brokers, err := kfake.NewCluster(kfake.NumBrokers(2), kfake.SeedTopics(1, topic))
	require.NoError(t, err)
	t.Cleanup(brokers.Close)
	coordinator := brokers.CoordinatorFor(transactionalID)
	other := brokers.ListenAddrs()[1-coordinator]
	cfg, err := config.Parse("test", fmt.Appendf(nil, "kafka: {brokers: [%q]}", other))
	require.NoError(t, err)
	cluster, err := kafka.New(cfg)
	require.NoError(t, err)
	var connections dialer
	writer, err := cluster.NewTransactionWriter(transactionalID, kgo.Dialer(connections.dial))
	require.NoError(t, err)
	t.Cleanup(writer.Close)
	ctx, cancel := context.WithTimeout(t.Context(), 30*time.Second)
	defer cancel()

	p := &producer{producerIdentity: producerIdentity{transactionalID: transactionalID}, writer: writer}
	require.NoError(t, p.initID(ctx))
	require.NoError(t, brokers.RemoveNode(coordinator))
	connections.closeAll() // The removed broker would go on answering on them.
	require.NoError(t, p.addPartitions(ctx, kadm.TopicsSet{topic: {0: {}}}))
}
