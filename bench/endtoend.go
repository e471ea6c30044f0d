package main

import (
	"math"
	"time"

	"github.com/jackc/pgx/v5"
)

const allRoles = "all three roles"

// endToEnd is the suite that follows signed webhooks through one process with all three roles, into the
// built-in tables in PostgreSQL. It finds the top rate, and then times each webhook at half of that rate.
func (b *bench) endToEnd() {
	for range b.rounds {
		w := usualWorkload(b.scaled(400_000))
		burst := b.sendToRows(w, math.Inf(1))
		b.results.add("calls/s", allRoles, float64(w.calls)/burst.seconds)
		b.results.add("CPU-seconds for a million calls", allRoles, burst.cpu*1e6/float64(w.calls))
		b.results.add("peak memory, MiB", allRoles, burst.peakMemory)

		half := float64(burst.webhooks) / burst.seconds / 2
		w = usualWorkload(b.scaled(200_000))
		steady := b.sendToRows(w, half)
		b.results.add("at half of that rate, webhook to row, p99 ms", allRoles, p99(steady.times))
		b.results.add("and the median", allRoles, steady.times[len(steady.times)/2].Seconds()*1000) // p99 has sorted them
		b.results.add("and CPU-seconds for a million calls", allRoles, steady.cpu*1e6/float64(w.calls))
	}
}

// passage is what was measured of one workload's way from its webhooks to its rows.
type passage struct {
	webhooks int
	// seconds runs from the first webhook to the commit of the last row.
	seconds float64
	// cpu and peakMemory are those of the ringonce process.
	cpu, peakMemory float64
	// times has the time from each webhook's being due to the commit of its effect's row. It lacks the
	// first third of the webhooks, which are a warm-up.
	times []time.Duration
}

// sendToRows sends a workload to a new installation, at so many webhooks a second. It ends the run unless
// the database then has each effect once, and the right totals.
func (b *bench) sendToRows(w workload, perSecond float64) passage {
	db := b.startDatabase("track_commit_timestamp=on")
	defer db.close()
	in := b.install(usualPartitions, db.asDestination(tablesRelay))
	all := in.startReady("gateway,processor,relay")
	l := newLoad(all.gateway, signedRequests(w))

	cpuBefore := all.cpu()
	sending := schedule{began: time.Now(), perSecond: perSecond}
	refused := l.sendAll(b.ctx, sending)
	demand(refused == 0, "the gateway has not accepted %d of %d webhooks", refused, len(l.requests))
	// A scrape takes the process's CPU time, so they are few. The database tells when each row came.
	b.await(all.process, "every effect has its row", 500*time.Millisecond, func() bool {
		return all.metric("ringonce_delivered_total") >= int64(w.events())
	})
	measured := passage{webhooks: len(l.requests), cpu: all.cpu() - cpuBefore, peakMemory: all.peakMemory()}
	all.remove()
	in.remove()

	db.checkTotals(tablesRelay, w)
	commits := db.commitTimes(w)
	for i, r := range l.requests {
		committed := commits[r.number()]
		measured.seconds = max(measured.seconds, committed.Sub(sending.began).Seconds())
		// A copy has no effect of its own, and an event that overtakes another is held on purpose.
		if i >= len(l.requests)/3 && !r.isCopy && !r.overtakes {
			measured.times = append(measured.times, committed.Sub(sending.due(i)))
		}
	}
	return measured
}

// commitTimes returns when each effect's row was committed, by the number of its event. It ends the run
// unless each call has its effects in the right order.
func (db *database) commitTimes(w workload) []time.Time {
	commits := make([]time.Time, w.events())
	var callSID, effectType string
	var sequence int
	var committed time.Time
	rows := must(db.conn.Query(db.ctx, `SELECT call_sid, type, sequence::int, pg_xact_commit_timestamp(xmin) FROM ringonce_effects`))
	must(pgx.ForEachRow(rows, []any{&callSID, &effectType, &sequence, &committed}, func() error {
		cb := callback{call: callOf([]byte(callSID)), step: sequence - 1, length: w.length}
		isExpected := cb.step < cb.length && effectType == cb.effectType() && commits[cb.number()].IsZero()
		demand(isExpected, "the call %s has %s as its effect %d", callSID, effectType, sequence)
		commits[cb.number()] = committed
		return nil
	}))
	return commits
}
