package processor

import (
	"context"
	"fmt"
	"strconv"
	"time"

	"github.com/ringonce/ringonce/internal/admin/api"
	"github.com/ringonce/ringonce/internal/admin/peer"
	"github.com/ringonce/ringonce/internal/base/timeutil"
	"github.com/ringonce/ringonce/internal/calllist"
	"github.com/ringonce/ringonce/internal/kafka"
)

// This file moves the call lists from the ancestors to a partition that a growth has added. Package
// calllist says what the lists are for.

const (
	// readingsPerWindow is how often a list is read again in the time of one dedup window.
	readingsPerWindow = 4
	// sessionsBeforeListing is how many times kafka.session_timeout an ancestor waits after an adoption
	// before it serves its list. A gateway that is in touch with Kafka has learnt the new count by then.
	// Until then the new partition sends every event back, behind those that were written with the old count.
	sessionsBeforeListing = 2

	// pullTimeout bounds the attempts to get one page, so that the status can say why they fail.
	pullTimeout = 10 * time.Second
	// pullPause is the wait after a request that gave no page.
	pullPause = 500 * time.Millisecond
)

// listsFrom returns when, by its own clock, the partition starts to serve its call list.
func (t *task) listsFrom() time.Time {
	return t.adopted.At.Add(sessionsBeforeListing * t.cfg.Kafka.SessionTimeout)
}

// listingDue returns the wall-clock time of [task.listsFrom] until that has come, and otherwise zero. The
// clock of an idle partition moves only when its task is due.
func (t *task) listingDue() time.Time {
	if t.adopted.At.IsZero() || !t.clock.now.Before(t.listsFrom()) {
		return time.Time{}
	}
	return t.clock.toWall(t.listsFrom())
}

// listCalls answers [peer.CallList]. A question runs between two batches, so the adoption that it sees has
// committed, and the window has been flushed.
func (t *task) listCalls(query calllist.Query) (peer.CallListReply, error) {
	if t.history().Last() < query.Count {
		return peer.CallListReply{NotYet: "it has not adopted the new count; it has a backlog, or `topics grow` has not finished"}, nil
	}
	if !t.listingDue().IsZero() {
		return peer.CallListReply{NotYet: "it waits for the gateways to learn the new count, or has a backlog"}, nil
	}
	page, err := calllist.ReadPage(t.window, query)
	if err != nil {
		return peer.CallListReply{}, err
	}
	for call, mark := range t.erasures.All() {
		if page.Spans(call) {
			page.Erasures = append(page.Erasures, calllist.Erasure{Call: call, Until: mark.Time})
		}
	}
	return peer.CallListReply{Page: &page}, nil
}

// openCallLists opens the ancestors' lists, if the partition has ancestors.
func (t *task) openCallLists() (err error) {
	if t.partition < t.history().First() {
		return nil
	}
	periods := calllist.Periods{ReadAgain: t.cfg.Dedup.Window / readingsPerWindow, KeepSent: t.cfg.Calls.Timeout}
	t.callLists, err = calllist.Open(t.tx, t.history(), t.partition, periods)
	return err
}

// listPuller asks the ancestors for one page at a time, outside the task's goroutine.
type listPuller struct {
	ask func(context.Context, calllist.Request) (peer.CallListReply, error)
	// ctx ends when the task closes.
	ctx  context.Context
	stop context.CancelFunc
	wake func()
	// results has room for the result of the one request that is under way.
	results chan pulledPage

	// Only the task's goroutine uses these. problem says why the last request gave no page.
	isAsking bool
	problem  string
}

// pulledPage is an ancestor's page, or else the problem.
type pulledPage struct {
	ancestor int32
	page     *calllist.Page
	problem  string
}

// newListPuller returns a puller that asks over the admin listeners. Any goroutine may call wake.
func newListPuller(client *peer.Client, wake func()) *listPuller {
	p := &listPuller{wake: wake, results: make(chan pulledPage, 1)}
	p.ctx, p.stop = context.WithCancel(context.Background())
	p.ask = func(ctx context.Context, request calllist.Request) (peer.CallListReply, error) {
		ancestor := peer.RolePartition{Role: kafka.Processor, Partition: request.Ancestor}
		answer, err := peer.Ask(ctx, client, peer.CallList, ancestor, request.Query)
		return answer.Value, err
	}
	return p
}

// pull makes one request after a pause, and wakes the task for the result.
func (p *listPuller) pull(request calllist.Request, pause time.Duration) {
	if !timeutil.Sleep(p.ctx, pause) {
		return
	}
	ctx, cancel := context.WithTimeout(p.ctx, pullTimeout)
	defer cancel()
	reply, err := p.ask(ctx, request)
	result := pulledPage{ancestor: request.Ancestor, page: reply.Page}
	if err != nil {
		result = pulledPage{problem: fmt.Sprintf("partition %d does not answer: %v", request.Ancestor, err)}
	} else if reply.Page == nil {
		result.problem = fmt.Sprintf("partition %d is not ready: %s", request.Ancestor, reply.NotYet)
	}
	p.results <- result
	p.wake()
}

// pullCallLists stores the page that has come, if any, and asks for the next. It returns when, by the wall
// clock, a list must be read again.
func (t *task) pullCallLists(wall time.Time) (time.Time, error) {
	p := t.listPuller
	if p == nil {
		return time.Time{}, nil
	}
	select {
	case result := <-p.results:
		p.isAsking = false
		p.problem = result.problem
		if result.page != nil {
			if err := t.addToCallList(result.ancestor, result.page, wall); err != nil {
				return time.Time{}, err
			}
		}
	default:
	}
	if p.isAsking {
		return time.Time{}, nil
	}
	request, due := t.callLists.Next(wall)
	if request != nil {
		var pause time.Duration
		if p.problem != "" {
			pause = pullPause
		}
		p.isAsking = true
		go p.pull(*request, pause)
	}
	return due, nil
}

func (t *task) addToCallList(ancestor int32, page *calllist.Page, wall time.Time) error {
	for _, erased := range page.Erasures {
		t.inheritErasure(erased.Call, erased.Until)
		// A record that gives no event visits no ancestor, so it may have been filed before the erasure was known here.
		if err := t.deadLetters.EraseUpTo(erased.Call, erased.Until, t.eraseLetter); err != nil {
			return err
		}
	}
	return t.callLists.Add(ancestor, page, t.window, wall)
}

// CallLists returns the partition's part of the status, or nil if it has no ancestors.
func (t *task) CallLists() *api.CallLists {
	if t.listPuller == nil {
		return nil
	}
	return &api.CallLists{Complete: t.callLists.IsComplete(), Calls: t.callLists.Size(), Problem: t.listPuller.problem}
}

func (t *task) updateCallListGauge() {
	if t.callLists == nil {
		return
	}
	isIncomplete := 1.0
	if t.callLists.IsComplete() {
		isIncomplete = 0
	}
	t.metrics.incompleteLists.WithLabelValues(strconv.Itoa(int(t.partition))).Set(isIncomplete)
}

func (t *task) closeCallLists() {
	t.metrics.incompleteLists.DeleteLabelValues(strconv.Itoa(int(t.partition)))
	if t.listPuller != nil {
		t.listPuller.stop()
	}
}
