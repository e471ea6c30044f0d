package relay

import (
	"bytes"
	"encoding/json"
	"fmt"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kgo"
	"pgregory.net/rapid"

	"github.com/ringonce/ringonce/config"
	"github.com/ringonce/ringonce/internal/admin/api"
	"github.com/ringonce/ringonce/internal/admin/peer"
	"github.com/ringonce/ringonce/internal/base/seeded"
	"github.com/ringonce/ringonce/internal/event"
	"github.com/ringonce/ringonce/internal/stream/replay"
	"github.com/ringonce/ringonce/internal/stream/store"
)

// partition drives one task on Pebble, as the stream does, with a clock that the
// test moves. Its destination is a real server. Kafka's part is for the end-to-end tests.
type partition struct {
	*store.Partition
	t       require.TestingT
	db      *store.DB
	cfg     *config.Config
	relay   *Relay
	task    *task
	number  int32
	now     time.Time
	outbox  []*kgo.Record
	next    int64
	figures replay.Figures
	// payloadReads counts how often a payload was read from the state.
	payloadReads int
}

func (p *partition) Get(key []byte) ([]byte, error) {
	if key[0] == payloadPrefix {
		p.payloadReads++
	}
	return p.Partition.Get(key)
}

func (p *partition) Now() time.Time    { return p.now }
func (p *partition) Next() int64       { return p.next }
func (*partition) Wake()               {}
func (*partition) Produce(*kgo.Record) {}

func (*partition) ExcludeOlderReleases() {}

func (*partition) Limit(full int) int { return full }

func (p *partition) Count(_ string, outcome replay.Outcome) { p.figures[outcome]++ }

func newPartition(t *testing.T) (*partition, *billingServer) {
	t.Helper()
	db, err := store.OpenInMemory()
	require.NoError(t, err)
	b := &billingServer{status: http.StatusOK, charged: map[string][]string{}}
	server := httptest.NewServer(b)
	t.Cleanup(server.Close)
	b.url = server.URL
	return &partition{t: t, db: db, now: time.Date(2026, 3, 2, 10, 0, 0, 0, time.UTC)}, b
}

// configure starts a new process with these destinations.
func (p *partition) configure(destinations string) {
	var err error
	p.cfg, err = config.Parse("test", []byte("kafka: {partitions: 1}\ndestinations: {"+destinations+"}"))
	require.NoError(p.t, err)
	p.reopen(true)
}

// publish adds an effect to the outbox, and returns its id.
func (p *partition) publish(callSID string) string {
	return p.publishIn(event.Scope{Tenant: "t", Provider: "p", Account: "a", Environment: "live"}, callSID)
}

func (p *partition) publishIn(scope event.Scope, callSID string) string {
	effect := event.Effect{Event: &event.Event{Scope: scope, CallSID: callSID, Type: event.DTMF, Key: event.Key{byte(len(p.outbox))}}}
	p.outbox = append(p.outbox, &kgo.Record{Offset: int64(len(p.outbox)), Timestamp: p.now, Value: effect.JSON()})
	return effect.ID()
}

// reopen opens a new task, and drops what has not committed. A new process also forgets its requests.
func (p *partition) reopen(newProcess bool) {
	if p.task != nil {
		p.task.Close()
		p.Close()
	}
	var err error
	p.Partition = p.db.Partition(p.number)
	if newProcess {
		p.relay, err = New(p.cfg, slog.New(slog.DiscardHandler), prometheus.NewRegistry())
		require.NoError(p.t, err)
	}
	p.task, err = p.relay.newTask(event.NewKeyer([]byte("secret"), time.Second), p.number, p, func(string) int64 { return 0 })
	require.NoError(p.t, err)
	p.next = p.task.ResumeAt()
	if len(p.outbox)%2 == 1 {
		for _, q := range p.task.queues {
			q.calls.freeSlots = 2 * slotsPerCall // so that calls are evicted from the cache, and read again
		}
	}
}

func (p *partition) finish() {
	for ; p.next < int64(len(p.outbox)); p.next++ {
		require.NoError(p.t, p.task.Handle(p.outbox[p.next]))
	}
	_, err := p.task.Finish()
	require.NoError(p.t, err)
}

// commit runs and commits one batch, and waits for the requests that the batch starts.
func (p *partition) commit() {
	p.finish()
	require.NoError(p.t, p.Apply(store.Checkpoint{}))
	p.task.Committed()
	p.task.inFlight.awaitAll(time.Minute)
}

// decideAll decides each dead letter as a person would who has looked at the destination's charges.
func (p *partition) decideAll(b *billingServer) {
	for _, l := range p.undecided() {
		action := api.Approve
		if l.Reason == event.OutcomeUnknown && slices.Contains(b.charged[l.Subject], l.EffectID) {
			action = api.Confirm
		}
		p.decide(action, l) // one that may be under way is refused, and comes up again
	}
}

// keys returns the first byte of each key in the state.
func (p *partition) keys() string {
	var kinds bytes.Buffer
	require.NoError(p.t, p.Scan(nil, []byte{0xff}, func(key, _ []byte) bool { return kinds.WriteByte(key[0]) == nil }))
	return kinds.String()
}

// billingServer is a destination that answers with one status, and charges on a 200 or a 500.
type billingServer struct {
	url        string
	mu         sync.Mutex
	status     int
	idempotent bool
	// batched says that a request's body is a list of effects, of which the server takes all or none.
	batched bool
	// rejected is a call for which every request is answered with 400, or empty.
	rejected string
	charged  map[string][]string // effect ids by call
}

// billedEffect is what a billingServer reads of an effect.
type billedEffect struct{ ID, Subject string }

func (b *billingServer) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	b.mu.Lock()
	defer b.mu.Unlock()
	effects := []billedEffect{{ID: r.Header.Get("Idempotency-Key"), Subject: strings.TrimPrefix(r.URL.Path, "/")}}
	if b.batched && json.NewDecoder(r.Body).Decode(&effects) != nil {
		w.WriteHeader(http.StatusUnsupportedMediaType)
		return
	}
	if slices.ContainsFunc(effects, func(e billedEffect) bool { return e.Subject == b.rejected }) {
		w.WriteHeader(http.StatusBadRequest)
		return
	}
	charges := b.status == http.StatusOK || b.status == http.StatusInternalServerError
	for _, e := range effects {
		isRepeat := b.idempotent && slices.Contains(b.charged[e.Subject], e.ID)
		if charges && !isRepeat {
			b.charged[e.Subject] = append(b.charged[e.Subject], e.ID)
		}
	}
	w.WriteHeader(b.status)
}

// settings returns the YAML that follows the destination's name, with some more keys.
func (b *billingServer) settings(keys string) string {
	if b.batched {
		return fmt.Sprintf(`: {url: "%s", idempotent: %t, batch: {size: 4, wait: 0s}, %s}`, b.url, b.idempotent, keys)
	}
	return fmt.Sprintf(`: {url: "%s/{{subject}}", idempotent: %t, %s}`, b.url, b.idempotent, keys)
}

func (b *billingServer) change(change func()) {
	b.mu.Lock()
	defer b.mu.Unlock()
	change()
}

func TestG11_AnyHistoryChargesEachEffectOnceInOrderAndLeavesNothingBehind(t *testing.T) {
	t.Run("alone", func(t *testing.T) { checkHistories(t, false) })
	t.Run("in batches", func(t *testing.T) { checkHistories(t, true) })
}

func checkHistories(t *testing.T, batched bool) {
	t.Helper()
	shared, b := newPartition(t)
	b.change(func() { b.batched = batched })
	calls := []string{"CA1", "CA2", "CA3", "CA4", "CA5", "CA6"}
	seeded.Check(t, func(t *rapid.T) {
		b.change(func() {
			b.status, b.idempotent, b.charged = 200, rapid.Bool().Draw(t, "idempotent"), map[string][]string{}
		})
		p := &partition{t: t, db: shared.db, now: shared.now}
		require.NoError(t, p.db.Wipe(0))
		p.configure("d" + b.settings("concurrency: 2, retry: {attempts: 3}, breaker: {failures: 1000}"))
		defer func() { p.task.Close() }()

		want := map[string][]string{}
		for range rapid.IntRange(1, 30).Draw(t, "steps") {
			for _, call := range rapid.SliceOfN(rapid.SampledFrom(calls), 0, 4).Draw(t, "effects") {
				want[call] = append(want[call], p.publish(call))
			}
			b.change(func() {
				b.status = rapid.SampledFrom([]int{200, 200, 400, 409, 429, 500}).Draw(t, "status")
				b.rejected = rapid.SampledFrom([]string{"", "", "CA1", "CA2"}).Draw(t, "rejected")
			})
			p.now = p.now.Add(rapid.SampledFrom([]time.Duration{0, time.Second, time.Minute, 25 * time.Hour, 100 * time.Hour}).Draw(t, "time"))
			p.disrupt(rapid.IntRange(0, 9).Draw(t, "disruption"), b)
			p.commit()
		}
		b.change(func() { b.status, b.rejected = 200, "" })
		_, err := p.task.setPause(peer.PauseRequest{Destination: "d"})
		require.NoError(t, err)
		for range 2*len(p.outbox) + 4 {
			p.now = p.now.Add(time.Hour)
			p.decideAll(b)
			p.commit()
		}
		require.Equal(t, want, b.charged)
		require.Zero(t, p.task.queues[0].counts)
		require.Empty(t, p.task.deadLetters.Counts())
		require.Empty(t, p.task.inFlight.leases)
		require.Empty(t, p.task.senders[0].ready)
		require.Empty(t, p.task.senders[0].sendsAlone)
		require.Empty(t, p.task.queues[0].feeder.groups)

		p.outliveWindow()
		require.Equal(t, "n", strings.TrimLeft(p.keys(), "Tf"))
	})
}

// outliveWindow lets the sweep make a whole pass over what has expired.
func (p *partition) outliveWindow() {
	p.now = p.now.Add(p.cfg.Dedup.Window)
	for range stepsPerPass + 1 {
		p.now = p.now.Add(p.cfg.Dedup.Window / passesPerWindow / stepsPerPass)
		p.commit()
	}
}

// disrupt causes one of several events that a task must survive. A higher number causes none.
func (p *partition) disrupt(which int, b *billingServer) {
	switch which {
	case 0: // a crash, with answers that are not recorded
		p.reopen(true)
	case 1: // a commit that fails
		p.finish()
		p.reopen(false)
	case 2: // a commit that succeeds, and seems to fail
		p.finish()
		require.NoError(p.t, p.Apply(store.Checkpoint{}))
		p.reopen(false)
	case 3, 4: // a pause, and its end
		_, err := p.task.setPause(peer.PauseRequest{Destination: "d", Pause: map[int]*api.Pause{3: {}}[which]})
		require.NoError(p.t, err)
	case 5:
		p.decideAll(b)
	case 6:
		p.retry()
	}
}
