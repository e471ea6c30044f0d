package backup

import (
	"context"

	"github.com/tidwall/gjson"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/ringonce/ringonce/internal/callstate"
	"github.com/ringonce/ringonce/internal/event"
	"github.com/ringonce/ringonce/internal/kafka"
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
//
// After a growth, the restored processors may start a call on another partition of its path than at first.
// So each mark goes to every partition on which its call could start.
func (r *restorer) markProcessor(ctx context.Context, partition int32) error {
	history := r.Counts().All
	set := func(partitions []int32, key, value []byte) error {
		for _, to := range partitions {
			record := &kgo.Record{Topic: r.Topics.Changelog, Partition: to, Key: key, Value: value}
			if err := r.writer.Write(ctx, record); err != nil {
				return err
			}
		}
		return nil
	}
	markPublished := func(partitions []int32, id event.PackedEffectID) error {
		key, value := callstate.PublishedEntry(id)
		return set(partitions, key, value)
	}
	events, err := r.reader.bounds(ctx, r.Topics.Events, partition)
	if err != nil {
		return err
	}
	recovery := callstate.Recovery{EventsEnd: events.End, Expires: r.began.Add(r.cfg.Dedup.Window)}
	key, value := recovery.Entry()
	if err := set([]int32{partition}, key, value); err != nil {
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
		return markPublished(kafka.PathOf(record.Key, history), id)
	})
	if err != nil || r.hasEffectsSinceBackup(partition, outbox.Start) {
		return err
	}
	relatives := relativesOf(history, partition) // A delivery does not have its call's id.
	return r.reader.readFrom(ctx, r.Topics.RelayChangelog, partition, 0, func(record *kgo.Record) error {
		stored, err := relay.ReadState(record.Key, record.Value, map[string]*relay.Queue{})
		if err != nil || stored == nil || stored.Delivery == nil || stored.Offset < r.savedOutboxOffset(partition) {
			return err
		}
		return markPublished(relatives, stored.Delivery.Effect)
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
	mayRepeat, err := r.mayRepublishIn(ctx, partition)
	if err != nil {
		return err
	}
	recovery := relay.Recovery{OutboxEnd: outbox.End, Time: r.began, MayRepeat: mayRepeat}
	for key, value := range recovery.Entries() {
		record := &kgo.Record{Topic: r.Topics.RelayChangelog, Partition: partition, Key: []byte(key), Value: value}
		if err := r.writer.Write(ctx, record); err != nil {
			return err
		}
	}
	return nil
}

// mayRepublishIn reports whether a restored processor may publish again, in a partition, an effect that the
// outbox has lost. After a growth, that effect may have been in another partition of its call's path.
func (r *restorer) mayRepublishIn(ctx context.Context, partition int32) (bool, error) {
	if !r.isLost(r.Topics.Changelog) {
		return false, nil
	}
	for _, relative := range relativesOf(r.Counts().All, partition) {
		outbox, err := r.reader.bounds(ctx, r.Topics.Outbox, relative)
		if err != nil || !r.hasEffectsSinceBackup(relative, outbox.Start) {
			return true, err
		}
	}
	return false, nil
}
