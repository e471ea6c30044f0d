package drill

import (
	"context"
	"time"

	"github.com/tidwall/gjson"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/ringonce/ringonce/internal/base/timeutil"
	"github.com/ringonce/ringonce/internal/event"
	"github.com/ringonce/ringonce/internal/kafka"
)

const pollInterval = 250 * time.Millisecond

// checker finds out what has become of a drill's calls. It reads the outbox and the dead letter
// topic as any consumer would, because the processor's state could not show that an effect was
// published twice.
type checker struct {
	cluster *kafka.Installation
	client  *kgo.Client
	// calls has the drill's calls by their ids.
	calls map[string]*observedCall
	// nextOffsets has the next offset to read, by topic and partition. A partition that a growth adds during
	// the drill is read from its start.
	nextOffsets map[string]offsets
}

// offsets has an offset for each partition of a topic.
type offsets map[int32]int64

// observedCall is a call, with what the topics have shown of it so far.
type observedCall struct {
	*call
	// effects counts the call's effects by their type.
	effects map[event.Type]int
	// hasCorrectEnd says that an end had the duration that was sent first.
	hasCorrectEnd bool
	// hasConflict says that the call has a key_conflict dead letter.
	hasConflict bool
}

// newChecker returns a checker that reads what is written to the topics from this moment on.
func newChecker(ctx context.Context, cluster *kafka.Installation, calls []*call) (*checker, error) {
	client, err := cluster.Client()
	if err != nil {
		return nil, err
	}
	c := &checker{cluster: cluster, client: client, calls: map[string]*observedCall{}, nextOffsets: map[string]offsets{}}
	for _, sent := range calls {
		c.calls[sent.sid] = &observedCall{call: sent, effects: map[event.Type]int{}}
	}
	for _, topic := range []string{cluster.Topics.Outbox, cluster.Topics.Dead} {
		if c.nextOffsets[topic], err = c.endOffsets(ctx, topic); err != nil {
			c.close()
			return nil, err
		}
	}
	return c, nil
}

func (c *checker) close() { c.client.Close() }

// endOffsets returns the end offset of each partition that a topic has now.
func (c *checker) endOffsets(ctx context.Context, topic string) (offsets, error) {
	counts, err := c.cluster.ReadCounts(ctx, c.client)
	if err != nil {
		return nil, err
	}
	ends := offsets{}
	for partition := range counts.All.Last() {
		if ends[partition], err = kafka.EndOf(ctx, c.client, topic, partition); err != nil {
			return nil, err
		}
	}
	return ends, nil
}

// await is called once all the calls have been sent. It returns when the processor has read them and
// all their effects and conflicts have appeared, or else after wait, with what has appeared by then.
func (c *checker) await(ctx context.Context, wait time.Duration) (Result, error) {
	var events backlog
	deadline := time.Now().Add(wait)
	for {
		// Ask for the processor's offsets before reading its output. If it has caught up, the read
		// then includes every effect that the drill's events have given, and so any duplicate.
		behind, err := c.isProcessorBehind(ctx, &events)
		if err != nil {
			return Result{}, err
		}
		if err := c.readNewRecords(ctx); err != nil {
			return Result{}, err
		}
		result := c.count()
		result.ProcessorBehind = behind
		if result.isComplete() || time.Now().After(deadline) {
			return result, nil
		}
		if !timeutil.Sleep(ctx, pollInterval) {
			return Result{}, ctx.Err()
		}
	}
}

// backlog is how far the processor has come with the drill's events.
type backlog struct {
	// ends are the offsets of the events topic that the processor must reach next, or nil if there are none yet.
	ends offsets
	// catchUps counts the times that the processor has reached such offsets.
	catchUps int
}

// isProcessorBehind reports whether the processor may have yet to judge one of the drill's events. After a
// growth it passes some events along their paths, and so must catch up several times.
func (c *checker) isProcessorBehind(ctx context.Context, b *backlog) (isBehind bool, err error) {
	for b.catchUps < c.cluster.Counts().All.MaxVisits() {
		if b.ends == nil {
			if b.ends, err = c.endOffsets(ctx, c.cluster.Topics.Events); err != nil {
				return false, err
			}
		}
		progress := c.cluster.ProgressOf(ctx, c.client, kafka.Processor)
		for partition, end := range b.ends {
			if max(0, progress[partition].Next) < end {
				return true, nil
			}
		}
		b.ends = nil
		b.catchUps++
	}
	return false, nil
}

// readNewRecords reads the outbox and the dead letter topic up to their current ends.
func (c *checker) readNewRecords(ctx context.Context) error {
	for topic, next := range c.nextOffsets {
		ends, err := c.endOffsets(ctx, topic)
		if err != nil {
			return err
		}
		for partition, end := range ends {
			unread := kafka.Bounds{Start: next[partition], End: end}
			if next[partition], err = c.cluster.ReadRange(ctx, topic, partition, unread, c.observe); err != nil {
				return err
			}
		}
	}
	return nil
}

// observe notes the effects and the dead letters of the drill's calls, and skips all other records.
func (c *checker) observe(records []*kgo.Record, _ int64) error {
	for _, record := range records {
		observed := c.calls[string(record.Key)]
		if observed == nil {
			continue
		}
		value := gjson.ParseBytes(record.Value)
		if record.Topic == c.cluster.Topics.Dead {
			if event.Reason(value.Get("reason").Str) == event.KeyConflict {
				observed.hasConflict = true
			}
			continue
		}
		effectType := event.Type(value.Get("type").Str)
		observed.effects[effectType]++
		if effectType == event.DrillPrefix+event.Ended && value.Get("data.duration_seconds").Int() == int64(observed.seconds) {
			observed.hasCorrectEnd = true
		}
	}
	return nil
}

// count compares what has been observed with what each call must give.
func (c *checker) count() Result {
	result := Result{Calls: len(c.calls)}
	for _, observed := range c.calls {
		for _, effectType := range []event.Type{event.Initiated, event.Ringing, event.Answered} {
			if observed.effects[event.DrillPrefix+effectType] == 0 {
				result.MissingEffects++
			}
		}
		if !observed.hasCorrectEnd {
			result.MissingEffects++
		}
		extraEnds := max(0, observed.effects[event.DrillPrefix+event.Ended]-1)
		corrections := observed.effects[event.DrillPrefix+event.Corrected]
		result.DuplicateBilling += extraEnds + corrections
		if observed.scenario == conflicting {
			result.ConflictsSent++
			if observed.hasConflict {
				result.ConflictsDetected++
			}
		}
	}
	return result
}
