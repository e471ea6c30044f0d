package render

import (
	"fmt"
	"strings"

	"github.com/ringonce/ringonce/cmd/ringonce/internal/grow"
)

// growthAdvice is what an operator must know before any growth.
const growthAdvice = `Calls that ringonce knows stay on their partitions, and new calls use all the partitions.
Before you go on:
- A growth can't be undone, and a release without this command can't run afterwards.
- Each of your own consumers of the outbox or the dead letters must read a new partition from its start.
  With auto.offset.reset=latest it would skip records.
- An effect's partition no longer follows from its key. A call's effects stay on one partition, in order.
`

// GrowthPlan renders what `ringonce topics grow` is about to do.
func GrowthPlan(plan *grow.Plan) string {
	heading := fmt.Sprintf("The installation grows from %d to %d partitions.\n", plan.From, plan.To)
	if plan.State == grow.Unfinished {
		heading = fmt.Sprintf("This finishes the growth from %d to %d partitions, which was begun earlier.\n", plan.From, plan.To)
	}
	var topics, roles table
	topics.row("TOPIC", "PARTITIONS", "TO ADD")
	for _, topic := range plan.Topics {
		topics.row(topic.Name, fmt.Sprint(topic.Partitions), fmt.Sprint(max(0, plan.To-topic.Partitions)))
	}
	roles.row("ROLE", "PROCESSES", "NEW TRANSACTIONAL IDS")
	for _, role := range plan.Roles {
		ids := role.TransactionalIDs[0]
		if count := len(role.TransactionalIDs); count > 1 {
			ids += " to " + role.TransactionalIDs[count-1]
		}
		roles.row(role.Name, fmt.Sprint(role.Processes), ids)
	}
	var waiting string
	if plan.WaitingRecords > 0 {
		waiting = fmt.Sprintf("Records that wait in partitions that were added by hand: %d. They will be handled now, and may be marked late.\n",
			plan.WaitingRecords)
	}
	return joinSections(heading, topics.String(), roles.String(), waiting, growthAdvice)
}

// Grown renders the result of `ringonce topics grow`. configured is the file's kafka.partitions.
func Grown(plan *grow.Plan, configured int) string {
	var text strings.Builder
	if plan.From == plan.To {
		fmt.Fprintf(&text, "The installation has %d partitions already, so nothing was changed.\n", plan.To)
	} else {
		fmt.Fprintf(&text, "The installation has grown from %d to %d partitions. Take a new backup.\n", plan.From, plan.To)
	}
	if configured != int(plan.To) {
		fmt.Fprintf(&text, "Set kafka.partitions to %d in each configuration file. That needs no restart.\n", plan.To)
	}
	return text.String()
}
