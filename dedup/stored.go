package dedup

import (
	"bytes"
	"time"

	"github.com/ringonce/ringonce/internal/base/wire"
	"github.com/ringonce/ringonce/internal/event"
)

// The window's keys in the store:
//
//	r SUBJECT-ID      the subject: its head, the caller's state and the inline receipts
//	r SUBJECT-ID 0    the subject's extra, if it has one
//	r SUBJECT-ID TAG  one overflow receipt
//	w                 the window's summary
const (
	receiptsPrefix = "r"
	summaryKey     = "w"

	summaryVersion  = 1
	receiptsVersion = 1
	subjectKeyLen   = len(receiptsPrefix) + len(SubjectID{})
	extraKeyLen     = subjectKeyLen + 1
)

func subjectKey(id SubjectID) []byte { return appendSubjectKey(make([]byte, 0, subjectKeyLen), id) }

func appendSubjectKey(key []byte, id SubjectID) []byte {
	key = append(key, receiptsPrefix...)
	return append(key, id[:]...)
}

// endOfSubjects sorts after the keys of all subjects.
func endOfSubjects() []byte { return []byte{receiptsPrefix[0] + 1} }

// extraKey sorts between its subject's key and the overflow keys.
func extraKey(id SubjectID) []byte {
	key := appendSubjectKey(make([]byte, 0, extraKeyLen), id)
	return append(key, 0)
}

// overflowKey sorts after its subject's key, and before the next subject's.
func overflowKey(id SubjectID, t tag) []byte { return append(subjectKey(id), t[:]...) }

func lastTag() tag { return tag(bytes.Repeat([]byte{0xff}, len(tag{}))) }

// write stores the subject, with its extra and the overflow receipts that are in memory.
func (s *Subject) write() {
	arena := &s.window.arena
	key := arena.Keep(appendSubjectKey(arena.Scratch(), s.id))
	w := arena.Scratch()
	w.Byte(receiptsVersion)
	w.Time(s.lastEvent)
	w.Bool(s.pinned)
	w.Int(s.count)
	w.Int(s.keepOrSourceHash())
	w.Bytes(s.state)
	w.Uint(uint64(len(s.inline)))
	for i := range s.inline {
		s.inline[i].write(&w)
	}
	s.window.store.Set(key, arena.Keep(w))
	if s.extra != nil {
		s.window.store.Set(extraKey(s.id), s.extra)
	}

	for t, r := range s.overflow {
		w := wire.NewWriter(receiptsVersion)
		r.write(&w)
		s.window.store.Set(overflowKey(s.id, t), w)
	}
}

// keepOrSourceHash returns the stored field that keep and sourceHash share. The first release refuses a
// value with a further field, but ignores a negative keep. So the hash is stored there, negated.
func (h *head) keepOrSourceHash() int64 {
	if h.keep > 0 {
		return int64(h.keep)
	}
	return -int64(h.sourceHash)
}

// readHead decodes the start of a subject's value, and returns a reader of the rest.
func readHead(value []byte) (head, wire.Reader) {
	r := wire.NewReader("a call's receipts", receiptsVersion, value)
	h := head{lastEvent: r.Time(), pinned: r.Bool(), count: r.Int()}
	if keepOrSourceHash := r.Int(); keepOrSourceHash > 0 {
		h.keep = time.Duration(keepOrSourceHash)
	} else {
		h.sourceHash = uint32(-keepOrSourceHash)
	}
	return h, *r
}

func (s *Subject) decode(value []byte) error {
	var r wire.Reader
	s.head, r = readHead(value)
	s.state = r.Bytes()
	for range r.Count() {
		s.inline = append(s.inline, readReceipt(&r))
	}
	return r.Finish()
}

func decodeOverflow(value []byte) (receipt, error) {
	r := wire.NewReader("a receipt", receiptsVersion, value)
	overflow := readReceipt(r)
	return overflow, r.Finish()
}

func (r *receipt) write(w *wire.Writer) {
	w.Fixed(r.tag[:])
	w.Uint(r.attempts)
	w.Bool(r.refused)
	r.meaning.Write(w)
	w.Uint(uint64(len(r.conflicts)))
	for _, conflict := range r.conflicts {
		conflict.Write(w)
	}
	w.Bytes(r.note)
}

func readReceipt(r *wire.Reader) receipt {
	var read receipt
	r.Fixed(read.tag[:])
	read.attempts = r.Uint()
	read.refused = r.Bool()
	read.meaning = event.ReadMeaning(r)
	for range r.Count() {
		read.conflicts = append(read.conflicts, event.ReadMeaning(r))
	}
	read.note = r.Bytes()
	return read
}

func (s *summary) encode() []byte {
	w := wire.NewWriter(summaryVersion)
	w.Time(s.firstUsed)
	w.Int(s.receipts)
	w.Time(s.forgotten)
	w.Time(s.passStarted)
	w.Fixed(s.sweptTo[:])
	return w
}

func decodeSummary(value []byte) (summary, error) {
	r := wire.NewReader("the window's summary", summaryVersion, value)
	s := summary{firstUsed: r.Time(), receipts: r.Int(), forgotten: r.Time(), passStarted: r.Time()}
	r.Fixed(s.sweptTo[:])
	return s, r.Finish()
}
