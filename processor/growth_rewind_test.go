package processor

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/ringonce/ringonce/internal/admin/api"
	"github.com/ringonce/ringonce/internal/deadletter"
	"github.com/ringonce/ringonce/internal/stream/replay"
)

// reconfigure restarts every partition with other settings.
func (g *growing) reconfigure(settings string) {
	g.settle()
	g.settings = settings
	for number := range g.parts {
		g.restart(int32(number))
	}
}

// rewind replays every partition's input, settles, and returns the sum of the figures. An empty id stands
// for a reset of the group's offsets.
func (g *growing) rewind(id string) replay.Figures {
	g.settle()
	for number, p := range g.parts {
		p.figures = replay.Figures{}
		for _, record := range p.input[:g.handled[number]] {
			require.NoError(g.t, p.task.Replay(replay.Job{ID: id}, record))
		}
		g.commit(number)
	}
	g.settle()
	sum := replay.Figures{}
	for _, p := range g.parts {
		sum.Add(p.figures)
	}
	return sum
}

// decideAll makes one decision on each of a partition's open dead letters, and settles.
func (g *growing) decideAll(number int, action api.Action) {
	p := g.parts[number]
	letters := p.letters(api.Open)
	require.NotEmpty(g.t, letters)
	p.decideAs(deadletter.DecisionRequest{Action: action, Who: "ops"}, letters...)
	g.commit(number)
	g.settle()
}

func TestG3_G9_ASecondTryKeepsItsGuardAlongThePath(t *testing.T) {
	for name, tryAgain := range map[string]func(*growing){
		"a rewind":    func(g *growing) { g.rewind("by-command") },
		"a reset":     func(g *growing) { g.rewind("") },
		"an approval": func(g *growing) { g.decideAll(3, api.Approve) },
	} {
		t.Run(name, func(t *testing.T) {
			g := newGrowing(t, pbxConfig(endsAndTalk+", tenant_from: wrong, tenant: fallback"))
			callSID := withHome("CA", 3)
			end := `{"id":"` + callSID + `","event":"bye","talk":42,"customer":"acme",` + atTen
			g.send(callSID, end+`}`)
			g.grow(2)
			g.grow(4)
			g.send(callSID, end+`,"wrong":{}}`)

			g.reconfigure(pbxConfig(endsAndTalk + ", tenant_from: customer"))
			g.parts[0].input[0].Value = nil // Only the second try is of interest, and not the first copy's own conflict.
			tryAgain(g)
			require.Equal(t, []string{"0 call.ended"}, g.effects(callSID))

			g.decideAll(0, api.Approve)
			assert.Equal(t, []string{"0 call.ended", "0 call.corrected"}, g.effects(callSID))
			assert.Equal(t, g.parts[0].field(callSID, "id")[0], g.parts[0].field(callSID, "data.corrects")[1])
		})
	}
}

func TestG9_ARewindCountsARecordWhereItSetsOutAndWhereItIsJudged(t *testing.T) {
	g := newGrowing(t, pbxConfig("types: {up: call.answered}"))
	g.grow(2)
	g.grow(4)
	callSID := withHome("CA", 3)
	g.send(callSID, `{"id":"`+callSID+`","event":"bye","talk":42}`)
	g.reconfigure(pbxConfig(endsAndTalk))

	assert.Equal(t, replay.Figures{api.Forwarded: 1, api.Arrived: 1, api.Applied: 1}, g.rewind("first"))
	assert.Equal(t, replay.Figures{api.Replayed: 5}, g.rewind("second"), "it went from 3 to 1 to 0, and back")
	assert.Equal(t, []string{"3 call.ended"}, g.effects(callSID))
}

func TestG2_G9_ARewindDoesNotMakeAPartitionKnowACallThatAnotherHolds(t *testing.T) {
	byPath := func(path string) string {
		return "kafka: {partitions: 1, default_source: pbx}\ncalls: {end_wait: 0s}\n" +
			"sources: {pbx: {provider: json, secrets: [], reorder_wait: 0s, paths: {call_sid: " + path + ", type: event}, " +
			"types: {up: call.answered, bye: call.ended}}}"
	}
	held := withHome("held", 1)
	for name, c := range map[string]struct {
		// The misread record is judged on one partition, and the call is held by the other.
		misreadOn, heldOn int
	}{
		"on its ancestor":   {misreadOn: 0, heldOn: 1},
		"on its descendant": {misreadOn: 1, heldOn: 0},
	} {
		t.Run(name, func(t *testing.T) {
			g := newGrowing(t, byPath("id"))
			misread := withHome("misread", 1)
			end := fmt.Sprintf(`{"id":%q,"event":"bye"}`, held)
			var sendOn [2]func()
			sendOn[c.heldOn] = func() { g.send(held, end) }
			sendOn[c.misreadOn] = func() {
				// It has a gateway's stamp, because a plain producer's record must have its call's id as its key.
				task := g.parts[0].task
				body := fmt.Sprintf(`{"id":%q,"uuid":%q,"event":"up"}`, misread, held)
				arrival, _ := task.sources.Get().Read(task.keyer, &kgo.Record{Key: []byte(misread), Value: []byte(body), Timestamp: start})
				g.send(misread, body, arrival.Record(task.keyer).Headers...)
			}
			sendOn[0]()
			g.grow(2)
			sendOn[1]()
			g.completeLists()

			g.reconfigure(byPath("[uuid, id]"))
			assert.EqualValues(t, 1, g.rewind("first")[api.Conflict])
			assert.Zero(t, g.rewind("second")[api.Conflict])
			g.decideAll(c.misreadOn, api.Approve)
			assert.Contains(t, g.parts[c.misreadOn].letters(api.Open)[0].Detail, "as another call's")
			g.decideAll(c.misreadOn, api.Discard)
			assert.Zero(t, g.rewind("third")[api.Conflict])

			assert.Empty(t, g.parts[c.misreadOn].timeline(held).Calls)
			g.write(0, held, end)
			g.send(held, end)
			g.idle(time.Minute)
			assert.Equal(t, []string{fmt.Sprint(c.heldOn, " call.ended")}, g.effects(held))
		})
	}
}

func TestG9_ARewindSkipsARecordThatWasForwardedFromItsFormerSubjectBeforeAGrowth(t *testing.T) {
	g := newGrowingFrom(t, strings.Replace(stripeConfig, "partitions: 1", "partitions: 2", 1), 2)
	former := withHome("balance", 3)
	subject := withHome(former+":cus_", 0)
	body := edited(t, stripeEvent("evt_1", "cash_balance.funds_available", former, 0),
		`"id":"`+former+`"`, `"object":"`+former+`","customer":"`+strings.TrimPrefix(subject, former+":")+`"`)
	g.write(1, subject, body) // A producer with another partitioner happens to choose the former subject's partition.
	g.settle()
	require.Equal(t, []string{"0 stripe.cash_balance.funds_available"}, g.effects(subject))

	g.grow(4)
	assert.Equal(t, replay.Figures{api.Replayed: 2}, g.rewind("first"))
}
