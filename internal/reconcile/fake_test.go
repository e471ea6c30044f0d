package reconcile

import (
	"context"
	"crypto/rand"
	"encoding/json"
	"fmt"
	"net/url"
	"slices"
	"strconv"
	"time"

	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/ringonce/ringonce/config"
	"github.com/ringonce/ringonce/internal/admin/peer"
	"github.com/ringonce/ringonce/internal/base/reloadable"
	"github.com/ringonce/ringonce/internal/event"
	"github.com/ringonce/ringonce/internal/ledger"
	"github.com/ringonce/ringonce/internal/source"
)

var (
	now = time.Date(2026, 11, 30, 12, 0, 0, 0, time.UTC)
	// noon is in the period that a test compares by default.
	noon = now.AddDate(0, 0, -1)
	acme = event.Scope{Tenant: "acme", Provider: "twilio", Account: "AC1", Environment: "live"}
)

const voiceSource = "sources: {voice: {provider: twilio, secrets: [one], tenant: acme}}"

// world has both sides of a test. It answers in the place of the processor, and keeps what is sent.
type world struct {
	t        require.TestingT
	r        *Reconciler
	items    []ledger.Item
	receipts map[string][]peer.CallEnd
	gaps     []ledger.Gap
	// bodies are the provider's list.
	bodies []string
	sent   []source.Arrival
}

func newWorld(t require.TestingT, yaml string) *world {
	cfg, err := config.Parse("test.yaml", []byte(yaml))
	require.NoError(t, err)
	w := &world{t: t, receipts: map[string][]peer.CallEnd{}}
	w.r = &Reconciler{
		cfg:       cfg,
		sources:   reloadable.New(cfg, newSources),
		processor: func(context.Context) (processor, error) { return w, nil },
		newKeyer:  func() *event.Keyer { return event.NewKeyer([]byte("secret"), cfg.Dedup.Bucket) },
		began:     now.AddDate(0, -6, 0),
		now:       func() time.Time { return now },
		send:      w.send,
	}
	return w
}

func (w *world) send(_ context.Context, records ...*kgo.Record) error {
	for _, record := range records {
		arrival, _ := w.r.sources.Get().Read(w.r.newKeyer(), record)
		require.NoError(w.t, arrival.Err)
		w.sent = append(w.sent, arrival)
	}
	return nil
}

func (w *world) AwaitProcessor(context.Context, func(int64)) error { return nil }

// Lines gives pages of two items, so that every test reads several.
func (w *world) Lines(_ context.Context, query ledger.LinesQuery) (page ledger.LinesPage, _ []ledger.Gap, _ error) {
	for _, item := range w.items {
		if item.Position().Compare(query.From) >= 0 && item.Time.Before(query.Until) && query.Filter.AllowsCustomer(item.Customer) {
			page.Items = append(page.Items, item)
		}
	}
	page.Trim(2)
	return page, w.gaps, nil
}

func (w *world) Totals(_ context.Context, query ledger.TotalsQuery, add func(ledger.Row)) ([]ledger.Gap, error) {
	for _, item := range w.items {
		if query.Days.Has(ledger.DayOf(item.Time, w.r.cfg.Usage.Zone())) && query.Filter.AllowsCustomer(item.Customer) {
			add(ledger.Row{Customer: item.Customer, Usage: item.Usage})
		}
	}
	return w.gaps, nil
}

func (w *world) CallEnds(_ context.Context, callSIDs []string) (map[string][]peer.CallEnd, error) {
	ends := map[string][]peer.CallEnd{}
	for _, id := range callSIDs {
		ends[id] = w.receipts[id]
	}
	return ends, nil
}

// completedFor returns the meaning of a completed call. It has no duration if seconds is negative.
func completedFor(seconds int) event.Meaning {
	end := End{Outcome: "completed"}
	if seconds >= 0 {
		end.Duration = json.Number(strconv.Itoa(seconds))
	}
	return end.meaning()
}

// bill adds a line item with its receipt, which it returns.
func (w *world) bill(sid string, scope event.Scope, at time.Time, seconds int) *peer.CallEnd {
	revision := ledger.Revision{Outcome: "completed", Duration: completedFor(seconds).Get(event.FieldDuration)}
	line := ledger.Line{CallSID: sid, Customer: ledger.Customer{Scope: scope}, Time: at, Revisions: []ledger.Revision{revision}}
	w.items = append(w.items, ledger.Item{Line: line, Usage: ledger.Usage{Amount: revision.Amount()}, Index: len(w.items)})
	receipt := w.know(sid, scope, peer.EndApplied)
	receipt.Time = at
	receipt.ReceivedAt = at
	receipt.Meaning = completedFor(seconds)
	return receipt
}

// know adds a receipt, and returns it.
func (w *world) know(sid string, scope event.Scope, state peer.EndState) *peer.CallEnd {
	w.receipts[sid] = append(w.receipts[sid], peer.CallEnd{CallSID: sid, Scope: scope, State: state})
	return &w.receipts[sid][len(w.receipts[sid])-1]
}

// list adds a completed Twilio call to the provider's list. It has no duration if seconds is negative.
func (w *world) list(sid string, at time.Time, seconds int) {
	form := url.Values{"AccountSid": {"AC1"}, "CallSid": {sid}, "CallStatus": {"completed"}, "CallbackSource": {"call-log"}}
	if seconds >= 0 {
		form.Set("CallDuration", strconv.Itoa(seconds))
	}
	if !at.IsZero() {
		form.Set("Timestamp", at.Format(time.RFC1123Z))
	}
	w.bodies = append(w.bodies, form.Encode())
}

func (w *world) file(keyer *event.Keyer, visit func(Row) error) error {
	for i, body := range w.bodies {
		arrivals, err := w.r.sources.Get().Named("voice").Prepare(keyer, []byte(body), &source.Origin{ReceivedAt: now, NewID: rand.Text})
		require.NoError(w.t, err)
		if err := visit(Row{Where: fmt.Sprint("line ", i+1), Arrival: &arrivals[0]}); err != nil {
			return err
		}
	}
	return nil
}

// run compares the source voice with the list, by default over the last three days.
func (w *world) run(options Options) (Summary, []Difference) {
	var differences []Difference
	options.Source = "voice"
	if options.Since.IsZero() {
		options.Since = now.AddDate(0, 0, -3)
	}
	if len(w.bodies) > 0 {
		options.File = w.file
	}
	options.Memory = 8 << 20
	options.Report = func(d *Difference) error {
		differences = append(differences, *d)
		return nil
	}
	summary, err := w.r.Run(context.Background(), options)
	require.NoError(w.t, err)
	return summary, differences
}

// sentIDs lists the ids of the calls whose events were sent, in order.
func (w *world) sentIDs() (ids []string) {
	for _, a := range w.sent {
		ids = append(ids, a.CallSID)
	}
	slices.Sort(ids)
	return ids
}
