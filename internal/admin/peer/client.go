package peer

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/sync/singleflight"

	"github.com/ringonce/ringonce/config"
	"github.com/ringonce/ringonce/internal/base/certs"
	"github.com/ringonce/ringonce/internal/base/timeutil"
	"github.com/ringonce/ringonce/internal/event"
	"github.com/ringonce/ringonce/internal/kafka"
)

const (
	// retryInterval is the pause before a question that got no answer is asked again.
	retryInterval = 100 * time.Millisecond
	// maxErrorBytes bounds how much of another process's error text is passed on.
	maxErrorBytes = 500

	unreachableAdvice = "if that process runs, set its admin.listen or admin.advertise to an address that the others can reach"
)

// Client finds the other processes of the installation, and asks them questions. It is safe for
// concurrent use.
type Client struct {
	cluster *kafka.Cluster
	cfg     *config.Config
	http    *http.Client

	// lifetime ends at Close. Lookups that several callers share run under it.
	lifetime context.Context
	cancel   context.CancelFunc

	lookups    singleflight.Group
	connection atomic.Pointer[connection]
	// groups has the last known members of each role's consumer group. The map never changes.
	groups map[string]*atomic.Pointer[groupSnapshot]
}

// NewClient returns a client, which connects to Kafka at its first use.
func NewClient(cfg *config.Config, cluster *kafka.Cluster) *Client {
	c := &Client{
		cluster: cluster,
		cfg:     cfg,
		http:    &http.Client{Timeout: answerWithin + time.Second, Transport: newTransport(cfg)},
		groups:  map[string]*atomic.Pointer[groupSnapshot]{kafka.Processor: {}, kafka.Relay: {}, kafka.Gateway: {}},
	}
	c.lifetime, c.cancel = context.WithCancel(context.Background())
	return c
}

// Close drops the client's connections.
func (c *Client) Close() {
	c.cancel()
	c.http.CloseIdleConnections()
}

// Answer is a process's answer to a question.
type Answer[Out any] struct {
	Value Out
	// Owner is the URL of the process that answered.
	Owner string
}

// Ask asks the owner of a partition. It tries again until it has an answer or ctx ends, and looks
// the owner up anew for each retry. Its error is the last reason why there was no answer.
func Ask[In, Out any](ctx context.Context, c *Client, question Question[In, Out], target RolePartition, in In) (Answer[Out], error) {
	return askAnew(ctx, c, question, target, func() In { return in })
}

// askAnew is [Ask] for a question that changes as time passes. It calls current for each request.
func askAnew[In, Out any](
	ctx context.Context, c *Client, question Question[In, Out], target RolePartition, current func() In,
) (Answer[Out], error) {
	var answer Answer[Out]
	body := func() ([]byte, error) { return json.Marshal(current()) }
	path := pathOf(target, string(question))
	// The first try uses the known members however old they are, so that owners can answer even
	// while Kafka is down.
	var freshSince time.Time
	var lastErr error
	for {
		text, owner, err := c.askOwner(ctx, target, path, body, freshSince)
		if err == nil {
			answer.Owner = owner
			err = json.Unmarshal(text, &answer.Value)
			return answer, err
		}
		// A try that ctx cut short says less about the cause than the try before it.
		if lastErr == nil || ctx.Err() == nil {
			lastErr = err
		}
		if !timeutil.Sleep(ctx, retryInterval) {
			return answer, lastErr
		}
		freshSince = time.Now().Add(-retryInterval)
	}
}

// AskEach asks every process that has a role, once and in parallel. It leaves out the processes that
// do not answer.
func AskEach[In, Out any](ctx context.Context, c *Client, question Question[In, Out], role string, in In) []Answer[Out] {
	addresses, _ := c.Processes(ctx, role) // After an error, these are the last known processes.
	answers := make([]Answer[Out], len(addresses))
	var asking sync.WaitGroup
	for i, address := range addresses {
		asking.Go(func() {
			if value, err := AskProcess(ctx, c, question, role, address, in); err == nil {
				answers[i] = Answer[Out]{Value: value, Owner: address}
			}
		})
	}
	asking.Wait()
	return slices.DeleteFunc(answers, func(answer Answer[Out]) bool { return answer.Owner == "" })
}

// AskProcess asks one process, once. The address must come from [Client.Processes].
func AskProcess[In, Out any](
	ctx context.Context, c *Client, question Question[In, Out], role, address string, in In,
) (out Out, err error) {
	body, err := json.Marshal(in)
	if err != nil {
		return out, err
	}
	path := pathOf(RolePartition{Role: role, Partition: anyPartition}, string(question))
	text, err := c.post(ctx, address, path, body)
	if err != nil {
		return out, err
	}
	err = json.Unmarshal(text, &out)
	return out, err
}

// askOwner tries each process that may own the partition, and returns the first answer.
func (c *Client) askOwner(
	ctx context.Context, target RolePartition, path string, encode func() ([]byte, error), freshSince time.Time,
) (text []byte, owner string, err error) {
	members, err := c.members(ctx, target.Role, freshSince)
	if err != nil {
		return nil, "", err
	}
	lastErr := fmt.Errorf("no process has the role %s", target.Role)
	for _, member := range possibleOwners(members, target.Partition) {
		body, err := encode()
		if err != nil {
			return nil, "", err
		}
		text, err := c.postToMember(ctx, target.Role, member.Address, path, body)
		if err == nil {
			return text, member.Address, nil
		}
		lastErr = fmt.Errorf("%s: %w", member.Address, err)
	}
	return nil, "", lastErr
}

// newSignedRequest returns the request for a question to the process at an address.
func newSignedRequest(ctx context.Context, keyer *event.Keyer, address, path string, body []byte) (*http.Request, error) {
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, address+path, bytes.NewReader(body))
	if err != nil {
		return nil, err
	}
	sentAt := strconv.FormatInt(time.Now().Unix(), 10)
	request.Header.Set(timeHeader, sentAt)
	request.Header.Set(signatureHeader, string(sign(keyer, path, sentAt, body)))
	return request, nil
}

// post signs and sends one request, and returns the body of the answer. Signing needs the
// installation's secret, so the client must have connected. Any lookup of an address does that.
func (c *Client) post(ctx context.Context, address, path string, body []byte) ([]byte, error) {
	request, err := newSignedRequest(ctx, c.connection.Load().NewKeyer(), address, path, body)
	if err != nil {
		return nil, err
	}
	response, err := c.http.Do(request)
	if refused, ok := errors.AsType[*certs.Error](err); ok {
		return nil, refused
	}
	if errors.Is(err, context.Canceled) {
		return nil, context.Canceled // The asker has given up, which says nothing about the address.
	}
	if urlErr, ok := errors.AsType[*url.Error](err); ok {
		return nil, fmt.Errorf("%w; %s", urlErr.Err, unreachableAdvice)
	}
	if err != nil {
		return nil, err
	}
	defer response.Body.Close()
	if response.StatusCode == http.StatusOK {
		return io.ReadAll(response.Body)
	}
	why, _ := io.ReadAll(io.LimitReader(response.Body, maxErrorBytes)) // The request has failed anyway.
	const notTheOwner = "it does not own the partition; " +
		"unless the partition is moving to another process, give each process its own admin.advertise"
	switch response.StatusCode {
	case http.StatusMisdirectedRequest:
		return nil, errors.New(notTheOwner)
	case http.StatusNotFound: // The process lacks the role, or does not know the question.
		return nil, errors.New("it runs an earlier release, which can't answer this, or " + notTheOwner)
	default:
		return nil, errors.New(strings.TrimSpace(string(why)))
	}
}
