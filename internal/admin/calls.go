package admin

import (
	"context"
	"encoding/base64"
	"encoding/json"
	"net/http"
	"net/url"
	"slices"
	"time"

	"github.com/ringonce/ringonce/internal/admin/api"
	"github.com/ringonce/ringonce/internal/admin/peer"
	"github.com/ringonce/ringonce/internal/admin/usage"
	"github.com/ringonce/ringonce/internal/ledger"
)

// linkMargin is how far outside the period a call may end, and still connect two calls of a conversation.
const linkMargin = 24 * time.Hour

// endOfTime stands for the end of a period that has none.
var endOfTime = time.Date(9000, time.January, 1, 0, 0, 0, 0, time.UTC)

// callsCursor is where a list of calls goes on. It has the period too, because "this month" and "two
// hours ago" could mean another period by the next page.
type callsCursor struct {
	Since time.Time `json:"since"`
	Until time.Time `json:"until"`
	// Line is for the line items.
	Line *ledger.Position `json:"line,omitempty"`
	// Partition and Key are for the calls with no end.
	Partition int32  `json:"partition,omitempty"`
	Key       []byte `json:"key,omitempty"`
}

// callsReader reads a list of calls from the partitions, page by page.
type callsReader struct {
	api     *API
	ledgers peer.Ledgers
	filter  ledger.Filter
	cursor  callsCursor
	isDone  bool
	gaps    []ledger.Gap
}

// calls answers GET /v1/calls.
func (a *API) calls(out *answerStream, r *request, query url.Values) error {
	now := time.Now()
	terms, err := api.ParseCallsTerms(query, now)
	if err != nil {
		return problem(http.StatusBadRequest, "%v", err)
	}
	ctx := r.Context()
	reader, err := a.newCallsReader(ctx, &terms, now)
	if err != nil {
		return err
	}
	switch {
	case terms.Conversations:
		return reader.writeConversations(ctx, out, terms.AsCSV)
	case terms.Open && terms.AsCSV:
		out.offerCSV("open-calls")
		return writeAllPages(ctx, reader, reader.nextOpenCalls, usage.OpenCallsCSV(out))
	case terms.Open:
		return writeOnePage(ctx, reader, reader.nextOpenCalls, terms.Limit, out, "open_calls")
	case terms.AsCSV:
		out.offerCSV("calls")
		return writeAllPages(ctx, reader, reader.nextLineItems, usage.LineItemsCSV(out))
	default:
		return writeOnePage(ctx, reader, reader.nextLineItems, terms.Limit, out, "calls")
	}
}

func (a *API) newCallsReader(ctx context.Context, terms *api.CallsTerms, now time.Time) (*callsReader, error) {
	ledgers, err := a.peers.Ledgers(ctx)
	if err != nil {
		return nil, err
	}
	r := &callsReader{api: a, ledgers: ledgers, filter: terms.Filter}
	if terms.After == "" {
		r.cursor.Since, r.cursor.Until = terms.Period(now, a.cfg.Usage.Zone())
		if r.cursor.Until.IsZero() {
			r.cursor.Until = endOfTime
		}
		return r, nil
	}
	text, err := base64.RawURLEncoding.DecodeString(terms.After)
	if err == nil {
		err = json.Unmarshal(text, &r.cursor)
	}
	isOfThisList := terms.Open == (r.cursor.Line == nil)
	if err != nil || !isOfThisList || r.cursor.Partition < 0 || r.cursor.Partition >= r.partitionCount() {
		return nil, problem(http.StatusBadRequest, "after: it must be the value of next in the previous page of the same list")
	}
	return r, nil
}

// pageFunc returns up to limit further items of a list. It may return none before the list is done.
type pageFunc[Item any] func(ctx context.Context, limit int) ([]Item, error)

// writeOnePage reads until its page is full, the list is done or its time is up, and writes the page.
func writeOnePage[Item any](ctx context.Context, r *callsReader, next pageFunc[Item], limit int, out *answerStream, name string) error {
	var page []Item
	for began := time.Now(); !r.isDone && len(page) < limit && time.Since(began) < maxListTime; {
		items, err := next(ctx, limit-len(page))
		if err != nil {
			return err
		}
		page = append(page, items...)
	}
	summary := r.summary()
	if !r.isDone {
		cursor, err := json.Marshal(r.cursor)
		if err != nil {
			return err
		}
		summary.Next = base64.RawURLEncoding.EncodeToString(cursor)
	}
	return writeList(out, summary, name, slices.Values(page))
}

// writeAllPages writes the whole list, with one page in memory at a time.
func writeAllPages[Item any](ctx context.Context, r *callsReader, next pageFunc[Item], out *usage.CSV[Item]) error {
	for !r.isDone {
		items, err := next(ctx, api.MaxCalls)
		if err != nil {
			return err
		}
		if err := out.Write(slices.Values(items)); err != nil {
			return err
		}
	}
	return nil
}

// partitionCount is how many partitions may have calls. A growth moves no call, so a cursor stays good after it.
func (r *callsReader) partitionCount() int32 { return r.ledgers.Counts().Open.Last() }

func (r *callsReader) zone() *time.Location { return r.api.cfg.Usage.Zone() }

func (r *callsReader) summary() api.CallsSummary {
	s := api.CallsSummary{TimeZone: r.zone().String(), Since: r.cursor.Since.In(r.zone())}
	if r.cursor.Until.Before(endOfTime) {
		s.Until = r.cursor.Until.In(r.zone())
	}
	s.Coverage = usage.CoverageOf(r.gaps, s.Since, r.zone())
	s.Notes = usage.GapNotes(s.Coverage)
	return s
}

// nextLines reads further lines of all partitions, in the order of their ends.
func (r *callsReader) nextLines(ctx context.Context, limit int) ([]ledger.Item, error) {
	query := ledger.LinesQuery{From: ledger.Position{Time: r.cursor.Since}, Until: r.cursor.Until, Filter: r.filter, Limit: limit}
	if r.cursor.Line != nil {
		query.From = *r.cursor.Line
	}
	page, gaps, err := r.ledgers.Lines(ctx, query)
	if err != nil {
		return nil, err
	}
	r.gaps = gaps
	r.cursor.Line = page.Next
	r.isDone = page.Next == nil
	return page.Items, nil
}

func (r *callsReader) nextLineItems(ctx context.Context, limit int) ([]api.LineItem, error) {
	lines, err := r.nextLines(ctx, limit)
	items := make([]api.LineItem, len(lines))
	for i := range lines {
		items[i] = usage.LineItem(&lines[i], r.zone())
	}
	return items, err
}

// nextOpenCalls reads further calls with no end, from one partition after another.
func (r *callsReader) nextOpenCalls(ctx context.Context, limit int) ([]api.OpenCall, error) {
	query := peer.UnendedQuery{Since: r.cursor.Since, Until: r.cursor.Until, Filter: r.filter, From: r.cursor.Key, Limit: limit}
	answer, err := peer.AskLedger(ctx, r.api.peers, peer.UnendedCalls, r.cursor.Partition, query)
	if err != nil {
		return nil, err
	}
	r.cursor.Key = answer.Value.Next
	if len(r.cursor.Key) == 0 {
		r.cursor.Partition++
	}
	r.isDone = r.cursor.Partition == r.partitionCount()
	calls := answer.Value.Calls
	for i := range calls {
		calls[i].LastEventAt = calls[i].LastEventAt.In(r.zone())
		calls[i].TimedOutAt = calls[i].TimedOutAt.In(r.zone())
	}
	return calls, nil
}

// writeConversations reads the lines twice. The second reading has a longer period and fewer filters,
// and only learns which calls belong together.
func (r *callsReader) writeConversations(ctx context.Context, out *answerStream, asCSV bool) error {
	conversations := usage.NewConversations()
	links := callsReader{
		api:     r.api,
		ledgers: r.ledgers,
		filter:  ledger.Filter{Environment: r.filter.Environment, Tenant: r.filter.Tenant},
		cursor:  callsCursor{Since: r.cursor.Since.Add(-linkMargin), Until: r.cursor.Until.Add(linkMargin)},
	}
	if err := r.eachLine(ctx, conversations.Add); err != nil {
		return err
	}
	if err := links.eachLine(ctx, func(item *ledger.Item) error { return conversations.Link(&item.Line) }); err != nil {
		return err
	}
	if asCSV {
		out.offerCSV("conversations")
		return usage.ConversationsCSV(out).Write(conversations.All(r.zone()))
	}
	return writeList(out, r.summary(), "conversations", conversations.All(r.zone()))
}

// eachLine visits all further lines. An error from visit means that the request asks for too much.
func (r *callsReader) eachLine(ctx context.Context, visit func(*ledger.Item) error) error {
	for !r.isDone {
		lines, err := r.nextLines(ctx, api.MaxCalls)
		if err != nil {
			return err
		}
		for i := range lines {
			if err := visit(&lines[i]); err != nil {
				return problem(http.StatusBadRequest, "%v", err)
			}
		}
	}
	return nil
}
