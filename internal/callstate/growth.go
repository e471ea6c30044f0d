package callstate

import (
	"crypto/hmac"
	"encoding/json"
	"errors"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/ringonce/ringonce/internal/base/wire"
	"github.com/ringonce/ringonce/internal/event"
	"github.com/ringonce/ringonce/internal/partitioning"
)

const (
	// A grow record is a record of the events topic which tells its partition to adopt a history. The
	// events topic is public, so this header signs the value with the installation's secret.
	growHeader = "ringonce-grow"

	adoptionVersion = 1
)

// growValue is the value of a grow record.
type growValue struct {
	Counts partitioning.History `json:"counts"`
}

// GrowRecord returns the grow record for a history, with no topic or partition set.
func GrowRecord(keyer *event.Keyer, history partitioning.History) *kgo.Record {
	value, _ := json.Marshal(growValue{Counts: history}) // Numbers can always be encoded.
	header := kgo.RecordHeader{Key: growHeader, Value: keyer.Sign([]byte(growHeader), value)}
	return &kgo.Record{Value: value, Headers: []kgo.RecordHeader{header}}
}

// IsGrowRecord reports whether a record of the events topic is a grow record. A record with a wrong
// signature is not, so it is judged like any other record.
func IsGrowRecord(keyer *event.Keyer, record *kgo.Record) bool {
	return slices.ContainsFunc(record.Headers, func(header kgo.RecordHeader) bool {
		return header.Key == growHeader && hmac.Equal(header.Value, keyer.Sign([]byte(growHeader), record.Value))
	})
}

// ReadGrowRecord returns the history in a record for which [IsGrowRecord] is true.
func ReadGrowRecord(record *kgo.Record) (partitioning.History, error) {
	var value growValue
	if err := json.Unmarshal(record.Value, &value); err != nil || !value.Counts.IsValid() {
		return nil, errors.Join(wire.ErrUnreadable, errors.New("a grow record has no valid history; run the release that wrote it"))
	}
	return value.Counts, nil
}

// Adoption is the history by which a partition routes its records. A partition of an installation that
// has never grown stores none.
type Adoption struct {
	History partitioning.History
	// At is when, by its own clock, the partition read the grow record. It is zero if the partition was
	// created with this history.
	At time.Time
}

// Entry returns the key and the value under which the state has the adoption.
func (a Adoption) Entry() (key, value []byte) {
	w := wire.NewWriter(adoptionVersion)
	w.Uint(uint64(len(a.History)))
	for _, count := range a.History {
		w.Uint(uint64(count))
	}
	w.Time(a.At)
	return []byte(AdoptionKey), w
}

// DecodeAdoption reads the value that [Adoption.Entry] returned.
func DecodeAdoption(value []byte) (Adoption, error) {
	var a Adoption
	r := wire.NewReader("the adopted partition counts", adoptionVersion, value)
	for range r.Count() {
		a.History = append(a.History, int32(r.Uint()))
	}
	a.At = r.Time()
	if !a.History.IsValid() {
		r.Fail()
	}
	return a, r.Finish()
}
