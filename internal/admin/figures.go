package admin

import (
	"context"
	"net/http"
	"sync"
	"time"

	"github.com/ringonce/ringonce/internal/api"
	"github.com/ringonce/ringonce/internal/cluster"
	"github.com/ringonce/ringonce/internal/peer"
	"github.com/ringonce/ringonce/internal/pulse"
	"github.com/ringonce/ringonce/internal/report"
	"github.com/ringonce/ringonce/internal/span"
	"github.com/ringonce/ringonce/internal/tally"
)

func (a *API) report(r *request) (api.Report, error) {
	terms, err := api.ParseReportTerms(r.URL.Query())
	if err != nil {
		return api.Report{}, problem(http.StatusBadRequest, "%v", err)
	}
	places, err := a.allPlaces(r.Context())
	if err != nil {
		return api.Report{}, err
	}
	now := time.Now()
	replies, missing := askAll(r.Context(), a, peer.Tally, places, report.Needs(terms, now))
	var days []tally.Day
	for _, reply := range replies {
		days = append(days, reply.Value...)
	}
	return api.Report{By: terms.By, Rows: report.Rows(terms, now, days), Unavailable: missing}, nil
}

func (a *API) pulse(r *request) (api.Pulse, error) {
	since, _, err := span.ParsePeriod(r.URL.Query().Get("since"), "", time.Now())
	if err != nil {
		return api.Pulse{}, problem(http.StatusBadRequest, "since: %v", err)
	}
	return a.pulseSince(r.Context(), since)
}

// pulseSince goes on with the processes that were last known while Kafka is away, since that is when it is needed.
func (a *API) pulseSince(ctx context.Context, since time.Time) (api.Pulse, error) {
	briefly, cancel := context.WithTimeout(ctx, readWithin/3)
	defer cancel()
	addresses, err := a.peers.Processes(briefly, cluster.Gateway, cluster.Processor, cluster.Relay)
	if err != nil && len(addresses) == 0 {
		return api.Pulse{}, err
	}
	records := make([]pulse.Record, len(addresses))
	var asking sync.WaitGroup
	for i, address := range addresses {
		asking.Go(func() {
			var err error
			if records[i], err = peer.AskProcess(ctx, a.peers, peer.Pulse, peer.AnyRole, address, since); err != nil {
				records[i].Process.Problems = []string{"It does not answer: " + err.Error()}
			}
			records[i].Process.Address = address
		})
	}
	asking.Wait()
	return pulse.Merge(records, time.Now()), nil
}
