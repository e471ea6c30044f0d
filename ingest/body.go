package ingest

import (
	"bytes"
	"container/list"
	"errors"
	"fmt"
	"io"
	"net/http"
	"strings"
	"sync"
	"time"

	"github.com/ringonce/ringonce/internal/provider"
	"github.com/ringonce/ringonce/internal/source"
)

// smallBody is as far as a Content-Length is believed before the bytes have come.
// gateway.max_connections bounds the memory of bodies up to this size.
const smallBody = 16 << 10

func (g *Gateway) readRequest(w http.ResponseWriter, r *http.Request, share *bodyShare) (provider.Request, *problem) {
	maxBody := int64(g.cfg.Gateway.MaxBody)
	body := &bodyBuffer{share: share}
	var err error = &http.MaxBytesError{}
	if r.ContentLength <= maxBody {
		body.bytes.Grow(int(min(max(r.ContentLength, 0), smallBody)) + bytes.MinRead)
		err = body.readFrom(http.MaxBytesReader(w, r.Body, maxBody))
	}
	request := provider.Request{Method: r.Method, Host: r.Host, URI: r.RequestURI, Header: r.Header, Body: body.bytes.Bytes()}
	if !strings.HasPrefix(request.URI, "/") {
		request.URI = r.URL.RequestURI() // a proxy sent the whole URL
	}
	if err == nil && source.IsGzip(request.Body) {
		plain := &bodyBuffer{share: share}
		// One that is damaged goes on as it is, to be a dead letter if it is authentic.
		if unzipErr := source.Unzip(plain, request.Body, maxBody); unzipErr == nil {
			request.Body, request.Compressed = plain.bytes.Bytes(), request.Body
		} else if errors.Is(unzipErr, source.ErrTooLarge) || errors.Is(unzipErr, errEvicted) {
			err = unzipErr
		}
	}
	switch _, tooLarge := errors.AsType[*http.MaxBytesError](err); {
	case tooLarge:
		return request, &problem{http.StatusRequestEntityTooLarge, fmt.Sprintf("the body is larger than gateway.max_body, %d bytes", maxBody)}
	case errors.Is(err, source.ErrTooLarge):
		return request, &problem{http.StatusRequestEntityTooLarge, err.Error()}
	case err != nil:
		// Not a 4xx, which most senders take as final.
		return request, &problem{http.StatusServiceUnavailable, "the body did not arrive whole, or not in time; send it again"}
	default:
		return request, nil
	}
}

// bodyBuffer charges what it takes in to a request's share.
type bodyBuffer struct {
	bytes bytes.Buffer
	share *bodyShare
}

func (b *bodyBuffer) Write(p []byte) (int, error) {
	if err := b.share.grow(len(p)); err != nil {
		return 0, err
	}
	return b.bytes.Write(p)
}

// readFrom reads straight into the buffer, which spares a small body a copy.
func (b *bodyBuffer) readFrom(body io.Reader) error {
	for {
		read, err := b.bytes.ReadFrom(io.LimitReader(body, smallBody))
		if err == nil {
			err = b.share.grow(int(read))
		}
		if err != nil || read < smallBody {
			return err
		}
	}
}

var errEvicted = errors.New("its memory was needed")

// bodyBudget bounds the memory of the large bodies that are not yet known to be
// authentic. It makes room by dropping the one that has taken longest, so slow
// strangers displace one another and not a sender that is quick.
type bodyBudget struct {
	mu     sync.Mutex
	free   int64
	shares list.List // of *bodyShare, oldest first
}

func newBodyBudget(size int64) *bodyBudget { return &bodyBudget{free: size} }

// bodyShare is one request's part of the budget.
type bodyShare struct {
	budget *bodyBudget
	w      http.ResponseWriter
	read   int64

	// These belong to the budget's mutex, once read has passed smallBody.
	place   *list.Element
	charged int64
	evicted bool
}

func (b *bodyBudget) open(w http.ResponseWriter) *bodyShare { return &bodyShare{budget: b, w: w} }

func (s *bodyShare) grow(n int) error {
	if s.read += int64(n); s.read <= smallBody {
		return nil
	}
	b := s.budget
	b.mu.Lock()
	defer b.mu.Unlock()
	if s.evicted {
		return errEvicted
	}
	if s.place == nil {
		s.place = b.shares.PushBack(s)
	}
	b.free, s.charged = b.free-(s.read-s.charged), s.read
	for b.free < 0 {
		oldest := b.shares.Front().Value.(*bodyShare)
		oldest.release()
		_ = http.NewResponseController(oldest.w).SetReadDeadline(time.Now()) // if it can't, its next read ends it
	}
	return nil
}

func (s *bodyShare) release() {
	s.budget.shares.Remove(s.place)
	s.budget.free, s.evicted = s.budget.free+s.charged, true
}

func (s *bodyShare) close() {
	if s.read <= smallBody {
		return
	}
	s.budget.mu.Lock()
	defer s.budget.mu.Unlock()
	if !s.evicted {
		s.release()
	}
}
