package main

import (
	"cmp"
	"context"
	"log"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"
)

const kafkaScript = "scripts/kafka.sh"

// kafka is the cluster that the benchmark has started.
type kafka struct {
	seeds  string
	client *kgo.Client
	admin  *kadm.Client
	count  int // of brokers
}

// needBrokers starts a cluster of count brokers, unless the cluster that is running has that size.
func (b *bench) needBrokers(count int) {
	if b.kafka != nil && b.kafka.count == count {
		return
	}
	b.stopBrokers()
	log.Print("starting Apache Kafka")
	check(os.Setenv("KAFKA_DATA", filepath.Join(b.dir, "kafka")))
	check(os.Setenv("KAFKA_PORT", cmp.Or(os.Getenv("BENCH_KAFKA_PORT"), "19292")))
	b.kafka = &kafka{count: count}
	b.command(kafkaScript, "start", strconv.Itoa(count))
	// The script prints "export NAME=BROKERS ...", quoted for a shell.
	exports := strings.Fields(string(b.command(kafkaScript, "env")))
	_, seeds, _ := strings.Cut(exports[1], "=")
	b.kafka.seeds = strings.ReplaceAll(seeds, `\`, "")
	// The batches are kept as small as a busy gateway's, because a consumer's fetch can't split a batch.
	b.kafka.client = newClient(b.kafka.seeds, kgo.ProducerBatchMaxBytes(128<<10), kgo.ProducerLinger(0), kgo.MaxBufferedRecords(20_000))
	b.kafka.admin = kadm.NewClient(b.kafka.client)
}

func (b *bench) stopBrokers() {
	if b.kafka == nil {
		return
	}
	if b.kafka.client != nil {
		b.kafka.client.Close()
	}
	b.kafka = nil
	check(exec.Command(kafkaScript, "stop").Run())
}

func newClient(seeds string, options ...kgo.Opt) *kgo.Client {
	common := []kgo.Opt{
		kgo.SeedBrokers(strings.Split(seeds, ",")...),
		kgo.FetchIsolationLevel(kgo.ReadCommitted()),
		kgo.MetadataMinAge(250 * time.Millisecond),
	}
	return must(kgo.NewClient(append(common, options...)...))
}

func (b *bench) createTopic(name string, partitions int) string {
	must(b.kafka.admin.CreateTopic(b.ctx, int32(partitions), int16(b.kafka.count), nil, name))
	return name
}

// ends adds up the end offsets of a topic's partitions.
func (b *bench) ends(topic string) (total int64) {
	listed := must(b.kafka.admin.ListEndOffsets(b.ctx, topic))
	check(listed.Error())
	listed.Each(func(end kadm.ListedOffset) { total += end.Offset })
	return total
}

// committed adds up a consumer group's committed offsets.
func (b *bench) committed(group string) (total int64) {
	offsets, _ := b.kafka.admin.FetchOffsets(b.ctx, group) // there is no such group at first
	offsets.Each(func(o kadm.OffsetResponse) { total += max(0, o.At) })
	return total
}

// readAll visits the committed records that a topic has now.
func (b *bench) readAll(topic string, visit func(*kgo.Record)) {
	left := map[int32]int64{} // the end offset of each partition that is not yet read to its end
	must(b.kafka.admin.ListEndOffsets(b.ctx, topic)).Each(func(end kadm.ListedOffset) {
		check(end.Err)
		if end.Offset > 0 {
			left[end.Partition] = end.Offset
		}
	})
	// A partition may end with a transaction's marker, so the reader must see those too.
	reader := newClient(b.kafka.seeds, kgo.ConsumeTopics(topic), kgo.KeepControlRecords())
	defer reader.Close()
	for len(left) > 0 {
		ctx, cancel := context.WithTimeout(b.ctx, time.Minute)
		fetches := reader.PollFetches(ctx)
		cancel()
		check(fetches.Err())
		fetches.EachRecord(func(r *kgo.Record) {
			if r.Offset+1 >= left[r.Partition] {
				delete(left, r.Partition)
			}
			if !r.Attrs.IsControl() {
				visit(r)
			}
		})
	}
}

// brokerProcess returns the process of the first broker.
func (b *bench) brokerProcess() *os.Process {
	text := must(os.ReadFile(filepath.Join(b.dir, "kafka", "0", "pid")))
	pid := must(strconv.Atoi(strings.TrimSpace(string(text))))
	return must(os.FindProcess(pid))
}

// restoreLeaders makes a restarted broker the leader of its partitions again, so that its next
// restart disturbs the next contender just as much.
func (b *bench) restoreLeaders() {
	for deadline := time.Now().Add(maxWait); ; b.sleep(time.Second) {
		_, _ = b.kafka.admin.ElectLeaders(b.ctx, kadm.ElectPreferredReplica, nil) // it fails until the broker has caught up
		topics, err := b.kafka.admin.ListTopics(b.ctx)
		isBack := err == nil
		topics.EachPartition(func(p kadm.PartitionDetail) {
			isBack = isBack && len(p.ISR) == len(p.Replicas) && len(p.Replicas) > 0 && p.Leader == p.Replicas[0]
		})
		demand(time.Now().Before(deadline), "the broker has not caught up")
		if isBack && b.canListOffsets() {
			return
		}
	}
}

// canListOffsets reports whether every partition's leader gives its end offset. A new leader refuses at first.
func (b *bench) canListOffsets() bool {
	listed, err := b.kafka.admin.ListEndOffsets(b.ctx)
	return err == nil && listed.Error() == nil
}
