package stream

import (
	"context"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/ringonce/ringonce/internal/event"
	"github.com/ringonce/ringonce/internal/kafka"
)

// A real replay forwards a record to another partition by writing it to the input topic. A dry run
// may not write to Kafka, so it sends such records straight to that partition's owner. If that partition
// forwards them again, it returns them, and the partition that replays takes them on. So no partition
// waits for another while it handles a forward.

const (
	// forwardBytes bounds a forward, unless it has a single record.
	forwardBytes = 128 << 10
	// recordOverhead is what each record counts for besides its value, for its key and headers.
	recordOverhead = 1 << 10
	// forwardTimeout bounds the sending of one forward, with its retries.
	forwardTimeout = 30 * time.Second
	// firstForwardedOffset is far beyond any log, so a forwarded record is never taken for a real one.
	firstForwardedOffset = 1 << 62
)

// DryRunForward has records that a dry run would have written to another partition of its input.
type DryRunForward struct {
	// Job is the dry run's id, and From is the partition that sends.
	Job  string `json:"job"`
	From int32  `json:"from"`
	// Number counts the sender's forwards from 1, so that a forward which comes twice is handled once.
	Number  int            `json:"number"`
	Records []event.Record `json:"records"`
}

// DryRunReply answers a [DryRunForward].
type DryRunReply struct {
	// Forwarded has the records that the receiver would have written to its input in turn.
	Forwarded []event.Record `json:"forwarded,omitempty"`
}

// receivedForward is kept of a partition's latest forward, so that a repeat gets the same reply.
type receivedForward struct {
	number int
	reply  DryRunReply
}

// send takes records to the dry runs of the partitions that they name, and on from there until each has
// been handled.
func (p *dryRunPartition) send(ctx context.Context, records []*kgo.Record) (err error) {
	for len(records) > 0 {
		if records, err = p.sendOneHop(ctx, records); err != nil {
			return err
		}
	}
	return nil
}

// sendOneHop takes records to the partitions that they name, and returns what those have forwarded.
func (p *dryRunPartition) sendOneHop(ctx context.Context, records []*kgo.Record) (forwarded []*kgo.Record, err error) {
	byPartition := map[int32][]*kgo.Record{}
	for _, record := range records {
		byPartition[record.Partition] = append(byPartition[record.Partition], record)
	}
	for to, unsent := range byPartition {
		for len(unsent) > 0 {
			count := countForOneForward(unsent)
			reply, err := p.sendOne(ctx, to, unsent[:count])
			if err != nil {
				return nil, err
			}
			for i := range reply.Forwarded {
				forwarded = append(forwarded, kafka.RecordOf(&reply.Forwarded[i]))
			}
			unsent = unsent[count:]
		}
	}
	return forwarded, nil
}

// countForOneForward returns how many of the first records fit in one forward, and at least one.
func countForOneForward(records []*kgo.Record) int {
	size := 0
	for i, record := range records {
		if i > 0 && size+len(record.Value) >= forwardBytes {
			return i
		}
		size += len(record.Value) + recordOverhead
	}
	return len(records)
}

func (p *dryRunPartition) sendOne(ctx context.Context, to int32, records []*kgo.Record) (DryRunReply, error) {
	p.forwardsSent++
	forward := DryRunForward{Job: p.run.id, From: p.partition, Number: p.forwardsSent, Records: describeAll(records)}
	ctx, cancel := context.WithTimeout(ctx, forwardTimeout)
	defer cancel()
	return p.role.ForwardDryRun(ctx, to, forward)
}

func describeAll(records []*kgo.Record) (described []event.Record) {
	for _, record := range records {
		described = append(described, kafka.Describe(record))
	}
	return described
}

// receive has the task handle forwarded records as if they had come in the partition's input.
func (p *dryRunPartition) receive(ctx context.Context, forward DryRunForward) (DryRunReply, error) {
	p.receiveMu.Lock()
	defer p.receiveMu.Unlock()
	if last := p.lastForward[forward.From]; forward.Number <= last.number {
		return last.reply, nil // A sender waits for each reply, so only its latest forward is still awaited.
	}
	forwarded, err := p.runBatch(ctx, func() error { return p.handleForwarded(forward.Records) })
	if err != nil {
		return DryRunReply{}, err
	}
	reply := DryRunReply{Forwarded: describeAll(forwarded)}
	p.lastForward[forward.From] = receivedForward{number: forward.Number, reply: reply}
	return reply, nil
}

func (p *dryRunPartition) handleForwarded(records []event.Record) error {
	task, canHandle := p.task.(Task)
	if !canHandle {
		return nil
	}
	for i := range records {
		record := kafka.RecordOf(&records[i])
		record.Offset = firstForwardedOffset + p.recordsReceived
		record.Timestamp = time.Now()
		p.recordsReceived++
		if err := task.Handle(record); err != nil {
			return err
		}
	}
	return nil
}
