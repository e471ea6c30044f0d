package stream

import (
	"context"
	"errors"
	"fmt"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/ringonce/ringonce/internal/cluster"
	"github.com/ringonce/ringonce/internal/wire"
)

const positionVersion = 1

// position is how far a partition has read its input.
type position struct {
	next int64
	// A rewind is a second cursor, over [replayNext, replayEnd).
	replayNext, replayEnd int64
}

func (p position) rewinding() bool { return p.replayNext < p.replayEnd }

func (p position) encode() []byte {
	w := wire.NewWriter(positionVersion)
	w.Int(p.next)
	w.Int(p.replayNext)
	w.Int(p.replayEnd)
	return w
}

func decodePosition(value []byte) (position, error) {
	var p position
	r := wire.NewReader("the input position", positionVersion, value)
	p.next, p.replayNext, p.replayEnd = r.Int(), r.Int(), r.Int()
	return p, r.Finish()
}

// findPosition compares the state's position with the log and the group's offset.
func (t *term) findPosition(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	var log cluster.Bounds
	var groupOffset int64
	err := whileBusy(ctx, func() (err error) {
		if log, err = cluster.BoundsOf(ctx, t.producer.client, t.role.Input, t.partition); err == nil {
			groupOffset, err = t.groupOffset(ctx)
		}
		return err
	})
	if err != nil {
		return err
	}
	stored, err := t.local.Get([]byte(positionKey))
	if err != nil {
		return err
	}
	p := position{next: log.Start}
	if stored != nil {
		if p, err = decodePosition(stored); err != nil {
			return err
		}
	}
	if stored != nil && groupOffset == p.next {
		t.saved = p // otherwise the first batch puts both right
	}
	resumer, resumes := t.task.(Resumer)
	if resumes {
		p, groupOffset = position{next: resumer.ResumeAt()}, noOffset
	}

	switch {
	case p.next > log.End:
		return fmt.Errorf("%w: %s ends at offset %d, and offsets up to %d were handled; repair the brokers that lost them, or %s",
			errLogChanged, t.role.Input, log.End, p.next, cluster.NewInstallation)
	case p.next < log.Start:
		t.log.Error("records were deleted before they were read; "+t.role.IfLost,
			"topic", t.role.Input, "from_offset", p.next, "to_offset", log.Start)
		t.metrics.lostOffsets.Add(float64(log.Start - p.next))
		p.next = log.Start
	case groupOffset != noOffset && max(groupOffset, log.Start) < p.next:
		t.log.Info("rewinding, because the group's offset was reset", "from_offset", groupOffset, "up_to_offset", p.next)
		if !p.rewinding() || groupOffset < p.replayNext {
			p.replayNext = groupOffset
		}
		p.replayEnd = p.next
	}
	if p.rewinding() {
		p.replayNext = max(p.replayNext, log.Start)
	}
	t.position = p
	return nil
}

// groupOffset waits out any transaction that holds one, or an offset that was
// just committed could be mistaken for a rewind.
func (t *term) groupOffset(ctx context.Context) (int64, error) {
	group := kmsg.NewOffsetFetchRequestGroup()
	group.Group = t.group
	group.Topics = []kmsg.OffsetFetchRequestGroupTopic{{Topic: t.role.Input, TopicID: t.inputID, Partitions: []int32{t.partition}}}
	request := kmsg.NewPtrOffsetFetchRequest()
	request.RequireStable, request.Groups = true, []kmsg.OffsetFetchRequestGroup{group}
	response, err := request.RequestWith(ctx, t.producer.client)
	offset := int64(noOffset)
	if err == nil {
		for _, g := range response.Groups {
			err = errors.Join(err, kerr.ErrorForCode(g.ErrorCode))
			for _, topic := range g.Topics {
				for _, p := range topic.Partitions {
					offset, err = p.Offset, errors.Join(err, kerr.ErrorForCode(p.ErrorCode))
				}
			}
		}
	}
	if err != nil {
		return 0, fmt.Errorf("fetch the group's offset: %w", err)
	}
	return offset, nil
}
