package stream

import (
	"context"
	"errors"
	"fmt"
	"sync/atomic"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/ringonce/ringonce/internal/kafka"
	"github.com/ringonce/ringonce/internal/stream/ownership"
	"github.com/ringonce/ringonce/internal/stream/store"
)

// restorer copies changelogs to the local state, for owners and standbys alike, and deletes local
// state that is of no use. Only a partition's one worker may call it for that partition.
type restorer struct {
	role    *Role
	topics  ownership.Topics
	cluster *kafka.Installation
	db      *store.DB
	gauges  *restoreGauges
	metrics *metrics
	purger  *purger
	// copied has, for each partition, the position of the last restore. With it, the next restore can
	// tell whether the changelog was truncated between the two.
	copied perPartition[kafka.Position]
}

func newRestorer(role *Role, cluster *kafka.Installation, db *store.DB, gauges *restoreGauges, metrics *metrics) *restorer {
	topics := ownership.Topics{
		Input:         role.Input,
		Changelog:     role.Changelog,
		ChangelogID:   cluster.CheckpointID(role.Changelog),
		TombstoneLife: kafka.TombstoneLife,
	}
	return &restorer{role: role, topics: topics, cluster: cluster, db: db, gauges: gauges, metrics: metrics, purger: newPurger(role, db)}
}

// grow makes room for so many partitions. The gauges that it adds start with the given changelog end.
func (r *restorer) grow(count int32, changelogEnd int64) {
	r.gauges.grow(count, func() *restoreGauge { return &restoreGauge{end: changelogEnd} })
	r.copied.grow(count, func() *kafka.Position { return new(kafka.At(0)) })
	r.purger.isPending.grow(count, func() *atomic.Bool { return new(atomic.Bool) })
}

func toStore(c ownership.Checkpoint) store.Checkpoint {
	return store.Checkpoint{TopicID: c.TopicID, Next: c.Next, AsOf: c.AsOf}
}

// checkpoint returns the checkpoint of a partition's local state, which is zero if there is none.
func (r *restorer) checkpoint(partition int32) (ownership.Checkpoint, error) {
	c, err := r.db.Checkpoint(partition)
	return ownership.Checkpoint{TopicID: c.TopicID, Next: c.Next, AsOf: c.AsOf}, err
}

// surveyDisk sets the gauges from the local state that an earlier run has left, and resumes its purges.
func (r *restorer) surveyDisk() error {
	for partition := range int32(len(r.gauges.all())) {
		checkpoint, err := r.checkpoint(partition)
		if err != nil {
			return err
		}
		if r.topics.LooksUsable(checkpoint, time.Now()) {
			r.gauges.of(partition).begin(checkpoint.Next)
		}
	}
	return r.purger.resume()
}

// inspect returns the checkpoint of a partition's local state, and the bounds of its changelog. It
// fails if one of the role's topics has been replaced.
func (r *restorer) inspect(
	ctx context.Context, client *kgo.Client, partition int32,
) (ownership.Checkpoint, ownership.Bounds, error) {
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	var changelog kafka.Bounds
	err := retryWhileBusy(ctx, func() (err error) {
		if err := r.checkTopicsAreTheSame(ctx, client); err != nil {
			return err
		}
		changelog, err = kafka.BoundsOf(ctx, client, r.role.Changelog, partition)
		return err
	})
	if err != nil {
		return ownership.Checkpoint{}, ownership.Bounds{}, err
	}
	checkpoint, err := r.checkpoint(partition)
	return checkpoint, ownership.Bounds{Start: changelog.Start, End: changelog.End}, err
}

func (r *restorer) checkTopicsAreTheSame(ctx context.Context, client *kgo.Client) error {
	topics, err := kadm.NewClient(client).ListTopics(ctx, r.role.topics()...)
	if err == nil {
		err = topics.Error()
	}
	if err != nil {
		return fmt.Errorf("describe the topics: %w", err)
	}
	for _, topic := range topics {
		if r.cluster.Replaced(topic) {
			return replacedError(topic.Topic)
		}
	}
	return nil
}

// wipe deletes a partition's local state, so that it is restored from the start of the changelog.
func (r *restorer) wipe(partition int32, reason ownership.WipeReason) error {
	if reason != ownership.NoLocalState {
		r.role.Log.Warn("the local state is restored from the start", "partition", partition, "reason", string(reason))
	}
	r.gauges.of(partition).begin(0)
	return r.db.Wipe(partition)
}

// renew stores a checkpoint, and changes nothing else.
func (r *restorer) renew(partition int32, checkpoint ownership.Checkpoint) error {
	local := r.db.WriteOnly(partition)
	defer local.Close()
	return local.Apply(toStore(checkpoint))
}

// restore performs an [ownership.Restore] step, and returns the log time of the record at which that
// ended. It writes each fetch together with its checkpoint, so memory is bounded, and a restore that
// is interrupted goes on where it was. If the changelog was truncated, it wipes the local state and fails.
func (r *restorer) restore(ctx context.Context, partition int32, action ownership.Action, pace kafka.Pace) (time.Time, error) {
	checkpoint := action.Checkpoint
	gauge := r.gauges.of(partition)
	gauge.begin(checkpoint.Next)
	gauge.seeEnd(action.ChangelogEnd, time.Now())

	position := r.copied.of(partition)
	from := position.MovedTo(checkpoint.Next)
	reader, err := r.cluster.NewPacedReader(r.role.Changelog, partition, from, pace)
	if err != nil {
		return time.Time{}, err
	}
	defer reader.Close()
	local := r.db.WriteOnly(partition)
	defer local.Close()
	for {
		records, err := reader.Poll(ctx)
		if errors.Is(err, kafka.ErrTruncated) {
			return time.Time{}, errors.Join(err, r.wipe(partition, ownership.Truncated))
		}
		if err != nil || ctx.Err() != nil {
			return time.Time{}, errors.Join(err, ctx.Err())
		}
		now := time.Now().Round(0) // A machine that sleeps stops its monotonic clock.
		if err := r.topics.CheckRestoreAge(checkpoint, now); err != nil {
			return time.Time{}, err
		}
		var end *kgo.Record
		copied := 0
		isPurged := false
		for _, record := range records {
			if record.Offset >= action.UpTo {
				end = record
				break
			}
			checkpoint.Advance(record.Offset, record.Timestamp, now)
			*position = kafka.After(record)
			if !record.Attrs.IsControl() && string(record.Key) != takeoverMarkerKey {
				local.Write(record.Key, record.Value)
				copied++
				isPurged = isPurged || string(record.Key) == purgeMarkerKey
			}
		}
		if err := local.Apply(toStore(checkpoint)); err != nil {
			return time.Time{}, err
		}
		if isPurged {
			r.purger.request(partition)
		}
		gauge.reach(checkpoint.Next)
		r.metrics.restoredRecords.Add(float64(copied))
		if end != nil {
			return end.Timestamp, nil
		}
	}
}

// free deletes the local state of a partition that this process neither owns nor follows, and gives
// its space on the disk back.
func (r *restorer) free(ctx context.Context, partition int32) {
	checkpoint, err := r.checkpoint(partition)
	if err == nil && checkpoint.AsOf.IsZero() {
		return // There is no local state.
	}
	r.gauges.of(partition).begin(0)
	err = r.db.Free(ctx, partition)
	switch {
	case err == nil:
		r.role.Log.Info("freed the disk of a partition that has gone", "partition", partition)
	case ctx.Err() == nil:
		r.role.Log.Warn("could not free the disk of a partition that has gone", "partition", partition, "error", err)
	}
}
