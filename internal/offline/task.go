// Package offline runs the processor's work on one partition without Kafka, for `ringonce explain`
// and for tests.
//
// [Setup] and [Task] are the argument and the result of processor.OpenOffline. They are declared
// here so that the public package need not promise them. [Runner] drives such a task on a state
// in memory.
package offline

import (
	"time"

	"github.com/ringonce/ringonce/config"
	"github.com/ringonce/ringonce/internal/deadletter"
	"github.com/ringonce/ringonce/internal/event"
	"github.com/ringonce/ringonce/internal/kafka"
	"github.com/ringonce/ringonce/internal/stream"
	"github.com/ringonce/ringonce/internal/stream/replay"
)

// Setup is what a [Task] runs on. The task works as partition 0.
type Setup struct {
	Config *config.Config
	// Cluster gives the topics' names and limits. The task never connects to it.
	Cluster *kafka.Cluster
	Keyer   *event.Keyer
	Tx      Transaction
	// Now stands in for the wall clock.
	Now func() time.Time
}

// Transaction stands in for [stream.Tx]. It holds the state, and takes the records that the task
// produces.
type Transaction interface {
	deadletter.Transaction
	Count(rewindID string, outcome replay.Outcome)
	EndBatch()
	ExcludeOlderReleases()
}

// Task is the processor's work on one partition. Its caller takes the place of the stream engine.
type Task interface {
	stream.Task
	deadletter.Executor
	// Letters returns the partition's dead letters.
	Letters() *deadletter.Store
	// Verdicts lists the verdicts that were given since the last call of Committed.
	Verdicts() []Judged
}

// Judged is the verdict on one copy of an event. `ringonce explain --json` prints it.
type Judged struct {
	Verdict event.Verdict `json:"verdict"`
	Type    event.Type    `json:"type,omitempty"`
	Subject string        `json:"subject,omitempty"`
	Key     string        `json:"key"`
	// Unknown is a value in the event that its provider does not know.
	Unknown *event.UnknownValue `json:"unknown,omitempty"`
}
