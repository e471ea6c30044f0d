package peer

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/ringonce/ringonce/config"
	"github.com/ringonce/ringonce/internal/kafka"
	"github.com/ringonce/ringonce/internal/kafka/devbroker"
)

// connectedClient returns a client of a new installation with one partition.
func connectedClient(t *testing.T) *Client {
	t.Helper()
	broker, err := devbroker.Start(t.TempDir(), 0)
	require.NoError(t, err)
	t.Cleanup(func() { require.NoError(t, broker.Close()) })
	cfg, err := config.Parse("test", fmt.Appendf(nil, "kafka: {brokers: [%q], partitions: 1}", broker.Address()))
	require.NoError(t, err)
	cluster, err := kafka.New(cfg)
	require.NoError(t, err)
	_, err = cluster.Install(t.Context())
	require.NoError(t, err)
	c := NewClient(cfg, cluster)
	t.Cleanup(c.Close)
	_, err = c.connect(t.Context())
	require.NoError(t, err)
	return c
}

// makeOnlyRelay makes the client believe, without asking Kafka, that a server is the only relay.
func (c *Client) makeOnlyRelay(address string) {
	members := []kafka.Member{{Address: address, Partitions: []int32{0}}}
	c.groups[kafka.Relay].Store(&groupSnapshot{members: members, asOf: time.Now().Add(time.Hour)})
}

func serve(t *testing.T, handler http.HandlerFunc) (address string) {
	t.Helper()
	server := httptest.NewServer(handler)
	t.Cleanup(server.Close)
	return server.URL
}

func TestAQuestionGoesToTheNewOwnerOnceAProcessThatHangsHasLeftTheGroup(t *testing.T) {
	c := connectedClient(t)
	c.http.Timeout = 0 // So only the departure can end the first request.
	successor := serve(t, func(w http.ResponseWriter, _ *http.Request) { _, _ = io.WriteString(w, "{}") })
	c.makeOnlyRelay(serve(t, func(_ http.ResponseWriter, r *http.Request) {
		_, _ = io.Copy(io.Discard, r.Body)
		c.makeOnlyRelay(successor)
		<-r.Context().Done()
	}))

	ctx, cancel := context.WithTimeout(t.Context(), 30*time.Second)
	defer cancel()
	answer, err := Ask(ctx, c, Operate, RolePartition{Role: kafka.Relay}, OperationRequest{})
	require.NoError(t, err)
	assert.Equal(t, successor, answer.Owner)
}

func TestAnOperationsWaitIsShorterByTheTimeThatItHasWaitedForAnOwner(t *testing.T) {
	const refusals = 3
	c := connectedClient(t)
	var tries, lastWait atomic.Int64
	c.makeOnlyRelay(serve(t, func(w http.ResponseWriter, r *http.Request) {
		var asked OperationRequest
		assert.NoError(t, json.NewDecoder(r.Body).Decode(&asked))
		lastWait.Store(int64(asked.Wait))
		if tries.Add(1) <= refusals {
			http.Error(w, "the partition is being restored", http.StatusServiceUnavailable)
			return
		}
		_, _ = io.WriteString(w, "{}")
	}))

	_, err := c.AskAboutOperation(t.Context(), &OperationRequest{Wait: time.Minute})
	require.NoError(t, err)
	assert.Positive(t, lastWait.Load())
	assert.LessOrEqual(t, time.Duration(lastWait.Load()), time.Minute-refusals*retryInterval)
}
