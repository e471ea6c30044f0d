package processor

import (
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/ringonce/ringonce/internal/callstate"
	"github.com/ringonce/ringonce/internal/event"
	"github.com/ringonce/ringonce/internal/kafka"
	"github.com/ringonce/ringonce/internal/partitioning"
	"github.com/ringonce/ringonce/internal/source"
)

// homeOf returns the partition of a call id, or of a record's key, under the last adopted count.
func (t *task) homeOf(key []byte) int32 { return kafka.HomeOf(key, t.history().Last()) }

// isOnPath reports whether this partition is on the path of a call id, or of a record's key. The answer
// is the same before and after any growth.
func (t *task) isOnPath(key []byte) bool {
	return len(key) > 0 && t.history().IsOnPath(t.partition, t.homeOf(key))
}

// isJudgedHere reports whether a decoded event's route ends at this partition.
func (in *incoming) isJudgedHere() bool { return in.step.Action == partitioning.Judge }

// route decides whether this partition judges an event, and otherwise where the event goes next.
func (t *task) route(in *incoming) error {
	home := t.homeOf([]byte(in.RouteKey()))
	in.wasOnPath = in.wasOnPath || t.history().IsOnPath(t.partition, home)
	t.knowledge = knowledge{task: t, in: in}
	in.step = t.history().Route(t.partition, home, &t.knowledge)
	return t.knowledge.err
}

// knowledge implements [partitioning.Knowledge] for one record. If a read fails, the answer is arbitrary,
// and err is set.
type knowledge struct {
	task *task
	in   *incoming
	err  error
}

func (k *knowledge) call() event.CallHash { return k.task.keyer.Call(k.in.RouteKey()) }

func (k *knowledge) IsCleared() bool {
	t := k.task
	call := k.call()
	if t.acceptPass(k.in.record, call) {
		return true
	}
	var isCleared bool
	if isCleared, k.err = t.callLists.Clears(call, t.clock.now); isCleared || k.err != nil {
		return isCleared
	}
	// No ancestor knows a call that this partition knows. A live record goes round all the same, to keep
	// its place among the call's events. A rewind or an approval has no such place to keep.
	return !k.in.isLive && k.KnowsCall()
}

// KnowsCall goes by receipts alone. An erasure, an ignored record or a line item may be about a call that
// another partition holds.
func (k *knowledge) KnowsCall() bool {
	calls, err := k.task.calls.inEveryScope(k.call(), k.task.clock.now)
	if err != nil {
		k.err = err
	}
	return len(calls) > 0
}

// acceptPass reports whether the nearest ancestor has passed a record for a call. If it has, the partition
// inherits what its ancestors have forgotten and erased.
func (t *task) acceptPass(record *kgo.Record, call event.CallHash) bool {
	pass, found := callstate.ReadPass(t.keyer, record, call)
	if !found {
		return false
	}
	ancestors := t.history().Ancestors(t.partition)
	if pass.From != ancestors[len(ancestors)-1] {
		return false
	}
	t.window.Inherit(pass.Horizon)
	t.inheritErasure(call, pass.ErasedUntil)
	return true
}

// forward sends an event to the partition that its route names. In an installation that has not grown, the
// event came here because its producer has another partitioner than ours, or did not key it by the call id.
func (t *task) forward(in *incoming) error {
	record := in.Record(t.keyer)
	if in.step.Action == partitioning.Pass {
		call := t.keyer.Call(in.RouteKey())
		pass := callstate.Pass{From: t.partition, Horizon: t.window.Horizon(), ErasedUntil: t.erasures.Of(call).Time}
		record.Headers = append(record.Headers, pass.Header(t.keyer, call))
	}
	if t.history().HasGrown() {
		source.KeepAwaited(record, in.record)
	}
	t.passOnSecondTry(in, record)
	t.sendToEvents(record, in.step.To, in.trace)
	t.markForwarded(in)
	t.report.forwarded++

	isSentBack := in.step.Action == partitioning.Forward && t.callLists != nil && t.isOnPath(record.Key)
	if !isSentBack {
		return nil
	}
	return t.callLists.NoteSentBack(t.keyer.Call(in.RouteKey()), t.clock.now)
}

// markForwarded marks a record that was on its path here. A rewind would otherwise take it for one that
// was judged here.
func (t *task) markForwarded(in *incoming) {
	mark := callstate.OffsetMark{Kind: callstate.MarkSettled, SetAt: t.clock.now}
	needsMark := t.isOnPath(in.record.Key)
	if t.history().HasGrown() {
		mark.Kind = callstate.MarkForwarded
		needsMark = needsMark || in.wasOnPath
	}
	if needsMark {
		t.marks.set(in.record.Offset, mark)
	}
}
