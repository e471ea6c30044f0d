package test

import (
	"net/http"
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// awaitGrownPositions waits until the position of each partition that existed before a growth has the
// format that releases without growth refuse.
func (in *installation) awaitGrownPositions(role string) {
	in.t.Helper()
	want := map[int32]byte{0: 2, 1: 2, 2: 2, 3: 2}
	awaitEqual(in.t, want, "the versions of the positions of the "+role, func() map[int32]byte {
		versions := map[int32]byte{}
		for _, r := range in.read(role + "-changelog") {
			if string(r.Key) == "\x00position" && r.Partition < partitions {
				versions[r.Partition] = r.Value[0]
			}
		}
		return versions
	})
}

func TestRunningProcessesShareOutNewPartitionsAndInterruptNoOther(t *testing.T) {
	billing := newEndpoint(t, true)
	in := newInstallation(t, endlessSession, oneStandby, billing.as("billing"))
	a, b := in.run("processor,relay"), in.run("processor,relay")
	awaitEach := func(count int) {
		for _, role := range []string{"processor", "relay"} {
			awaitEqual(t, []int{count, count, count, count}, "the "+role+"'s running and standby partitions", func() []int {
				return []int{a.runningPartitions(role), b.runningPartitions(role), a.partitionsIn(role, "standby"), b.partitionsIn(role, "standby")}
			})
		}
	}
	termsOfOldPartitions := func() (terms int) {
		for _, r := range in.read("processor-changelog") {
			if string(r.Key) == "\x00owner" && r.Partition < partitions {
				terms++
			}
		}
		return terms
	}
	awaitEach(2)
	in.endCalls(1, 20)
	billing.awaitCharges(20)
	termsBefore := termsOfOldPartitions()

	in.grow(8)
	awaitEach(4)
	in.awaitGrownPositions("processor") // No record has come since the growth, so the owners were woken.
	want := in.endCalls(1, 60)          // These go to the old partitions, which forward to the new.
	assert.Equal(t, want, billing.awaitCharges(60))
	assert.Equal(t, termsBefore, termsOfOldPartitions())

	a.kill()
	b.awaitPartitions("running", 8)
	want = in.endCalls(1, 80)
	assert.Equal(t, want, billing.awaitCharges(80))
}

// The process of the last release is paused during the growth, so that the command does not see it.
func TestAProcessOfTheLastReleaseThatComesBackAfterAGrowthHandlesNothing(t *testing.T) {
	billing := newEndpoint(t, true)
	in := newInstallation(t, billing.as("billing"))
	older := in.runLastRelease("processor,relay")
	newer := in.run("processor,relay")
	roles := []string{"processor", "relay"}
	for _, role := range roles {
		awaitShared(t, role, older, newer)
	}
	older.signal(syscall.SIGSTOP)
	for _, role := range roles {
		awaitShared(t, role, newer)
	}
	in.grow(8)
	for _, role := range roles {
		in.awaitGrownPositions(role)
	}

	older.signal(syscall.SIGCONT)
	for _, role := range roles {
		eventually(t, "the older "+role+" has joined and has nothing", func() bool {
			groups, err := in.admin.DescribeGroups(t.Context(), in.name+"-"+role)
			group := groups[in.name+"-"+role]
			return err == nil && group.State == "Stable" && len(group.Members) == 2 &&
				older.metric("ringonce_partition_state", `role="`+role+`"`) == 0 && newer.runningPartitions(role) == 8
		})
	}
	want := in.endCalls(1, 20)
	assert.Equal(t, want, billing.awaitCharges(20))

	newer.stop()
	for _, role := range roles {
		awaitEqual(t, partitions, "the stopped partitions of the "+role, func() int { return older.partitionsIn(role, "stopped") })
	}
	status, _ := older.get("/readyz")
	require.NotEqual(t, http.StatusOK, status)
	for _, line := range older.logged("partition stopped") {
		assert.Contains(t, line.Error, "the input position has format version 2")
	}
}
