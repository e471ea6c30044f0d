package kafka

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"log/slog"
	"maps"
	"slices"
	"strings"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/ringonce/ringonce/config"
)

// startKeyPrefix starts the key of each record of the meta topic that holds a destinationStart.
const startKeyPrefix = "destination-"

// destinationStart says from which offsets of the outbox a destination gets effects, so that a new
// destination is not sent the past. Whichever role first runs with the destination writes this
// record before it does any work. So no effect is missed if the processor starts before the relay.
// If several processes write a start for one destination, the first record counts.
type destinationStart struct {
	Version     int    `json:"version"`
	Destination string `json:"destination"`
	// Offsets is indexed by partition. In a partition that was added later, the destination starts at 0.
	Offsets []int64 `json:"offsets"`
}

// StartOf returns the offset of an outbox partition from which a destination gets effects. It panics
// if the destination's start is not known, so call it only for a configured destination.
func (in *Installation) StartOf(destination string, partition int32) int64 {
	offsets := in.knownStarts()[destination]
	if offsets == nil {
		panic("the start of the destination " + destination + " is not known")
	}
	return startIn(offsets, partition)
}

// LatestStart is the greatest offset of an outbox partition at which any destination starts.
func (in *Installation) LatestStart(partition int32) (latest int64) {
	for _, offsets := range in.knownStarts() {
		latest = max(latest, startIn(offsets, partition))
	}
	return latest
}

// startIn returns one partition's offset in a destination's start.
func startIn(offsets []int64, partition int32) int64 {
	if int(partition) >= len(offsets) {
		return 0
	}
	return offsets[partition]
}

// HasStarted reports whether any process had run with the destination when the starts were last read.
func (in *Installation) HasStarted(destination string) bool {
	return in.knownStarts()[destination] != nil
}

// HasAnyStarted reports whether [Installation.HasStarted] is true of any destination.
func (in *Installation) HasAnyStarted() bool { return len(in.knownStarts()) > 0 }

// ReadStarts reads the destinations' starts from the meta topic. It writes nothing, so it suits a
// command that must not make a new destination start.
func (in *Installation) ReadStarts(ctx context.Context) error {
	return in.withClient(ctx, in.readStarts)
}

// FindStarts makes sure that the start of each of cfg's destinations is known. A destination that
// has none in the meta topic is given one, at the outbox's present end.
func (in *Installation) FindStarts(ctx context.Context, cfg *config.Config, log *slog.Logger) error {
	notStarted := func() []string { return slices.DeleteFunc(slices.Sorted(maps.Keys(cfg.Destinations)), in.HasStarted) }
	if len(notStarted()) == 0 {
		return nil
	}
	return in.withClient(ctx, func(ctx context.Context, client *kgo.Client) error {
		// A proposal is read back before it is used, because another process's may have come first.
		for {
			if err := in.readStarts(ctx, client); err != nil {
				return err
			}
			unknown := notStarted()
			if len(unknown) == 0 {
				return nil
			}
			if err := in.proposeStarts(ctx, client, unknown); err != nil {
				return err
			}
			log.Info("new destinations start from now", "destinations", strings.Join(unknown, ","))
		}
	})
}

// knownStarts returns the offsets by destination, or nil if they have not been read.
func (in *Installation) knownStarts() map[string][]int64 {
	if starts := in.starts.Load(); starts != nil {
		return *starts
	}
	return nil
}

func (in *Installation) readStarts(ctx context.Context, client *kgo.Client) error {
	records, err := in.readMetaRecords(ctx, client)
	if err != nil {
		return err
	}
	return in.parseStarts(records)
}

// parseStarts replaces the known starts with those in records, which must be the whole meta topic.
func (in *Installation) parseStarts(records []*kgo.Record) error {
	starts := map[string][]int64{}
	for _, record := range records {
		if !strings.HasPrefix(string(record.Key), startKeyPrefix) {
			continue
		}
		var start destinationStart
		err := json.Unmarshal(record.Value, &start)
		if err != nil || start.Version != metaVersion || len(start.Offsets) < in.meta.Partitions {
			return in.unreadableMeta(record)
		}
		if starts[start.Destination] == nil {
			starts[start.Destination] = start.Offsets
		}
	}
	in.starts.Store(&starts)
	return nil
}

// proposeStarts writes the outbox's present end as the start of each of the destinations.
func (c *Cluster) proposeStarts(ctx context.Context, client *kgo.Client, destinations []string) error {
	counts, err := c.ReadCounts(ctx, client)
	if err != nil {
		return err
	}
	ends, err := kadm.NewClient(client).ListEndOffsets(ctx, c.Topics.Outbox)
	if err = cmp.Or(err, ends.Error()); err != nil {
		return fmt.Errorf("list the offsets of %s: %w", c.Topics.Outbox, err)
	}
	// Partitions beyond the count get no offset. They have no effects, and the first release can't read
	// a start that is longer than its count.
	offsets := make([]int64, counts.All.Last())
	for partition := range counts.All.Last() {
		end, isListed := ends.Lookup(c.Topics.Outbox, partition)
		if !isListed {
			return errJustCreated
		}
		offsets[partition] = end.Offset
	}
	for _, name := range destinations {
		record := c.newMetaRecord(startKeyPrefix, destinationStart{Version: metaVersion, Destination: name, Offsets: offsets})
		if err := client.ProduceSync(ctx, record).FirstErr(); err != nil {
			return fmt.Errorf("write the start of destinations.%s to %s: %w", name, c.Topics.Meta, err)
		}
	}
	return nil
}
