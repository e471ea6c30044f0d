package config

import (
	"net"
	"net/url"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/ringonce/ringonce/internal/base/timeutil"
)

const (
	minMemory = 128 << 20
	minBody   = 1 << 10
	maxBody   = 16 << 20
)

// nameSyntax matches the names that are safe in a topic's name, a URL's path and a metric's label.
var nameSyntax = regexp.MustCompile(`^[A-Za-z0-9][A-Za-z0-9._-]{0,99}$`)

const nameAdvice = "use up to 100 letters, digits, dots, dashes and underscores, starting with a letter or digit"

// validate checks a decoded configuration, and records each problem. It also normalises spellings,
// and fills in the defaults that depend on other values.
func (d *document) validate(cfg *Config) {
	if !nameSyntax.MatchString(cfg.Name) {
		d.fail("name", "%q can't start a topic's name; %s", cfg.Name, nameAdvice)
	}
	if cfg.DataDir == "" {
		d.fail("data_dir", "it is empty; name a directory, or remove the key")
	}
	if cfg.Memory < minMemory {
		d.fail("memory", "it must be at least 128MiB")
	}
	d.validateKafka(&cfg.Kafka)
	d.validateListeners(cfg)
	d.validateDedupAndCalls(cfg)
	d.validateUsage(&cfg.Usage)
	d.validateAdmin(&cfg.Admin)
	d.validateListenersTLS(cfg)
	d.validateSources(cfg)
	d.validateDestinations(cfg)
	d.validateOperations(cfg)
}

// validateListeners checks the gateway's settings, and the admin listener's address.
func (d *document) validateListeners(cfg *Config) {
	d.checkAddress("gateway.listen", cfg.Gateway.Listen, "0.0.0.0:8080")
	d.checkAddress("admin.listen", cfg.Admin.Listen, "127.0.0.1:8081")
	// Port 0 lets the system choose a free port for each listener.
	if cfg.Gateway.Listen == cfg.Admin.Listen && !strings.HasSuffix(cfg.Admin.Listen, ":0") {
		d.fail(d.firstPresent("admin.listen", "gateway.listen"),
			"the gateway and the admin listener have the same address; give each its own port")
	}
	if cfg.Gateway.MaxBody < minBody || cfg.Gateway.MaxBody > maxBody {
		d.fail("gateway.max_body", "it must be between 1KiB and 16MiB")
	}
	if cfg.Gateway.SpoolSize < cfg.Gateway.MaxBody {
		d.fail("gateway.spool_size", "it must be at least gateway.max_body")
	}
	d.checkPositive("gateway.max_connections", cfg.Gateway.MaxConnections)
	if cfg.Gateway.PublicURL == "" {
		return
	}
	public := d.checkURL("gateway.public_url", cfg.Gateway.PublicURL, "https://hooks.example.com")
	if public != nil && (public.RawQuery != "" || strings.Contains(public.Path+"/", "/v1/hooks/")) {
		d.fail("gateway.public_url", "give only the part before /v1/hooks, such as https://hooks.example.com")
	}
}

// validateDedupAndCalls checks the sections dedup and calls.
func (d *document) validateDedupAndCalls(cfg *Config) {
	d.checkAtLeast("dedup.bucket", cfg.Dedup.Bucket, time.Millisecond)
	d.checkAtLeast("dedup.window", cfg.Dedup.Window, time.Second)
	d.checkAtLeast("calls.timeout", cfg.Calls.Timeout, time.Second)
	d.checkPositive("calls.max_events", cfg.Calls.MaxEvents)
	if !d.failed("dedup.window") && cfg.Dedup.Window < cfg.Kafka.EventsRetention {
		d.fail(d.firstPresent("dedup.window", "kafka.events_retention"),
			"dedup.window (%s) is shorter than kafka.events_retention (%s), "+
				"so a rewind could read events whose receipts have expired; raise the window or lower the retention",
			timeutil.Format(cfg.Dedup.Window), timeutil.Format(cfg.Kafka.EventsRetention))
	}
}

// firstPresent chooses at which of two conflicting keys to report a problem: the first if the file
// sets it, and otherwise the second.
func (d *document) firstPresent(first, second string) string {
	if d.has(first) {
		return first
	}
	return second
}

func (d *document) checkAtLeast(path string, value, least time.Duration) {
	if value < least {
		d.fail(path, "it must be at least %s", timeutil.Format(least))
	}
}

func (d *document) checkPositive(path string, value int) {
	if value < 1 {
		d.fail(path, "it must be at least 1")
	}
}

func (d *document) checkAddress(path, address, example string) {
	_, port, err := net.SplitHostPort(address)
	if err == nil {
		_, err = strconv.ParseUint(port, 10, 16)
	}
	if err != nil {
		d.fail(path, "it is not an address; write HOST:PORT, such as %s", example)
	}
}

// checkURL returns the parsed http or https URL, or nil after a problem. The problem does not repeat
// the text, which may have a password.
func (d *document) checkURL(path, text, example string) *url.URL {
	parsed, err := url.Parse(text)
	if err != nil || parsed.Hostname() == "" || (parsed.Scheme != "http" && parsed.Scheme != "https") {
		d.fail(path, "it is not an http or https URL; write it like %s", example)
		return nil
	}
	return parsed
}

// checkChoice checks that a value is one of choices, in any letter case. It sets the value to the
// spelling in choices.
func (d *document) checkChoice(path string, value *string, choices ...string) {
	i := slices.IndexFunc(choices, func(choice string) bool { return strings.EqualFold(choice, *value) })
	switch {
	case i >= 0:
		*value = choices[i]
	case *value == "":
		d.fail(path, "it is missing; use one of %s", strings.Join(choices, ", "))
	default:
		d.fail(path, "%q is not known; %s", *value, suggest(*value, choices))
	}
}

// refuseKeys records a problem, with the reason why, for each of the keys that the file sets under path.
func (d *document) refuseKeys(path, why string, keys ...string) {
	for _, key := range keys {
		if d.has(path + "." + key) {
			d.fail(path+"."+key, "%s; remove this key", why)
		}
	}
}
