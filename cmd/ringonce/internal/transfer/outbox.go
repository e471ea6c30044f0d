package transfer

import (
	"context"
	"slices"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/ringonce/ringonce/internal/event"
	"github.com/ringonce/ringonce/internal/relay/destination"
)

// readEffects visits the effects in a partition of the old outbox, from an offset on.
func (t *transfer) readEffects(ctx context.Context, partition int32, from int64, visit func(*event.Published) error) error {
	return t.from.readFrom(ctx, t.from.Topics.Outbox, partition, from, func(records []*kgo.Record) error {
		for _, record := range records {
			effect, err := event.ReadPublished(record.Value)
			if err != nil {
				continue // The relay sends no record that is not an effect.
			}
			if err := visit(effect); err != nil {
				return err
			}
		}
		return nil
	})
}

// startedDestinations returns those destinations of the old configuration that a process has run with.
func (t *transfer) startedDestinations() ([]*destination.Destination, error) {
	all, err := destination.All(t.from.cfg)
	return slices.DeleteFunc(all, func(d *destination.Destination) bool { return !t.from.HasStarted(d.Name) }), err
}

// countUnreadEffects counts the deliveries that the old relay has yet to make of the effects in the outbox.
func (t *transfer) countUnreadEffects(ctx context.Context, relays []*state) (unread int64, err error) {
	destinations, err := t.startedDestinations()
	if err != nil {
		return 0, err
	}
	for partition := range int32(len(relays)) {
		for _, d := range destinations {
			next := t.from.StartOf(d.Name, partition)
			if queue := relays[partition].queues[d.Name]; queue != nil {
				next = queue.Next
			}
			err := t.readEffects(ctx, partition, next, func(effect *event.Published) error {
				if d.Takes(effect) {
					unread++
				}
				return nil
			})
			if err != nil {
				return 0, err
			}
		}
	}
	return unread, nil
}
