package relay

import (
	"time"

	"github.com/ringonce/ringonce/internal/admin/api"
	"github.com/ringonce/ringonce/internal/base/timeutil"
	"github.com/ringonce/ringonce/internal/base/wire"
	"github.com/ringonce/ringonce/internal/event"
	"github.com/ringonce/ringonce/internal/relay/operation"
)

// operationStore keeps one partition's operations in its state. A record lasts for a dedup window after
// its last step has ended. A result has a key of its own, and lasts for keep_results. The arguments are
// the payload of the run's delivery, and are deleted with it.
type operationStore struct {
	store               stateStore
	keyer               *event.Keyer
	window, keepResults time.Duration
	// expiries has each finished record at the time when it expires.
	expiries *index
	// resultAges has each result at the time when its step ended.
	resultAges *index
	// aliasExpiries has each alias at the time when it expires.
	aliasExpiries *index
}

func (t *task) newOperationStore() *operationStore {
	return &operationStore{
		store:         t.tx,
		keyer:         t.keyer,
		window:        t.cfg.Dedup.Window,
		keepResults:   t.cfg.Operations.KeepResults,
		expiries:      newIndex(t.tx, recordExpiryPrefix, ""),
		resultAges:    newIndex(t.tx, resultAgePrefix, ""),
		aliasExpiries: newIndex(t.tx, aliasExpiryPrefix, ""),
	}
}

// storedOperation is an operation's record, with where the store has it.
type storedOperation struct {
	*operation.Record
	keyHash event.SubjectID
	// indexedExpiry is the record's time in the index of expiries, or zero.
	indexedExpiry time.Time
}

// deliveryIDOf returns the id of a step's delivery. The step's result is stored under the same id.
func (op *storedOperation) deliveryIDOf(step *operation.Step) deliveryID {
	return deliveryID{subject: op.keyHash, offset: step.ID.Number()}
}

// operationKey returns a record's key. For the start of a key's hash, it returns a prefix to scan.
func operationKey(keyHash []byte) []byte { return append([]byte{operationPrefix}, keyHash...) }

func resultKey(id deliveryID) []byte {
	key := append([]byte{resultPrefix}, id.subject[:]...)
	return appendOffset(key, id.offset)
}

// callLinksPrefix starts the keys that link a call to the operations that name it.
func callLinksPrefix(call event.CallHash) []byte { return append([]byte{namedCallPrefix}, call[:]...) }

func (s *operationStore) callLinkKey(op *storedOperation) []byte {
	return append(callLinksPrefix(s.keyer.Call(op.CallSID)), op.keyHash[:]...)
}

// read returns a key's record, even if it has expired. It returns nil if there is none.
func (s *operationStore) read(keyHash event.SubjectID) (*storedOperation, error) {
	value, err := s.store.Get(operationKey(keyHash[:]))
	if err != nil || value == nil {
		return nil, err
	}
	record, err := operation.DecodeRecord(value)
	if err != nil {
		return nil, err
	}
	return &storedOperation{Record: record, keyHash: keyHash, indexedExpiry: record.Expires}, nil
}

// get is [operationStore.read], except that it deletes a record that has expired, and returns nil for it.
func (s *operationStore) get(keyHash event.SubjectID, now time.Time) (*storedOperation, error) {
	op, err := s.read(keyHash)
	if err != nil || op == nil {
		return nil, err
	}
	if op.HasExpired(now) {
		return nil, s.forget(op)
	}
	return op, nil
}

// list scans the keys with a prefix, each of which must end in a key's hash, and returns those records.
// It reads at most [api.MaxLetters] keys.
func (s *operationStore) list(prefix []byte, now time.Time) ([]*storedOperation, error) {
	const hashBytes = len(event.SubjectID{})
	var hashes []event.SubjectID
	err := s.store.Scan(prefix, endOfPrefix(prefix), func(key, _ []byte) bool {
		hashes = append(hashes, event.SubjectID(key[len(key)-hashBytes:]))
		return len(hashes) < api.MaxLetters
	})
	if err != nil {
		return nil, err
	}
	var ops []*storedOperation
	for _, keyHash := range hashes {
		op, err := s.get(keyHash, now)
		if err != nil {
			return nil, err
		}
		if op != nil {
			ops = append(ops, op)
		}
	}
	return ops, nil
}

// linkToCall lets the timeline of the call that a new operation names find the operation.
func (s *operationStore) linkToCall(op *storedOperation) {
	if op.CallSID != "" {
		s.store.Set(s.callLinkKey(op), []byte{formatVersion})
	}
}

// save writes a record. It sets the record's expiry if all steps have ended, and clears it otherwise.
func (s *operationStore) save(op *storedOperation) {
	op.Expires = time.Time{}
	if op.IsFinished() {
		op.Expires = op.ExpiryAfter(s.window)
	}
	s.expiries.move(deliveryID{subject: op.keyHash}, op.indexedExpiry, op.Expires)
	op.indexedExpiry = op.Expires
	s.store.Set(operationKey(op.keyHash[:]), op.Encode())
}

// saveResult stores the tool's answer for a step that has just ended.
func (s *operationStore) saveResult(op *storedOperation, step *operation.Step, result *operation.Result) {
	id := op.deliveryIDOf(step)
	s.store.Set(resultKey(id), result.Encode())
	s.resultAges.move(id, time.Time{}, step.Time)
}

// resultOf returns the tool's answer for a step, or nil if there was none or keep_results has passed.
func (s *operationStore) resultOf(op *storedOperation, step *operation.Step, now time.Time) (*operation.Result, error) {
	value, err := s.store.Get(resultKey(op.deliveryIDOf(step)))
	if err != nil || value == nil || now.Sub(step.Time) >= s.keepResults {
		return nil, err
	}
	return operation.DecodeResult(value)
}

// forget deletes a record, and notes that keys of its age may have been forgotten.
func (s *operationStore) forget(op *storedOperation) error {
	s.store.Delete(operationKey(op.keyHash[:]))
	s.expiries.remove(deliveryID{subject: op.keyHash}, op.indexedExpiry)
	if op.CallSID != "" {
		s.store.Delete(s.callLinkKey(op))
	}
	return s.markForgotten(op.Born())
}

// markForgotten notes that a key which was born at a time has been forgotten.
func (s *operationStore) markForgotten(born time.Time) error {
	upTo, err := s.forgottenUpTo()
	if err != nil {
		return err
	}
	if born.After(upTo) {
		s.store.Set([]byte{forgottenKey}, encodeForgottenUpTo(born))
	}
	return nil
}

func encodeForgottenUpTo(upTo time.Time) []byte {
	w := wire.NewWriter(formatVersion)
	w.Time(upTo)
	return w
}

// forgottenUpTo returns the latest time at which a forgotten operation may have begun, or zero.
func (s *operationStore) forgottenUpTo() (time.Time, error) {
	value, err := s.store.Get([]byte{forgottenKey})
	if err != nil || value == nil {
		return time.Time{}, err
	}
	r := wire.NewReader("the mark of forgotten operations", formatVersion, value)
	upTo := r.Time()
	return upTo, r.Finish()
}

// mayHaveForgotten reports whether a key that has no record may have had one. minted is when the key
// says that it was made, and is zero for a key that does not say. forgottenUpTo is checked besides the
// window, because making the window longer brings no record back.
func (s *operationStore) mayHaveForgotten(minted, forgottenUpTo, now time.Time) bool {
	if minted.IsZero() {
		return false
	}
	return now.Sub(minted) >= s.window || !minted.After(forgottenUpTo)
}

// sweep deletes the results, records and aliases that have expired. It returns when to call it next, or zero.
func (s *operationStore) sweep(now time.Time) (time.Time, error) {
	nextResult, err := s.resultAges.expire(now, s.keepResults, func(at time.Time, id deliveryID) error {
		s.resultAges.remove(id, at)
		s.store.Delete(resultKey(id))
		return nil
	})
	if err != nil {
		return time.Time{}, err
	}
	nextRecord, err := s.expiries.expire(now, 0, func(_ time.Time, id deliveryID) error {
		_, err := s.get(id.subject, now) // It deletes the record, which has expired.
		return err
	})
	if err != nil {
		return time.Time{}, err
	}
	nextAlias, err := s.aliasExpiries.expire(now, 0, func(_ time.Time, id deliveryID) error {
		_, err := s.getAlias(id.subject, now) // It deletes the alias, which has expired.
		return err
	})
	if err != nil {
		return time.Time{}, err
	}
	return timeutil.Earliest(nextResult, nextRecord, nextAlias), nil
}
