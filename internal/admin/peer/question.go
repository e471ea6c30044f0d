// Package peer lets any process put a question to a partition's owner, over the owner's admin
// listener.
//
// Owners are found in their consumer group. A question is signed with the
// installation's secret, so no user's token travels and none needs configuring.
// A question that gets no answer is asked again, of whoever owns the partition by
// then, so every question must be safe to repeat.
package peer

import (
	"strconv"
	"time"

	"github.com/ringonce/ringonce/internal/admin/api"
	"github.com/ringonce/ringonce/internal/admin/stats/daily"
	"github.com/ringonce/ringonce/internal/admin/stats/history"
	"github.com/ringonce/ringonce/internal/deadletter"
	"github.com/ringonce/ringonce/internal/event"
	"github.com/ringonce/ringonce/internal/stream"
	"github.com/ringonce/ringonce/internal/stream/replay"
)

// Question is the name of something that can be asked with an In, and is answered with an Out.
type Question[In, Out any] string

// The questions. A rolling upgrade mixes releases, so their names never change, and their documents
// only ever gain fields.
const (
	// Summarize asks for the partition's part of the status.
	Summarize Question[struct{}, Summary] = "summary"
	// Timeline asks for the timeline of the call with the given id.
	Timeline Question[string, api.Timeline] = "timeline"
	// TimelineOfKey asks for a timeline by the call's hash, the first half of an idempotency key.
	TimelineOfKey Question[event.CallHash, api.Timeline] = "timeline-of-key"
	// DailyCounters asks for the partition's counters of the given days.
	DailyCounters Question[daily.Days, []daily.Day] = "tally"
	// ListLetters asks for a page of the dead letters that match a filter.
	ListLetters Question[api.LetterFilter, api.LetterPage] = "list"
	// FindLetters asks for dead letters by their ids.
	FindLetters Question[Search, []api.Letter] = "find"
	// Decide asks the owner to carry out a decision about dead letters.
	Decide Question[deadletter.DecisionRequest, []api.DecisionResult] = "decide"
	// Verdict asks the processor for its verdict on the record whose header has the given token.
	Verdict Question[string, api.Verdict] = "verdict"
	// SetPause asks the relay to pause or resume a destination. The answer says whether the relay
	// knows the destination.
	SetPause Question[PauseRequest, bool] = "pause"

	// StartReplay asks the owner to start its part of a rewind or a resend.
	StartReplay Question[replay.Request, replay.Progress] = "replay"
	// ReplayProgress asks how far the replay with the given id has come.
	ReplayProgress Question[string, replay.Progress] = "replay-progress"
	// CancelReplay asks the owner to end the replay with the given id.
	CancelReplay Question[string, replay.Progress] = "replay-cancel"
	// ForwardDryRun hands the processor records that a dry run has forwarded to its partition.
	ForwardDryRun Question[stream.DryRunForward, stream.DryRunReply] = "parcel"
	// Standbys asks a process, whatever it owns, for the partitions that it follows.
	Standbys Question[struct{}, []api.Standby] = "standbys"
	// MetricsHistory asks a process, whatever its roles, for its samples since the given time.
	MetricsHistory Question[time.Time, history.Record] = "pulse"
)

// Summary is a partition's part of the status. A partition that is not running has only its State,
// and while it is restoring also Restore.
type Summary struct {
	State        string                 `json:"state"`
	DeadLetters  map[event.Reason]int64 `json:"dead_letters"`
	Destinations []api.Destination      `json:"destinations"`
	Restore      *api.Restore           `json:"restore,omitempty"`
	// Replay is set while a rewind or a resend is under way.
	Replay *api.ReplayPart `json:"replay,omitempty"`
	// CallLists is set in a partition of the processor that a growth has added.
	CallLists *api.CallLists `json:"call_lists,omitempty"`
}

// Search names dead letters by their ids.
type Search struct {
	IDs         []string `json:"ids"`
	WithPayload bool     `json:"with_payload"`
}

// PauseRequest pauses a destination, or resumes it if Pause is nil.
type PauseRequest struct {
	Destination string     `json:"destination"`
	Pause       *api.Pause `json:"pause"`
}

// RolePartition is one role's work on one partition.
type RolePartition struct {
	Role      string
	Partition int32
}

// AnyRole takes the place of the role in the path of a question to a process as a whole.
const AnyRole = "process"

// anyPartition takes the place of the partition in the path of a question to a process.
const anyPartition = -1

const (
	timeHeader      = "Ringonce-Peer-Time"
	signatureHeader = "Ringonce-Peer-Signature"
	// clockTolerance bounds how long a question that was overheard can be repeated.
	clockTolerance = 5 * time.Minute
	// answerWithin is how long an owner may take to answer before the question is asked again.
	answerWithin = 4 * time.Second
)

// Prefix is where a role's handler belongs on the admin listener.
func Prefix(role string) string { return "/peer/v1/" + role + "/" }

func pathOf(place RolePartition, question string) string {
	return Prefix(place.Role) + question + "/" + strconv.Itoa(int(place.Partition))
}

// sign computes a question's signature, which covers its path, its time and its body.
func sign(keyer *event.Keyer, path, sentAt string, body []byte) []byte {
	return keyer.Sign([]byte(signatureHeader), []byte(path), []byte(sentAt), body)
}
