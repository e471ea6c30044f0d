package replay

// Cursor is a job, and how far it has come through the offsets [From, End) of one partition. The
// cursor commits with each batch, so a job goes on where it was after a crash.
type Cursor struct {
	Job
	From, Next, End int64
	// IsCut says that Kafka has deleted some of the records that were asked for.
	IsCut      bool
	IsCanceled bool
}

// IsUnderWay reports whether the job has records left to replay.
func (c Cursor) IsUnderWay() bool { return c.Next < c.End && !c.IsCanceled }

// Part describes the cursor for a report.
func (c Cursor) Part(partition int32) Part {
	state := Done
	switch {
	case c.IsCanceled:
		state = Canceled
	case c.IsUnderWay():
		state = Running
	}
	return Part{Partition: partition, State: state, From: c.From, Next: min(c.Next, c.End), To: c.End, Cut: c.IsCut}
}

// StartedBelow returns the cursor at the start of its range, with the range ending no later than limit.
func (c Cursor) StartedBelow(limit int64) Cursor {
	c.End = min(c.End, limit)
	c.From = min(c.From, c.End)
	c.Next = c.From
	return c
}

// Extended returns a cursor that covers both the offsets [from, end) and what is left of the job.
// If no job is under way, the result is a new job without an id.
func (c Cursor) Extended(from, end int64) Cursor {
	if !c.IsUnderWay() {
		return Cursor{From: from, Next: from, End: end}
	}
	c.From = min(c.From, from)
	c.Next = min(c.Next, from)
	c.End = end
	return c
}

// WithoutDeleted returns the cursor moved past the offsets below logStart, which Kafka has deleted.
func (c Cursor) WithoutDeleted(logStart int64) Cursor {
	if c.IsUnderWay() && c.Next < logStart {
		c.Next = logStart
		c.IsCut = true
	}
	return c
}
