package relay

import (
	"slices"

	"github.com/ringonce/ringonce/internal/event"
)

const (
	// The cache is measured in slots. A slot is what one offset takes, with its slice's spare capacity.
	bytesPerSlot = 16
	// slotsPerCall is what a cached call takes besides its offsets.
	slotsPerCall = 12
)

// callQueues keeps each call's unfinished deliveries to one destination in the order of their offsets.
//
// The truth is in the state: a delivery is unfinished for as long as its payload's key exists. But a
// scan of those keys for each delivery would be most of the relay's work, and would cross all of a long
// call's deleted keys. So the offsets of as many calls as fit are cached, each call whole or not at all.
type callQueues struct {
	store       stateStore
	destination string
	cached      map[event.SubjectID][]int64
	// uncached counts the unfinished deliveries of the calls that are not cached. While it is zero, a
	// call that is not cached has none, and needs no scan.
	uncached int64
	// slots is the size of the cache.
	slots, freeSlots int64
}

func newCallQueues(store stateStore, destination string, cacheBytes int64) *callQueues {
	c := &callQueues{store: store, destination: destination, cached: map[event.SubjectID][]int64{}}
	c.resize(cacheBytes)
	return c
}

// resize sets the size of the cache. Calls that no longer fit are evicted when the cache next changes.
func (c *callQueues) resize(cacheBytes int64) {
	slots := cacheBytes / bytesPerSlot
	c.freeSlots += slots - c.slots
	c.slots = slots
}

// add stores a delivery's payload, which puts the delivery into its call's queue. It reports whether
// that queue had any delivery before.
func (c *callQueues) add(id deliveryID, encodedPayload []byte) (hadOthers bool, err error) {
	offsets, err := c.offsetsOf(id.subject)
	if err != nil {
		return false, err
	}
	if i, found := slices.BinarySearch(offsets, id.offset); !found {
		c.cache(id.subject, slices.Insert(offsets, i, id.offset))
	}
	c.store.Set(payloadKey(c.destination, id), encodedPayload)
	return len(offsets) > 0, nil
}

// remove deletes a delivery's payload, which takes the delivery out of its call's queue.
func (c *callQueues) remove(id deliveryID) error {
	offsets, err := c.offsetsOf(id.subject)
	if err != nil {
		return err
	}
	i, found := slices.BinarySearch(offsets, id.offset)
	switch {
	case found && i == 0:
		c.cache(id.subject, offsets[1:]) // This is the usual case, and copies nothing.
	case found:
		c.cache(id.subject, slices.Delete(offsets, i, i+1))
	}
	c.store.Delete(payloadKey(c.destination, id))
	return nil
}

// first finds a call's earliest unfinished delivery.
func (c *callQueues) first(subject event.SubjectID) (id deliveryID, found bool, err error) {
	offsets, err := c.offsetsOf(subject)
	if err != nil || len(offsets) == 0 {
		return deliveryID{}, false, err
	}
	return deliveryID{subject: subject, offset: offsets[0]}, true, nil
}

// offsetsOf returns the offsets of a call's unfinished deliveries, and caches them.
func (c *callQueues) offsetsOf(subject event.SubjectID) ([]int64, error) {
	offsets, isCached := c.cached[subject]
	if isCached || c.uncached == 0 {
		return offsets, nil
	}
	prefix := callPayloadsPrefix(c.destination, subject)
	err := c.store.Scan(prefix, endOfPrefix(prefix), func(key, _ []byte) bool {
		offsets = append(offsets, offsetAtEnd(key))
		return true
	})
	if err != nil {
		return nil, err
	}
	c.uncached -= int64(len(offsets))
	c.cache(subject, offsets)
	return offsets, nil
}

// cache sets a call's offsets, and evicts other calls at random until the cache fits its budget.
func (c *callQueues) cache(subject event.SubjectID, offsets []int64) {
	c.freeSlots += slotsFor(c.cached[subject]) - slotsFor(offsets)
	delete(c.cached, subject)
	for other, evicted := range c.cached {
		if c.freeSlots >= 0 {
			break
		}
		c.freeSlots += slotsFor(evicted)
		c.uncached += int64(len(evicted))
		delete(c.cached, other)
	}
	if len(offsets) > 0 {
		c.cached[subject] = offsets
	}
}

func slotsFor(offsets []int64) int64 {
	if len(offsets) == 0 {
		return 0
	}
	return slotsPerCall + int64(len(offsets))
}
