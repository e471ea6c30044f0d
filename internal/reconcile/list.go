package reconcile

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"maps"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/ringonce/ringonce/internal/event"
	"github.com/ringonce/ringonce/internal/ledger"
	"github.com/ringonce/ringonce/internal/source"
	"github.com/ringonce/ringonce/internal/source/callapi"
)

// listedKind is what a row of the provider's list says about its call.
type listedKind byte

const (
	// listedUnderWay is for a call in progress, and for any event that is neither an answer nor an end.
	listedUnderWay listedKind = iota
	listedAnswer
	listedEnd
	listedUnreadable
)

// listed is one row of the provider's list. A call can have several.
type listed struct {
	kind listedKind
	// number is the row's place in the list, under which its record is kept.
	number uint64
	// scope has no tenant if the row does not tell it.
	scope event.Scope
	// End has only a time for an answer.
	End
	leeway     event.Leeway
	fromAnswer event.FromAnswer
	isFinal    bool
}

// readList adds the provider's list to the temporary database, and notes which of our calls it can vouch for.
func (r *run) readList(ctx context.Context) (err error) {
	var done int64
	accounts := map[string]bool{}
	visit := func(row Row) error {
		done++
		r.progress(Listing, done, 0)
		added, err := r.addRow(row)
		if added.scope.Account != "" {
			accounts[added.scope.Account] = true
		}
		if added.kind == listedEnd && added.Time.After(r.lastListed) {
			r.lastListed = added.Time
		}
		return cmp.Or(err, ctx.Err())
	}
	if r.api != nil {
		query := callapi.Query{Since: r.since.Add(-margin), Until: r.until.Add(margin)}
		if query.BilledAccounts, err = r.billedAccounts(ctx); err != nil {
			return err
		}
		r.coverage, err = r.api.List(ctx, query, func(call callapi.Call) error {
			return visit(rowOf(r.src, r.keyer, call, r.now()))
		})
		r.lastListed = time.Time{}
		return err
	}
	if err := r.File(r.keyer, visit); err != nil {
		return err
	}
	// A row that can't be read may be the end of a file that was cut short, with any call after it.
	if r.summary.Unreadable > 0 {
		return nil
	}
	if len(accounts) == 0 {
		return errors.New("the file has no call that has ended")
	}
	r.coverage = callapi.Covering(slices.Collect(maps.Keys(accounts))...)
	return nil
}

// billedAccounts lists the accounts whose calls the source has billed. It looks dedup.window beyond the
// period on each side, so that it also finds an account whose webhooks were all lost in the period.
func (r *run) billedAccounts(ctx context.Context) ([]string, error) {
	if !r.src.Descriptor.CallAPI.ListsByAccount {
		return nil, nil
	}
	if err := r.awaitProcessor(ctx); err != nil {
		return nil, err
	}
	partitions, err := r.processor(ctx)
	if err != nil {
		return nil, err
	}
	zone := r.cfg.Usage.Zone()
	query := ledger.TotalsQuery{
		Days:   ledger.Days{First: ledger.DayOf(r.since.Add(-r.window), zone), Last: ledger.DayOf(r.until.Add(r.window), zone)},
		Filter: ledger.Filter{Provider: r.providers},
	}
	accounts := map[string]bool{}
	_, err = partitions.Totals(ctx, query, func(row ledger.Row) {
		scope := row.Scope
		if !accounts[scope.Account] && !scope.IsDrill() && r.set.ShowsAccountOf(r.src, scope) && !r.isAnotherSourcesAccount(scope) {
			accounts[scope.Account] = true
		}
	})
	return slices.Sorted(maps.Keys(accounts)), err
}

// rowOf prepares a call from the API as the gateway prepares a webhook.
func rowOf(src *source.Source, keyer *event.Keyer, call callapi.Call, now time.Time) Row {
	row := Row{Where: cmp.Or(call.ID, "a call with no id"), CallSID: call.ID, mayLackTenant: call.MayLackTenant}
	if call.End == nil && call.Err == nil {
		return row
	}
	row.Arrival = &source.Arrival{Err: call.Err}
	if call.Err != nil {
		return row
	}
	arrivals, err := src.Prepare(keyer, call.End, &source.Origin{ReceivedAt: now, NewID: rand.Text})
	row.Arrival.Err = err
	if err == nil {
		row.Arrival = &arrivals[0] // the body is one webhook, and no batch
	}
	return row
}

// readRow returns what a row says. Its error says why the row can't be read.
func readRow(keyer *event.Keyer, row Row, via event.Via) (listed, error) {
	a := row.Arrival
	if a == nil || a.Ignored() {
		return listed{kind: listedUnderWay}, nil
	}
	if a.Source != nil {
		a.MarkListed(via, row.mayLackTenant)
	}
	if a.Err != nil {
		return listed{kind: listedUnreadable}, a.Err
	}
	if err := a.CheckLimits(); err != nil {
		return listed{kind: listedUnreadable}, err
	}
	e := a.Event
	l := listed{scope: a.Scope, End: End{Time: e.Time.Truncate(time.Millisecond).UTC()}}
	switch e.Type {
	case event.Answered:
		l.kind = listedAnswer
	case event.Ended:
		l.kind = listedEnd
		l.End = endOf(l.Time, keyer.Meaning(e))
		l.leeway = e.Leeway
		l.fromAnswer = e.FromAnswer
		l.isFinal = e.IsFinal
	default:
		l.kind = listedUnderWay
	}
	return l, nil
}

// addRow adds a row to the temporary database, and returns what it says.
func (r *run) addRow(row Row) (listed, error) {
	callSID := row.CallSID
	if row.Arrival != nil {
		callSID = cmp.Or(row.Arrival.CallSID, callSID)
	}
	l, err := readRow(r.keyer, row, r.summary.Via)
	if err != nil {
		r.summary.Unreadable++
		if r.Unreadable != nil {
			r.Unreadable(row.Where, err)
		}
	}
	if callSID == "" {
		r.hasUnnamedCall = r.hasUnnamedCall || err != nil
		return l, nil
	}
	// Bodies have personal data, so they are written to the disk only if they may have to be sent.
	var record *kgo.Record
	if r.Apply && (l.kind == listedEnd || l.kind == listedAnswer) {
		record = row.Arrival.Record(r.keyer)
	}
	err = r.scratch.addListed(callSID, &l, record)
	return l, err
}
