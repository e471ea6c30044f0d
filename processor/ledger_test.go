package processor

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/ringonce/ringonce/internal/admin/api"
	"github.com/ringonce/ringonce/internal/ledger"
)

// feedLedger gives the task a ledger, whose backlog the test reads in place of a goroutine.
func (p *partition) feedLedger() *outboxBacklog {
	opened, err := ledger.Open(p, time.UTC, p.task.endTimes)
	require.NoError(p.t, err)
	backlog := &outboxBacklog{stop: func() {}, parts: make(chan outboxPart, 1)}
	p.task.ledgerFeed = &ledgerFeed{ledger: opened, backlog: backlog}
	return backlog
}

// outboxFrom returns what a backlog would read now, from an offset on.
func (p *partition) outboxFrom(offset int64) outboxPart {
	unread := slices.DeleteFunc(slices.Clone(p.output), func(record *kgo.Record) bool {
		return !strings.HasSuffix(record.Topic, "outbox") || record.Offset < offset
	})
	return outboxPart{entries: entriesOf(unread), next: int64(len(p.output)), reachedEnd: true}
}

// usage returns the totals of the month in which the tests' calls end, or why there are none.
func (p *partition) usage() (sum ledger.Usage, notReady string) {
	query := ledger.TotalsQuery{Days: ledger.DayOf(start, time.UTC).Month()}
	answer, err := fromLedger((*ledger.Ledger).Totals)(p.task, query)
	require.NoError(p.t, err)
	p.commit()
	for _, row := range answer.Value.Rows {
		sum = sum.Plus(row.Usage)
	}
	return sum, answer.NotReady
}

func (p *partition) endCalls(prefix string, count int) {
	for i := range count {
		callSID := fmt.Sprint(prefix, i)
		p.handle(p.wall, callSID, loneEnd(callSID))
	}
	p.commit()
}

func TestTheLedgerCatchesUpWhileCallsKeepEnding(t *testing.T) {
	p := newPartition(t, openDB(t), twilioConfig)
	p.endCalls("before", 3)
	backlog := p.feedLedger()
	stale := p.outboxFrom(0)
	p.endCalls("many", maxRecentEntries)
	p.endCalls("too many to keep", 1)

	backlog.parts <- stale
	p.commit()
	_, notReady := p.usage()
	require.NotEmpty(t, notReady, "the effects between the backlog and the recent ones are still unread")

	p.endCalls("read and recent", 2)
	fresh := p.outboxFrom(stale.next)
	p.endCalls("only recent", 5)
	backlog.parts <- fresh
	p.endCalls("after", 7)
	sum, notReady := p.usage()
	require.Empty(t, notReady)
	assert.EqualValues(t, 3+maxRecentEntries+1+2+5+7, sum.Calls)
}

func TestTheLedgerIsFlushedSoonAndThenLeavesThePartitionIdle(t *testing.T) {
	p := newPartition(t, openDB(t), twilioConfig)
	p.feedLedger().parts <- p.outboxFrom(0)
	p.endCalls("CA", 1)
	require.NotContains(t, p.keys(), "B")
	p.idle(flushLedgerAfter)
	assert.Equal(t, 2, strings.Count(p.keys(), "B"), "a summary and a page")
	assert.Greater(t, p.due.Sub(p.wall), flushLedgerAfter)
}

func TestACorrectionFindsItsCallAlthoughNeitherCopyHasATime(t *testing.T) {
	p := newPartition(t, openDB(t), twilioConfig)
	p.feedLedger().parts <- p.outboxFrom(0)
	p.live("CA1", loneEnd("CA1", "Timestamp", ""))
	p.idle(30 * day)
	p.live("CA1", loneEnd("CA1", "Timestamp", "", "CallDuration", "70"))
	p.approve(p.letters(api.Open)[0])

	sum, _ := p.usage()
	assert.Equal(t, ledger.Usage{
		Amount: ledger.Amount{Calls: 1, Seconds: 70, Minutes: 2, Corrections: 1},
		Late:   ledger.Amount{Seconds: 28, Minutes: 1, Corrections: 1},
	}, sum)
}

func TestUsageOutlivesTheWindow(t *testing.T) {
	p := newPartition(t, openDB(t), twilioConfig)
	p.feedLedger().parts <- p.outboxFrom(0)
	p.endCalls("CA", 2)
	p.idle(2 * window)
	require.NotContains(t, p.keys(), "r", "the receipts have expired")
	sum, _ := p.usage()
	assert.Equal(t, ledger.Amount{Calls: 2, Seconds: 84, Minutes: 2}, sum.Amount)
}

func TestTheLedgerCountsEffectsThatTakeTheOffsetsOfATruncatedOutbox(t *testing.T) {
	p := newPartition(t, openDB(t), twilioConfig)
	backlog := p.feedLedger()
	backlog.parts <- p.outboxFrom(0)
	p.endCalls("lost", 3)
	p.output = nil
	p.endCalls("new", 2)
	sum, notReady := p.usage()
	require.Empty(t, notReady)
	assert.EqualValues(t, 3+2, sum.Calls)
}
