package dedup

import "time"

// Horizon is what [Window.MayHaveForgotten] goes by. A window that takes over some of another window's
// subjects inherits that window's horizon, so that it does not take a forgotten event for a new one.
type Horizon struct {
	// FirstUsed is when the window read its first subject, or zero.
	FirstUsed time.Time `json:"first_used"`
	// Forgotten is the latest event of any subject that has expired, or zero.
	Forgotten time.Time `json:"forgotten"`
}

// Horizon returns the window's horizon, with all that it has inherited.
func (w *Window) Horizon() Horizon {
	return Horizon{FirstUsed: w.summary.firstUsed, Forgotten: w.summary.forgotten}
}

// Inherit makes the window doubt every event that a window with the given horizon would doubt. It writes
// any change to the store at once.
func (w *Window) Inherit(other Horizon) {
	isOlder := !other.FirstUsed.IsZero() && (w.summary.firstUsed.IsZero() || other.FirstUsed.Before(w.summary.firstUsed))
	if isOlder {
		w.summary.firstUsed = other.FirstUsed
	}
	hasForgottenMore := other.Forgotten.After(w.summary.forgotten)
	if hasForgottenMore {
		w.summary.forgotten = other.Forgotten
	}
	if isOlder || hasForgottenMore {
		w.writeSummary()
	}
}
