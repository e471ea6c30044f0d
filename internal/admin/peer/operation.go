package peer

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/ringonce/ringonce/internal/admin/api"
	"github.com/ringonce/ringonce/internal/base/tracing"
	"github.com/ringonce/ringonce/internal/event"
	"github.com/ringonce/ringonce/internal/kafka"
	"github.com/ringonce/ringonce/internal/partitioning"
	"github.com/ringonce/ringonce/internal/relay/operation"
)

// The questions about operations. The relay answers them.
const (
	// Operate starts, cancels or reads an operation on behalf of its caller.
	Operate Question[OperationRequest, OperationReply] = "operate"
	// FindOperation takes an id or a key's hash. Its answer is nil if there is no such operation.
	FindOperation Question[operation.ID, *api.OperationDetail] = "operation"
)

// Verb says what a caller wants done with the operation of an idempotency key.
type Verb string

// The verbs.
const (
	Start  Verb = "start"
	Cancel Verb = "cancel"
	Read   Verb = "read"
)

// OperationRequest is a caller's request, which the gateway has authorised and passes to the relay.
type OperationRequest struct {
	Verb    Verb            `json:"verb"`
	KeyHash event.SubjectID `json:"key_hash"`
	// ID becomes the id of the operation or the cancellation, if this request creates one. The
	// gateway chooses it, and so can tell its own retry from a caller's repeated request.
	ID      operation.ID `json:"id"`
	Tenant  string       `json:"tenant"`
	Kind    string       `json:"kind"`
	CallSID string       `json:"call_sid"`
	// Minted is the time inside the idempotency key if that is a UUIDv7, and otherwise zero.
	Minted time.Time `json:"minted"`

	// Fingerprint is a hash of the arguments, to compare with those that the key first came with.
	Fingerprint operation.Fingerprint `json:"fingerprint"`
	// Arguments is nil if the request must not start an operation, for example because the
	// arguments do not fit the schema. The fingerprint is compared even then.
	Arguments []byte `json:"arguments"`
	// ShareAs, unless it is zero, says that a new key must not get an operation of its own. The key
	// shares the operation that is stored under this hash.
	ShareAs event.SubjectID `json:"share_as,omitzero"`
	// Referral is the last one that the gateway was given for this request. It is zero at the first partition.
	Referral operation.Referral `json:"referral,omitzero"`

	// Wait is how long the relay may delay its answer while the operation is still running.
	Wait time.Duration `json:"wait"`
	// OfCancel makes the request wait for the cancellation instead of the operation itself.
	OfCancel bool `json:"of_cancel"`
	// Trace is the trace context for the tool's requests, if this request leads to any.
	Trace tracing.Context `json:"trace,omitempty"`
}

// Finding says what the relay found under an idempotency key.
type Finding string

// The findings. Only Found comes with an operation.
const (
	Found  Finding = "found"
	Absent Finding = "absent"
	// Mismatch means that the key was first used with other arguments.
	Mismatch Finding = "mismatch"
	// Shared means that the key's operation is stored under another hash, whose owner must be asked.
	Shared Finding = "shared"
	// Referred means that the partition lacks the key, and that the reply's Referral names the next to ask.
	Referred Finding = "referred"
	// Forgotten means that the key is a UUIDv7, and so old that its record may have expired.
	Forgotten Finding = "forgotten"
	// UnknownKind means that the relay's configuration lacks the kind, so it is older or newer than
	// the gateway's.
	UnknownKind Finding = "unknown_kind"
)

// OperationReply is the relay's answer. It is sent only after the relay's changes have committed.
type OperationReply struct {
	Finding   Finding       `json:"finding"`
	Operation api.Operation `json:"operation"`
	// SharedAs is the hash under which the key's operation is stored, and KeyExpires is when the key
	// stops leading there. Both are zero unless the key's operation is shared.
	SharedAs   event.SubjectID `json:"shared_as,omitzero"`
	KeyExpires time.Time       `json:"key_expires,omitzero"`
	// Referral is set only with the finding Referred.
	Referral operation.Referral `json:"referral,omitzero"`
}

// Awaited returns the step that the request waits for: the operation or its cancellation.
func (r *OperationReply) Awaited(request *OperationRequest) *api.OperationStep {
	if request.OfCancel && r.Operation.Cancel != nil {
		return r.Operation.Cancel
	}
	return &r.Operation.OperationStep
}

// IsAtRest reports whether there is no point in waiting for a later reply: there is no operation,
// the awaited step has ended, or a person must decide first.
func (r *OperationReply) IsAtRest(request *OperationRequest) bool {
	return r.Finding != Found || r.Awaited(request).IsAtRest() || r.Operation.DeadLetter != ""
}

// AskAboutOperation puts a request to the partition that has its key, or else to the key's home. It
// leaves the last referral in the request, so that a further call goes straight to the partition that
// has replied. It needs no current partition count, because the partitions refer it along the key's path.
func (c *Client) AskAboutOperation(ctx context.Context, request *OperationRequest) (OperationReply, error) {
	partition := kafka.HomeOf(request.ID.KeyPart(), c.cluster.Counts().All.First())
	if request.Referral.IsPassed {
		partition = request.Referral.To
	}
	// Finding the owner uses up a part of the caller's wait, above all during a failover. An owner that
	// was told the whole wait would reply after the caller's deadline.
	waitEnds := time.Now().Add(request.Wait)
	current := func() OperationRequest {
		request.Wait = time.Until(waitEnds)
		return *request
	}
	for {
		answer, err := askAnew(ctx, c, Operate, RolePartition{Role: kafka.Relay, Partition: partition}, current)
		if err != nil || answer.Value.Finding != Referred {
			return answer.Value, err
		}
		request.Referral = answer.Value.Referral
		partition = request.Referral.To
	}
}

// LookUpOperation returns the operation that has an id or a key's hash, or nil if there is none. A
// partition of the key's path that does not answer is an error.
func (c *Client) LookUpOperation(ctx context.Context, id operation.ID) (*api.OperationDetail, error) {
	known := c.cluster.Counts().Open
	found, err := c.lookUpOnPath(ctx, id, known)
	if found != nil || err != nil {
		return found, err
	}
	// The operation may be on a partition that this process has not heard of yet.
	conn, err := c.connect(ctx)
	if err != nil {
		return nil, err
	}
	counts, err := conn.ReadCounts(ctx, conn.client)
	if err != nil || slices.Equal(counts.Open, known) {
		return nil, err
	}
	return c.lookUpOnPath(ctx, id, counts.Open)
}

func (c *Client) lookUpOnPath(ctx context.Context, id operation.ID, history partitioning.History) (*api.OperationDetail, error) {
	for _, partition := range kafka.PathOf(id.KeyPart(), history) {
		answer, err := Ask(ctx, c, FindOperation, RolePartition{Role: kafka.Relay, Partition: partition}, id)
		if err != nil {
			missing := api.Unavailable{Role: kafka.Relay, Partition: partition, Error: err.Error()}
			return nil, errors.New(api.DescribeMissing([]api.Unavailable{missing}))
		}
		if answer.Value != nil {
			return answer.Value, nil
		}
	}
	return nil, nil
}
