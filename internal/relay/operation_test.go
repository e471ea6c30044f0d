package relay

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/ringonce/ringonce/config"
	"github.com/ringonce/ringonce/internal/admin/api"
	"github.com/ringonce/ringonce/internal/admin/peer"
	"github.com/ringonce/ringonce/internal/base/seeded"
	"github.com/ringonce/ringonce/internal/deadletter"
	"github.com/ringonce/ringonce/internal/event"
	"github.com/ringonce/ringonce/internal/relay/operation"
)

// bookingTool is a tool that answers with one status, and carries a request out on a 200 or a 500. A booking's id is its key.
type bookingTool struct {
	mu         sync.Mutex
	status     int
	idempotent bool
	done       map[string]int // by Idempotency-Key
	undone     map[string]int // by booking
}

func (d *bookingTool) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	d.mu.Lock()
	defer d.mu.Unlock()
	key, status := r.Header.Get("Idempotency-Key"), d.status
	booking, cancels := strings.CutPrefix(r.URL.Path, "/cancel/")
	switch {
	case r.Method == http.MethodGet:
		key = strings.TrimPrefix(r.URL.Path, "/")
		if status == http.StatusOK && d.done[key] == 0 {
			status = http.StatusNotFound
		}
	case d.idempotent && d.done[key] > 0:
	case status == http.StatusOK, status == http.StatusInternalServerError:
		d.done[key]++
		if cancels {
			d.undone[booking]++
		}
	}
	w.WriteHeader(status)
	_, _ = fmt.Fprintf(w, `{"id":%q}`, key)
}

func (d *bookingTool) change(change func()) {
	d.mu.Lock()
	defer d.mu.Unlock()
	change()
}

// ask makes a caller's request, and commits before it returns the answer, as the engine does.
func (p *partition) ask(verb peer.Verb, key byte) api.Operation {
	defer p.commit()
	return p.askInBatch(verb, key)
}

// askInBatch leaves the batch open for further requests.
func (p *partition) askInBatch(verb peer.Verb, key byte) api.Operation {
	keyHash := event.SubjectID{key}
	reply, err := p.task.operate(peer.OperationRequest{
		Verb: verb, KeyHash: keyHash, ID: operation.NewID(keyHash), Tenant: "t", Kind: "k", CallSID: "CA1",
		Fingerprint: operation.Fingerprint{1}, Arguments: []byte("{}"),
	})
	require.NoError(p.t, err)
	return reply.Operation
}

// settleAll confirms each dead letter whose request the tool has carried out, and takes the given
// action on the others.
func (p *partition) settleAll(d *bookingTool, otherwise api.Action) {
	for _, l := range p.undecided() {
		decision := &deadletter.DecisionRequest{Action: otherwise, Decision: api.Decision{Letters: []api.LetterRef{{ID: l.ID, Round: l.Round}}}}
		if d.done[l.OperationID] > 0 {
			decision.Action = api.Confirm
			decision.RemoteID = l.OperationID
		}
		_, err := p.task.deadLetters.Decide(decision, p.task)
		require.NoError(p.t, err)
	}
}

const operationKeys = 4

func TestG13_AnyHistoryRunsEachOperationOnceTellsTheTruthAndLeavesNothingBehind(t *testing.T) {
	shared, _ := newPartition(t)
	d := new(bookingTool)
	server := httptest.NewServer(d)
	t.Cleanup(server.Close)
	seeded.Check(t, func(t *rapid.T) {
		d.change(func() {
			d.status, d.idempotent, d.done, d.undone = 200, rapid.Bool().Draw(t, "idempotent"), map[string]int{}, map[string]int{}
		})
		optional := rapid.SliceOfDistinct(rapid.SampledFrom([]string{", cancel_url: 'URL/cancel/{{result_id}}'", ", lookup_url: 'URL/{{id}}'"}), rapid.ID).Draw(t, "keys")
		kind := fmt.Sprintf("url: 'URL', idempotent: %t, retry: {attempts: 3}, breaker: {failures: 1000}%s", d.idempotent, strings.Join(optional, ""))
		cfg, err := config.Parse("test", []byte("kafka: {partitions: 1}\noperations: {kinds: {k: {"+strings.ReplaceAll(kind, "URL", server.URL)+"}}}"))
		require.NoError(t, err)
		p := &partition{t: t, db: shared.db, now: shared.now, cfg: cfg}
		require.NoError(t, p.db.Wipe(0))
		p.reopen(true)
		defer func() { p.task.Close() }()

		var heard []api.Operation
		for range rapid.IntRange(1, 25).Draw(t, "steps") {
			d.change(func() { d.status = rapid.SampledFrom([]int{200, 200, 400, 429, 500, 500}).Draw(t, "status") })
			for range rapid.IntRange(1, 3).Draw(t, "requests in the batch") {
				verb := rapid.SampledFrom([]peer.Verb{peer.Start, peer.Start, peer.Start, peer.Read, peer.Cancel}).Draw(t, "verb")
				heard = append(heard, p.askInBatch(verb, rapid.ByteRange(0, operationKeys-1).Draw(t, "key")))
			}
			p.commit()
			p.now = p.now.Add(rapid.SampledFrom([]time.Duration{0, time.Second, time.Minute, time.Minute, 25 * time.Hour}).Draw(t, "time"))
			if disruption := rapid.IntRange(-4, 2).Draw(t, "disruption"); disruption >= 0 {
				p.disrupt(disruption, nil)
			} else if disruption == -1 {
				p.settleAll(d, api.Approve)
			}
		}
		d.change(func() { d.status = 200 })
		for range 10 {
			p.now = p.now.Add(time.Minute)
			p.settleAll(d, api.Discard)
			p.commit()
		}
		for key := range byte(operationKeys) {
			d.requireTruthOf(t, p.ask(peer.Read, key), heard)
		}
		require.Empty(t, d.done, "the tool has done something that no record tells of")
		require.Zero(t, p.task.queues[0].counts)
		require.Empty(t, p.task.deadLetters.Counts())

		p.outliveWindow()
		require.Equal(t, "n", strings.Trim(p.keys(), "Tfkz"))
	})
}

// requireTruthOf checks that an operation's final state agrees with what the tool has done, and with
// what its caller heard earlier. It removes the operation's requests from d.done.
func (d *bookingTool) requireTruthOf(t *rapid.T, op api.Operation, heard []api.Operation) {
	if op.ID == "" {
		return
	}
	require.LessOrEqual(t, d.done[op.ID], 1)
	stands := map[operation.State]int{operation.Succeeded: 1, operation.Failed: 0, operation.Canceled: 0}
	require.Contains(t, stands, op.State)
	require.Equal(t, stands[op.State], d.done[op.ID]-d.undone[op.ID], "%+v", op)
	delete(d.done, op.ID)
	if op.Cancel != nil {
		require.Equal(t, op.Cancel.State == operation.Succeeded, op.State != operation.Succeeded && op.Cancel.Problem == "")
		delete(d.done, op.Cancel.ID)
	}
	for _, earlier := range heard {
		if earlier.ID == op.ID {
			require.False(t, op.ExpiresAt.Before(earlier.ExpiresAt))
			require.True(t, !earlier.State.IsFinal() || earlier.State == op.State || d.undone[op.ID] == 1, "it was %s, and is %s", earlier.State, op.State)
		}
	}
}
