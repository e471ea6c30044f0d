package test

import (
	"os"
	"path/filepath"
	"slices"

	"github.com/stretchr/testify/require"
)

// The number of processes stays between these two.
const (
	fewestProcesses = 3
	mostProcesses   = 5
)

// slotChoices is a multiple of every possible number of slots. A random number below it chooses each slot
// equally often, and what the seed decides later does not depend on how many slots there are.
const slotChoices = 60

// slot is a place for one process. Its disk, its address and its proxy to Kafka stay when the process is
// replaced.
type slot struct {
	*process
	proxy *proxy
	// dir has the configuration file and the data_dir.
	dir string
	// own are the settings that only this slot has.
	own []setting
	// address is where the other processes reach this one, and cutOff closes that address.
	address string
	cutOff  func()
}

func (s *slot) config() string { return filepath.Join(s.dir, "ringonce.yaml") }

// crash kills the process, and closes its address as the operating system would.
func (s *slot) crash() {
	s.kill()
	s.cutOff()
}

// shutDown stops the process with SIGTERM, and then closes its address.
func (s *slot) shutDown() {
	s.stop()
	s.cutOff()
}

// deleteState deletes all of the data_dir but the spool, whose events are nowhere else.
func (s *slot) deleteState() {
	entries, err := os.ReadDir(s.dataDir())
	require.NoError(s.t, err)
	for _, entry := range entries {
		if entry.Name() != "spool.db" {
			require.NoError(s.t, os.RemoveAll(filepath.Join(s.dataDir(), entry.Name())))
		}
	}
}

// addProcess starts one more process. It takes the slot of a process that has left, if there is one, so
// that the slot's spool is drained.
func (c *campaign) addProcess() *slot {
	var s *slot
	if len(c.vacant) > 0 {
		s = c.vacant[0]
		c.vacant = c.vacant[1:]
	} else {
		s = c.newSlot()
	}
	c.start(s)
	c.mu.Lock()
	defer c.mu.Unlock()
	c.slots = append(c.slots, s)
	return s
}

func (c *campaign) newSlot() *slot {
	proxy, throughProxy := c.startProxy()
	s := &slot{proxy: proxy, dir: c.t.TempDir(), address: freeAddress(c.test)}
	s.own = []setting{throughProxy, {"data_dir", filepath.Join(s.dir, "data")}, {"admin.advertise", s.address}}
	return s
}

// start starts a process in a slot. It does not wait until the process is ready, because the brokers may
// be down.
func (c *campaign) start(s *slot) {
	c.writeConfig(s)
	p := launchBinary(c.t, c.binary, environment(), "run", "--config", s.config())
	s.cutOff = forward(c.test, s.address, p)
	c.mu.Lock()
	defer c.mu.Unlock()
	s.process = p
	c.started = append(c.started, p)
}

// writeConfig replaces a slot's configuration file with one that has the campaign's present settings.
func (c *campaign) writeConfig(s *slot) {
	written := c.configFile(slices.Concat(c.edited, s.own)...)
	require.NoError(c.t, os.Rename(written, s.config()))
}

// anyProcess returns the process of the slot that any number chooses. That process may be dead just now.
// Any goroutine may call it.
func (c *campaign) anyProcess(choice int) *process {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.slots[choice%len(c.slots)].process
}

// scale adds a process, or stops the one in the slot at index. It goes the other way if it has reached a limit.
func (c *campaign) scale(index int, up bool) {
	if len(c.slots) == fewestProcesses || (up && len(c.slots) < mostProcesses) {
		c.addProcess()
		return
	}
	leaving := c.slots[index]
	c.mu.Lock()
	c.slots = slices.Delete(c.slots, index, index+1)
	c.mu.Unlock()
	leaving.shutDown()
	leaving.deleteState()
	c.vacant = append(c.vacant, leaving)
}

// drainSpools starts the processes that have left once more, and waits until every spool is empty.
func (c *campaign) drainSpools() {
	for len(c.vacant) > 0 {
		c.addProcess()
	}
	for _, s := range c.slots {
		s.awaitReady().awaitDrained()
	}
}
