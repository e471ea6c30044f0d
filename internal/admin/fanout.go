package admin

import (
	"context"
	"net/http"
	"sync"

	"github.com/ringonce/ringonce/internal/admin/api"
	"github.com/ringonce/ringonce/internal/admin/peer"
)

// partitionsInUse lists the processor's partitions that are in use now, and the relay's if the installation
// has a relay.
func (a *API) partitionsInUse(ctx context.Context) ([]peer.RolePartition, error) {
	roles, err := a.peers.Roles(ctx)
	if err != nil {
		return nil, err
	}
	return a.peers.View(ctx).InUse(roles...), nil
}

// reply is one partition's answer, or the reason why there is none.
type reply[Out any] struct {
	peer.RolePartition
	peer.Answer[Out]
	err error
}

// everywhere calls ask for all the partitions in parallel, so that one without an owner delays no
// other. It returns a reply for every partition, in the same order, and also lists those that failed.
func everywhere[Out any](
	partitions []peer.RolePartition, ask func(peer.RolePartition) (peer.Answer[Out], error),
) (replies []reply[Out], missing []api.Unavailable) {
	replies = make([]reply[Out], len(partitions))
	var asking sync.WaitGroup
	for i, partition := range partitions {
		asking.Go(func() {
			answer, err := ask(partition)
			replies[i] = reply[Out]{RolePartition: partition, Answer: answer, err: err}
		})
	}
	asking.Wait()
	for _, r := range replies {
		if r.err != nil {
			missing = append(missing, api.Unavailable{Role: r.Role, Partition: r.Partition, Error: r.err.Error()})
		}
	}
	return replies, missing
}

// askAll asks the owners of all the partitions the same question, in parallel.
func askAll[In, Out any](
	ctx context.Context, a *API, question peer.Question[In, Out], partitions []peer.RolePartition, in In,
) (replies []reply[Out], missing []api.Unavailable) {
	return everywhere(partitions, func(partition peer.RolePartition) (peer.Answer[Out], error) {
		return peer.Ask(ctx, a.peers, question, partition, in)
	})
}

// unavailable returns the 503 for a request that can't be answered without the missing partitions.
func unavailable(missing []api.Unavailable) *api.ProblemError {
	return api.NewProblem(http.StatusServiceUnavailable, api.DescribeMissing(missing))
}
