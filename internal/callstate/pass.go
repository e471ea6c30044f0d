package callstate

import (
	"bytes"
	"crypto/hmac"
	"fmt"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/ringonce/ringonce/dedup"
	"github.com/ringonce/ringonce/internal/event"
)

const (
	passHeader = "ringonce-passed"
	// numbersFormat is the header's value before its signature. It is text, because a dead letter keeps its
	// record's headers as JSON strings.
	numbersFormat = "%d %d %d %d "
)

// Pass is a partition's promise, on a record that it sends along a call's path, that no partition up to
// itself knows the call or will ever start it. The promise stays true, so a repeated pass does no harm.
type Pass struct {
	// From is the partition that has passed the record.
	From int32
	// Horizon says which events those partitions may have forgotten.
	Horizon dedup.Horizon
	// ErasedUntil is the time up to which the call's events have been erased, or zero.
	ErasedUntil time.Time
}

// Header returns the pass as a header. Its signature holds only for records of the given call.
func (p Pass) Header(keyer *event.Keyer, call event.CallHash) kgo.RecordHeader {
	text := fmt.Appendf(nil, numbersFormat, p.From, toMicros(p.Horizon.FirstUsed), toMicros(p.Horizon.Forgotten), toMicros(p.ErasedUntil))
	return kgo.RecordHeader{Key: passHeader, Value: append(text, signPass(keyer, text, call)...)}
}

// ReadPass returns the pass that a record has for a call. A header with a wrong signature counts as absent.
func ReadPass(keyer *event.Keyer, record *kgo.Record, call event.CallHash) (pass Pass, found bool) {
	for _, header := range record.Headers {
		if header.Key != passHeader {
			continue
		}
		split := bytes.LastIndexByte(header.Value, ' ') + 1
		text, signature := header.Value[:split], header.Value[split:]
		if hmac.Equal(signature, signPass(keyer, text, call)) {
			return parsePass(text)
		}
	}
	return Pass{}, false
}

func parsePass(text []byte) (pass Pass, isValid bool) {
	var firstUsed, forgotten, erasedUntil int64
	_, err := fmt.Sscanf(string(text), numbersFormat, &pass.From, &firstUsed, &forgotten, &erasedUntil)
	pass.Horizon = dedup.Horizon{FirstUsed: fromMicros(firstUsed), Forgotten: fromMicros(forgotten)}
	pass.ErasedUntil = fromMicros(erasedUntil)
	return pass, err == nil
}

func signPass(keyer *event.Keyer, text []byte, call event.CallHash) []byte {
	return keyer.Sign([]byte(passHeader), text, call[:])
}

// toMicros returns a Unix time, or 0 for the zero time.
func toMicros(t time.Time) int64 {
	if t.IsZero() {
		return 0
	}
	return t.UnixMicro()
}

func fromMicros(micros int64) time.Time {
	if micros == 0 {
		return time.Time{}
	}
	return time.UnixMicro(micros).UTC()
}
