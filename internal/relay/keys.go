package relay

import (
	"bytes"
	"encoding/binary"
	"slices"

	"github.com/ringonce/ringonce/internal/event"
)

// These are the first bytes of the keys in a partition's state. Each comment gives the rest of the
// key, and then what the entry holds. Package deadletter has the keys that start with 'L', and package
// erasure those that start with 'Z'.
const (
	queuePrefix     = 'n' // destination: its [queueMeta]
	deliveryPrefix  = 'd' // subject, destination, offset: a delivery, also after it has finished
	payloadPrefix   = 'q' // destination, subject, offset: the payload of an unfinished delivery
	tracePrefix     = 'h' // subject, destination, offset: the trace context of an unfinished delivery
	duePrefix       = 't' // destination, due time, delivery id: a scheduled delivery and its group
	agePrefix       = 'a' // destination, start of the wait, delivery id: a delivery under the age limit
	leasePrefix     = 's' // destination, time received, delivery id: a delivery that has a lease
	sweptPrefix     = 'f' // destination: the outbox offset before which deliveries may have been swept
	referencePrefix = 'k' // destination: the reference that its lookup is tested on
	retryPrefix     = 'g' // destination: when an operator asked for the retry that is under way
	recoveryKey     = 'u' // nothing: the [Recovery] that a restore from a backup has left
	historyKey      = 'p' // nothing: the history of partition counts that the partition has adopted

	operationPrefix    = 'o' // key hash: an operation's record
	resultPrefix       = 'b' // key hash, number of the step's id: a tool's answer
	namedCallPrefix    = 'c' // call hash, key hash: an operation that names a call
	recordExpiryPrefix = 'x' // time of expiry, key hash: a finished operation's record
	resultAgePrefix    = 'y' // time of the step's end, delivery id: a result that is being kept
	aliasPrefix        = 'e' // key hash: the alias of a key whose operation is shared
	aliasExpiryPrefix  = 'w' // time of expiry, key hash: an alias
	forgottenKey       = 'z' // nothing: the latest time at which a forgotten operation began
)

// formatVersion is the first byte of each value that this package stores.
const formatVersion = 1

// deliveryID identifies a delivery within its queue. For an effect it has the call in its scope, and
// the effect's offset in the outbox. For an operation it has the hash of the caller's key, and the
// number of the step's id. Deliveries with the same subject are sent one at a time.
type deliveryID struct {
	subject event.SubjectID
	offset  int64
}

const (
	offsetBytes     = 8
	deliveryIDBytes = len(event.SubjectID{}) + offsetBytes
)

// startKey returns a key's first byte, with room for a destination's name and a delivery's id.
func startKey(prefix byte, destination string) []byte {
	key := make([]byte, 0, 2+len(destination)+deliveryIDBytes)
	return append(key, prefix)
}

// appendName appends a destination's name after its length, so that no name is a prefix of another.
func appendName(key []byte, destination string) []byte {
	key = append(key, byte(len(destination)))
	return append(key, destination...)
}

func appendOffset(key []byte, offset int64) []byte {
	return binary.BigEndian.AppendUint64(key, uint64(offset))
}

func offsetAtEnd(key []byte) int64 { return int64(binary.BigEndian.Uint64(key[len(key)-offsetBytes:])) }

// endOfPrefix returns the upper bound for a scan of the keys that start with a prefix.
func endOfPrefix(prefix []byte) []byte {
	return append(slices.Clip(prefix), bytes.Repeat([]byte{0xff}, deliveryIDBytes+1)...)
}

// deliveryKey starts with the subject, so that one scan finds a call's deliveries to all destinations.
func deliveryKey(destination string, id deliveryID) []byte {
	key := startKey(deliveryPrefix, destination)
	key = append(key, id.subject[:]...)
	key = appendName(key, destination)
	return appendOffset(key, id.offset)
}

func splitDeliveryKey(key []byte) (destination string, id deliveryID) {
	const nameStart = 1 + len(id.subject) + 1 // the prefix, the subject and the name's length
	copy(id.subject[:], key[1:])
	id.offset = offsetAtEnd(key)
	return string(key[nameStart : len(key)-offsetBytes]), id
}

// callPayloadsPrefix starts the payload keys of one call in one queue.
func callPayloadsPrefix(destination string, subject event.SubjectID) []byte {
	key := startKey(payloadPrefix, destination)
	key = appendName(key, destination)
	return append(key, subject[:]...)
}

func payloadKey(destination string, id deliveryID) []byte {
	return appendOffset(callPayloadsPrefix(destination, id.subject), id.offset)
}

func queueKey(destination string) []byte { return append([]byte{queuePrefix}, destination...) }

func sweptKey(destination string) []byte { return append([]byte{sweptPrefix}, destination...) }

func referenceKey(destination string) []byte { return append([]byte{referencePrefix}, destination...) }
