package peer

// This file asks all of the processor's partitions about their ledgers. It never returns a part of an
// answer as if it were the whole: if one partition does not answer, the result is an error.

import (
	"context"
	"fmt"
	"slices"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/ringonce/ringonce/internal/base/timeutil"
	"github.com/ringonce/ringonce/internal/kafka"
	"github.com/ringonce/ringonce/internal/ledger"
)

// The questions about a partition's ledger.
const (
	// LedgerTotals asks for a page of the usage.
	LedgerTotals Question[ledger.TotalsQuery, FromLedger[ledger.TotalsPage]] = "ledger-totals"
	// LedgerLines asks for a page of the line items.
	LedgerLines Question[ledger.LinesQuery, FromLedger[ledger.LinesPage]] = "ledger-lines"
)

const (
	// ledgerWait is how long one page may take. It outlasts a takeover after a crash.
	ledgerWait = 20 * time.Second
	// ledgersAtOnce bounds the pages that are in memory.
	ledgersAtOnce = 4
)

// FromLedger is a partition's answer from its ledger.
type FromLedger[Value any] struct {
	// NotReady says why there is no value yet. It is empty if there is one.
	NotReady string `json:"not_ready,omitempty"`
	// Zone is the owner's usage.time_zone.
	Zone  string       `json:"zone"`
	Gaps  []ledger.Gap `json:"gaps,omitempty"`
	Value Value        `json:"value"`
}

// AskLedger asks one partition, and waits a while for its ledger to be ready.
func AskLedger[In, Value any](
	ctx context.Context, c *Client, question Question[In, FromLedger[Value]], partition int32, in In,
) (answer FromLedger[Value], err error) {
	ctx, cancel := context.WithTimeout(ctx, ledgerWait)
	defer cancel()
	for {
		reply, err := Ask(ctx, c, question, RolePartition{Role: kafka.Processor, Partition: partition}, in)
		if err != nil && answer.NotReady == "" {
			return answer, fmt.Errorf("partition %d does not answer: %w", partition, err)
		}
		if err == nil {
			answer = reply.Value
		}
		if answer.NotReady == "" {
			break
		}
		if !timeutil.Sleep(ctx, retryInterval) {
			return answer, fmt.Errorf("partition %d can't answer: %s", partition, answer.NotReady)
		}
	}
	if zone := c.cfg.Usage.Zone().String(); answer.Zone != zone {
		return answer, fmt.Errorf("usage.time_zone is %s here, and %s in the owner of partition %d; "+
			"give all processes the same value, and restart them", zone, answer.Zone, partition)
	}
	return answer, nil
}

// Ledgers is a [View] that is certain to have every partition with a call. It adds up their answers.
type Ledgers struct{ *View }

// Ledgers returns the partitions as they are now. It waits a while if their count can't be told.
func (c *Client) Ledgers(ctx context.Context) (Ledgers, error) {
	ctx, cancel := context.WithTimeout(ctx, ledgerWait)
	defer cancel()
	var lastDoubt error
	for {
		view := c.View(ctx)
		if view.doubt == nil {
			return Ledgers{View: view}, nil
		}
		// A try that ctx cut short says less about the cause than the try before it.
		if lastDoubt == nil || ctx.Err() == nil {
			lastDoubt = view.doubt
		}
		if !timeutil.Sleep(ctx, retryInterval) {
			return Ledgers{}, lastDoubt
		}
	}
}

// Each calls ask for each of the processor's partitions that is in use, a few at a time, until one call fails.
func (l Ledgers) Each(ctx context.Context, ask func(ctx context.Context, partition int32) error) error {
	asking, ctx := errgroup.WithContext(ctx)
	asking.SetLimit(ledgersAtOnce)
	for _, place := range l.InUse(kafka.Processor) {
		asking.Go(func() error { return ask(ctx, place.Partition) })
	}
	return asking.Wait()
}

// Totals calls add with each row of all partitions, one at a time and in no order. The caller adds up
// the rows that belong together. Totals returns the periods whose effects a ledger lacks.
func (l Ledgers) Totals(ctx context.Context, query ledger.TotalsQuery, add func(ledger.Row)) ([]ledger.Gap, error) {
	var mu sync.Mutex
	var gaps []ledger.Gap
	err := l.Each(ctx, func(ctx context.Context, partition int32) error {
		query := query
		for {
			answer, err := AskLedger(ctx, l.client, LedgerTotals, partition, query)
			if err != nil {
				return err
			}
			mu.Lock()
			gaps = joinGaps(gaps, answer.Gaps)
			for _, row := range answer.Value.Rows {
				add(row)
			}
			mu.Unlock()
			if query.From = answer.Value.Next; len(query.From) == 0 {
				return nil
			}
		}
	})
	return gaps, err
}

// Lines returns one page of all partitions' line items, in order, and the periods whose effects a
// ledger lacks. The page may have fewer items than the limit, or none, without being the last.
func (l Ledgers) Lines(ctx context.Context, query ledger.LinesQuery) (ledger.LinesPage, []ledger.Gap, error) {
	var mu sync.Mutex
	var merged ledger.LinesPage
	var gaps []ledger.Gap
	err := l.Each(ctx, func(ctx context.Context, partition int32) error {
		share := query
		share.Limit = l.shareOf(partition, query.Limit)
		answer, err := AskLedger(ctx, l.client, LedgerLines, partition, share)
		mu.Lock()
		defer mu.Unlock()
		merged.Merge(answer.Value)
		gaps = joinGaps(gaps, answer.Gaps)
		return err
	})
	if err != nil {
		return ledger.LinesPage{}, nil, err
	}
	merged.Trim(query.Limit)
	return merged, gaps, nil
}

// shareOf returns how many line items a partition is asked for, to fill a page. Calls are spread evenly,
// so that is a little more than its share. The share was greatest when the partition was new.
func (l Ledgers) shareOf(partition int32, pageLimit int) int {
	const spare = 16
	count := l.counts.All.AtCreationOf(partition).Last()
	return min(pageLimit, pageLimit/int(count)*5/4+spare)
}

// joinGaps returns the periods that either list has, in order, with those that overlap made into one.
func joinGaps(a, b []ledger.Gap) (joined []ledger.Gap) {
	all := slices.Concat(a, b)
	slices.SortFunc(all, func(x, y ledger.Gap) int { return x.From.Compare(y.From) })
	for _, gap := range all {
		last := len(joined) - 1
		if last < 0 || gap.From.After(joined[last].To) {
			joined = append(joined, gap)
		} else if gap.To.After(joined[last].To) {
			joined[last].To = gap.To
		}
	}
	return joined
}
