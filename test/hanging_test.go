package test

import (
	"context"
	"encoding/binary"
	"fmt"
	"hash/crc32"
	"net/http"
	"os/exec"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"
	"github.com/twmb/franz-go/pkg/kversion"
)

// formerOwner writes as the owner of CA1's partition, without telling the
// coordinator where. That leaves just what a broker leaves when it drops a marker.
type formerOwner struct {
	*installation
	process   *process // stopped, with CA1 half done
	raw       *kgo.Client
	id        string
	partition int32
	producer  int64
	epoch     int16
}

func newFormerOwner(t *testing.T) *formerOwner {
	t.Helper()
	o := &formerOwner{installation: newInstallation(t), partition: partitionOf("CA1")}
	o.process = o.run(bothRoles)
	o.process.send(wholeCall("CA1")[:2]...)
	o.settle()
	o.process.stop()
	o.connect()
	o.fence(time.Minute)
	return o
}

func (o *formerOwner) connect() {
	versions := kversion.Stable() // with later ones, the broker tells the coordinator itself
	versions.SetMaxKeyVersion(int16(kmsg.Produce), 11)
	versions.SetMaxKeyVersion(int16(kmsg.TxnOffsetCommit), 4)
	var err error
	o.raw, err = kgo.NewClient(kgo.SeedBrokers(o.brokers...), kgo.MaxVersions(versions))
	require.NoError(o.t, err)
	o.t.Cleanup(o.raw.Close)
	o.id = fmt.Sprintf("%s-%d", o.group(), o.partition)
}

// insist repeats a request until its answer has no error code.
func (o *formerOwner) insist(request kmsg.Request, to kmsg.Requestor, code func(kmsg.Response) int16) {
	o.t.Helper()
	eventually(o.t, "Kafka takes "+kmsg.NameForKey(request.Key()), func() bool {
		response, err := to.Request(o.t.Context(), request)
		return err == nil && kerr.ErrorForCode(code(response)) == nil
	})
}

func (o *formerOwner) fence(timeout time.Duration) {
	request := kmsg.NewPtrInitProducerIDRequest()
	request.TransactionalID, request.TransactionTimeoutMillis = &o.id, int32(timeout.Milliseconds())
	o.insist(request, o.raw, func(r kmsg.Response) int16 {
		response := r.(*kmsg.InitProducerIDResponse)
		o.producer, o.epoch = response.ProducerID, response.ProducerEpoch
		return response.ErrorCode
	})
}

// write returns the record's offset.
func (o *formerOwner) write(topic, key string) (offset int64) {
	record := kmsg.Record{Key: []byte(key), Value: []byte("hanging")}
	record.Length = int32(len(record.AppendTo(nil)) - 1)
	const transactional, lengthEnd, crcEnd = 0x10, 12, 21
	now := time.Now().UnixMilli()
	batch := (&kmsg.RecordBatch{
		Magic: 2, Attributes: transactional, FirstTimestamp: now, MaxTimestamp: now,
		ProducerID: o.producer, ProducerEpoch: o.epoch, NumRecords: 1, Records: record.AppendTo(nil),
	}).AppendTo(nil)
	binary.BigEndian.PutUint32(batch[lengthEnd-4:], uint32(len(batch)-lengthEnd))
	binary.BigEndian.PutUint32(batch[crcEnd-4:], crc32.Checksum(batch[crcEnd:], crc32.MakeTable(crc32.Castagnoli)))

	request := kmsg.NewPtrProduceRequest()
	request.TransactionID = &o.id
	request.Topics = []kmsg.ProduceRequestTopic{{Topic: o.topic(topic), Partitions: []kmsg.ProduceRequestTopicPartition{{Partition: o.partition, Records: batch}}}}
	topics, err := o.admin.ListTopics(o.t.Context(), o.topic(topic))
	require.NoError(o.t, err)
	o.insist(request, o.raw.Broker(int(topics[o.topic(topic)].Partitions[o.partition].Leader)), func(r kmsg.Response) int16 {
		answer := r.(*kmsg.ProduceResponse).Topics[0].Partitions[0]
		offset = answer.BaseOffset
		return answer.ErrorCode
	})
	return offset
}

func (o *formerOwner) writeOffset() {
	partition := kmsg.NewTxnOffsetCommitRequestTopicPartition()
	partition.Partition, partition.Offset = o.partition, o.ends("events")[o.partition]
	request := kmsg.NewPtrTxnOffsetCommitRequest()
	request.TransactionalID, request.ProducerID, request.ProducerEpoch, request.Group = o.id, o.producer, o.epoch, o.group()
	request.Topics = []kmsg.TxnOffsetCommitRequestTopic{{Topic: o.topic("events"), Partitions: []kmsg.TxnOffsetCommitRequestTopicPartition{partition}}}
	o.insist(request, o.raw, func(r kmsg.Response) int16 {
		return r.(*kmsg.TxnOffsetCommitResponse).Topics[0].Partitions[0].ErrorCode
	})
}

// begin opens a transaction whose only marker will go to a partition that nothing is written to.
func (o *formerOwner) begin() {
	request := kmsg.NewPtrAddPartitionsToTxnRequest()
	request.TransactionalID, request.ProducerID, request.ProducerEpoch = o.id, o.producer, o.epoch
	request.Topics = []kmsg.AddPartitionsToTxnRequestTopic{{Topic: o.topic("dead"), Partitions: []int32{(o.partition + 1) % partitions}}}
	o.insist(request, o.raw, func(r kmsg.Response) int16 {
		return r.(*kmsg.AddPartitionsToTxnResponse).Topics[0].Partitions[0].ErrorCode
	})
}

func (o *formerOwner) end(how kgo.TransactionEndTry) {
	o.begin()
	request := kmsg.NewPtrEndTxnRequest()
	request.TransactionalID, request.ProducerID, request.ProducerEpoch, request.Commit = o.id, o.producer, o.epoch, bool(how)
	o.insist(request, o.raw, func(r kmsg.Response) int16 {
		response := r.(*kmsg.EndTxnResponse)
		if response.Version >= 5 {
			o.epoch = response.ProducerEpoch
		}
		return response.ErrorCode
	})
}

// requireWhole finishes the call, and demands its effects once and nothing else.
func (o *formerOwner) requireWhole(p *process) {
	o.t.Helper()
	p.send(wholeCall("CA1")...)
	require.Equal(o.t, byCall{"CA1": wholeCallEffects}, o.effects())
}

func (o *formerOwner) isCommitted(topic string) bool {
	return slices.ContainsFunc(o.read(topic), func(r *kgo.Record) bool { return string(r.Value) == "hanging" })
}

// allowStrayWrites changes the whole cluster, so its caller must not be parallel.
func allowStrayWrites(t *testing.T) {
	t.Helper()
	admin := installationOn(t, strings.Split(apacheKafka, ",")).admin
	alter := func(op kadm.IncrementalOp) {
		change := kadm.AlterConfig{Op: op, Name: "transaction.partition.verification.enable", Value: new("false")}
		responses, err := admin.AlterBrokerConfigs(context.WithoutCancel(t.Context()), []kadm.AlterConfig{change})
		require.NoError(t, err)
		require.NoError(t, responses[0].Err)
	}
	alter(kadm.SetConfig)
	t.Cleanup(func() { alter(kadm.DeleteConfig) })
}

// hasTransactionsV2 reports whether the cluster gives each transaction an epoch of its own.
func (in *installation) hasTransactionsV2() bool {
	in.t.Helper()
	request := kmsg.ApiVersionsRequest{ClientSoftwareName: "test", ClientSoftwareVersion: "1"}
	response, err := request.RequestWith(in.t.Context(), in.client)
	require.NoError(in.t, err)
	return slices.ContainsFunc(response.FinalizedFeatures, func(f kmsg.ApiVersionsResponseFinalizedFeature) bool {
		return f.Name == "transaction.version" && f.MaxVersionLevel >= 2
	})
}

// needTransactionsV2 skips a test on a cluster where all of an owner's transactions share one epoch. There
// an owner repairs a transaction only if its predecessor's last one committed, and leaves the rest to a person.
func needTransactionsV2(t *testing.T) {
	t.Helper()
	if !installationOn(t, brokersFor(t)).hasTransactionsV2() {
		t.Skip("the cluster's transaction.version is below 2")
	}
}

func TestG7_MarkersThatKafkaDropped(t *testing.T) {
	if apacheKafka == "" {
		t.Skip("the embedded broker can't be made to leave a transaction hanging")
	}
	allowStrayWrites(t)

	t.Run("of a commit", func(t *testing.T) {
		o := newFormerOwner(t)
		o.write("dead", "CA1")
		o.write("events", "CA1")
		o.writeOffset()
		o.end(kgo.TryCommit)
		o.requireWhole(o.process.restart())
		assert.True(t, o.isCommitted("dead"))
		assert.True(t, o.isCommitted("events"))
	})
	t.Run("of an abort", func(t *testing.T) {
		needTransactionsV2(t)
		o := newFormerOwner(t)
		o.write("outbox", "CA1")
		o.write("processor-changelog", "state")
		o.writeOffset()
		o.end(kgo.TryAbort)
		o.requireWhole(o.process.restart())
		assert.False(t, o.isCommitted("processor-changelog"))
	})
	t.Run("of a commit, and then of a transaction that timed out", func(t *testing.T) {
		needTransactionsV2(t)
		o := newFormerOwner(t)
		o.fence(3 * time.Second)
		o.write("dead", "CA1")
		o.end(kgo.TryCommit)
		o.write("outbox", "CA1")
		o.begin()
		eventually(t, "the coordinator aborts", func() bool {
			described, _ := o.admin.DescribeTransactions(t.Context(), o.id)
			return described[o.id].State == "CompleteAbort"
		})
		o.requireWhole(o.process.restart())
		assert.True(t, o.isCommitted("dead"))
	})
	t.Run("of a running owner's commit, before a transaction that aborts", func(t *testing.T) {
		needTransactionsV2(t)
		o := &formerOwner{installation: newInstallation(t), partition: partitionOf("CA1")}
		proxy, throughProxy := o.startProxy()
		p := o.run(bothRoles, throughProxy)
		p.send(wholeCall("CA1")[0])
		o.settle()

		// The record joins the owner's next transaction, whose markers go to other topics only.
		o.connect()
		described, err := o.admin.DescribeTransactions(t.Context(), o.id)
		require.NoError(t, err)
		o.producer, o.epoch = described[o.id].ProducerID, described[o.id].ProducerEpoch
		o.write("dead", "CA1")
		p.send(wholeCall("CA1")[1])
		p.awaitMetric(2, "ringonce_effects_total")

		// The transaction after that writes a dead letter, and never commits.
		proxy.every(kmsg.TxnOffsetCommit, cut)
		o.produce(record("CA1", "garbage"))
		proxy.awaitFault()
		p.kill()
		proxy.heal()
		o.requireWhole(p.restart())
		assert.True(t, o.isCommitted("dead"))
	})
	t.Run("of an outcome that Kafka has forgotten", func(t *testing.T) {
		o := newFormerOwner(t)
		offset := o.write("outbox", "CA1")
		o.end(kgo.TryAbort)
		o.fence(time.Minute)
		p := launch(t, o.process.cmd.Args[1:]...)
		eventually(t, "the owner says what hangs", func() bool {
			return strings.Contains(p.output("stderr"), fmt.Sprintf("hangs in partition %d of %s from offset %d", o.partition, o.topic("outbox"), offset))
		})
		status, _ := p.get("/readyz")
		assert.Equal(t, http.StatusServiceUnavailable, status)

		output, err := exec.Command("../scripts/kafka.sh", "tool", "org.apache.kafka.tools.TransactionsCommand", "--bootstrap-server", apacheKafka,
			"abort", "--topic", o.topic("outbox"), "--partition", strconv.Itoa(int(o.partition)), "--start-offset", strconv.FormatInt(offset, 10)).CombinedOutput()
		require.NoError(t, err, "%s", output)
		o.requireWhole(p.awaitReady())
	})
}
