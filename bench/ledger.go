package main

import (
	"bytes"
	"fmt"
	"os"
	"path/filepath"
	"time"
)

const manyTenants = 10_000

// ledger is the suite that measures what the ledger costs the processor, with one tenant and with many.
// The other contender is the same code, except that its tasks open no ledger.
func (b *bench) ledger() {
	const with, without = "with the ledger", "without"
	binaries := map[string]string{with: b.ringonce, without: b.buildWithoutLedger()}
	for _, tenants := range []int{1, manyTenants} {
		w := usualWorkload(b.scaled(1_500_000))
		w.tenants = tenants
		for round := range b.rounds {
			inTurns(round, []string{with, without}, func(contender string) {
				in := b.installWith(binaries[contender], usualPartitions, settings{admin: adminUsers})
				backlog := in.produce(w.callbacks())
				processor := in.start("processor")
				c := consumer{process: processor.process, group: in.name + "-processor", outbox: in.topic("outbox")}
				warm := b.reachOffset(c, backlog/3)
				end := b.reachOffset(c, backlog)
				if contender == with {
					// The ledger puts off some work until it is asked, and that work is timed too.
					b.checkUsageOfOneTenant(processor, w)
					end.at = time.Now()
					end.cpu = processor.cpu()
				}
				b.results.add(fmt.Sprint("events/s, tenants: ", tenants), contender, end.rateSince(warm))
				b.results.add(fmt.Sprint("events per CPU-second, tenants: ", tenants), contender, end.perCPUSecondSince(warm))
				c.stop()
				size := b.compactedSize(stateDir(c.process, "processor"))
				b.results.add(fmt.Sprint("compacted bytes per call, tenants: ", tenants), contender, size/float64(w.calls))
				c.remove()
				b.checkOutbox(c.outbox, w)
				in.remove()
			})
		}
	}
}

// checkUsageOfOneTenant ends the run unless usage has all the calls of the first call's tenant.
func (b *bench) checkUsageOfOneTenant(processor *instance, w workload) {
	tenant := w.firstCallback(0).tenant()
	yesterday := time.Now().UTC().AddDate(0, 0, -1).Format(time.DateOnly)
	usage := b.timeCommand("usage", "--from", yesterday, "--tenant", tenant, "--json", "--admin", processor.admin, "--token", adminToken)
	var want int64
	for call := range w.calls {
		if w.firstCallback(call).tenantNumber() == w.firstCallback(0).tenantNumber() {
			want++
		}
	}
	got := usage.lastLine.Get("total.calls").Int()
	demand(got == want, "usage has %d calls of %s, and should have %d", got, tenant, want)
}

func (b *bench) buildWithoutLedger() (binary string) {
	const file, assignment = "processor/ledger.go", "t.ledgerFeed = &ledgerFeed{"
	source := must(os.ReadFile(file))
	demand(bytes.Count(source, []byte(assignment)) == 1, "%s no longer has %q", file, assignment)
	binary = filepath.Join(b.newDir(), "ringonce")
	b.buildRingonce(binary, map[string][]byte{file: bytes.Replace(source, []byte(assignment), []byte("return nil; "+assignment), 1)})
	return binary
}
