// Package client calls ringonce's operations, so that each happens once however
// often the network, ringonce or this program fails.
//
// An operation is saved with its key before its first attempt, and deleted once its
// outcome has been handed over. A crash leaves it in the [Store], for [Client.Resume].
package client

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"math/rand/v2"
	"net/http"
	"net/url"
	"strings"
	"sync"
	"time"
)

const (
	firstBackoff   = 200 * time.Millisecond
	longestBackoff = 10 * time.Second
	resumedAtOnce  = 16
)

// Options may be zero.
type Options struct {
	// Store is by default a [Dir] in the user's configuration directory, named after a hash of
	// the token. Set it in a container, and to keep it when the token changes. Tenants must not share one.
	Store Store
	// HTTPClient is by default [http.DefaultClient].
	HTTPClient *http.Client
	// Timeout is for one request, and by default 15 s.
	Timeout time.Duration
	// MaxAge is for how long an operation is sent of which ringonce has not said when it
	// expires. After that it is only looked up. It is by default a day,
	// and must be no longer than ringonce's dedup.window.
	MaxAge time.Duration
}

// Client is safe for concurrent use.
type Client struct {
	url, token string
	options    Options
}

// New takes a gateway's URL and a token from operations.clients. It does not connect.
func New(gateway, token string, options Options) (*Client, error) {
	if parsed, err := url.Parse(gateway); err != nil || parsed.Host == "" || (parsed.Scheme != "http" && parsed.Scheme != "https") {
		return nil, errors.New("give the gateway's URL, such as https://hooks.example.com")
	}
	options.HTTPClient = cmp.Or(options.HTTPClient, http.DefaultClient)
	options.Timeout, options.MaxAge = cmp.Or(options.Timeout, 15*time.Second), cmp.Or(options.MaxAge, 24*time.Hour)
	c := &Client{url: strings.TrimRight(gateway, "/"), token: strings.TrimSpace(token), options: options}
	var err error
	if options.Store == nil {
		c.options.Store, err = defaultStore(c.token)
	}
	return c, err
}

// Request is an operation to be done.
type Request struct {
	Kind string `json:"kind"`
	// Key is made by [Client.Do] if it is empty.
	Key string `json:"key"`
	// Arguments are a JSON object.
	Arguments json.RawMessage `json:"arguments"`
	// CallSID may name a call, in whose timeline the operation then shows.
	CallSID string `json:"call_sid,omitempty"`
}

// Do returns once the operation has succeeded, failed or been canceled; its State says which.
//
// An error that wraps [ErrUnfinished] means that it may yet happen: it stays in the store,
// and must not be done again under another key. The Operation is then the latest that was
// heard, and has at least its Kind and Key.
func (c *Client) Do(ctx context.Context, request Request) (Operation, error) {
	t := &task{Client: c, Saved: Saved{Request: request, ExpiresAt: time.Now().Add(c.options.MaxAge)}}
	if t.Key == "" {
		t.Key, t.KeyIsOurs = NewKey(), true
	}
	if len(t.Arguments) == 0 {
		t.Arguments = json.RawMessage("{}")
	}
	if t.Kind == "" || !json.Valid(t.Arguments) {
		return t.latest(), errors.New("an operation needs a kind, and arguments that are JSON")
	}
	if err := t.begin(ctx); err != nil {
		return t.latest(), err
	}
	err := t.run(ctx)
	if !errors.Is(err, ErrUnfinished) {
		_ = c.options.Store.Delete(t.Saved) // one that stays is resumed, which only replays its outcome
	}
	return t.latest(), err
}

// Resume finishes the operations that an earlier run has left. Call it at the start.
//
// It calls handle for each, one at a time, with what [Client.Do] would have returned. An
// operation stays in the store if it is still unfinished, or if handle returns an error.
func (c *Client) Resume(ctx context.Context, handle func(Request, Operation, error) error) error {
	all, err := c.options.Store.List()
	var mu sync.Mutex
	var running sync.WaitGroup
	slots := make(chan struct{}, resumedAtOnce)
	for _, saved := range all {
		slots <- struct{}{}
		running.Go(func() {
			defer func() { <-slots }()
			t := &task{Client: c, Saved: saved, inDoubt: true}
			runErr := t.run(ctx)
			mu.Lock()
			defer mu.Unlock()
			handleErr := handle(t.Request, t.latest(), runErr)
			if handleErr == nil && !errors.Is(runErr, ErrUnfinished) {
				handleErr = c.options.Store.Delete(t.Saved)
			}
			err = errors.Join(err, handleErr)
		})
	}
	running.Wait()
	return err
}

// Get looks an operation up, once.
func (c *Client) Get(ctx context.Context, kind, key string) (Operation, error) {
	return c.exchange(ctx, http.MethodGet, pathOf(kind, key), nil, 0)
}

// Cancel returns once the operation will never run, has been undone, or has failed by itself. If it
// is too late or the tool refuses, the error is an [Error] with the status 409. Call it again after a crash.
func (c *Client) Cancel(ctx context.Context, kind, key string) (Operation, error) {
	for delay := new(backoff); ; {
		op, err := c.exchange(ctx, http.MethodPost, pathOf(kind, key)+"/cancel", nil, c.wait())
		if isRefusal(err) || (err == nil && op.Cancel != nil && op.Cancel.State.IsFinal()) {
			return op, err
		}
		if !delay.sleep(ctx, err) {
			return op, unfinished(ctx, err)
		}
	}
}

// wait leaves time for the answer to travel.
func (c *Client) wait() time.Duration { return min(c.options.Timeout*2/3, 10*time.Second) }

// backoff doubles, and each sleep is cut by up to half so that callers spread out.
type backoff time.Duration

// sleep reports false if ctx ends first.
func (b *backoff) sleep(ctx context.Context, after error) bool {
	length := min(max(2*time.Duration(*b), firstBackoff), longestBackoff)
	*b = backoff(length)
	length -= rand.N(length / 2) //nolint:gosec // jitter
	if refused, ok := errors.AsType[*Error](after); ok {
		length += refused.retryAfter
	}
	select {
	case <-ctx.Done():
		return false
	case <-time.After(length):
		return true
	}
}
