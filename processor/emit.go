package processor

import (
	"errors"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/ringonce/ringonce/internal/base/tracing"
	"github.com/ringonce/ringonce/internal/event"
)

var effectHeaders = []kgo.RecordHeader{{Key: "content-type", Value: []byte(event.EffectContentType)}}

// newHeapRecord is [stream.Tx.NewRecord] for a task whose records must outlive their batch.
func newHeapRecord(key string, valueBytes int) *kgo.Record {
	return &kgo.Record{Key: []byte(key), Value: make([]byte, 0, valueBytes)}
}

// emit publishes the effects that a call's state machine has returned for the current record. If the
// call holds that record's event, the record's trace context is kept for the event's effect.
func (t *task) emit(c *call, effects []event.Effect) error {
	in := &t.current
	if in.trace != "" && c.Holds(in.key) {
		t.heldTraces.keep(heldID{subject: c.receipts.ID(), key: in.key}, in.trace)
	}
	return t.publish(c, effects, in)
}

// emitDue publishes the effects that the passing of time has given.
func (t *task) emitDue(c *call, effects []event.Effect) error { return t.publish(c, effects, nil) }

// publish adds a call's effects to the outbox, in the partition that has the task's own number. Every
// effect goes through here, whether a record, a timer or an approval caused it. cause is nil for a timer.
func (t *task) publish(c *call, effects []event.Effect, cause *incoming) error {
	for i := range effects {
		effect := &effects[i]
		if effect.Event.Type == event.TimedOut {
			effect.Event.Key = t.keyer.Key(effect.Event) // the state machine can't derive a key
		}
		if err := c.noteEffect(effect); err != nil {
			return err
		}
		trace, err := t.takeTraceOf(c, effect, cause)
		if err != nil {
			return err
		}
		wasPublished, err := t.recovery.wasPublished(effect.ID)
		if err != nil {
			return err
		}
		if wasPublished {
			continue
		}
		t.eraseIfCovered(effect)
		record := t.newRecord(effect.Event.CallSID, effect.Size())
		record.Topic = t.cluster.Topics.Outbox
		record.Partition = t.partition
		record.Value = effect.AppendJSON(record.Value)
		record.Headers = effectHeaders
		t.reportEffectSpan(effect, trace).AddTo(record)
		t.tx.Produce(record)
		t.ledgerFeed.produced(effect, record)
		if !effect.Event.Scope.IsDrill() {
			t.report.effects = append(t.report.effects, effectEntry{effectType: effect.Type(), receivedAt: effect.Event.ReceivedAt})
		}
	}
	return nil
}

// sendClaims writes a claim to the events topic for each `once` rule that a newly applied event
// meets. The partition of the rule's business key judges the claim like any other event. The rules
// whose key can't be read share one dead letter.
func (t *task) sendClaims(in *incoming) error {
	var problems []error
	for _, claim := range in.Claims() {
		if claim.Err != nil {
			problems = append(problems, claim.Err)
		} else {
			t.sendHome(claim.Record(t.keyer), in.trace)
		}
	}
	if len(problems) > 0 {
		return t.fileUndecodable(in, errors.Join(problems...))
	}
	return nil
}

// forwardParts sends each event of a batch to its call's partition, which may be this one.
func (t *task) forwardParts(in *incoming) {
	for i := range in.parts {
		record := in.parts[i].Record(t.keyer)
		t.passOnSecondTry(in, record)
		t.sendHome(record, in.trace)
	}
	t.report.forwarded += len(in.parts)
}

// sendHome writes a record to its key's home, where it is routed like any writer's record.
func (t *task) sendHome(record *kgo.Record, trace tracing.Context) {
	t.sendToEvents(record, t.homeOf(record.Key), trace)
}

// sendToEvents writes a record to a partition of the events topic.
func (t *task) sendToEvents(record *kgo.Record, partition int32, trace tracing.Context) {
	record.Topic = t.cluster.Topics.Events
	record.Partition = partition
	trace.AddTo(record)
	t.tx.Produce(record)
}
