package stream

import (
	"math"
	"sync"
	"time"

	"github.com/ringonce/ringonce/internal/stream/placement"
)

// RestoreProgress is how far a partition's local state has come, in offsets of its changelog.
type RestoreProgress struct {
	// Done counts the offsets since the restore began, and Left those up to the changelog's end.
	Done, Left int64
	// SecondsLeft is an estimate. It is nil unless the local state is gaining on the changelog.
	SecondsLeft *int64
}

func (p RestoreProgress) percent() int64 { return 100 * p.Done / max(1, p.Done+p.Left) }

// restoreGauges has the gauge of each partition.
type restoreGauges = perPartition[restoreGauge]

// unseenEnd stands for the end of a changelog that has not been measured.
const unseenEnd = -1

// restoreGauge measures how far one partition's local state is behind its changelog. It serves the
// status and the placement, and no result depends on it. Any goroutine may use it.
type restoreGauge struct {
	mu sync.Mutex
	// next is the first changelog offset that the local state lacks. first is what next was when the
	// restore began.
	first, next int64
	// end is the changelog's end as last seen. It is unseenEnd until then.
	end int64

	// rate is by how many offsets a second the gap between next and end has been closing.
	rate float64
	// sampledGap is what the gap was at the time sampledAt.
	sampledGap int64
	sampledAt  time.Time
}

// begin starts measuring anew, for local state that was found, wiped, or taken up after a pause.
func (g *restoreGauge) begin(next int64) {
	g.mu.Lock()
	defer g.mu.Unlock()
	g.first = next
	g.next = next
	g.rate = 0
	g.sampledAt = time.Time{}
}

// reach notes that the local state has every offset below next.
func (g *restoreGauge) reach(next int64) {
	g.mu.Lock()
	defer g.mu.Unlock()
	g.next = next
}

// seeEnd notes where the changelog ends, and takes a sample of the rate.
func (g *restoreGauge) seeEnd(end int64, now time.Time) {
	g.mu.Lock()
	defer g.mu.Unlock()
	g.end = end
	gap := g.gap()
	if elapsed := now.Sub(g.sampledAt).Seconds(); !g.sampledAt.IsZero() && elapsed > 0 {
		// Recent samples count most, because the old part of a compacted log goes by faster.
		const weight = 0.3
		latest := float64(g.sampledGap-gap) / elapsed
		if g.rate == 0 {
			g.rate = latest
		}
		g.rate += weight * (latest - g.rate)
	}
	g.sampledGap = gap
	g.sampledAt = now
}

// gap needs the lock.
func (g *restoreGauge) gap() int64 { return max(0, g.end-g.next) }

// behind returns how many offsets the local state lacks, or [placement.Unknown].
func (g *restoreGauge) behind() int64 {
	g.mu.Lock()
	defer g.mu.Unlock()
	if g.end == unseenEnd {
		return placement.Unknown
	}
	return g.gap()
}

func (g *restoreGauge) isWarm() bool { return g.behind() <= placement.WarmWithin }

func (g *restoreGauge) hasLocalState() bool {
	g.mu.Lock()
	defer g.mu.Unlock()
	return g.next > 0
}

func (g *restoreGauge) progress() RestoreProgress {
	g.mu.Lock()
	defer g.mu.Unlock()
	progress := RestoreProgress{Done: g.next - g.first, Left: g.gap()}
	if g.rate > 0 {
		seconds := math.Ceil(float64(progress.Left) / g.rate)
		progress.SecondsLeft = new(int64(min(seconds, math.MaxInt32)))
	}
	return progress
}
