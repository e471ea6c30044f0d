package kafka

import (
	"context"
	"encoding/json"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/ringonce/ringonce/internal/base/timeutil"
	"github.com/ringonce/ringonce/internal/partitioning"
)

const (
	// growthKeyPrefix starts the key of each record of the meta topic that holds a growth.
	growthKeyPrefix = "growth-"
	// historyPollInterval is how often a running process looks for a new partition count.
	historyPollInterval = 2 * time.Second
)

// growth is a record that `topics grow` writes, twice for each new count. The first says that the
// partitions exist, so that they get owners. The second opens them to writers. If two commands
// propose different counts, the first record counts.
type growth struct {
	Version int `json:"version"`
	// Counts is the whole history, which ends with the new count.
	Counts partitioning.History `json:"counts"`
	IsOpen bool                 `json:"open"`
}

// Counts is what is known of an installation's partition counts at one moment.
type Counts struct {
	// All has every count whose partitions exist. It is for whoever owns partitions or reads them all.
	All partitioning.History
	// Open has the counts that writers may use. While a growth is unfinished, it lacks the last of All.
	Open partitioning.History
}

// Equal reports whether two counts have the same histories.
func (c Counts) Equal(other Counts) bool {
	return slices.Equal(c.All, other.All) && slices.Equal(c.Open, other.Open)
}

// IsAheadOf reports whether a growth has taken a step since the earlier counts.
func (c Counts) IsAheadOf(earlier Counts) bool {
	return c.All.Extends(earlier.All) || c.Open.Extends(earlier.Open)
}

// parseCounts returns the counts in the records of a whole meta topic.
func (c *Cluster) parseCounts(first int32, records []*kgo.Record) (Counts, error) {
	counts := countsOf(first)
	for _, record := range records {
		if !strings.HasPrefix(string(record.Key), growthKeyPrefix) {
			continue
		}
		var g growth
		err := json.Unmarshal(record.Value, &g)
		if err != nil || g.Version != metaVersion || !g.Counts.IsValid() {
			return Counts{}, c.unreadableMeta(record)
		}
		isNext := slices.Equal(g.Counts[:len(g.Counts)-1], counts.Open) && !counts.IsGrowing()
		if isNext {
			counts.All = g.Counts
		}
		if g.IsOpen && slices.Equal(g.Counts, counts.All) {
			counts.Open = counts.All
		}
	}
	return counts, nil
}

// countsOf returns the counts of an installation that has not grown.
func countsOf(count int32) Counts {
	return Counts{All: partitioning.History{count}, Open: partitioning.History{count}}
}

// knownCounts holds the latest counts that a Cluster has read. Until it has read any, it holds
// kafka.partitions.
type knownCounts struct {
	latest atomic.Pointer[Counts]

	mutex sync.Mutex
	// metaEnd is the end offset of the meta topic from which latest was read, or 0.
	metaEnd int64
	// replaced is closed when latest is next replaced. It is nil while nobody waits for that.
	replaced chan struct{}
}

// learn takes the counts of a meta topic that ends at metaEnd, unless later counts are known already.
func (k *knownCounts) learn(counts Counts, metaEnd int64) {
	k.mutex.Lock()
	defer k.mutex.Unlock()
	if k.metaEnd > 0 && k.latest.Load().IsAheadOf(counts) {
		return
	}
	k.latest.Store(&counts)
	k.metaEnd = metaEnd
	if k.replaced != nil {
		close(k.replaced)
		k.replaced = nil
	}
}

func (k *knownCounts) isCurrent(metaEnd int64) bool {
	k.mutex.Lock()
	defer k.mutex.Unlock()
	return k.metaEnd == metaEnd
}

// Counts returns the partition counts as they were last read. They can change at any time, so a caller
// that needs one answer throughout keeps the result.
func (c *Cluster) Counts() Counts { return *c.counts.latest.Load() }

// CountsReread returns a channel that is closed when this Cluster next reads the meta topic, after which
// [Cluster.Counts] may differ. A caller that must miss no change takes the channel before the counts.
func (c *Cluster) CountsReread() <-chan struct{} {
	k := c.counts
	k.mutex.Lock()
	defer k.mutex.Unlock()
	if k.replaced == nil {
		k.replaced = make(chan struct{})
	}
	return k.replaced
}

// ReadCounts returns the partition counts as they are in Kafka now. It reads the meta topic only if
// that has a new record.
func (c *Cluster) ReadCounts(ctx context.Context, client *kgo.Client) (Counts, error) {
	end, err := EndOf(ctx, client, c.Topics.Meta, 0)
	if err != nil {
		return Counts{}, err
	}
	if c.counts.isCurrent(end) {
		return c.Counts(), nil
	}
	records, err := c.readMetaRecords(ctx, client)
	if err != nil {
		return Counts{}, err
	}
	m, err := c.parseMeta(records)
	if err != nil {
		return Counts{}, err
	}
	c.learnCounts(m, records)
	return c.Counts(), nil
}

// learnCounts takes the counts from a meta record, which may be nil, and the records that it came from.
func (c *Cluster) learnCounts(m *meta, records []*kgo.Record) {
	if m != nil {
		c.counts.learn(m.counts, records[len(records)-1].Offset+1)
	}
}

// WatchCounts keeps [Cluster.Counts] up to date until ctx ends. After each change it refreshes the
// client's metadata, because franz-go fails a record for a partition that it has not heard of, and then
// calls changed.
func (c *Cluster) WatchCounts(ctx context.Context, client *kgo.Client, changed func(Counts)) {
	told := c.Counts()
	for timeutil.Sleep(ctx, historyPollInterval) {
		// After a failure, the counts that are known stay safe to use, and the next poll tries again.
		counts, err := c.ReadCounts(ctx, client)
		if err != nil || counts.Equal(told) {
			continue
		}
		client.ForceMetadataRefresh()
		changed(counts)
		told = counts
	}
}
