package relay

import (
	"github.com/ringonce/ringonce/internal/event"
	"github.com/ringonce/ringonce/internal/relay/delivery"
	"github.com/ringonce/ringonce/internal/relay/operation"
)

// This file lets commands such as `ringonce audit` read the relay's changelog without a relay.

// Queue is what a partition's changelog says about one destination.
type Queue struct {
	// Next is the first offset of the outbox that the destination has not seen.
	Next int64
	// SweptTo is the offset before which finished deliveries may have been deleted.
	SweptTo int64
	meta    queueMeta
}

// NamesOf returns a destination's name, and then those of a partition's queues that are its former
// names. A destination that was renamed has its older deliveries under a former name.
func NamesOf(destination string, queues map[string]*Queue) []string {
	names := []string{destination}
	current := queues[destination]
	for name, q := range queues {
		if current != nil && name != destination && q.meta.isFormerNameOf(current.meta) {
			names = append(names, name)
		}
	}
	return names
}

// StoredDelivery is a changelog's record of an effect's delivery.
type StoredDelivery struct {
	Destination string
	Subject     event.SubjectID
	// Offset is the effect's offset in the outbox.
	Offset int64
	// Delivery is nil if the record deletes the delivery.
	Delivery *delivery.Delivery
}

// ReadState decodes one record of the changelog. If the record is about an effect's delivery, it returns
// that. If the record is about a queue, it updates that destination's element of queues, and returns
// nil. It ignores every other record, including those of operations.
func ReadState(key, value []byte, queues map[string]*Queue) (*StoredDelivery, error) {
	if len(key) == 0 {
		return nil, nil
	}
	var err error
	switch key[0] {
	case queuePrefix:
		q := queueIn(queues, string(key[1:]))
		q.meta, err = decodeQueueMeta(value)
		q.Next = q.meta.nextOffset
	case sweptPrefix:
		q := queueIn(queues, string(key[1:]))
		q.SweptTo, err = decodeSweptTo(value)
	case deliveryPrefix:
		return decodeStoredDelivery(key, value)
	}
	return nil, err
}

// queueIn returns a destination's element of queues, and adds it if it is missing.
func queueIn(queues map[string]*Queue, destination string) *Queue {
	if queues[destination] == nil {
		queues[destination] = new(Queue)
	}
	return queues[destination]
}

func decodeStoredDelivery(key, value []byte) (stored *StoredDelivery, err error) {
	destination, id := splitDeliveryKey(key)
	if operation.IsDestination(destination) {
		return nil, nil
	}
	stored = &StoredDelivery{Destination: destination, Subject: id.subject, Offset: id.offset}
	if value != nil {
		stored.Delivery, err = delivery.Decode(value)
	}
	return stored, err
}
