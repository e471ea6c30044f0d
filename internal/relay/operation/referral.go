package operation

import (
	"time"

	"github.com/ringonce/ringonce/internal/partitioning"
)

// After a growth, a key stays on the partition that has it. A gateway therefore asks the first partition
// of the key's path, and follows referrals until a partition has the key or is the key's home. Only the
// home may create a key, and only after every ancestor has passed the request. An ancestor passes it
// under a history that it has committed, and so never creates that key afterwards.

// Referral sends a request on to another partition. The gateway gives it to that partition unchanged.
type Referral struct {
	To int32 `json:"to"`
	// IsPassed says that no ancestor of To has the key, or will ever create it.
	IsPassed bool `json:"passed,omitempty"`
	// ForgottenUpTo is the latest [Record.Born] of the keys that those ancestors have forgotten.
	ForgottenUpTo time.Time `json:"forgotten_up_to,omitzero"`
}

// Refer decides about a request whose key a partition lacks. It returns nil if the partition is to treat
// the key as new. history is what the partition has adopted, and home is the key's partition under its
// last count. came is the request's referral, which may be zero. forgottenUpTo covers the partition and
// its ancestors.
func Refer(history partitioning.History, partition, home int32, came Referral, forgottenUpTo time.Time) *Referral {
	step := history.Route(partition, home, missingKey{isPassed: came.IsPassed && came.To == partition})
	switch step.Action {
	case partitioning.Judge:
		return nil
	case partitioning.Pass:
		return &Referral{To: step.To, IsPassed: true, ForgottenUpTo: forgottenUpTo}
	default:
		return &Referral{To: step.To}
	}
}

// missingKey is the [partitioning.Knowledge] of a partition about a key that it lacks.
type missingKey struct{ isPassed bool }

func (k missingKey) IsCleared() bool { return k.isPassed }
func (missingKey) KnowsCall() bool   { return false }
