package audit

import (
	"bytes"
	"context"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/ringonce/ringonce/cmd/ringonce/internal/scratch"
	"github.com/ringonce/ringonce/internal/admin/api"
	"github.com/ringonce/ringonce/internal/callstate"
	"github.com/ringonce/ringonce/internal/deadletter"
	"github.com/ringonce/ringonce/internal/event"
	"github.com/ringonce/ringonce/internal/kafka"
	"github.com/ringonce/ringonce/internal/relay"
	"github.com/ringonce/ringonce/internal/source"
	"github.com/ringonce/ringonce/internal/stream"
	"github.com/ringonce/ringonce/internal/stream/store"
)

// readAll reads the four topics into the scratch database, in the order that the package comment explains.
func (a *auditor) readAll(ctx context.Context, reader *scratch.Reader) error {
	names := a.cluster.Topics
	topics := []scratch.Topic{
		{Name: names.RelayChangelog, Take: a.takeRelayState},
		{Name: names.Changelog, Take: a.takeProcessorState},
		{Name: names.Outbox, Take: a.takeEffect, Deleted: a.noteDeletedEffects},
		{Name: names.Events, Take: a.takeEvent, Deleted: a.noteDeletedEvents},
	}
	return reader.Read(ctx, topics, func(done, total int64) error {
		a.Progress(done, total)
		if err := a.facts.Apply(store.Checkpoint{}); err != nil {
			return err
		}
		return a.notes.Apply(store.Checkpoint{})
	})
}

func (a *auditor) noteDeletedEffects(number int32, start int64, oldest time.Time) {
	a.partitions[number].outboxSince = oldest
	a.partitions[number].outboxStart = start
}

func (a *auditor) noteDeletedEvents(number int32, _ int64, oldest time.Time) {
	a.partitions[number].eventsSince = oldest
}

// takeRelayState takes a record of the relay's changelog: a queue, a delivery or a dead letter.
func (a *auditor) takeRelayState(record *kgo.Record) error {
	p := &a.partitions[record.Partition]
	if p.queues == nil {
		p.queues = map[string]*relay.Queue{}
	}
	stored, err := relay.ReadState(record.Key, record.Value, p.queues)
	if err != nil {
		return err
	}
	if stored == nil {
		return a.takeDeadLetter(record)
	}
	key := deliveryKey(event.CallHash(stored.Subject[:]), record.Partition, stored.Offset, stored.Destination)
	if stored.Delivery == nil {
		a.facts.Write(key, nil) // deletes the fact
	} else {
		a.facts.Write(key, stored.Delivery.Encode())
	}
	return nil
}

// takeProcessorState takes a record of the processor's changelog: the input position, an offset's
// mark, an open call or a dead letter.
func (a *auditor) takeProcessorState(record *kgo.Record) error {
	if next, found, err := stream.HandledBy(record.Key, record.Value); found {
		a.partitions[record.Partition].handled = next
		return err
	}
	if bytes.HasPrefix(record.Key, []byte(callstate.OffsetMarkPrefix)) {
		return a.takeOffsetMark(record)
	}
	subject, held, isOpenCall, err := callstate.HeldIn(record.Key, record.Value)
	switch {
	case err != nil:
		return err
	case !isOpenCall:
		return a.takeDeadLetter(record)
	case len(held) == 0:
		a.facts.Write(heldKey(subject), nil) // deletes the fact
	default:
		a.facts.Write(heldKey(subject), encodeHeld(held))
	}
	return nil
}

// withoutEffectPrefix starts a second key for the status of a conflict whose key has had no effect.
const withoutEffectPrefix = "-"

// takeDeadLetter stores a dead letter's status, if a changelog's record is of one. It also keeps the
// count of unclosed dead letters.
func (a *auditor) takeDeadLetter(record *kgo.Record) error {
	id, dead, err := deadletter.ReadState(record.Key, record.Value)
	if id == "" || err != nil {
		return err
	}
	before, err := a.deadLetterStatus(id)
	if err != nil {
		return err
	}
	if before != "" && !before.IsClosed() {
		a.summary.Letters--
	}
	if dead == nil {
		a.notes.Delete([]byte(id))
		return nil
	}
	if dead.Reason == event.ScopeConflict && dead.Type == event.Ended && dead.Status == api.Resolved {
		a.notes.Set(approvedEndKey(dead.Scope, dead.Subject), []byte(dead.ID))
	}
	if dead.Conflict != nil && dead.Conflict.EffectID == "" {
		a.notes.Set([]byte(withoutEffectPrefix+id), []byte(dead.Status))
	}
	a.notes.Set([]byte(id), []byte(dead.Status))
	if !dead.Status.IsClosed() {
		a.summary.Letters++
	}
	return nil
}

// deadLetterStatus returns "" if there is no such dead letter.
func (a *auditor) deadLetterStatus(id string) (api.LetterStatus, error) {
	status, err := a.notes.Get([]byte(id))
	return api.LetterStatus(status), err
}

// takeEffect takes a record of the outbox. A record that is no effect is a finding at once.
func (a *auditor) takeEffect(record *kgo.Record) error {
	published, err := event.ReadPublished(record.Value)
	if err == nil && published.Scope.IsDrill() {
		return nil
	}
	a.summary.Effects++
	at := positionOf(record)
	if err != nil {
		return a.report(Finding{
			Kind: Unexpected, What: "effect", Detail: err.Error(),
			Topic: record.Topic, Partition: at.partition, Offset: at.offset, Time: at.time,
		})
	}
	hash := a.keyer.Call(published.Subject)
	fx := newEffect(published, at)
	fx.shown = a.keyer.MeaningOf(published, hash)
	for i, d := range a.destinations {
		if d.Takes(published) {
			fx.destinationIndexes = append(fx.destinationIndexes, i)
		}
	}
	a.facts.Write(effectKey(hash, at), fx.encode())
	return history{a}.addEffect(published)
}

// takeEvent takes a record of the events topic, and stores a fact for each event in it. For an
// approval, it stores the event of the approved dead letter, at the approval's position.
func (a *auditor) takeEvent(record *kgo.Record) error {
	if callstate.IsGrowRecord(a.keyer, record) {
		return nil
	}
	at := positionOf(record)
	isHandled := at.offset < a.partitions[at.partition].handled
	isMarked, err := a.isMarkedForwarded(at)
	if err != nil {
		return err
	}
	approved, err := callstate.ReadApproval(a.keyer, record)
	if err != nil {
		return err
	}
	isApproval := approved != nil
	if isApproval {
		record = kafka.RecordOf(approved.Record)
	}
	whole, parts := a.sources.Read(a.keyer, record)
	if whole.Source.Name == source.Drill {
		return nil
	}
	if !isApproval && !isMarked { // A marked record counts where it went.
		a.summary.Events++
		if !isHandled {
			a.summary.Unhandled++
		}
	}
	if len(parts) == 0 && whole.Event == nil {
		if whole.Ignored() || !isHandled || isApproval || isMarked {
			return nil
		}
		return a.checkDeadLetter(&whole, at)
	}
	// Every part of a batch is forwarded.
	isForwarded := isMarked || len(parts) > 0 || !a.isOnPath(&whole, at)
	if len(parts) == 0 {
		parts = []source.Arrival{whole}
	}
	return a.addCopies(parts, at, handling{isHandled: isHandled, isForwarded: isForwarded, isApproval: isApproval})
}

// addCopies stores a fact for each event of one record.
func (a *auditor) addCopies(arrivals []source.Arrival, at position, how handling) error {
	for i := range arrivals {
		arrival := &arrivals[i]
		if arrival.Event == nil {
			continue
		}
		// A forwarded copy is recognised too, so that it gets the key of the copy that was judged.
		if err := arrival.Recognise(a.keyer, history{a}); err != nil {
			return err
		}
		c := a.newCopy(arrival.Event, at)
		c.handling = how
		c.isForwarded = c.isForwarded || !a.isOnPath(arrival, at)
		c.mayHaveFormerMeaning = arrival.MayHaveFormerMeaning()
		c.lacksCredential = arrival.MeaningLacksCredential()
		a.facts.Write(copyKey(c.key, at, i), c.encode())
		if !c.isJudged() {
			continue
		}
		if err := (history{a}).addEvent(arrival.Event); err != nil {
			return err
		}
	}
	return nil
}

// checkDeadLetter checks that a handled record which can't be decoded has its dead letter.
func (a *auditor) checkDeadLetter(arrival *source.Arrival, at position) error {
	status, err := a.deadLetterStatus(a.keyer.PositionLetterID(event.Undecodable, at.partition, at.offset))
	if err != nil || status != "" || a.isBeforeWindow(at) {
		return err
	}
	return a.report(Finding{
		Kind: Missing, What: "dead_letter", CallSID: arrival.CallSID,
		Detail: "the record can't be read, and no dead letter says so: " + arrival.Err.Error(),
		Topic:  a.cluster.Topics.Events, Partition: at.partition, Offset: at.offset, Time: at.time,
	})
}

// isBeforeWindow reports whether a record is older than the dedup window, and so may have outlived
// its dead letter.
func (a *auditor) isBeforeWindow(at position) bool { return a.began.Sub(at.time) >= a.cfg.Dedup.Window }
