package lifecycle

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/cockroachdb/datadriven"
	"github.com/stretchr/testify/require"

	"github.com/ringonce/ringonce/internal/event"
)

var (
	start     = time.Date(2026, 3, 2, 10, 0, 0, 0, time.UTC)
	testRules = Rules{EndWait: 30 * time.Second, Timeout: 24 * time.Hour, MaxHeldBytes: 1 << 20}
)

const reorderWait = 2 * time.Second

// script runs a file of testdata. Its commands are:
//
//	new                      start another call
//	accept TYPE [seq=N] [at=SECONDS] [outcome=X] [duration_seconds=N] [digits=N]
//	amend TYPE ...           a fuller copy of the last event of that type
//	wait DURATION
//
// The call is stored and loaded again after each.
type script struct {
	call     Call
	now      time.Time
	keyer    *event.Keyer
	accepted map[event.Type]*event.Event
}

func TestScripts(t *testing.T) {
	datadriven.Walk(t, "testdata", func(t *testing.T, path string) {
		t.Helper()
		s := &script{now: start, keyer: event.NewKeyer([]byte("secret"), time.Second), accepted: map[event.Type]*event.Event{}}
		datadriven.RunTest(t, path, s.run)
	})
}

func (s *script) run(t *testing.T, d *datadriven.TestData) string {
	t.Helper()
	var effects []event.Effect
	switch d.Cmd {
	case "new":
		s.call = Call{}
	case "accept":
		e := s.parse(t, d)
		s.accepted[e.Type] = e
		effects = s.call.Accept(nil, testRules, s.now, e, reorderWait)
	case "amend":
		e := s.parse(t, d)
		known := s.keyer.Meaning(s.accepted[e.Type])
		effects, _ = s.call.Amend(testRules, s.now, e, known, known.With(s.keyer.Meaning(e)))
	case "wait":
		wait, err := time.ParseDuration(d.CmdArgs[0].Key)
		require.NoError(t, err)
		s.now = s.now.Add(wait)
		effects = s.call.Advance(testRules, s.now)
	default:
		t.Fatalf("unknown command %s", d.Cmd)
	}
	s.call = stored(t, &s.call)

	var out strings.Builder
	for _, effect := range effects {
		fmt.Fprintln(&out, describe(effect))
	}
	if due, open := s.call.Due(testRules); len(s.call.pending.held) > 0 {
		fmt.Fprintf(&out, "holding %d for %s\n", len(s.call.pending.held), due.Sub(s.now))
	} else if !open {
		fmt.Fprintln(&out, "closed")
	}
	return out.String()
}

// stored saves a call as the processor would, and loads it again.
func stored(t require.TestingT, c *Call) Call {
	var pending []byte
	if _, open := c.Due(testRules); open {
		pending = c.AppendPending(nil)
	}
	loaded, err := Load(c.AppendProgress(nil), pending, event.Scope{}, "")
	require.NoError(t, err)
	return loaded
}

func (s *script) parse(t *testing.T, d *datadriven.TestData) *event.Event {
	t.Helper()
	e := &event.Event{CallSID: "CA1", Type: event.Type("call." + d.CmdArgs[0].Key), ID: d.Pos, Sequence: event.NoSequence}
	require.True(t, e.Type.IsInput(), e.Type)
	d.MaybeScanArgs(t, "seq", &e.Sequence)
	if second := 0; d.MaybeScanArgs(t, "at", &second) {
		e.Time = start.Add(time.Duration(second) * time.Second)
	}
	for _, arg := range d.CmdArgs[1:] {
		if field, ok := event.CallFieldNamed(arg.Key); ok {
			e.Data.Values[field] = arg.Vals[0]
		}
	}
	e.Key = s.keyer.Key(e)
	return e
}

func describe(effect event.Effect) string {
	words := []string{fmt.Sprint(effect.Sequence), strings.TrimPrefix(string(effect.Type()), "call.")}
	for _, value := range effect.Event.Data.Values {
		if value != "" {
			words = append(words, value)
		}
	}
	if effect.Late {
		words = append(words, "late")
	}
	return strings.Join(words, " ")
}
