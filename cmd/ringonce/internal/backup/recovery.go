package backup

import (
	"context"

	"github.com/tidwall/gjson"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/ringonce/ringonce/internal/callstate"
	"github.com/ringonce/ringonce/internal/event"
	"github.com/ringonce/ringonce/internal/relay"
)

// markRecovery tells each role whose state was lost what may have happened since the backup.
func (r *restorer) markRecovery(ctx context.Context) error {
	for partition := range r.Partitions() {
		if r.isLost(r.Topics.Changelog) {
			if err := r.markProcessor(ctx, partition); err != nil {
				return err
			}
		}
		if r.isLost(r.Topics.RelayChangelog) {
			if err := r.markRelay(ctx, partition); err != nil {
				return err
			}
		}
	}
	return r.writer.Flush(ctx)
}

// markProcessor writes a [callstate.Recovery] to the processor's changelog, and marks as published each
// effect that the outbox has got since the backup. If the outbox has lost some of those, it also marks
// the effects of the relay's deliveries.
func (r *restorer) markProcessor(ctx context.Context, partition int32) error {
	set := func(key, value []byte) error {
		return r.writer.Write(ctx, &kgo.Record{Topic: r.Topics.Changelog, Partition: partition, Key: key, Value: value})
	}
	events, err := r.reader.bounds(ctx, r.Topics.Events, partition)
	if err != nil {
		return err
	}
	recovery := callstate.Recovery{EventsEnd: events.End, Expires: r.began.Add(r.cfg.Dedup.Window)}
	if err := set(recovery.Entry()); err != nil {
		return err
	}
	outbox, err := r.reader.bounds(ctx, r.Topics.Outbox, partition)
	if err != nil {
		return err
	}
	err = r.reader.readFrom(ctx, r.Topics.Outbox, partition, r.savedOutboxOffset(partition), func(record *kgo.Record) error {
		id, isEffect := event.PackEffectID(gjson.GetBytes(record.Value, "id").Str)
		if !isEffect {
			return nil
		}
		return set(callstate.PublishedEntry(id))
	})
	if err != nil || r.hasEffectsSinceBackup(partition, outbox.Start) {
		return err
	}
	return r.reader.readFrom(ctx, r.Topics.RelayChangelog, partition, 0, func(record *kgo.Record) error {
		stored, err := relay.ReadState(record.Key, record.Value, map[string]*relay.Queue{})
		if err != nil || stored == nil || stored.Delivery == nil || stored.Offset < r.savedOutboxOffset(partition) {
			return err
		}
		return set(callstate.PublishedEntry(stored.Delivery.Effect))
	})
}

// hasEffectsSinceBackup reports whether a partition of the outbox still has every effect that was
// published after the backup.
func (r *restorer) hasEffectsSinceBackup(partition int32, outboxStart int64) bool {
	return !r.isLost(r.Topics.Outbox) && outboxStart <= r.savedOutboxOffset(partition)
}

// markRelay writes a [relay.Recovery] to the relay's changelog: the effects before the outbox's present
// end may have been delivered.
func (r *restorer) markRelay(ctx context.Context, partition int32) error {
	outbox, err := r.reader.bounds(ctx, r.Topics.Outbox, partition)
	if err != nil {
		return err
	}
	// A restored processor may publish again an effect that the outbox has lost.
	mayRepeat := r.isLost(r.Topics.Changelog) && !r.hasEffectsSinceBackup(partition, outbox.Start)
	recovery := relay.Recovery{OutboxEnd: outbox.End, Time: r.began, MayRepeat: mayRepeat}
	for key, value := range recovery.Entries() {
		record := &kgo.Record{Topic: r.Topics.RelayChangelog, Partition: partition, Key: []byte(key), Value: value}
		if err := r.writer.Write(ctx, record); err != nil {
			return err
		}
	}
	return nil
}
