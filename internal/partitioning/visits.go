package partitioning

// MaxVisits returns how many partitions, at most, read a record that was written to its key's path. The
// record may go back through the whole path, and then forward through it again. So whoever waits until the
// present records have been judged must wait this many times for the processor to catch up.
func (h History) MaxVisits() int { return 2*len(h) - 1 }
