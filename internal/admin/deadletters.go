package admin

import (
	"context"
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/ringonce/ringonce/internal/admin/api"
	"github.com/ringonce/ringonce/internal/admin/peer"
)

// maxListTime is how long a list keeps asking the partitions in order to fill its page.
const maxListTime = time.Second

const noSuchDeadLetter = "there is no dead letter with this id; a closed one is kept only for dedup.window"

// listDeadLetters answers GET /v1/dead. It asks every partition for a short page and merges them,
// again and again until its own page is full, no dead letters are left, or its time is up.
func (a *API) listDeadLetters(r *request) (api.LetterPage, error) {
	page := api.LetterPage{Letters: []api.Letter{}}
	filter, err := api.ParseLetterFilter(r.URL.Query(), time.Now())
	if err != nil {
		return page, problem(http.StatusBadRequest, "%v", err)
	}
	partitions, err := a.partitionsInUse(r.Context())
	if err != nil {
		return page, err
	}
	limit := filter.Limit
	// Dead letters are spread evenly, so ask each partition for a little over twice its share. Most
	// of a full page from each would be thrown away.
	filter.Limit = min(limit, 16+2*limit/len(partitions))
	began := time.Now()
	for {
		replies, missing := askAll(r.Context(), a, peer.ListLetters, partitions, filter)
		found, next := mergePages(replies)
		// An owner of an earlier release ignores the filters that it does not know.
		found = slices.DeleteFunc(found, func(letter api.Letter) bool { return !filter.Allows(&letter) })
		for i := range found {
			found[i].MarkRequestsOf(r.user)
		}
		page.Letters = append(page.Letters, found...)
		page.Next = next
		page.Unavailable = missing
		if len(page.Letters) > limit {
			page.Letters = page.Letters[:limit]
			page.Next = page.Letters[limit-1].Position()
		}
		if page.Next == "" || len(page.Letters) == limit || time.Since(began) > maxListTime {
			return page, nil
		}
		filter.After = page.Next
	}
}

// mergePages sorts the partitions' pages into one, which ends at the earliest position at which any
// partition stopped. That partition may have more dead letters before the others' later ones, so
// those are left for the next page.
func mergePages(replies []reply[api.LetterPage]) (letters []api.Letter, next string) {
	for _, r := range replies {
		page := r.Value
		letters = append(letters, page.Letters...)
		if page.Next != "" && (next == "" || page.Next < next) {
			next = page.Next
		}
	}
	if next != "" {
		letters = slices.DeleteFunc(letters, func(l api.Letter) bool { return l.Position() > next })
	}
	slices.SortFunc(letters, func(a, b api.Letter) int { return strings.Compare(a.Position(), b.Position()) })
	return letters, next
}

// showDeadLetter answers GET /v1/dead/{id}. An id does not tell its partition, so all are asked.
func (a *API) showDeadLetter(r *request) (api.Letter, error) {
	partitions, err := a.partitionsInUse(r.Context())
	if err != nil {
		return api.Letter{}, err
	}
	// Once one partition has the dead letter, stop waiting for those that are slow or unavailable.
	searchCtx, stopSearch := context.WithCancel(r.Context())
	defer stopSearch()
	search := peer.Search{IDs: []string{r.PathValue("id")}, WithPayload: true}
	replies, missing := everywhere(partitions, func(partition peer.RolePartition) (peer.Answer[[]api.Letter], error) {
		answer, err := peer.Ask(searchCtx, a.peers, peer.FindLetters, partition, search)
		if len(answer.Value) > 0 {
			stopSearch()
		}
		return answer, err
	})
	for _, reply := range replies {
		if len(reply.Value) > 0 {
			letter := reply.Value[0]
			letter.MarkRequestsOf(r.user)
			return letter, nil
		}
	}
	if len(missing) > 0 {
		return api.Letter{}, unavailable(missing)
	}
	return api.Letter{}, problem(http.StatusNotFound, noSuchDeadLetter)
}
