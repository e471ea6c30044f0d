package stream

import (
	"context"
	"errors"
	"sync"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/ringonce/ringonce/internal/kafka"
	"github.com/ringonce/ringonce/internal/stream/replay"
	"github.com/ringonce/ringonce/internal/stream/store"
)

// dryRunLife is how long a dry run lasts once nobody asks about it.
const dryRunLife = 2 * time.Minute

var errMoved = errors.New("the partition has changed its owner since the dry run began")

// dryRuns holds a role's dry run in this process. A dry run is the real replay, on a clone of the
// local state, with nothing written to Kafka. There is one at a time, and a restart ends it.
type dryRuns struct {
	// working ends when any dry run is to stop.
	working context.Context
	role    *Role
	cluster *kafka.Installation
	admin   *kgo.Client
	db      *store.DB
	// dir is where the clone goes.
	dir     string
	workers *workers

	mu sync.Mutex
	// latest is nil before the first dry run. It stays after it has ended, to answer for its id,
	// unless isDropped says that a real replay has taken that id.
	latest    *dryRun
	isDropped bool
}

// hasID reports whether the latest dry run answers for this id. It needs the lock.
func (d *dryRuns) hasID(id string) bool { return d.latest != nil && d.latest.id == id && !d.isDropped }

// start starts one partition's part of a dry run. The first call with a new id ends the dry run
// before, and clones the local state of all the partitions that are running.
func (d *dryRuns) start(partition int32, cursor replay.Cursor) replay.Progress {
	d.mu.Lock()
	if !d.hasID(cursor.ID) {
		d.latest = d.begin(cursor.ID, d.latest)
		d.isDropped = false
	}
	part := d.latest.partitions[partition]
	d.mu.Unlock()
	if part == nil {
		return replay.Progress{ID: cursor.ID, DryRun: true, Problem: errMoved.Error()}
	}
	part.start(cursor)
	return part.progress()
}

// begin returns a new dry run, whose clone is made in the background.
func (d *dryRuns) begin(id string, previous *dryRun) *dryRun {
	run := newDryRun(d.working, id)
	// The local state of a partition that is not running may be behind, so it takes no part.
	for _, partition := range d.workers.running() {
		run.partitions[partition] = newDryRunPartition(run, d.role, d.cluster, d.admin, partition)
	}
	go func() {
		defer close(run.deleted)
		if previous != nil {
			previous.end()
			<-previous.deleted // Both clones use the same directory.
		}
		run.clone, run.cloneErr = d.cloneFor(run)
		close(run.cloned)
		<-run.ctx.Done()
		if err := run.deleteClone(); err != nil {
			d.role.Log.Warn("could not delete a dry run's clone of the local state", "error", err)
		}
	}()
	return run
}

// cloneFor has each partition write its committed changes to Pebble, and then clones the database.
func (d *dryRuns) cloneFor(run *dryRun) (*store.DB, error) {
	for partition := range run.partitions {
		err := d.workers.do(run.ctx, partition, func(t *term) error { return t.local.Flush() })
		if err != nil {
			return nil, err
		}
	}
	if err := run.ctx.Err(); err != nil {
		return nil, err
	}
	return d.db.Clone(d.dir, d.role.Log)
}

// find returns a partition's part of the dry run with this id, or nil if this process has none.
// Asking about a dry run keeps it alive.
func (d *dryRuns) find(id string, partition int32) *dryRunPartition {
	d.mu.Lock()
	defer d.mu.Unlock()
	if !d.hasID(id) {
		return nil
	}
	d.latest.expiry.Reset(dryRunLife)
	return d.latest.partitions[partition]
}

// receive implements [Member.ReceiveDryRunForward].
func (d *dryRuns) receive(ctx context.Context, partition int32, forward DryRunForward) (DryRunReply, error) {
	part := d.find(forward.Job, partition)
	if part == nil {
		return DryRunReply{}, errMoved
	}
	return part.receive(ctx, forward)
}

// drop ends the dry run with this id, if there is one, so that a real replay can take the id.
func (d *dryRuns) drop(id string) {
	d.mu.Lock()
	defer d.mu.Unlock()
	if d.hasID(id) {
		d.isDropped = true
		d.latest.end()
	}
}

// awaitEnd waits, after working has ended, until the clone is deleted or the disk has failed.
func (d *dryRuns) awaitEnd() {
	d.mu.Lock()
	run := d.latest
	d.mu.Unlock()
	if run == nil {
		return
	}
	select {
	case <-run.deleted:
	case <-d.db.Failed():
	}
}

// dryRun is what the partitions of one dry run share: its lifetime, and the clone.
type dryRun struct {
	id string
	// partitions does not change once the dry run has begun.
	partitions map[int32]*dryRunPartition
	// turn lets one partition replay at a time, so that live records keep the other cores.
	turn chan struct{}

	// ctx ends with the dry run. expiry calls end once nobody has asked for dryRunLife.
	ctx    context.Context
	end    context.CancelFunc
	expiry *time.Timer

	// clone and cloneErr are set when cloned is closed.
	cloned   chan struct{}
	clone    *store.DB
	cloneErr error
	// cloneInUse is held for reading by each batch, and for writing while the clone is deleted.
	cloneInUse sync.RWMutex
	// deleted is closed once the clone is deleted.
	deleted chan struct{}
}

func newDryRun(ctx context.Context, id string) *dryRun {
	run := &dryRun{
		id:         id,
		partitions: map[int32]*dryRunPartition{},
		turn:       make(chan struct{}, 1),
		cloned:     make(chan struct{}),
		deleted:    make(chan struct{}),
	}
	run.ctx, run.end = context.WithCancel(ctx)
	run.expiry = time.AfterFunc(dryRunLife, run.end)
	return run
}

// withClone waits for the clone, and keeps it from being deleted while work runs.
func (r *dryRun) withClone(ctx context.Context, work func(clone *store.DB) error) error {
	select {
	case <-r.cloned:
	case <-ctx.Done():
		return ctx.Err()
	}
	r.cloneInUse.RLock()
	defer r.cloneInUse.RUnlock()
	if r.cloneErr != nil {
		return r.cloneErr
	}
	if err := r.ctx.Err(); err != nil {
		return err
	}
	return work(r.clone)
}

// deleteClone must follow the end of ctx, which keeps later batches from the clone.
func (r *dryRun) deleteClone() error {
	r.cloneInUse.Lock()
	defer r.cloneInUse.Unlock()
	for _, part := range r.partitions {
		part.close()
	}
	if r.cloneErr != nil {
		return nil
	}
	return r.clone.Destroy()
}
