// Package memory divides the `memory` setting among the parts of one role, and sets the limits of
// Go's garbage collector to match.
//
// The shares add up to less than the setting on purpose. The rest is room for garbage, which lets
// the collector run seldom.
package memory

import (
	"os"
	"runtime/debug"
)

// Budget is the number of bytes that one role may use. Its methods give each part's share.
type Budget int64

// Default is the budget for work that has no configuration.
const Default Budget = 256 << 20

// Blocks is the share of Pebble's block cache. Pebble charges its memtables to that cache too.
func (b Budget) Blocks() int64 { return int64(b) / 6 }

// RecentWrites is the share of the recent writes that all partitions keep in front of Pebble.
func (b Budget) RecentWrites() int64 { return int64(b) / 8 }

// Decoded is the share of the decoded Kafka records that are being worked on. It is small because
// the records, with everything that is built from them, take four times their size.
func (b Budget) Decoded() int64 { return int64(b) / 40 }

// Fetched is the share of the Kafka records that have been fetched and are still compressed.
func (b Budget) Fetched() int64 { return int64(b) / 32 }

// CallQueues is the share of a relay's cache of its per-call queues, which order each call's deliveries.
func (b Budget) CallQueues() int64 { return int64(b) / 32 }

// Leased is the share of the payloads of the deliveries that a relay has leased and will send.
func (b Budget) Leased() int64 { return int64(b) / 32 }

// Reconciling is the budget of the temporary database of one reconciliation that a processor runs.
func (b Budget) Reconciling() Budget { return b / 8 }

// Unstored is the share of the records that a gateway has produced and Kafka has not acknowledged.
// A gateway allows the same amount again for the large bodies that it is reading.
func (b Budget) Unstored() int64 { return int64(b) / 4 }

// Parsing is the share of the large bodies that a gateway is checking, decoding and masking.
func (b Budget) Parsing() int64 { return int64(b) / 4 }

const (
	// programBytes covers the resident part of the binary and the threads' stacks.
	programBytes = 32 << 20
	// storeProgramBytes takes its place in a processor or a relay, whose backlog can fill every share at once.
	storeProgramBytes = 72 << 20
	// connectionBytes covers one HTTP connection: a goroutine's stack, buffers and a small body.
	connectionBytes = 48 << 10
	// tlsConnectionBytes also covers the buffer for one TLS record.
	tlsConnectionBytes = 64 << 10
	// gcPercent is how much the heap may grow between collections while it is below the limit.
	gcPercent = 400
)

// WeighTLS returns how many plain connections take as much memory as the given number of TLS connections.
func WeighTLS(connections int) int { return connections * tlsConnectionBytes / connectionBytes }

// Limit sets the garbage collector's memory limit and growth rate for the whole process. stores is
// the number of its roles that have a Pebble database, gateways is 0 or 1, and connections is the
// number of connections open at the gateway. GOMEMLIMIT and GOGC take precedence if they are set.
func (b Budget) Limit(stores, gateways, connections int, hasRelay bool) {
	limit := int64(stores+gateways) * int64(b)
	limit += int64(gateways*connections) * connectionBytes
	// Less is set aside of a small budget, or a relay's collector would never rest.
	forStores := min(storeProgramBytes, int64(b)*9/32)
	switch {
	case hasRelay:
		limit -= forStores
	case stores > 0:
		limit -= max(forStores, programBytes)
	default:
		limit -= programBytes
	}
	// A gateway needs headroom: large bodies make garbage faster than the collector returns it.
	limit -= int64(gateways) * int64(b) / 8
	if pebbleIsOffHeap {
		limit -= int64(stores) * b.Blocks()
	}
	if os.Getenv("GOMEMLIMIT") == "" && limit > 0 {
		debug.SetMemoryLimit(limit)
	}
	if os.Getenv("GOGC") == "" {
		debug.SetGCPercent(gcPercent)
	}
}
