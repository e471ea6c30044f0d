package test

import (
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestAStoppedInstallationGrows(t *testing.T) {
	in := newInstallation(t)
	in.createTopics()
	in.grow(8)
	in.grow(8)
	checked := ringonce(t, "topics", "check", "--config", in.configFile())
	assert.Zero(t, checked.code, "%+v", checked)
	assert.Contains(t, checked.stdout, "kafka.partitions is 4, but this installation has grown to 8")
}
