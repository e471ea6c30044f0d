package peer

// This file reads and writes the books, which say for each source and day whether the provider agrees.

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/ringonce/ringonce/config"
	"github.com/ringonce/ringonce/internal/books"
	"github.com/ringonce/ringonce/internal/kafka"
	"github.com/ringonce/ringonce/internal/ledger"
	"github.com/ringonce/ringonce/internal/source/provider/builtin"
)

// The questions about a source's books. They go to its [BooksOwner].
const (
	// ReadBooks asks for some days of the books.
	ReadBooks Question[BooksQuery, books.Book] = "books"
	// RecordInBooks asks the owner to store a run's results.
	RecordInBooks Question[BooksResults, struct{}] = "books-record"
	// StartRun asks the owner to reconcile. The answer says why it will not, and is empty if it will.
	StartRun Question[RunRequest, string] = "books-run"
)

// daysPerQuestion keeps a question about the books small, and its work in the partition short.
const daysPerQuestion = 200

// BooksQuery names some days of a source's books.
type BooksQuery struct {
	Source string      `json:"source"`
	Days   ledger.Days `json:"days"`
}

// BooksResults has what a run found in each day. See [books.Store.Record].
type BooksResults struct {
	Source  string        `json:"source"`
	Results []books.Entry `json:"results"`
}

// RunRequest is an operator's request to reconcile a source.
type RunRequest struct {
	Source  string        `json:"source"`
	Request books.Request `json:"request"`
}

// SourceBook is some days of one source's books.
type SourceBook struct {
	Source string
	books.Book
}

// SourcesOfCalls lists the sources that have books, in the order of their names. It leaves out the
// sources whose events are about other things than calls.
func SourcesOfCalls(cfg *config.Config) []string {
	return slices.DeleteFunc(slices.Sorted(maps.Keys(cfg.Sources)), func(name string) bool {
		return builtin.Named(cfg.Sources[name].Provider).TypePrefix != ""
	})
}

// BooksOwner returns the partition that has a source's books. It is the one that the source's name hashes
// to under the first count, so a growth does not move the books.
func BooksOwner(counts kafka.Counts, source string) RolePartition {
	return RolePartition{Role: kafka.Processor, Partition: kafka.HomeOf([]byte(source), counts.All.First())}
}

// AskBooksOwner asks the partition that has a source's books.
func AskBooksOwner[In, Out any](ctx context.Context, c *Client, question Question[In, Out], source string, in In) (Answer[Out], error) {
	// Only the meta record has the first count, since kafka.partitions may be a later one.
	conn, err := c.connect(ctx)
	if err != nil {
		return Answer[Out]{}, err
	}
	return Ask(ctx, c, question, BooksOwner(conn.Counts(), source), in)
}

// Books returns the given days of every source of calls, in the order of the sources' names. It fails
// unless it can read them all. A day is reconciled if its [books.Entry.State] is [books.Agrees].
func (l Ledgers) Books(ctx context.Context, days ledger.Days) ([]SourceBook, error) {
	sources := SourcesOfCalls(l.client.cfg.Current())
	all := make([]SourceBook, len(sources))
	asking, askingCtx := errgroup.WithContext(ctx)
	asking.SetLimit(ledgersAtOnce)
	for i, source := range sources {
		asking.Go(func() (err error) {
			all[i].Source = source
			all[i].Book, err = l.client.Book(askingCtx, source, days)
			return err
		})
	}
	if err := asking.Wait(); err != nil {
		return nil, err
	}
	return all, l.MarkOutdated(ctx, all)
}

// Book returns some days of one source's books, as they are stored. See [Ledgers.MarkOutdated].
func (c *Client) Book(ctx context.Context, source string, days ledger.Days) (books.Book, error) {
	ctx, cancel := context.WithTimeout(ctx, ledgerWait)
	defer cancel()
	var entries []books.Entry
	for {
		page := ledger.Days{First: days.First, Last: min(days.Last, days.First+daysPerQuestion-1)}
		answer, err := AskBooksOwner(ctx, c, ReadBooks, source, BooksQuery{Source: source, Days: page})
		if err != nil {
			return books.Book{}, fmt.Errorf("the partition with the books of %s does not answer: %w", source, err)
		}
		entries = append(entries, answer.Value.Entries...)
		if page.Last == days.Last {
			answer.Value.Entries = entries
			return answer.Value, nil
		}
		days.First = page.Last + 1
	}
}

// Reconciling describes each source with api.every, in the order of their names. It leaves out a source
// whose partition does not answer.
func (c *Client) Reconciling(ctx context.Context) []books.Health {
	cfg := c.cfg.Current()
	now := time.Now()
	sources := SourcesOfCalls(cfg)
	all := make([]books.Health, len(sources))
	var asking sync.WaitGroup
	for i, source := range sources {
		schedule := ScheduleOf(cfg, source)
		if schedule.Every == 0 {
			continue
		}
		asking.Go(func() {
			if book, err := c.Book(ctx, source, schedule.Days(now)); err == nil {
				all[i] = schedule.Health(source, book, now)
			}
		})
	}
	asking.Wait()
	return slices.DeleteFunc(all, func(health books.Health) bool { return health.Source == "" })
}

// ScheduleOf returns a source's schedule. Its Every is zero if the source has no api.every.
func ScheduleOf(cfg *config.Config, source string) books.Schedule {
	schedule := books.Schedule{Window: cfg.Dedup.Window, Zone: cfg.Usage.Zone()}
	if api := cfg.Sources[source].API; api != nil {
		schedule.Every = api.Every
	}
	return schedule
}

// RecordInBooks stores a run's results in a source's books.
func (c *Client) RecordInBooks(ctx context.Context, source string, results []books.Entry) error {
	ctx, cancel := context.WithTimeout(ctx, ledgerWait)
	defer cancel()
	for page := range slices.Chunk(results, daysPerQuestion) {
		if _, err := AskBooksOwner(ctx, c, RecordInBooks, source, BooksResults{Source: source, Results: page}); err != nil {
			return fmt.Errorf("the partition with the books of %s does not answer: %w", source, err)
		}
	}
	return nil
}
