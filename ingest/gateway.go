package ingest

import (
	"context"
	"errors"
	"log/slog"
	"net/http"
	"sync"
	"sync/atomic"
	"time"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/ringonce/ringonce/config"
	"github.com/ringonce/ringonce/ingest/internal/toolapi"
	"github.com/ringonce/ringonce/internal/admin/peer"
	"github.com/ringonce/ringonce/internal/base/memory"
	"github.com/ringonce/ringonce/internal/base/reloadable"
	"github.com/ringonce/ringonce/internal/base/tracing"
	"github.com/ringonce/ringonce/internal/kafka"
	"github.com/ringonce/ringonce/internal/source"
)

// Gateway is the HTTP handler for /v1/hooks/, /v1/operations/, /mcp and /v1/openapi.yaml. Create it with
// [New], and keep [Gateway.Run] running for as long as it serves. It is safe for concurrent use.
type Gateway struct {
	cfg        *config.Config // as it was at the start
	log        *slog.Logger
	logLimiter *logLimiter
	metrics    *metrics
	tracer     tracing.Tracer
	routes     *routeTable
	cluster    *kafka.Cluster
	sources    *reloadable.Value[*source.Set]
	keyers     *keyerPool
	bodies     *bodyBudget
	parsing    *parseBudget
	// apps makes the requests to the applications that sources name in forward_to.
	apps http.RoundTripper
	// peers asks the processors for verdicts, and the relays about operations.
	peers *peer.Client
	// tools serves operations, also to the tool calls that come to a source's URL.
	tools *toolapi.API

	// publisher is nil until Run has reached Kafka, and again when Run ends.
	publisher atomic.Pointer[publisher]
	// spooler is nil until Run has opened the spool, and stays nil if there is no spool.
	spooler atomic.Pointer[spooler]
	// recording counts the forwarded requests that are being stored in the background.
	recording sync.WaitGroup
}

// New creates a gateway from a configuration that [config.Load] or [config.Parse] returned. It
// registers the gateway's metrics, so two gateways can't share a registry. It does not connect.
func New(cfg *config.Config, log *slog.Logger, registry prometheus.Registerer) (*Gateway, error) {
	cluster, err := kafka.New(cfg)
	if err != nil {
		return nil, err
	}
	budget := memory.Budget(cfg.Memory)
	g := &Gateway{
		cfg:        cfg,
		log:        log,
		logLimiter: newLogLimiter(),
		routes:     newRouteTable(),
		cluster:    cluster,
		keyers:     newKeyerPool(cfg.Dedup.Bucket),
		bodies:     newBodyBudget(max(budget.Unstored(), minLargestBodies*int64(cfg.Gateway.MaxBody))),
		parsing:    newParseBudget(budget.Parsing()),
		apps:       newAppTransport(),
		peers:      peer.NewClient(cfg, cluster),
	}
	g.metrics = newMetrics(registry, cfg, g.spoolUsage)
	g.sources = reloadable.New(cfg, func(cfg *config.Config) *source.Set {
		sources := source.NewSet(cfg)
		g.metrics.initSources(cfg, sources)
		return sources
	})
	g.routes.HandleFunc("/v1/hooks/{source}", g.serveHook)
	g.routes.HandleFunc("/v1/hooks/{source}/{rest...}", g.serveHook)
	g.tools = toolapi.Route(g.routes, cfg, log, registry, &g.tracer, g.peers, g.keyers.with)
	g.routes.HandleFunc("/v1/openapi.yaml", serveOpenAPI)
	return g, nil
}

// ServeHTTP handles a webhook or a request about an operation. It can store nothing unless
// [Gateway.Run] is running.
func (g *Gateway) ServeHTTP(w http.ResponseWriter, r *http.Request) { g.routes.mux.ServeHTTP(w, r) }

// Run connects the gateway to Kafka and drains its spool, until ctx ends. It waits for as long as
// Kafka is unavailable, and creates the topics of a new installation. Call it once.
//
// Shut the HTTP server down before ending ctx. Run then keeps sending the remaining records for up
// to gateway.drain_timeout.
func (g *Gateway) Run(ctx context.Context) (err error) {
	defer g.keyers.endWaiting()
	defer g.peers.Close()
	// A new source's counters must be at zero before its first request.
	stopFollowing := g.sources.Follow()
	defer stopFollowing()
	spooler, err := g.openSpool()
	if err != nil {
		return err
	}
	defer func() {
		// Forwarded requests may still write to the spool, so they must finish before it closes.
		// Any that are waiting for the secret would otherwise wait until their deadline.
		g.keyers.endWaiting()
		g.recording.Wait()
		if spooler != nil {
			err = errors.Join(err, spooler.close())
		}
	}()

	installation, err := g.cluster.Await(ctx, g.log)
	if installation == nil {
		return err // which is nil if ctx has ended
	}
	p, err := newPublisher(ctx, installation, memory.Budget(g.cfg.Memory))
	if err != nil {
		return err
	}
	defer p.client.Close()
	g.publisher.Store(p)
	defer g.publisher.Store(nil)
	if spooler != nil {
		if err := spooler.spool.SaveSecret(g.cfg.Name, installation.Secret()); err != nil {
			g.log.Warn("the spool can't be written", "error", err)
		}
	}
	g.keyers.setSecret(installation.Secret())

	var watching sync.WaitGroup
	defer watching.Wait()
	watching.Go(func() { g.cluster.WatchCounts(ctx, p.client, g.logCounts) })

	// finishing ends gateway.drain_timeout after ctx.
	finishing, cancel := context.WithCancel(context.WithoutCancel(ctx))
	defer cancel()
	context.AfterFunc(ctx, func() { time.AfterFunc(g.cfg.Gateway.DrainTimeout, cancel) })
	if spooler != nil {
		spooler.drain(ctx, finishing, p)
	}
	<-ctx.Done()
	_ = p.client.Flush(finishing) // whoever produced a record reports its failure
	return nil
}

// logCounts says when the gateway starts to write to new partitions.
func (g *Gateway) logCounts(counts kafka.Counts) {
	if !counts.IsGrowing() {
		g.log.Info("the gateway uses the new partitions", "partitions", counts.Open.Last())
	}
}

var errNotConnected = errors.New("it is not connected to Kafka yet")

// Ready returns nil if the gateway could store an event, in the spool or in Kafka. Otherwise its
// error says why not. It may wait up to 1.5 s for a broker to answer.
func (g *Gateway) Ready(ctx context.Context) error {
	// Run opens the spool before it sets the secret, so the spooler is not nil here.
	if g.cfg.Gateway.Spool && g.keyers.hasSecret() && g.spooler.Load().canAppend() {
		return nil
	}
	p := g.publisher.Load()
	if p == nil {
		return errNotConnected
	}
	if err := p.ping(ctx); err != nil {
		return g.cluster.Unreachable(err)
	}
	return nil
}
