package kafka

import (
	"context"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"
)

func TestATailReadsAPartitionThatIsAddedLaterFromItsStart(t *testing.T) {
	c := newFaultyCluster(t)
	ctx, cancel := context.WithTimeout(t.Context(), 30*time.Second)
	defer cancel()
	c.write("before")
	tail, err := c.NewTail(ctx, testTopic, false)
	require.NoError(t, err)
	defer tail.Close()

	_, err = kadm.NewClient(c.client).UpdatePartitions(ctx, 2, testTopic)
	require.NoError(t, err)
	producer, err := c.Client()
	require.NoError(t, err)
	defer producer.Close()
	require.NoError(t, producer.ProduceSync(ctx, &kgo.Record{Topic: testTopic, Partition: 1, Value: []byte("added")}).FirstErr())

	records, err := tail.Next(ctx)
	require.NoError(t, err)
	require.Len(t, records, 1)
	assert.Equal(t, "added", string(records[0].Value))
}
