package transfer

// This file refuses a move that would repeat or lose work.

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/ringonce/ringonce/internal/kafka"
)

// checkFirstRun checks the options and the new configuration before the state is copied.
func (t *transfer) checkFirstRun() error {
	if !t.Since.IsZero() {
		return errors.New("the first copy must have every unread event; leave --since out, which is only for a later copy")
	}
	if t.Force || t.from.cfg.Name == t.to.cfg.Name {
		return nil
	}
	for _, name := range slices.Sorted(maps.Keys(t.from.cfg.Destinations)) {
		if t.from.cfg.Destinations[name].Postgres != nil {
			return fmt.Errorf("destinations.%s has its rows in PostgreSQL under the `name` %q, so under %q a retried effect would be applied again. "+
				"Keep the name, or change the column `installation` of ringonce's tables before a new relay starts, and add --force",
				name, t.from.cfg.Name, t.to.cfg.Name)
		}
	}
	return nil
}

// requireNoReplay refuses a state with an unfinished replay, because the records that it has yet to read stay behind.
func (t *transfer) requireNoReplay(relays []*state) error {
	isReplaying := func(s *state) bool { return s.isReplaying }
	if t.Force || !slices.ContainsFunc(slices.Concat(t.processors, relays), isReplaying) {
		return nil
	}
	return errors.New("a rewind or a resend is under way, and can't go on in the new topics. " +
		"Run the old processes until `ringonce status` no longer shows it, or cancel it, and stop them")
}

// requireIdleSince refuses if a role of the old installation has committed anything since the state was
// copied. The new installation knows nothing of that work, and would do it again.
func (t *transfer) requireIdleSince(ctx context.Context, role, changelog string, copiedAt time.Time) error {
	refuse := func(records []*kgo.Record) error {
		if len(records) == 0 {
			return nil
		}
		return fmt.Errorf("the old %ss have run since the state was copied, so both installations may do the same work. "+
			"If no new process has run, delete the new topics, and run this again. "+
			"Otherwise settle the old installation's latest effects and operations by hand, and add --force to copy the remaining events", role)
	}
	for partition := range t.from.Partitions() {
		askCtx, cancel := context.WithTimeout(ctx, requestTimeout)
		first, err := kafka.OffsetAt(askCtx, t.from.client, changelog, partition, copiedAt)
		cancel()
		if err != nil {
			return err
		}
		if err := t.from.readFrom(ctx, changelog, partition, first, refuse); err != nil {
			return err
		}
	}
	return nil
}
