package show

import (
	"cmp"
	"fmt"
	"strings"
	"time"

	"github.com/ringonce/ringonce/internal/api"
	"github.com/ringonce/ringonce/internal/delivery"
	"github.com/ringonce/ringonce/internal/event"
)

// Status shows the whole installation.
func Status(status *api.Status) string {
	return join(partitions(status.Partitions), destinations(status.Destinations), letterCounts(status.DeadLetters))
}

// partitions has a row for all that share a role, an owner and a state.
func partitions(list []api.Partition) string {
	type kind struct{ role, owner, state string }
	var kinds []kind
	numbers, lags := map[kind][]string{}, map[kind]int64{}
	for _, p := range list {
		k := kind{p.Role, p.Owner, p.State}
		if numbers[k] == nil {
			kinds = append(kinds, k)
		}
		if numbers[k] = append(numbers[k], fmt.Sprint(p.Partition)); p.Lag != nil {
			lags[k] += *p.Lag
		}
	}
	var t table
	t.row("ROLE", "OWNER", "STATE", "LAG", "PARTITIONS")
	for _, k := range kinds {
		lag := "?"
		if sum, known := lags[k]; known {
			lag = fmt.Sprint(sum)
		}
		t.row(k.role, Text(cmp.Or(k.owner, "-")), k.state, lag, strings.Join(numbers[k], ","))
	}
	return t.String()
}

// Destination shows what waits for one destination.
func Destination(d *api.Destination) string { return destinations([]api.Destination{*d}) }

func destinations(list []api.Destination) string {
	if len(list) == 0 {
		return ""
	}
	var t table
	header := []string{"DESTINATION"}
	for state := range delivery.State(delivery.UnfinishedStates) {
		header = append(header, strings.ToUpper(state.String()))
	}
	t.row(append(header, "OLDEST", "STATE")...)
	for _, d := range list {
		cells, oldest := []string{d.Name}, "-"
		for state := range delivery.State(delivery.UnfinishedStates) {
			cells = append(cells, fmt.Sprint(d.Deliveries[state.String()]))
		}
		if !d.WaitingSince.IsZero() {
			oldest = d.Waited(time.Now()).Round(time.Second).String()
		}
		t.row(append(cells, oldest, destinationState(&d))...)
	}
	return t.String()
}

func destinationState(d *api.Destination) string {
	switch {
	case !d.Configured:
		return "not in the configuration"
	case d.Paused != nil:
		return fmt.Sprintf("paused on %d partitions by %s at %s: %s", d.PausedPartitions, Text(d.Paused.Who), moment(d.Paused.Time), Text(cmp.Or(d.Paused.Why, "no reason given")))
	case d.BreakerOpen:
		return "down, and being probed"
	default:
		return "active"
	}
}

func letterCounts(counts map[event.Reason]int64) string {
	var parts []string
	for _, reason := range event.Reasons() {
		if counts[reason] > 0 {
			parts = append(parts, fmt.Sprint(counts[reason], " ", reason))
		}
	}
	return "Dead letters: " + cmp.Or(strings.Join(parts, ", "), "none") + "\n"
}
