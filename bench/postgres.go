package main

import (
	"fmt"

	"github.com/jackc/pgx/v5"

	"github.com/ringonce/ringonce/internal/base/pgtest"
)

// These are the defaults of a PostgreSQL destination, which the bare pgx loop uses too.
const (
	postgresBatchSize   = 250
	postgresConcurrency = 4
)

// addToBalance is the destination's statement, with %s for the customer and for the seconds. The
// customer is the number that was called, of which the workload has 50.
const addToBalance = `INSERT INTO balances VALUES (%s, %s, 1) ON CONFLICT (customer) ` +
	`DO UPDATE SET seconds = balances.seconds + excluded.seconds, effects = balances.effects + 1`

// The contenders that deliver to PostgreSQL.
const (
	balancesRelay = "PostgreSQL"
	tablesRelay   = "built-in tables"
	bareInserter  = "bare pgx loop"
)

// database is a PostgreSQL server of one contender's own, with the server's default settings.
type database struct {
	*bench
	server *pgtest.Server
	url    string
	// conn is the benchmark's own connection.
	conn *pgx.Conn
}

// startDatabase starts a server that has the table balances. The caller must close it. A setting is
// written as "name=value".
func (b *bench) startDatabase(settings ...string) *database {
	db := &database{bench: b, server: must(pgtest.Start(settings...))}
	db.url = db.server.URL("postgres")
	db.conn = must(pgx.Connect(b.ctx, db.url))
	must(db.conn.Exec(b.ctx, `CREATE TABLE balances (customer text PRIMARY KEY, seconds bigint NOT NULL, effects bigint NOT NULL)`))
	return db
}

func (db *database) close() {
	_ = db.conn.Close(db.ctx) // the server may have gone
	db.server.Close()
}

// asDestination returns the settings that make the database an installation's destination.
func (db *database) asDestination(contender string) settings {
	keys := fmt.Sprintf("url: %q", db.url)
	if contender != tablesRelay {
		keys += fmt.Sprintf(", sql: %q", fmt.Sprintf(addToBalance, "{{data.to}}", "{{billable_seconds}}"))
	}
	return settings{top: "destinations: {sink: {postgres: {" + keys + "}}}"}
}

// number returns the result of a query that gives one number.
func (db *database) number(query string) (result int64) {
	check(db.conn.QueryRow(db.ctx, query).Scan(&result))
	return result
}

// progress counts the effects that have been added to the balances.
func (db *database) progress() int64 {
	return db.number(`SELECT coalesce(sum(effects), 0)::bigint FROM balances`)
}

// checkTotals ends the run unless the database has each of a workload's effects once, and each
// customer's seconds are exact.
func (db *database) checkTotals(contender string, w workload) {
	type total struct{ seconds, effects int }
	want := map[string]total{}
	for call := range w.calls {
		cb := callback{call: call}
		customer := cb.callee().plainNumber()
		want[customer] = total{seconds: want[customer].seconds + cb.seconds(), effects: want[customer].effects + w.length}
	}
	query := `SELECT customer, seconds, effects FROM balances`
	if contender == tablesRelay {
		query = `SELECT to_number, sum(duration_seconds)::bigint, sum(effects)::bigint FROM ringonce_calls
			JOIN (SELECT call_sid, count(*) AS effects FROM ringonce_effects GROUP BY call_sid) AS counted USING (call_sid)
			GROUP BY to_number`
	}
	var customer string
	var got total
	rows := must(db.conn.Query(db.ctx, query))
	tag := must(pgx.ForEachRow(rows, []any{&customer, &got.seconds, &got.effects}, func() error {
		if got != want[customer] {
			return fmt.Errorf("%s: the customer %s has %+v, and should have %+v", contender, customer, got, want[customer])
		}
		return nil
	}))
	demand(tag.RowsAffected() == int64(len(want)), "%s: %d of %d customers have a total", contender, tag.RowsAffected(), len(want))
	ids := db.number(`SELECT count(*) FROM ringonce_applied`)
	demand(ids == int64(w.events()), "%s: %d of %d ids are recorded", contender, ids, w.events())
}

// postgres is the suite that compares the relay with a bare pgx loop, each adding a full outbox to the
// customers' balances. It also measures the relay with the built-in tables, which have no baseline.
func (b *bench) postgres() {
	for round := range b.rounds {
		inTurns(round, []string{balancesRelay, bareInserter}, func(contender string) {
			b.drainToDatabase(contender, usualWorkload(b.scaled(400_000)), func(timed stretch, p *process) {
				b.results.add("effects/s", contender, timed.rate())
				b.results.add("CPU-µs per effect", contender, timed.cpuMicrosEach())
				b.results.add("peak memory, MiB", contender, p.peakMemory())
			})
		})
		b.drainToDatabase(tablesRelay, usualWorkload(b.scaled(100_000)), func(timed stretch, _ *process) {
			b.results.add("effects/s without sql", tablesRelay, timed.rate())
		})
	}
}

// drainToDatabase is like [bench.drain], with a database in place of the sink.
func (b *bench) drainToDatabase(contender string, w workload, report func(timed stretch, p *process)) {
	db := b.startDatabase()
	defer db.close()
	in := b.fillOutbox(usualPartitions, w, db.asDestination(contender))
	var p *process
	progress := db.progress
	switch contender {
	case bareInserter:
		p = b.launch(b.newDir(), b.self, "bare-pgx", b.kafka.seeds, in.topic("outbox"), db.url)
	case tablesRelay:
		relay := in.startReady("relay")
		p = relay.process
		progress = func() int64 { return relay.metric("ringonce_delivered_total") }
	default:
		p = in.start("relay").process
	}
	report(b.timeMiddle(p, w.events(), progress), p)
	p.remove()
	db.checkTotals(contender, w)
	in.remove()
}
