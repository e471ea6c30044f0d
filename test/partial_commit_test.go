package test

import (
	"fmt"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"
)

const completedPartialCommit = "completed a transaction that Kafka had committed only in part"

// openBatch is a transaction of CA1's partition that has all its records, and whose owner is dead. It has the
// end of CA1 in the outbox, a dead letter, the changelog's records, and the forwarded end of another call.
type openBatch struct {
	*installation
	process *process
	proxy   *proxy
	// partitions has the partition that the batch has written to in each topic.
	partitions map[string]int32
	// wanted has the effects that the installation must have in the end.
	wanted byCall
}

func newOpenBatch(t *testing.T) *openBatch {
	t.Helper()
	b := &openBatch{installation: newInstallation(t)}
	proxy, throughProxy := b.startProxy()
	b.proxy = proxy
	b.process = b.run("processor", throughProxy)
	own := partitionOf("CA1")
	b.produce(record("CA1", `{"call_sid":"CA1","type":"call.initiated","sequence":0}`))
	b.settle()

	other := "CA2"
	for i := 3; partitionOf(other) == own; i++ {
		other = fmt.Sprint("CA", i)
	}
	end := `{"call_sid":"CA1","type":"call.ended","sequence":1,"data":{"outcome":"completed","duration_seconds":42}}`
	stray := record(other, nativeEnd(other, 7))
	stray.Partition = own
	b.partitions = map[string]int32{"outbox": own, "dead": own, "processor-changelog": own, "events": partitionOf(other)}
	b.wanted = byCall{"CA1": {"call.initiated", "call.ended completed 42"}, other: {"call.ended completed 7"}}

	proxy.every(kmsg.EndTxn, swallow)
	b.produce(record("CA1", end), record("CA1", "garbage"), stray)
	eventually(t, "the batch has written to every topic", func() bool {
		for topic := range b.partitions {
			if b.openProducerIn(topic) == nil {
				return false
			}
		}
		return true
	})
	b.process.kill()
	proxy.heal()
	return b
}

// openProducerIn returns the producer whose transaction is open in the batch's partition of a topic, or nil.
func (b *openBatch) openProducerIn(topic string) *kadm.DescribedProducer {
	var wanted kadm.TopicsSet
	wanted.Add(b.topic(topic), b.partitions[topic])
	described, err := b.admin.DescribeProducers(b.t.Context(), wanted)
	require.NoError(b.t, err)
	producers := described.SortedProducers()
	i := slices.IndexFunc(producers, func(p kadm.DescribedProducer) bool { return p.CurrentTxnStartOffset >= 0 })
	if i < 0 {
		return nil
	}
	return &producers[i]
}

// commitIn writes the marker that a former coordinator sends, of which the real coordinator knows nothing.
func (b *openBatch) commitIn(topic string) {
	open := b.openProducerIn(topic)
	marker := kmsg.WriteTxnMarkersRequestMarker{
		ProducerID:       open.ProducerID,
		ProducerEpoch:    open.ProducerEpoch,
		CoordinatorEpoch: max(0, open.CoordinatorEpoch),
		Committed:        true,
		Topics:           []kmsg.WriteTxnMarkersRequestMarkerTopic{{Topic: open.Topic, Partitions: []int32{open.Partition}}},
	}
	if b.hasTransactionsV2() {
		marker.ProducerEpoch++
	}
	request := kmsg.NewPtrWriteTxnMarkersRequest()
	request.Markers = []kmsg.WriteTxnMarkersRequestMarker{marker}
	response, err := request.RequestWith(b.t.Context(), b.client)
	require.NoError(b.t, err)
	require.NoError(b.t, kerr.ErrorForCode(response.Markers[0].Topics[0].Partitions[0].ErrorCode))
}

func TestG7_PartialCommitsAreCompleted(t *testing.T) {
	if apacheKafka == "" {
		t.Skip("the embedded broker can't be made to commit a part of a transaction")
	}
	t.Parallel()
	for _, committed := range [][]string{
		{},
		{"outbox"},
		{"processor-changelog"},
		{"processor-changelog", "outbox", "dead"},
		{"events"},
	} {
		t.Run(fmt.Sprint("committed in ", committed), func(t *testing.T) {
			b := newOpenBatch(t)
			for _, topic := range committed {
				b.commitIn(topic)
			}
			p := b.process.restart()
			b.awaitEffects("CA1", 2)
			b.settle()
			assert.Len(t, p.logged(completedPartialCommit), min(1, len(committed)))

			p.stop()
			p = p.restart()
			b.settle()
			assert.Empty(t, p.logged(completedPartialCommit))
			assert.Equal(t, b.wanted, b.effects())
			assert.Len(t, b.deadLetters(), 1)
			forwards := slices.DeleteFunc(b.read("events"), func(r *kgo.Record) bool { return r.Partition != b.partitions["events"] })
			assert.Len(t, forwards, 1)
		})
	}
}

func TestG7_PartialCommitsAreCompletedAfterARepairHasAborted(t *testing.T) {
	if apacheKafka == "" {
		t.Skip("the embedded broker can't be made to commit a part of a transaction")
	}
	b := newOpenBatch(t)
	b.commitIn("processor-changelog")
	// Only a repair commits an offset before the partition has been restored.
	b.proxy.every(kmsg.TxnOffsetCommit, cut)
	outboxEnd := b.ends("outbox")[b.partitions["outbox"]]
	repairing := launch(t, b.process.cmd.Args[1:]...)
	eventually(t, "the repair has written its effect after the abort marker", func() bool {
		return b.ends("outbox")[b.partitions["outbox"]] >= outboxEnd+2 && b.openProducerIn("processor-changelog") != nil
	})
	repairing.kill()
	b.proxy.heal()

	p := b.process.restart()
	b.settle()
	assert.Len(t, p.logged(completedPartialCommit), 1)
	assert.Equal(t, b.wanted, b.effects())
}
