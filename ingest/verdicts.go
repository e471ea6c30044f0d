package ingest

import (
	"context"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/ringonce/ringonce/internal/admin/api"
	"github.com/ringonce/ringonce/internal/admin/peer"
	"github.com/ringonce/ringonce/internal/base/timeutil"
	"github.com/ringonce/ringonce/internal/kafka"
)

const (
	// longestWait caps a sender's wait for verdicts. It leaves time to answer within the HTTP
	// server's write timeout of 20 s.
	longestWait = 10 * time.Second
	// maxVerdictQueries bounds the events of one request whose verdicts are awaited at once.
	maxVerdictQueries = 16
	// homeHeadStart is how long only an event's home is asked. The home judges most events, and each
	// question that is abandoned costs a connection.
	homeHeadStart = 100 * time.Millisecond
)

// awaitVerdicts asks the processor for each stored event's verdict, and fills it into the receipt. A
// receipt stays as it is if its verdict does not come by the deadline. The event is stored either way.
func (g *Gateway) awaitVerdicts(ctx context.Context, stored receipts, deadline time.Time) {
	ctx, cancel := context.WithDeadline(ctx, deadline)
	defer cancel()
	var queries errgroup.Group
	queries.SetLimit(maxVerdictQueries)
	for i := range stored {
		r := &stored[i]
		queries.Go(func() error {
			answer, err := g.askPath(ctx, r.path, r.awaitedAs)
			if err != nil {
				return err
			}
			r.Verdict = answer.Verdict
			r.EffectIDs = append([]string{}, answer.EffectIDs...) // not nil, so that none shows as []
			return nil
		})
	}
	err := queries.Wait()
	if err != nil && g.logLimiter.allow(warningKind{message: "wait"}) {
		g.log.Warn("a sender that waited got no verdict", "error", err)
	}
}

// askPath returns the first verdict that a partition of an event's path gives. After a growth, any of them
// may be the one that judges the event, and the others never answer. The error is that of the event's home.
func (g *Gateway) askPath(ctx context.Context, path []int32, token string) (api.Verdict, error) {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	verdicts := make(chan api.Verdict, len(path))
	ask := func(partition int32) error {
		owner := peer.RolePartition{Role: kafka.Processor, Partition: partition}
		answer, err := peer.Ask(ctx, g.peers, peer.Verdict, owner, token)
		if err == nil {
			verdicts <- answer.Value
			cancel()
		}
		return err
	}
	ancestors, home := path[:len(path)-1], path[len(path)-1]
	for _, ancestor := range ancestors {
		go func() {
			if timeutil.Sleep(ctx, homeHeadStart) {
				_ = ask(ancestor)
			}
		}()
	}
	err := ask(home)
	select {
	case verdict := <-verdicts:
		return verdict, nil
	default:
		return api.Verdict{}, err
	}
}
