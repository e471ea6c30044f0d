package peer

import "github.com/ringonce/ringonce/internal/calllist"

// CallList asks a partition of the processor for a page of its call list, on behalf of a partition that a
// growth has added.
const CallList Question[calllist.Query, CallListReply] = "call-list"

// CallListReply has a page, or else says why the partition can't serve its list yet.
type CallListReply struct {
	Page   *calllist.Page `json:"page,omitempty"`
	NotYet string         `json:"not_yet,omitempty"`
}
