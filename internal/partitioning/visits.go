package partitioning

// MaxVisits returns how many partitions, at most, read a record that was written to its key's path. The
// record may go back to the start of the path, and then along the whole path. So whoever waits until the
// present records have been judged must wait this many times for the processor to catch up.
func (h History) MaxVisits() int {
	if !h.HasGrown() {
		return 1
	}
	return len(h) + 1
}
