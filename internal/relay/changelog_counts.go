package relay

// This file lets `ringonce topics copy` count the work that a relay's changelog holds.

// Unfinished counts the queue's deliveries that have not finished. Its dead letters are among them.
func (q *Queue) Unfinished() int64 { return q.meta.unfinished() }

// IsOperationKey reports whether a key of the state is that of an operation's record.
func IsOperationKey(key []byte) bool { return len(key) > 0 && key[0] == operationPrefix }
