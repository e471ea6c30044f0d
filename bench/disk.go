package main

import (
	"io/fs"
	"log/slog"
	"path/filepath"

	"github.com/ringonce/ringonce/internal/base/memory"
	"github.com/ringonce/ringonce/internal/stream/store"
)

// disk is the suite that measures the bytes stored for each event, in local state and in Kafka. It
// has one destination, which takes every effect.
func (b *bench) disk() {
	w := usualWorkload(b.scaled(400_000))
	for range b.rounds {
		sink := newSink(w, 0)
		in := b.install(usualPartitions, sink.asDestination(idempotentRelay))
		in.produce(w.callbacks())
		both := in.start("processor,relay")
		b.reach(both.process, w.events(), sink.progress)
		both.stop()
		sink.Close()
		check(sink.close())
		for _, role := range []string{"processor", "relay"} {
			b.measureState(both.process, role, w.events())
		}
		for _, topic := range []string{"events", "outbox", "processor-changelog", "relay-changelog"} {
			size := 0.0
			segments := filepath.Join(b.dir, "kafka", "0", "log", in.topic(topic)+"-*", "*.log")
			for _, segment := range must(filepath.Glob(segments)) {
				size += sizeOf(segment)
			}
			b.results.add("Kafka before any compaction, bytes per event", topic, size/float64(w.events()))
		}
		both.remove()
		in.remove()
	}
}

// measureState records the size of a role's local state, before and after a full compaction. The process
// must have stopped.
func (b *bench) measureState(p *process, role string, events int) {
	figure := role + "'s disk, bytes per event"
	dir := stateDir(p, role)
	asItRan := sizeOf(dir)
	b.results.add(figure, "compacted", b.compactedSize(dir)/float64(events))
	b.results.add(figure, "as it ran", asItRan/float64(events))
}

// compactedSize compacts the Pebble database in a directory, and returns its bytes.
func (b *bench) compactedSize(dir string) float64 {
	db := must(store.Open(dir, memory.Default, slog.New(slog.DiscardHandler)))
	check(db.Compact(b.ctx))
	check(db.Close())
	return sizeOf(dir)
}

// stateDir returns the directory that has a role's local state.
func stateDir(p *process, role string) string { return filepath.Join(p.dir, "data", role) }

// sizeOf returns the bytes in a file, or in a directory and all that is under it.
func sizeOf(path string) (size float64) {
	check(filepath.WalkDir(path, func(_ string, entry fs.DirEntry, _ error) error {
		if info, err := entry.Info(); err == nil { // Pebble may just have deleted the file
			size += float64(info.Size())
		}
		return nil
	}))
	return size
}
