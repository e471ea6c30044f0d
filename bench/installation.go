package main

import (
	"crypto/rand"
	"encoding/json"
	"fmt"
	"io"
	"iter"
	"net/http"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"sync/atomic"
	"syscall"

	"github.com/twmb/franz-go/pkg/kgo"
)

const (
	usualPartitions = 12
	publicURL       = "https://hooks.example.com"
	authToken       = "0123456789abcdef0123456789abcdef"
)

// installation is a ringonce installation with topics of its own. It has the default configuration,
// except for its settings.
type installation struct {
	*bench
	name       string
	partitions int
	settings   settings
	// binary is the build of ringonce that its processes run.
	binary string
}

// settings has YAML to add to the configuration: at the top level, under kafka, under admin, and under the source.
type settings struct{ top, kafka, admin, source string }

// install creates the topics of a new installation.
func (b *bench) install(partitions int, more settings) *installation {
	return b.installWith(b.ringonce, partitions, more)
}

// installWith is like [bench.install], for any build of ringonce.
func (b *bench) installWith(binary string, partitions int, more settings) *installation {
	name := "bench-" + strings.ToLower(rand.Text()[:8])
	in := &installation{bench: b, name: name, partitions: partitions, settings: more, binary: binary}
	b.command(binary, "topics", "create", "--config", in.configure(b.newDir()).file)
	return in
}

func (in *installation) topic(name string) string { return in.name + "." + name }

// remove deletes the installation's topics, including those that were made for the other contenders.
func (in *installation) remove() {
	for _, topic := range must(in.kafka.admin.ListTopics(in.ctx)).Names() {
		if strings.HasPrefix(topic, in.name) {
			must(in.kafka.admin.DeleteTopic(in.ctx, topic))
		}
	}
}

// instance is one ringonce process.
type instance struct {
	*process
	file           string // the configuration
	gateway, admin string // the listeners' addresses
}

// metric returns the sum of a metric's series.
func (i *instance) metric(name string) (sum int64) {
	response := must(http.Get("http://" + i.admin + "/metrics")) //nolint:bodyclose // closed below
	page := must(io.ReadAll(response.Body))
	check(response.Body.Close())
	for line := range strings.Lines(string(page)) {
		if strings.HasPrefix(line, name+"{") || strings.HasPrefix(line, name+" ") {
			value := line[strings.LastIndexByte(line, ' '):]
			sum += int64(must(strconv.ParseFloat(strings.TrimSpace(value), 64)))
		}
	}
	return sum
}

// configure writes a configuration file into dir. The instance that it returns has no process yet.
func (in *installation) configure(dir string) *instance {
	i := &instance{file: filepath.Join(dir, "ringonce.yaml"), gateway: in.freeAddress(), admin: in.freeAddress()}
	text := fmt.Appendf(nil, `
name: %s
data_dir: %s/data
kafka: {brokers: [%s], partitions: %d, %s}
gateway: {listen: %q, public_url: %q}
admin: {listen: %q, %s}
sources: {voice: {provider: twilio, secrets: [%q], %s}}
%s`,
		in.name, dir, in.kafka.seeds, in.partitions, in.settings.kafka, i.gateway, publicURL,
		i.admin, in.settings.admin, authToken, in.settings.source, in.settings.top)
	check(os.WriteFile(i.file, text, 0o600))
	return i
}

// start starts a ringonce process with the given roles, and does not wait until it is ready.
func (in *installation) start(roles string) *instance {
	dir := in.newDir()
	i := in.configure(dir)
	i.process = in.launch(dir, in.binary, "run", "--roles", roles, "--config", i.file)
	if in.profiled[in.binary] {
		i.stopBy = syscall.SIGUSR1 // see profilerSource
	}
	return i
}

func (in *installation) startReady(roles string) *instance {
	i := in.start(roles)
	in.awaitReady(i.process, i.admin)
	return i
}

// secret returns the installation secret, with which Kafka Streams derives the same keys as ringonce.
func (in *installation) secret() (secret []byte) {
	in.readAll(in.topic("meta"), func(r *kgo.Record) {
		var meta struct{ Secret []byte }
		check(json.Unmarshal(r.Value, &meta))
		if secret == nil {
			secret = meta.Secret
		}
	})
	return secret
}

// produce writes callbacks to the events topic, as a gateway would, and returns their number.
func (in *installation) produce(callbacks iter.Seq[callback]) (count int) {
	in.produceRecords(func(yield func(*kgo.Record) bool) {
		for cb := range callbacks {
			count++
			yield(cb.record(in.topic("events")))
		}
	})
	return count
}

// produceRecords writes all the records, and waits until Kafka has them.
func (in *installation) produceRecords(records iter.Seq[*kgo.Record]) {
	var failed atomic.Pointer[error]
	promise := func(_ *kgo.Record, err error) {
		if err != nil {
			failed.Store(&err)
		}
	}
	for record := range records {
		in.kafka.client.Produce(in.ctx, record, promise)
	}
	check(in.kafka.client.Flush(in.ctx))
	if err := failed.Load(); err != nil {
		check(*err)
	}
}
