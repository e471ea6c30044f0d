// Package dedup is one partition's dedup window: which idempotency keys it has seen, how often, and
// what they meant.
//
// The window keeps a receipt for each key. [Subject.Record] compares a copy of an event with its
// key's receipt, and says whether the copy is new, a duplicate or a conflict. A receipt holds no body
// and no personal data.
//
// A subject is what events are about, usually a call. Its receipts are stored together and expire
// together, a window's length after its last event. Expiry is decided on read, so [Window.Sweep]
// frees disk and changes no answer.
//
// Changes wait in memory until [Window.Flush], and making them durable is up to the [Store]. If the
// store drops its writes, as after a failed commit, drop the Window too and open it again. A Window
// is not safe for concurrent use, and the times passed to it must never go back.
package dedup

import (
	"bytes"
	"fmt"
	"time"

	"github.com/ringonce/ringonce/internal/base/slab"
	"github.com/ringonce/ringonce/internal/base/wire"
	"github.com/ringonce/ringonce/internal/event"
)

// The window's vocabulary.
type (
	// Key is an idempotency key. Within one subject, only its second half counts.
	Key = event.Key
	// SubjectID names a subject. Ids must be evenly spread, as hashes are, because the sweep paces
	// itself by them.
	SubjectID = event.SubjectID
	// Meaning is the fields of an event that decide whether two copies with one key say the same.
	Meaning = event.Meaning
)

// Store is an ordered key-value store that reads its own writes. In ringonce it
// is a partition's share of Pebble. The window uses the keys that start with
// 'r' or 'w'.
type Store interface {
	// Get returns nil for a missing key. The caller may keep the result, and does not change it.
	Get(key []byte) ([]byte, error)
	// Set and Delete may keep their arguments.
	Set(key, value []byte)
	Delete(key []byte)
	// Scan visits the keys in [from, to) until visit returns false. What it
	// passes is valid only during the visit, and visit may write.
	Scan(from, to []byte, visit func(key, value []byte) bool) error
}

// Window is one partition's receipts.
type Window struct {
	store  Store
	length time.Duration

	// batch has the subjects that were read since the last flush, and subjects has them by their ids.
	batch    slab.Slab[Subject]
	subjects map[SubjectID]*Subject
	summary  summary
	// stored is the summary as the store has it.
	stored summary
	arena  wire.Arena
}

// summary is what the window keeps about itself.
type summary struct {
	// firstUsed is when the first subject was read. Nothing can expire until a window's length later.
	firstUsed time.Time
	receipts  int64
	// forgotten is the latest event of any subject that has expired. It is less than a window's
	// length ago only if the window has been made longer.
	forgotten time.Time
	// The sweep's current pass began at passStarted, and has covered the subjects before sweptTo.
	passStarted time.Time
	sweptTo     SubjectID
}

// Open returns the window that store holds, which may be empty. Receipts last for length.
func Open(store Store, length time.Duration) (*Window, error) {
	w := &Window{store: store, length: length, subjects: map[SubjectID]*Subject{}}
	value, err := store.Get([]byte(summaryKey))
	if err != nil || value == nil {
		return w, err
	}
	w.summary, err = decodeSummary(value)
	w.stored = w.summary
	return w, err
}

// Receipts counts the receipts on disk, with those expired but not yet swept.
func (w *Window) Receipts() int64 { return w.summary.receipts }

// MayHaveForgotten reports whether an event that happened at the given time
// could have had a receipt that has expired since.
func (w *Window) MayHaveForgotten(happened, now time.Time) bool {
	edge := now.Add(-w.length)
	hasRunForAWindow := !w.summary.firstUsed.IsZero() && !w.summary.firstUsed.After(edge)
	return (hasRunForAWindow && !happened.After(edge)) || !happened.After(w.summary.forgotten)
}

// Subject returns a subject's receipts, none if they have expired. The result
// is valid until the next flush.
func (w *Window) Subject(id SubjectID, now time.Time) (*Subject, error) {
	if w.summary.firstUsed.IsZero() {
		w.summary.firstUsed = now
	}
	if w.summary.passStarted.IsZero() {
		w.summary.passStarted = now
	}
	s := w.subjects[id]
	if s == nil {
		var err error
		if s, err = w.load(id); err != nil {
			return nil, fmt.Errorf("read receipts: %w", err)
		}
		w.subjects[id] = s
	}
	_, err := s.Expire(now)
	return s, err
}

// load reads a subject from the store. It returns an empty one for an id that the store lacks.
func (w *Window) load(id SubjectID) (*Subject, error) {
	s := w.batch.New(&unusedSubjects)
	s.inline = s.usualRoom[:0]
	s.window = w
	s.id = id
	value, err := w.store.Get(w.arena.Keep(appendSubjectKey(w.arena.Scratch(), id)))
	if err != nil || value == nil {
		return s, err
	}
	return s, s.decode(value)
}

// Expire empties the subject if its window has passed, and reports whether it did.
func (s *Subject) Expire(now time.Time) (bool, error) {
	if s.count == 0 || !s.window.expired(s.head, now) {
		return false, nil
	}
	err := s.window.remove(s.id, s.head)
	*s = Subject{window: s.window, id: s.id}
	return true, err
}

func (w *Window) expired(h head, now time.Time) bool {
	return !h.pinned && !now.Before(h.lastEvent.Add(max(w.length, h.keep)))
}

// remove deletes all of an expired subject's keys.
func (w *Window) remove(id SubjectID, h head) error {
	w.store.Delete(subjectKey(id))
	w.summary.receipts -= h.count
	if h.lastEvent.After(w.summary.forgotten) {
		w.summary.forgotten = h.lastEvent
	}
	// Few subjects have an extra, and deleting a key that does not exist would still be a write.
	extra, err := w.store.Get(extraKey(id))
	if err != nil {
		return err
	}
	if extra != nil {
		w.store.Delete(extraKey(id))
	}
	return w.scanOverflow(id, h, func(key, _ []byte) bool {
		w.store.Delete(bytes.Clone(key))
		return true
	})
}

// scanOverflow visits a subject's stored overflow receipts.
func (w *Window) scanOverflow(id SubjectID, h head, visit func(key, value []byte) bool) error {
	if h.count <= inlineReceipts {
		return nil
	}
	from := overflowKey(id, tag{})
	to := append(overflowKey(id, lastTag()), 0)
	return w.store.Scan(from, to, visit)
}

// Flush writes every change to the store, each subject once.
func (w *Window) Flush() {
	for s := range w.batch.All() {
		if s.changed {
			s.write()
		}
	}
	w.batch.Release(&unusedSubjects)
	clear(w.subjects)
	// Progress of the sweep alone is not worth a write: losing it only repeats some reading.
	if w.summary.receipts == w.stored.receipts && w.summary.forgotten.Equal(w.stored.forgotten) {
		return
	}
	w.writeSummary()
}

func (w *Window) writeSummary() {
	w.store.Set([]byte(summaryKey), w.summary.encode())
	w.stored = w.summary
}
