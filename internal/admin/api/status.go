package api

import (
	"cmp"
	"time"

	"github.com/ringonce/ringonce/internal/base/timeutil"
	"github.com/ringonce/ringonce/internal/books"
	"github.com/ringonce/ringonce/internal/event"
)

// Status describes the whole installation. It is the answer to GET /v1/status.
type Status struct {
	Processes    []Process     `json:"processes,omitempty"`
	Partitions   []Partition   `json:"partitions"`
	Destinations []Destination `json:"destinations"`
	// DeadLetters counts the unclosed dead letters by reason.
	DeadLetters map[event.Reason]int64 `json:"dead_letters"`
	// Faults are changes to the topics that break the guarantees.
	Faults []Fault `json:"faults,omitempty"`
	// Unavailable lists the partitions that did not answer or are not running. The counts above
	// leave them out.
	Unavailable      []Unavailable      `json:"unavailable,omitempty"`
	OpenTransactions []OpenTransaction  `json:"open_transactions,omitempty"`
	DifferentSources []SourceDifference `json:"different_sources,omitempty"`
	UnfinishedGrowth *Growth            `json:"unfinished_growth,omitempty"`
	// Reconciling has the sources with api.every.
	Reconciling []books.Health `json:"reconciling,omitempty"`
}

// OpenTransaction is a producer's unfinished transaction, which keeps the processor from reading on
// in a partition of the events topic. Problem and Fix are sentences for the operator.
type OpenTransaction struct {
	Topic     string `json:"topic"`
	Partition int32  `json:"partition"`
	// TransactionalID is empty if Kafka does not reveal it to this installation's user.
	TransactionalID string    `json:"transactional_id,omitempty"`
	Since           time.Time `json:"since"`
	Problem         string    `json:"problem"`
	Fix             string    `json:"fix"`
}

// Fault says what is wrong with a topic, and how to fix it.
type Fault struct {
	Topic   string `json:"topic"`
	Problem string `json:"problem"`
	Fix     string `json:"fix"`
}

// The states of a partition at its owner.
const (
	StateRestoring = "restoring"
	StateRunning   = "running"
	StateStopped   = "stopped"
)

// StateUnavailable is the state of a partition for which no owner answers.
const StateUnavailable = "unavailable"

// The states of a [Standby].
const (
	StateWarming = "warming"
	StateStandby = "standby"
)

// Restore is the progress of rebuilding a partition's local state, in offsets of its changelog.
type Restore struct {
	Done int64 `json:"done"`
	Left int64 `json:"left"`
	// SecondsLeft is an estimate. It is nil unless the restore is catching up with the changelog.
	SecondsLeft *int64 `json:"seconds_left,omitempty"`
}

// Percent returns how much of the restore is done, from 0 to 100.
func (r *Restore) Percent() int64 { return 100 * r.Done / max(1, r.Done+r.Left) }

// Standby is a process that keeps a partition's local state up to date without owning the
// partition: a standby or a warm-up replica. Process is its URL.
type Standby struct {
	Partition int32   `json:"partition"`
	Process   string  `json:"process"`
	State     string  `json:"state"`
	Restore   Restore `json:"restore"`
}

// Partition is the status of one partition in one role.
type Partition struct {
	Role      string `json:"role"`
	Partition int32  `json:"partition"`
	// Owner is the URL of the process that owns the partition.
	Owner string `json:"owner,omitempty"`
	// State is running, restoring, stopped or unavailable.
	State string `json:"state"`
	// Lag is how many offsets of its input the role has yet to handle, or nil if that is not known.
	Lag *int64 `json:"lag,omitempty"`
	// Restore is set while the partition is restoring, and Replay during a rewind or a resend.
	Restore  *Restore    `json:"restore,omitempty"`
	Replay   *ReplayPart `json:"replay,omitempty"`
	Standbys []Standby   `json:"standbys,omitempty"`
	// CallLists is set in a running partition of the processor that a growth has added.
	CallLists *CallLists `json:"call_lists,omitempty"`
}

// Destination is the status of one destination: its health, and the deliveries that wait for it.
type Destination struct {
	Name string `json:"name"`
	// Configured is false if the destination has left the configuration but is still in the state.
	Configured bool `json:"configured"`
	// Paused is set if the destination is paused on any partition.
	Paused           *Pause `json:"paused,omitempty"`
	PausedPartitions int    `json:"paused_partitions,omitempty"`
	// BreakerOpen is true if at least one process's circuit breaker holds requests back.
	BreakerOpen bool `json:"breaker_open"`
	// Held is true if the destination lacks something that every effect needs, such as a table.
	// LastFailure says what. Its deliveries use up no attempts and no time meanwhile.
	Held bool `json:"held,omitempty"`
	// GroupsBackingOff counts the groups of deliveries that are held back because they keep failing.
	// It is the highest count of any one process.
	GroupsBackingOff int `json:"groups_backing_off,omitempty"`
	// LookupProblem says why the destination's lookup seems to be set up wrongly. It is set only
	// while the outcome of some delivery is unknown.
	LookupProblem string `json:"lookup_problem,omitempty"`
	// LastFailure describes a process's latest request, if that request failed. It never quotes the
	// destination's answer.
	LastFailure string `json:"last_failure,omitempty"`
	// Deliveries counts the unfinished deliveries by state.
	Deliveries map[string]int64 `json:"deliveries"`
	// WaitingSince is when the oldest waiting effect began to wait. Effects that are held up by a
	// dead letter don't count.
	WaitingSince time.Time `json:"waiting_since,omitzero"`
}

// Waited returns how long the oldest effect has waited, or zero if none waits.
func (d *Destination) Waited(now time.Time) time.Duration {
	if d.WaitingSince.IsZero() {
		return 0
	}
	return max(0, now.Sub(d.WaitingSince))
}

// Add merges in one more partition's status of the same destination.
func (d *Destination) Add(part Destination) {
	d.Configured = d.Configured || part.Configured
	d.BreakerOpen = d.BreakerOpen || part.BreakerOpen
	d.Held = d.Held || part.Held
	d.PausedPartitions += part.PausedPartitions
	if d.Paused == nil {
		d.Paused = part.Paused
	}
	d.LastFailure = cmp.Or(d.LastFailure, part.LastFailure)
	d.LookupProblem = cmp.Or(d.LookupProblem, part.LookupProblem)
	d.GroupsBackingOff = max(d.GroupsBackingOff, part.GroupsBackingOff)
	for state, count := range part.Deliveries {
		d.Deliveries[state] += count
	}
	d.WaitingSince = timeutil.Earliest(d.WaitingSince, part.WaitingSince)
}

// Pause says who paused a destination, when and why.
type Pause struct {
	Time time.Time `json:"time"`
	Who  string    `json:"who"`
	Why  string    `json:"why,omitempty"`
}

// Remark is the body of a request to pause or resume a destination.
type Remark struct {
	Why string `json:"why,omitempty"`
}
