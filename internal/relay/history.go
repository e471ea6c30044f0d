package relay

import (
	"github.com/ringonce/ringonce/internal/base/wire"
	"github.com/ringonce/ringonce/internal/partitioning"
)

// A partition refers requests for operations by the history of partition counts in its own state, and
// never by what its process knows. The next owner's process may know less, and must still not create a
// key that this owner has passed on.

// adoptOpenHistory takes the counts that the process knows to be open, if the partition lacks any. That
// writes, so nothing that relies on it is answered unless this owner can still commit.
func (t *task) adoptOpenHistory() {
	if open := t.counts().Open; open.Extends(t.history) {
		t.history = open
		storeHistory(t.tx, open)
	}
}

func storeHistory(tx transaction, history partitioning.History) {
	w := wire.NewWriter(formatVersion)
	w.Uint(uint64(len(history)))
	for _, count := range history {
		w.Uint(uint64(count))
	}
	tx.Set([]byte{historyKey}, w)
	tx.ExcludeOlderReleases()
}

// readHistory returns nil if the partition has stored no history.
func readHistory(store stateStore) (partitioning.History, error) {
	value, err := store.Get([]byte{historyKey})
	if err != nil || value == nil {
		return nil, err
	}
	return decodeHistory(value)
}

// HistoryIn returns the history in a record of the changelog, or nil if the record has none.
func HistoryIn(key, value []byte) (partitioning.History, error) {
	if len(key) != 1 || key[0] != historyKey || value == nil {
		return nil, nil
	}
	return decodeHistory(value)
}

func decodeHistory(value []byte) (partitioning.History, error) {
	r := wire.NewReader("the history of partition counts", formatVersion, value)
	history := make(partitioning.History, r.Count())
	for i := range history {
		history[i] = int32(r.Uint())
	}
	if !history.IsValid() {
		r.Fail()
	}
	return history, r.Finish()
}

// loadHistory gives the task the partition's stored history, or else the installation's first count.
func (t *task) loadHistory() error {
	stored, err := readHistory(t.tx)
	if err != nil {
		return err
	}
	if stored == nil {
		t.history = t.counts().All[:1]
		return nil
	}
	t.history = stored
	t.tx.ExcludeOlderReleases() // A restore from a backup may have replaced the position that said so.
	return nil
}
