package ingest

import (
	"cmp"
	"net/http"

	"github.com/ringonce/ringonce/internal/admin/api"
	"github.com/ringonce/ringonce/internal/event"
	"github.com/ringonce/ringonce/internal/source"
)

// receipt tells a sender what was stored. Key and CallSID are the same for every copy of an event.
type receipt struct {
	// Key is the event's idempotency key.
	Key string `json:"key"`
	// CallSID is empty if the body names no call.
	CallSID string `json:"call_sid"`

	// Verdict and EffectIDs are set only for a sender that waits, and only if they come in time.
	Verdict   event.Verdict `json:"verdict,omitempty"`
	EffectIDs []string      `json:"effect_ids,omitzero"`
	// awaitedAs is the token by which to ask for the verdict, and path has the partitions that may give it.
	awaitedAs string
	path      []int32
}

// receipts has a receipt for each event of a request.
type receipts []receipt

// write answers a request that was stored, and returns the status that it sent.
func (r receipts) write(w http.ResponseWriter, h *hook) int {
	if len(r) == 1 {
		w.Header().Set("Ringonce-Receipt", r[0].Key)
	}
	// A sender that asks to wait wants the verdicts, so it gets a body whatever its provider says.
	if status := successStatus(h.source); status != http.StatusAccepted && h.wait == 0 {
		w.WriteHeader(status)
		return status
	}
	type answer struct {
		Receipts receipts `json:"receipts"`
	}
	api.WriteJSON(w, http.StatusAccepted, answer{Receipts: r})
	return http.StatusAccepted
}

// successStatus returns the status with which a source's sender is told that its request is stored.
func successStatus(src *source.Source) int {
	return cmp.Or(src.AnswerStatus, src.Descriptor.AnswerStatus, http.StatusAccepted)
}

// problem is an answer that reports an error. Its detail is sent to the sender.
type problem struct {
	status int
	detail string
}

var noSuchPath = problem{
	status: http.StatusNotFound,
	detail: "events go to /v1/hooks/SOURCE, and operations to /v1/operations/KIND or /mcp; GET /v1/openapi.yaml describes them",
}

// write sends the answer, and returns its status.
func (p problem) write(w http.ResponseWriter) int {
	api.NewProblem(p.status, p.detail).Write(w)
	return p.status
}
