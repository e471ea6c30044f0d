package peer

// This file has what the status says about a growth, and about kafka.partitions.

import (
	"context"
	"fmt"
	"slices"

	"github.com/ringonce/ringonce/internal/admin/api"
	"github.com/ringonce/ringonce/internal/kafka"
)

// UnfinishedGrowth returns the growth that is not open yet, or nil if there is none.
func (v *View) UnfinishedGrowth() *api.Growth {
	if !v.counts.IsGrowing() {
		return nil
	}
	from, to := v.counts.Open.Last(), v.counts.All.Last()
	problem := fmt.Sprintf("The growth from %d to %d partitions is unfinished, so the new partitions get no new calls. "+
		"Unless %s is still running, run it again.", from, to, kafka.GrowCommand(to))
	return &api.Growth{From: from, To: to, Problem: problem}
}

// EditedCountProblem says so if kafka.partitions has been edited to a count that the installation has
// never had. Otherwise it returns "".
func (c *Client) EditedCountProblem(ctx context.Context) string {
	edited := c.cfg.Current().Kafka.Partitions
	if edited == c.cfg.Kafka.Partitions {
		return ""
	}
	v := c.View(ctx)
	if v.doubt != nil || slices.Contains(v.counts.All, int32(edited)) {
		return ""
	}
	return "Its next start would fail: " + kafka.UnknownCount(int32(edited), v.counts).String()
}
