// Package erasure stores which calls have been erased, in one partition's state. The processor and the
// relay both use it. Each removes a call's personal data from its own state, and asks the [Marks]
// before it stores any more, so that reading a topic again does not bring the data back.
//
// These always hold:
//
//   - An erasure covers what had been received when it was made. Later events are handled as usual.
//   - A mark commits in one transaction with the partition's part of the erasure, and never moves back.
//   - Marks are few and hold no personal data of the call. They are kept for ever, and all are in
//     memory, so an ordinary event costs no read.
package erasure

import (
	"cmp"
	"iter"
	"maps"
	"slices"
	"time"

	"github.com/ringonce/ringonce/dedup"
	"github.com/ringonce/ringonce/internal/admin/api"
	"github.com/ringonce/ringonce/internal/base/wire"
	"github.com/ringonce/ringonce/internal/event"
)

// The package owns the keys of a partition's state that start with Z.
const (
	markPrefix    = "Zm" // + call hash: the call's [Mark]
	historyPrefix = "Zw" // + call hash: who asked, in the call's own partition of the processor
	afterMarks    = "Zn" // the first key after the marks

	formatVersion = 1
	// maxHistory bounds a call's history. The first entry and the latest ones are kept.
	maxHistory = 20
)

// Mark says up to where a call has been erased. The zero value covers nothing.
type Mark struct {
	// Time covers the events and the operations that had been received by then.
	Time time.Time
	// OutboxEnd covers the effects before this offset of the outbox. Only the relay sets it.
	OutboxEnd int64
}

// Covers reports whether something that was received at a time is erased.
func (m Mark) Covers(received time.Time) bool { return !m.Time.IsZero() && !received.After(m.Time) }

// Marks has the marks of one partition. It is not safe for concurrent use.
type Marks struct {
	store  dedup.Store
	byCall map[event.CallHash]Mark
}

// Open reads a partition's marks.
func Open(store dedup.Store) (*Marks, error) {
	m := &Marks{store: store, byCall: map[event.CallHash]Mark{}}
	var decodeErr error
	scanErr := store.Scan([]byte(markPrefix), []byte(afterMarks), func(key, value []byte) bool {
		r := wire.NewReader("an erasure's mark", formatVersion, value)
		m.byCall[event.CallHash(key[len(markPrefix):])] = Mark{Time: r.Time(), OutboxEnd: r.Int()}
		decodeErr = r.Finish()
		return decodeErr == nil
	})
	return m, cmp.Or(decodeErr, scanErr)
}

// Covers reports whether a call's event or operation, which was received at a time, has been erased. It
// computes the call's hash only if any call has been erased.
func (m *Marks) Covers(keyer *event.Keyer, callSID string, received time.Time) bool {
	return len(m.byCall) > 0 && m.Of(keyer.Call(callSID)).Covers(received)
}

// Of returns a call's mark, which is zero if the call has not been erased.
func (m *Marks) Of(call event.CallHash) Mark { return m.byCall[call] }

// All returns every mark, in no order.
func (m *Marks) All() iter.Seq2[event.CallHash, Mark] { return maps.All(m.byCall) }

// Extend moves a call's mark forward, so that it also covers what the given mark does.
func (m *Marks) Extend(call event.CallHash, to Mark) {
	mark := m.byCall[call]
	if to.Time.After(mark.Time) {
		mark.Time = to.Time.Truncate(time.Microsecond) // That is the precision with which it is stored.
	}
	mark.OutboxEnd = max(mark.OutboxEnd, to.OutboxEnd)
	m.byCall[call] = mark

	w := wire.NewWriter(formatVersion)
	w.Time(mark.Time)
	w.Int(mark.OutboxEnd)
	m.store.Set(keyOf(markPrefix, call), w)
}

func keyOf(prefix string, call event.CallHash) []byte { return append([]byte(prefix), call[:]...) }

// History lists who has asked for a call's erasure, oldest first.
func (m *Marks) History(call event.CallHash) ([]api.ErasureEntry, error) {
	value, err := m.store.Get(keyOf(historyPrefix, call))
	if err != nil || value == nil {
		return nil, err
	}
	var history []api.ErasureEntry
	r := wire.NewReader("an erasure's history", formatVersion, value)
	for range r.Count() {
		history = append(history, api.ErasureEntry{Time: r.Time(), Who: r.Text(), Why: r.Text(), AwaitedSecond: r.Bool()})
	}
	return history, r.Finish()
}

// AddToHistory stores an entry after those of a call's history, and returns the new history. It adds
// nothing if the history has that request already, because a question to an owner may be repeated.
func (m *Marks) AddToHistory(call event.CallHash, history []api.ErasureEntry, entry api.ErasureEntry) []api.ErasureEntry {
	isRepeat := func(other api.ErasureEntry) bool { return other.Time.Equal(entry.Time) && other.Who == entry.Who }
	if slices.ContainsFunc(history, isRepeat) {
		return history
	}
	history = append(history, entry)
	if len(history) > maxHistory {
		history = slices.Delete(history, 1, 2)
	}
	w := wire.NewWriter(formatVersion)
	w.Uint(uint64(len(history)))
	for _, e := range history {
		w.Time(e.Time)
		w.Text(e.Who)
		w.Text(e.Why)
		w.Bool(e.AwaitedSecond)
	}
	m.store.Set(keyOf(historyPrefix, call), w)
	return history
}
