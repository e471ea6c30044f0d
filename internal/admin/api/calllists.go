package api

// CallLists is the state of the call lists in a partition of the processor that a growth has added.
type CallLists struct {
	// Complete is false while the partition sends every event to its ancestors first.
	Complete bool `json:"complete"`
	// Calls counts the calls on the lists.
	Calls int64 `json:"calls"`
	// Problem says why the last request for a part of a list gave none.
	Problem string `json:"problem,omitempty"`
}
