package client

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"math"
	"net/http"
	"net/url"
	"strconv"
	"strings"
	"time"
)

// maxAnswerBytes is more than two results of the largest size, escaped.
const maxAnswerBytes = 8 << 20

func pathOf(steps ...string) string {
	for i, step := range steps {
		steps[i] = url.PathEscape(step)
	}
	return "/v1/operations/" + strings.Join(steps, "/")
}

// exchange makes one request. send is nil unless it starts an operation.
func (c *Client) exchange(ctx context.Context, method, path string, send *Request, wait time.Duration) (op Operation, err error) {
	ctx, cancel := context.WithTimeout(ctx, c.options.Timeout)
	defer cancel()
	header := http.Header{"Authorization": {"Bearer " + c.token}}
	// Never zero for a request, whose retry would then be a 409.
	if wait > 0 {
		header.Set("Prefer", "wait="+strconv.FormatFloat(math.Ceil(wait.Seconds()*10)/10, 'f', -1, 64))
	}
	var body io.Reader
	if send != nil {
		body = bytes.NewReader(send.Arguments)
		header.Set("Content-Type", "application/json")
		if header.Set("Idempotency-Key", strconv.QuoteToASCII(send.Key)); send.CallSID != "" {
			header.Set("Ringonce-Call-Sid", send.CallSID)
		}
	}
	request, err := http.NewRequestWithContext(ctx, method, c.url+path, body)
	if err != nil {
		return op, err
	}
	request.Header = header
	response, err := c.options.HTTPClient.Do(request)
	if withURL, ok := errors.AsType[*url.Error](err); ok {
		return op, withURL.Err // the URL has the key
	} else if err != nil {
		return op, err
	}
	defer response.Body.Close()
	return readAnswer(response)
}

func readAnswer(response *http.Response) (op Operation, err error) {
	decoder := json.NewDecoder(io.LimitReader(response.Body, maxAnswerBytes))
	if response.StatusCode/100 == 2 {
		if err := decoder.Decode(&op); err != nil || op.ID == "" {
			return Operation{}, fmt.Errorf("the answer was %s, but no operation; is this a ringonce gateway?", response.Status)
		}
		op.Replayed = response.Header.Get("Idempotent-Replayed") == "true"
		return op, nil
	}
	problem := struct {
		Detail    string     `json:"detail"`
		Operation *Operation `json:"operation"`
	}{Operation: &op}
	refused := &Error{Status: response.StatusCode, Detail: "it did not come from ringonce"}
	if refused.isOurs = decoder.Decode(&problem) == nil && problem.Detail != ""; refused.isOurs {
		refused.Detail = problem.Detail
	}
	if seconds, err := strconv.ParseUint(response.Header.Get("Retry-After"), 10, 16); err == nil {
		refused.retryAfter = time.Duration(seconds) * time.Second
	}
	return op, refused
}
