package processor

import (
	"bytes"
	"cmp"
	"encoding/binary"
	"time"

	"github.com/ringonce/ringonce/dedup"
	"github.com/ringonce/ringonce/internal/admin/api"
	"github.com/ringonce/ringonce/internal/base/wire"
	"github.com/ringonce/ringonce/internal/callstate"
	"github.com/ringonce/ringonce/internal/event"
)

const (
	ignoredVersion = 1
	// trimsPerBatch bounds a transaction when many entries expire at once.
	trimsPerBatch = 10_000
	// trimPause lets marks that expire close together go in one transaction.
	trimPause = time.Minute
)

// offsetMarks stores the marks by offset. It keeps each for the length of the dedup window, which
// is no shorter than the events topic keeps the record.
type offsetMarks struct {
	store transaction
	keep  time.Duration

	nextTrim time.Time
	// isKnownEmpty says that the last trim left no mark, and that none has been set since.
	isKnownEmpty bool
}

func (ms *offsetMarks) set(offset int64, mark callstate.OffsetMark) {
	ms.store.Set(callstate.OffsetMarkKey(offset), mark.Encode())
	ms.isKnownEmpty = false
}

// get returns the zero mark for an offset that has none.
func (ms *offsetMarks) get(offset int64) (callstate.OffsetMark, error) {
	value, err := ms.store.Get(callstate.OffsetMarkKey(offset))
	if err != nil || value == nil {
		return callstate.OffsetMark{}, err
	}
	return callstate.DecodeOffsetMark(value)
}

func (ms *offsetMarks) remove(offset int64) error {
	mark, err := ms.get(offset)
	if err != nil {
		return err
	}
	ms.deleteEntries(callstate.OffsetMarkKey(offset), mark)
	return nil
}

// deleteEntries deletes a mark, and its record's entry for the timeline.
func (ms *offsetMarks) deleteEntries(key []byte, mark callstate.OffsetMark) {
	ms.store.Delete(key)
	if len(mark.IgnoredKey) > 0 {
		ms.store.Delete(mark.IgnoredKey)
	}
}

// trim deletes the marks that have expired, from the lowest offset on, up to trimsPerBatch. It
// returns when to call it next, which is zero if no mark is left.
func (ms *offsetMarks) trim(now time.Time) (time.Time, error) {
	if ms.isKnownEmpty {
		return time.Time{}, nil
	}
	if now.Before(ms.nextTrim) {
		return ms.nextTrim, nil
	}
	var next time.Time
	var decodeErr error
	deleted := 0
	scanErr := scanPrefix(ms.store, callstate.OffsetMarkPrefix, func(key, value []byte) bool {
		var mark callstate.OffsetMark
		if mark, decodeErr = callstate.DecodeOffsetMark(value); decodeErr != nil {
			return false
		}
		if expires := mark.SetAt.Add(ms.keep); now.Before(expires) {
			next = expires.Add(trimPause)
			return false
		}
		if deleted == ms.store.Limit(trimsPerBatch) {
			next = now
			return false
		}
		ms.deleteEntries(bytes.Clone(key), mark)
		deleted++
		return true
	})
	if err := cmp.Or(decodeErr, scanErr); err != nil {
		return time.Time{}, err
	}
	ms.nextTrim = next
	ms.isKnownEmpty = next.IsZero()
	return next, nil
}

// ignoredPrefix starts the keys of the entries for one call id's ignored records.
func ignoredPrefix(hash event.CallHash) []byte {
	return append([]byte(callstate.IgnoredPrefix), hash[:]...)
}

// addIgnored stores the entry by which a timeline finds an ignored record, and returns its key.
func (ms *offsetMarks) addIgnored(hash event.CallHash, in *incoming) []byte {
	key := binary.BigEndian.AppendUint64(ignoredPrefix(hash), uint64(in.record.Offset))
	w := wire.NewWriter(ignoredVersion)
	w.Fixed(in.key[:])
	w.Time(in.ReceivedAt)
	ms.store.Set(key, w)
	return key
}

// listIgnored lists a call id's ignored records. Records with equal bodies are one event.
func (ms *offsetMarks) listIgnored(hash event.CallHash) ([]api.Event, error) {
	var events []api.Event
	indexOf := map[event.Key]int{}
	var decodeErr error
	scanErr := ms.store.Scan(ignoredPrefix(hash), append(ignoredPrefix(hash), 0xff), func(_, value []byte) bool {
		var key event.Key
		r := wire.NewReader("an ignored record", ignoredVersion, value)
		r.Fixed(key[:])
		receivedAt := r.Time()
		if decodeErr = r.Finish(); decodeErr != nil {
			return false
		}
		if _, seen := indexOf[key]; !seen {
			indexOf[key] = len(events)
			events = append(events, api.Event{Key: key.String(), Verdict: event.VerdictIgnored, ReceivedAt: receivedAt})
		}
		events[indexOf[key]].Attempts++
		return len(events) < api.MaxLetters
	})
	return events, cmp.Or(decodeErr, scanErr)
}

// scanPrefix visits the keys that start with a prefix of one byte.
func scanPrefix(store dedup.Store, prefix string, visit func(key, value []byte) bool) error {
	return store.Scan([]byte(prefix), []byte{prefix[0] + 1}, visit)
}
