package peer

// This file asks the processor what its receipts say about the ends of calls.

import (
	"context"
	"errors"
	"fmt"
	"math"
	"slices"
	"time"

	"github.com/ringonce/ringonce/internal/base/timeutil"
	"github.com/ringonce/ringonce/internal/event"
	"github.com/ringonce/ringonce/internal/kafka"
)

// CallEnds asks about the calls with the given ids. A partition answers for those that it knows.
const CallEnds Question[[]string, []CallEnd] = "call-ends"

// MaxCallEnds is the most ids that one [CallEnds] may have, so that it holds its partition up only briefly.
const MaxCallEnds = 250

// EndState says how far a call's end has come.
type EndState string

// The states.
const (
	// NoEnd is for a call that has had other events. It may be open, or have timed out.
	NoEnd EndState = "none"
	// EndHeld is for an end that waits for its turn.
	EndHeld EndState = "held"
	// EndApplied is for an end that has had its effect.
	EndApplied EndState = "applied"
	// EndRefused is for an end that became a dead letter, and has not been approved.
	EndRefused EndState = "refused"
)

// CallEnd is what the receipts say about one call in one scope. A call without receipts has none.
type CallEnd struct {
	CallSID string      `json:"call_sid"`
	Scope   event.Scope `json:"scope"`
	State   EndState    `json:"state"`
	// Answered is the time of the call's answer. It is nil if there was none, and zero if that had no time.
	Answered *time.Time `json:"answered,omitempty"`
	// Time is the end's time, or else that of its arrival.
	Time       time.Time `json:"time,omitzero"`
	ReceivedAt time.Time `json:"received_at,omitzero"`
	// Meaning is the one that stands, and Discarded are those whose conflict a person has discarded.
	Meaning   event.Meaning   `json:"meaning,omitempty"`
	Discarded []event.Meaning `json:"discarded,omitempty"`
	// Letters are the dead letters about the end that are not closed.
	Letters []event.Cause `json:"letters,omitempty"`
}

// CallEnds asks every partition of each call's path, and returns the answers by the calls' ids.
func (l Ledgers) CallEnds(ctx context.Context, callSIDs []string) (map[string][]CallEnd, error) {
	byPartition := make([][]string, l.counts.All.Last())
	for _, id := range callSIDs {
		for _, partition := range l.PathOf(id) {
			byPartition[partition] = append(byPartition[partition], id)
		}
	}
	answers := make([][]CallEnd, len(byPartition))
	err := l.Each(ctx, func(ctx context.Context, partition int32) error {
		for ids := range slices.Chunk(byPartition[partition], MaxCallEnds) {
			ctx, cancel := context.WithTimeout(ctx, ledgerWait)
			reply, err := Ask(ctx, l.client, CallEnds, RolePartition{Role: kafka.Processor, Partition: partition}, ids)
			cancel()
			if err != nil {
				return fmt.Errorf("partition %d does not answer: %w", partition, err)
			}
			answers[partition] = append(answers[partition], reply.Value...)
		}
		return nil
	})
	byID := map[string][]CallEnd{}
	for _, end := range slices.Concat(answers...) {
		byID[end.CallSID] = append(byID[end.CallSID], end)
	}
	return byID, err
}

// AwaitProcessor waits until the processor has judged every record that the events topic has now, also if
// it has to pass a record along its path. It tells progress how many offsets are left, and gives up if
// that number has not fallen for a while.
func (l Ledgers) AwaitProcessor(ctx context.Context, progress func(left int64)) error {
	for range l.counts.All.MaxVisits() {
		if err := l.awaitPresentEnds(ctx, progress); err != nil {
			return err
		}
	}
	return nil
}

// awaitPresentEnds waits until the processor has read each partition up to where that ends now.
func (l Ledgers) awaitPresentEnds(ctx context.Context, progress func(left int64)) error {
	conn, err := l.client.connect(ctx)
	if err != nil {
		return err
	}
	goals := map[int32]int64{}
	fewest := int64(math.MaxInt64)
	lastAdvance := time.Now()
	for {
		current := conn.ProgressOf(ctx, conn.client, kafka.Processor)
		var left int64
		isWhole := true
		for partition := range l.counts.All.Last() {
			at, isKnown := current[partition]
			if !isKnown {
				isWhole = false
				continue
			}
			if _, hasGoal := goals[partition]; !hasGoal {
				goals[partition] = at.End
			}
			left += max(0, goals[partition]-max(0, at.Next))
		}
		if isWhole && left == 0 {
			return nil
		}
		if isWhole && left < fewest {
			fewest = left
			lastAdvance = time.Now()
			progress(left)
		}
		if time.Since(lastAdvance) > ledgerWait {
			return errors.New("the processor is not reading the events topic; see `ringonce status`")
		}
		if !timeutil.Sleep(ctx, retryInterval) {
			return ctx.Err()
		}
	}
}
