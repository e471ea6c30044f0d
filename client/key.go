package client

import (
	"crypto/sha256"
	"fmt"

	"github.com/google/uuid"
)

// NewKey makes a UUIDv7. ringonce refuses one that it may have forgotten, where it would run any other key again.
func NewKey() string { return uuid.Must(uuid.NewV7()).String() }

// StepKey derives the key of one step of a task, so that a task which is run again repeats no step.
// The task's key may be any text. If it is a UUIDv7, so is the step's, with the same time.
func StepKey(taskKey, step string) string {
	sum := sha256.Sum256(fmt.Appendf(nil, "%d:%s%s", len(taskKey), taskKey, step))
	key, version := uuid.UUID(sum[:16]), byte(8)
	if task, err := uuid.Parse(taskKey); err == nil && len(taskKey) == len(task.String()) && task.Version() == 7 && task.Variant() == uuid.RFC4122 {
		copy(key[:6], task[:])
		version = 7
	}
	key[6], key[8] = version<<4|key[6]&0x0f, 0x80|key[8]&0x3f
	return key.String()
}
