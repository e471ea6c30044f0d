package event

import (
	"crypto/sha256"
	"encoding/binary"
	"encoding/hex"
	"strings"
)

// The ids of effects and dead letters are a prefix and 16 bytes in hexadecimal. They are derived and
// never random, so that work which is repeated after a crash or a rewind gives the same ids.
const (
	effectPrefix     = "fx_"
	deadLetterPrefix = "dl_"
)

// EffectID derives an effect's id from its event's key and its own type. The revision is 0 for the
// event's first effect, and [Correction.Revision] for a correction.
func EffectID(key Key, t Type, revision uint64) string {
	return string(appendEffectID(nil, key, t, revision))
}

func appendEffectID(b []byte, key Key, t Type, revision uint64) []byte {
	id := PackedEffectIDOf(key, t, revision)
	b = append(b, effectPrefix...)
	return hex.AppendEncode(b, id[:])
}

// PackedEffectIDOf is [EffectID] in its packed form.
func PackedEffectIDOf(key Key, t Type, revision uint64) PackedEffectID {
	// The hash's input is built by hand, because a wire.Writer would escape to the heap.
	input := make([]byte, 0, 64)
	input = append(input, identityVersion, hashOfEffect)
	input = append(input, key[:]...)
	input = binary.AppendUvarint(input, uint64(len(t)))
	input = append(input, t...)
	input = binary.AppendUvarint(input, revision)
	sum := sha256.Sum256(input)
	return PackedEffectID(sum[:])
}

// PackedEffectID is the 16 bytes of an effect's id, which is the form in which it is stored.
type PackedEffectID [16]byte

// PackEffectID packs an effect's id. It reports false if the text is not exactly such an id.
func PackEffectID(id string) (packed PackedEffectID, ok bool) {
	raw, err := hex.DecodeString(strings.TrimPrefix(id, effectPrefix))
	copy(packed[:], raw)
	return packed, err == nil && packed.String() == id
}

// String gives the id as users see it.
func (id PackedEffectID) String() string { return effectPrefix + hex.EncodeToString(id[:]) }

// MeaningLetterID derives the id of a dead letter about an event. Copies with the same key and the
// same meaning share one dead letter.
func (k *Keyer) MeaningLetterID(reason Reason, key Key, meaning Meaning) string {
	k.begin(hashOfDeadLetter, string(reason), string(key[:]))
	meaning.Write(&k.input)
	return k.endDeadLetterID()
}

// OtherCallLetterID derives the id of a conflict about a handled record that now reads as an event of a call
// which another partition may hold. It differs from every id that a dead letter of that call can have.
func (k *Keyer) OtherCallLetterID(key Key, meaning Meaning) string {
	return k.MeaningLetterID("other call", key, meaning)
}

// PositionLetterID derives the id of a dead letter about the record at one offset of the events topic.
func (k *Keyer) PositionLetterID(reason Reason, partition int32, offset int64) string {
	k.begin(hashOfDeadLetter, string(reason))
	k.input.Int(int64(partition))
	k.input.Int(offset)
	return k.endDeadLetterID()
}

// DeliveryLetterID derives the id of a dead letter about a delivery: the record at one offset of the
// outbox, on its way to one destination.
func (k *Keyer) DeliveryLetterID(destination string, partition int32, offset int64) string {
	k.begin(hashOfDeadLetter, "delivery", destination)
	k.input.Int(int64(partition))
	k.input.Int(offset)
	return k.endDeadLetterID()
}

// GapLetterID derives the id of a dead letter about records that Kafka deleted before they were
// read. from is the offset of the first of them.
func (k *Keyer) GapLetterID(topic string, partition int32, from int64) string {
	k.begin(hashOfDeadLetter, string(AgedOut), topic)
	k.input.Int(int64(partition))
	k.input.Int(from)
	return k.endDeadLetterID()
}

func (k *Keyer) endDeadLetterID() string {
	sum := sha256.Sum256(k.end())
	return deadLetterPrefix + hex.EncodeToString(sum[:16])
}
