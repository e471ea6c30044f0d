package ingest

import (
	"context"
	"errors"
	"net/http"
	"strconv"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/ringonce/ringonce/internal/admin/api"
	"github.com/ringonce/ringonce/internal/base/tracing"
	"github.com/ringonce/ringonce/internal/event"
	"github.com/ringonce/ringonce/internal/kafka"
	"github.com/ringonce/ringonce/internal/source"
	"github.com/ringonce/ringonce/internal/source/provider"
)

// hook is a webhook request that has been read and authenticated.
type hook struct {
	provider.Request
	source *source.Source
	origin *source.Origin
	// secret is the one that signed the request.
	secret string
	// wait is how long the sender has asked to wait for the verdicts.
	wait time.Duration
	// doneParsing gives back the memory that was reserved for parsing the body.
	doneParsing func()
	// trace is the trace context for whatever the request causes.
	trace tracing.Context
}

// The answers to a webhook that fails, other than for its method or its body.
var (
	noSuchSource = problem{
		status: http.StatusNotFound,
		detail: "there is no source with this name; the names are the keys under `sources` in the configuration",
	}
	badSignature = problem{
		status: http.StatusUnauthorized,
		detail: "the signature is missing or wrong; the gateway's log says what was checked",
	}
	tooBusy   = problem{status: http.StatusServiceUnavailable, detail: "too many large bodies are being read; send it again"}
	notStored = problem{status: http.StatusServiceUnavailable, detail: "the event could not be stored; send it again"}
)

// serveHook handles /v1/hooks/SOURCE: it authenticates the request, stores its events, and answers.
func (g *Gateway) serveHook(w http.ResponseWriter, r *http.Request) {
	receivedAt := time.Now()
	name := source.Unknown
	status := http.StatusNotFound
	// Time spent waiting for verdicts or tools is the sender's choice, so it does not count as latency.
	var waited time.Duration
	defer func() {
		latency := time.Since(receivedAt) - waited
		g.metrics.requests.WithLabelValues(name, strconv.Itoa(status)).Inc()
		g.metrics.seconds.WithLabelValues(name).Observe(latency.Seconds())
	}()

	src := g.sourceNamed(r.PathValue("source"))
	if src == nil {
		status = noSuchSource.write(w)
		return
	}
	name = src.Name
	h, refused := g.admit(w, r, src, receivedAt)
	if refused != nil {
		status = refused.write(w)
		return
	}
	span := g.startSpan(r, h, receivedAt)
	defer func() { endSpan(span, name, status) }()
	switch tools := src.ReadToolRequest(h.Payload(), h.origin); {
	case tools != nil:
		h.doneParsing()
		status, waited = g.runTools(r.Context(), w, h, tools)
	case src.ForwardTo != "":
		g.recording.Go(func() { g.storeForwarded(h) })
		g.forward(w, r, h, &status)
	default:
		wait, _ := api.PreferredWait(r.Header)
		h.wait = min(wait, longestWait)
		status, waited = g.storeAndAnswer(r.Context(), w, h)
	}
}

// sourceNamed returns a source, or nil. The drill's source has no secret in the configuration, so
// for that one it returns a copy with the secret that is derived from the installation's.
func (g *Gateway) sourceNamed(name string) *source.Source {
	src := g.sources.Get().Named(name)
	if name != source.Drill {
		return src
	}
	withSecret := *src
	// If the installation's secret is not known yet, the copy has no secret and refuses every request.
	_ = g.keyers.with(time.Now().Add(answerWithin), func(keyer *event.Keyer) error {
		withSecret.Secrets = []string{source.DrillSecret(keyer)}
		return nil
	})
	return &withSecret
}

// admit checks a request's method and path, reads its body and verifies its signature. It returns
// either a hook, which the caller must pass to store, or the answer that refuses the request.
func (g *Gateway) admit(w http.ResponseWriter, r *http.Request, src *source.Source, receivedAt time.Time) (*hook, *problem) {
	if refused := checkMethod(w, r, src); refused != nil {
		return nil, refused
	}
	// Only a source that forwards has paths below its own: they are the application's.
	if rest := r.PathValue("rest"); rest != "" && (src.ForwardTo == "" || hasDotDot(rest)) {
		return nil, &noSuchPath
	}
	share := g.bodies.open(w)
	defer share.close()
	request, refused := g.readRequest(w, r, share)
	if refused != nil {
		g.warn(src, refused.status, "request refused", errors.New(refused.detail))
		return nil, refused
	}
	doneParsing, err := g.parsing.admit(share, len(request.Body))
	if err != nil {
		return nil, g.refuse(src, err, "request refused", tooBusy)
	}
	origin := src.OriginOf(request, receivedAt)
	secret, err := src.Verify(request, origin)
	if err != nil {
		doneParsing()
		return nil, g.refuse(src, err, "signature refused", badSignature)
	}
	g.metrics.countSecret(src, secret)
	return &hook{Request: request, source: src, origin: origin, secret: secret, doneParsing: doneParsing}, nil
}

// checkMethod returns nil if the source takes the request's method. Otherwise it sets the header
// Allow and returns the answer.
func checkMethod(w http.ResponseWriter, r *http.Request, src *source.Source) *problem {
	takesGET := src.Descriptor.TakesGET
	if r.Method == http.MethodPost || (r.Method == http.MethodGet && takesGET) {
		return nil
	}
	allowed := "POST"
	if takesGET {
		allowed = "GET, POST"
	}
	w.Header().Set("Allow", allowed)
	return &problem{status: http.StatusMethodNotAllowed, detail: "this source takes " + allowed}
}

// refuse logs an error under a message, and returns the answer to send. That is the given answer,
// unless the error says that the body is too large, which gets a 413 at whatever step it is found.
func (g *Gateway) refuse(src *source.Source, err error, message string, answer problem) *problem {
	if errors.Is(err, source.ErrBatchTooLong) || errors.Is(err, source.ErrGrewTooLarge) {
		message = "request refused"
		answer = problem{status: http.StatusRequestEntityTooLarge, detail: err.Error()}
	}
	g.warn(src, answer.status, message, err)
	return &answer
}

// runTools carries out a platform's tool calls, and answers in the platform's form. It stores no event.
// The status is 200 whatever the outcome, because a platform passes on no other answer to its model.
// It also returns how long it waited for the tools.
func (g *Gateway) runTools(
	ctx context.Context, w http.ResponseWriter, h *hook, tools *source.ToolRequest,
) (status int, waited time.Duration) {
	began := time.Now()
	warn := func(err error) { g.warn(h.source, http.StatusOK, "tool call refused", err) }
	results := g.tools.Run(tracing.With(ctx, h.trace), tools, warn)
	waited = time.Since(began)
	api.WriteJSON(w, http.StatusOK, tools.Answer(results))
	return http.StatusOK, waited
}

// storeAndAnswer stores a request's events, waits for their verdicts if the sender asked for that,
// and answers. It returns the answer's status and how long it waited for verdicts.
func (g *Gateway) storeAndAnswer(ctx context.Context, w http.ResponseWriter, h *hook) (status int, waited time.Duration) {
	stored, err := g.store(h, time.Now().Add(answerWithin))
	if err != nil {
		refused := g.refuse(h.source, err, "event not stored", notStored)
		return refused.write(w), 0
	}
	if h.wait > 0 {
		storedAt := time.Now()
		g.awaitVerdicts(ctx, stored, h.origin.ReceivedAt.Add(h.wait))
		waited = time.Since(storedAt)
	}
	return stored.write(w, h), waited
}

// store makes a record of each event in a request, and returns once Kafka or the spool has them
// all. It also stores a body that can't be decoded, because most senders would not retry after a
// 4xx and the body would be lost. The processor makes a dead letter of such a record.
func (g *Gateway) store(h *hook, deadline time.Time) (receipts, error) {
	stored := receipts{} // not nil, so that an empty batch is answered with []
	var records []*kgo.Record
	err := g.keyers.with(deadline, func(keyer *event.Keyer) error {
		arrivals, err := h.source.Prepare(keyer, h.Payload(), h.origin)
		if err != nil {
			return err
		}
		for i := range arrivals {
			arrival := &arrivals[i]
			r := receipt{Key: arrival.Key(keyer).String(), CallSID: arrival.CallSID}
			record := arrival.Record(keyer)
			h.trace.AddTo(record)
			if h.wait > 0 {
				r.awaitedAs = source.MarkAwaited(record)
				r.path = kafka.PathOf(record.Key, g.cluster.Counts().All)
			}
			stored = append(stored, r)
			records = append(records, record)
		}
		return nil
	})
	h.doneParsing()
	switch {
	case err != nil || len(records) == 0:
		return stored, err
	case g.cfg.Gateway.Spool:
		return stored, g.spooler.Load().store(g.publisher.Load(), deadline, records)
	default:
		return stored, g.publisher.Load().publishBy(deadline, records)
	}
}
