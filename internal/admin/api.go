package admin

import (
	"context"
	_ "embed"
	"log/slog"
	"net/http"
	"slices"
	"time"

	"github.com/ringonce/ringonce/config"
	"github.com/ringonce/ringonce/internal/admin/api"
	"github.com/ringonce/ringonce/internal/admin/peer"
	"github.com/ringonce/ringonce/internal/admin/sso"
	"github.com/ringonce/ringonce/internal/admin/stats/history"
	"github.com/ringonce/ringonce/internal/kafka"
)

//go:embed openapi.yaml
var openAPI []byte

// API serves the routes under /v1/. It keeps no state: for each request it asks the owners of the
// partitions, and merges their answers.
type API struct {
	cfg     *config.Config
	log     *slog.Logger
	cluster *kafka.Cluster
	peers   *peer.Client
	routes  *http.ServeMux
	// sso is nil without admin.oidc.
	sso *sso.Service
	// isDev makes anyone on this machine an operator, as long as admin.users is empty and sso is nil.
	isDev bool
}

// NewAPI returns the API, which connects to Kafka at its first use. isDev is for `ringonce dev`.
func NewAPI(cfg *config.Config, isDev bool, log *slog.Logger) (*API, error) {
	cluster, err := kafka.New(cfg)
	if err != nil {
		return nil, err
	}
	a := &API{
		cfg:     cfg,
		log:     log,
		cluster: cluster,
		peers:   peer.NewClient(cfg, cluster),
		routes:  http.NewServeMux(),
		isDev:   isDev,
	}
	if cfg.Admin.OIDC != nil {
		if a.sso, err = sso.New(cfg, log, time.Now); err != nil {
			return nil, err
		}
	}
	a.addRoutes()
	return a, nil
}

func (a *API) addRoutes() {
	a.routes.HandleFunc("GET /v1/openapi.yaml", func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Content-Type", "application/yaml")
		_, _ = w.Write(openAPI) // This fails only if the client has gone.
	})
	route(a, "GET /v1/status", a.status)
	route(a, "GET /v1/calls/{call_sid}", a.timeline)
	route(a, "POST /v1/calls/{call_sid}/erase", a.erase)
	route(a, "GET /v1/keys/{key}", a.timelineOfKey)
	a.routeWriter("GET /v1/effects/{id}", streaming(a.effect))
	route(a, "GET /v1/me", a.me)
	route(a, "GET /v1/pulse", a.metricsHistory)
	route(a, "GET /v1/report", a.report)
	a.routeWriter("GET /v1/books", streaming(a.listBooks))
	route(a, "POST /v1/books/{source}/reconcile", a.startReconciling)
	a.routeWriter("GET /v1/usage", streaming(a.usage))
	a.routeWriter("GET /v1/calls", streaming(a.calls))
	route(a, "GET /v1/operations/{id}", a.operation)
	route(a, "GET /v1/dead", a.listDeadLetters)
	route(a, "GET /v1/dead/{id}", a.showDeadLetter)
	for _, action := range api.Decisions() {
		route(a, "POST /v1/dead/"+string(action), func(r *request) (api.DecisionResults, error) {
			return a.decideMany(r, action)
		})
		route(a, "POST /v1/dead/{id}/"+string(action), func(r *request) (api.DecisionResult, error) {
			return a.decideOne(r, action)
		})
	}
	route(a, "POST /v1/destinations/{name}/pause", func(r *request) (api.Destination, error) { return a.setPause(r, true) })
	route(a, "POST /v1/destinations/{name}/resume", func(r *request) (api.Destination, error) { return a.setPause(r, false) })
	route(a, "POST /v1/destinations/{name}/retry", a.retryDestination)
	a.routeReplays()
	a.routeSignIn()
	a.routes.HandleFunc("/", func(w http.ResponseWriter, _ *http.Request) {
		problem(http.StatusNotFound, "there is no such route for this method; GET /v1/openapi.yaml lists them").Write(w)
	})
}

func (a *API) ServeHTTP(w http.ResponseWriter, r *http.Request) { a.routes.ServeHTTP(w, r) }

// ProcessServer returns the handler at which other processes ask for this process's metrics
// history. It answers with what describe returns, and adds the problems that only Kafka can show.
func (a *API) ProcessServer(describe func(ctx context.Context, since time.Time) history.Record) http.Handler {
	return a.peers.NewProcessServer(func(ctx context.Context, since time.Time) history.Record {
		record := describe(ctx, since)
		if err := a.peers.Ping(ctx); err != nil {
			outage := "Kafka is away, so no effect is made or delivered: " + err.Error()
			record.Process.Problems = slices.Insert(record.Process.Problems, 0, outage)
		}
		if problem := a.peers.EditedCountProblem(ctx); problem != "" {
			record.Process.Problems = append(record.Process.Problems, problem)
		}
		return record
	})
}

// Close drops the API's connections.
func (a *API) Close() { a.peers.Close() }
