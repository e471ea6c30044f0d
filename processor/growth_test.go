package processor

import (
	"bytes"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/tidwall/gjson"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/ringonce/ringonce/internal/admin/api"
	"github.com/ringonce/ringonce/internal/admin/peer"
	"github.com/ringonce/ringonce/internal/callstate"
	"github.com/ringonce/ringonce/internal/event"
	"github.com/ringonce/ringonce/internal/partitioning"
)

// withAndWithoutLists runs a test twice. Its call of prepare completes the call lists in one of the runs.
func withAndWithoutLists(t *testing.T, settings string, test func(t *testing.T, g *growing, prepare func())) {
	t.Helper()
	t.Run("without lists", func(t *testing.T) {
		g := newGrowing(t, settings)
		test(t, g, g.settle)
	})
	t.Run("with lists", func(t *testing.T) {
		g := newGrowing(t, settings)
		test(t, g, g.completeLists)
	})
}

func TestG2_ACallStaysWhereItBeganThroughTwoGrowths(t *testing.T) {
	withAndWithoutLists(t, twilioConfig, func(t *testing.T, g *growing, prepare func()) {
		t.Helper()
		calls := map[int]string{0: withHome("first", 3), 1: withHome("second", 3), 3: withHome("third", 3)}
		g.send(calls[0], loneEnd(calls[0]))
		g.grow(2)
		prepare()
		g.send(calls[1], loneEnd(calls[1]))
		g.grow(4)
		prepare()
		g.send(calls[3], loneEnd(calls[3]))

		for holder, call := range calls {
			for number := range int32(4) { // A producer may use any count, or another partitioner.
				g.restart(number)
				g.write(number, call, loneEnd(call))
			}
			g.send(call, loneEnd(call, "CallDuration", "95"))
			assert.Equal(t, []string{fmt.Sprint(holder, " call.ended")}, g.effects(call))
			assert.Len(t, g.parts[holder].written("dead")[call], 1)

			timeline, err := g.parts[holder].task.TimelineOf(g.parts[0].task.keyer.Call(call), call)
			require.NoError(t, err)
			assert.Len(t, timeline.Calls[0].Events[0].Copies, 6, "a hop is no copy")
		}
	})
}

func TestAPartitionAdoptsInItsTurnAndEndsTheBatchThere(t *testing.T) {
	g := newGrowing(t, twilioConfig)
	before, after := withHome("before", 1), withHome("after", 1)
	g.write(0, before, loneEnd(before))
	g.grow(2)
	g.commit(0)
	old := g.parts[0]
	require.Len(t, old.input, 2, "one grow record is enough")
	assert.False(t, old.excludesOlderReleases)
	assert.NotContains(t, old.keys(), callstate.AdoptionKey)
	assert.True(t, g.parts[1].excludesOlderReleases)

	require.NoError(t, old.task.Handle(old.input[0]))
	assert.False(t, old.isBatchEnded)
	require.NoError(t, old.task.Handle(old.input[1]))
	assert.True(t, old.isBatchEnded)
	assert.True(t, old.excludesOlderReleases)
	g.handled[0] = 2
	g.commit(0)

	g.restart(0)
	g.write(0, after, loneEnd(after))
	g.settle()
	assert.Equal(t, []string{"0 call.ended"}, g.effects(before))
	assert.Equal(t, []string{"1 call.ended"}, g.effects(after))
	mark, err := old.task.marks.get(2)
	require.NoError(t, err)
	assert.Equal(t, callstate.MarkForwarded, mark.Kind)
}

func TestAGrowRecordThatIsForgedOrOldChangesNothing(t *testing.T) {
	g := newGrowing(t, twilioConfig)
	g.grow(2)
	g.grow(4)
	g.settle()
	first := g.parts[0].input[0]
	forged := callstate.GrowRecord(event.NewKeyer([]byte("another secret"), time.Second), partitioning.History{1, 2, 4, 8})
	g.write(0, "", string(first.Value), first.Headers...)
	g.write(0, "", string(forged.Value), forged.Headers...)
	g.write(0, "", string(forged.Value), first.Headers...)
	g.settle()
	assert.Equal(t, partitioning.History{1, 2, 4}, g.parts[0].task.history())
	assert.Equal(t, []event.Verdict{event.VerdictIgnored, event.VerdictIgnored}, g.parts[0].verdicts, "they are ordinary records")
}

func TestG2_APassCountsOnlyForItsOwnCallAndFromTheNearestAncestor(t *testing.T) {
	g := newGrowing(t, twilioConfig)
	oldest, middle, newest := withHome("oldest", 3), withHome("middle", 3), withHome("newest", 3)
	g.send(oldest, loneEnd(oldest))
	g.grow(2)
	g.send(middle, loneEnd(middle))
	passToMiddle := g.parts[1].input[len(g.parts[1].input)-1].Headers
	g.grow(4)
	g.send(newest, loneEnd(newest))
	passToNewest := g.parts[3].input[len(g.parts[3].input)-1].Headers
	require.Zero(t, g.send(newest, loneEnd(newest), passToNewest...), "a repeated pass still holds")

	g.send(oldest, loneEnd(oldest), passToNewest...)
	g.send(middle, loneEnd(middle), passToMiddle...)
	assert.Equal(t, []string{"0 call.ended"}, g.effects(oldest))
	assert.Equal(t, []string{"1 call.ended"}, g.effects(middle))

	edited := slices.Clone(passToNewest)
	pass := &edited[slices.IndexFunc(edited, func(h kgo.RecordHeader) bool { return h.Key == "ringonce-passed" })]
	pass.Value = bytes.Replace(pass.Value, []byte(" 0 "), fmt.Append(nil, " ", start.Add(day).UnixMicro(), " "), 1)
	assert.Positive(t, g.send(newest, loneEnd(newest), edited...))
	assert.Zero(t, g.parts[3].task.window.Horizon().Forgotten)
}

func TestG3_ANewPartitionRefusesWhatItsAncestorsMayHaveForgotten(t *testing.T) {
	// With the longer window, only the time up to which the ancestor has forgotten can tell.
	for _, laterWindow := range []string{"7d", "35d"} {
		withAndWithoutLists(t, twilioConfig+"\ndedup: {window: 7d}", func(t *testing.T, g *growing, prepare func()) {
			t.Helper()
			call := withHome("CA", 3)
			end := loneEnd(call, "Timestamp", start.Format(time.RFC1123Z))
			if laterWindow == "7d" { // Here only the ancestor's age can tell, since its one call is pinned.
				g.send("other", loneEnd("other"))
				g.send("other", loneEnd("other", "CallDuration", "95"))
			} else {
				g.send(call, end)
			}
			g.idle(10 * day)
			before := g.effects(call)
			g.settings = twilioConfig + "\ndedup: {window: " + laterWindow + "}"
			g.restart(0)
			g.grow(2)
			g.grow(4)
			prepare()
			g.restart(3)

			g.send(call, end)
			assert.Equal(t, before, g.effects(call))
			letters := g.parts[3].written("dead")[call]
			require.Len(t, letters, 1)
			assert.Equal(t, "beyond_window", gjson.Get(letters[0], "reason").Str)
		})
	}
}

func TestOnlyListedCallsGoRoundOnceTheListsAreComplete(t *testing.T) {
	g := newGrowing(t, twilioConfig)
	old, early, late := withHome("old", 1), withHome("early", 1), withHome("late", 1)
	g.send(old, loneEnd(old))
	g.grow(2)
	assert.False(t, g.pullLists(), "the ancestor has not adopted the count")
	assert.Equal(t, 2, g.send(early, loneEnd(early)))
	g.idle(listingWait - time.Second)
	assert.False(t, g.pullLists(), "a gateway may still use the old count")
	g.restart(0)
	g.commit(0)
	g.idle(time.Second)
	require.True(t, g.pullLists())

	g.restart(1)
	assert.Zero(t, g.send(late, loneEnd(late)))
	assert.Equal(t, 1, g.send(old, loneEnd(old)))
	assert.Equal(t, 2, g.send(early, loneEnd(early)), "it must not overtake the events that went round")
	g.idle(day)
	assert.Zero(t, g.send(early, loneEnd(early)))
}

func TestG6_AnEventDoesNotOvertakeOneThatIsGoingRound(t *testing.T) {
	g := newGrowing(t, twilioConfig)
	g.grow(2)
	g.idle(listingWait)
	call := withHome("CA", 1)
	g.write(1, call, callback(call, 0))
	g.drain(1)
	require.True(t, g.pullLists())
	g.restart(1)
	g.write(1, call, callback(call, 1))
	g.drain(1)
	g.settle()
	assert.Equal(t, []event.Verdict{event.VerdictApplied, event.VerdictApplied}, g.parts[1].verdicts)
}

func TestG2_AListLosesACallOnlyWhenItsAncestorHas(t *testing.T) {
	g := newGrowing(t, twilioConfig)
	expiring, disputed, own := withHome("expiring", 1), withHome("disputed", 1), withHome("own", 0)
	g.send(expiring, loneEnd(expiring))
	g.send(disputed, loneEnd(disputed))
	g.send(disputed, loneEnd(disputed, "CallDuration", "95")) // The dead letter outlasts the window.
	g.grow(2)
	g.completeLists()
	lists := g.parts[1].task.callLists
	assert.EqualValues(t, 2, lists.Size())

	g.idle(2 * window)
	g.send(own, loneEnd(own))
	require.True(t, g.pullLists())
	assert.EqualValues(t, 1, lists.Size())
	g.send(disputed, loneEnd(disputed))
	assert.Equal(t, []string{"0 call.ended"}, g.effects(disputed))
}

func TestNothingIsLeftOfTheListsOnceTheAncestorsHaveForgotten(t *testing.T) {
	g := newGrowing(t, twilioConfig)
	old, early := withHome("old", 1), withHome("early", 1)
	g.send(old, loneEnd(old))
	g.grow(2)
	g.send(early, loneEnd(early))
	g.completeLists()
	added := g.parts[1]
	require.Equal(t, 3, strings.Count(added.keys(), callstate.CallListPrefix))

	g.idle(window + 5*day)
	require.True(t, g.pullLists())
	assert.Equal(t, 1, strings.Count(added.keys(), callstate.CallListPrefix), "the progress alone stays")
	request, due := added.task.callLists.Next(added.wall.Add(window))
	assert.Nil(t, request)
	assert.Zero(t, due)
}

func TestG2_AnErasureIsNoKnowledgeOfACall(t *testing.T) {
	g := newGrowing(t, twilioConfig)
	g.grow(2)
	call := withHome("CA", 1)
	g.send(call, loneEnd(call))
	g.erase(call)
	g.write(0, call, loneEnd(call))
	g.settle()
	assert.Equal(t, []string{"1 call.ended"}, g.effects(call))
}

func TestAnErasureFromBeforeAGrowthCoversTheNewPartitions(t *testing.T) {
	withAndWithoutLists(t, twilioConfig, func(t *testing.T, g *growing, prepare func()) {
		t.Helper()
		const caller = "14155550123"
		call := withHome("CA", 3)
		g.idle(time.Minute)
		g.erase(call)
		g.grow(2)
		g.grow(4)
		prepare()

		// A spool has kept the event since before the erasure.
		receivedAt := kgo.RecordHeader{Key: "ringonce-received-at", Value: fmt.Append(nil, start.UnixMilli())}
		g.send(call, loneEnd(call, "From", caller), receivedAt)
		require.Equal(t, []string{"3 call.ended"}, g.effects(call))
		assert.NotContains(t, g.parts[3].written("outbox")[call][0], caller)
	})
}

func TestAnErasureReachesADeadLetterThatWasFiledBeforeTheCallListCame(t *testing.T) {
	const caller = "14155550123"
	g := newGrowing(t, twilioConfig)
	call := withHome("CA", 1)
	g.idle(time.Minute)
	g.erase(call)
	g.grow(2)
	g.idle(time.Minute)

	// A record that gives no event visits no ancestor. A spool has kept the first since before the erasure.
	undecodable := loneEnd(call, "From", caller, "CallDuration", "long")
	g.send(call, undecodable, kgo.RecordHeader{Key: "ringonce-received-at", Value: fmt.Append(nil, start.UnixMilli())})
	g.send(call, undecodable)
	g.completeLists()

	added := g.parts[1].task
	letters, err := added.deadLetters.Find([]string{added.undecodableID(0), added.undecodableID(1)}, true)
	require.NoError(t, err)
	require.Len(t, letters, 2)
	assert.True(t, letters[0].IsErased)
	assert.NotContains(t, letters[0].Record.Value, caller)
	assert.Contains(t, letters[1].Record.Value, caller, "it came after the erasure")
}

// erase erases a call in every partition.
func (g *growing) erase(callSID string) {
	for number, p := range g.parts {
		_, err := p.task.erase(peer.EraseRequest{CallSID: callSID, Entry: api.ErasureEntry{Time: p.wall}})
		require.NoError(g.t, err)
		g.commit(number)
	}
}

const stripeConfig = "kafka: {partitions: 1, default_source: pay}\nsources: {pay: {secrets: [], " + orderPaid + "}}"

func TestG2_ABusinessKeyIsClaimedOnceAcrossGrowths(t *testing.T) {
	withAndWithoutLists(t, stripeConfig, func(t *testing.T, g *growing, prepare func()) {
		t.Helper()
		old, fresh := withHome("old", 3), withHome("new", 3)
		pay := func(intent, order string) {
			g.send(intent, edited(t, stripeEvent("evt_"+intent, "payment_intent.succeeded", intent, 0), `"o1"`, `"`+order+`"`))
		}
		pay("pi_first", old)
		g.grow(2)
		g.grow(4)
		prepare()
		for home := range int32(4) {
			pay(withHome("pi_old", home), old)
			pay(withHome("pi_new", home), fresh)
		}
		assert.Equal(t, []string{"0 order.paid"}, g.effects(old))
		assert.Equal(t, []string{"3 order.paid"}, g.effects(fresh))
	})
}

func TestG2_AnEventIsLookedForWhereItsFormerSubjectIsKnown(t *testing.T) {
	withAndWithoutLists(t, stripeConfig, func(t *testing.T, g *growing, prepare func()) {
		t.Helper()
		former := withHome("balance", 3)
		balance := func(id, owner string) string {
			return edited(t, stripeEvent(id, "cash_balance.funds_available", former, 0), `"id":"`+former+`"`, `"object":"`+former+`"`+owner)
		}
		// Without its owner, the event has the subject that the first release gave it.
		g.send(former, balance("evt_1", ""))
		g.grow(2)
		g.grow(4)
		prepare()

		subject := withHome(former+":cus_", 2)
		owner := `,"customer":"` + strings.TrimPrefix(subject, former+":") + `"`
		g.send(former, balance("evt_1", owner))
		g.send(former, balance("evt_2", owner))
		assert.Equal(t, []string{"0 stripe.cash_balance.funds_available"}, g.effects(former))
		assert.Equal(t, []string{"2 stripe.cash_balance.funds_available"}, g.effects(subject))
	})
}
