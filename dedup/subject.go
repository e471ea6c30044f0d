package dedup

import (
	"bytes"
	"fmt"
	"time"

	"github.com/ringonce/ringonce/internal/base/slab"
)

const (
	// A subject's first inlineReceipts receipts are stored in the subject's own value. Later ones
	// overflow to a key each, or a call with thousands of events would cost quadratic time.
	inlineReceipts = 32
	// maxConflicts bounds a receipt's size. Any further meaning is a new conflict each time it comes.
	maxConflicts = 64
)

// Subject is the receipts of one call, and a little of the caller's state that expires with them.
// A subject without receipts is not stored, so its setters do nothing.
type Subject struct {
	window *Window
	id     SubjectID
	head
	state  []byte
	inline []receipt
	// overflow has those of the overflow receipts that were read or added since the last flush.
	overflow map[tag]*receipt
	// extra is nil unless it has been set since the last flush.
	extra []byte
	// changed says that the next flush must write the subject.
	changed bool
	// usualRoom is the memory of inline, unless the subject has more receipts than a usual call.
	usualRoom [4]receipt
}

var unusedSubjects slab.Pool[Subject]

// head is the start of a subject's stored value. It is all that the sweep needs to read.
type head struct {
	lastEvent time.Time
	pinned    bool
	count     int64         // of the receipts, inline and overflow
	keep      time.Duration // counts only if it is longer than the window
	// sourceHash is zero if keep is set, because the two share one stored field.
	sourceHash uint32
}

// tag is the second half of a key, which tells a subject's receipts apart.
type tag [8]byte

func tagOf(key Key) tag { return tag(key[len(key)-len(tag{}):]) }

// receipt is a [Receipt] as it is stored.
type receipt struct {
	tag       tag
	attempts  uint64
	refused   bool
	meaning   Meaning
	conflicts []Meaning
	note      []byte
}

// ID returns the subject's id.
func (s *Subject) ID() SubjectID { return s.id }

// State returns what [Subject.SetState] stored, or nil.
func (s *Subject) State() []byte { return s.state }

// Extra returns what [Subject.SetExtra] stored, or nil.
func (s *Subject) Extra() ([]byte, error) {
	if s.extra != nil || s.count == 0 {
		return s.extra, nil
	}
	return s.window.store.Get(extraKey(s.id))
}

// SetExtra is [Subject.SetState] for bytes that few subjects have. They are stored
// under a key of their own, and are read only when they are asked for.
func (s *Subject) SetExtra(extra []byte) {
	if s.count > 0 {
		s.extra = extra
		s.changed = true
	}
}

// Count returns the number of receipts.
func (s *Subject) Count() int64 { return s.count }

// KeepFor makes the receipts last at least this long after the subject's last event.
func (s *Subject) KeepFor(keep time.Duration) {
	if s.count > 0 && keep > s.keep {
		s.keep = keep
		s.sourceHash = 0
		s.changed = true
	}
}

// SourceHash returns what [Subject.SetSourceHash] stored, or zero.
func (s *Subject) SourceHash() uint32 { return s.sourceHash }

// SetSourceHash stores a number that stands for the source of the subject's first event. A subject
// that has a time from [Subject.KeepFor] has no room for it.
func (s *Subject) SetSourceHash(hash uint32) {
	if s.count > 0 && s.keep == 0 {
		s.sourceHash = hash
		s.changed = true
	}
}

// Pinned reports whether the subject is kept from expiring.
func (s *Subject) Pinned() bool { return s.pinned }

// SetState stores the caller's bytes with the receipts, if there are any.
func (s *Subject) SetState(state []byte) {
	if s.count > 0 && !bytes.Equal(state, s.state) {
		s.state = state
		s.changed = true
	}
}

// Pin keeps an unfinished subject from expiring, or lets it expire again.
func (s *Subject) Pin(pinned bool) {
	if s.count > 0 && pinned != s.pinned {
		s.pinned = pinned
		s.changed = true
	}
}

// loaded returns a receipt if it is in memory, and otherwise nil.
func (s *Subject) loaded(t tag) *receipt {
	for i := range s.inline {
		if s.inline[i].tag == t {
			return &s.inline[i]
		}
	}
	return s.overflow[t]
}

// find returns a receipt, or nil if there is none. It reads the store only for an overflow receipt.
func (s *Subject) find(t tag) (*receipt, error) {
	if r := s.loaded(t); r != nil || s.count <= inlineReceipts {
		return r, nil
	}
	value, err := s.window.store.Get(overflowKey(s.id, t))
	if err != nil || value == nil {
		return nil, err
	}
	r, err := decodeOverflow(value)
	if err != nil {
		return nil, fmt.Errorf("read receipts: %w", err)
	}
	return s.keepOverflow(r), nil
}

func (s *Subject) add(r receipt) *receipt {
	s.count++
	s.window.summary.receipts++
	if s.count > inlineReceipts {
		return s.keepOverflow(r)
	}
	s.inline = append(s.inline, r)
	return &s.inline[len(s.inline)-1]
}

// keepOverflow keeps an overflow receipt in memory until the next flush.
func (s *Subject) keepOverflow(r receipt) *receipt {
	if s.overflow == nil {
		s.overflow = map[tag]*receipt{}
	}
	s.overflow[r.tag] = &r
	return &r
}
