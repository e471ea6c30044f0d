package partitioning

import (
	"maps"
	"slices"
)

// This file has a simulated partition of the processor. It decides with the real [History.Route].

const pagesPerList = 2

// pageID names one page of one ancestor's call list.
type pageID struct {
	ancestor int32
	page     int32
}

// prefixOf returns what a call list holds of a call. Some calls share a prefix.
func prefixOf(call int32) int32 { return call % 10 }

func pageOf(call int32) int32 { return prefixOf(call) / 2 % pagesPerList }

// state is what a partition commits.
type state struct {
	next    int
	adopted History
	// adoptedAt is the time of the latest grow record that was adopted.
	adoptedAt int
	// lastUsed has the time of each call's latest verdict.
	lastUsed map[int32]int
	// pages has the prefixes of each page that has been pulled. A page is never changed in place.
	pages map[pageID][]int32
	// listedAt is when the last missing page was pulled.
	listedAt int
	// sentBack has the calls that were sent to an ancestor before the call lists could be used.
	sentBack map[int32]bool
}

type partition struct {
	*world
	number    int32
	log       []record
	committed state
	// stalledUntil is when the partition reads its log again.
	stalledUntil int
}

// batch is a transaction that has not ended.
type batch struct {
	state
	judged    []*sentEvent
	forwarded []forwardedRecord
}

type forwardedRecord struct {
	to int32
	record
}

func newPartition(w *world, number int32) *partition {
	return &partition{world: w, number: number, committed: state{
		adopted:  w.open.AtCreationOf(number),
		lastUsed: map[int32]int{},
		pages:    map[pageID][]int32{},
		sentBack: map[int32]bool{},
	}}
}

func (p *partition) hasBacklog() bool { return p.committed.next < len(p.log) }

// clock returns the time up to which the partition has handled its log.
func (p *partition) clock() int {
	if p.hasBacklog() {
		return p.log[p.committed.next].time - 1
	}
	return p.now
}

func (p *partition) knows(s *state, call int32) bool {
	lastUsed, wasUsed := s.lastUsed[call]
	return wasUsed && (!p.hasExpiry || p.now < lastUsed+receiptLife)
}

// writeGrowRecord may write several records with one history, as several owners would.
func (p *partition) writeGrowRecord() {
	if p.open.Extends(p.committed.adopted) {
		p.append(p.number, record{history: p.open})
	}
}

// stall keeps the partition from reading its log for a while.
func (p *partition) stall() { p.stalledUntil = p.now + p.random.IntN(100) }

// work runs one batch, which commits unless the owner crashes.
func (p *partition) work() {
	if p.now < p.stalledUntil {
		return
	}
	b := p.runBatch(1 + p.random.IntN(12))
	if p.random.IntN(4) > 0 {
		p.commit(b)
		return
	}
	// The transaction aborts. Where its marker is lost, a later owner commits what hangs there.
	isMarkerLost := map[int32]bool{}
	for _, other := range p.partitions {
		isMarkerLost[other.number] = p.random.IntN(2) == 0
	}
	for _, f := range b.forwarded {
		if isMarkerLost[f.to] {
			p.append(f.to, f.record)
		}
	}
}

// rewind routes a past record that a corrected mapping reads as an event of some call. So a partition
// can start a call between two tries of one batch.
func (p *partition) rewind() {
	b := p.begin()
	e := p.newEvent(&producer{kind: misplacing})
	if p.broken == rewindsWithoutRouting && b.adopted.IsOnPath(p.number, e.call%b.adopted.Last()) {
		p.judge(b, e)
	} else {
		p.handle(b, record{event: e})
	}
	p.commit(b)
}

func (p *partition) begin() *batch {
	b := &batch{state: p.committed}
	b.lastUsed = maps.Clone(b.lastUsed)
	b.sentBack = maps.Clone(b.sentBack)
	return b
}

func (p *partition) judge(b *batch, e *sentEvent) {
	b.lastUsed[e.call] = p.now
	b.judged = append(b.judged, e)
}

func (p *partition) runBatch(limit int) *batch {
	b := p.begin()
	for _, r := range p.log[b.next:min(b.next+limit, len(p.log))] {
		b.next++
		if r.event != nil {
			p.handle(b, r)
			continue
		}
		if !r.history.Extends(b.adopted) {
			continue
		}
		b.adopted = r.history
		b.adoptedAt = r.time
		if p.broken != passesBeforeItsAdoptionCommits {
			break
		}
	}
	return b
}

func (p *partition) commit(b *batch) {
	p.committed = b.state
	for _, f := range b.forwarded {
		p.append(f.to, f.record)
	}
	for _, e := range b.judged {
		p.checkJudged(e)
	}
}

func (p *partition) handle(b *batch, r record) {
	call := r.event.call
	home := call % b.adopted.Last()
	step := b.adopted.Route(p.number, home, question{partition: p, batch: b, record: r})
	if step.Action == Judge {
		p.judge(b, r.event)
		return
	}
	isSentBack := step.Action == Forward && b.adopted.IsOnPath(p.number, home)
	if isSentBack && !p.hasLists(&b.state, r) && p.broken != forgetsWhatItSentBack {
		b.sentBack[call] = true
	}
	if isSentBack && p.broken == sendsBackToTheFirstPartition {
		step.To = home % b.adopted.First()
	}
	copied := record{event: r.event, hops: r.hops + 1}
	if step.Action == Pass && p.broken != passesWithoutTheHeader {
		copied.isPassed = true
		copied.passedBy = p.number
	}
	b.forwarded = append(b.forwarded, forwardedRecord{to: step.To, record: copied})
}

// pageIDs lists the pages of all the partition's call lists.
func (p *partition) pageIDs() (ids []pageID) {
	ancestors := p.committed.adopted.Ancestors(p.number)
	if p.broken == asksOnlyItsNearestAncestor && len(ancestors) > 1 {
		ancestors = ancestors[len(ancestors)-1:]
	}
	for _, ancestor := range ancestors {
		for page := range int32(pagesPerList) {
			ids = append(ids, pageID{ancestor: ancestor, page: page})
		}
	}
	return ids
}

// hasLists reports whether the call lists can clear a record. They can't if the record was written
// before they were complete, since an earlier event of its call may have been passed behind it.
func (p *partition) hasLists(s *state, r record) bool {
	if p.broken == takesAMissingPageForEmpty {
		return true
	}
	return len(s.pages) == len(p.pageIDs()) && (r.time > s.listedAt || p.broken == clearsItsBacklogWithNewLists)
}

func (p *partition) pullSomePages() {
	for _, id := range p.pageIDs() {
		if p.random.IntN(3) > 0 {
			p.pull(id)
		}
	}
}

// pull asks an ancestor for a page, and commits what both that answer and the earlier ones have.
func (p *partition) pull(id pageID) {
	prefixes, isAnswered := p.partitions[id.ancestor].listCalls(p.number, id.page)
	if !isAnswered {
		return
	}
	if earlier, wasPulled := p.committed.pages[id]; wasPulled {
		prefixes = slices.DeleteFunc(prefixes, func(prefix int32) bool { return !slices.Contains(earlier, prefix) })
	} else {
		p.committed.listedAt = p.now
	}
	p.committed.pages[id] = prefixes
}

// listCalls answers a descendant from the committed state.
func (p *partition) listCalls(asker, page int32) (prefixes []int32, isAnswered bool) {
	hasAdopted := asker < p.committed.adopted.Last() || p.broken == listsBeforeItHasAdopted
	hasSettled := p.clock() >= p.committed.adoptedAt+settleTime || p.broken == listsWhileGatewaysUseTheOldCount
	if !hasAdopted || !hasSettled {
		return nil, false
	}
	for call := range p.committed.lastUsed {
		if pageOf(call) == page && p.knows(&p.committed, call) {
			prefixes = append(prefixes, prefixOf(call))
		}
	}
	return prefixes, true
}

// question implements [Knowledge] for one record of a batch.
type question struct {
	*partition
	batch  *batch
	record record
}

func (q question) KnowsCall() bool { return q.knows(&q.batch.state, q.record.event.call) }

func (q question) IsCleared() bool {
	ancestors := q.batch.adopted.Ancestors(q.number)
	if q.record.isPassed && q.record.passedBy == ancestors[len(ancestors)-1] {
		return true
	}
	if q.broken == judgesAKnownCallAtOnce && q.KnowsCall() {
		return true
	}
	call := q.record.event.call
	if !q.hasLists(&q.batch.state, q.record) || q.batch.sentBack[call] {
		return false
	}
	return !slices.ContainsFunc(ancestors, func(ancestor int32) bool {
		return slices.Contains(q.batch.pages[pageID{ancestor: ancestor, page: pageOf(call)}], prefixOf(call))
	})
}
