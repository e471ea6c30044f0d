package deadletter

import (
	"time"

	"github.com/ringonce/ringonce/internal/admin/api"
	"github.com/ringonce/ringonce/internal/event"
)

// PersonalKeys is the prefix of the store's keys, some of whose values can hold personal data.
const PersonalKeys = "L"

// EraseFunc removes the personal data from a dead letter that is not closed, and tells a person what can
// still be done about the dead letter.
type EraseFunc func(dead *event.DeadLetter) (consequence string, err error)

// Erase removes what can be personal from all the dead letters about a call, and lists those that are
// not closed. It closes none and publishes nothing. With isDryRun it changes nothing.
func (s *Store) Erase(call event.CallHash, isDryRun bool, erase EraseFunc) ([]api.ErasedItem, error) {
	return s.eraseChosen(call, func(*Letter) bool { return true }, isDryRun, erase)
}

// EraseUpTo is [Store.Erase] for an erasure that was made earlier. It leaves alone the dead letters whose
// time is after until, and those that have been erased already.
func (s *Store) EraseUpTo(call event.CallHash, until time.Time, erase EraseFunc) error {
	_, err := s.eraseChosen(call, func(l *Letter) bool { return !l.IsErased && !l.Time.After(until) }, false, erase)
	return err
}

func (s *Store) eraseChosen(call event.CallHash, isChosen func(*Letter) bool, isDryRun bool, erase EraseFunc) ([]api.ErasedItem, error) {
	var letters []*Letter
	err := s.scanIndex(callKeyOf(call, ""), callKeyOf(call, "\xff"), func(l *Letter) bool {
		if isChosen(l) {
			letters = append(letters, l)
		}
		return true
	})
	if err != nil {
		return nil, err
	}
	var items []api.ErasedItem
	for _, l := range letters {
		if err := s.loadPayload(l); err != nil {
			return nil, err
		}
		dead := event.DeadLetter{Cause: l.Cause, Payload: l.Payload}
		if l.Status.IsClosed() {
			dead.Erase()
		} else {
			item := api.ErasedItem{Kind: api.DeadLetterItem, ID: l.ID, Type: l.Type, Destination: l.Destination, IsUnfinished: true}
			if item.Consequence, err = erase(&dead); err != nil {
				return nil, err
			}
			items = append(items, item)
		}
		if isDryRun {
			continue
		}
		if err := s.replaceWithErased(l, &dead); err != nil {
			return nil, err
		}
	}
	return items, nil
}

// replaceWithErased stores a dead letter's erased cause and payload. It also drops the reasons in the
// history, in which a person or an earlier detail may have named the caller.
func (s *Store) replaceWithErased(l *Letter, erased *event.DeadLetter) error {
	s.unindex(l)
	l.Cause = erased.Cause
	l.Payload = event.Payload{} // The payload has a key of its own.
	for i := range l.History {
		if l.History[i].Action != api.Resolve {
			l.History[i].Why = ""
		}
	}
	if !l.Status.IsClosed() {
		value, err := Encode(erased)
		if err != nil {
			return err
		}
		s.tx.Set(payloadKey(l.ID), value)
	}
	return s.write(l)
}
