package transfer

import (
	"cmp"
	"math"

	"github.com/ringonce/ringonce/dedup"
	"github.com/ringonce/ringonce/internal/event"
	"github.com/ringonce/ringonce/internal/stream/store"
)

// setPrefix starts each key of a set, so that one scan covers any members.
const setPrefix = 's'

// set is a set of keys or ids in the temporary database.
type set struct {
	partition *store.Partition
	size      int64
}

func (s *scratch) newSet() *set { return &set{partition: s.open(s.allot())} }

func keyOfMember(member []byte) []byte { return append([]byte{setPrefix}, member...) }

func (s *set) has(member []byte) (bool, error) {
	value, err := s.partition.Get(keyOfMember(member))
	return value != nil, err
}

func (s *set) add(member []byte) error {
	isMember, err := s.has(member)
	if err != nil || isMember {
		return err
	}
	s.size++
	s.partition.Set(keyOfMember(member), []byte{1})
	return s.partition.ApplyLater(store.Checkpoint{})
}

func (s *set) remove(member []byte) error {
	isMember, err := s.has(member)
	if err != nil || !isMember {
		return err
	}
	s.size--
	s.partition.Delete(keyOfMember(member))
	return s.partition.ApplyLater(store.Checkpoint{})
}

// each visits the members in the order of their bytes.
func (s *set) each(visit func(member []byte)) error {
	return s.partition.Scan([]byte{setPrefix}, []byte{setPrefix + 1}, func(key, _ []byte) bool {
		visit(key[1:])
		return true
	})
}

// receiptsOf returns the keys of all the processor's receipts.
func (s *scratch) receiptsOf(processors []*state) (*set, error) {
	keys := s.newSet()
	for _, processor := range processors {
		window, err := dedup.Open(processor, 0) // The window's length does not matter to a scan.
		if err != nil {
			return nil, err
		}
		var addErr error
		_, scanErr := window.EachNote(nil, math.MaxInt, func(key event.Key, _ []byte) bool {
			addErr = keys.add(key[:])
			return addErr == nil
		})
		if err := cmp.Or(addErr, scanErr); err != nil {
			return nil, err
		}
		processor.Rest()
	}
	return keys, nil
}
