package config

import (
	"bytes"
	"context"
	"crypto/sha256"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"reflect"
	"strings"
	"sync/atomic"
	"time"
)

// lookEvery is how often the files are read. They must be the same twice, so that one which is being written is not taken.
const lookEvery = time.Second

// notAFile is among the digests if one is of a pipe or a terminal, which can be read only once.
const notAFile = ""

// digests are of files, by path. That of one which can't be read is zero.
type digests map[string][sha256.Size]byte

func (all digests) read(path string) ([]byte, error) {
	content, err := os.ReadFile(filepath.Clean(path))
	if info, statErr := os.Stat(path); statErr == nil && !info.Mode().IsRegular() && !info.IsDir() {
		all[notAFile] = [sha256.Size]byte{}
	}
	if all[path] = sha256.Sum256(content); err != nil {
		all[path] = [sha256.Size]byte{}
	}
	return content, err
}

// origin is the file that a configuration came from.
type origin struct {
	path  string
	files digests
	// loaded is as the file had it, whatever its user has set since.
	loaded Config
	latest atomic.Pointer[Config]
}

// Current is the configuration with the last edit that [Config.Watch] has taken. The roles call it for themselves.
func (c *Config) Current() *Config {
	if c.origin != nil {
		if latest := c.origin.latest.Load(); latest != nil {
			return latest
		}
	}
	return c
}

// Watch takes edits of the file that [Load] read, and of those that it names with ${file:PATH}, until ctx ends.
// After each it calls report, with nil or with why the edit was not taken. Call it once.
func (c *Config) Watch(ctx context.Context, report func(error)) {
	if c.origin == nil {
		return
	}
	if _, isReadOnce := c.origin.files[notAFile]; isReadOnce {
		return
	}
	ticker := time.NewTicker(lookEvery)
	defer ticker.Stop()
	for tried, seen := c.origin.files, c.origin.files; ; {
		select {
		case <-ctx.Done():
			return
		case <-ticker.C:
		}
		now := digests{}
		for path := range tried {
			_, _ = now.read(path) // its digest tells
		}
		if isSettled := maps.Equal(now, seen); isSettled && !maps.Equal(now, tried) {
			tried = digests{}
			report(c.reload(tried))
		}
		seen = now
	}
}

func (c *Config) reload(files digests) error {
	path := c.origin.path
	text, err := files.read(path)
	if err != nil {
		return fmt.Errorf("read the configuration: %w", err)
	}
	if len(bytes.TrimSpace(text)) == 0 {
		return fmt.Errorf("%s is empty", path)
	}
	edited, err := parse(path, text, files)
	if err != nil {
		return err
	}
	if fixed := differences("", reflect.ValueOf(*c.origin.loaded.with(edited)), reflect.ValueOf(*edited)); len(fixed) > 0 {
		return fmt.Errorf("%s: a change of %s needs a restart; until then, no part of the edit counts", path, strings.Join(fixed, ", "))
	}
	c.origin.latest.Store(c.with(edited))
	return nil
}

// with gives a copy that has the keys of an edit which can change while a process runs.
func (c *Config) with(edited *Config) *Config {
	next := *c
	next.Sources, next.Kafka.DefaultSource, next.Gateway.PublicURL = edited.Sources, edited.Kafka.DefaultSource, edited.Gateway.PublicURL
	next.Destinations, next.Operations.Kinds, next.Operations.Clients = edited.Destinations, edited.Operations.Kinds, edited.Operations.Clients
	next.Admin.Users, next.warnings = edited.Admin.Users, edited.warnings
	if c.Alerts.URL != "" && edited.Alerts.URL != "" {
		next.Alerts.URL, next.Alerts.Secrets = edited.Alerts.URL, edited.Alerts.Secrets
	}
	if c.Kafka.SASL != nil && edited.Kafka.SASL != nil {
		next.Kafka.SASL = new(*c.Kafka.SASL)
		next.Kafka.SASL.Username, next.Kafka.SASL.Password = edited.Kafka.SASL.Username, edited.Kafka.SASL.Password
		next.Kafka.SASL.ClientID, next.Kafka.SASL.ClientSecret = edited.Kafka.SASL.ClientID, edited.Kafka.SASL.ClientSecret
	}
	return &next
}

// differences names keys, and never their values.
func differences(prefix string, a, b reflect.Value) (keys []string) {
	for i := range a.NumField() {
		switch key := a.Type().Field(i).Tag.Get("yaml"); {
		case key == "":
		case a.Field(i).Kind() == reflect.Struct:
			keys = append(keys, differences(prefix+key+".", a.Field(i), b.Field(i))...)
		case !reflect.DeepEqual(a.Field(i).Interface(), b.Field(i).Interface()):
			keys = append(keys, prefix+key)
		}
	}
	return keys
}
