package relay

import (
	"context"
	"reflect"
	"slices"
	"time"

	"github.com/ringonce/ringonce/config"
	"github.com/ringonce/ringonce/internal/base/timeutil"
	"github.com/ringonce/ringonce/internal/relay/destination"
)

const (
	// reloadPollInterval is how often the relay looks for a reloaded configuration.
	reloadPollInterval = 500 * time.Millisecond
	// reloadRetryWait is the pause after a reloaded configuration could not be taken up.
	reloadRetryWait = 5 * time.Second
)

// setup is one configuration with its senders. A task keeps one setup for its whole life, so a reload
// that changes a sender opens every task again.
type setup struct {
	cfg *config.Config
	// senders has those of the destinations and then those of the tools, each in the order of their names.
	senders []*sender
}

// senderOf returns nil if the setup has no destination of that name.
func (s *setup) senderOf(name string) *sender {
	for _, candidate := range s.senders {
		if candidate.Name == name {
			return candidate
		}
	}
	return nil
}

// newSetup makes the senders of a configuration. It takes over from the setup before each sender whose
// settings are the same, with its breaker, its connections and its metrics.
func (r *Relay) newSetup(cfg *config.Config, before *setup) (*setup, error) {
	destinations, err := destination.All(cfg)
	if err != nil {
		return nil, err
	}
	next := &setup{cfg: cfg}
	for _, d := range destinations {
		s := before.senderOf(d.Name)
		if s == nil || !reflect.DeepEqual(before.cfg.Destinations[d.Name], cfg.Destinations[d.Name]) {
			s = r.newSender(d)
		}
		next.senders = append(next.senders, s)
	}
	ofTools, err := r.toolSenders(cfg, before)
	if err != nil {
		return nil, err
	}
	next.senders = append(next.senders, ofTools...)
	return next, nil
}

// followReloads takes up each reloaded configuration, until ctx ends.
func (r *Relay) followReloads(ctx context.Context) {
	for timeutil.Sleep(ctx, reloadPollInterval) {
		before := r.latestSetup.Load()
		cfg := before.cfg.Current()
		if cfg == before.cfg {
			continue
		}
		if err := r.reload(ctx, cfg, before); err != nil && ctx.Err() == nil {
			r.log.Warn("the relay can't take the edited destinations yet, and tries again", "error", err)
			timeutil.Sleep(ctx, reloadRetryWait)
		}
	}
}

// reload switches to a configuration. If a sender has changed, each partition opens a new task without
// a rebalance. The requests under way go on, and the new task records their outcomes.
func (r *Relay) reload(ctx context.Context, cfg *config.Config, before *setup) error {
	installation := r.member.Installation()
	if installation == nil {
		return nil // The relay is still waiting for Kafka. The next poll tries again.
	}
	next, err := r.newSetup(cfg, before)
	if err != nil {
		return err
	}
	if err := installation.FindStarts(ctx, cfg, r.log); err != nil {
		return err
	}
	r.latestSetup.Store(next)
	if !slices.Equal(next.senders, before.senders) {
		r.member.Reopen()
		r.log.Info("the relay has taken the edited destinations")
	}
	return nil
}
