// Package tools is the gateway's part in operations. It serves the kinds over HTTP
// and MCP, checks who is calling and with what, and asks the owner of the key.
//
// It keeps nothing, so every request is authorised anew, and a crash leaves only
// a caller who must ask again with the same key.
package tools

import (
	"log/slog"
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"

	"github.com/ringonce/ringonce/config"
	"github.com/ringonce/ringonce/internal/api"
	"github.com/ringonce/ringonce/internal/destination"
	"github.com/ringonce/ringonce/internal/event"
	"github.com/ringonce/ringonce/internal/operation"
	"github.com/ringonce/ringonce/internal/peer"
	"github.com/ringonce/ringonce/internal/provider"
)

// WithKeyer lends a Keyer to work, or fails if there is none by the deadline.
type WithKeyer func(deadline time.Time, work func(*event.Keyer) error) error

// Service is safe for concurrent use.
type Service struct {
	log       *slog.Logger
	peers     *peer.Client
	withKeyer WithKeyer
	maxBytes  int
	kinds     map[string]*kind
	callers   []*caller
	requests  *prometheus.CounterVec
}

type kind struct {
	*destination.Tool
	description string
	schema      *operation.Schema
	// slots bounds the requests under way of one that is read_only.
	slots chan struct{}
}

type caller struct {
	config.OperationClient
	// mcp has only the tools that it may call.
	mcp http.Handler
}

func (c *caller) mayCall(kind string) bool { return slices.Contains(c.Kinds, kind) }

// New registers the metrics of operations' requests.
func New(cfg *config.Config, log *slog.Logger, registry prometheus.Registerer, peers *peer.Client, withKeyer WithKeyer) (*Service, error) {
	s := &Service{log: log, peers: peers, withKeyer: withKeyer, maxBytes: int(cfg.Operations.MaxSize), kinds: map[string]*kind{}}
	s.requests = promauto.With(registry).NewCounterVec(prometheus.CounterOpts{
		Name: "ringonce_operation_requests_total", Help: "Callers' requests about a kind, over HTTP and MCP.",
	}, []string{"kind", "verb", "outcome"})
	all, err := destination.Tools(cfg)
	if err != nil {
		return nil, err
	}
	for _, tool := range all {
		settings := cfg.Operations.Kinds[tool.Kind]
		k := &kind{Tool: tool, description: settings.Description, slots: make(chan struct{}, tool.Concurrency)}
		if k.schema, err = operation.CompileSchema(string(settings.Schema)); err != nil {
			return nil, err
		}
		for _, outcome := range []string{outcomeNew, outcomeReplayed, outcomeMismatch, outcomeRefused, outcomeUnavailable} {
			s.requests.WithLabelValues(tool.Kind, string(peer.Start), outcome)
		}
		s.kinds[tool.Kind] = k
	}
	for _, client := range cfg.Operations.Clients {
		c := &caller{OperationClient: client}
		c.mcp, s.callers = s.newMCP(c), append(s.callers, c)
	}
	return s, nil
}

// Route adds the service's routes.
func (s *Service) Route(routes *http.ServeMux) {
	routes.Handle("/v1/operations/{kind}", s.serve(http.MethodPost, peer.Start))
	routes.Handle("/v1/operations/{kind}/{key}", s.serve(http.MethodGet, peer.Read))
	routes.Handle("/v1/operations/{kind}/{key}/cancel", s.serve(http.MethodPost, peer.Cancel))
	mcp := s.authenticated(func(w http.ResponseWriter, r *http.Request, c *caller) { c.mcp.ServeHTTP(w, r) })
	routes.Handle("/mcp", mcp)
	routes.Handle("/mcp/{$}", mcp)
}

func (s *Service) authenticated(serve func(http.ResponseWriter, *http.Request, *caller)) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Cache-Control", "no-store")
		w.Header().Set("X-Content-Type-Options", "nosniff")
		scheme, token, _ := strings.Cut(r.Header.Get("Authorization"), " ")
		for _, c := range s.callers {
			if _, matches := provider.MatchToken(strings.TrimSpace(token), []string{c.Token}); matches && strings.EqualFold(scheme, "Bearer") {
				serve(w, r, c)
				return
			}
		}
		w.Header().Set("WWW-Authenticate", "Bearer")
		api.NewProblem(http.StatusUnauthorized, "this needs a token from operations.clients, as `Authorization: Bearer TOKEN`").Write(w)
	}
}
