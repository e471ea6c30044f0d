package kafka

import (
	"testing"

	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"
)

// elect makes broker 1 the leader, with a new epoch.
func (c *faultyCluster) elect() {
	c.t.Helper()
	require.NoError(c.t, c.brokers.MoveTopicPartition(testTopic, 0, 1))
}

// answerEpochEnd makes the brokers say that an epoch ends at an offset, whichever epoch they are asked for.
func (c *faultyCluster) answerEpochEnd(epoch int32, offset int64) {
	c.brokers.ControlKey(int16(kmsg.OffsetForLeaderEpoch), func(request kmsg.Request) (kmsg.Response, error, bool) {
		c.brokers.KeepControl()
		response := request.ResponseKind().(*kmsg.OffsetForLeaderEpochResponse)
		response.Topics = []kmsg.OffsetForLeaderEpochResponseTopic{{
			Topic: testTopic, Partitions: []kmsg.OffsetForLeaderEpochResponseTopicPartition{{LeaderEpoch: epoch, EndOffset: offset}},
		}}
		return response, nil, true
	})
}

func TestAReaderChecksEachNewLeaderForTruncation(t *testing.T) {
	const firstEpoch = 1 // of a faultyCluster
	for name, test := range map[string]struct {
		epoch int32
		end   int64
		want  string
	}{
		"the last record is lost": {firstEpoch, 1, "was read up to offset 2, and has lost those records from offset 1 on"},
		"the whole epoch is lost": {firstEpoch - 1, 9, "has lost all the records of leader epoch 1"},
		"nothing is lost":         {firstEpoch, 2, ""},
		"the epoch is not known":  {NoEpoch, -1, ""},
	} {
		t.Run(name, func(t *testing.T) {
			c := newFaultyCluster(t)
			c.write("a")
			c.write("b")
			reader := c.open(0)
			c.requirePoll(reader, "a", "b")
			c.answerEpochEnd(test.epoch, test.end)
			c.elect()
			c.write("c")
			if test.want == "" {
				c.requirePoll(reader, "c")
				return
			}
			_, err := c.poll(reader)
			require.ErrorIs(t, err, ErrTruncated)
			require.ErrorContains(t, err, test.want)
		})
	}
}

func TestAReaderThatHasReadNothingNoticesATruncation(t *testing.T) {
	c := newFaultyCluster(t)
	c.write("a")
	fetches := c.brokers.Fault(kfake.Fault{Keys: []kmsg.Key{kmsg.Fetch}, Observe: true, Count: -1})
	reader := c.open(1)
	_, err := reader.Buffered()
	require.NoError(t, err)
	require.NoError(t, fetches.Wait(t.Context(), 2)) // The first has been answered.
	c.answerEpochEnd(1, 0)
	c.elect()
	_, err = c.poll(reader)
	require.ErrorIs(t, err, ErrTruncated)
}

func TestALookupThatIsOutOfDateDoesNotLookLikeATruncation(t *testing.T) {
	c := newFaultyCluster(t)
	f, err := c.newFetcher(testTopic, 0, At(1), Pace{})
	require.NoError(t, err)
	defer f.clients.close()
	// The fetcher starts after a record of a later epoch than its lookup has shown.
	require.NoError(t, f.findLeader(t.Context()))
	c.elect()
	c.write("a")
	c.write("b")
	require.NoError(t, f.fill(t.Context()))
}

func TestAbortedRecordsOfALaterEpochDoNotLookLikeATruncation(t *testing.T) {
	c := newFaultyCluster(t)
	c.write("a")
	c.elect()
	producer, err := c.Client(kgo.TransactionalID("aborts"))
	require.NoError(t, err)
	defer producer.Close()
	require.NoError(t, producer.BeginTransaction())
	require.NoError(t, producer.ProduceSync(t.Context(), &kgo.Record{Topic: testTopic, Value: []byte("aborted")}).FirstErr())
	require.NoError(t, producer.EndTransaction(t.Context(), kgo.TryAbort))

	f, err := c.newFetcher(testTopic, 0, At(0), Pace{})
	require.NoError(t, err)
	defer f.clients.close()
	f.maxBytes = func() int32 { return 1 } // Each fetch has one batch, so the second ends before the abort marker.
	for range 2 {
		require.NoError(t, f.fill(t.Context()))
		_, _, err = f.decode(maxPollBytes)
		require.NoError(t, err)
	}
	require.EqualValues(t, 2, f.next)

	c.elect()
	require.NoError(t, f.fill(t.Context()))
}
