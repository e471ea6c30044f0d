// Package reconcile compares a provider's own list of calls with the ledger's line items, and sends the
// ends that are missing or differ through the pipeline.
//
// A run has four steps:
//
//  1. It reads the provider's list, from the API or from a file, into a temporary database (list.go).
//  2. It waits until the processor has no backlog, and adds the line items to that database (run.go).
//  3. It walks both sides by call id, and asks the receipts about each call on which they don't plainly
//     agree (walk.go). compare.go decides what each call's difference is, and what would mend it.
//  4. If it is asked to, it writes the ends to the events topic (apply.go).
//
// What always holds:
//
//   - Nothing is reported before the whole list has been read, and nothing is sent before every call
//     has been compared.
//   - An end is sent as the body of its webhook, so the processor's deduplication makes it count once.
//   - A call that both sides have belongs to the period in which the ledger has it.
//   - Memory does not grow with the number of calls.
//
// A crash leaves behind the temporary database's directory, and some ends that were not sent. Another
// run sends those.
package reconcile

import (
	"context"
	"fmt"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/ringonce/ringonce/config"
	"github.com/ringonce/ringonce/internal/admin/peer"
	"github.com/ringonce/ringonce/internal/base/memory"
	"github.com/ringonce/ringonce/internal/base/reloadable"
	"github.com/ringonce/ringonce/internal/event"
	"github.com/ringonce/ringonce/internal/kafka"
	"github.com/ringonce/ringonce/internal/ledger"
	"github.com/ringonce/ringonce/internal/source"
	"github.com/ringonce/ringonce/internal/source/callapi"
)

// writeTimeout bounds each record's write to the events topic.
const writeTimeout = time.Minute

// Options configure one run. Only Source and Since are required.
type Options struct {
	// Source is a source's name in the configuration.
	Source string
	// The run compares the calls that ended in [Since, Until). It stops earlier if Until is zero, or is
	// less than the settle time ago.
	Since, Until time.Time
	// File is the provider's list. If it is nil, the source's API is asked.
	File File

	// Apply sends the ends that are missing or differ. IncludeEarlier also sends those of calls that ended
	// before the installation began.
	Apply, IncludeEarlier bool
	// Confirm is asked before anything is sent. Its error ends the run.
	Confirm func(*Summary) error

	// Dir is where the temporary database is made. The default is the system's temporary directory.
	Dir string
	// Memory is that database's budget. The default is the configuration's `memory`.
	Memory memory.Budget

	// Progress is told how far a step has come. The total is zero if it is not known.
	Progress func(step Step, done, total int64)
	// Line gets each of our line items that the run reads. Those are of every source of the provider.
	Line func(*ledger.Item)
	// Report gets each difference, in the order of the calls' ids. Its error ends the run.
	Report func(*Difference) error
	// Unreadable is told of each call of the list that can't be read. where is a call's id or a file's line.
	Unreadable func(where string, err error)
}

// File visits each row of a file of calls. It returns an error unless it has reached the file's end.
type File func(keyer *event.Keyer, visit func(Row) error) error

// Row is one part of a provider's list.
type Row struct {
	// Where names the row in a message.
	Where string
	// Arrival is the row as [source.Source.Prepare] has read it. It is nil for a call that has not ended.
	Arrival *source.Arrival
	// CallSID is needed only if Arrival does not name the call.
	CallSID string

	mayLackTenant bool
}

// Step is a part of a run. Its text is for a person.
type Step string

// The steps, in their order.
const (
	Listing   Step = "reading the provider's calls"
	Waiting   Step = "waiting for the processor"
	Reading   Step = "reading our calls"
	Comparing Step = "comparing"
	Applying  Step = "applying"
)

// processor is what a run asks of the partitions' owners. [peer.Ledgers] implements it.
type processor interface {
	AwaitProcessor(ctx context.Context, progress func(left int64)) error
	Lines(ctx context.Context, query ledger.LinesQuery) (ledger.LinesPage, []ledger.Gap, error)
	Totals(ctx context.Context, query ledger.TotalsQuery, add func(ledger.Row)) ([]ledger.Gap, error)
	CallEnds(ctx context.Context, callSIDs []string) (map[string][]peer.CallEnd, error)
}

// Reconciler reconciles the sources of one installation. It follows reloads of the configuration, and
// is safe for concurrent use.
type Reconciler struct {
	cfg     *config.Config
	sources *reloadable.Value[*sources]
	// processor returns the partitions as they are now. A run can last for hours, so each step gets them anew.
	// A call that a growth keeps from one step is like any that is billed during the run: its receipts show it.
	processor func(context.Context) (processor, error)
	newKeyer  func() *event.Keyer
	began     time.Time
	now       func() time.Time
	// send writes records to the events topic, and waits until Kafka has them.
	send  func(ctx context.Context, records ...*kgo.Record) error
	close func()
}

// sources are those of one configuration, with a client for each that has `api`.
type sources struct {
	*source.Set
	clients map[string]*callapi.Client
}

func newSources(cfg *config.Config) *sources {
	s := &sources{Set: source.NewSet(cfg), clients: map[string]*callapi.Client{}}
	for name := range cfg.Sources {
		s.clients[name], _ = callapi.New(s.Named(name)) // sources.client gives the error when it matters
	}
	return s
}

func (s *sources) named(name string) (*source.Source, error) {
	if src := s.Named(name); src != nil {
		return src, nil
	}
	return nil, fmt.Errorf("there is no source %q", name)
}

func (s *sources) client(src *source.Source) (*callapi.Client, error) {
	if client := s.clients[src.Name]; client != nil {
		return client, nil
	}
	return callapi.New(src)
}

// New returns a reconciler, which the caller must close. Closing it leaves peers open.
func New(cfg *config.Config, installation *kafka.Installation, peers *peer.Client) (*Reconciler, error) {
	client, err := installation.Client(kgo.RecordDeliveryTimeout(writeTimeout), kgo.AllowIdempotentProduceCancellation())
	if err != nil {
		return nil, err
	}
	send := func(ctx context.Context, records ...*kgo.Record) error {
		for _, record := range records {
			// Most of these calls are old, so each starts at the beginning of its path. That partition passes on a
			// call that it does not know, and the client needs to hear of no growth.
			record.Topic = installation.Topics.Events
			record.Partition = kafka.HomeOf(record.Key, installation.Counts().All.First())
		}
		if err := client.ProduceSync(ctx, records...).FirstErr(); err != nil {
			return fmt.Errorf("could not write to Kafka; apply again, which repeats no effect: %w", err)
		}
		return nil
	}
	return &Reconciler{
		cfg:       cfg,
		sources:   reloadable.New(cfg, newSources),
		processor: func(ctx context.Context) (processor, error) { return peers.Ledgers(ctx) },
		newKeyer:  installation.NewKeyer,
		began:     installation.Began(),
		now:       time.Now,
		send:      send,
		close:     client.Close,
	}, nil
}

// Close drops the reconciler's connections to Kafka.
func (r *Reconciler) Close() { r.close() }
