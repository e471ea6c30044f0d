package test

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"strings"
	"time"

	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"
)

// effect has the fields that the tests read from a record of the outbox, or from a request to a
// destination.
type effect struct {
	ID       string `json:"id"`
	Source   string `json:"source"`
	Type     string `json:"type"`
	Subject  string `json:"subject"`
	Sequence string `json:"sequence"`
	Data     struct {
		Outcome  string            `json:"outcome"`
		Duration json.Number       `json:"duration_seconds"`
		Digits   string            `json:"digits"`
		Late     bool              `json:"late"`
		Corrects string            `json:"corrects"`
		Summary  string            `json:"summary"`
		Labels   map[string]string `json:"labels"`
	} `json:"data"`
}

// String returns the short form in which the tests compare effects, such as "call.ended completed 42".
func (e effect) String() string {
	words := []string{e.Type, e.Data.Outcome, string(e.Data.Duration), e.Data.Digits}
	if e.Data.Late {
		words = append(words, "late")
	}
	return strings.Join(strings.Fields(strings.Join(words, " ")), " ")
}

// meaning is one side of a conflict.
type meaning struct {
	Duration int `json:"duration_seconds"`
}

// deadLetter is a record of the dead letter topic. apiDeadLetter is the same as the admin API shows it.
type deadLetter struct {
	ID       string `json:"id"`
	Reason   string `json:"reason"`
	Detail   string `json:"detail"`
	Subject  string `json:"subject"`
	Conflict struct {
		EffectID string  `json:"effect_id"`
		First    meaning `json:"first"`
		Second   meaning `json:"second"`
	} `json:"conflict"`
	Record struct {
		Offset      int64  `json:"offset"`
		Value       string `json:"value"`
		ValueBase64 []byte `json:"value_base64"`
		Truncated   bool   `json:"truncated"`
	} `json:"record"`
}

// ends returns the high watermark of each partition of a topic that is not empty.
func (in *installation) ends(topic string) map[int32]int64 {
	in.t.Helper()
	ends := map[int32]int64{}
	eventually(in.t, "the offsets of "+topic+" are known", func() bool {
		listed, err := in.admin.ListEndOffsets(in.t.Context(), in.topic(topic))
		listed.Each(func(end kadm.ListedOffset) {
			if end.Offset > 0 {
				ends[end.Partition] = end.Offset
			}
		})
		return err == nil && listed.Error() == nil && len(listed) > 0
	})
	return ends
}

// read returns the committed records that a topic has now, each partition's in order. It does not wait for
// the processor; see settle.
func (in *installation) read(topic string) []*kgo.Record {
	in.t.Helper()
	unread := in.ends(topic)
	starts, err := in.admin.ListStartOffsets(in.t.Context(), in.topic(topic))
	require.NoError(in.t, err)
	// A partition whose records have all been deleted has nothing to wait for.
	maps.DeleteFunc(unread, func(partition int32, end int64) bool { return starts[in.topic(topic)][partition].Offset >= end })
	client, err := kgo.NewClient(
		kgo.SeedBrokers(in.brokers...),
		kgo.ConsumeTopics(in.topic(topic)),
		kgo.FetchIsolationLevel(kgo.ReadCommitted()),
		kgo.KeepControlRecords(), // The last offset of a partition is often a transaction's marker.
		kgo.FetchMaxWait(100*time.Millisecond),
	)
	require.NoError(in.t, err)
	defer client.Close()
	ctx, cancel := context.WithTimeout(in.t.Context(), waitLimit)
	defer cancel()
	var records []*kgo.Record
	for len(unread) > 0 {
		fetches := client.PollFetches(ctx)
		require.NoError(in.t, fetches.Err())
		for _, record := range fetches.Records() {
			if record.Offset+1 >= unread[record.Partition] {
				delete(unread, record.Partition)
			}
			if !record.Attrs.IsControl() {
				records = append(records, record)
			}
		}
	}
	return records
}

// settle waits until the processors have committed every record of the events topic. After that, an effect
// that is not in the outbox is missing and not merely slow, unless it waits for a timer. The log, the
// metrics and the relay may still be behind.
func (in *installation) settle() {
	in.t.Helper()
	eventually(in.t, "the group has handled every event", func() bool {
		ends := in.ends("events")
		committed, err := in.admin.FetchOffsets(in.t.Context(), in.group())
		for partition, end := range ends {
			offset, ok := committed.Lookup(in.topic("events"), partition)
			if err != nil || !ok || offset.At < end {
				return false
			}
		}
		// The processor may have forwarded a record to another partition meanwhile.
		return maps.Equal(ends, in.ends("events"))
	})
}

// outbox settles, and returns every effect. It also checks what must hold for any outbox: no id occurs
// twice, each record's key is its subject, and each call's sequence counts up from 1.
func (in *installation) outbox() []effect {
	in.t.Helper()
	in.settle()
	var effects []effect
	seen := map[string]bool{}
	effectsOfCall := map[string]int{}
	for _, record := range in.read("outbox") {
		var e effect
		require.NoError(in.t, json.Unmarshal(record.Value, &e))
		require.False(in.t, seen[e.ID], "effect %s (%s of %s) is in the outbox twice", e.ID, e, e.Subject)
		seen[e.ID] = true
		call := e.Source + e.Subject
		effectsOfCall[call]++
		require.Equal(in.t, fmt.Sprintf("%010d", effectsOfCall[call]), e.Sequence, "%s of %s", e, e.Subject)
		require.Equal(in.t, e.Subject, string(record.Key))
		effects = append(effects, e)
	}
	return effects
}

// byCall maps a call's id to its effects, in order and in the short form of effect.String.
type byCall map[string][]string

// effects settles, and returns the outbox by call.
func (in *installation) effects() byCall {
	in.t.Helper()
	calls := byCall{}
	for _, e := range in.outbox() {
		calls[e.Subject] = append(calls[e.Subject], e.String())
	}
	return calls
}

// awaitEffects waits until a call has at least count effects. Use it for an effect that settle does not
// wait for, such as one that a timer gives.
func (in *installation) awaitEffects(callSID string, count int) {
	in.t.Helper()
	eventually(in.t, fmt.Sprintf("%s has %d effects", callSID, count), func() bool { return len(in.effects()[callSID]) >= count })
}

// deadLetters settles, and returns the records of the dead letter topic. It does not wait for the relay's
// dead letters.
func (in *installation) deadLetters() []deadLetter {
	in.t.Helper()
	in.settle()
	var letters []deadLetter
	for _, record := range in.read("dead") {
		var letter deadLetter
		require.NoError(in.t, json.Unmarshal(record.Value, &letter))
		letters = append(letters, letter)
	}
	return letters
}

// partitionOf returns a call's partition in an installation that has not grown.
func partitionOf(callSID string) int32 { return partitionAmong(partitions, callSID) }

// partitionAmong returns a key's partition among so many by murmur2, which is also the default of Kafka's Java producer.
func partitionAmong(count int, key string) int32 {
	partitioner := kgo.StickyKeyPartitioner(nil).ForTopic("")
	return int32(partitioner.Partition(&kgo.Record{Key: []byte(key)}, count))
}

// record returns the record that a Kafka producer with Java's partitioner would write for a call.
func record(callSID, value string) *kgo.Record {
	return &kgo.Record{Partition: partitionOf(callSID), Key: []byte(callSID), Value: []byte(value)}
}

// fromSource adds the header that names the source by which a record is to be read.
func fromSource(name string, r *kgo.Record) *kgo.Record {
	r.Headers = []kgo.RecordHeader{{Key: "ringonce-source", Value: []byte(name)}}
	return r
}

// misplaced moves a record off its call's partition, so that the processor has to forward it.
func misplaced(r *kgo.Record) *kgo.Record {
	r.Partition = (r.Partition + 1) % partitions
	return r
}

// produce writes records, and waits for their acknowledgement. A record without a topic goes to the events
// topic.
func (in *installation) produce(records ...*kgo.Record) {
	in.t.Helper()
	for _, r := range records {
		r.Topic = cmp.Or(r.Topic, in.topic("events"))
	}
	require.NoError(in.t, in.client.ProduceSync(in.t.Context(), records...).FirstErr())
}

// endCalls produces one call.ended event for each of the calls CA<from> to CA<to>, and returns the effects
// that they must give.
func (in *installation) endCalls(from, to int) byCall {
	in.t.Helper()
	want := byCall{}
	var records []*kgo.Record
	for i := from; i <= to; i++ {
		callSID := fmt.Sprint("CA", i)
		records = append(records, record(callSID, nativeEnd(callSID, 42)))
		want[callSID] = []string{"call.ended completed 42"}
	}
	in.produce(records...)
	return want
}

// setTopic changes one setting of a topic. The brokers may apply the change a moment later.
func (in *installation) setTopic(topic, key, value string) {
	in.t.Helper()
	altered, err := in.admin.AlterTopicConfigs(in.t.Context(), []kadm.AlterConfig{{Name: key, Value: &value}}, in.topic(topic))
	require.NoError(in.t, errors.Join(err, altered[0].Err))
}

// deleteUpTo deletes a partition's records before an offset, as retention would.
func (in *installation) deleteUpTo(topic string, partition int32, offset int64) {
	in.t.Helper()
	var upTo kadm.Offsets
	upTo.AddOffset(in.topic(topic), partition, offset, -1)
	eventually(in.t, "the leader has deleted the records", func() bool {
		_, _ = in.admin.DeleteRecords(in.t.Context(), upTo) // It may time out on followers, which don't matter here.
		starts, _ := in.admin.ListStartOffsets(in.t.Context(), in.topic(topic))
		start, _ := starts.Lookup(in.topic(topic), partition)
		return start.Offset == offset
	})
}

// leaveOpen writes an event in a transaction that it does not end, and returns the producer.
func (in *installation) leaveOpen(transactionalID string, r *kgo.Record) *kgo.Client {
	in.t.Helper()
	client, err := kgo.NewClient(
		kgo.SeedBrokers(in.brokers...),
		kgo.TransactionalID(transactionalID),
		kgo.TransactionTimeout(5*time.Minute),
		kgo.DefaultProduceTopic(in.topic("events")),
		kgo.RecordPartitioner(kgo.ManualPartitioner()),
	)
	require.NoError(in.t, err)
	in.t.Cleanup(client.Close)
	require.NoError(in.t, client.BeginTransaction())
	require.NoError(in.t, client.ProduceSync(in.t.Context(), r).FirstErr())
	return client
}
