package processor

import (
	"cmp"

	"github.com/ringonce/ringonce/dedup"
	"github.com/ringonce/ringonce/internal/event"
	"github.com/ringonce/ringonce/internal/source/provider/builtin"
)

const (
	// The index is built at the pace of the searches that it would have spared. For each search in a
	// batch, it reads subjectsPerSearch subjects of the window, up to subjectsPerBatch.
	subjectsPerSearch = 200
	subjectsPerBatch  = 20_000
	// maxInSeveralScopes bounds the index's memory. Once it lists this many call ids, any other id
	// may be in several scopes too.
	maxInSeveralScopes = 10_000
)

// scopeIndex spares most events the search for their call in other scopes, which is a scan on disk.
// It only ever says that a search would find nothing. It is kept in memory, so each new task builds
// it from the window, a part with each batch. Until it is complete, it spares no search.
type scopeIndex struct {
	// onlyScope has the one scope in which the window has calls of an id space. It has the zero scope
	// for an id space with several.
	onlyScope map[idSpace]event.Scope
	// inSeveralScopes has the call ids that are in more than one scope.
	inSeveralScopes map[event.CallHash]bool

	isComplete bool
	// lastRead is the subject up to which the window has been read.
	lastRead event.SubjectID
	// searches counts the searches since the window was last read.
	searches int
}

// idSpace is the scopes among which a call id is unique: those of one provider and environment.
type idSpace struct{ provider, environment string }

func idSpaceOf(scope event.Scope) idSpace {
	return idSpace{provider: scope.Provider, environment: scope.Environment}
}

func newScopeIndex() *scopeIndex {
	return &scopeIndex{onlyScope: map[idSpace]event.Scope{}, inSeveralScopes: map[event.CallHash]bool{}}
}

// addScope must be called before a call begins in a scope.
func (x *scopeIndex) addScope(scope event.Scope) {
	if !builtin.HasGlobalCallIDs(scope.Provider) {
		return
	}
	only, isKnown := x.onlyScope[idSpaceOf(scope)]
	switch {
	case !isKnown:
		scope = scope.Clone() // The index must not keep a body alive.
		x.onlyScope[idSpaceOf(scope)] = scope
	case only != scope:
		x.onlyScope[idSpaceOf(scope)] = event.Scope{}
	}
}

// addInSeveralScopes must be called before a call id begins in a second scope.
func (x *scopeIndex) addInSeveralScopes(hash event.CallHash) {
	if len(x.inSeveralScopes) < maxInSeveralScopes {
		x.inSeveralScopes[hash] = true
	}
}

// needsSearch reports whether a call id may be in another scope than the given one. hasBegun says
// that the call has begun in the given scope.
func (x *scopeIndex) needsSearch(scope event.Scope, hash event.CallHash, hasBegun bool) bool {
	switch {
	case !x.isComplete:
		x.searches++
		return true
	case x.onlyScope[idSpaceOf(scope)] == scope:
		return false
	case !hasBegun:
		return true
	default:
		// The id was searched for when it began in each scope, so the index knows of a second one.
		return x.inSeveralScopes[hash] || len(x.inSeveralScopes) == maxInSeveralScopes
	}
}

// buildMore reads the next part of the window into the index. The window must have been flushed.
func (x *scopeIndex) buildMore(window *dedup.Window) error {
	budget := min(x.searches*subjectsPerSearch, subjectsPerBatch)
	if x.isComplete || budget == 0 {
		return nil
	}
	var decodeErr error
	scanErr := window.EachState(x.lastRead, func(id event.SubjectID, state []byte) bool {
		var summary callSummary
		if summary, _, decodeErr = decodeCallSummary(state, event.Scope{}); decodeErr != nil {
			return false
		}
		x.addScope(summary.scope)
		// A subject's id starts with the hash of its call id, so one call's scopes are neighbours.
		hash := event.CallHash(id[:])
		if id != x.lastRead && hash == event.CallHash(x.lastRead[:]) {
			x.addInSeveralScopes(hash)
		}
		x.lastRead = id
		budget--
		return budget > 0
	})
	if err := cmp.Or(decodeErr, scanErr); err != nil {
		return err
	}
	x.searches = 0
	x.isComplete = budget > 0 // the window ended before the budget did
	return nil
}
