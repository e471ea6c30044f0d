package admin

import (
	"net/http"
	"time"

	"github.com/ringonce/ringonce/internal/admin/api"
	"github.com/ringonce/ringonce/internal/admin/peer"
	"github.com/ringonce/ringonce/internal/admin/stats/daily"
	"github.com/ringonce/ringonce/internal/admin/stats/report"
	"github.com/ringonce/ringonce/internal/base/timeutil"
)

// report answers GET /v1/report, from the daily counters of all partitions.
func (a *API) report(r *request) (api.Report, error) {
	query, err := api.ParseReportTerms(r.URL.Query())
	if err != nil {
		return api.Report{}, problem(http.StatusBadRequest, "%v", err)
	}
	partitions, err := a.partitionsInUse(r.Context())
	if err != nil {
		return api.Report{}, err
	}
	now := time.Now()
	replies, missing := askAll(r.Context(), a, peer.DailyCounters, partitions, report.DaysNeeded(query, now))
	var days []daily.Day
	for _, reply := range replies {
		days = append(days, reply.Value...)
	}
	answer := api.Report{By: query.By, Rows: report.Rows(query, now, days), Unavailable: missing}
	answer.Totals, answer.Total = report.Totals(answer.Rows)
	return answer, nil
}

// metricsHistory answers GET /v1/pulse.
func (a *API) metricsHistory(r *request) (api.MetricsHistory, error) {
	since, _, err := timeutil.ParsePeriod(r.URL.Query().Get("since"), "", time.Now())
	if err != nil {
		return api.MetricsHistory{}, problem(http.StatusBadRequest, "since: %v", err)
	}
	return a.peers.MetricsHistory(r.Context(), since)
}
