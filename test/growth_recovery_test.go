package test

import (
	"fmt"
	"maps"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kgo"
)

// Calls 1 to 12 stay on the first partitions, and about half of calls 13 to 24 are passed to the new ones.
func TestG2_ACopyOfAGrownInstallationBillsEachCallOnce(t *testing.T) {
	billing := newEndpoint(t, false)
	old := newInstallation(t, billing.as("billing"))
	p := old.run(everyRole)
	want := old.endCalls(1, 12)
	old.growUntilAdopted(8)
	maps.Copy(want, old.endCalls(13, 24))
	billing.awaitCharges(24)
	p.awaitQuiet()
	p.stop()

	t.Run("the events", func(t *testing.T) {
		again := newEndpoint(t, false)
		fresh := installationOn(t, startEmbedded(t))
		fresh.createTopics()
		assert.Equal(t, "copied 24 events\n", ringonce(t, fresh.copyFrom(old, "--settled")...).stdout)
		learner := fresh.run("processor")
		assert.Equal(t, want, fresh.effects())
		learner.stop()
		p := fresh.run(everyRole, again.as("billing"))
		require.Zero(t, ringonce(t, fresh.copyFrom(old)...).code)
		p.sendEnds(1, 25, byCall{})
		assert.Empty(t, p.awaitQuiet().DeadLetters)
		assert.Equal(t, byCall{"CA25": {"call.ended completed 42"}}, again.awaitCharges(1))
		for _, r := range fresh.read("events") {
			for _, header := range r.Headers {
				assert.NotContains(t, []string{"ringonce-passed", "ringonce-grow"}, header.Key)
			}
		}
	})
	t.Run("the state", func(t *testing.T) {
		maps.Copy(want, old.endCalls(25, 30))
		moved := installationOn(t, startEmbedded(t), billing.as("billing"))
		assert.Equal(t, "copied the secret, the state and 6 events\n", ringonce(t, moved.copyFrom(old, "--state")...).stdout)
		p := moved.run(everyRole)
		p.sendEnds(1, 36, want)
		billing.awaitCharges(36)
		assert.Empty(t, p.awaitQuiet().DeadLetters)
		assert.Equal(t, want, billing.charged())
		assert.Equal(t, 36, p.usageSummary(allDays...).Total.Calls)
	})
}

// dropEvents deletes all the records of the events topic, as retention would.
func (in *installation) dropEvents() {
	in.t.Helper()
	for partition, end := range in.ends("events") {
		in.deleteUpTo("events", partition, end)
	}
}

// The installation grows from 4 to 8 to 16 partitions. Twelve calls end and one table is booked under each
// count. The calls' producer keeps the first count, so that many of them are passed along their paths.
func TestG8_ARestoreAcrossTwoGrowthsBillsNoCallTwice(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct {
		lost []string
		// backupAfter is the number of growths before the backup.
		backupAfter int
		// isAged says that the events topic has lost its grow records.
		isAged bool
		// wantHistory is what the restore says of the lost meta topic.
		wantHistory string
	}{
		"meta and outbox":          {lost: []string{"meta", "outbox"}, wantHistory: "4 to 8 to 16"},
		"meta, processor, events":  {lost: []string{"meta", "processor-changelog", "events"}, wantHistory: "4 to 8 to 16"},
		"both changelogs and meta": {lost: []string{"meta", "processor-changelog", "relay-changelog"}, backupAfter: 1, wantHistory: "4 to 8 to 16"},
		"no record of the growths": {lost: []string{"meta", "processor-changelog", "relay-changelog"}, isAged: true, wantHistory: "4 to 16"},
		"all": {
			lost:        []string{"meta", "events", "outbox", "dead", "processor-changelog", "relay-changelog"},
			backupAfter: 2, wantHistory: "4 to 8 to 16",
		},
	} {
		t.Run(name, func(t *testing.T) {
			billing, tool := newEndpoint(t, true), newBookings(t, false)
			in := newInstallation(t, billing.as("billing"), tool.as("book"), clients("book"))
			p := in.run(everyRole)
			want := byCall{}
			restore := []string{"restore"}
			for growths, count := range []int{4, 8, 16} {
				if growths > 0 {
					in.growUntilAdopted(count)
				}
				maps.Copy(want, in.endCalls(12*growths+1, 12*growths+12))
				require.Equal(t, http.StatusOK, p.agent("book").start(fmt.Sprint("key", growths), dinner).status)
				billing.awaitCharges(len(want))
				p.awaitQuiet()
				if growths == c.backupAfter {
					restore = append(restore, in.backUp())
				}
			}
			p.stop()
			if c.isAged {
				in.dropEvents()
			}
			in.lose(c.lost...)
			assert.Contains(t, in.topics(restore...), "has grown from "+c.wantHistory+".")

			p = p.restart()
			in.endCalls(1, 36)
			p.sendEnds(1, 40, want)
			in.settle()
			billing.awaitCharges(40)
			p.awaitQuiet()
			assert.Equal(t, want, billing.charged())
			in.outbox() // It fails on an effect that is there twice.
			in.requireEachCallOnOnePartition(40)
			if !slices.Contains(c.lost, "relay-changelog") || c.backupAfter == 2 {
				for growths := range 3 {
					assert.True(t, p.agent("book").start(fmt.Sprint("key", growths), dinner).replayed)
				}
				assert.Equal(t, 3, tool.count())
			}
		})
	}
}

// requireEachCallOnOnePartition checks that the processor's changelog has the receipts of so many calls,
// and none of them on two partitions.
func (in *installation) requireEachCallOnOnePartition(calls int) {
	in.t.Helper()
	const receiptsKeyBytes = 17 // the letter r and a subject id
	partitionOfCall := map[string]int32{}
	for _, r := range in.read("processor-changelog") {
		if len(r.Key) != receiptsKeyBytes || r.Key[0] != 'r' {
			continue
		}
		if earlier, isKnown := partitionOfCall[string(r.Key)]; isKnown {
			require.Equal(in.t, earlier, r.Partition, "a call is known on two partitions")
		}
		partitionOfCall[string(r.Key)] = r.Partition
	}
	require.Len(in.t, partitionOfCall, calls)
}

// The calls are on the first and on the new partitions, and the backup has only the first ones.
func TestG8_ACorrectionSinceAGrowthIsNotPublishedAgainAfterARestore(t *testing.T) {
	in := newInstallation(t)
	p := in.run(bothRoles)
	backup := in.backUp()
	in.growUntilAdopted(8)
	p.awaitGatewayCount(8)
	want := byCall{}
	for i := range 8 {
		callSID := fmt.Sprint("CA", i)
		p.send(completed(callSID, 0, 20), completed(callSID, 0, 25))
		want[callSID] = []string{"call.ended completed 20", "call.corrected completed 25"}
	}
	p.awaitDeadLetters(8)
	p.do("dead", "approve", "--reason", "key_conflict", "--yes")
	require.Equal(t, want, in.effects())
	p.stop()

	in.lose("processor-changelog")
	in.topics("restore", backup)
	p = p.restart()
	in.settle()
	p.do("dead", "approve", "--reason", "key_conflict", "--yes") // A dead letter on a new partition may be open again.
	assert.Equal(t, want, in.effects())
	in.requireEachCallOnOnePartition(8)
}

// The first partitions have lost their grow records, but still have the events that they passed on. Were they
// to start those calls now, the new partitions would have them too.
func TestG8_ARestoredPartitionThatLacksItsGrowRecordStartsNoCallThatItHasPassedOn(t *testing.T) {
	in := newInstallation(t)
	p := in.run("processor")
	want := in.endCalls(1, 12)
	in.settle()
	in.growUntilAdopted(8)
	in.dropEvents()
	maps.Copy(want, in.endCalls(13, 24))
	in.settle()
	p.stop()

	in.lose("processor-changelog")
	in.topics("restore")
	p.restart()
	in.endCalls(1, 24) // Some of calls 1 to 12, which are forgotten, now start on the new partitions.
	assert.Equal(t, want, in.effects())
	in.requireEachCallOnOnePartition(24)
}

func TestARestoreOfEverythingFromBeforeAGrowthSaysHowToGoOn(t *testing.T) {
	in := newInstallation(t)
	p := in.run("processor")
	in.endCalls(1, 12)
	in.settle()
	backup := in.backUp()
	in.grow(8)
	p.stop()
	in.lose("meta", "events", "outbox", "dead", "processor-changelog", "relay-changelog")
	requireFails(t, "set it to 4, run this again, and then run `ringonce topics grow --partitions 8`",
		"topics", "restore", backup, "--config", in.configFile(setting{"kafka.partitions", "8"}))

	in.topics("restore", backup)
	p.restart()
	in.growUntilAdopted(8)
	in.endCalls(1, 12)
	assert.Equal(t, in.endCalls(13, 13), in.effects())
}

func TestABackupFailsIfThePartitionsGrowMeanwhile(t *testing.T) {
	in := newInstallation(t)
	in.run("processor")
	in.endCalls(1, 4)
	in.settle()
	// An open transaction keeps the backup from finishing the changelog.
	producer := in.leaveOpen("stalls-"+in.name, &kgo.Record{Topic: in.topic("relay-changelog"), Key: []byte("open")})
	dir := t.TempDir()
	arguments := []string{"topics", "backup", filepath.Join(dir, "backup"), "--config", in.configFile()}
	var got result
	var backup sync.WaitGroup
	backup.Go(func() { got = ringonce(t, arguments...) })
	eventually(t, "the backup has begun its file", func() bool {
		files, _ := os.ReadDir(dir)
		return len(files) > 0
	})
	in.grow(8)
	require.NoError(t, producer.EndTransaction(t.Context(), kgo.TryAbort))
	backup.Wait()
	assert.Contains(t, got.stderr, "no backup was written: the installation has grown to 8 partitions meanwhile")
	assert.NoFileExists(t, filepath.Join(dir, "backup"))
}
