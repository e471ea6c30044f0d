package peer

import (
	"context"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/ringonce/ringonce/internal/admin/api"
	"github.com/ringonce/ringonce/internal/event"
)

// An effect's id reveals neither its call nor its partition, and no index of the ids is stored. So a
// search reads the state of each partition, in pages that hold the partition up only briefly.

// The questions that lead from an effect's id to its call.
const (
	// SearchEffect asks either role to look for an effect in one page of its state.
	SearchEffect Question[EffectQuery, EffectPage] = "search-effect"
	// NameCall asks either role for the id of an effect's call. The answer is empty if the role can't tell.
	NameCall Question[EffectPlace, string] = "name-call"
)

const (
	// EffectsPerPage is about how many deliveries or receipts one question reads.
	EffectsPerPage = 25_000
	// searchesAtOnce bounds the partitions that one search reads at the same time.
	searchesAtOnce = 4
	// searchPageWait is how long a search waits for one page, before it goes on without that partition.
	searchPageWait = 5 * time.Second
)

// EffectQuery asks for one page of a search.
type EffectQuery struct {
	ID event.PackedEffectID `json:"id"`
	// From is the Next of the page before, or empty for the first page.
	From []byte `json:"from,omitempty"`
	// Limit is about how many deliveries or receipts to read. It must be positive.
	Limit int `json:"limit"`
}

// EffectPage is the answer to an [EffectQuery].
type EffectPage struct {
	Found *EffectPlace `json:"found,omitempty"`
	// Next is empty once the effect has been found, and in the last page.
	Next []byte `json:"next,omitempty"`
}

// EffectPlace says where in a partition an effect was found.
type EffectPlace struct {
	Call event.CallHash `json:"call"`
	// Offset is the effect's offset in the outbox. Only the relay knows it.
	Offset int64 `json:"offset"`
}

// EffectHit is the result of a search that has found its effect.
type EffectHit struct {
	RolePartition
	EffectPlace
}

// FindEffect searches all partitions of a role. If it does not find the effect, it returns nil and the
// partitions that did not answer. Once ctx has ended, the search is incomplete even if there are none.
func (v *View) FindEffect(ctx context.Context, role string, id event.PackedEffectID) (hit *EffectHit, missing []api.Unavailable) {
	ctx, stop := context.WithCancel(ctx)
	defer stop()
	var mu sync.Mutex
	var searching errgroup.Group
	searching.SetLimit(searchesAtOnce)
	for _, target := range v.InUse(role) {
		searching.Go(func() error {
			place, err := v.client.searchPartition(ctx, target, id)
			mu.Lock()
			defer mu.Unlock()
			if place != nil {
				hit = &EffectHit{RolePartition: target, EffectPlace: *place}
				stop()
			}
			if err != nil && ctx.Err() == nil {
				missing = append(missing, api.Unavailable{Role: role, Partition: target.Partition, Error: err.Error()})
			}
			return nil
		})
	}
	_ = searching.Wait() // No goroutine returns an error.
	if hit != nil {
		return hit, nil
	}
	return nil, missing
}

// searchPartition returns nil if the partition lacks the effect.
func (c *Client) searchPartition(ctx context.Context, target RolePartition, id event.PackedEffectID) (*EffectPlace, error) {
	query := EffectQuery{ID: id, Limit: EffectsPerPage}
	for {
		pageCtx, cancel := context.WithTimeout(ctx, searchPageWait)
		page, err := Ask(pageCtx, c, SearchEffect, target, query)
		cancel()
		if err != nil || len(page.Value.Next) == 0 {
			return page.Value.Found, err
		}
		query.From = page.Value.Next
	}
}
