// Package logging sets up the process's log: JSON lines, or text for a person.
package logging

import (
	"bufio"
	"io"
	"log/slog"
	"sync"
	"time"
)

// flushAfter is the longest that a line waits in memory, and so what kill -9 can lose.
const flushAfter = 5 * time.Millisecond

// New returns a logger, and a function to call before the process exits.
func New(out io.Writer, asText bool) (log *slog.Logger, flush func()) {
	w := &batchWriter{out: out, buffer: bufio.NewWriterSize(out, 64<<10)}
	if !asText {
		return slog.New(&jsonHandler{slog.NewJSONHandler(w, nil), w}), w.flush
	}
	return slog.New(slog.NewTextHandler(w, &slog.HandlerOptions{ReplaceAttr: shortenTime})), w.flush
}

type jsonHandler struct {
	*slog.JSONHandler
	out io.Writer
}

// JSONLines is where a logger from [New] writes JSON, for a caller who can write whole lines faster
// by hand. It is nil for any other logger, and for one that has been given attributes.
func JSONLines(log *slog.Logger) io.Writer {
	if handler, ok := log.Handler().(*jsonHandler); ok {
		return handler.out
	}
	return nil
}

func shortenTime(_ []string, attr slog.Attr) slog.Attr {
	if attr.Value.Kind() == slog.KindTime {
		attr.Value = slog.StringValue(attr.Value.Time().Local().Format("15:04:05.000"))
	}
	return attr
}

// batchWriter spares a system call for each delivery's line, and never splits a line that fits.
type batchWriter struct {
	mu     sync.Mutex
	out    io.Writer
	buffer *bufio.Writer
}

func (w *batchWriter) Write(line []byte) (int, error) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.buffer.Buffered() == 0 {
		time.AfterFunc(flushAfter, w.flush)
	} else if len(line) > w.buffer.Available() {
		w.flushLocked()
	}
	return w.buffer.Write(line)
}

func (w *batchWriter) flush() {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.flushLocked()
}

// flushLocked drops what it can't write. A bufio.Writer would otherwise refuse
// every later line, long after a full disk has been cleared.
func (w *batchWriter) flushLocked() {
	if w.buffer.Flush() != nil {
		w.buffer.Reset(w.out)
	}
}
