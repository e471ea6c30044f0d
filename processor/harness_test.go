package processor

import (
	"bytes"
	"log/slog"
	"strings"
	"testing"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/stretchr/testify/require"
	"github.com/tidwall/gjson"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/ringonce/ringonce/config"
	"github.com/ringonce/ringonce/internal/base/memory"
	"github.com/ringonce/ringonce/internal/event"
	"github.com/ringonce/ringonce/internal/kafka"
	"github.com/ringonce/ringonce/internal/stream/replay"
	"github.com/ringonce/ringonce/internal/stream/store"
)

const (
	day    = 24 * time.Hour
	window = 35 * day
)

var start = time.Date(2026, 3, 2, 10, 0, 0, 0, time.UTC)

func openDB(t *testing.T) *store.DB {
	t.Helper()
	db, err := store.Open(t.TempDir(), memory.Default, slog.New(slog.DiscardHandler))
	require.NoError(t, err)
	t.Cleanup(func() { require.NoError(t, db.Close()) })
	return db
}

// partition drives one task on Pebble, as the stream engine does, with a wall clock that
// the test moves. Kafka's part is for the end-to-end tests.
type partition struct {
	*store.Partition
	t    require.TestingT
	task *task
	wall time.Time
	// due is when the task last asked to be woken.
	due time.Time

	input    []*kgo.Record
	output   []*kgo.Record
	verdicts []event.Verdict
	figures  replay.Figures
	// halvings lowers every bound on a batch, as a Kafka quota does.
	halvings int
	// isBatchEnded and excludesOlderReleases record the task's calls of those methods.
	isBatchEnded, excludesOlderReleases bool
}

const twilioConfig = "kafka: {partitions: 1, default_source: voice}\nsources: {voice: {provider: twilio, secrets: []}}"

func newPartition(t require.TestingT, db *store.DB, settings string) *partition {
	p := &partition{Partition: db.Partition(0), t: t, wall: start, figures: replay.Figures{}}
	require.NoError(t, db.Wipe(0))
	p.restart(settings)
	return p
}

// Produce gives the record its time and an offset, as the Kafka client does. All topics share the offsets.
func (p *partition) Produce(record *kgo.Record) {
	record.Offset = int64(len(p.output))
	record.Timestamp = p.wall
	p.output = append(p.output, record)
}

func (p *partition) Limit(full int) int { return max(full>>p.halvings, 1) }

func (p *partition) Count(_ string, outcome replay.Outcome) { p.figures[outcome]++ }

func (p *partition) EndBatch() { p.isBatchEnded = true }

func (p *partition) ExcludeOlderReleases() { p.excludesOlderReleases = true }

func (p *partition) restart(settings string) {
	cfg, err := config.Parse("test", []byte(settings))
	require.NoError(p.t, err)
	cluster, err := kafka.New(cfg)
	require.NoError(p.t, err)
	s := newShared(cfg, cluster, slog.New(slog.DiscardHandler), prometheus.NewRegistry())
	p.task, err = s.openTask(event.NewKeyer([]byte("secret"), time.Second), 0, p, func() time.Time { return p.wall })
	require.NoError(p.t, err)
}

// handle takes a record with the given log time.
func (p *partition) handle(logTime time.Time, callSID, value string) {
	record := &kgo.Record{Offset: int64(len(p.input)), Timestamp: logTime, Key: []byte(callSID), Value: []byte(value)}
	p.input = append(p.input, record)
	require.NoError(p.t, p.task.Handle(record))
}

func (p *partition) commit() {
	var err error
	p.due, err = p.task.Finish()
	require.NoError(p.t, err)
	for _, v := range p.task.report.verdicts {
		p.verdicts = append(p.verdicts, v.verdict)
	}
	p.task.Committed()
	require.NoError(p.t, p.Apply(store.Checkpoint{}))
}

// live takes a record as it is written, in a batch of its own.
func (p *partition) live(callSID, value string) {
	p.handle(p.wall, callSID, value)
	p.commit()
}

// idle moves the wall clock, and wakes the task only if it asked to be.
func (p *partition) idle(d time.Duration) {
	p.wall = p.wall.Add(d)
	for !p.due.IsZero() && !p.due.After(p.wall) {
		p.task.CaughtUp(p.wall)
		p.commit()
	}
}

func (p *partition) rewind() []event.Verdict {
	p.verdicts, p.figures = nil, replay.Figures{}
	for _, record := range p.input {
		require.NoError(p.t, p.task.Replay(replay.Job{ID: "rewind"}, record))
	}
	p.commit()
	return p.verdicts
}

// written gives the values of one topic's records, for each key in order.
func (p *partition) written(topic string) map[string][]string {
	values := map[string][]string{}
	for _, record := range p.output {
		if strings.HasSuffix(record.Topic, topic) {
			values[string(record.Key)] = append(values[string(record.Key)], string(record.Value))
		}
	}
	return values
}

// field gives one field of each of a call's effects.
func (p *partition) field(callSID, path string) []string {
	var values []string
	for _, value := range p.written("outbox")[callSID] {
		values = append(values, gjson.Get(value, path).String())
	}
	return values
}

func (p *partition) effects(callSID string) []string { return p.field(callSID, "type") }

// keys gives the first byte of every key in the state.
func (p *partition) keys() string {
	var kinds bytes.Buffer
	require.NoError(p.t, p.Scan(nil, []byte{0xff}, func(key, _ []byte) bool { return kinds.WriteByte(key[0]) == nil }))
	return kinds.String()
}
