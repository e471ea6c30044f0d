package transfer

import (
	"context"
	"fmt"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/ringonce/ringonce/internal/kafka"
)

// comparison finds the settled events whose receipts only the old installation has.
type comparison struct {
	*transfer
	// oldReceipts and newReceipts have the keys of each installation's receipts.
	oldReceipts, newReceipts *set
	unlearned                *set
}

// checkAllIsLearned checks that a new installation which has destinations knows each settled event that
// it is about to get. It would deliver the effect of any other again.
func (t *transfer) checkAllIsLearned(ctx context.Context, ranges []kafka.Bounds) error {
	newProcessors, err := t.scratch.load(ctx, &t.to, t.to.Topics.Changelog)
	if err != nil {
		return err
	}
	c := &comparison{transfer: t, unlearned: t.scratch.newSet()}
	if c.oldReceipts, err = t.scratch.receiptsOf(t.processors); err != nil {
		return err
	}
	if c.newReceipts, err = t.scratch.receiptsOf(newProcessors); err != nil {
		return err
	}
	if err := t.readEvents(ctx, ranges, eachRecord(c.takeEvent)); err != nil || c.unlearned.size == 0 {
		return err
	}
	return fmt.Errorf("nothing was copied, because the new installation has destinations, and would bill again "+
		"the settled events that it has not learned: %d. A step was left out, or the old processors have run since the copy with --settled. "+
		"Start over with another new installation, or copy with --state instead. If you accept the repeats, add --force", c.unlearned.size)
}

func (c *comparison) takeEvent(record *kgo.Record) error {
	if c.isInstruction(record) {
		return nil
	}
	arrival, _ := c.from.sources.Read(c.from.keyer, record)
	got, err := c.progressOf(record, &arrival)
	if err != nil || got != settled || arrival.Claim != nil {
		return err
	}
	oldKey := arrival.Key(c.from.keyer)
	wasKnown, err := c.oldReceipts.has(oldKey[:])
	if err != nil || !wasKnown {
		return err
	}
	copied, _ := c.to.sources.Read(c.to.keyer, arrival.Record(c.to.keyer))
	if copied.Event == nil {
		return nil // It has no effect in the new installation.
	}
	newKey := copied.Key(c.to.keyer)
	isLearned, err := c.newReceipts.has(newKey[:])
	if err != nil || isLearned {
		return err
	}
	return c.unlearned.add(oldKey[:])
}
