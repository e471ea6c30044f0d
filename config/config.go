// Package config loads, validates and reloads ringonce's YAML configuration.
//
// A [Config] from [Load] or [Parse] has every default filled in, and is valid. The other packages
// rely on that, so start from one of those functions rather than from a struct literal. Every error
// names the line and the fix, and none repeats a secret.
//
// The defaults that the fields' comments give apply to a key that the file leaves out. A change of
// a setting needs a restart, unless its comment says that it is reloaded: see [Config.Watch].
// docs/reference/configuration.md describes the same keys for operators.
package config

// A file is read in three steps, which load.go runs and which report to one document (document.go):
//
//  1. defaults, below, gives the starting values.
//  2. decode.go walks the YAML tree, expands variables (expand.go) and parses values (scalar.go).
//  3. validate.go and the validate_*.go files check the result, and fill in dependent defaults.
//
// A new key needs a field with a yaml tag, a default, a check, and a row in the reference page.

import (
	"time"

	"github.com/ringonce/ringonce/internal/base/memory"
)

const day = 24 * time.Hour

// Config is a whole configuration file. Do not change a Config once a role has been given it.
type Config struct {
	// Name is the installation's name, and the prefix of its topics, consumer groups and
	// transactional ids. The default is "ringonce". Another name is another installation, which
	// knows none of this installation's events.
	Name string `yaml:"name"`
	// DataDir is the directory for the local state and the spool. The default is "./ringonce-data".
	// Each process that has either needs a directory of its own. Local state can be restored from
	// Kafka, but the spool may hold the only copy of an event.
	DataDir string `yaml:"data_dir"`
	// Memory is the memory for each role that the process runs, so a process with three roles may
	// use three times as much. The default is 256 MiB, and the minimum is 128 MiB.
	Memory Bytes `yaml:"memory"`
	// Kafka says how to reach the cluster, and how to create the topics.
	Kafka Kafka `yaml:"kafka"`
	// Gateway configures the listener for webhooks and operations.
	Gateway Gateway `yaml:"gateway"`
	// Admin configures the listener for health checks, metrics, the admin API and the console.
	Admin Admin `yaml:"admin"`
	// Dedup says for how long, and how finely, duplicates are recognised.
	Dedup Dedup `yaml:"dedup"`
	// Calls has the waits and limits for ordering a call's events.
	Calls Calls `yaml:"calls"`
	// Usage says where a day ends, for the totals of each tenant.
	Usage Usage `yaml:"usage"`
	// Sources has the senders of events, by name. The source "voice" receives webhooks at
	// /v1/hooks/voice. There are none by default. Sources is reloaded.
	Sources map[string]Source `yaml:"sources"`
	// Destinations has the places to which the relay delivers effects, by name. There are none by
	// default. A destination is identified by its name, so renaming one removes it and adds another.
	// Destinations is reloaded.
	Destinations map[string]Destination `yaml:"destinations"`
	// Alerts says where to report trouble. By default no alerts are sent.
	Alerts Alerts `yaml:"alerts"`
	// Operations has the tools that callers may run at most once, and the callers.
	Operations Operations `yaml:"operations"`

	warnings []string
	// origin is nil unless the Config came from Load.
	origin *origin
}

// Kafka says how to reach the cluster, and how to create the topics.
type Kafka struct {
	// Brokers lists seed brokers as HOST:PORT. The default is 127.0.0.1:9092. The file may also give
	// them as one value with commas.
	Brokers []string `yaml:"brokers"`
	// TLS is nil by default, which leaves connections unencrypted. In the file, `tls: true` stands
	// for a TLS with no field set.
	TLS *TLS `yaml:"tls" shorthand:"true"`
	// SASL is nil by default, which means no login. SASL does not turn on TLS.
	SASL *SASL `yaml:"sasl"`
	// ReplicationFactor is the number of replicas with which topics are created. The default, 0,
	// means three, or the number of brokers if there are fewer. With one replica, the loss of a
	// broker's disk loses events that were acknowledged.
	ReplicationFactor int `yaml:"replication_factor"`
	// Partitions is the number of partitions, and so the most processors that can work at once. The
	// default is 12, and the maximum is 4096. After the first start, only `ringonce topics grow`
	// changes the count, and this may be any count that the installation has had.
	Partitions int `yaml:"partitions"`
	// EventsRetention is the retention of the events topic. The default is 7 days. It limits how long
	// the processors may be down without losing events, and how far back a rewind can go. It must not
	// be longer than [Dedup.Window].
	EventsRetention time.Duration `yaml:"events_retention"`
	// OutboxRetention is the retention of the outbox topic. The default is 35 days. It limits how long
	// the relays, and your own consumers, may be down without losing effects.
	OutboxRetention time.Duration `yaml:"outbox_retention"`
	// DeadRetention is the retention of the dead letter topic. The default is 35 days.
	DeadRetention time.Duration `yaml:"dead_retention"`
	// SessionTimeout is the longest that the partitions of a dead process wait for another process.
	// The default is 10 s. Brokers refuse less than 6 s, unless they are configured otherwise.
	// The topics' settings are also checked at this interval.
	SessionTimeout time.Duration `yaml:"session_timeout"`
	// DefaultSource names the source of a record in the events topic that names none itself. By
	// default there is none, and such a record can't be decoded. DefaultSource is reloaded.
	DefaultSource string `yaml:"default_source"`
	// StandbyReplicas is how many other processes keep each partition's state as standbys, which
	// shortens a takeover and costs their disk. The default is 0. Give all processes the same value.
	StandbyReplicas int `yaml:"standby_replicas"`
	// Rack names the zone in which this process runs, as the brokers' broker.rack does. By default
	// there is none. A partition's standbys are put in other racks than its owner, and reads may use
	// a replica in this rack.
	Rack string `yaml:"rack"`
	// KeepUnusedState is how long a process keeps the local state of a partition for which it is
	// neither the owner, a standby nor a warm-up replica. The default is 10 minutes. A partition that
	// comes back later is restored from the start of its changelog.
	KeepUnusedState time.Duration `yaml:"keep_unused_state"`
}

// TLS turns on TLS to Kafka. All its fields are optional.
type TLS struct {
	// CAFile is a PEM file with root certificates. They replace the system's roots, which are
	// trusted by default.
	CAFile string `yaml:"ca_file"`
	// CertFile is a PEM file with a client certificate, and needs KeyFile. By default the client
	// shows no certificate. The file is read for each connection, so it can be renewed in place.
	CertFile string `yaml:"cert_file"`
	// KeyFile is a PEM file with the private key for CertFile. The key must not be encrypted.
	KeyFile string `yaml:"key_file"`
	// ServerName is the name to expect in every broker's certificate. The default is the broker's
	// own host name.
	ServerName string `yaml:"server_name"`
}

// SASL says how to log in to Kafka. No field has a default.
type SASL struct {
	// Mechanism is PLAIN, SCRAM-SHA-256, SCRAM-SHA-512, OAUTHBEARER or AWS_MSK_IAM. Without [TLS],
	// PLAIN and OAUTHBEARER send the credentials in the clear. AWS_MSK_IAM needs TLS, and uses AWS's
	// default credential chain instead of the other fields.
	Mechanism string `yaml:"mechanism"`
	// Username is required for PLAIN and SCRAM. It is reloaded.
	Username string `yaml:"username"`
	// Password is required for PLAIN and SCRAM. It is reloaded.
	Password string `yaml:"password"`
	// TokenFile is a file with the token for OAUTHBEARER, which needs either TokenFile or TokenURL.
	// The file is read for each login, and something else must keep the token in it fresh.
	TokenFile string `yaml:"token_file"`
	// TokenURL is an OAuth2 endpoint that gives tokens for OAUTHBEARER by the client credentials grant.
	TokenURL string `yaml:"token_url"`
	// ClientID is required with TokenURL. It is reloaded.
	ClientID string `yaml:"client_id"`
	// ClientSecret is required with TokenURL. It is reloaded.
	ClientSecret string `yaml:"client_secret"`
	// Scopes lists the OAuth2 scopes to request from TokenURL. It is optional.
	Scopes []string `yaml:"scopes"`
}

// Gateway configures the listener for webhooks and operations.
type Gateway struct {
	// Listen is the listener's HOST:PORT. The default is 127.0.0.1:8080, which other machines can't reach.
	Listen string `yaml:"listen"`
	// TLS has the listener's certificate. By default there is none, and the listener speaks plain HTTP.
	TLS ListenerTLS `yaml:"tls"`
	// PublicURL is the URL that senders call, without /v1/hooks and what follows. Twilio's signature
	// covers the URL. By default the gateway tries each request's Host header, with https and with
	// http, which fails behind a proxy that changes the host or the path. PublicURL is reloaded.
	PublicURL string `yaml:"public_url"`
	// MaxBody is the largest body of a webhook, from 1 KiB to 16 MiB. The default is 2 MiB. A larger
	// body gets a 413, which most senders do not retry. The topics' max.message.bytes must be about
	// three times as large.
	MaxBody Bytes `yaml:"max_body"`
	// MaxConnections is the most open connections. The default is 10,000. At the limit, a new
	// connection closes the one that has been idle or stuck for longest. Each open connection takes
	// memory in addition to [Config.Memory].
	MaxConnections int `yaml:"max_connections"`
	// Spool makes the gateway keep events on disk, and still answer 2xx, while Kafka is unavailable.
	// The default is false, and the gateway then answers 503.
	//
	// The spool has the only copy of its events, so [Config.DataDir] must outlive the process. Its
	// file also holds the installation secret. It works once the gateway has reached Kafka with that disk.
	Spool bool `yaml:"spool"`
	// SpoolSize is how much the spool may hold before the gateway answers 503. The default is 1 GiB,
	// and the minimum is MaxBody. The file grows larger than this, and never shrinks.
	SpoolSize Bytes `yaml:"spool_size"`
	// DrainTimeout is how long a gateway that is stopping keeps sending its remaining events to Kafka.
	// The default is 5 s. What is then left in the spool waits for the next start on that disk.
	DrainTimeout time.Duration `yaml:"drain_timeout"`
}

// Bytes is a size in bytes. The file may give it with a unit, as in 2MiB or 500kB.
type Bytes int64

// Admin configures the listener for health checks, metrics, the admin API and the console.
type Admin struct {
	// Listen is the listener's HOST:PORT. The default is 127.0.0.1:8081. Processes ask one another
	// through this listener, so the default does not work across machines. Health checks and metrics
	// need no token, so keep the listener off the internet.
	Listen string `yaml:"listen"`
	// TLS has the listener's certificate, and says how to verify the other processes' certificates. By
	// default there is none, and the listener speaks plain HTTP.
	TLS ListenerTLS `yaml:"tls"`
	// Advertise is the URL at which the other processes reach this listener. By default it is derived
	// from Listen. It is published in Kafka, so it must have no password and no query.
	Advertise string `yaml:"advertise"`
	// Users lists who may use the admin API and the console. There are none by default. Users is reloaded.
	Users []User `yaml:"users"`
	// OIDC is nil by default, which leaves single sign-on off.
	OIDC *OIDC `yaml:"oidc"`
	// SecondApprover makes the approval of a dead letter need two operators: one requests it, and
	// another approves it. The default is false. It needs two operators with different names in Users,
	// or else [OIDC.Operators].
	SecondApprover bool `yaml:"second_approver"`
	// SecondApproverForAll makes confirming and discarding a dead letter need two operators too. The
	// default is false. It needs SecondApprover.
	SecondApproverForAll bool `yaml:"second_approver_for_all"`
}

// User is someone who may use the admin API. All its fields are required.
type User struct {
	// Name is recorded with each of the user's decisions. Several tokens may have the same name, and
	// then count as one person for [Admin.SecondApprover].
	Name string `yaml:"name"`
	// Token is the user's bearer token: printable ASCII without spaces, which no other user or client
	// has. A token of fewer than 16 bytes gives a warning.
	Token string `yaml:"token"`
	// Role is "viewer", who can read, or "operator", who can also decide dead letters, pause
	// destinations, rewind and resend.
	Role string `yaml:"role"`
}

// Dedup says for how long, and how finely, duplicates are recognised.
type Dedup struct {
	// Window is how long an event is remembered. A copy that comes later counts as a new event. The
	// default is 35 days, and a longer window needs more disk. It must be at least twice every
	// source's RetryHorizon, and at least [Kafka.EventsRetention].
	Window time.Duration `yaml:"window"`
	// Bucket is the time resolution for events, such as key presses, that have a time but neither an
	// id nor a sequence number. Equal events within one bucket count as one. The default is 1 s. It
	// can't be changed after the first start.
	Bucket time.Duration `yaml:"bucket"`
}

// Calls has the waits and limits for ordering a call's events.
type Calls struct {
	// ReorderWait is how long an event waits for an earlier event of its call. The default is 2 s. A
	// longer wait delays effects, and a shorter wait marks more of them as late. A source can set its own.
	ReorderWait time.Duration `yaml:"reorder_wait"`
	// EndWait is how long the end of an answered call, if it has no duration, waits for a copy that
	// has the duration. The default is 30 s.
	EndWait time.Duration `yaml:"end_wait"`
	// Timeout is how long an open call may go without events before it gets call.timed_out. The
	// default is 24 hours. Keep it longer than your longest call.
	Timeout time.Duration `yaml:"timeout"`
	// MaxEvents is how many different events one call, or one Stripe object, may have. The default
	// is 100,000.
	MaxEvents int `yaml:"max_events"`
}

// defaults returns the configuration of an empty file. The defaults of a destination and a kind are
// in their setDefaults methods, and validation fills in those of a source.
func defaults() *Config {
	return &Config{
		Name:    "ringonce",
		DataDir: "./ringonce-data",
		Memory:  Bytes(memory.Default),
		Kafka: Kafka{
			Brokers:         []string{"127.0.0.1:9092"},
			Partitions:      12,
			EventsRetention: 7 * day,
			OutboxRetention: 35 * day,
			DeadRetention:   35 * day,
			SessionTimeout:  10 * time.Second,
			KeepUnusedState: 10 * time.Minute,
		},
		Gateway: Gateway{
			Listen:         "127.0.0.1:8080",
			MaxBody:        2 << 20,
			MaxConnections: 10_000,
			SpoolSize:      1 << 30,
			DrainTimeout:   5 * time.Second,
		},
		Admin:      Admin{Listen: "127.0.0.1:8081"},
		Dedup:      Dedup{Window: 35 * day, Bucket: time.Second},
		Calls:      Calls{ReorderWait: 2 * time.Second, EndWait: 30 * time.Second, Timeout: day, MaxEvents: 100_000},
		Usage:      Usage{TimeZone: "UTC", zone: time.UTC},
		Alerts:     Alerts{Waiting: 5 * time.Minute},
		Operations: Operations{KeepResults: day, MaxSize: 64 << 10},
	}
}
