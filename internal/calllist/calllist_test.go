package calllist

import (
	"encoding/binary"
	"math/rand/v2"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/ringonce/ringonce/dedup"
	"github.com/ringonce/ringonce/internal/base/seeded"
	"github.com/ringonce/ringonce/internal/event"
	"github.com/ringonce/ringonce/internal/partitioning"
	"github.com/ringonce/ringonce/internal/stream/store"
)

var (
	start   = time.Date(2026, 3, 2, 10, 0, 0, 0, time.UTC)
	periods = Periods{ReadAgain: time.Hour, KeepSent: time.Minute}
	// In this history, partition 3 has the ancestors 0 and 1.
	history = partitioning.History{1, 2, 4}
)

// state is a partition's store and window. halvings lowers every bound on a batch, as a Kafka quota does.
type state struct {
	*store.Partition
	window   *dedup.Window
	halvings int
}

func (s *state) Limit(full int) int { return max(full>>s.halvings, 1) }

// openStates returns four empty partitions, and a function that closes them.
func openStates(t require.TestingT) (states []*state, closeAll func()) {
	db, err := store.OpenInMemory()
	require.NoError(t, err)
	for number := range history.Last() {
		s := &state{Partition: db.Partition(number)}
		s.window, err = dedup.Open(s, 24*time.Hour)
		require.NoError(t, err)
		states = append(states, s)
	}
	return states, func() {
		for _, s := range states {
			s.Close()
		}
		require.NoError(t, db.Close())
	}
}

// remember gives a call so many receipts.
func (s *state) remember(t require.TestingT, call event.CallHash, receipts int) {
	var id dedup.SubjectID
	copy(id[:], call[:])
	subject, err := s.window.Subject(id, start)
	require.NoError(t, err)
	for i := range receipts {
		key := dedup.Key(id)
		binary.BigEndian.PutUint64(key[len(call):], uint64(i))
		_, err := subject.Record(key, nil, start)
		require.NoError(t, err)
	}
	s.window.Flush()
}

func hashOf(number uint64) event.CallHash {
	return event.CallHash(binary.BigEndian.AppendUint64(nil, number))
}

func TestTheListsClearNoCallOfAnAncestorAndEveryOther(t *testing.T) {
	seeded.Check(t, func(t *rapid.T) {
		states, closeAll := openStates(t)
		defer closeAll()
		added := states[3]
		added.halvings = rapid.IntRange(0, 2).Draw(t, "halvings")
		// rapid favours the least and the greatest numbers, which are in the first and the last bucket.
		prefixes := rapid.SliceOfDistinct(rapid.Uint32(), rapid.ID).Draw(t, "prefixes")
		holders := map[event.CallHash]int{}
		for _, prefix := range prefixes {
			call := hashOf(uint64(prefix)<<32 | 7)
			holders[call] = rapid.IntRange(0, 2).Draw(t, "holder")
			states[holders[call]].remember(t, call, 1)
		}

		for _, wall := range []time.Time{start, start.Add(periods.ReadAgain)} {
			for {
				lists, err := Open(added, history, 3, periods) // The owner can change between any two pages.
				require.NoError(t, err)
				for call, holder := range holders {
					isCleared, err := lists.Clears(call, start)
					require.NoError(t, err)
					require.Equal(t, holder == 2 && lists.IsComplete(), isCleared)
				}
				request, _ := lists.Next(wall)
				if request == nil {
					require.True(t, lists.IsComplete())
					break
				}
				request.Query.Entries = 2
				page, err := ReadPage(states[request.Ancestor].window, request.Query)
				require.NoError(t, err)
				require.NoError(t, lists.Add(request.Ancestor, &page, added.window, wall))
			}
		}
	})
}

func TestAPageEndsSoonAfterItsLimitHoweverLargeTheCallsAre(t *testing.T) {
	states, closeAll := openStates(t)
	defer closeAll()
	for bucket := range uint64(10) {
		states[0].remember(t, hashOf(bucket<<(64-bucketBits)), 100)
	}
	page, err := ReadPage(states[0].window, Query{From: 1, To: 256, Entries: 100})
	require.NoError(t, err)
	assert.Equal(t, 3, page.To)
	assert.Equal(t, []byte{0, 0x10, 0, 0, 0, 0x20, 0, 0}, page.Prefixes)
}

func TestSentCallsAreTrimmedInBoundedBatches(t *testing.T) {
	states, closeAll := openStates(t)
	defer closeAll()
	added := states[3]
	added.halvings = 10 // A batch looks at nine calls.
	lists, err := Open(added, history, 3, periods)
	require.NoError(t, err)
	random := rand.New(rand.NewPCG(1, 2))
	for range 40 {
		require.NoError(t, lists.NoteSentBack(hashOf(random.Uint64()), start))
	}
	later := hashOf(random.Uint64())
	now := start.Add(periods.KeepSent)
	require.NoError(t, lists.NoteSentBack(later, now))

	batches := 0
	for due := now; due.Equal(now); batches++ {
		due, err = lists.Trim(now)
		require.NoError(t, err)
	}
	assert.Equal(t, 5, batches)
	var left [][]byte
	require.NoError(t, added.Scan([]byte(sentPrefix), []byte(afterSent), func(key, _ []byte) bool {
		left = append(left, append([]byte{}, key...))
		return true
	}))
	assert.Equal(t, [][]byte{sentKey(later)}, left)
}
