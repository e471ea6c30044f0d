// Package processor turns the records of the events topic into effects, as one member of a
// consumer group. [New] makes a [Processor], and [Processor.Run] runs it.
//
// # A record's way
//
// All of a call's records meet on one partition, and one task handles that partition's records in
// log order. That settles concurrent copies of an event without a lock. A record that arrives on
// another partition is forwarded, which after a growth can take several hops. The function process,
// in pipeline.go, takes each record through four steps:
//
//  1. Decode. The record's source turns it into an event, with an idempotency key and a meaning
//     (the fields that decide whether two copies say the same). For a few events, the key or the
//     meaning also depends on the earlier events of the call.
//  2. Judge. The dedup window compares the key and the meaning with the call's receipts. A known
//     key is a duplicate if the meanings agree, and a conflict if they don't.
//  3. Transition. The call's state machine accepts a new event. It applies the event, or holds it
//     for a while in case an earlier event is on its way.
//  4. Emit. The effects that the state machine returned go to the outbox.
//
// A valid record that gives no event is ignored. A record that can't be decoded, or that a person
// must decide on, becomes a dead letter.
//
// # What always holds
//
//   - An idempotency key gives at most one first effect. What is learned later goes out as a
//     correction of that effect.
//   - An event that may have had its effect already is never applied without a person's approval.
//   - Time is the partition's clock, which follows the records' log time. So neither a backlog, nor
//     the size of a batch, nor a restart changes a result. The exception is a timeout that waits for
//     its provider's answer; see overdue.go.
//   - A task talks to no broker. It reads and writes a transaction that the stream engine commits or
//     drops whole, and it runs on one goroutine.
//
// # What a crash leaves behind
//
// A batch's effects, dead letters, changelog records and input offset commit together or not at
// all, so a crash at any point repeats nothing and loses nothing. Pebble is written after the
// commit. If the process dies between the two, the partition's next owner restores the missing
// writes from the changelog before it handles a record.
//
// Log lines, metrics, spans and the verdicts that senders wait for follow the commit. A crash can lose
// some of them, and never makes one up.
//
// # The files
//
// Start with pipeline.go.
//
//	processor.go    Processor: joins the tasks to the stream engine and to the other processes
//	shared.go       what the tasks of one process share
//	task.go         one partition's task: opening it, and finishing a batch
//	offline.go      a task without Kafka, for `ringonce explain`
//
//	pipeline.go     a record's way, from top to bottom
//	decode.go       step 1, and the limits on an event
//	route.go        which partition judges an event, and forwarding it there
//	history.go      the earlier events by which step 1 gives a copy the key that its event has had
//	end.go          ends whose bill depends on the call's answer, or on an earlier report of the end
//	former.go       step 2 for an event that was applied before its mapping was corrected
//	judge.go        step 2's side roads: conflicts, fuller copies and events that are too old
//	scope.go        step 2's search for the same call in another scope; scopeindex.go spares most
//	calls.go        step 3's state machines: loading, advancing and saving them
//	emit.go         step 4, and the records that go back to the events topic
//	deadletter.go   filing dead letters
//
//	approval.go     a person's decision on a dead letter
//	erase.go        removing a call's personal data
//	rewind.go       reading handled records again
//	rekey.go        an event whose key has changed with the configuration
//	recovery.go     catching up after `ringonce topics restore`
//	growth.go       adopting a new partition count; calllists.go serves and pulls the call lists
//
//	clock.go        the partition's clock; timers.go says which calls to wake
//	receiptnote.go  what is stored with each receipt; lineage.go keeps a closed call's parent
//	offsetmarks.go  what is stored about records that left no receipt
//	copies.go       what is stored about each copy of an event; copylog.go has the format
//	timeline.go     a call's history, for the admin API; search.go finds an effect's call
//	ledger.go       feeds the line items and totals; outboxbacklog.go reads what they lack
//	books.go        the stored results of reconciling; overdue.go asks a provider before a timeout
//	trace.go        spans, and which trace an effect has; heldtraces.go keeps those of held events
//	report.go       what follows a commit: log.go, metrics.go, unknown.go and waiters.go
//
// The window is package dedup, and the state machine is internal/lifecycle. The layout of a
// partition's state is described in internal/callstate.
package processor
