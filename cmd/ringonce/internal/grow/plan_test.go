package grow

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/ringonce/ringonce/internal/kafka"
	"github.com/ringonce/ringonce/internal/partitioning"
)

func TestWhichCountsAnInstallationCanGrowTo(t *testing.T) {
	settled := kafka.Counts{All: partitioning.History{4, 8}, Open: partitioning.History{4, 8}}
	growing := kafka.Counts{All: partitioning.History{4, 8}, Open: partitioning.History{4}}
	for _, c := range []struct {
		counts        kafka.Counts
		events, count int32
		refusal       string
	}{
		{settled, 8, 8, ""},
		{settled, 8, 24, ""},
		{settled, 16, 16, ""},
		{settled, 9, 16, ""},
		{settled, 8, 4, "can't be lowered"},
		{settled, 8, 12, "12 is not a multiple of today's count, 8; the next count that fits is 16"},
		{settled, 9, 8, "events has 9 partitions already, and Kafka can't remove any; the next count that fits is 16"},
		{settled, 20, 16, "the next count that fits is 24"},
		{settled, 4097, 4096, "over the limit of 4096"},
		{growing, 8, 8, ""},
		{growing, 10, 8, ""},
		{growing, 8, 4, "finish it first, with `ringonce topics grow --partitions 8`"},
		{growing, 8, 16, "the growth to 8 partitions is unfinished"},
	} {
		err := checkCount(c.count, c.counts, []Topic{{"outbox", 8}, {"events", c.events}})
		if c.refusal == "" {
			assert.NoError(t, err, "%+v", c)
		} else {
			assert.ErrorContains(t, err, c.refusal, "%+v", c)
		}
	}
}
