package callstate

import (
	"bytes"
	"time"

	"github.com/ringonce/ringonce/internal/base/wire"
	"github.com/ringonce/ringonce/internal/event"
	"github.com/ringonce/ringonce/internal/lifecycle"
)

const openCallVersion = 1

// OpenCall is the record of a call that holds events or can still time out. The processor deletes
// the record when the call closes.
type OpenCall struct {
	// Wake is no later than the time at which the call is due. It may be earlier, which spares a
	// write for each event that merely puts the timeout off. Only a timeout that the provider's
	// answer has delayed is due before Wake.
	Wake time.Time
	// Pending is what [lifecycle.Call.AppendPending] returned. It has the held events.
	Pending []byte
}

// OpenCallKey returns the key of a call's [OpenCall].
func OpenCallKey(id event.SubjectID) []byte { return AppendOpenCallKey(nil, id) }

// AppendOpenCallKey appends the result of [OpenCallKey].
func AppendOpenCallKey(key []byte, id event.SubjectID) []byte {
	key = append(key, OpenCallPrefix...)
	return append(key, id[:]...)
}

// Append appends the value to store.
func (o OpenCall) Append(w wire.Writer) []byte {
	w.Byte(openCallVersion)
	w.Time(o.Wake)
	w.Bytes(o.Pending)
	return w
}

// DecodeOpenCall is the inverse of [OpenCall.Append].
func DecodeOpenCall(value []byte) (OpenCall, error) {
	r := wire.NewReader("an open call", openCallVersion, value)
	open := OpenCall{Wake: r.Time(), Pending: r.Bytes()}
	return open, r.Finish()
}

// HeldIn reads a record of the processor's changelog. If the record sets or deletes an [OpenCall],
// HeldIn returns the call's id and the keys of the events that the call holds from then on.
func HeldIn(key, value []byte) (subject event.SubjectID, held []event.Key, isOpenCall bool, err error) {
	id, isOpenCall := bytes.CutPrefix(key, []byte(OpenCallPrefix))
	if !isOpenCall {
		return subject, nil, false, nil
	}
	copy(subject[:], id)
	if value == nil {
		return subject, nil, true, nil // the call has closed
	}
	open, err := DecodeOpenCall(value)
	if err != nil {
		return subject, nil, true, err
	}
	c, err := lifecycle.Load(nil, open.Pending, event.Scope{}, "")
	return subject, c.HeldKeys(), true, err
}
