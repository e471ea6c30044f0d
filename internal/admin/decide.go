package admin

import (
	"cmp"
	"context"
	"fmt"
	"net/http"
	"slices"
	"sync/atomic"

	"github.com/ringonce/ringonce/internal/admin/api"
	"github.com/ringonce/ringonce/internal/admin/peer"
	"github.com/ringonce/ringonce/internal/deadletter"
	"github.com/ringonce/ringonce/internal/source/provider"
)

// decideOne answers POST /v1/dead/{id}/ACTION. A decision that is not carried out is an HTTP error.
func (a *API) decideOne(r *request, action api.Action) (api.DecisionResult, error) {
	body, err := readBody[api.SingleDecision](r)
	if err != nil {
		return api.DecisionResult{}, err
	}
	results, err := a.decide(r, action, api.Decision{
		Letters:  []api.LetterRef{{ID: r.PathValue("id"), Round: body.Round, Seen: body.Seen}},
		Why:      body.Why,
		RemoteID: body.RemoteID,
		Relabel:  body.Relabel,
		To:       body.To,
	})
	if err != nil {
		return api.DecisionResult{}, err
	}
	result := results[0]
	if result.Stands() {
		return result, nil
	}
	statuses := map[api.Result]int{
		api.Refused:    http.StatusConflict,
		api.Forbidden:  http.StatusForbidden,
		api.NotFound:   http.StatusNotFound,
		api.Unanswered: http.StatusServiceUnavailable,
	}
	return result, api.NewProblem(statuses[result.Result], result.Detail)
}

// decideMany answers POST /v1/dead/ACTION. It answers 200 even if some decisions are not carried
// out, so the client must check each result.
func (a *API) decideMany(r *request, action api.Action) (api.DecisionResults, error) {
	decision, err := readBody[api.Decision](r)
	if err != nil {
		return api.DecisionResults{}, err
	}
	results, err := a.decide(r, action, decision)
	return api.DecisionResults{Results: results}, err
}

func checkDecision(action api.Action, decision *api.Decision) error {
	if len(decision.Letters) == 0 || len(decision.Letters) > api.MaxLetters {
		return problem(http.StatusBadRequest,
			`letters must have from 1 to %d entries, each as {"id": …, "round": …}`, api.MaxLetters)
	}
	if decision.RemoteID != "" {
		if action != api.Confirm || len(decision.Letters) > 1 {
			return problem(http.StatusBadRequest, "remote_id is only for confirming a single dead letter")
		}
		if err := provider.CheckID("remote_id", decision.RemoteID); err != nil {
			return problem(http.StatusBadRequest, "%v", err)
		}
	}
	if decision.Relabel && action != api.Approve {
		return problem(http.StatusBadRequest, "relabel is only for approving")
	}
	if decision.To != "" && (action != api.Request || decision.To.AsRequest() == "") {
		return problem(http.StatusBadRequest, "to is only for a request, and must be approve, confirm or discard")
	}
	return checkWhy(decision.Why)
}

// decide carries out a decision, and returns a result for each distinct id in the request's order.
//
// It takes two steps at each partition. First it finds the dead letters there, and fills in the
// current round where the user gave none. Then it sends the decision with those rounds. The second
// step is repeated if the partition moves to another process. By then a redrive may have failed
// and begun a new round, and the fixed round keeps the repeat from counting for that one too.
func (a *API) decide(r *request, action api.Action, decision api.Decision) ([]api.DecisionResult, error) {
	if err := checkDecision(action, &decision); err != nil {
		return nil, err
	}
	partitions, err := a.partitionsInUse(r.Context())
	if err != nil {
		return nil, err
	}
	if decision.To != "" {
		action = decision.To.AsRequest()
	}
	var ids []string
	given := map[string]api.LetterRef{}
	for _, ref := range decision.Letters {
		if _, repeated := given[ref.ID]; !repeated {
			given[ref.ID] = ref
			ids = append(ids, ref.ID)
		}
	}

	// Once all the dead letters are found, stop waiting for partitions that are slow or unavailable.
	searchCtx, stopSearch := context.WithCancel(r.Context())
	defer stopSearch()
	var foundInAll atomic.Int64
	replies, missing := everywhere(partitions, func(partition peer.RolePartition) (peer.Answer[[]api.DecisionResult], error) {
		found, err := peer.Ask(searchCtx, a.peers, peer.FindLetters, partition, peer.Search{IDs: ids})
		if err != nil {
			return peer.Answer[[]api.DecisionResult]{}, err
		}
		if foundInAll.Add(int64(len(found.Value))) == int64(len(ids)) {
			stopSearch()
		}
		request := deadletter.DecisionRequest{
			Decision:             decision,
			Action:               action,
			Who:                  r.user,
			SecondApprover:       a.cfg.Admin.SecondApprover,
			SecondApproverForAll: a.cfg.Admin.SecondApproverForAll,
		}
		refs, refused := fixRounds(&request, found.Value, given)
		request.Letters = refs
		results := a.sendDecision(r.Context(), partition, request)
		return peer.Answer[[]api.DecisionResult]{Value: append(refused, results...)}, nil
	})
	return resultsInOrder(ids, replies, missing), nil
}

// fixRounds names a round for each dead letter: the one that the user gave, or else the current
// one. It leaves out the dead letters that must not be sent to their owner, and gives their results.
func fixRounds(
	request *deadletter.DecisionRequest, letters []api.Letter, given map[string]api.LetterRef,
) (refs []api.LetterRef, refused []api.DecisionResult) {
	for _, l := range letters {
		ref := given[l.ID]
		result := api.DecisionResult{ID: l.ID, Round: l.Round, Status: l.Status}
		switch {
		case ref.Round == 0 && l.NeedsRound(request.Action):
			result.Result = api.Refused
			result.Detail = fmt.Sprintf("it was approved before, and the outcome of that redrive is unknown; "+
				"if it has not happened at the destination, approve it with round %d", l.Round)
			refused = append(refused, result)
		case closesAlone(request, &l):
			result.Result = api.Forbidden
			result.Detail = deadletter.LacksRequest(request.Action)
			refused = append(refused, result)
		default:
			ref.Round = cmp.Or(ref.Round, l.Round)
			refs = append(refs, ref)
		}
	}
	return refs, refused
}

// closesAlone reports whether admin.second_approver_for_all forbids a decision, because no other operator
// has requested it. The owner checks that too, unless it runs a release that lacks the setting.
func closesAlone(request *deadletter.DecisionRequest, l *api.Letter) bool {
	if request.Action == api.Approve || !request.NeedsTwo() || l.Status.IsClosed() {
		return false
	}
	return !slices.ContainsFunc(l.History, func(entry api.Entry) bool {
		return entry.Action == request.Action.AsRequest() && entry.Round == l.Round && !api.SamePerson(entry.Who, request.Who)
	})
}

// sendDecision sends a decision to one partition's owner, and returns a result for each dead letter.
// The owner may handle only some of them in one transaction, so the rest are sent again.
func (a *API) sendDecision(
	ctx context.Context, partition peer.RolePartition, request deadletter.DecisionRequest,
) []api.DecisionResult {
	var results []api.DecisionResult
	for len(request.Letters) > 0 {
		answer, err := peer.Ask(ctx, a.peers, peer.Decide, partition, request)
		if err != nil {
			for _, ref := range request.Letters {
				results = append(results, api.DecisionResult{
					ID:     ref.ID,
					Round:  ref.Round,
					Result: api.Unanswered,
					Detail: "the decision may or may not have been carried out, so send it again with the same round; " + err.Error(),
				})
			}
			break
		}
		results = append(results, answer.Value...)
		request.Letters = request.Letters[len(answer.Value):]
	}
	return results
}

// resultsInOrder returns a result for each id. An id that no partition has is reported as not found
// only if every partition answered.
func resultsInOrder(ids []string, replies []reply[[]api.DecisionResult], missing []api.Unavailable) []api.DecisionResult {
	byID := map[string]api.DecisionResult{}
	for _, r := range replies {
		for _, result := range r.Value {
			byID[result.ID] = result
		}
	}
	var results []api.DecisionResult
	for _, id := range ids {
		result, found := byID[id]
		switch {
		case !found && len(missing) > 0:
			result = api.DecisionResult{ID: id, Result: api.Unanswered, Detail: api.DescribeMissing(missing)}
		case !found || result.Result == api.NotFound:
			result = api.DecisionResult{ID: id, Result: api.NotFound, Detail: noSuchDeadLetter}
		}
		results = append(results, result)
	}
	return results
}
