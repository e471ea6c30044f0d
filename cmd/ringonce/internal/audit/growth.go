package audit

import (
	"encoding/binary"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/ringonce/ringonce/internal/callstate"
	"github.com/ringonce/ringonce/internal/kafka"
	"github.com/ringonce/ringonce/internal/source"
)

// A record that is not on its call's path is always forwarded. One that is on the path is judged there,
// unless the processor has marked it as forwarded. The marks can't hide a lost event, because an event
// that was forwarded needs a result too.

// forwardedNoteKey takes the key that an offset's mark has in a partition's state.
func forwardedNoteKey(partition int32, markKey []byte) []byte {
	key := binary.BigEndian.AppendUint32([]byte("forwarded "), uint32(partition))
	return append(key, markKey...)
}

// takeOffsetMark takes a record of the processor's changelog that sets or deletes an offset's mark.
//
// The mark of a forwarded record is deleted only for its age, and the record may outlive it. So the
// note stays.
func (a *auditor) takeOffsetMark(record *kgo.Record) error {
	if record.Value == nil {
		return nil
	}
	mark, err := callstate.DecodeOffsetMark(record.Value)
	if err != nil {
		return err
	}
	if mark.Kind == callstate.MarkForwarded {
		a.notes.Set(forwardedNoteKey(record.Partition, record.Key), []byte(known))
	}
	return nil
}

// isMarkedForwarded reports whether the processor has sent a record on, although it was on its path.
func (a *auditor) isMarkedForwarded(at position) (bool, error) {
	if !a.counts.HasGrown() {
		return false, nil
	}
	note, err := a.notes.Get(forwardedNoteKey(at.partition, callstate.OffsetMarkKey(at.offset)))
	return note != nil, err
}

// isOnPath reports whether a record's partition is on the path of an event.
func (a *auditor) isOnPath(arrival *source.Arrival, at position) bool {
	return a.counts.IsOnPath(at.partition, kafka.HomeOf([]byte(arrival.RouteKey()), a.counts.Last()))
}

// outboxSinceOf returns the time before which Kafka may have deleted a call's effects, or zero.
func (a *auditor) outboxSinceOf(callSID string) time.Time {
	var times []time.Time
	for _, number := range kafka.PathOf([]byte(callSID), a.counts) {
		times = append(times, a.partitions[number].outboxSince)
	}
	return slices.MaxFunc(times, time.Time.Compare)
}
