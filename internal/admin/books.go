package admin

import (
	"cmp"
	"context"
	"crypto/rand"
	"encoding/json"
	"net/http"
	"net/url"
	"slices"
	"sync"
	"time"

	"github.com/ringonce/ringonce/internal/admin/api"
	"github.com/ringonce/ringonce/internal/admin/peer"
	"github.com/ringonce/ringonce/internal/books"
	"github.com/ringonce/ringonce/internal/ledger"
)

const (
	// defaultBookDays is how many days GET /v1/books shows without `from`.
	defaultBookDays = 31
	// maxBookDays bounds the days of one request.
	maxBookDays = 400
)

// listBooks answers GET /v1/books. Like GET /v1/usage it reads the totals, so its time has no fixed limit.
func (a *API) listBooks(out *answerStream, r *request, query url.Values) error {
	days, err := a.bookDays(query)
	if err != nil {
		return err
	}
	cfg := a.cfg.Current()
	sources := peer.SourcesOfCalls(cfg)
	if name := query.Get("source"); name != "" {
		if !slices.Contains(sources, name) {
			return noSuchSourceOfCalls()
		}
		sources = []string{name}
	}
	ledgers, err := a.peers.Ledgers(r.Context())
	if err != nil {
		return err
	}
	found, unavailable := a.readBooks(r.Context(), ledgers, sources, days)
	if err := ledgers.MarkOutdated(r.Context(), found); err != nil {
		return err
	}
	document := api.Books{
		TimeZone:    a.cfg.Usage.TimeZone,
		From:        days.First,
		To:          days.Last,
		Sources:     []api.SourceBooks{},
		Unavailable: unavailable,
	}
	for i := range found {
		settings := cfg.Sources[found[i].Source]
		source := api.SourceBooks{Source: found[i].Source, Provider: settings.Provider, HasAPI: settings.API != nil}
		if source.HasAPI {
			source.EverySeconds = int64(settings.API.Every.Seconds())
		}
		source.Fill(found[i].Book)
		document.Sources = append(document.Sources, source)
	}
	out.w.Header().Set("Content-Type", "application/json")
	return json.NewEncoder(out).Encode(document)
}

// bookDays returns the days that the query of GET /v1/books asks for.
func (a *API) bookDays(query url.Values) (ledger.Days, error) {
	from, err := dayParameter(query, "from")
	if err != nil {
		return ledger.Days{}, err
	}
	to, err := dayParameter(query, "to")
	if err != nil {
		return ledger.Days{}, err
	}
	to = cmp.Or(to, new(a.today()))
	from = cmp.Or(from, new(min(*to, a.today())-defaultBookDays+1))
	return a.daysUpToToday(*from, *to)
}

// readBooks returns the stored books of those sources whose partitions answer, and lists the other partitions.
func (a *API) readBooks(
	ctx context.Context, ledgers peer.Ledgers, sources []string, days ledger.Days,
) (found []peer.SourceBook, unavailable []api.Unavailable) {
	ctx, cancel := context.WithTimeout(ctx, readTimeout)
	defer cancel()
	answers := make([]books.Book, len(sources))
	errs := make([]error, len(sources))
	var asking sync.WaitGroup
	for i, name := range sources {
		asking.Go(func() { answers[i], errs[i] = a.peers.Book(ctx, name, days) })
	}
	asking.Wait()
	for i, name := range sources {
		if errs[i] == nil {
			found = append(found, peer.SourceBook{Source: name, Book: answers[i]})
			continue
		}
		owner := peer.BooksOwner(ledgers.Counts(), name)
		unavailable = append(unavailable, api.Unavailable{Role: owner.Role, Partition: owner.Partition, Error: errs[i].Error()})
	}
	return found, unavailable
}

// startReconciling answers POST /v1/books/{source}/reconcile, as soon as the source's owner has
// stored the request.
func (a *API) startReconciling(r *request) (*api.Run, error) {
	body, err := readBody[api.RunRequest](r)
	if err != nil {
		return nil, err
	}
	name := r.PathValue("source")
	cfg := a.cfg.Current()
	switch {
	case !slices.Contains(peer.SourcesOfCalls(cfg), name):
		return nil, noSuchSourceOfCalls()
	case cfg.Sources[name].API == nil:
		return nil, problem(http.StatusBadRequest,
			"the source has no api; set sources.%s.api, or use `ringonce reconcile %[1]s --file`", name)
	case body.From == nil:
		return nil, problem(http.StatusBadRequest, "from is missing; give the first day, such as 2026-11-01")
	case body.IncludeEarlier && !body.Apply:
		return nil, problem(http.StatusBadRequest, "include_earlier needs apply")
	}
	days, err := a.daysUpToToday(*body.From, *cmp.Or(body.To, body.From))
	if err != nil {
		return nil, err
	}
	run := books.Request{
		ID:             rand.Text(),
		Days:           days,
		Apply:          body.Apply,
		IncludeEarlier: body.IncludeEarlier,
		By:             books.ByUser,
		User:           r.user,
	}
	refusal, err := peer.AskBooksOwner(r.Context(), a.peers, peer.StartRun, name, peer.RunRequest{Source: name, Request: run})
	if err != nil {
		return nil, err
	}
	if refusal.Value != "" {
		return nil, problem(http.StatusConflict, "%s", refusal.Value)
	}
	a.log.Info("reconciliation requested", "source", name, "from", days.First.String(), "to", days.Last.String(),
		"apply", run.Apply, "include_earlier", run.IncludeEarlier, "who", r.user)
	return api.DescribeRun(run), nil
}

func (a *API) today() ledger.Day { return ledger.DayOf(time.Now(), a.cfg.Usage.Zone()) }

// daysUpToToday checks a range of days, and leaves out the days that have not begun.
func (a *API) daysUpToToday(from, to ledger.Day) (ledger.Days, error) {
	days := ledger.Days{First: from, Last: min(to, a.today())}
	switch {
	case from > a.today():
		return days, problem(http.StatusBadRequest, "from is after today, in the time zone %s", a.cfg.Usage.TimeZone)
	case from > to:
		return days, problem(http.StatusBadRequest, "from is after to")
	case days.Last-days.First >= maxBookDays:
		return days, problem(http.StatusBadRequest, "from and to span more than %d days", maxBookDays)
	}
	return days, nil
}

// dayParameter returns the date in a parameter of the query, or nil if there is none.
func dayParameter(query url.Values, name string) (day *ledger.Day, err error) {
	if text := query.Get(name); text != "" {
		day = new(ledger.Day)
		if err := day.UnmarshalText([]byte(text)); err != nil {
			return nil, problem(http.StatusBadRequest, "%s: %v", name, err)
		}
	}
	return day, nil
}

func noSuchSourceOfCalls() error {
	return problem(http.StatusNotFound, "no source of calls has this name; the names are the keys under `sources`")
}
