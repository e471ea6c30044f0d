package processor

import (
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/ringonce/ringonce/dedup"
	"github.com/ringonce/ringonce/internal/admin/peer"
	"github.com/ringonce/ringonce/internal/base/timeutil"
	"github.com/ringonce/ringonce/internal/calllist"
	"github.com/ringonce/ringonce/internal/callstate"
	"github.com/ringonce/ringonce/internal/deadletter"
	"github.com/ringonce/ringonce/internal/erasure"
	"github.com/ringonce/ringonce/internal/event"
	"github.com/ringonce/ringonce/internal/lifecycle"
	"github.com/ringonce/ringonce/internal/stream/replay"
)

// openCallOverhead is what an open call's record may need besides its held events' data. It is
// kept free so that the record always fits in the changelog.
const openCallOverhead = 128 << 10

// sweptPerBatch bounds how many calls the sweep looks at in one transaction.
const sweptPerBatch = 20_000

// transaction is the part of [stream.Tx] that a task uses: the partition's state, and the records
// that commit with it.
type transaction interface {
	deadletter.Transaction
	// Count adds one outcome to a rewind's figures.
	Count(rewindID string, outcome replay.Outcome)
	// EndBatch and ExcludeOlderReleases are for the adoption of a growth.
	EndBatch()
	ExcludeOlderReleases()
}

// task is the work on one partition. For each batch, the stream engine calls Handle or Replay with
// each record, then Finish, and Committed once the transaction has committed. After an error the
// engine drops the batch and the task, so no method has to undo anything.
type task struct {
	*shared
	partition int32
	tx        transaction
	keyer     *event.Keyer
	// newRecord makes an effect's record, which must not be used after [task.Committed].
	newRecord func(key string, valueBytes int) *kgo.Record

	// These are the parts of the partition's state. They read and write tx.
	adopted     callstate.Adoption
	clock       *clock
	window      *dedup.Window
	calls       *calls
	heldTraces  *heldTraces
	marks       *offsetMarks
	deadLetters *deadletter.Store
	erasures    *erasure.Marks
	callLists   *calllist.Lists // nil unless a growth has added the partition
	recovery    *recovery       // nil unless the state has been restored from a backup
	ledgerFeed  *ledgerFeed     // nil in a dry run and in an offline task

	// These are only in memory.
	scopeIndex *scopeIndex
	report     batchReport
	nextSweep  time.Time
	// listPuller is nil if callLists is, and in a dry run.
	listPuller *listPuller
	// announcedCount is the last count of the latest grow record that this task has written.
	announcedCount int32
	// releaseBooks ends the runs of the sources whose books are in the partition. It may be nil.
	releaseBooks func()
	// current is the record that is being handled, and knowledge is for its route. Both are reused, to
	// spare allocations.
	current   incoming
	knowledge knowledge
}

// The peer server asserts this at run time, when it answers a question inside a task.
var _ peer.Task = (*task)(nil)

// openTask starts a task on the state that tx holds. The function wall is the wall clock.
func (s *shared) openTask(keyer *event.Keyer, partition int32, tx transaction, wall func() time.Time) (*task, error) {
	t := &task{
		shared:     s,
		partition:  partition,
		tx:         tx,
		keyer:      keyer,
		newRecord:  newHeapRecord,
		marks:      &offsetMarks{store: tx, keep: s.cfg.Dedup.Window},
		scopeIndex: newScopeIndex(),
	}
	err := t.openAdoption()
	if err != nil {
		return nil, err
	}
	if t.clock, err = openClock(tx, wall); err != nil {
		return nil, err
	}
	if t.window, err = dedup.Open(tx, s.cfg.Dedup.Window); err != nil {
		return nil, err
	}
	if t.deadLetters, err = s.deadLetterManager.Open(tx, partition, keyer, wall); err != nil {
		return nil, err
	}
	if t.erasures, err = erasure.Open(tx); err != nil {
		return nil, err
	}
	if t.recovery, err = openRecovery(tx); err != nil {
		return nil, err
	}
	if err := t.openCallLists(); err != nil {
		return nil, err
	}
	t.calls = &calls{
		store:    tx,
		window:   t.window,
		erasures: t.erasures,
		rules: lifecycle.Rules{
			EndWait:      s.cfg.Calls.EndWait,
			Timeout:      s.cfg.Calls.Timeout,
			MaxHeldBytes: s.cluster.MaxPayloadBytes() - openCallOverhead,
		},
		emit:    t.emitDue,
		current: &t.current,
		loaded:  map[event.SubjectID]*call{},
		byHash:  map[event.CallHash]*call{},
	}
	if t.heldTraces, err = openHeldTraces(t.calls); err != nil {
		return nil, err
	}
	t.updateReceiptsGauge()
	t.startCallListGauge()
	return t, nil
}

// Lose files a dead letter about the events that Kafka deleted before they were read.
func (t *task) Lose(from, to int64) error {
	const wayOut = "have their senders repeat them, or fetch them from the provider and import them, " +
		"and raise kafka.events_retention"
	return t.deadLetters.FileGap(t.cluster.Topics.Events, from, to, wayOut)
}

// CaughtUp lets the wall clock move the partition's clock, because there is no backlog.
func (t *task) CaughtUp(asOf time.Time) { t.clock.catchUp(asOf) }

// Finish ends a batch: it fires the timers that are due, writes what the batch changed, and deletes
// some of what has expired. It returns when, by the wall clock, the task next has something to do.
func (t *task) Finish() (time.Time, error) {
	wall := t.clock.wall()
	t.announceGrowth()
	// The ledger comes first, because it may load receipts, which finishCalls lets go of.
	if err := t.ledgerFeed.work(wall); err != nil {
		return time.Time{}, err
	}
	pullDue, err := t.pullCallLists(wall)
	if err != nil {
		return time.Time{}, err
	}
	callsDue, err := t.finishCalls()
	return timeutil.Earliest(callsDue, pullDue, t.listingDue(), t.ledgerFeed.due(wall)), err
}

// finishCalls is the part of [task.Finish] that is about the calls and their dead letters.
func (t *task) finishCalls() (time.Time, error) {
	now := t.clock.now
	if now.IsZero() {
		return t.deadLetters.Finish() // the clock has not started, so there is no call yet
	}
	t.takeAnswers(now)
	callsDue, err := t.calls.finish(now)
	if err != nil {
		return time.Time{}, err
	}
	t.window.Flush()
	t.current = incoming{} // lets go of the last record's body
	if err := t.scopeIndex.buildMore(t.window); err != nil {
		return time.Time{}, err
	}
	expiryDue, err := t.deleteExpired(now)
	if err != nil {
		return time.Time{}, err
	}
	deadLettersDue, err := t.deadLetters.Finish()
	if err != nil {
		return time.Time{}, err
	}
	// Saving the clock after every batch would make an idle partition write to its changelog.
	if !t.report.isEmpty() {
		t.clock.save(t.tx)
	}
	due := t.clock.toWall(timeutil.Earliest(callsDue, expiryDue))
	return timeutil.Earliest(due, deadLettersDue), nil
}

// deleteExpired deletes a bounded part of what has expired. It returns when to go on, by the
// partition's clock.
func (t *task) deleteExpired(now time.Time) (time.Time, error) {
	if !now.Before(t.nextSweep) {
		var err error
		if t.nextSweep, err = t.window.SweepAtMost(now, t.tx.Limit(sweptPerBatch)); err != nil {
			return time.Time{}, err
		}
	}
	marksDue, err := t.marks.trim(now)
	if err != nil {
		return time.Time{}, err
	}
	recoveryDue, err := t.recovery.trim(now)
	if err != nil {
		return time.Time{}, err
	}
	due := timeutil.Earliest(t.nextSweep, marksDue, recoveryDue)
	if t.callLists == nil {
		return due, nil
	}
	listsDue, err := t.callLists.Trim(now)
	return timeutil.Earliest(due, listsDue), err
}

// Close takes the partition out of the metrics, so that it is not counted at two owners.
func (t *task) Close() {
	t.removeReceiptsGauge()
	t.closeCallLists()
	t.deadLetters.Close()
	t.ledgerFeed.close()
	t.calls.overdue.close()
	if t.releaseBooks != nil {
		t.releaseBooks()
	}
}
