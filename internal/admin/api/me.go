package api

import "context"

// Me describes the user whose token made the request. It is the answer to GET /v1/me.
type Me struct {
	Name string `json:"name"`
	// Role is "viewer" or "operator".
	Role         string `json:"role"`
	Installation string `json:"installation"`
	// SecondApprover is the setting admin.second_approver.
	SecondApprover bool `json:"second_approver"`
	// SecondApproverForAll is the setting admin.second_approver_for_all.
	SecondApproverForAll bool `json:"second_approver_for_all"`
}

// NeedsRequest reports whether one operator must request a decision before another can take it.
func (m *Me) NeedsRequest(decision Action) bool {
	if decision == Approve {
		return m.SecondApprover
	}
	return m.SecondApproverForAll
}

// Me describes the client's own user.
func (c *Client) Me(ctx context.Context) (Me, error) { return get[Me](ctx, c, "/v1/me") }
