package peer

import (
	"time"

	"github.com/ringonce/ringonce/internal/admin/api"
)

// StoppedQueues is what a new partition of the relay asks its nearest ancestor.
const StoppedQueues Question[struct{}, []StoppedQueue] = "stopped-queues"

// StoppedQueue describes a destination to which a partition sends nothing, because the destination is
// paused or has left the configuration.
type StoppedQueue struct {
	Destination string     `json:"destination"`
	Pause       *api.Pause `json:"pause"`
	// AbsentSince is zero while the destination is configured.
	AbsentSince time.Time `json:"absent_since,omitzero"`
	// AddressHash is the keyed hash by which the destination is known after a rename.
	AddressHash [8]byte `json:"address_hash"`
}
