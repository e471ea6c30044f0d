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

// pollInterval is how often Watch reads the files.
const pollInterval = time.Second

// digests has the SHA-256 of each file that was read, by path. The digest of a file that could not
// be read is zero.
type digests map[string][sha256.Size]byte

// readOnceMarker is a key of digests, and no path. It is present if any of the files is a pipe or a
// terminal, which can be read only once.
const readOnceMarker = ""

// read returns a file's content, and records its digest.
func (all digests) read(path string) ([]byte, error) {
	content, err := os.ReadFile(filepath.Clean(path))
	if info, statErr := os.Stat(path); statErr == nil && !info.Mode().IsRegular() && !info.IsDir() {
		all[readOnceMarker] = [sha256.Size]byte{}
	}
	if err != nil {
		all[path] = [sha256.Size]byte{}
		return nil, err
	}
	all[path] = sha256.Sum256(content)
	return content, nil
}

// origin is the file that a configuration came from. All versions of that configuration share it.
type origin struct {
	path string
	// files has the digests from when Load read the files.
	files digests
	// loaded is the configuration as Load returned it. Edits are compared with this, because the
	// program may have set fields of its own Config since.
	loaded Config
	// latest is the last edit that was accepted, or nil.
	latest atomic.Pointer[Config]
}

// Current returns the configuration with the last edit that [Config.Watch] has accepted, or c itself
// if there has been none. A reload never changes an existing Config. The roles call Current
// themselves, so they need not be told of a reload. It is safe for concurrent use.
func (c *Config) Current() *Config {
	if c.origin != nil {
		if latest := c.origin.latest.Load(); latest != nil {
			return latest
		}
	}
	return c
}

// Watch reloads the configuration whenever its files change, until ctx ends. Those are the file that
// [Load] read, and the files that it names with ${file:PATH}. An edit shows in [Config.Current]
// within about two seconds. Call Watch once.
//
// After each edit, Watch calls report with nil, or with the reason why it refused the edit. An edit
// that has a mistake, or changes a setting that needs a restart, is refused whole. The old
// configuration then stays in force, including any token or secret that the edit removed.
//
// Watch returns at once if c came from [Parse], or if any of the files is a pipe.
func (c *Config) Watch(ctx context.Context, report func(error)) {
	if c.origin == nil {
		return
	}
	if _, isReadOnce := c.origin.files[readOnceMarker]; isReadOnce {
		return
	}
	ticker := time.NewTicker(pollInterval)
	defer ticker.Stop()
	tried := c.origin.files    // at the last load or reload, even if that was refused
	previous := c.origin.files // at the last poll
	for {
		select {
		case <-ctx.Done():
			return
		case <-ticker.C:
		}
		current := digests{}
		for path := range tried {
			_, _ = current.read(path) // a failure shows as a digest of zero
		}
		// Two polls must agree, so that a file which is still being written is not loaded.
		if maps.Equal(current, previous) && !maps.Equal(current, tried) {
			tried = digests{}
			report(c.reload(tried))
		}
		previous = current
	}
}

// reload reads the configuration again and, if the edit is acceptable, makes it the current one. It
// records in files what it has read.
func (c *Config) reload(files digests) error {
	path := c.origin.path
	text, err := files.read(path)
	if err != nil {
		return fmt.Errorf("read the configuration: %w", err)
	}
	// Empty text is valid, but would remove every source and destination.
	if len(bytes.TrimSpace(text)) == 0 {
		return fmt.Errorf("%s is empty", path)
	}
	edited, err := parse(path, text, files)
	if err != nil {
		return err
	}
	// Whatever still differs, once the reloadable settings have been copied, needs a restart.
	reloaded := c.origin.loaded.withReloadable(edited)
	if keys := differingKeys("", reflect.ValueOf(*reloaded), reflect.ValueOf(*edited)); len(keys) > 0 {
		return fmt.Errorf("%s: a change of %s needs a restart; until then, no part of the edit counts",
			path, strings.Join(keys, ", "))
	}
	c.origin.latest.Store(c.withReloadable(edited))
	return nil
}

// withReloadable returns a copy of c that takes from edited each setting which can change while a
// process runs. This function is the only list of those settings.
func (c *Config) withReloadable(edited *Config) *Config {
	next := *c
	next.Sources = edited.Sources
	next.Destinations = edited.Destinations
	next.Kafka.DefaultSource = edited.Kafka.DefaultSource
	next.Kafka.Partitions = edited.Kafka.Partitions // A running process takes the count from Kafka.
	next.Gateway.PublicURL = edited.Gateway.PublicURL
	next.Operations.Kinds = edited.Operations.Kinds
	next.Operations.Clients = edited.Operations.Clients
	next.Admin.Users = edited.Admin.Users
	next.Admin.OIDC = c.Admin.OIDC.withReloadable(edited.Admin.OIDC)
	next.warnings = edited.warnings
	// Turning alerts or SASL on or off needs a restart.
	if c.Alerts.URL != "" && edited.Alerts.URL != "" {
		next.Alerts.URL = edited.Alerts.URL
		next.Alerts.Secrets = edited.Alerts.Secrets
	}
	if c.Kafka.SASL != nil && edited.Kafka.SASL != nil {
		sasl := *c.Kafka.SASL
		sasl.Username = edited.Kafka.SASL.Username
		sasl.Password = edited.Kafka.SASL.Password
		sasl.ClientID = edited.Kafka.SASL.ClientID
		sasl.ClientSecret = edited.Kafka.SASL.ClientSecret
		next.Kafka.SASL = &sasl
	}
	return &next
}

// differingKeys lists the paths of the keys in which two structs of one type differ. It gives no
// values, since those may be secrets.
func differingKeys(prefix string, a, b reflect.Value) (keys []string) {
	for i := range a.NumField() {
		key := a.Type().Field(i).Tag.Get("yaml")
		switch {
		case key == "":
			// The field is not a setting.
		case a.Field(i).Kind() == reflect.Struct:
			keys = append(keys, differingKeys(prefix+key+".", a.Field(i), b.Field(i))...)
		case !reflect.DeepEqual(a.Field(i).Interface(), b.Field(i).Interface()):
			keys = append(keys, prefix+key)
		}
	}
	return keys
}
