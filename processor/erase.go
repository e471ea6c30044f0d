package processor

import (
	"slices"
	"time"

	"github.com/ringonce/ringonce/internal/admin/api"
	"github.com/ringonce/ringonce/internal/admin/peer"
	"github.com/ringonce/ringonce/internal/deadletter"
	"github.com/ringonce/ringonce/internal/erasure"
	"github.com/ringonce/ringonce/internal/event"
	"github.com/ringonce/ringonce/internal/kafka"
)

// An erasure leaves the receipts alone, so every retry is still a duplicate. It drops no event, and
// closes no dead letter. It stores an [erasure.Mark], which says up to what time the call is erased. The
// task checks that mark whenever it saves a held event, emits an effect or files a dead letter. So the
// erasure also covers a backlog, a spooled event, an approval and a rewind.

// errErasedRecord refuses the approval of a dead letter whose record has been erased.
const errErasedRecord = deadletter.RefusalError("its record has been erased; settle it at the destination by hand, and discard it")

// erase answers [peer.Erase].
func (t *task) erase(request peer.EraseRequest) (reply peer.EraseReply, err error) {
	hash := t.keyer.Call(request.CallSID)
	// The requests are kept on the first partition of the call's path, which no growth changes.
	if kafka.HomeOf([]byte(request.CallSID), t.history().First()) == t.partition {
		if reply, err = t.recordErasureRequest(hash, &request); err != nil {
			return reply, err
		}
	}
	if reply.NeedsSecondOperator && !request.IsDryRun {
		return reply, nil
	}

	// Loading a call also has it saved at the end of the batch, which erases its held events.
	sameID, err := t.calls.inEveryScope(hash, t.clock.now)
	if err != nil {
		return reply, err
	}
	reply.IsKnown = len(sameID) > 0
	mark := erasure.Mark{Time: request.Entry.Time}
	for _, c := range sameID {
		for _, held := range c.Held() {
			reply.Items = append(reply.Items, describeErasedEvent(held))
			if held.ReceivedAt.After(mark.Time) { // The gateway's clock is ahead.
				mark.Time = held.ReceivedAt
			}
		}
	}
	if !request.IsDryRun {
		t.erasures.Extend(hash, mark)
	}
	letters, err := t.deadLetters.Erase(hash, request.IsDryRun, t.eraseLetter)
	reply.Items = append(reply.Items, letters...)
	return reply, err
}

// recordErasureRequest adds who asked to the call's history, and applies admin.second_approver. An
// erasure can leave a charge without a value that its destination needs, so it takes two operators too.
func (t *task) recordErasureRequest(hash event.CallHash, request *peer.EraseRequest) (peer.EraseReply, error) {
	history, err := t.erasures.History(hash)
	if err != nil {
		return peer.EraseReply{}, err
	}
	entry := request.Entry
	hasOther := slices.ContainsFunc(history, func(other api.ErasureEntry) bool { return !api.SamePerson(other.Who, entry.Who) })
	entry.AwaitedSecond = (request.SecondApprover || t.cfg.Admin.SecondApprover) && !hasOther
	if !request.IsDryRun {
		history = t.erasures.AddToHistory(hash, history, entry)
	}
	return peer.EraseReply{History: history, NeedsSecondOperator: entry.AwaitedSecond}, nil
}

// inheritErasure takes over an ancestor's mark for a call, which may be older than this partition.
func (t *task) inheritErasure(call event.CallHash, until time.Time) {
	if until.After(t.erasures.Of(call).Time) {
		t.erasures.Extend(call, erasure.Mark{Time: until})
	}
}

func describeErasedEvent(held *event.Event) api.ErasedItem {
	item := api.ErasedItem{Kind: api.HeldEventItem, ID: held.Key.String(), Type: held.Type, IsUnfinished: true}
	item.Consequence = "gives its effect without the personal fields; a destination that needs one of them gets a dead letter"
	return item
}

// eraseIfCovered removes an effect's personal data if its event has been erased. A timeout has none.
func (t *task) eraseIfCovered(effect *event.Effect) {
	e := effect.Event
	if e.Type != event.TimedOut && t.erasures.Of(event.CallHash(e.Key[:])).Covers(e.ReceivedAt) {
		e.Data.Erase()
		effect.IsErased = true
	}
}

// eraseLetter is the processor's [deadletter.EraseFunc]. If it can, it gives the dead letter a record
// that has the same event without personal data, so that a person can still approve the charge.
func (t *task) eraseLetter(dead *event.DeadLetter) (consequence string, err error) {
	original := dead.Record
	dead.Erase()
	if dead.Reason == event.Undecodable {
		return "stays open, and can't be approved; a rewind can still read its record while the events topic has it", nil
	}
	replacement, err := t.erasedRecord(dead.Cause, original)
	if err != nil {
		return "", err
	}
	if replacement == nil {
		return "stays open, and can't be approved; settle it at the destination by hand, and discard it", nil
	}
	dead.Record = replacement
	return "stays open, and can still be approved; its effect then lacks the personal fields", nil
}

// erasedRecord returns a record without personal data that an approval accepts in place of a dead
// letter's original record. It returns nil if the event's key or meaning depends on an erased value.
func (t *task) erasedRecord(cause event.Cause, original *event.Record) (*event.Record, error) {
	if original == nil || original.Truncated {
		return nil, nil
	}
	in := &incoming{record: kafka.RecordOf(original)}
	if err := t.decode(in); err != nil || in.Event == nil {
		return nil, err
	}
	record, err := t.sources.Get().ErasedRecord(t.keyer, &in.Arrival)
	if err != nil {
		return nil, err
	}
	record.Topic = original.Topic
	record.Partition = original.Partition
	record.Offset = original.Offset
	record.Timestamp = original.Time

	again := &incoming{record: record}
	if err := t.decode(again); err != nil {
		return nil, err
	}
	if !t.isEventOf(&deadletter.Letter{Letter: api.Letter{Cause: cause}}, again) {
		return nil, nil
	}
	return new(kafka.Describe(record)), nil
}
