package toolapi

import (
	"context"
	"net/http"
	"time"

	"github.com/ringonce/ringonce/internal/admin/peer"
	"github.com/ringonce/ringonce/internal/base/timeutil"
	"github.com/ringonce/ringonce/internal/base/tracing"
	"github.com/ringonce/ringonce/internal/event"
	"github.com/ringonce/ringonce/internal/relay/operation"
)

// inquiry puts one checked request to the relays. That takes one owner, or two if the operation is
// shared: the owner of the key, and then the owner of the operation to which the key leads. After a
// growth, each of the two may be reached through the ancestors of its partition.
type inquiry struct {
	*request
	service *service
	began   time.Time
	// parsed has the arguments of a request to start.
	parsed operation.Arguments
	// invalid says why the arguments can't start an operation. It counts only if there is none yet.
	invalid error
}

// run returns the caller's answer. An error means that an owner did not reply, so the request may or
// may not have been accepted.
func (q *inquiry) run(ctx context.Context) (answer, error) {
	var keyHash, shared event.SubjectID
	err := q.withKeyer(ctx, func(keyer *event.Keyer) {
		keyHash = keyer.Operation(q.caller.Tenant, q.kind.Kind, q.key)
		if q.isOncePerCall() {
			shared = keyer.SharedOperation(q.caller.Tenant, q.kind.Kind, q.callSID, q.parsed.Canonical)
		}
	})
	if err != nil {
		return answer{}, err
	}
	if q.key == "" {
		return q.ask(ctx, shared, event.SubjectID{})
	}
	a, err := q.ask(ctx, keyHash, shared)
	if err != nil || q.keyFrom != fromSession || !a.isOfAnotherRequest(q.request) {
		return a, err
	}
	// The header may be the same for a whole session, or for all sessions. It then says nothing about
	// this tool call, which only its call and its arguments can identify.
	if q.isOncePerCall() {
		q.key = ""
		return q.ask(ctx, shared, event.SubjectID{})
	}
	return refusal(http.StatusUnprocessableEntity, "this key was already used with other arguments, or in another call"), nil
}

// withKeyer calls work with a Keyer, or fails if none is available in time.
func (q *inquiry) withKeyer(ctx context.Context, work func(*event.Keyer)) error {
	deadline := time.Now().Add(timeLeft(ctx, minTimeout))
	return q.service.withKeyer(deadline, func(keyer *event.Keyer) error {
		work(keyer)
		return nil
	})
}

// timeLeft returns the time until ctx's deadline, but no more than limit.
func timeLeft(ctx context.Context, limit time.Duration) time.Duration {
	if deadline, ok := ctx.Deadline(); ok {
		return min(time.Until(deadline), limit)
	}
	return limit
}

// ask asks the owner of a hash, and follows the hash's alias if it has one. Unless shareAs is zero, a
// hash that is new becomes an alias of it.
func (q *inquiry) ask(ctx context.Context, keyHash, shareAs event.SubjectID) (answer, error) {
	q.keyHash = keyHash.String()
	question := peer.OperationRequest{
		Verb:     q.verb,
		KeyHash:  keyHash,
		ID:       operation.NewID(keyHash),
		Tenant:   q.caller.Tenant,
		Kind:     q.kind.Kind,
		CallSID:  q.callSID,
		Minted:   operation.MintedAt(q.key),
		OfCancel: q.verb == peer.Cancel,
		Trace:    tracing.From(ctx),
	}
	// Invalid arguments can start nothing, but the owner still gets their fingerprint. They may have
	// run under an earlier schema, and then the caller needs that result, not advice to correct them.
	if q.invalid == nil {
		question.Arguments = q.parsed.JSON
		question.ShareAs = shareAs
	}
	err := q.withKeyer(ctx, func(keyer *event.Keyer) { question.Fingerprint = keyer.Arguments(keyHash, q.parsed.Canonical) })
	if err != nil {
		return answer{}, err
	}
	reply, err := q.askOwner(ctx, question)
	if err != nil {
		return answer{}, err
	}
	if reply.SharedAs != (event.SubjectID{}) {
		q.keyHash = reply.SharedAs.String()
	}
	if reply.Finding != peer.Shared {
		return q.answerFor(&question, &reply), nil
	}

	a, err := q.ask(ctx, reply.SharedAs, event.SubjectID{})
	// The caller can count on its key only for as long as both the alias and the operation last.
	a.ExpiresAt = timeutil.Earliest(a.ExpiresAt, reply.KeyExpires)
	return a, err
}

// askOwner puts a question to the relay that owns its hash. While the operation is unfinished and the
// caller's wait lasts, it asks again. It returns the latest reply, or an error if there was none.
func (q *inquiry) askOwner(ctx context.Context, question peer.OperationRequest) (peer.OperationReply, error) {
	wait := min(q.wait, maxWait)
	ctx, cancel := context.WithDeadline(ctx, q.began.Add(max(wait+replyGrace, minTimeout)))
	defer cancel()
	var latest peer.OperationReply
	for {
		question.Wait = wait - time.Since(q.began)
		got, err := q.service.peers.AskAboutOperation(ctx, &question)
		// Once the operation has been found, its last known state is a better answer than a failure.
		if latest.Finding != "" && (err != nil || got.Finding != peer.Found) {
			return latest, nil
		}
		if err != nil {
			return latest, err
		}
		latest = got
		if latest.IsAtRest(&question) || time.Since(q.began) >= wait {
			return latest, nil
		}
		// The owner has the request, so further questions only read.
		question.Verb = peer.Read
		question.Arguments = nil
	}
}

// answerFor turns the owner's reply into the caller's answer.
func (q *inquiry) answerFor(question *peer.OperationRequest, reply *peer.OperationReply) answer {
	switch reply.Finding {
	case peer.Found:
		reply.Operation.IdempotencyKey = q.key // the owner knows only its hash
		// Whatever this request started has the id that the question proposed.
		replayed := reply.Awaited(question).ID != question.ID.String()
		return answer{Operation: reply.Operation, replayed: replayed}
	case peer.Mismatch:
		return refusal(http.StatusUnprocessableEntity,
			"this key was already used with other arguments, and that operation stands; a new operation needs a new key")
	case peer.Forgotten:
		return refusal(http.StatusGone,
			"this key is a UUIDv7 that is older than dedup.window, so ringonce can't tell whether it was used; "+
				"check in the tool's own records before you use a new key")
	case peer.Absent:
		if q.invalid != nil {
			return refusal(http.StatusBadRequest, "%v", q.invalid)
		}
		return refusal(http.StatusNotFound, "no operation has this key: it was never accepted, or it has expired")
	default:
		return refusal(http.StatusServiceUnavailable,
			"the relay does not have this kind in its configuration yet; ask again later with the same key")
	}
}
