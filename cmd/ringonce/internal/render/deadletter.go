package render

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/ringonce/ringonce/internal/admin/api"
	"github.com/ringonce/ringonce/internal/event"
)

// DeadLetterLine renders a dead letter as one line of a list.
func DeadLetterLine(l *api.Letter) string {
	return fmt.Sprintf("%s  %s  %-9s  %s  %s: %s\n", l.ID, timestamp(l.Opened), l.Status, Text(l.Subject), l.Origin(), Text(l.Detail))
}

// DeadLetterDetail renders all that is known of a dead letter, for `ringonce dead show`. Its advice is for
// the user me.
func DeadLetterDetail(l *api.Letter, me *api.Me) string {
	sections := []string{
		deadLetterProperties(l),
		conflictTable(l.Conflict),
		Standing(l, ""),
		attemptsTable(l.Attempts, l.Requests),
		historyTable(l.History),
	}
	if l.Status.IsUndecided() {
		sections = append(sections, decisionAdvice(l, me))
	}
	return joinSections(sections...)
}

func deadLetterProperties(l *api.Letter) string {
	var t table
	t.property("id", l.ID)
	t.property("status", fmt.Sprintf("%s, in round %d, opened %s", l.Status, l.Round, timestamp(l.Opened)))
	t.property("reason", l.Origin())
	t.property("detail", l.Detail)
	if l.IsErased {
		t.property("erased", "its personal data has been removed")
	}
	if l.Subject != l.OperationID { // the subject is a call, unless it is the operation itself
		t.property("call", l.Subject)
	}
	if l.Scopes == nil {
		t.property("scope", l.Scope)
	} else {
		t.property("known in", l.Scopes.First.Scope+", from "+l.Scopes.First.GivenBy)
		t.property("came in", l.Scopes.Second.Scope+", from "+l.Scopes.Second.GivenBy)
	}
	t.property("type", string(l.Type))
	t.property("came from", l.Via.Describe())
	t.property("key", l.IdempotencyKey)
	t.property("effect", l.EffectID)
	t.property("operation", l.OperationID)
	if l.Conflict != nil {
		t.property("first effect", l.Conflict.EffectID)
	}
	// The processor's dead letters have a record, and the relay's have an effect.
	if l.Record != nil {
		t.property("position", fmt.Sprintf("%s, partition %d, offset %d", l.Record.Topic, l.Record.Partition, l.Record.Offset))
		t.property("body", bodyOf(l.Record))
	}
	t.property("body", string(l.Effect))
	t.property("answer", strings.TrimSpace(l.Answer))
	return t.String()
}

// conflictTable shows a conflict's two meanings side by side, with a row for each field that either
// meaning has.
func conflictTable(conflict *event.Conflict) string {
	if conflict == nil {
		return ""
	}
	var t table
	t.row("FIELD", "FIRST", "SECOND")
	var shown []event.Field
	for _, fact := range slices.Concat(conflict.First, conflict.Second) {
		if slices.Contains(shown, fact.Field) {
			continue
		}
		shown = append(shown, fact.Field)
		t.row(fact.Field.String(), textOrDash(conflict.First.Get(fact.Field)), textOrDash(conflict.Second.Get(fact.Field)))
	}
	return t.String()
}

// attemptsTable lists a delivery's requests and lookups. The relay keeps only the first attempt and
// the latest few, so a last line says how many of all the requests are not in the list.
func attemptsTable(kept []event.Attempt, allRequests int) string {
	if len(kept) == 0 {
		return ""
	}
	var t table
	t.row("TIME", "ATTEMPT", "RESULT", "")
	unlisted := allRequests
	for _, attempt := range kept {
		label := "lookup"
		if !attempt.Lookup {
			label = "request"
			unlisted--
		}
		if attempt.ID != "" {
			label += " " + attempt.ID
		}
		t.row(timestamp(attempt.Time), label, attempt.Result, attemptDetail(attempt))
	}
	if unlisted > 0 {
		return t.String() + fmt.Sprintf("and %d more requests after the first, which are not listed\n", unlisted)
	}
	return t.String()
}

// attemptDetail returns an attempt's problem, or else the HTTP status of its answer. A database's answer
// has no status.
func attemptDetail(attempt event.Attempt) string {
	if attempt.Problem == "" && attempt.Status == 0 {
		return "-"
	}
	return Text(cmp.Or(attempt.Problem, fmt.Sprint("HTTP ", attempt.Status)))
}

func historyTable(entries []api.Entry) string {
	if len(entries) == 0 {
		return ""
	}
	var t table
	t.row("TIME", "ROUND", "ACTION", "WHO", "WHY")
	for _, entry := range entries {
		t.row(timestamp(entry.Time), strconv.Itoa(entry.Round), string(entry.Action), textOrDash(entry.Who), textOrDash(entry.Why))
	}
	return t.String()
}

// decisionAdvice lists an operator's choices for an undecided dead letter, each with its command.
func decisionAdvice(l *api.Letter, me *api.Me) string {
	var t table
	choice := func(when string, action api.Action) { t.row(when+":", nextStep(l, me, action)) }
	if l.OperationID != "" {
		t.row("To see the operation's arguments:", "ringonce operation "+l.OperationID)
	}
	switch l.Reason {
	case event.KeyConflict:
		choice("If the second version is right", api.Approve)
		choice("If what stands now is right", api.Discard)
	case event.ScopeConflict:
		choice("To apply the event in the second scope too", api.Approve)
		choice("If the first scope has the event too, or it must not count", api.Discard)
	case event.BeyondWindow:
		choice("If your own records lack this event", api.Approve)
		choice("If your own records have this event", api.Discard)
	case event.OutcomeUnknown:
		choice("If "+l.Destination+" has carried out the request", api.Confirm)
		choice("If it has not, send the request again", api.Approve)
		if l.OperationID != "" {
			choice("Or let the operation fail", api.Discard)
		}
	default:
		choice("To try again, once the cause is fixed", api.Approve)
		choice("To give up", api.Discard)
	}
	return t.String()
}

// nextStep returns the command with which a user gets nearer to a decision. Where the decision needs two
// operators, that is the request, and then the decision by someone else.
func nextStep(l *api.Letter, me *api.Me, decision api.Action) string {
	if !me.NeedsRequest(decision) {
		return decisionCommand(l, decision)
	}
	switch request, isRequested := requestFor(l, decision); {
	case isRequested && request.IsYours:
		return "have another operator run " + decisionCommand(l, decision)
	case isRequested:
		return decisionCommand(l, decision)
	case decision == api.Approve:
		return decisionCommand(l, api.Request)
	default:
		return decisionCommand(l, api.Request) + " --to " + string(decision)
	}
}

// requestFor returns the open request for a decision. A process of an earlier release does not list the
// requests, and knows only those to approve.
func requestFor(l *api.Letter, decision api.Action) (request api.OpenRequest, isRequested bool) {
	if l.Now == nil {
		return request, decision == api.Approve && l.Status == api.Requested
	}
	i := slices.IndexFunc(l.Now.Requests, func(r api.OpenRequest) bool { return r.To == decision })
	if i < 0 {
		return request, false
	}
	return l.Now.Requests[i], true
}

// decisionCommand returns the command line that takes an action on a dead letter.
func decisionCommand(l *api.Letter, action api.Action) string {
	command := "ringonce dead " + string(action) + " " + l.ID
	if l.NeedsRound(action) {
		command += fmt.Sprint(" --round ", l.Round)
	}
	if l.Now != nil && l.Now.Stands != "" {
		command += " --seen " + l.Now.Version
	}
	if action == api.Confirm && l.OperationID != "" {
		command += " --remote-id ID"
	}
	return command
}

// DecisionResult renders what a decision has done to one dead letter, as one line.
func DecisionResult(r *api.DecisionResult) string {
	switch r.Result {
	case api.Done:
		return fmt.Sprintf("%s is now %s\n", r.ID, r.Status)
	case api.Unchanged:
		return fmt.Sprintf("%s already has this decision, and is %s\n", r.ID, r.Status)
	default:
		return fmt.Sprintf("%s  %s: %s\n", Text(r.ID), r.Result, Text(r.Detail))
	}
}
