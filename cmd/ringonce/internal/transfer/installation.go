package transfer

import (
	"bytes"
	"context"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/ringonce/ringonce/config"
	"github.com/ringonce/ringonce/internal/event"
	"github.com/ringonce/ringonce/internal/kafka"
	"github.com/ringonce/ringonce/internal/source"
)

// installation is one side of a transfer. Installation and keyer are nil until [installation.find] has run.
type installation struct {
	*kafka.Installation
	keyer   *event.Keyer
	cfg     *config.Config
	cluster *kafka.Cluster
	client  *kgo.Client
	sources *source.Set
}

// connect returns a side whose client the caller must close.
func connect(cfg *config.Config) (installation, error) {
	cluster, err := kafka.New(cfg)
	if err != nil {
		return installation{}, err
	}
	client, err := cluster.Client(kgo.RecordDeliveryTimeout(requestTimeout))
	return installation{cfg: cfg, cluster: cluster, client: client, sources: source.NewSet(cfg)}, err
}

// find reads the meta topic. open is [kafka.Cluster.Known] or [kafka.Cluster.Existing].
func (in *installation) find(ctx context.Context, open func(*kafka.Cluster, context.Context) (*kafka.Installation, error)) error {
	found, err := open(in.cluster, ctx)
	if err != nil {
		return err
	}
	in.Installation = found
	in.keyer = found.NewKeyer()
	return in.ReadStarts(ctx)
}

func (in *installation) bounds(ctx context.Context, topic string, partition int32) (kafka.Bounds, error) {
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	return kafka.BoundsOf(ctx, in.client, topic, partition)
}

// readFrom visits a partition's committed records, a poll at a time, from an offset up to the partition's
// present end. It begins at the partition's start if that is later than the offset.
func (in *installation) readFrom(ctx context.Context, topic string, partition int32, from int64, visit func([]*kgo.Record) error) error {
	bounds, err := in.bounds(ctx, topic, partition)
	if err != nil {
		return err
	}
	bounds.Start = max(bounds.Start, from)
	_, err = in.ReadRange(ctx, topic, partition, bounds, func(records []*kgo.Record, _ int64) error { return visit(records) })
	return err
}

func (t *transfer) hasSameSecret() bool { return bytes.Equal(t.from.Secret(), t.to.Secret()) }
