package reconcile

import (
	"cmp"
	"context"
	"slices"

	"github.com/ringonce/ringonce/internal/event"
)

const (
	// callsPerBatch is how many calls wait in memory for their receipts.
	callsPerBatch = 2000
	// maxFetched is how many of our calls the API is asked for one by one, because its list lacks them.
	maxFetched = 200
)

// walk compares every call, and reports the differences.
func (r *run) walk(ctx context.Context) error {
	var done int64
	total := r.scratch.sides
	var batch []*call
	err := r.scratch.eachCall(func(c *call) error {
		done += int64(len(c.rows) + len(c.lines))
		r.progress(Comparing, done, total)
		r.countRecent(c)
		findings := r.judge(c)
		if !needsReceipts(c, findings) {
			return cmp.Or(r.count(findings), ctx.Err())
		}
		if err := r.fetchIfUnlisted(ctx, c, findings); err != nil {
			return err
		}
		batch = append(batch, c)
		if len(batch) < callsPerBatch {
			return nil
		}
		full := batch
		batch = nil
		return r.judgeWithReceipts(ctx, full)
	})
	if err != nil {
		return err
	}
	return r.judgeWithReceipts(ctx, batch)
}

// needsReceipts reports whether the receipts could change the findings that a call has without them.
func needsReceipts(c *call, findings []finding) bool {
	dependsOnAnswer := slices.ContainsFunc(c.rows, func(row listed) bool { return row.fromAnswer != event.NothingFromAnswer })
	return slices.ContainsFunc(findings, func(f finding) bool { return f.difference != nil || f.counts.Elsewhere > 0 || dependsOnAnswer })
}

// countRecent counts a call that the period asked for has, and that has ended too recently to be compared.
func (r *run) countRecent(c *call) {
	for _, end := range r.endsOf(c) {
		if !end.Time.Before(r.until) && (r.Until.IsZero() || end.Time.Before(r.Until)) {
			r.summary.Recent++
		}
	}
}

// fetchIfUnlisted asks the API for a call that seems extra, since the provider may date it in another period.
// The list is whole without these answers, so a failure only ends the asking.
func (r *run) fetchIfUnlisted(ctx context.Context, c *call, findings []finding) error {
	i := slices.IndexFunc(findings, func(f finding) bool { return f.counts.Extra > 0 })
	if r.api == nil || i < 0 || len(c.rows) > 0 || r.fetched == maxFetched || r.fetchErr != nil {
		return nil //nolint:nilerr // the reason of each extra call has that error
	}
	r.fetched++
	fetched, isFound, err := r.api.Get(ctx, findings[i].difference.Account, c.sid)
	if err != nil {
		r.fetchErr = err
		return ctx.Err()
	}
	if !isFound {
		c.isConfirmedAbsent = true
		return nil
	}
	row, err := r.addRow(rowOf(r.src, r.keyer, fetched, r.now()))
	c.rows = append(c.rows, row)
	return err
}

func (r *run) judgeWithReceipts(ctx context.Context, batch []*call) error {
	callSIDs := make([]string, len(batch))
	for i, c := range batch {
		callSIDs[i] = c.sid
	}
	partitions, err := r.processor(ctx)
	if err != nil {
		return err
	}
	receipts, err := partitions.CallEnds(ctx, callSIDs)
	if err != nil {
		return err
	}
	for _, c := range batch {
		c.receipts = receipts[c.sid]
		if err := r.count(r.judge(c)); err != nil {
			return err
		}
	}
	return nil
}

// count adds a call's findings to the summary, reports its differences, and keeps its planned sends.
func (r *run) count(findings []finding) error {
	for _, f := range findings {
		r.dayOf(f.at).add(&f.counts)
		if f.account != "" {
			r.uncheckedAccounts[f.account] = true
		}
		if f.difference != nil && r.Report != nil {
			if err := r.Report(f.difference); err != nil {
				return err
			}
		}
		for _, p := range f.sends {
			if err := r.scratch.addPlannedSend(p); err != nil {
				return err
			}
		}
	}
	return nil
}
