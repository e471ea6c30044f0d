package ledger

// GoBackTo makes the ledger take effects from an earlier offset again, because the outbox was truncated
// there and gives those offsets to new effects. It does nothing unless the ledger is beyond that offset.
func (l *Ledger) GoBackTo(offset int64) {
	if offset < l.summary.next {
		l.summary.next = offset
		l.hasChanges = true
	}
}
