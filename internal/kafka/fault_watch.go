package kafka

import (
	"context"
	"slices"

	"github.com/twmb/franz-go/pkg/kgo"
)

// FaultWatch checks the topics again and again, for whoever raises an alarm. The zero value is ready.
// It is not safe for concurrent use.
type FaultWatch struct{ previous []Finding }

// Next is like [Installation.Recheck], but returns a finding about added partitions only if the check before
// had it too. `topics grow` causes that finding for a moment, until it has recorded the growth.
func (w *FaultWatch) Next(ctx context.Context, in *Installation, client *kgo.Client) ([]Finding, error) {
	found, err := in.Recheck(ctx, client)
	if err != nil {
		return nil, err
	}
	lasting := slices.DeleteFunc(slices.Clone(found), func(f Finding) bool {
		return f.hasAddedPartitions && !slices.Contains(w.previous, f)
	})
	w.previous = found
	return lasting, nil
}
