package api

// Growth is a rise of the partition count that `ringonce topics grow` has begun and not finished.
type Growth struct {
	From int32 `json:"from"`
	To   int32 `json:"to"`
	// Problem says that to the operator, with what to do.
	Problem string `json:"problem"`
}
