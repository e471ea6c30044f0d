package admin

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/ringonce/ringonce/internal/admin/api"
	"github.com/ringonce/ringonce/internal/admin/peer"
	"github.com/ringonce/ringonce/internal/books"
	"github.com/ringonce/ringonce/internal/event"
)

// status answers GET /v1/status. It gathers all the parts in parallel, and leaves out any that
// can't be had.
func (a *API) status(r *request) (api.Status, error) {
	ctx := r.Context()
	roles, err := a.peers.Roles(ctx)
	if err != nil {
		return api.Status{}, err
	}
	var (
		running      api.MetricsHistory
		faults       []api.Fault
		transactions []api.OpenTransaction
		reconciling  []books.Health
		standbys     = make([][]peer.Answer[[]api.Standby], len(roles))
		asking       sync.WaitGroup
	)
	asking.Go(func() {
		// Only the list of processes is needed, so ask for no samples. An error means that Kafka is
		// down, which the unavailable partitions show too.
		running, _ = a.peers.MetricsHistory(ctx, time.Now())
	})
	asking.Go(func() { faults = a.peers.Faults(ctx) })
	asking.Go(func() { transactions = a.peers.OpenTransactions(ctx) })
	asking.Go(func() { reconciling = a.peers.Reconciling(ctx) })
	for i, role := range roles {
		asking.Go(func() { standbys[i] = peer.AskEach(ctx, a.peers, peer.Standbys, role, struct{}{}) })
	}
	view := a.peers.View(ctx)
	status := a.statusOf(ctx, view, roles...)
	asking.Wait()

	status.Processes = running.Processes
	status.DifferentSources = api.CompareSources(running.Processes)
	status.Reconciling = reconciling
	status.Faults = faults
	status.UnfinishedGrowth = view.UnfinishedGrowth()
	status.OpenTransactions = transactions
	perRole := len(status.Partitions) / len(roles)
	for i := range roles {
		addStandbys(status.Partitions[i*perRole:(i+1)*perRole], standbys[i])
	}
	return status, nil
}

// addStandbys adds the standbys that one role's processes reported to that role's partitions.
func addStandbys(partitions []api.Partition, answers []peer.Answer[[]api.Standby]) {
	slices.SortFunc(answers, func(a, b peer.Answer[[]api.Standby]) int { return cmp.Compare(a.Owner, b.Owner) })
	for _, answer := range answers {
		for _, standby := range answer.Value {
			if int(standby.Partition) >= len(partitions) {
				continue // The partitions have grown since the request began.
			}
			standby.Process = answer.Owner
			partition := &partitions[standby.Partition]
			// A standby that took the partition over between the two questions appears as both.
			if standby.Process != partition.Owner {
				partition.Standbys = append(partition.Standbys, standby)
			}
		}
	}
}

// statusOf returns the part of the status that the owners of the roles' partitions report, with
// each partition's lag. Its Partitions come role by role, and in order within a role.
func (a *API) statusOf(ctx context.Context, view *peer.View, roles ...string) api.Status {
	lags := make([]map[int32]int64, len(roles))
	var listing sync.WaitGroup
	for i, role := range roles {
		listing.Go(func() { lags[i] = a.peers.Lags(ctx, role) })
	}
	replies, missing := askAll(ctx, a, peer.Summarize, view.All(roles...), struct{}{})
	listing.Wait()

	status := api.Status{Destinations: mergeDestinations(replies), DeadLetters: map[event.Reason]int64{}, Unavailable: missing}
	for _, r := range replies {
		summary := r.Value
		partition := api.Partition{
			Role:      r.Role,
			Partition: r.Partition,
			Owner:     r.Owner,
			State:     summary.State,
			Restore:   summary.Restore,
			Replay:    summary.Replay,
			CallLists: summary.CallLists,
		}
		roleLags := lags[slices.Index(roles, r.Role)]
		if lag, known := roleLags[r.Partition]; known {
			partition.Lag = &lag
		}
		if r.err != nil {
			partition.State = api.StateUnavailable
		} else if partition.State != api.StateRunning {
			// Its owner answered, but has no counts to give.
			notRunning := api.Unavailable{Role: r.Role, Partition: r.Partition, Error: "its state is " + partition.State}
			status.Unavailable = append(status.Unavailable, notRunning)
		}
		status.Partitions = append(status.Partitions, partition)
		for reason, count := range summary.DeadLetters {
			status.DeadLetters[reason] += count
		}
	}
	return status
}

// mergeDestinations adds up what the partitions report about each destination, sorted by name.
func mergeDestinations(replies []reply[peer.Summary]) []api.Destination {
	byName := map[string]*api.Destination{}
	for _, r := range replies {
		for _, part := range r.Value.Destinations {
			if byName[part.Name] == nil {
				byName[part.Name] = &api.Destination{Name: part.Name, Deliveries: map[string]int64{}}
			}
			byName[part.Name].Add(part)
		}
	}
	merged := []api.Destination{}
	for _, name := range slices.Sorted(maps.Keys(byName)) {
		merged = append(merged, *byName[name])
	}
	return merged
}
