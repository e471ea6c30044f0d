package peer

import (
	"context"
	"crypto/hmac"
	"encoding/json"
	"errors"
	"io"
	"net/http"
	"strconv"
	"time"

	"github.com/ringonce/ringonce/config"
	"github.com/ringonce/ringonce/internal/admin/api"
	"github.com/ringonce/ringonce/internal/admin/stats/daily"
	"github.com/ringonce/ringonce/internal/admin/stats/history"
	"github.com/ringonce/ringonce/internal/deadletter"
	"github.com/ringonce/ringonce/internal/event"
	"github.com/ringonce/ringonce/internal/kafka"
	"github.com/ringonce/ringonce/internal/stream"
	"github.com/ringonce/ringonce/internal/stream/ownership"
	"github.com/ringonce/ringonce/internal/stream/replay"
)

// maxQuestionBytes bounds the body of a question, unless its [admission] allows more.
const maxQuestionBytes = 1 << 20

// Task is what the server needs of every role's task.
type Task interface {
	stream.Task
	deadletter.Executor
	Letters() *deadletter.Store
	TimelineOf(hash event.CallHash, callSID string) (api.Timeline, error)
}

// Server answers questions about the partitions that one role of this process owns.
type Server struct {
	*http.ServeMux
	role string
	// member is nil in the server that answers for a process as a whole.
	member *stream.Member
	// installation returns nil while Kafka has not been reached.
	installation func(context.Context) *kafka.Installation
}

// admission is what the server demands of a question, besides its signature.
type admission struct {
	maxBytes int64
	// needsOwner refuses the question unless this process owns the partition in its path.
	needsOwner bool
}

// handler computes the answer to a question about a partition.
type handler[In, Out any] = func(ctx context.Context, partition int32, in In) (Out, error)

// NewServer returns a server for the questions that all roles share. The rules in admin about second
// approvers apply to every decision, whatever the configuration of the asking process says.
func NewServer(role string, member *stream.Member, admin *config.Admin) *Server {
	s := &Server{
		ServeMux:     http.NewServeMux(),
		role:         role,
		member:       member,
		installation: func(context.Context) *kafka.Installation { return member.Installation() },
	}
	Serve(s, Summarize, s.summarize)
	ServeInTask(s, Timeline, func(t Task, callSID string) (api.Timeline, error) {
		hash := member.Installation().NewKeyer().Call(callSID)
		return timelineOf(t, hash, callSID)
	})
	ServeInTask(s, TimelineOfKey, func(t Task, hash event.CallHash) (api.Timeline, error) {
		return timelineOf(t, hash, "")
	})
	ServeInTask(s, DailyCounters, func(t Task, days daily.Days) ([]daily.Day, error) {
		return t.Letters().Counters.Read(days)
	})
	ServeInTask(s, ListLetters, listLetters)
	ServeInTask(s, FindLetters, findLetters)
	ServeInTask(s, Decide, func(t Task, request deadletter.DecisionRequest) ([]api.DecisionResult, error) {
		request.SecondApprover = request.SecondApprover || admin.SecondApprover
		request.SecondApproverForAll = request.SecondApproverForAll || admin.SecondApproverForAll
		return t.Letters().Decide(&request, t)
	})
	Serve(s, StartReplay, member.StartReplay)
	Serve(s, ReplayProgress, member.ReplayProgress)
	Serve(s, CancelReplay, member.CancelReplay)
	serveOn(s, Standbys, admission{maxBytes: maxQuestionBytes}, s.standbys)
	serveOn(s, KnownCounts, admission{maxBytes: maxQuestionBytes}, s.knownCounts)
	s.HandleFunc("POST "+Prefix(role)+watchQuestion+"/{partition}", s.serveWatch)
	return s
}

// NewProcessServer returns a server for the questions that any process answers, whatever its roles.
// It belongs under the [Prefix] of [AnyRole].
func (c *Client) NewProcessServer(record func(ctx context.Context, since time.Time) history.Record) *Server {
	installation := func(ctx context.Context) *kafka.Installation {
		conn, err := c.connect(ctx)
		if err != nil {
			return nil
		}
		return conn.Installation
	}
	s := &Server{ServeMux: http.NewServeMux(), role: AnyRole, installation: installation}
	answer := func(ctx context.Context, _ int32, since time.Time) (history.Record, error) {
		return record(ctx, since), nil
	}
	serveOn(s, MetricsHistory, admission{maxBytes: maxQuestionBytes}, answer)
	return s
}

// ServeDryRunForwards makes the server accept the records that a dry run forwards, each of up to
// the given size.
func (s *Server) ServeDryRunForwards(recordBytes int) {
	recordAsJSON := 2 * int64(recordBytes)
	admit := admission{maxBytes: maxQuestionBytes + recordAsJSON, needsOwner: true}
	serveOn(s, ForwardDryRun, admit, s.member.ReceiveDryRunForward)
}

// summarize answers [Summarize].
func (s *Server) summarize(ctx context.Context, partition int32, _ struct{}) (Summary, error) {
	// After an error the command may still be running, so running is read only after a success.
	running := Summary{State: api.StateRunning}
	err := s.member.Do(ctx, partition, func(task stream.Task) error {
		running.DeadLetters = task.(Task).Letters().Counts()
		if relay, ok := task.(interface{ Destinations() []api.Destination }); ok {
			running.Destinations = relay.Destinations()
		}
		if processor, ok := task.(interface{ CallLists() *api.CallLists }); ok {
			running.CallLists = processor.CallLists()
		}
		return nil
	})
	if err == nil {
		progress, err := s.member.ReplayProgress(ctx, partition, "")
		if err == nil && progress.Part.State == replay.Running {
			running.Replay = new(DescribeReplayPart(progress.Part))
		}
		return running, nil
	}
	if !errors.Is(err, stream.ErrNotRunning) {
		return Summary{}, err
	}
	switch s.member.State(partition) {
	case ownership.Restoring:
		restore := describeRestore(s.member.RestoreProgress(partition))
		return Summary{State: api.StateRestoring, Restore: &restore}, nil
	case ownership.Stopped:
		return Summary{State: api.StateStopped}, nil
	default:
		return Summary{}, err
	}
}

// standbys answers [Standbys].
func (s *Server) standbys(context.Context, int32, struct{}) ([]api.Standby, error) {
	var all []api.Standby
	for _, standby := range s.member.Standbys() {
		all = append(all, describeStandby(standby))
	}
	return all, nil
}

// ServeInTask makes the server answer a question in the partition's own goroutine. The answer is
// sent once all that it wrote has committed.
func ServeInTask[T stream.Task, In, Out any](s *Server, question Question[In, Out], answer func(T, In) (Out, error)) {
	Serve(s, question, func(ctx context.Context, partition int32, in In) (Out, error) {
		var out Out
		err := s.member.Do(ctx, partition, func(task stream.Task) (err error) {
			out, err = answer(task.(T), in)
			return err
		})
		if err != nil {
			// The command may still be running, and writing to out.
			var none Out
			return none, err
		}
		return out, nil
	})
}

// Serve makes the server answer a question about the partitions that this process owns. If answer
// returns an error, the asking process repeats the question.
func Serve[In, Out any](s *Server, question Question[In, Out], answer handler[In, Out]) {
	serveOn(s, question, admission{maxBytes: maxQuestionBytes, needsOwner: true}, answer)
}

// serveOn adds the route of a question.
func serveOn[In, Out any](s *Server, question Question[In, Out], admit admission, answer handler[In, Out]) {
	pattern := "POST " + Prefix(s.role) + string(question) + "/{partition}"
	s.HandleFunc(pattern, func(w http.ResponseWriter, r *http.Request) {
		body, ok := s.authenticate(w, r, admit.maxBytes)
		if !ok {
			return
		}
		var in In
		partition, err := strconv.ParseInt(r.PathValue("partition"), 10, 32)
		if err == nil {
			err = json.Unmarshal(body, &in)
		}
		if err != nil {
			http.Error(w, "the process can't read the question; do all processes run the same release?", http.StatusBadRequest)
			return
		}
		if admit.needsOwner && s.member.State(int32(partition)) == ownership.NotOwned {
			http.Error(w, "the process does not own the partition", http.StatusMisdirectedRequest)
			return
		}
		ctx, cancel := context.WithTimeout(r.Context(), answerWithin)
		defer cancel()
		out, err := answer(ctx, int32(partition), in)
		if err != nil {
			http.Error(w, err.Error(), http.StatusServiceUnavailable)
			return
		}
		w.Header().Set("Content-Type", "application/json")
		_ = json.NewEncoder(w).Encode(out) // This fails only if the asking process has gone.
	})
}

// authenticate returns the body of a question that is recent and signed with the installation's
// secret. For any other request it writes the refusal, and returns false.
func (s *Server) authenticate(w http.ResponseWriter, r *http.Request, maxBytes int64) ([]byte, bool) {
	installation := s.installation(r.Context())
	if installation == nil {
		http.Error(w, "the process has not reached Kafka yet", http.StatusServiceUnavailable)
		return nil, false
	}
	body, err := io.ReadAll(http.MaxBytesReader(w, r.Body, maxBytes))
	sentAt := r.Header.Get(timeHeader)
	signature := []byte(r.Header.Get(signatureHeader))
	if err != nil || !hmac.Equal(signature, sign(installation.NewKeyer(), r.URL.Path, sentAt, body)) {
		http.Error(w, "this path is only for the processes of the same installation", http.StatusUnauthorized)
		return nil, false
	}
	seconds, _ := strconv.ParseInt(sentAt, 10, 64) // A time that is no number counts as long ago.
	if time.Since(time.Unix(seconds, 0)).Abs() > clockTolerance {
		http.Error(w, "the clocks of the two machines are more than five minutes apart", http.StatusUnauthorized)
		return nil, false
	}
	return body, true
}
