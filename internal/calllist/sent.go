package calllist

import (
	"bytes"
	"cmp"
	"time"

	"github.com/ringonce/ringonce/internal/base/wire"
	"github.com/ringonce/ringonce/internal/event"
)

const (
	// trimsPerBatch bounds how many sent calls one transaction looks at.
	trimsPerBatch = 10_000
	// trimsPerKeep is how often the sent calls are looked through in the time for which one is kept.
	trimsPerKeep = 4
)

// sentCalls has the calls that a partition has sent back to an ancestor while a list was incomplete.
type sentCalls struct {
	store Store
	keep  time.Duration

	// isEmpty says that the store has no such call, which spares each event a read.
	isEmpty bool
	// The trim looks through all the calls, in several batches. It goes on at trimFrom when nextTrim has come.
	trimFrom []byte
	nextTrim time.Time
}

func openSentCalls(store Store, keep time.Duration) (*sentCalls, error) {
	s := &sentCalls{store: store, keep: keep, trimFrom: []byte(sentPrefix)}
	return s, s.checkEmpty()
}

func (s *sentCalls) checkEmpty() error {
	s.isEmpty = true
	return s.store.Scan([]byte(sentPrefix), []byte(afterSent), func(_, _ []byte) bool {
		s.isEmpty = false
		return false
	})
}

func sentKey(call event.CallHash) []byte { return append([]byte(sentPrefix), call[:]...) }

// isKept reports whether a call with the stored value has not expired.
func (s *sentCalls) isKept(value []byte, now time.Time) (bool, error) {
	r := wire.NewReader("a call that was sent back", formatVersion, value)
	sentAt := r.Time()
	return now.Before(sentAt.Add(s.keep)), r.Finish()
}

func (s *sentCalls) has(call event.CallHash, now time.Time) (bool, error) {
	if s.isEmpty {
		return false, nil
	}
	value, err := s.store.Get(sentKey(call))
	if err != nil || value == nil {
		return false, err
	}
	return s.isKept(value, now)
}

// add writes a call once, however many events it has.
func (s *sentCalls) add(call event.CallHash, now time.Time) error {
	if isStored, err := s.has(call, now); isStored || err != nil {
		return err
	}
	w := wire.NewWriter(formatVersion)
	w.Time(now)
	s.store.Set(sentKey(call), w)
	s.isEmpty = false
	return nil
}

// trim implements [Lists.Trim].
func (s *sentCalls) trim(now time.Time) (time.Time, error) {
	if s.isEmpty {
		return time.Time{}, nil
	}
	if now.Before(s.nextTrim) {
		return s.nextTrim, nil
	}
	var stoppedAt []byte
	var decodeErr error
	budget := s.store.Limit(trimsPerBatch)
	scanErr := s.store.Scan(s.trimFrom, []byte(afterSent), func(key, value []byte) bool {
		if budget == 0 {
			stoppedAt = bytes.Clone(key)
			return false
		}
		budget--
		var isKept bool
		if isKept, decodeErr = s.isKept(value, now); decodeErr != nil {
			return false
		}
		if !isKept {
			s.store.Delete(bytes.Clone(key))
		}
		return true
	})
	if err := cmp.Or(decodeErr, scanErr); err != nil {
		return time.Time{}, err
	}
	if stoppedAt != nil {
		s.trimFrom = stoppedAt
		return now, nil
	}
	s.trimFrom = []byte(sentPrefix)
	s.nextTrim = now.Add(s.keep / trimsPerKeep)
	if err := s.checkEmpty(); err != nil || s.isEmpty {
		return time.Time{}, err
	}
	return s.nextTrim, nil
}
