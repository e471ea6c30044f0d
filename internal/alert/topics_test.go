package alert

import (
	"context"
	"encoding/json"
	"fmt"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"testing"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kadm"

	"github.com/ringonce/ringonce/config"
	"github.com/ringonce/ringonce/internal/kafka/devbroker"
)

// The roles of a process can be ready before its alerter has looked at the topics.
func TestAnAlerterThatStartsAfterATopicWasChangedReportsIt(t *testing.T) {
	ctx, stop := context.WithTimeout(t.Context(), time.Minute)
	defer stop()
	received := make(chan message, 1)
	chat := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, request *http.Request) {
		var m message
		assert.NoError(t, json.NewDecoder(request.Body).Decode(&m))
		received <- m
		stop()
	}))
	defer chat.Close()
	broker, err := devbroker.Start(t.TempDir(), 0)
	require.NoError(t, err)
	defer func() { assert.NoError(t, broker.Close()) }()
	const file = "{kafka: {brokers: [%q], partitions: 1, session_timeout: 2s}, alerts: {url: %q}}"
	cfg, err := config.Parse("test", fmt.Appendf(nil, file, broker.Address(), chat.URL))
	require.NoError(t, err)
	log := slog.New(slog.DiscardHandler)
	alerter, err := New(cfg, log, prometheus.NewRegistry())
	require.NoError(t, err)

	installation, err := alerter.cluster.Await(ctx, log)
	require.NoError(t, err)
	client, err := installation.Client()
	require.NoError(t, err)
	defer client.Close()
	compacted := []kadm.AlterConfig{{Name: "cleanup.policy", Value: new("compact")}}
	_, err = kadm.NewClient(client).AlterTopicConfigs(ctx, compacted, installation.Topics.Events)
	require.NoError(t, err)

	require.NoError(t, alerter.Run(ctx, nil))
	require.Len(t, received, 1)
	assert.Contains(t, (<-received).Text, "cleanup.policy=delete")
}
