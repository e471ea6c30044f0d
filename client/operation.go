package client

import (
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"time"
)

// State is how far an operation has come.
type State string

// The states. An operation that is unknown may have been carried out, and will be settled.
const (
	Pending   State = "pending"
	Running   State = "running"
	Unknown   State = "unknown"
	Succeeded State = "succeeded"
	Failed    State = "failed"
	Canceled  State = "canceled"
)

// IsFinal reports whether it is an outcome.
func (s State) IsFinal() bool { return s == Succeeded || s == Failed || s == Canceled }

// Operation is ringonce's record of one.
type Operation struct {
	ID       string `json:"operation_id"`
	Kind     string `json:"kind"`
	Key      string `json:"idempotency_key"`
	State    State  `json:"state"`
	Attempts int    `json:"attempts"`
	ResultID string `json:"result_id"`
	// Result is nil if the tool gave no answer, and after operations.keep_results.
	Result    *Result   `json:"result"`
	Problem   string    `json:"problem"`
	ExpiresAt time.Time `json:"expires_at"`
	// Cancel is its cancellation, which has no Kind, Key or ExpiresAt of its own.
	Cancel *Operation `json:"cancel"`
	// Replayed says that an earlier request had begun it.
	Replayed bool `json:"-"`
}

// Result is the tool's answer.
type Result struct {
	Status int             `json:"status"`
	Body   json.RawMessage `json:"body"`
	// Truncated says that the body is left out, because it was too large or did not arrive whole.
	Truncated bool `json:"truncated"`
}

var (
	// ErrUnfinished means that the outcome is not known yet.
	ErrUnfinished = errors.New("the operation is unfinished")
	// ErrExpired means that ringonce may have forgotten the key, so nothing more was sent. Whether the operation happened, only its tool can say.
	ErrExpired = errors.New("the operation has expired with its outcome unknown")
)

// Error is an answer that is no operation.
type Error struct {
	Status int
	Detail string

	isOurs     bool
	retryAfter time.Duration
}

func (e *Error) Error() string { return fmt.Sprintf("the answer was %d: %s", e.Status, e.Detail) }

// Is makes a 410 an [ErrExpired].
func (e *Error) Is(target error) bool {
	return target == ErrExpired && e.Status == http.StatusGone && e.isOurs
}

// settles reports whether ringonce has looked under the key, and so answers for earlier requests too.
func (e *Error) settles() bool {
	return e.isOurs && (e.Status == http.StatusBadRequest || e.Status == http.StatusUnprocessableEntity)
}

// isRefusal reports whether asking again would fare the same.
func isRefusal(err error) bool {
	refused, ok := errors.AsType[*Error](err)
	return ok && refused.Status < http.StatusInternalServerError &&
		refused.Status != http.StatusRequestTimeout && refused.Status != http.StatusTooManyRequests
}
