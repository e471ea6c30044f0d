package charge

import (
	"slices"

	"github.com/ringonce/ringonce/internal/admin/api"
)

// MergeFacts joins the facts of the relay's partitions on a call's path. They can differ: a partition that
// a growth has added has never known a destination that left the configuration before.
func MergeFacts(parts []*api.RelayFacts) *api.RelayFacts {
	merged := &api.RelayFacts{}
	for _, part := range parts {
		if part.CompleteSince.After(merged.CompleteSince) {
			merged.CompleteSince = part.CompleteSince
		}
		for _, destination := range part.Destinations {
			i := slices.IndexFunc(merged.Destinations, func(d api.DestinationFacts) bool { return d.Name == destination.Name })
			if i < 0 {
				merged.Destinations = append(merged.Destinations, destination)
				continue
			}
			known := &merged.Destinations[i]
			known.FormerNames = slices.Concat(known.FormerNames, destination.FormerNames)
			slices.Sort(known.FormerNames)
			known.FormerNames = slices.Compact(known.FormerNames)
			known.Paused = known.Paused || destination.Paused
			known.Held = known.Held || destination.Held
			known.BreakerOpen = known.BreakerOpen || destination.BreakerOpen
		}
	}
	return merged
}
