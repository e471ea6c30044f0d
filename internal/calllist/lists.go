package calllist

import (
	"encoding/binary"
	"slices"
	"time"

	"github.com/ringonce/ringonce/dedup"
	"github.com/ringonce/ringonce/internal/base/timeutil"
	"github.com/ringonce/ringonce/internal/base/wire"
	"github.com/ringonce/ringonce/internal/event"
	"github.com/ringonce/ringonce/internal/partitioning"
)

// The package owns the keys of a partition's state that start with l. Without them, the lists are
// incomplete, so a restore may delete them all.
const (
	progressKey  = "la" // how far each ancestor's list has been read
	bucketPrefix = "lb" // + bucket: each ancestor's prefixes in that bucket
	sentPrefix   = "ls" // + call hash: when the call was sent back while a list was incomplete
	afterSent    = "lt" // the first key after those

	formatVersion = 1
)

// Store is a partition's state.
type Store interface {
	dedup.Store
	// Limit takes a bound on the work of a full batch, and returns the bound for this batch.
	Limit(full int) int
}

// Periods has the durations by which the lists are kept up.
type Periods struct {
	// ReadAgain is the time between two readings of a list that is not empty.
	ReadAgain time.Duration
	// KeepSent is how long a call that was sent back while a list was incomplete still counts as listed.
	KeepSent time.Duration
}

// Lists has the call lists of one partition's ancestors. They stay in the store, and take no memory. A
// Lists is not safe for concurrent use.
type Lists struct {
	store     Store
	readAgain time.Duration
	// count is the partition count that added the partition.
	count int32
	// lists has one entry for each ancestor, oldest first.
	lists []progress
	// completedAt is when, by the wall clock, the last of the lists became complete.
	completedAt time.Time
	sent        *sentCalls
}

// progress says how far one ancestor's list has been read.
type progress struct {
	ancestor int32
	// isComplete says that every bucket has been read at least once.
	isComplete bool
	// next is the bucket at which the reading goes on.
	next int
	// size counts the list's stored prefixes.
	size int64
	// readAt is when, by the wall clock, the last reading ended.
	readAt time.Time
}

// Open returns the lists of a partition that has ancestors in the history.
func Open(store Store, history partitioning.History, partition int32, periods Periods) (*Lists, error) {
	l := &Lists{store: store, readAgain: periods.ReadAgain, count: history.AtCreationOf(partition).Last()}
	for _, ancestor := range history.Ancestors(partition) {
		l.lists = append(l.lists, progress{ancestor: ancestor})
	}
	var err error
	if l.sent, err = openSentCalls(store, periods.KeepSent); err != nil {
		return nil, err
	}
	return l, l.loadProgress()
}

func (l *Lists) loadProgress() error {
	value, err := l.store.Get([]byte(progressKey))
	if err != nil || value == nil {
		return err
	}
	r := wire.NewReader("the progress of the call lists", formatVersion, value)
	for i := range l.lists {
		list := &l.lists[i]
		list.isComplete = r.Bool()
		list.next = int(r.Uint())
		list.size = r.Int()
		list.readAt = r.Time()
	}
	l.completedAt = r.Time()
	return r.Finish()
}

func (l *Lists) saveProgress() {
	w := wire.NewWriter(formatVersion)
	for _, list := range l.lists {
		w.Bool(list.isComplete)
		w.Uint(uint64(list.next))
		w.Int(list.size)
		w.Time(list.readAt)
	}
	w.Time(l.completedAt)
	l.store.Set([]byte(progressKey), w)
}

// IsComplete reports whether each ancestor's whole list is stored.
func (l *Lists) IsComplete() bool {
	return !slices.ContainsFunc(l.lists, func(list progress) bool { return !list.isComplete })
}

// isUsable reports whether the lists may clear the record that the partition reads at the given time of its
// clock. They may not if the record was written before they were complete: an ancestor may have passed an
// earlier event of the same call since, and that event is then behind the record.
func (l *Lists) isUsable(now time.Time) bool { return l.IsComplete() && !now.Before(l.completedAt) }

// Size counts the calls on the lists.
func (l *Lists) Size() int64 {
	var size int64
	for _, list := range l.lists {
		size += list.size
	}
	return size
}

// Clears reports whether a call's events may skip the ancestors. now is the partition's clock.
func (l *Lists) Clears(call event.CallHash, now time.Time) (bool, error) {
	if !l.isUsable(now) {
		return false, nil
	}
	if wasSent, err := l.sent.has(call, now); wasSent || err != nil {
		return false, err
	}
	if l.Size() == 0 {
		return true, nil
	}
	bucket, err := l.loadBucket(bucketOf(call[:]))
	if err != nil {
		return false, err
	}
	return !slices.ContainsFunc(bucket, func(listed prefixes) bool { return listed.has(call[:]) }), nil
}

// NoteSentBack must be called when a call's event is sent to an ancestor. The call's later events then take
// the same way even once the lists are complete, and so can't overtake this one.
func (l *Lists) NoteSentBack(call event.CallHash, now time.Time) error {
	if l.isUsable(now) {
		return nil // The call is listed, or has been noted already.
	}
	return l.sent.add(call, now)
}

// Trim deletes some of the notes of [Lists.NoteSentBack] that have expired. It returns when, by the
// partition's clock, to call it next, which is zero if no note is left.
func (l *Lists) Trim(now time.Time) (time.Time, error) { return l.sent.trim(now) }

// Request is a query, with the ancestor that must answer it.
type Request struct {
	Ancestor int32
	Query    Query
}

// Next returns the page to pull now. If none is due, it returns nil, and when one will be due by the wall
// clock. That time is zero once every list is empty.
func (l *Lists) Next(wall time.Time) (request *Request, due time.Time) {
	for _, list := range l.lists {
		if !list.isComplete {
			return l.request(list), time.Time{}
		}
	}
	for _, list := range l.lists {
		if list.size == 0 {
			continue
		}
		readAgainAt := list.readAt.Add(l.readAgain)
		if !wall.Before(readAgainAt) {
			return l.request(list), time.Time{}
		}
		due = timeutil.Earliest(due, readAgainAt)
	}
	return nil, due
}

func (l *Lists) request(list progress) *Request {
	to := min(list.next+l.store.Limit(bucketsPerPage), buckets)
	query := Query{Count: l.count, From: list.next, To: to, Entries: l.store.Limit(entriesPerPage)}
	return &Request{Ancestor: list.ancestor, Query: query}
}

// Add stores the page that answers the last request of [Lists.Next], and has the partition's window inherit
// the page's horizon. It ignores a page that starts at another bucket.
func (l *Lists) Add(ancestor int32, page *Page, window *dedup.Window, wall time.Time) error {
	index := slices.IndexFunc(l.lists, func(list progress) bool { return list.ancestor == ancestor })
	list := &l.lists[index]
	if page.From != list.next {
		return nil
	}
	window.Inherit(page.Horizon)
	rest := prefixes(page.Prefixes)
	for bucket := page.From; bucket < page.To; bucket++ {
		var listed prefixes
		listed, rest = rest.cutAfter(bucket)
		if err := l.updateBucket(bucket, index, listed); err != nil {
			return err
		}
	}
	list.next = page.To
	if list.next == buckets {
		if !list.isComplete {
			l.completedAt = wall
		}
		list.isComplete = true
		list.next = 0
		list.readAt = wall
	}
	l.saveProgress()
	return nil
}

// updateBucket stores what one list has in a bucket. A list that is read again only loses calls: those that
// its ancestor has started since the first reading are the ancestor's own.
func (l *Lists) updateBucket(number, index int, listed prefixes) error {
	bucket, err := l.loadBucket(number)
	if err != nil {
		return err
	}
	list := &l.lists[index]
	if list.isComplete {
		listed = bucket[index].intersect(listed)
	}
	if slices.Equal(listed, bucket[index]) {
		return nil
	}
	list.size += int64(listed.count() - bucket[index].count())
	bucket[index] = listed
	l.saveBucket(number, bucket)
	return nil
}

func bucketKey(number int) []byte {
	return binary.BigEndian.AppendUint16([]byte(bucketPrefix), uint16(number))
}

// loadBucket returns each list's prefixes in a bucket. They share one value, so that a call costs one read
// however many ancestors there are.
func (l *Lists) loadBucket(number int) ([]prefixes, error) {
	bucket := make([]prefixes, len(l.lists))
	value, err := l.store.Get(bucketKey(number))
	if err != nil || value == nil {
		return bucket, err
	}
	r := wire.NewReader("a bucket of the call lists", formatVersion, value)
	for i := range bucket {
		bucket[i] = r.Bytes()
	}
	return bucket, r.Finish()
}

func (l *Lists) saveBucket(number int, bucket []prefixes) {
	if !slices.ContainsFunc(bucket, func(listed prefixes) bool { return len(listed) > 0 }) {
		l.store.Delete(bucketKey(number))
		return
	}
	w := wire.NewWriter(formatVersion)
	for _, listed := range bucket {
		w.Bytes(listed)
	}
	l.store.Set(bucketKey(number), w)
}
