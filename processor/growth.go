package processor

import (
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/ringonce/ringonce/internal/callstate"
	"github.com/ringonce/ringonce/internal/partitioning"
)

// A partition routes its records by the history that it has adopted, and not by the one that its process
// knows. It adopts a longer history in two steps: announceGrowth writes a grow record to the partition's
// own input, and adopt takes that record in its turn. So a backlog is handled as it would have been without
// the growth, and a restored state adopts at the same offset again. See docs/how-it-works/growth.md.

// openAdoption reads the partition's history. A partition that has stored none has the history with
// which it was created.
func (t *task) openAdoption() error {
	value, err := t.tx.Get([]byte(callstate.AdoptionKey))
	if err != nil {
		return err
	}
	if value != nil {
		t.tx.ExcludeOlderReleases() // A restore may have written the history.
		t.adopted, err = callstate.DecodeAdoption(value)
		return err
	}
	t.adopted = callstate.Adoption{History: t.counts().All.AtCreationOf(t.partition)}
	if t.adopted.History.HasGrown() {
		t.saveAdoption()
	}
	return nil
}

func (t *task) saveAdoption() {
	t.tx.Set(t.adopted.Entry())
	t.tx.ExcludeOlderReleases()
}

// announceGrowth writes a grow record if writers may use a history that the partition has not adopted.
func (t *task) announceGrowth() {
	open := t.counts().Open
	if t.isSilent || !open.Extends(t.adopted.History) || open.Last() == t.announcedCount {
		return
	}
	record := callstate.GrowRecord(t.keyer, open)
	record.Topic = t.cluster.Topics.Events
	record.Partition = t.partition
	t.tx.Produce(record)
	t.announcedCount = open.Last()
}

// adopt takes a grow record. One that repeats the adopted history, or an earlier one, does nothing.
func (t *task) adopt(record *kgo.Record) error {
	history, err := callstate.ReadGrowRecord(record)
	if err != nil || !history.Extends(t.adopted.History) {
		return err
	}
	t.adopted = callstate.Adoption{History: history, At: t.clock.now}
	t.saveAdoption()
	// The adoption must commit before the first pass is written. If a broker loses an abort marker, a pass
	// of an aborted transaction can be read, and its promise must hold even then.
	t.tx.EndBatch()
	return nil
}

// history returns the partition counts that the partition has adopted.
func (t *task) history() partitioning.History { return t.adopted.History }
