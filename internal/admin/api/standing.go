package api

import (
	"fmt"

	"github.com/ringonce/ringonce/internal/event"
)

// Standing is what stands now for an unclosed dead letter, and what approving it would change. The
// partition's owner works it out for each request, and never stores it.
type Standing struct {
	// Version changes whenever something changes on which a decision rests. A decision gives it back as
	// [LetterRef.Seen].
	Version string `json:"version"`
	// Changed says that the dead letter's own description is out of date, so that an approval could undo
	// a correction or bill twice. An approval must then give the version that it has seen.
	Changed bool `json:"changed,omitempty"`

	// Stands and Approving are for a person. They are empty if nothing can be said in advance, as for a
	// record that could not be decoded.
	Stands    string `json:"stands,omitempty"`
	Approving string `json:"approving,omitempty"`
	// Values are the event's values that are in force, and ValuesIfApproved are those after an approval.
	Values           event.Meaning `json:"values,omitempty"`
	ValuesIfApproved event.Meaning `json:"values_if_approved,omitempty"`
	// SecondsIfApproved is what an approval adds to the call's bill. It is negative for a credit.
	SecondsIfApproved int64 `json:"seconds_if_approved,omitempty"`

	// Requests lists the requests that were made for this version, on which another operator can act.
	Requests []OpenRequest `json:"requests,omitempty"`
}

// OpenRequest is one operator's request that another take an action.
type OpenRequest struct {
	To  Action `json:"to"`
	Who string `json:"who"`
	// IsYours says that the user who is shown the request counts as the person who made it.
	IsYours bool `json:"yours,omitempty"`
}

// MarkRequestsOf sets IsYours in the dead letter's open requests, for the user who is shown them.
func (l *Letter) MarkRequestsOf(user string) {
	if l.Now == nil {
		return
	}
	for i := range l.Now.Requests {
		request := &l.Now.Requests[i]
		request.IsYours = SamePerson(request.Who, user)
	}
}

// Bill sets SecondsIfApproved, and ends the sentence in Approving with it.
func (s *Standing) Bill(seconds int64) {
	s.SecondsIfApproved = seconds
	if seconds > 0 {
		s.Approving += fmt.Sprintf(", a charge of %d s", seconds)
	} else if seconds < 0 {
		s.Approving += fmt.Sprintf(", a credit of %d s", -seconds)
	}
}
