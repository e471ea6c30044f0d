package toolapi

import (
	"context"
	"slices"

	"github.com/tidwall/gjson"

	"github.com/ringonce/ringonce/internal/admin/api"
	"github.com/ringonce/ringonce/internal/relay/operation"
)

// lookUp serves the tool [operation.LookupTool], whose arguments have an operation's id or its key's
// hash. It returns the operation, or else nil and the reason in words for a model. For an operation
// that the caller may not see, the reason is the same as for one that does not exist.
func (s *service) lookUp(ctx context.Context, who *caller, arguments []byte) (_ *api.Operation, whyNot string) {
	id, ok := operation.ParseID(gjson.GetBytes(arguments, "operation_id").Str)
	if !ok {
		return nil, "operation_id must be the id from an earlier result, which starts with op_."
	}
	isStored := func(name string) bool { return s.kinds[name] != nil && !s.kinds[name].ReadOnly }
	var found *api.OperationDetail
	// If all the caller's kinds are read_only, it has no operations, and there may be no relay to ask.
	if slices.ContainsFunc(who.Kinds, isStored) {
		ctx, cancel := context.WithTimeout(ctx, defaultWait)
		defer cancel()
		var err error
		found, err = s.peers.LookUpOperation(ctx, id)
		if err != nil {
			s.unavailable(err) // only to log the reason
			return nil, "It can't be looked up just now, so its outcome is still unknown. " +
				"Do not repeat the operation; look it up again shortly."
		}
	}
	if found == nil || found.Tenant != who.Tenant || !who.mayCall(found.Kind) {
		return nil, "No operation has this id: it has not been accepted, or it has expired."
	}
	return &found.Operation, ""
}
