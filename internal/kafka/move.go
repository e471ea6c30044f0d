package kafka

import (
	"bytes"
	"context"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"
)

// PlanMove is [Cluster.PlanRestore] for an installation that moves here from other topics, which may be
// on another cluster and have another name. All the topics count as lost, or none if the move has
// been committed already. It changes nothing.
func (c *Cluster) PlanMove(ctx context.Context, from *Installation) (r *Restoration, err error) {
	savedMeta, err := from.metaToMove(ctx)
	if err != nil {
		return nil, err
	}
	err = c.withClient(ctx, func(ctx context.Context, client *kgo.Client) error {
		found, err := c.takeInventory(ctx, client)
		if err != nil {
			return err
		}
		if found.meta != nil && !bytes.Equal(found.meta.Secret, from.Secret()) {
			return refusef("the new topics belong to an installation with a secret of its own, which `run` or `topics create` has made; "+
				"choose another `name`, or stop its processes and delete its six topics, such as %s", c.Topics.Meta)
		}
		r = &Restoration{Installation: &Installation{Cluster: c}, began: from.Began()}
		if err := r.chooseMeta(found, savedMeta); err != nil {
			return err
		}
		if found.meta != nil {
			r.MovedAt = found.metaRecords[0].Timestamp
			return nil
		}
		r.Lost = c.Topics.All()
		return r.checkAllEmpty(ctx, client, found.metadata.Topics)
	})
	return r, err
}

// metaToMove returns the whole meta topic. It refuses an installation that has lost a part of its state,
// because the new topics would hide that loss.
func (in *Installation) metaToMove(ctx context.Context) (records []*kgo.Record, err error) {
	err = in.withClient(ctx, func(ctx context.Context, client *kgo.Client) error {
		found, err := in.takeInventory(ctx, client)
		if err != nil {
			return err
		}
		topics := found.metadata.Topics
		for _, name := range in.pinnedTopics() {
			if !topics.Has(name) || in.Replaced(topics[name]) {
				return refusef("the old installation has lost %s; run `ringonce topics restore` there first", name)
			}
		}
		records = found.metaRecords
		return nil
	})
	return records, err
}

// checkAllEmpty refuses the topics that exist already, unless a move can use them as they are.
func (r *Restoration) checkAllEmpty(ctx context.Context, client *kgo.Client, topics kadm.TopicDetails) error {
	for _, topic := range topics.Sorted() {
		if topic.Topic == r.Topics.Meta {
			continue
		}
		err := r.checkEmpty(ctx, client, topic)
		if isRefusal(err) {
			return refusef("%s exists already, and has records or does not have %d partitions. "+
				"If an interrupted copy has left it, delete the new topics, and run this again", topic.Topic, r.Partitions())
		}
		if err != nil {
			return err
		}
	}
	return nil
}
