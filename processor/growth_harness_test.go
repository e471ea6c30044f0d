package processor

import (
	"fmt"
	"log/slog"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/ringonce/ringonce/config"
	"github.com/ringonce/ringonce/internal/event"
	"github.com/ringonce/ringonce/internal/kafka"
	"github.com/ringonce/ringonce/internal/partitioning"
	"github.com/ringonce/ringonce/internal/stream/replay"
	"github.com/ringonce/ringonce/internal/stream/store"
)

// listingWait is how long an ancestor waits before it serves its call list, with the default settings.
const listingWait = 20 * time.Second

// growing drives every partition of an installation that starts with one partition, and carries the records
// between them. After growths to 2 and 4, a call whose home is 3 has the path 0, 1, 3.
type growing struct {
	t        *testing.T
	db       *store.DB
	settings string
	history  partitioning.History
	parts    []*partition
	// handled and carried count, by partition, the records of its input and of its output that are dealt with.
	handled, carried []int
}

func newGrowing(t *testing.T, settings string) *growing {
	t.Helper()
	return newGrowingFrom(t, settings, 1)
}

// newGrowingFrom is for an installation that starts with more partitions.
func newGrowingFrom(t *testing.T, settings string, count int32) *growing {
	t.Helper()
	g := &growing{t: t, db: openDB(t), settings: settings}
	t.Cleanup(func() {
		for _, p := range g.parts {
			p.Close()
		}
	})
	g.grow(count)
	return g
}

// grow opens a count, and has each partition write its grow record. None reads it yet.
func (g *growing) grow(count int32) {
	g.history = append(slices.Clone(g.history), count)
	wall := start
	if len(g.parts) > 0 {
		wall = g.parts[0].wall
	}
	for number := int32(len(g.parts)); number < count; number++ {
		g.parts = append(g.parts, &partition{Partition: g.db.Partition(number), t: g.t, wall: wall, figures: replay.Figures{}})
		g.handled = append(g.handled, 0)
		g.carried = append(g.carried, 0)
		g.restart(number)
	}
	for number := range g.parts {
		g.commit(number)
	}
}

// restart opens a partition's task anew, on the state that it has.
func (g *growing) restart(number int32) {
	cfg, err := config.Parse("test", []byte(g.settings))
	require.NoError(g.t, err)
	cluster, err := kafka.New(cfg)
	require.NoError(g.t, err)
	s := newShared(cfg, cluster, slog.New(slog.DiscardHandler), prometheus.NewRegistry())
	s.counts = func() kafka.Counts { return kafka.Counts{All: g.history, Open: g.history} }
	p := g.parts[number]
	p.task, err = s.openTask(event.NewKeyer([]byte("secret"), time.Second), number, p, func() time.Time { return p.wall })
	require.NoError(g.t, err)
}

// commit finishes a partition's batch, and appends what it wrote to the events topic to those partitions.
func (g *growing) commit(number int) {
	p := g.parts[number]
	p.commit()
	p.isBatchEnded = false
	for _, record := range p.output[g.carried[number]:] {
		if strings.HasSuffix(record.Topic, "events") {
			g.write(record.Partition, string(record.Key), string(record.Value), record.Headers...)
		}
	}
	g.carried[number] = len(p.output)
}

// write appends a record to a partition's input.
func (g *growing) write(number int32, key, value string, headers ...kgo.RecordHeader) {
	p := g.parts[number]
	record := &kgo.Record{Key: []byte(key), Value: []byte(value), Headers: slices.Clone(headers)}
	record.Partition = number
	record.Offset = int64(len(p.input))
	record.Timestamp = p.wall
	p.input = append(p.input, record)
}

// drain has one partition handle all of its input.
func (g *growing) drain(number int) {
	p := g.parts[number]
	for g.handled[number] < len(p.input) {
		require.NoError(g.t, p.task.Handle(p.input[g.handled[number]]))
		g.handled[number]++
		if p.isBatchEnded || g.handled[number] == len(p.input) {
			g.commit(number)
		}
	}
}

// settle has the partitions handle their input until none has any left.
func (g *growing) settle() {
	for before := -1; before != g.records(); {
		before = g.records()
		for number := range g.parts {
			g.drain(number)
		}
	}
}

// records counts the records of the events topic.
func (g *growing) records() (count int) {
	for _, p := range g.parts {
		count += len(p.input)
	}
	return count
}

// send writes an event to its home, as a gateway does, and settles. It returns how often the event, or a
// claim that it caused, was written again.
func (g *growing) send(key, value string, headers ...kgo.RecordHeader) (hops int) {
	g.settle()
	before := g.records()
	g.write(kafka.HomeOf([]byte(key), g.history.Last()), key, value, headers...)
	g.settle()
	return g.records() - before - 1
}

func (g *growing) idle(d time.Duration) {
	g.settle()
	for _, p := range g.parts {
		p.idle(d)
	}
}

// pullLists has each new partition pull every page that is due. It reports whether all were served.
func (g *growing) pullLists() bool {
	for number, p := range g.parts[1:] {
		for request, _ := p.task.callLists.Next(p.wall); request != nil; request, _ = p.task.callLists.Next(p.wall) {
			reply, err := g.parts[request.Ancestor].task.listCalls(request.Query)
			require.NoError(g.t, err)
			if reply.Page == nil {
				return false
			}
			require.NoError(g.t, p.task.addToCallList(request.Ancestor, reply.Page, p.wall))
			g.commit(number + 1)
		}
	}
	return true
}

func (g *growing) completeLists() {
	g.idle(listingWait)
	require.True(g.t, g.pullLists())
}

// effects lists a call's effects, each as its partition and its type.
func (g *growing) effects(callSID string) (effects []string) {
	for number, p := range g.parts {
		for _, effectType := range p.effects(callSID) {
			effects = append(effects, fmt.Sprint(number, " ", effectType))
		}
	}
	return effects
}

// withHome returns an id that starts with the prefix, and whose home among four partitions is the given one.
func withHome(prefix string, home int32) string {
	for i := 0; ; i++ {
		if id := fmt.Sprint(prefix, i); kafka.HomeOf([]byte(id), 4) == home {
			return id
		}
	}
}
