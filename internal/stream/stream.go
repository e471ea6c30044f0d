// Package stream runs a stateful task for each partition of a topic, exactly once: a batch's output,
// its state changes and its offset commit in one Kafka transaction, or not at all.
//
// The simple way is one transactional producer for a whole group member. It fences a former owner
// only through the offsets in its transaction, and a timer commits none. So the group only hands out
// partitions, and each partition has a transactional id of its own. What always holds:
//
//  1. An owner fences its predecessors, and ends what they left open, before it reads any state.
//  2. The changelog is the truth. Pebble is written only after a commit, atomically with the
//     changelog offset that it then reflects.
//  3. After any error the outcome is unknown, so the producer, the batch and the task are dropped,
//     and the owner starts again at 1.
//  4. The state holds the next input offset. The group's offset can ask for a rewind by being behind
//     it, and can never make the task skip.
//
// A crash leaves an open transaction, which the next owner aborts, and local state that is behind,
// which the next owner brings up to date. A standby only keeps that gap small: it takes over by the
// same steps, so no result depends on it.
//
// The decisions are made in three packages without I/O. Package placement says which process gets which
// partition, package ownership says which step a worker takes next, and package failover says when a
// peer is dead. This package does the I/O:
//
//	Member        connects the parts below, and is all that a role sees
//	group         is the process's membership of the consumer group
//	peerWatcher   removes dead processes from the group
//	workers       holds each partition's worker: an owner, a standby or an expiry
//	owner         performs the steps of an ownership.Owner, with a term for each producer
//	standby       performs the steps of an ownership.Standby
//	restorer      copies changelogs to the local state, for owners and standbys
//	replays       starts and cancels rewinds and resends; dryRuns tries them on a clone
//	purger        removes erased values from the local state's files
//	countFollower makes room for the partitions that a growth adds
//	monitor       measures lag and progress
//	topicGuard    watches for topics that are changed or replaced
package stream

import (
	"context"
	"log/slog"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/ringonce/ringonce/internal/kafka"
	"github.com/ringonce/ringonce/internal/stream/ownership"
	"github.com/ringonce/ringonce/internal/stream/replay"
)

// requestTimeout bounds each question to Kafka, with its retries.
const requestTimeout = 10 * time.Second

// Task is the work of one partition. Its methods are called from one goroutine. An error that wraps
// wire.ErrUnreadable stops the partition. After any other error the task is dropped and opened anew.
type Task interface {
	// Handle takes the next record.
	Handle(record *kgo.Record) error
	Replayer
	// Lose says that Kafka deleted the input's offsets [from, to) before they were read.
	Lose(from, to int64) error
	// CaughtUp says that every record written before the given time is handled.
	CaughtUp(asOf time.Time)
	// Finish ends a batch by writing all that it changed to the [Tx]. It returns the time, by
	// [Tx.Now], at which the task next needs CaughtUp, or the zero time for never.
	Finish() (due time.Time, err error)
	// Committed says that the batch is durable.
	Committed()
	// Close is the last call. A batch that was not Committed may have committed or not.
	Close()
}

// Replayer is what a replay needs of a task.
type Replayer interface {
	// Replay takes a record that was handled before or will be skipped, and tells [Tx.Count] what came of it.
	Replay(job replay.Job, record *kgo.Record) error
}

// Skipper is a [Replayer] that may pass over live records which it has not been given yet. Only a replay
// can bring it those records, so a replay does not leave them out.
type Skipper interface {
	// SkipsBelow returns the offset below which live records do nothing of what the job is to do.
	SkipsBelow(job replay.Job) (int64, error)
}

// Resumer is a task that chooses where its input goes on. It must itself skip the records that it
// has handled before.
type Resumer interface {
	// ResumeAt returns the first input offset that the task needs, or [AtEnd].
	ResumeAt() int64
}

// AtEnd is the offset of a [Resumer] that has no use for the records written so far.
const AtEnd = ownership.AtEnd

// Pacer is a task that gets its input in small polls, and none while it is busy.
type Pacer interface {
	// IsBusy reports whether reading should wait. The task must call [Tx.Wake] when the answer may
	// have changed.
	IsBusy() bool
}

// Drainer is a task with work under way outside Kafka.
type Drainer interface {
	// Drain is called before the last batch of a partition that is handed over. It starts no more
	// work, and waits for the work that is under way.
	Drain()
}

// Role describes what a group of processes does: its topics, and the task that it runs.
type Role struct {
	// Name is part of the group's name, the transactional ids and the data directory.
	Name      string
	Input     string
	Changelog string
	// Outputs are the other topics that a task writes to. They are watched for transactions that
	// hang. A task writes only to its own partition of each, and to any partition of Input.
	Outputs []string
	// PersonalKeys has the prefixes of the keys whose values can be personal data. A purge compacts them.
	PersonalKeys []string
	// KeepsNoInput says that a task uses a live record and its bytes only until the batch has committed.
	KeepsNoInput bool
	// ReplayName is what the log calls a replay of this role.
	ReplayName string
	// Open makes a partition's task once its state is restored. The Tx stays valid for the task's
	// life. A task that is returned together with an error is ignored, and not closed.
	Open func(cluster *kafka.Installation, partition int32, tx *Tx) (Task, error)
	// OpenDryRun is like Open for a dry run's task, which may touch nothing but its Tx. If that task
	// writes, it must be a whole [Task].
	OpenDryRun func(cluster *kafka.Installation, partition int32, tx *Tx) (Replayer, error)
	// ForwardDryRun takes records to [Member.ReceiveDryRunForward] at a partition's owner. A role
	// needs it only if its task writes to Input.
	ForwardDryRun func(ctx context.Context, partition int32, forward DryRunForward) (DryRunReply, error)
	// Watch reaches another process of the role, which answers with its [Member.Presence].
	Watch WatchFunc

	Log     *slog.Logger
	Metrics prometheus.Registerer
}

// topics lists every topic that the role reads or writes.
func (r *Role) topics() []string { return append([]string{r.Input, r.Changelog}, r.Outputs...) }
