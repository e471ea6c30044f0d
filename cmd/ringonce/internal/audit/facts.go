package audit

import (
	"encoding/binary"
	"time"

	"github.com/tidwall/gjson"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/ringonce/ringonce/internal/base/wire"
	"github.com/ringonce/ringonce/internal/event"
	"github.com/ringonce/ringonce/internal/kafka"
)

// A fact is one thing that the audit has read: a delivery, a copy of an event, a call's held events or
// an effect. Its key is its call's hash, one of these kinds, and what tells it from the call's other
// facts of that kind. So a scan meets all of a call's facts together. Facts last only for one audit.
const (
	kindDelivery = 'd'
	kindCopy     = 'e'
	kindHeld     = 'h'
	kindEffect   = 'o'

	hashBytes = len(event.CallHash{})
	version   = 1
)

// position is where a record is, and when it was written.
type position struct {
	partition int32
	offset    int64
	time      time.Time
}

func positionOf(record *kgo.Record) position {
	return position{partition: record.Partition, offset: record.Offset, time: kafka.LogTime(record)}
}

func (p position) write(w *wire.Writer) {
	w.Int(int64(p.partition))
	w.Int(p.offset)
	w.Time(p.time)
}

func readPosition(r *wire.Reader) position {
	return position{partition: int32(r.Int()), offset: r.Int(), time: r.Time()}
}

// appendOffset adds a partition and an offset to a key, so that keys sort in the order of the log.
func appendOffset(key []byte, partition int32, offset int64) []byte {
	key = binary.BigEndian.AppendUint32(key, uint32(partition))
	return binary.BigEndian.AppendUint64(key, uint64(offset))
}

// handling says what the processor does with a record of the events topic.
type handling struct {
	// isHandled says that the processor has read past the record.
	isHandled bool
	// isForwarded says that the processor sends it on, so that it gets its verdict as another record.
	isForwarded bool
	// isApproval says that it is a dead letter's record, which a person has sent again.
	isApproval bool
}

// eventCopy is one copy of an event in the events topic.
type eventCopy struct {
	position
	key       event.Key
	callSID   string
	eventType event.Type
	sequence  int64
	happened  time.Time
	// hasTime says that happened is the sender's time, and not the time of arrival.
	hasTime bool
	// meaning is the one that the processor derives, which is part of a dead letter's id.
	meaning event.Meaning
	// shown is the meaning as it can be read back from an effect of this copy.
	shown event.Meaning
	handling
	// mayHaveFormerMeaning and lacksCredential say that an earlier release may have read the event
	// differently, and that it would have kept a credential in the event's meaning.
	mayHaveFormerMeaning, lacksCredential bool
	// These three are the [event.Hints] of the same names.
	isEstimate bool
	fromAnswer event.FromAnswer
	leeway     event.Leeway
	// answerKey is the key of the call's answer, for an end that takes anything from the answer.
	answerKey event.Key

	// isSuperseded says that [call.completeEnds] has added a version of this end with the answer's
	// values. It is not stored.
	isSuperseded bool
}

func (a *auditor) newCopy(e *event.Event, at position) *eventCopy {
	c := &eventCopy{
		position:  at,
		key:       e.Key,
		callSID:   e.CallSID,
		eventType: e.Type,
		sequence:  e.Sequence,
		happened:  e.When(),
		hasTime:   !e.Time.IsZero(),
		meaning:   a.keyer.Meaning(e),
		leeway:    e.Leeway,
	}
	c.isEstimate = e.IsEstimate
	if e.FromAnswer != event.NothingFromAnswer {
		c.fromAnswer = e.FromAnswer
		c.answerKey = a.keyer.KeyOfOnly(event.Answered, e)
	}
	if len(c.meaning) > 0 {
		// The event goes through JSON, as in the outbox, so that text which JSON can't hold is no difference.
		asEffect := event.Effect{Event: e}
		published, _ := event.ReadPublished(asEffect.JSON()) // our own effect can be read
		c.shown = a.keyer.MeaningOf(published, event.CallHash(e.Key[:]))
	}
	return c
}

// factPrefix starts the keys of a call's facts of one kind.
func factPrefix(hash event.CallHash, kind byte) []byte { return append(hash[:], kind) }

// copyKey sorts a call's copies by their idempotency key. part is the event's index in a batch.
func copyKey(idempotencyKey event.Key, at position, part int) []byte {
	key := factPrefix(event.CallHash(idempotencyKey[:]), kindCopy)
	key = append(key, idempotencyKey[hashBytes:]...)
	key = appendOffset(key, at.partition, at.offset)
	return binary.BigEndian.AppendUint32(key, uint32(part))
}

func (c *eventCopy) encode() []byte {
	w := wire.NewWriter(version)
	c.write(&w)
	w.Fixed(c.key[:])
	w.Text(c.callSID)
	c.eventType.Write(&w)
	w.Int(c.sequence)
	w.Time(c.happened)
	w.Bool(c.hasTime)
	c.meaning.Write(&w)
	c.shown.Write(&w)
	w.Bool(c.isHandled)
	w.Bool(c.isForwarded)
	w.Bool(c.isApproval)
	w.Bool(c.mayHaveFormerMeaning)
	w.Bool(c.lacksCredential)
	w.Bool(c.isEstimate)
	w.Byte(byte(c.fromAnswer))
	w.Fixed(c.answerKey[:])
	w.Int(c.leeway.Shorter)
	w.Int(c.leeway.Longer)
	w.Bool(c.leeway.AnyUnanswered)
	return w
}

func decodeCopy(value []byte) (*eventCopy, error) {
	r := wire.NewReader("the audit's note of an event", version, value)
	c := &eventCopy{position: readPosition(r)}
	r.Fixed(c.key[:])
	c.callSID = r.Text()
	c.eventType = event.ReadType(r)
	c.sequence = r.Int()
	c.happened = r.Time()
	c.hasTime = r.Bool()
	c.meaning = event.ReadMeaning(r)
	c.shown = event.ReadMeaning(r)
	c.isHandled = r.Bool()
	c.isForwarded = r.Bool()
	c.isApproval = r.Bool()
	c.mayHaveFormerMeaning = r.Bool()
	c.lacksCredential = r.Bool()
	c.isEstimate = r.Bool()
	c.fromAnswer = event.FromAnswer(r.Byte())
	r.Fixed(c.answerKey[:])
	c.leeway = event.Leeway{Shorter: r.Int(), Longer: r.Int(), AnyUnanswered: r.Bool()}
	return c, r.Finish()
}

// effect is one record of the outbox.
type effect struct {
	position
	id, callSID string
	scope       event.Scope
	effectType  event.Type
	sequence    int64
	isLate      bool
	isErased    bool
	happened    time.Time
	// shown is the meaning that the effect shows.
	shown event.Meaning
	// destinationIndexes are those of the auditor's destinations that take the effect.
	destinationIndexes []int

	// cause is not stored: [linkEffects] sets it. It stays nil for an effect that no event explains.
	cause *keyCopies
}

func newEffect(p *event.Published, at position) *effect {
	envelope := gjson.GetManyBytes(p.JSON, "sequence", "time")
	return &effect{
		position:   at,
		id:         p.ID,
		callSID:    p.Subject,
		scope:      p.Scope,
		effectType: p.Type,
		sequence:   envelope[0].Int(),
		happened:   envelope[1].Time(),
		isLate:     p.Data.Get("late").Bool(),
		isErased:   p.IsErased,
	}
}

func effectKey(hash event.CallHash, at position) []byte {
	return appendOffset(factPrefix(hash, kindEffect), at.partition, at.offset)
}

func (fx *effect) encode() []byte {
	w := wire.NewWriter(version)
	fx.write(&w)
	w.Text(fx.id)
	w.Text(fx.callSID)
	fx.scope.Write(&w)
	fx.effectType.Write(&w)
	w.Int(fx.sequence)
	w.Bool(fx.isLate)
	w.Bool(fx.isErased)
	w.Time(fx.happened)
	fx.shown.Write(&w)
	w.Uint(uint64(len(fx.destinationIndexes)))
	for _, i := range fx.destinationIndexes {
		w.Int(int64(i))
	}
	return w
}

func decodeEffect(value []byte) (*effect, error) {
	r := wire.NewReader("the audit's note of an effect", version, value)
	fx := &effect{
		position:   readPosition(r),
		id:         r.Text(),
		callSID:    r.Text(),
		scope:      event.ReadScope(r),
		effectType: event.ReadType(r),
		sequence:   r.Int(),
		isLate:     r.Bool(),
		isErased:   r.Bool(),
		happened:   r.Time(),
		shown:      event.ReadMeaning(r),
	}
	for range r.Count() {
		fx.destinationIndexes = append(fx.destinationIndexes, int(r.Int()))
	}
	return fx, r.Finish()
}

// deliveryID names a delivery by its effect's place in the outbox and its destination.
type deliveryID struct {
	partition   int32
	offset      int64
	destination string
}

func deliveryKey(hash event.CallHash, partition int32, offset int64, destination string) []byte {
	key := appendOffset(factPrefix(hash, kindDelivery), partition, offset)
	return append(key, destination...)
}

// deliveryIDOf is the inverse of [deliveryKey].
func deliveryIDOf(key []byte) deliveryID {
	rest := key[hashBytes+1:]
	return deliveryID{
		partition:   int32(binary.BigEndian.Uint32(rest)),
		offset:      int64(binary.BigEndian.Uint64(rest[4:])),
		destination: string(rest[12:]),
	}
}

// heldKey is the key of the fact that lists the events which a call holds in one scope.
func heldKey(subject event.SubjectID) []byte {
	key := factPrefix(event.CallHash(subject[:]), kindHeld)
	return append(key, subject[hashBytes:]...)
}

func encodeHeld(keys []event.Key) (value []byte) {
	for _, key := range keys {
		value = append(value, key[:]...)
	}
	return value
}
