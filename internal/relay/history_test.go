package relay

import (
	"net/http"
	"net/http/httptest"
	"slices"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/ringonce/ringonce/config"
	"github.com/ringonce/ringonce/internal/admin/peer"
	"github.com/ringonce/ringonce/internal/base/seeded"
	"github.com/ringonce/ringonce/internal/event"
	"github.com/ringonce/ringonce/internal/kafka"
	"github.com/ringonce/ringonce/internal/partitioning"
	"github.com/ringonce/ringonce/internal/relay/operation"
	"github.com/ringonce/ringonce/internal/stream/store"
)

// growingRelay has a task for each partition of the counts 1, 2 and 6, each in a process of its own.
type growingRelay struct {
	history    partitioning.History
	partitions []*partition
	// openCounts says for each partition how many counts its process takes to be open. Senders read it too.
	openCounts [6]atomic.Int32
	// booked has the ids of the operations that the tool has run.
	booked map[string]int
}

// newGrowingRelays returns a function that makes a relay with empty partitions, whose processes know
// of no open growth. The caller must close each relay before it makes the next.
func newGrowingRelays(t *testing.T) func(require.TestingT) *growingRelay {
	t.Helper()
	shared, _ := newPartition(t)
	tool := &bookingTool{status: http.StatusOK}
	server := httptest.NewServer(tool)
	t.Cleanup(server.Close)
	return func(t require.TestingT) *growingRelay {
		cfg, err := config.Parse("test", []byte("kafka: {partitions: 1}\noperations: {kinds: {k: {idempotent: false, url: '"+server.URL+"'}}}"))
		require.NoError(t, err)
		g := &growingRelay{history: partitioning.History{1, 2, 6}, booked: map[string]int{}}
		tool.change(func() { tool.done = g.booked })
		for number := range g.history.Last() {
			p := &partition{t: t, db: shared.db, now: shared.now, cfg: cfg, number: number}
			require.NoError(t, p.db.Wipe(number))
			p.reopen(true)
			g.tell(p, 1)
			p.relay.counts = func() kafka.Counts {
				return kafka.Counts{All: g.history, Open: g.history[:g.openCounts[number].Load()]}
			}
			if number > 0 {
				storeHistory(p, g.history.AtCreationOf(number))
				p.commit()
				p.reopen(false)
			}
			g.partitions = append(g.partitions, p)
		}
		return g
	}
}

func (g *growingRelay) close() {
	for _, p := range g.partitions {
		p.task.Close()
		p.Close()
	}
}

// tell sets how many counts of the history a partition's process takes to be open.
func (g *growingRelay) tell(p *partition, open int) {
	g.openCounts[p.number].Store(int32(open))
}

// follow puts a request to the partition of its referral, and follows further referrals as a gateway does.
func (g *growingRelay) follow(asked peer.OperationRequest) peer.OperationReply {
	for {
		reply := g.partitions[asked.Referral.To].reply(asked)
		if reply.Finding != peer.Referred {
			return reply
		}
		asked.Referral = reply.Referral
	}
}

// holdersOf returns the partitions that have a record or an alias for a key.
func (g *growingRelay) holdersOf(keyHash event.SubjectID) (holders []int32) {
	for _, p := range g.partitions {
		for _, key := range [][]byte{operationKey(keyHash[:]), aliasKey(keyHash)} {
			value, err := p.Get(key)
			require.NoError(p.t, err)
			if value != nil {
				holders = append(holders, p.number)
			}
		}
	}
	return holders
}

// keyWithHome returns a key's hash whose home under the last count is the given partition.
func (g *growingRelay) keyWithHome(home int32) (keyHash event.SubjectID) {
	for kafka.HomeOf(operation.ID(keyHash).KeyPart(), g.history.Last()) != home {
		keyHash[0]++
	}
	return keyHash
}

func requestFor(verb peer.Verb, keyHash event.SubjectID) peer.OperationRequest {
	return peer.OperationRequest{
		Verb: verb, KeyHash: keyHash, ID: operation.NewID(keyHash), Tenant: "t", Kind: "k",
		Fingerprint: operation.Fingerprint{1}, Arguments: []byte("{}"),
	}
}

// Requests overtake one another between their hops, commits fail, and a partition's next owner may know
// of fewer growths than the last.
func TestG13_AKeyIsOnOnePartitionHoweverRequestsAndGrowthsInterleave(t *testing.T) {
	newRelay := newGrowingRelays(t)
	seeded.Check(t, func(t *rapid.T) {
		g := newRelay(t)
		defer g.close()
		keys := []event.SubjectID{g.keyWithHome(1), g.keyWithHome(4), g.keyWithHome(5)}
		var underWay []peer.OperationRequest
		for range 40 {
			if len(underWay) == 0 || rapid.Bool().Draw(t, "is new") {
				verb := rapid.SampledFrom([]peer.Verb{peer.Start, peer.Start, peer.Read, peer.Cancel}).Draw(t, "verb")
				asked := requestFor(verb, rapid.SampledFrom(keys).Draw(t, "key"))
				asked.ShareAs = rapid.SampledFrom([]event.SubjectID{{}, {}, {0xff}}).Draw(t, "share as")
				// A gateway that has not read the meta topic starts at the home under its file's count.
				fileCount := rapid.SampledFrom(g.history).Draw(t, "count in the file")
				asked.Referral.To = kafka.HomeOf(asked.ID.KeyPart(), fileCount)
				underWay = append(underWay, asked)
			}
			i := rapid.IntRange(0, len(underWay)-1).Draw(t, "request")
			asked := &underWay[i]
			p := g.partitions[asked.Referral.To]
			g.tell(p, rapid.IntRange(1, len(g.history)).Draw(t, "open counts"))
			wasHeld := len(g.holdersOf(asked.KeyHash)) > 0
			reply, err := p.task.operate(*asked)
			require.NoError(t, err)

			// After a failure the caller hears nothing, and its request stays under way.
			switch rapid.SampledFrom([]string{"commits", "commits", "commits and moves", "fails", "seems to fail"}).Draw(t, "commit") {
			case "fails":
				p.reopen(false)
				continue
			case "seems to fail":
				p.finish()
				require.NoError(t, p.Apply(store.Checkpoint{}))
				p.reopen(false)
				continue
			case "commits and moves":
				p.commit()
				p.reopen(false)
			default:
				p.commit()
			}
			require.LessOrEqual(t, len(g.holdersOf(asked.KeyHash)), 1)
			if reply.Finding == peer.Referred {
				asked.Referral = reply.Referral
				continue
			}
			require.False(t, wasHeld && reply.Finding == peer.Absent, "a key that exists is reported as absent")
			underWay = slices.Delete(underWay, i, i+1)
		}

		for _, keyHash := range keys {
			id := g.follow(requestFor(peer.Read, keyHash)).Operation.ID
			require.LessOrEqual(t, g.booked[id], 1)
			delete(g.booked, id)
		}
		require.Empty(t, g.booked, "the tool has run an operation that no key leads to")
	})
}

func TestAHomeRefusesAnOldKeyThatAnAncestorMayHaveForgotten(t *testing.T) {
	g := newGrowingRelays(t)(t)
	defer g.close()
	first := g.partitions[0]
	old := requestFor(peer.Start, g.keyWithHome(5))
	old.Minted = first.now
	require.Equal(t, peer.Found, g.follow(old).Finding)
	first.commit()
	first.outliveWindow()
	require.Empty(t, g.holdersOf(old.KeyHash))

	// With a longer window, only the first partition's mark says that the key is too old.
	first.cfg.Dedup.Window *= 10
	for _, p := range g.partitions {
		p.now = first.now
		p.reopen(false)
		g.tell(p, len(g.history))
	}
	assert.Equal(t, peer.Forgotten, g.follow(old).Finding)

	fresh := old
	fresh.Minted = old.Minted.Add(time.Hour)
	assert.Equal(t, peer.Found, g.follow(fresh).Finding)
	assert.Equal(t, []int32{5}, g.holdersOf(old.KeyHash))
}
