package dedup

import (
	"cmp"
	"fmt"
	"slices"
)

// Receipt is what the window knows of one key.
type Receipt struct {
	Key Key
	// Attempts counts the key's copies.
	Attempts uint64
	// Refused says that the event was not applied; see [Subject.Refuse].
	Refused bool
	// Meaning is the one that stands.
	Meaning Meaning
	// Rivals are the meanings that came under the key and conflict with it.
	Rivals []Meaning
	// Note is what [Subject.SetNote] stored.
	Note []byte
}

// Note returns what [Subject.SetNote] stored for a key, or nil.
func (s *Subject) Note(key Key) ([]byte, error) {
	r, err := s.find(tagOf(key))
	if r == nil {
		return nil, err
	}
	return r.note, nil
}

// SetNote stores the caller's bytes with the receipt that was just recorded or read.
func (s *Subject) SetNote(key Key, note []byte) {
	if r := s.loaded(tagOf(key)); r != nil {
		r.note = note
		s.changed = true
	}
}

// Receipts lists the subject's receipts. The inline ones are up to date, and those that have overflowed
// are as of the last flush.
func (s *Subject) Receipts() ([]Receipt, error) {
	all := slices.Clone(s.inline)
	var decodeErr error
	scanErr := s.window.scanOverflow(s.id, s.head, func(_, value []byte) bool {
		var r receipt
		r, decodeErr = decodeOverflow(slices.Clone(value))
		all = append(all, r)
		return decodeErr == nil
	})
	if err := cmp.Or(decodeErr, scanErr); err != nil {
		return nil, fmt.Errorf("read receipts: %w", err)
	}
	receipts := make([]Receipt, len(all))
	for i, r := range all {
		key := Key(s.id) // a key has the same first half as its subject's id
		copy(key[len(key)-len(r.tag):], r.tag[:])
		receipts[i] = Receipt{
			Key:      key,
			Attempts: r.attempts,
			Refused:  r.refused,
			Meaning:  r.meaning,
			Rivals:   r.conflicts,
			Note:     r.note,
		}
	}
	return receipts, nil
}

// SubjectsWith lists the ids that start with a prefix, as of the last flush. Some may have expired.
func (w *Window) SubjectsWith(prefix []byte) ([]SubjectID, error) {
	var ids []SubjectID
	from := append([]byte(receiptsPrefix), prefix...)
	to := append(slices.Clone(from), slices.Repeat([]byte{0xff}, subjectKeyLen)...)
	err := w.store.Scan(from, to, func(key, _ []byte) bool {
		if len(key) == subjectKeyLen {
			ids = append(ids, SubjectID(key[len(receiptsPrefix):]))
		}
		return true
	})
	return ids, err
}

// EachEntry visits a subject's id once for each of its entries in the store, as of the last flush. So the
// caller can bound its work, although a subject can have thousands of entries. It goes in the order of the
// ids, starts at from, and stops when visit returns false. Some of the subjects may have expired.
func (w *Window) EachEntry(from SubjectID, visit func(id SubjectID) bool) error {
	return w.store.Scan(subjectKey(from), endOfSubjects(), func(key, _ []byte) bool {
		return visit(SubjectID(key[len(receiptsPrefix):]))
	})
}

// EachState visits what [Subject.SetState] stored for each subject, as of the last flush. It goes in
// the order of the ids, starts at from, and stops when visit returns false. Some of the subjects may
// have expired. The state is valid only during the visit.
func (w *Window) EachState(from SubjectID, visit func(id SubjectID, state []byte) bool) error {
	var readErr error
	scanErr := w.store.Scan(subjectKey(from), endOfSubjects(), func(key, value []byte) bool {
		if len(key) != subjectKeyLen {
			return true // an overflow receipt or an extra
		}
		_, r := readHead(value)
		state := r.Bytes()
		readErr = r.Err()
		return readErr == nil && visit(SubjectID(key[len(receiptsPrefix):]), state)
	})
	return cmp.Or(readErr, scanErr)
}
