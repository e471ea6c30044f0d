// Package replay has the stream engine's vocabulary for replays. A replay feeds a task input that
// it has handled before, in turn with live records. The processor's replay is called a rewind, and
// the relay's a resend.
//
// The package does no I/O. Processes exchange these types as JSON, and a rolling upgrade mixes
// releases, so the types only ever gain fields.
package replay

import "time"

// Job is one replay, as a task sees it.
type Job struct {
	// ID is empty for a replay that was caused by a reset of the group's offset.
	ID string `json:"id"`
	// Terms tell the task which records are meant. The engine stores them, and does not read them.
	Terms string `json:"terms,omitempty"`
}

// Request starts a job on one partition. Every partition gets a request, if only with an empty
// range, because the job may forward records to any partition.
type Request struct {
	Job
	// DryRun runs the job on a clone of the local state, and writes nothing to Kafka.
	DryRun bool `json:"dry_run"`
	// Who is the user who asked, for the log.
	Who string `json:"who"`
	// The job covers the records that are both in the offsets [From, To) and in the times
	// [Since, Until). A zero time sets no limit. Records that the task will still handle live are left out.
	From  int64     `json:"from"`
	To    int64     `json:"to"`
	Since time.Time `json:"since,omitzero"`
	Until time.Time `json:"until,omitzero"`
}

// State says whether a job is still running on a partition.
type State string

// The states of a job.
const (
	Running  State = "running"
	Done     State = "done"
	Canceled State = "canceled"
)

// Part is how far one partition has come through a job's offsets [From, To).
type Part struct {
	Partition int32 `json:"partition"`
	State     State `json:"state"`
	From      int64 `json:"from"`
	Next      int64 `json:"next"`
	To        int64 `json:"to"`
	// Cut says that Kafka has deleted records that the request may have meant.
	Cut bool `json:"cut,omitempty"`
}

// Progress is one partition's report on a job.
type Progress struct {
	ID     string `json:"id"`
	DryRun bool   `json:"dry_run"`
	Part   Part   `json:"part"`
	// Figures count what the job has done on this partition so far. If the question named another job,
	// they count the records which that job has forwarded here.
	Figures Figures `json:"figures"`
	// Problem says why a dry run can't finish.
	Problem string `json:"problem,omitempty"`
}

// Outcome is what a task made of one replayed record. Each role has outcomes of its own, and the
// engine only counts them.
type Outcome string

// Figures counts records by their outcomes.
type Figures map[Outcome]int64

// Add merges other figures into these.
func (f Figures) Add(other Figures) {
	for outcome, count := range other {
		f[outcome] += count
	}
}
