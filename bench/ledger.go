package main

import (
	"fmt"
	"hash/crc64"
	"sync"

	"github.com/tidwall/gjson"
	"github.com/twmb/franz-go/pkg/kgo"
)

// ledger demands each of a workload's effects once, and in its call's order. Any goroutine may use it.
type ledger struct {
	workload
	mu    sync.Mutex
	steps []int32 // by call
	count int
	// digest is the same for any two that have had the same effects, byte for byte.
	digest uint64
	wrong  error
}

func newLedger(w workload) *ledger { return &ledger{workload: w, steps: make([]int32, w.calls)} }

// take returns the delivery that the effect is of, without its time.
func (l *ledger) take(effect []byte) delivery {
	fields := gjson.GetManyBytes(effect, "subject", "type", "sequence")
	l.mu.Lock()
	defer l.mu.Unlock()
	d := delivery{call: callOf([]byte(fields[0].Str)), length: l.length}
	d.step = int(l.steps[d.call])
	if d.step == l.length || fields[1].Str != d.effectType() || fields[2].Int() != int64(d.step+1) ||
		(d.step == l.length-1 && gjson.GetBytes(effect, "data.duration_seconds").Int() != int64(d.seconds())) {
		l.wrong = fmt.Errorf("after %d effects of its call came %s", d.step, effect)
	}
	l.steps[d.call]++
	l.count++
	l.digest += crc64.Checksum(effect, crc64.MakeTable(crc64.ECMA))
	return d
}

func (l *ledger) taken() int {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.count
}

func (l *ledger) close() error {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.wrong == nil && l.count != l.events() {
		return fmt.Errorf("there are %d effects, and should be %d", l.count, l.events())
	}
	return l.wrong
}

// checkOutbox returns the digest of its effects.
func (b *bench) checkOutbox(topic string, w workload) uint64 {
	l := newLedger(w)
	b.readAll(topic, func(r *kgo.Record) { l.take(r.Value) })
	check(l.close())
	return l.digest
}
