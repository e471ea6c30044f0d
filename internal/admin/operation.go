package admin

import (
	"net/http"
	"slices"

	"github.com/ringonce/ringonce/internal/admin/api"
	"github.com/ringonce/ringonce/internal/kafka"
	"github.com/ringonce/ringonce/internal/relay/operation"
)

// operation answers GET /v1/operations/{id}.
func (a *API) operation(r *request) (none api.OperationDetail, err error) {
	id, ok := operation.ParseID(r.PathValue("id"))
	if !ok {
		return none, problem(http.StatusBadRequest,
			"give an operation's id, which starts with op_, or the key_hash of a log line; callers' keys are not stored")
	}
	notFound := problem(http.StatusNotFound,
		"no operation has this id: it was never accepted, its kind is read_only, or dedup.window has passed since")
	roles, err := a.peers.Roles(r.Context())
	if err != nil {
		return none, err
	}
	if !slices.Contains(roles, kafka.Relay) {
		return none, notFound
	}
	found, err := a.peers.LookUpOperation(r.Context(), id)
	if err != nil {
		return none, err
	}
	if found == nil {
		return none, notFound
	}
	return *found, nil
}
