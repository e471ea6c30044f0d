package admin

import (
	"cmp"
	"context"
	"crypto/rand"
	"encoding/json"
	"math"
	"net/http"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/ringonce/ringonce/internal/admin/api"
	"github.com/ringonce/ringonce/internal/admin/peer"
	"github.com/ringonce/ringonce/internal/base/timeutil"
	"github.com/ringonce/ringonce/internal/kafka"
	"github.com/ringonce/ringonce/internal/partitioning"
	"github.com/ringonce/ringonce/internal/stream/replay"
)

// maxSelected bounds the calls and types that a resend may name, because they are written to the
// changelog with each of its batches.
const maxSelected = 100

var replayID = regexp.MustCompile(`^[A-Za-z0-9_-]{1,64}$`)

// replayRoutes serves one kind of replay: the processor's rewinds, or the relay's resends. It keeps
// nothing itself, and puts each request to the owners of all the role's partitions.
type replayRoutes struct {
	*API
	role string
	kind api.ReplayKind
	// outcomes are the figures that an answer shows.
	outcomes []replay.Outcome
}

// progressReply is one partition's report on a replay.
type progressReply = reply[replay.Progress]

// routeReplays adds the routes that start, show and cancel rewinds and resends.
func (a *API) routeReplays() {
	rewinds := replayRoutes{API: a, role: kafka.Processor, kind: api.Rewind, outcomes: api.RewindOutcomes()}
	resends := replayRoutes{API: a, role: kafka.Relay, kind: api.Resend, outcomes: api.ResendOutcomes()}
	route(a, "POST /v1/rewinds", func(r *request) (api.Replay, error) {
		body, err := readBody[api.ReplayRequest](r)
		if err != nil {
			return api.Replay{}, err
		}
		return rewinds.start(r, body, "")
	})
	route(a, "POST /v1/resends", func(r *request) (api.Replay, error) {
		body, err := readBody[api.ResendRequest](r)
		if err != nil {
			return api.Replay{}, err
		}
		if err := a.checkResend(r.Context(), &body); err != nil {
			return api.Replay{}, err
		}
		terms, _ := json.Marshal(body.Selection) // Strings and a bool can always be encoded.
		return resends.start(r, body.ReplayRequest, string(terms))
	})
	for _, routes := range []replayRoutes{rewinds, resends} {
		path := "/v1/" + string(routes.kind) + "s"
		route(a, "GET "+path+"/{id}", func(r *request) (api.Replay, error) {
			return routes.askOwners(r.Context(), peer.ReplayProgress, r.PathValue("id"))
		})
		route(a, "POST "+path+"/cancel", routes.cancel)
	}
}

// checkResend refuses a resend whose selection is not allowed, or whose destination no relay has in
// its configuration.
func (a *API) checkResend(ctx context.Context, body *api.ResendRequest) error {
	switch {
	case len(body.Calls)+len(body.Types) > maxSelected:
		return problem(http.StatusBadRequest, "name at most %d calls and types", maxSelected)
	case slices.Contains(body.Calls, ""), slices.Contains(body.Types, ""):
		return problem(http.StatusBadRequest, "a call or a type is empty")
	case body.Force && !body.DryRun && a.cfg.Admin.SecondApprover:
		return problem(http.StatusForbidden,
			"admin.second_approver is on, so no one person may force a resend, which can bill twice")
	}
	roles, err := a.peers.Roles(ctx)
	if err != nil {
		return err
	}
	if !slices.Contains(roles, kafka.Relay) {
		return noSuchDestination()
	}
	status := a.statusOf(ctx, a.peers.View(ctx), kafka.Relay)
	for _, destination := range status.Destinations {
		if destination.Name == body.Destination && destination.Configured {
			return nil
		}
	}
	if len(status.Unavailable) > 0 {
		return unavailable(status.Unavailable)
	}
	return noSuchDestination()
}

// start starts a replay on every partition. Repeating it with the same id is safe, and starts the
// partitions that the first attempt did not reach.
func (rr replayRoutes) start(r *request, body api.ReplayRequest, terms string) (api.Replay, error) {
	id := cmp.Or(body.ID, strings.ToLower(rand.Text()))
	common := replay.Request{Job: replay.Job{ID: id, Terms: terms}, DryRun: body.DryRun, Who: r.user}
	view := rr.peers.View(r.Context())
	requests, err := requestsByPartition(body, common, view.Counts().All.Last())
	if err != nil {
		return api.Replay{}, err
	}
	places := view.All(rr.role)
	if !body.DryRun {
		// Look for another replay before starting anywhere. Otherwise the partitions that have
		// finished the other replay would start this one, and forget the other's figures.
		replies, missing := askAll(r.Context(), rr.API, peer.ReplayProgress, places, "")
		if len(missing) > 0 {
			return api.Replay{}, unavailable(missing)
		}
		if err := rr.checkNoOtherRuns(id, replies); err != nil {
			return api.Replay{}, err
		}
	}
	replies, missing := everywhere(places, func(place peer.RolePartition) (peer.Answer[replay.Progress], error) {
		return peer.Ask(r.Context(), rr.peers, peer.StartReplay, place, requests[place.Partition])
	})
	if len(missing) > 0 {
		return api.Replay{}, problem(http.StatusServiceUnavailable,
			"the %s has started on %d of %d partitions, so ask again with the id %s; %s",
			rr.kind, len(places)-len(missing), len(places), id, api.DescribeMissing(missing))
	}
	if err := rr.checkNoOtherRuns(id, replies); err != nil {
		return api.Replay{}, err
	}
	return rr.sumUp(id, replies, view.Counts().All)
}

// checkNoOtherRuns returns a conflict if any partition is running a replay with another id.
func (rr replayRoutes) checkNoOtherRuns(id string, replies []progressReply) error {
	for _, r := range replies {
		if r.Value.ID != id && isReplaying(r) {
			return problem(http.StatusConflict,
				"another %s is under way on partition %d; wait for it, or end it with `ringonce %[1]s --cancel`",
				rr.kind, r.Partition)
		}
	}
	return nil
}

func isReplaying(r progressReply) bool { return r.Value.Part.State == replay.Running }

// requestsByPartition checks the body's range, and returns common with that range filled in for
// each partition. If the body has ranges, a partition that it does not name gets an empty range.
func requestsByPartition(body api.ReplayRequest, common replay.Request, partitions int32) ([]replay.Request, error) {
	if !replayID.MatchString(common.ID) {
		return nil, problem(http.StatusBadRequest, "id must be up to 64 letters, digits, - and _")
	}
	if body.Since == "" && len(body.Ranges) == 0 {
		return nil, problem(http.StatusBadRequest, `say how far back, with since ("start", a time or a duration) or with ranges`)
	}
	var err error
	common.Since, common.Until, err = timeutil.ParsePeriod(body.Since, body.Until, time.Now())
	if err != nil {
		return nil, problem(http.StatusBadRequest, "%v", err)
	}
	if len(body.Ranges) == 0 {
		common.To = math.MaxInt64
	}

	requests := slices.Repeat([]replay.Request{common}, int(partitions))
	isNamed := map[int32]bool{}
	for _, r := range body.Ranges {
		to := int64(math.MaxInt64)
		if r.To != nil {
			to = *r.To
		}
		switch {
		case r.Partition < 0 || r.Partition >= partitions:
			return nil, problem(http.StatusBadRequest, "there is no partition %d; they are 0 to %d", r.Partition, partitions-1)
		case isNamed[r.Partition]:
			return nil, problem(http.StatusBadRequest, "partition %d is named twice", r.Partition)
		case r.From < 0 || to < r.From:
			return nil, problem(http.StatusBadRequest, "the offsets of partition %d must be from 0 up, and in order", r.Partition)
		}
		isNamed[r.Partition] = true
		requests[r.Partition].From = r.From
		requests[r.Partition].To = to
	}
	return requests, nil
}

// cancel ends the replay that the request names, or else the replay that is under way.
func (rr replayRoutes) cancel(r *request) (api.Replay, error) {
	body, err := readBody[api.Cancellation](r)
	if err != nil {
		return api.Replay{}, err
	}
	id := body.ID
	if id == "" {
		id, err = rr.idUnderWay(r.Context())
		if err != nil {
			return api.Replay{}, err
		}
	}
	canceled, err := rr.askOwners(r.Context(), peer.CancelReplay, id)
	if err == nil && !canceled.DryRun {
		rr.log.Info(string(rr.kind)+" canceled", "id", id, "who", r.user)
	}
	return canceled, err
}

// idUnderWay returns the id of the running replay. That id is empty if a reset of the group's
// offset has started the replay.
func (rr replayRoutes) idUnderWay(ctx context.Context) (string, error) {
	replies, missing := askAll(ctx, rr.API, peer.ReplayProgress, rr.peers.View(ctx).All(rr.role), "")
	if i := slices.IndexFunc(replies, isReplaying); i >= 0 {
		return replies[i].Value.ID, nil
	}
	if len(missing) > 0 {
		return "", unavailable(missing)
	}
	return "", problem(http.StatusNotFound, "no %s is under way", rr.kind)
}

// askOwners puts a question about a replay to the owner of every partition, and sums up the answers.
func (rr replayRoutes) askOwners(
	ctx context.Context, question peer.Question[string, replay.Progress], id string,
) (api.Replay, error) {
	view := rr.peers.View(ctx)
	replies, missing := askAll(ctx, rr.API, question, view.All(rr.role), id)
	if len(missing) > 0 {
		return api.Replay{}, unavailable(missing)
	}
	return rr.sumUp(id, replies, view.Counts().All)
}

// sumUp merges the partitions' reports into the API's document. The replay is running if any
// partition's part is, and otherwise canceled if any part is.
func (rr replayRoutes) sumUp(id string, replies []progressReply, history partitioning.History) (api.Replay, error) {
	sum := api.Replay{ID: id, State: api.ReplayDone, Figures: replay.Figures{}}
	figures := replay.Figures{}
	replies, addedSince := cutAtGrowth(id, replies, history)
	for _, r := range addedSince {
		figures.Add(r.Value.Figures) // The replay may have forwarded records there.
	}
	for _, r := range replies {
		if r.Value.ID != id {
			continue
		}
		if r.Value.Problem != "" {
			return sum, problem(http.StatusConflict,
				"the dry run has failed on partition %d, so run it again: %s", r.Partition, r.Value.Problem)
		}
		part := peer.DescribeReplayPart(r.Value.Part)
		if part.State != api.ReplayDone && sum.State != api.ReplayRunning {
			sum.State = part.State
		}
		sum.DryRun = r.Value.DryRun
		sum.Partitions = append(sum.Partitions, part)
		figures.Add(r.Value.Figures)
	}

	isPartial := len(sum.Partitions) < len(replies)
	switch {
	case len(sum.Partitions) == 0:
		return sum, problem(http.StatusNotFound,
			"no %s has this id; only the latest is kept, and a dry run only until its process stops", rr.kind)
	case isPartial && sum.DryRun:
		return sum, problem(http.StatusConflict,
			"the dry run was cut short, by another dry run, a growth or a partition's move, so run it again")
	case isPartial && id != "" && sum.State != api.ReplayCanceled:
		return sum, problem(http.StatusConflict,
			"this %s is known on only %d of %d partitions; start it again with the same id",
			rr.kind, len(sum.Partitions), len(replies))
	case sum.State == api.ReplayDone && figures[api.Arrived] < figures[api.Forwarded]:
		// Every partition has read its range, but some forwarded records are not yet handled.
		sum.State = api.ReplayRunning
	}
	for _, outcome := range rr.outcomes {
		sum.Figures[outcome] = figures[outcome]
	}
	return sum, nil
}

// cutAtGrowth separates the replies of the partitions that have been added since a real replay began. Those
// are the partitions beyond one of the history's counts, if none of them has had a replay.
func cutAtGrowth(id string, replies []progressReply, history partitioning.History) (own, addedSince []progressReply) {
	if id == "" || replies[0].Value.DryRun {
		return replies, nil
	}
	for _, count := range history {
		if !slices.ContainsFunc(replies[count:], func(r progressReply) bool { return r.Value.ID != "" }) {
			return replies[:count], replies[count:]
		}
	}
	return replies, nil
}
