package relay

import (
	"fmt"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
)

func TestTheOutboxWaitsOnlyWhileABacklogFlowsAndIsFarFromExpiring(t *testing.T) {
	backlogAged := func(age time.Duration) *partition {
		p, b := newPartition(t)
		p.configure("billing" + b.settings("concurrency: 1"))
		for i := range 2 * backlogSize {
			p.publish(fmt.Sprint("CA", i))
		}
		p.now = p.now.Add(age)
		p.commit()
		return p
	}

	p := backlogAged(time.Hour)
	assert.True(t, p.task.IsBusy())
	assert.Equal(t, p.outbox[0].Timestamp, p.task.Destinations()[0].WaitingSince, "an alert must see what waits in the outbox")
	p.now = p.now.Add(maxBacklogWait)
	p.finish()
	assert.False(t, p.task.IsBusy(), "a slow destination")

	assert.False(t, backlogAged(p.cfg.Kafka.OutboxRetention/2).task.IsBusy(), "an old backlog")
}

func TestAFewOldDeliveriesDoNotMakeTheRelayReadAWholeBacklog(t *testing.T) {
	p, b := newPartition(t)
	p.configure("billing" + b.settings("concurrency: 1"))
	for i := range backlogSize / 2 {
		p.publish(fmt.Sprint("CAold", i))
	}
	p.commit()
	p.now = p.now.Add(maxBacklogWait)
	p.finish()
	assert.False(t, p.task.IsBusy(), "few deliveries")

	for i := range 2 * backlogSize {
		p.publish(fmt.Sprint("CAnew", i))
	}
	p.finish()
	assert.True(t, p.task.IsBusy(), "a backlog that has just begun")

	p.now = p.now.Add(maxBacklogWait)
	p.finish()
	assert.False(t, p.task.IsBusy(), "a backlog that lasts")
}

func TestTheOutboxWaitsBrieflyWhileLeasesTakeMuchOfTheirMemory(t *testing.T) {
	p, b := newPartition(t)
	p.configure("billing" + b.settings("concurrency: 1"))
	p.publish("CA1")
	p.finish()
	assert.False(t, p.task.IsBusy(), "one lease")

	p.task.queues[0].leasedBytes.Add(p.task.leasedBytesLimit() / 2)
	p.finish()
	assert.True(t, p.task.IsBusy())

	p.now = p.now.Add(maxLeasesWait)
	p.finish()
	assert.False(t, p.task.IsBusy(), "requests that hang")
}
