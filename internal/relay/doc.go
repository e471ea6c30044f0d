// Package relay delivers the outbox's effects to their destinations, and runs callers' operations at
// their tools, as one member of a consumer group.
//
// A delivery is one effect on its way to one destination. Each partition has a task (task.go), which
// runs in one goroutine and has a queue for each destination in the partition's state (queue.go,
// keys.go). Each process has a sender for each destination, which all its partitions share.
//
// # A delivery's way
//
//  1. The task reads an effect from the outbox, and copies it into the queue of every destination
//     that takes it (outbox.go). So reading the outbox waits for no one destination.
//  2. The delivery joins its call's queue (call_queues.go). Only a call's first unfinished delivery
//     is scheduled, which puts it into an index by due time (index.go).
//  3. When the delivery is due, the queue's feeder offers it to the destination's dispatcher, as one
//     of a few of its group (feeder.go, group.go).
//  4. The dispatcher grants a permit when the delivery's turn has come. The task then writes a lease
//     on the delivery, which is the right to make one request, and commits (lease.go).
//  5. The sender makes the request, outside the task's goroutine (sender.go, send.go). Several
//     deliveries may share the request. Package destination knows how a request travels.
//     The outcome waits for the task in inflight.go.
//  6. The task records the outcome (outcome.go). Package delivery decides what follows: a retry from
//     step 3, a lookup from step 3 (reference.go), a dead letter (deadletter.go), or the end. At the
//     end, the same transaction schedules the call's next delivery.
//  7. The finished delivery is kept for one dedup window, for timelines (admin.go) and resends
//     (resend.go), and is then deleted (sweep.go).
//
// An operator can have the waiting deliveries tried at once (retry.go).
//
// An operation is a delivery that a caller starts, in the queue of its tool, and it takes the same
// way from step 2 on. The files named operation_*.go have all that is special about it, behind the
// two interfaces in rules.go. Start reading at operation_rules.go.
//
// After a growth, deliveries and operations stay where they are. A new partition inherits the pauses of
// its nearest ancestor (inherit.go). A partition that lacks an operation's key refers the request along
// the key's path, by the history of partition counts that it has stored (history.go).
//
// erase.go removes a call's personal data from all of this, and says what then becomes of a delivery.
//
// A delivery's trace context is stored beside its payload (trace_store.go), and goes out with each of its
// requests (trace.go).
//
// # What always holds
//
//  1. In each queue, at most one delivery of a call is scheduled or under way. When that delivery
//     finishes, the call's earliest unfinished delivery follows.
//  2. A request is made only after its lease has committed.
//  3. Memory does not grow with the backlog. It holds the payloads of leased deliveries, the ids of a
//     few due deliveries of each group, and a cache of a fixed size.
//  4. An operation's record changes in the same transaction as its delivery, and a caller hears only
//     what has committed.
//
// # What a crash leaves
//
// A crash leaves leases without outcomes. The next owner treats each as a request that may have
// arrived. A handover leaves none, because the process first waits for its requests. Nor does a failed
// commit, because the process keeps the outcomes for the partition's next task.
package relay
