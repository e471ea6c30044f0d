package test

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kmsg"
)

func TestG1_AGatewayWhoseMetadataLacksTheNewPartitionsStoresEveryEvent(t *testing.T) {
	in := newInstallation(t)
	proxy, throughProxy := in.startProxy()
	hideNewPartitions := func(response kmsg.Response, _ int) {
		metadata, isMetadata := response.(*kmsg.MetadataResponse)
		if !isMetadata {
			return
		}
		for i := range metadata.Topics {
			topic := &metadata.Topics[i]
			topic.Partitions = slices.DeleteFunc(topic.Partitions, func(p kmsg.MetadataResponseTopicPartition) bool { return p.Partition >= partitions })
		}
	}
	proxy.rewrite.Store(&hideNewPartitions)
	gateway := in.run("gateway", throughProxy)
	want := byCall{}
	gateway.sendEnds(1, 10, want)

	in.grow(8)
	gateway.awaitGatewayCount(8)
	gateway.sendEnds(1, 40, want)
	assert.Len(t, in.ends("events"), partitions)
	in.run("processor")
	assert.Equal(t, want, in.effects())
}

func TestG1_ASpoolAndAnImportWriteAcrossAGrowth(t *testing.T) {
	in := newInstallation(t, spoolOn)
	proxy, throughProxy := in.startProxy()
	gateway := in.run("gateway", throughProxy)
	want := byCall{}
	gateway.sendEnds(1, 10, want)
	gateway.awaitDrained()

	proxy.every(kmsg.Produce, cut)
	gateway.sendEnds(1, 30, want)
	in.grow(8)
	gateway.awaitGatewayCount(8)
	gateway.sendEnds(21, 60, want)
	proxy.heal()
	gateway.awaitDrained()

	var bodies []string
	for i := 41; i <= 100; i++ {
		callSID := fmt.Sprint("CA", i)
		bodies = append(bodies, nativeEnd(callSID, 42))
		want[callSID] = []string{"call.ended completed 42"}
	}
	before := in.ends("events")
	imported := ringonce(t, "import", "bot", writeFile(t, strings.Join(bodies, "\n")), "--config", in.configFile())
	require.Zero(t, imported.code, "%+v", imported)
	assert.Greater(t, in.ends("events")[7], before[7], "an import uses the new count, whatever its file says")

	in.run("processor")
	assert.Equal(t, want, in.effects())
}
