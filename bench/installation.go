package main

import (
	"crypto/rand"
	"encoding/json"
	"fmt"
	"iter"
	"os"
	"path/filepath"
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

// installation is a set of topics, with ringonce's default settings but for those that it is given.
type installation struct {
	*bench
	name       string
	partitions int
	settings   settings
}

// settings are further YAML.
type settings struct{ top, kafka, source string }

func (b *bench) install(partitions int, more settings) *installation {
	in := &installation{b, "bench-" + strings.ToLower(rand.Text()[:8]), partitions, more}
	b.command(b.ringonce, "topics", "create", "--config", in.configure(b.newDir()).file)
	return in
}

func (in *installation) topic(name string) string { return in.name + "." + name }

// remove deletes its topics, and those of the other contenders.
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
	file, gateway, admin string
}

func (in *installation) configure(dir string) *instance {
	i := &instance{file: filepath.Join(dir, "ringonce.yaml"), gateway: in.freeAddress(), admin: in.freeAddress()}
	check(os.WriteFile(i.file, fmt.Appendf(nil, `
name: %s
data_dir: %s/data
kafka: {brokers: [%s], partitions: %d, %s}
gateway: {listen: %q, public_url: %q}
admin: {listen: %q}
sources: {voice: {provider: twilio, secrets: [%q], %s}}
%s`, in.name, dir, in.kafka.seeds, in.partitions, in.settings.kafka, i.gateway, publicURL, i.admin, authToken, in.settings.source, in.settings.top), 0o600))
	return i
}

// start does not wait until it is ready.
func (in *installation) start(roles string) *instance {
	dir := in.newDir()
	i := in.configure(dir)
	i.process = in.launch(dir, in.ringonce, "run", "--roles", roles, "--config", i.file)
	if in.profiles != "" {
		i.stopBy = syscall.SIGUSR1
	}
	return i
}

func (in *installation) startReady(roles string) *instance {
	i := in.start(roles)
	in.awaitReady(i.process, i.admin)
	return i
}

func (in *installation) secret() (secret []byte) {
	in.readAll(in.topic("meta"), func(r *kgo.Record) {
		var meta struct{ Secret []byte }
		if check(json.Unmarshal(r.Value, &meta)); secret == nil {
			secret = meta.Secret
		}
	})
	return secret
}

// produce writes deliveries to the events topic, as a gateway would, and returns how many.
func (in *installation) produce(deliveries iter.Seq[delivery]) (count int) {
	var failed atomic.Pointer[error]
	promise := func(_ *kgo.Record, err error) {
		if err != nil {
			failed.Store(&err)
		}
	}
	for d := range deliveries {
		in.kafka.client.Produce(in.ctx, d.record(in.topic("events")), promise)
		count++
	}
	check(in.kafka.client.Flush(in.ctx))
	if err := failed.Load(); err != nil {
		check(*err)
	}
	return count
}
