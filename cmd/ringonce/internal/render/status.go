package render

import (
	"cmp"
	"fmt"
	"strings"
	"time"

	"github.com/ringonce/ringonce/internal/admin/api"
	"github.com/ringonce/ringonce/internal/books"
	"github.com/ringonce/ringonce/internal/event"
	"github.com/ringonce/ringonce/internal/kafka"
	"github.com/ringonce/ringonce/internal/relay/delivery"
)

// Status renders the state of a whole installation, for `ringonce status`.
func Status(status *api.Status) string {
	rewind := replayProgress(api.Rewind, kafka.Processor, status.Partitions)
	resend := replayProgress(api.Resend, kafka.Relay, status.Partitions)
	return joinSections(
		partitionsTable(status.Partitions),
		rewind+resend,
		incompleteCallLists(status.Partitions),
		destinationsTable(status.Destinations),
		deadLetterCounts(status),
		reconciling(status.Reconciling),
		processProblems(status.Processes),
		warnings(status),
		topicFaults(status.Faults),
	)
}

// replayProgress says how much is left of a replay that is under way on a role's partitions.
func replayProgress(kind api.ReplayKind, role string, partitions []api.Partition) string {
	var replay api.Replay
	for _, p := range partitions {
		if p.Role == role && p.Replay != nil {
			replay.Partitions = append(replay.Partitions, *p.Replay)
		}
	}
	done, total := replay.Offsets()
	if total <= 0 {
		return ""
	}
	return fmt.Sprintf("A %s has %d offsets left, on %d partitions.\n", kind, total-done, len(replay.Partitions))
}

// Destination renders one destination as `ringonce status` does.
func Destination(d *api.Destination) string { return destinationsTable([]api.Destination{*d}) }

// destinationsTable has a row for each destination, with the number of its deliveries in each
// unfinished state. Any problems with the destinations' lookups follow below the table.
func destinationsTable(destinations []api.Destination) string {
	if len(destinations) == 0 {
		return ""
	}
	header := []string{"DESTINATION"}
	for state := range delivery.State(delivery.UnfinishedStates) {
		header = append(header, strings.ToUpper(state.String()))
	}
	header = append(header, "OLDEST", "STATE")

	var t table
	var lookupProblems strings.Builder
	t.row(header...)
	for _, d := range destinations {
		cells := []string{d.Name}
		for state := range delivery.State(delivery.UnfinishedStates) {
			cells = append(cells, fmt.Sprint(d.Deliveries[state.String()]))
		}
		oldest := "-"
		if !d.WaitingSince.IsZero() {
			oldest = d.Waited(time.Now()).Round(time.Second).String()
		}
		cells = append(cells, oldest, destinationState(&d))
		t.row(cells...)
		if d.LookupProblem != "" {
			fmt.Fprintf(&lookupProblems, "At %s, %s.\n", d.Name, Text(d.LookupProblem))
		}
	}
	return t.String() + lookupProblems.String()
}

func destinationState(d *api.Destination) string {
	switch {
	case !d.Configured:
		return "not in the configuration"
	case d.Paused != nil:
		why := cmp.Or(d.Paused.Why, "no reason given")
		return fmt.Sprintf("paused on %d partitions by %s at %s: %s",
			d.PausedPartitions, Text(d.Paused.Who), timestamp(d.Paused.Time), Text(why))
	case d.Held:
		return "held until someone mends it: " + Text(d.LastFailure)
	case d.BreakerOpen && d.LastFailure != "":
		return "down, and being probed: " + Text(d.LastFailure)
	case d.BreakerOpen:
		return "down, and being probed"
	case d.GroupsBackingOff > 0:
		detail := cmp.Or(d.LastFailure, "the others are served")
		return fmt.Sprintf("failing for some groups, %d backing off: %s", d.GroupsBackingOff, Text(detail))
	case d.LastFailure != "":
		return "failing: " + Text(d.LastFailure)
	default:
		return "active"
	}
}

func deadLetterCounts(status *api.Status) string {
	var parts []string
	if len(status.Unavailable) > 0 {
		parts = append(parts, "not all are known")
	}
	for _, reason := range event.Reasons() {
		if count := status.DeadLetters[reason]; count > 0 {
			parts = append(parts, fmt.Sprint(count, " ", reason))
		}
	}
	return "Dead letters: " + cmp.Or(strings.Join(parts, ", "), "none") + "\n"
}

// reconciling says for each source with api.every what wants attention, or else when it was reconciled.
func reconciling(sources []books.Health) string {
	var text strings.Builder
	for _, source := range sources {
		switch {
		case len(source.Problems) > 0:
			text.WriteString(strings.Join(source.Problems, "\n") + "\n")
		case source.LastRun.IsZero():
			fmt.Fprintf(&text, "The source %s is being reconciled for the first time.\n", source.Source)
		default:
			fmt.Fprintf(&text, "The source %s was reconciled at %s, and has no open difference.\n", source.Source, timestamp(source.LastRun))
		}
		if source.Error != "" {
			fmt.Fprintf(&text, "  The last error: %s\n", Text(source.Error))
		}
		if source.Recovered > 0 {
			text.WriteString(source.DescribeRecovered() + "\n")
		}
	}
	return text.String()
}

// processProblems lists what each process reports about itself.
func processProblems(processes []api.Process) string {
	var text strings.Builder
	for _, process := range processes {
		for _, problem := range process.Problems {
			fmt.Fprintf(&text, "%s: %s\n", Text(process.Address), Text(problem))
		}
	}
	return text.String()
}

// warnings lists an unfinished growth, the open transactions that stall a partition, and the sources
// whose settings differ between processes.
func warnings(status *api.Status) string {
	var text strings.Builder
	if growth := status.UnfinishedGrowth; growth != nil {
		text.WriteString(Text(growth.Problem) + "\n")
	}
	for _, transaction := range status.OpenTransactions {
		fmt.Fprintf(&text, "%s; %s.\n", Text(transaction.Problem), Text(transaction.Fix))
	}
	for _, difference := range status.DifferentSources {
		text.WriteString(Text(difference.Problem) + "\n")
	}
	return text.String()
}

func topicFaults(faults []api.Fault) string {
	var text strings.Builder
	for _, fault := range faults {
		fmt.Fprintf(&text, "FAULT in %s: %s; %s\n", Text(fault.Topic), Text(fault.Problem), Text(fault.Fix))
	}
	return text.String()
}
