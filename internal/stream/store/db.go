// Package store keeps the local state of a role's partitions, in one Pebble database with a key
// prefix for each partition. An owner reads and writes the state through a [Partition], and a
// restore fills it through a [Writer].
//
// The changelog in Kafka is the truth, and the local state is only a cache of it. So the database
// has no write-ahead log. A crash loses the latest Pebble batches, each whole and with its
// [Checkpoint], so what is left is always some earlier committed state, from which a restore goes
// on. A damaged database is thrown away.
package store

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"path/filepath"
	"sync"
	"sync/atomic"

	"github.com/cockroachdb/pebble/v2"
	"github.com/cockroachdb/pebble/v2/bloom"
	"github.com/cockroachdb/pebble/v2/vfs"

	"github.com/ringonce/ringonce/internal/base/memory"
)

// damagedMarker is the name of a file that a process leaves when its database has failed. The next
// [Open] finds the file and empties the directory.
const damagedMarker = "DAMAGED"

// DB is the database of one role in one process.
type DB struct {
	pebble *pebble.DB
	dir    string
	lock   *pebble.Lock
	budget memory.Budget
	// openPartitions counts the partitions that share the memory budget for recent writes.
	openPartitions atomic.Int64
	// flushBatches has the empty batches that flushes have used.
	flushBatches sync.Pool
	// failed is canceled, with the cause, when Pebble finds damage or can't write.
	failed context.Context
}

// Open opens or creates the database in dir, and locks the directory. If the database is damaged,
// Open deletes it and returns an empty one.
func Open(dir string, budget memory.Budget, log *slog.Logger) (*DB, error) {
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return nil, fmt.Errorf("create the data directory; set data_dir to one that this user can write: %w", err)
	}
	lock, err := pebble.LockDirectory(dir, vfs.Default)
	if err != nil {
		return nil, fmt.Errorf("lock %s; each process needs a writable data_dir of its own: %w", dir, err)
	}
	db := &DB{dir: dir, lock: lock, budget: budget}
	if err := db.openOrReplace(log); err != nil {
		return nil, errors.Join(fmt.Errorf("open the local state in %s: %w", dir, err), lock.Close())
	}
	return db, nil
}

func (db *DB) openOrReplace(log *slog.Logger) error {
	err := db.openPebble(log)
	if err == nil {
		return nil
	}
	log.Warn("the local state can't be opened, so it will be restored from Kafka", "dir", db.dir, "error", err)
	if err := emptyDirectory(db.dir); err != nil {
		return err
	}
	return db.openPebble(log)
}

// openPebble makes one attempt to open the files, unless they are marked as damaged.
func (db *DB) openPebble(log *slog.Logger) (err error) {
	if _, err := os.Stat(filepath.Join(db.dir, damagedMarker)); err == nil {
		return errors.New("an earlier run found it damaged")
	}
	db.pebble, err = pebble.Open(db.dir, db.options(log, db.resetFailure()))
	return err
}

// OpenInMemory opens an empty database that touches no file.
func OpenInMemory() (*DB, error) {
	files := vfs.NewMem()
	lock, err := pebble.LockDirectory("", files)
	if err != nil {
		return nil, err
	}
	db := &DB{lock: lock, budget: memory.Default, failed: context.Background()}
	silent := pebbleLogger{log: slog.New(slog.DiscardHandler)}
	db.pebble, err = pebble.Open("", &pebble.Options{FS: files, Lock: lock, Logger: silent})
	return db, err
}

// resetFailure forgets any failure of an earlier attempt to open the database. It returns the
// function that marks the database as failed, for this process and for the next.
func (db *DB) resetFailure() (fail func(cause error)) {
	var cancel context.CancelCauseFunc
	db.failed, cancel = context.WithCancelCause(context.Background())
	var once sync.Once
	return func(cause error) {
		once.Do(func() {
			_ = os.WriteFile(filepath.Join(db.dir, damagedMarker), nil, 0o600) // the disk may be what has failed
			cancel(fmt.Errorf("the local state in %s has failed; make sure that its disk works and has room, "+
				"then start again, and it is restored from Kafka: %w", db.dir, cause))
		})
	}
}

func (db *DB) options(log *slog.Logger, fail func(cause error)) *pebble.Options {
	options := &pebble.Options{
		Lock:               db.lock,
		CacheSize:          db.budget.Blocks(),
		MemTableSize:       uint64(min(db.budget.Blocks()/4, 256<<20)),
		DisableWAL:         true,
		FormatMajorVersion: pebble.FormatTableFormatV6,
		Logger:             pebbleLogger{log: log},
		EventListener: &pebble.EventListener{
			DataCorruption: func(info pebble.DataCorruptionInfo) { fail(info.Details) },
			// Pebble would retry a failed flush or compaction for ever, with every writer blocked.
			BackgroundError: fail,
		},
	}
	// Every new call is a lookup that misses, which a Bloom filter answers without reading the
	// table. The deeper levels inherit the first level's filter.
	options.Levels[0].FilterPolicy = bloom.FilterPolicy(10)
	// Keys are hashes, so each compaction of the first level rewrites all of the level below. Letting more
	// flushes pile up saves more than the further Bloom filters cost a lookup.
	options.L0CompactionThreshold = 12
	options.L0StopWritesThreshold = 24
	// Nearly every table of a relay is dense with deletions. By default Pebble compacts such a table at
	// once, to speed up scans that cross them, and would so rewrite the level below after each flush.
	options.Experimental.TombstoneDenseCompactionThreshold = -1
	return options
}

// flushBatch returns an empty batch for a partition's flush.
func (db *DB) flushBatch() *pebble.Batch {
	if batch, ok := db.flushBatches.Get().(*pebble.Batch); ok {
		return batch
	}
	return db.pebble.NewBatch(pebble.WithMaxRetainedSizeBytes(int(db.budget.RecentWrites() / 8)))
}

// emptyDirectory deletes everything in dir but the lock file, which this process holds.
func emptyDirectory(dir string) error {
	entries, err := os.ReadDir(dir)
	if err != nil {
		return err
	}
	for _, entry := range entries {
		if entry.Name() == "LOCK" {
			continue
		}
		if err := os.RemoveAll(filepath.Join(dir, entry.Name())); err != nil {
			return err
		}
	}
	return nil
}

// Failed returns a channel that is closed when the database is damaged or can't be written. From
// then on a write may never return, and the process should exit.
func (db *DB) Failed() <-chan struct{} { return db.failed.Done() }

func (db *DB) hasFailed() bool { return db.failed.Err() != nil }

// Close writes Pebble's memtables to disk, so that the next start has little to restore, and closes
// the database. If the database has failed, Close only returns the cause, since closing could hang.
func (db *DB) Close() error {
	if err := db.flush(); err != nil {
		return err
	}
	return errors.Join(db.pebble.Close(), db.lock.Close())
}

// flush waits until Pebble's memtables are on disk, or until the database fails.
func (db *DB) flush() error {
	if !db.hasFailed() {
		flushed, err := db.pebble.AsyncFlush()
		if err != nil {
			return err
		}
		select {
		case <-flushed:
		case <-db.Failed():
		}
	}
	return context.Cause(db.failed)
}

// Clone opens a second database in dir, with everything that has been applied to this one so far.
// It replaces whatever dir held. The two databases share their files through hard links, and
// neither sees the other's later writes. The clone gets a quarter of the memory budget.
func (db *DB) Clone(dir string, log *slog.Logger) (*DB, error) {
	if err := os.RemoveAll(dir); err != nil {
		return nil, err
	}
	// Without a write-ahead log, Pebble's checkpoint has only what is in the files.
	if err := db.flush(); err != nil {
		return nil, err
	}
	if err := db.pebble.Checkpoint(dir); err != nil {
		return nil, fmt.Errorf("copy the local state to %s: %w", dir, err)
	}
	return Open(dir, db.budget/4, log)
}

// Destroy closes the database, and deletes its directory.
func (db *DB) Destroy() (err error) {
	if !db.hasFailed() {
		err = errors.Join(db.pebble.Close(), db.lock.Close())
	}
	return errors.Join(err, os.RemoveAll(db.dir))
}

// pebbleLogger passes Pebble's errors to our log, and drops its informational lines.
type pebbleLogger struct{ log *slog.Logger }

func (pebbleLogger) Infof(string, ...any) {}

func (l pebbleLogger) Errorf(format string, args ...any) {
	l.log.Error("local state", "error", fmt.Sprintf(format, args...))
}

// Fatalf panics, because Pebble expects it not to return.
func (l pebbleLogger) Fatalf(format string, args ...any) {
	panic("the local state failed; it is safe to delete it and start again: " + fmt.Sprintf(format, args...))
}
