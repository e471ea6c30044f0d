package ledger

import (
	"bytes"
	"cmp"
	"encoding/binary"
	"slices"
	"time"

	"github.com/ringonce/ringonce/dedup"
	"github.com/ringonce/ringonce/internal/base/wire"
	"github.com/ringonce/ringonce/internal/event"
)

// Line items are stored in pages, since a key for each call would slow the processor down. A page has
// calls that ended in the same minute and were flushed together. Its key is that minute and the page's
// number, so the pages of a period are one range of keys.

// maxPageBytes is about the size at which a page is full. A correction writes its call's page again.
const maxPageBytes = 16 << 10

// minute counts the minutes since 1970.
type minute int64

func minuteOf(t time.Time) minute { return minute(t.Truncate(time.Minute).Unix() / 60) }

func (m minute) start() time.Time { return time.Unix(int64(m)*60, 0).UTC() }

// pageKey returns the key of a page. With the number 0, it is the first key that the minute can have.
func pageKey(m minute, number uint64) []byte {
	key := binary.BigEndian.AppendUint64([]byte(pagePrefix), uint64(m)^signBit)
	return binary.BigEndian.AppendUint64(key, number)
}

// signBit is flipped in a key, so that negative numbers sort before the others.
const signBit = 1 << 63

type page struct {
	minute minute
	number uint64
	lines  []Line
}

func (p *page) key() []byte { return pageKey(p.minute, p.number) }

// size is about the number of bytes that a line adds to a page.
func (l *Line) size() int {
	const numbersAndOutcome = 32
	scope := len(l.Scope.Tenant) + len(l.Scope.Account)
	return numbersAndOutcome + scope + len(l.Labels) + len(l.CallSID) + len(l.Parent) + len(l.Root)
}

func (p *page) encode() []byte {
	byTime := func(a, b Line) int { return a.Time.Compare(b.Time) }
	const usualLineBytes = 80
	w := slices.Grow(wire.NewWriter(formatVersion), usualLineBytes*len(p.lines))
	w.Time(slices.MinFunc(p.lines, byTime).Time)
	w.Time(slices.MaxFunc(p.lines, byTime).Time)
	w.Uint(uint64(len(p.lines)))
	var previous Customer
	for i := range p.lines {
		line := &p.lines[i]
		isNewCustomer := line.Customer != previous
		w.Bool(isNewCustomer)
		if isNewCustomer {
			writeCustomer(&w, line.Customer)
			previous = line.Customer
		}
		w.Text(line.CallSID)
		w.Int(line.Time.UnixMilli() - p.minute.start().UnixMilli())
		w.Text(line.Direction)
		w.Text(line.Parent)
		w.Text(line.Root)
		w.Uint(uint64(len(line.Revisions)))
		for _, revision := range line.Revisions {
			w.Byte(byte(revision.Kind))
			w.Int(revision.Published.UnixMilli() - line.Time.UnixMilli())
			w.Text(revision.Outcome)
			w.Text(revision.Duration)
		}
	}
	return w
}

// pageHead is what can be told of a stored page without decoding its lines.
type pageHead struct {
	// earliest and latest are the first and the last of the lines' times.
	earliest, latest time.Time
	value            []byte
}

func everyPage(pageHead) bool { return true }

// decodePage returns nil for a page that isWanted refuses.
func decodePage(key, value []byte, isWanted func(pageHead) bool) (*page, error) {
	r := wire.NewReader("a page of line items", formatVersion, value)
	head := pageHead{earliest: r.Time(), latest: r.Time(), value: value}
	if !isWanted(head) {
		return nil, r.Err()
	}
	numbers := key[len(pagePrefix):]
	p := &page{minute: minute(binary.BigEndian.Uint64(numbers) ^ signBit), number: binary.BigEndian.Uint64(numbers[8:])}
	p.lines = make([]Line, r.Count())
	var customer Customer
	for i := range p.lines {
		if r.Bool() {
			customer = readCustomer(r)
		}
		line := &p.lines[i]
		line.Customer = customer
		line.CallSID = r.Text()
		line.Time = time.UnixMilli(p.minute.start().UnixMilli() + r.Int()).UTC()
		line.Direction = r.Text()
		line.Parent = r.Text()
		line.Root = r.Text()
		line.Revisions = make([]Revision, r.Count())
		for j := range line.Revisions {
			line.Revisions[j] = Revision{
				Kind:      RevisionKind(r.Byte()),
				Published: time.UnixMilli(line.Time.UnixMilli() + r.Int()).UTC(),
				Outcome:   r.Text(),
				Duration:  r.Text(),
			}
		}
		if len(line.Revisions) == 0 {
			r.Fail()
		}
	}
	return p, r.Finish()
}

func writeCustomer(w *wire.Writer, c Customer) {
	c.Scope.Write(w)
	w.Text(c.Labels)
}

func readCustomer(r *wire.Reader) Customer {
	return Customer{Scope: event.ReadScope(r), Labels: r.Text()}
}

// scanPages visits those pages with keys in [from, to) that isWanted accepts, until visit returns false.
func scanPages(store dedup.Store, from, to []byte, isWanted func(pageHead) bool, visit func(*page) bool) error {
	var decodeErr error
	scanErr := store.Scan(from, to, func(key, value []byte) bool {
		var p *page
		if p, decodeErr = decodePage(key, value, isWanted); decodeErr != nil {
			return false
		}
		return p == nil || visit(p)
	})
	return cmp.Or(decodeErr, scanErr)
}

// findLine looks for a call's line in the minutes from first to last. The page is nil if there is none.
func findLine(store dedup.Store, scope event.Scope, callSID string, first, last minute) (found *page, index int, err error) {
	isWanted := func(line Line) bool {
		return line.CallSID == callSID && line.Scope == scope && line.Current().Kind != MovedAway
	}
	mayHaveIt := func(head pageHead) bool { return bytes.Contains(head.value, []byte(callSID)) }
	err = scanPages(store, pageKey(first, 0), pageKey(last+1, 0), mayHaveIt, func(p *page) bool {
		if index = slices.IndexFunc(p.lines, isWanted); index >= 0 {
			found = p
		}
		return found == nil
	})
	return found, index, err
}

// afterPrefix returns the first key after all those that start with one of the ledger's prefixes.
func afterPrefix(prefix string) []byte { return []byte{prefix[0], prefix[1] + 1} }
