package stream

import (
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/ringonce/ringonce/internal/base/wire"
)

const (
	manifestHeader  = "ringonce-manifest"
	manifestVersion = 1
)

// manifest says where a transaction's records are. It is a header of the transaction's position record, so it is
// no part of the state, and releases that don't know it ignore it. See partial.go for its use.
type manifest struct {
	// began is by the owner's clock.
	began time.Time
	parts []transactionPart
}

// transactionPart is the records that a transaction has in one partition.
type transactionPart struct {
	topic     string
	partition int32
	// The part's records are the first count records at or after the offset from that have the
	// transaction's producer id and epoch.
	from  int64
	count int
}

// addManifest gives a batch's position record its manifest, if the batch writes to several partitions.
func (p *producer) addManifest(records []*kgo.Record) {
	m := manifest{began: time.Now()}
	for _, record := range records {
		i := slices.IndexFunc(m.parts, func(part transactionPart) bool {
			return part.partition == record.Partition && part.topic == record.Topic
		})
		if i < 0 {
			i = len(m.parts)
			from := p.writer.WrittenTo(record.Topic, record.Partition)
			m.parts = append(m.parts, transactionPart{topic: record.Topic, partition: record.Partition, from: from})
		}
		m.parts[i].count++
	}
	if len(m.parts) > 1 {
		position := records[len(records)-1]
		position.Headers = append(position.Headers, kgo.RecordHeader{Key: manifestHeader, Value: m.encode()})
	}
}

func (m manifest) encode() []byte {
	w := wire.NewWriter(manifestVersion)
	w.Time(m.began)
	w.Uint(uint64(len(m.parts)))
	for _, part := range m.parts {
		w.Text(part.topic)
		w.Int(int64(part.partition))
		w.Int(part.from)
		w.Int(int64(part.count))
	}
	return w
}

// manifestOf returns the manifest of a position record. It has no parts if the record has none.
func manifestOf(position *kgo.Record) (manifest, error) {
	i := slices.IndexFunc(position.Headers, func(header kgo.RecordHeader) bool { return header.Key == manifestHeader })
	if i < 0 {
		return manifest{}, nil
	}
	r := wire.NewReader("a transaction's manifest", manifestVersion, position.Headers[i].Value)
	m := manifest{began: r.Time()}
	for range r.Count() {
		m.parts = append(m.parts, transactionPart{topic: r.Text(), partition: int32(r.Int()), from: r.Int(), count: int(r.Int())})
	}
	return m, r.Finish()
}
