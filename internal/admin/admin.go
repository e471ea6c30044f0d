// Package admin serves what an operator or an orchestrator asks of a process:
// whether it lives, whether it is ready, its metrics, and the API. Any process
// answers the API for the whole installation.
package admin

import (
	"context"
	"fmt"
	"net/http"
	"slices"
	"strings"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promhttp"
)

// Check is one role's readiness.
type Check struct {
	Role  string
	Ready func(context.Context) error
}

// Routes serves /healthz, /readyz and /metrics.
func Routes(metrics prometheus.Gatherer, checks []Check) *http.ServeMux {
	routes := http.NewServeMux()
	routes.Handle("GET /metrics", promhttp.HandlerFor(metrics, promhttp.HandlerOpts{}))
	// Kafka has no say in this one: a restart would not bring it back.
	routes.HandleFunc("GET /healthz", func(w http.ResponseWriter, _ *http.Request) {
		writeText(w, http.StatusOK, "ok\n")
	})
	routes.HandleFunc("GET /readyz", func(w http.ResponseWriter, r *http.Request) {
		asked := checks
		if role := r.URL.Query().Get("role"); role != "" {
			asked = slices.DeleteFunc(slices.Clone(checks), func(c Check) bool { return c.Role != role })
		}
		if len(asked) == 0 {
			writeText(w, http.StatusNotFound, "this process does not have that role\n")
			return
		}
		status, text := readiness(r.Context(), asked)
		writeText(w, status, text)
	})
	return routes
}

func readiness(ctx context.Context, checks []Check) (int, string) {
	status := http.StatusOK
	var text strings.Builder
	for _, check := range checks {
		if err := check.Ready(ctx); err != nil {
			status = http.StatusServiceUnavailable
			fmt.Fprintf(&text, "%s: not ready: %v\n", check.Role, err)
		} else {
			fmt.Fprintf(&text, "%s: ready\n", check.Role)
		}
	}
	return status, text.String()
}

func writeText(w http.ResponseWriter, status int, text string) {
	w.Header().Set("Content-Type", "text/plain; charset=utf-8")
	w.Header().Set("X-Content-Type-Options", "nosniff")
	w.WriteHeader(status)
	_, _ = w.Write([]byte(text)) // it fails only if the asker has gone
}
