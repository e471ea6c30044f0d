package twilio

import (
	"errors"
	"sync"
	"time"

	"github.com/tidwall/gjson"

	"github.com/ringonce/ringonce/internal/source/form"
	"github.com/ringonce/ringonce/internal/source/provider"
)

// request holds the fields of one of Twilio's requests, whichever route it came by. Its methods
// keep their first error in Err.
type request struct {
	form.Reader
	// stream is the Event Streams event, if the request came in one.
	stream gjson.Result
}

// requests is a pool, because a form that is reused keeps its buffers and learns Twilio's layouts.
var requests = sync.Pool{New: func() any { return new(request) }}

// recycle returns the request to the pool, unless an unusually large body has grown its buffers.
func (r *request) recycle() {
	const usualBytes = 16 << 10
	if r.BufferSize() > usualBytes {
		return
	}
	r.Reset()
	r.Err = nil
	r.stream = gjson.Result{}
	requests.Put(r)
}

// parse reads a form, its fields as JSON, or an Event Streams event. Even with an error it returns a request, which has
// the fields that could be read, and which the caller must recycle.
func parse(body []byte) (*request, error) {
	r := requests.Get().(*request)
	if form.IsJSON(body) {
		root, err := provider.ParseObject(body)
		if err != nil {
			return r, err
		}
		fields := root.Get(parametersPath)
		if !fields.Exists() && (root.Get("CallSid").Exists() || root.Get("AccountSid").Exists()) {
			fields = root // an application has saved a callback's fields as JSON
		} else {
			r.stream = root
		}
		r.ParseObject(fields)
		return r, nil
	}
	wellFormed := r.Parse(provider.Trim(body))
	switch {
	case r.Len() == 0:
		return r, errors.New("the body is empty")
	case !wellFormed:
		return r, errors.New("the body is not a form: a % is not followed by two hexadecimal digits")
	case !r.HasAny("CallSid", "AccountSid", "CallStatus"):
		return r, errors.New("the body is not a Twilio callback: it has no CallSid and no AccountSid")
	}
	return r, nil
}

func (r *request) timestamp() time.Time {
	timestamp, err := provider.ParseTime("Timestamp", r.Value("Timestamp"))
	r.Check(err)
	return timestamp
}

func (r *request) sequence() int64 {
	sequence, err := provider.ParseSequence("SequenceNumber", r.Value("SequenceNumber"))
	r.Check(err)
	return sequence
}
