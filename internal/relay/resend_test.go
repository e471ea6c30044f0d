package relay

import (
	"encoding/json"
	"net/http"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/ringonce/ringonce/internal/admin/api"
	"github.com/ringonce/ringonce/internal/admin/peer"
	"github.com/ringonce/ringonce/internal/event"
	"github.com/ringonce/ringonce/internal/stream"
	"github.com/ringonce/ringonce/internal/stream/replay"
)

// The engine finds SkipsBelow by a type assertion, so it would not notice a changed signature.
var (
	_ stream.Skipper = (*task)(nil)
	_ stream.Skipper = (*resendPlanner)(nil)
)

// resend runs a resend over the whole outbox, and checks that its dry run gives the same figures.
func (p *partition) resend(selection api.Selection) replay.Figures {
	terms, err := json.Marshal(selection)
	require.NoError(p.t, err)
	run := func(replayer stream.Replayer) replay.Figures {
		p.figures = replay.Figures{}
		for _, record := range p.outbox {
			require.NoError(p.t, replayer.Replay(replay.Job{ID: p.now.String(), Terms: string(terms)}, record))
		}
		return p.figures
	}
	p.now = p.now.Add(time.Millisecond)
	dry := run(&resendPlanner{Relay: p.relay, setup: p.task.setup, tx: p, keyer: p.task.keyer, erasures: p.task.erasures})
	require.Equal(p.t, dry, run(p.task))
	p.commit()
	return dry
}

func (p *partition) pause(destination string, pause *api.Pause) {
	_, err := p.task.setPause(peer.PauseRequest{Destination: destination, Pause: pause})
	require.NoError(p.t, err)
}

func TestG11_AResendRepeatsOnlyWhatTheDestinationWouldKnowAgain(t *testing.T) {
	for name, c := range map[string]struct {
		idempotent bool
		keys       string
		wait       func(*partition)
		want       replay.Outcome
	}{
		"it can't deduplicate":      {false, "", func(*partition) {}, api.MayHaveIt},
		"within key_lifetime":       {true, "", func(p *partition) { p.now = p.now.Add(23 * time.Hour) }, api.Repeated},
		"at its very end":           {true, "", func(p *partition) { p.now = p.now.Add(24*time.Hour - time.Second) }, api.MayHaveIt},
		"after the window":          {true, "", (*partition).outliveWindow, api.MayHaveIt},
		"keys that last for ever":   {true, "key_lifetime: forever", func(p *partition) { p.now = p.now.Add(500 * time.Hour) }, api.Repeated},
		"swept, so maybe discarded": {true, "key_lifetime: forever", (*partition).outliveWindow, api.MayHaveIt},
	} {
		for _, later := range []string{"billing", "renamed"} {
			t.Run(name+", as "+later, func(t *testing.T) {
				p, b := newPartition(t)
				b.idempotent = c.idempotent
				p.configure("billing" + b.settings(c.keys))
				want := []string{p.publish("CA1"), p.publish("CA1")}
				p.flush()
				c.wait(p)
				p.configure(later + b.settings(c.keys))
				p.flush()
				p.configure(later + strings.Replace(b.settings(c.keys), "{{subject}}", "{{subject}}?v=2", 1))
				p.flush()

				assert.Equal(t, replay.Figures{c.want: 2}, p.resend(api.Selection{Destination: later}))
				p.flush()
				assert.Equal(t, want, b.charged["CA1"])
				assert.Zero(t, p.task.queueOf(later).counts)
			})
		}
	}
}

func TestG11_AResendThatWaitsPastKeyLifetimeIsUnknownAndIsNotSent(t *testing.T) {
	p, b := newPartition(t)
	b.idempotent = true
	p.configure("billing" + b.settings(""))
	p.publish("CA1")
	p.flush()
	p.pause("billing", &api.Pause{})
	require.Equal(t, replay.Figures{api.Repeated: 1}, p.resend(api.Selection{Destination: "billing"}))

	b.change(func() { b.idempotent = false }) // The destination has forgotten the key.
	p.now = p.now.Add(25 * time.Hour)
	p.pause("billing", nil)
	p.flush()
	assert.Len(t, b.charged["CA1"], 1)
	assert.Equal(t, map[event.Reason]int64{event.OutcomeUnknown: 1}, p.task.deadLetters.Counts())
}

func TestG11_AResendDoesNotRepeatAChargeThatWasEnteredByHand(t *testing.T) {
	p, b := newPartition(t)
	b.idempotent, b.status = true, http.StatusBadRequest
	p.configure("billing" + b.settings(""))
	p.publish("CA1")
	p.flush()
	p.decide(api.Confirm, p.undecided()[0])
	p.flush()
	assert.Equal(t, replay.Figures{api.MayHaveIt: 1}, p.resend(api.Selection{Destination: "billing"}))
}

func TestAResendLeavesDeadLettersToPeopleAndForceOverrulesOnlyADiscard(t *testing.T) {
	p, b := newPartition(t)
	b.status = http.StatusBadRequest
	p.configure("billing" + b.settings(""))
	discarded := p.publish("CA1")
	p.flush()
	p.decide(api.Discard, p.undecided()[0])
	p.publish("CA2")
	p.flush()
	b.change(func() { b.status = http.StatusOK })
	delivered := p.publish("CA3")
	p.flush()

	assert.Equal(t, replay.Figures{api.WasDiscarded: 1, api.Unfinished: 1, api.MayHaveIt: 1}, p.resend(api.Selection{Destination: "billing"}))
	assert.Equal(t, replay.Figures{api.Unconfigured: 3}, p.resend(api.Selection{Destination: "other"}))
	assert.Empty(t, p.resend(api.Selection{Destination: "billing", Types: []string{"call.ended"}, Force: true}))
	assert.Equal(t, replay.Figures{api.Forced: 1}, p.resend(api.Selection{Destination: "billing", Calls: []string{"CA1"}, Force: true}))
	p.flush()
	assert.Equal(t, map[string][]string{"CA1": {discarded}, "CA3": {delivered}}, b.charged)
}

func TestG11_ANewDestinationGetsThePastOnceAndOneEffectOfACallAtATime(t *testing.T) {
	for name, holdBack := range map[string]bool{"before what is paused": true, "after what has been tried": false} {
		t.Run(name, func(t *testing.T) {
			p, b := newPartition(t)
			p.configure("crm" + b.settings("types: [call.held]"))
			past := []string{p.publish("CA1"), p.publish("CA1")}
			p.flush()
			b.status = http.StatusTooManyRequests
			p.configure("crm" + b.settings(""))
			if holdBack {
				p.pause("crm", &api.Pause{})
			}
			live := []string{p.publish("CA1")}
			p.flush()

			assert.Equal(t, replay.Figures{api.NeverSent: 2, api.Unfinished: 1}, p.resend(api.Selection{Destination: "crm"}))
			b.change(func() { b.status = http.StatusOK })
			p.now = p.now.Add(time.Minute)
			p.pause("crm", nil)
			p.flush()
			want := slices.Concat(live, past)
			if holdBack {
				want = slices.Concat(past, live)
			}
			assert.Equal(t, want, b.charged["CA1"])
			assert.Equal(t, replay.Figures{api.MayHaveIt: 3}, p.resend(api.Selection{Destination: "crm"}))
		})
	}
}
