package peer

import (
	"context"
	"time"

	"github.com/ringonce/ringonce/internal/admin/api"
	"github.com/ringonce/ringonce/internal/kafka"
	"github.com/ringonce/ringonce/internal/stream"
)

// Erase asks an owner of either role to remove a call's personal data from its partition.
const Erase Question[EraseRequest, EraseReply] = "erase"

// EraseRequest is one operator's request to erase a call.
type EraseRequest struct {
	CallSID string           `json:"call_sid"`
	Entry   api.ErasureEntry `json:"entry"`
	// IsDryRun asks only for the reply, and changes nothing.
	IsDryRun bool `json:"dry_run"`
	// SecondApprover allows the erasure only if another operator has asked for it too. The processor's
	// first partition of the call's path decides that, so it must be asked before any other.
	SecondApprover bool `json:"second_approver"`
	// OutboxEnd is the end of the relay's partition of the outbox, after the processor has done its part. It
	// is zero for a partition that is not on the call's path.
	OutboxEnd int64 `json:"outbox_end"`
	// SegmentAge is the [kafka.Retention.SegmentAge] of the role's changelog.
	SegmentAge time.Duration `json:"segment_age"`
}

// EraseReply is a partition's part of an [api.Erasure].
type EraseReply struct {
	IsKnown             bool               `json:"known"`
	NeedsSecondOperator bool               `json:"needs_second_operator"`
	Items               []api.ErasedItem   `json:"items"`
	History             []api.ErasureEntry `json:"history"`
}

// ServeErasures makes the server answer [Erase] like [ServeInTask], and purge the partition after an erasure.
func ServeErasures[T stream.Task](s *Server, erase func(T, EraseRequest) (EraseReply, error)) {
	Serve(s, Erase, func(ctx context.Context, partition int32, request EraseRequest) (EraseReply, error) {
		var reply EraseReply
		work := func(task stream.Task) (err error) {
			reply, err = erase(task.(T), request)
			return err
		}
		var err error
		if request.IsDryRun {
			err = s.member.Do(ctx, partition, work)
		} else {
			err = s.member.DoAndPurge(ctx, partition, request.SegmentAge, work)
		}
		if err != nil {
			return EraseReply{}, err // The command may still be running, and writing to reply.
		}
		return reply, nil
	})
}

// Retentions reads how long each topic can keep personal data.
func (c *Client) Retentions(ctx context.Context) ([]kafka.Retention, error) {
	conn, err := c.connect(ctx)
	if err != nil {
		return nil, err
	}
	return conn.Retentions(ctx, conn.client)
}

// OutboxEnd returns the offset after the last effect in a partition of the outbox.
func (c *Client) OutboxEnd(ctx context.Context, partition int32) (int64, error) {
	conn, err := c.connect(ctx)
	if err != nil {
		return 0, err
	}
	return kafka.EndOf(ctx, conn.client, conn.Topics.Outbox, partition)
}
