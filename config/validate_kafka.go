package config

import (
	"crypto/tls"
	"fmt"
	"math"
	"os"
	"strings"
	"time"

	"github.com/ringonce/ringonce/internal/base/certs"
	"github.com/ringonce/ringonce/internal/partitioning"
)

// validateKafka checks the section kafka, and splits any broker entry that has commas.
func (d *document) validateKafka(cluster *Kafka) {
	var brokers []string
	for i, list := range cluster.Brokers {
		// Kafka's own tools separate brokers with commas, so most environment variables do too.
		for broker := range strings.SplitSeq(list, ",") {
			broker = strings.TrimSpace(broker)
			d.checkAddress(fmt.Sprintf("kafka.brokers[%d]", i), broker, "kafka-1.example.com:9092")
			brokers = append(brokers, broker)
		}
	}
	cluster.Brokers = brokers
	if len(brokers) == 0 {
		d.fail("kafka.brokers", "it is empty; list at least one HOST:PORT")
	}
	if cluster.Partitions < 1 || cluster.Partitions > partitioning.MaxCount {
		d.fail("kafka.partitions", "it must be between 1 and %d", partitioning.MaxCount)
	}
	if cluster.ReplicationFactor < 0 || cluster.ReplicationFactor > math.MaxInt16 {
		d.fail("kafka.replication_factor", "it must be a number of brokers; remove it to get up to three")
	}
	d.checkAtLeast("kafka.events_retention", cluster.EventsRetention, time.Second)
	d.checkAtLeast("kafka.outbox_retention", cluster.OutboxRetention, time.Second)
	d.checkAtLeast("kafka.dead_retention", cluster.DeadRetention, time.Second)
	d.checkAtLeast("kafka.session_timeout", cluster.SessionTimeout, time.Second)
	d.checkAtLeast("kafka.keep_unused_state", cluster.KeepUnusedState, time.Second)
	if cluster.StandbyReplicas < 0 {
		d.fail("kafka.standby_replicas", "it must be a number of processes, such as 0 or 1")
	}
	if cluster.TLS != nil {
		d.validateTLS(cluster.TLS)
	}
	if cluster.SASL != nil {
		d.validateSASL(cluster.SASL, cluster.TLS != nil)
	}
}

// validateTLS reads the certificates, so that a bad file is reported before the first connection.
func (d *document) validateTLS(settings *TLS) {
	if settings.CAFile != "" {
		d.checkCAFile("kafka.tls.ca_file", settings.CAFile)
	}
	switch {
	case (settings.CertFile == "") != (settings.KeyFile == ""):
		d.fail("kafka.tls", "cert_file and key_file go together; give both or neither")
	case settings.CertFile != "":
		if _, err := tls.LoadX509KeyPair(settings.CertFile, settings.KeyFile); err != nil {
			d.fail("kafka.tls.cert_file", "cert_file and key_file must be a certificate and its unencrypted key, in PEM form: %v", err)
		}
	}
}

// validateSASL checks that the mechanism has the settings that it needs. encrypted says that TLS is on.
func (d *document) validateSASL(sasl *SASL, encrypted bool) {
	d.checkChoice("kafka.sasl.mechanism", &sasl.Mechanism, "PLAIN", "SCRAM-SHA-256", "SCRAM-SHA-512", "OAUTHBEARER", "AWS_MSK_IAM")
	if d.failed("kafka.sasl.mechanism") {
		return
	}
	require := func(key, value string) {
		if value == "" {
			d.fail("kafka.sasl."+key, "it is missing, and %s needs it", sasl.Mechanism)
		}
	}
	switch {
	case sasl.Mechanism == "AWS_MSK_IAM":
		if !encrypted {
			d.fail("kafka.sasl", "MSK takes AWS_MSK_IAM only over TLS; set kafka.tls: true")
		}
	case sasl.Mechanism != "OAUTHBEARER": // PLAIN or SCRAM
		require("username", sasl.Username)
		require("password", sasl.Password)
	case (sasl.TokenFile == "") == (sasl.TokenURL == ""):
		d.fail("kafka.sasl", "OAUTHBEARER needs either token_file, or token_url with client_id and client_secret")
	case sasl.TokenURL != "":
		d.checkURL("kafka.sasl.token_url", sasl.TokenURL, "https://login.example.com/oauth2/token")
		require("client_id", sasl.ClientID)
		require("client_secret", sasl.ClientSecret)
	default:
		if _, err := os.Stat(sasl.TokenFile); err != nil {
			d.fail("kafka.sasl.token_file", "%v", err)
		}
	}
	if !encrypted && !strings.HasPrefix(sasl.Mechanism, "SCRAM") {
		d.warn("kafka.sasl", "%s without TLS sends the credentials in the clear; set kafka.tls: true", sasl.Mechanism)
	}
}

// checkCAFile checks that a file has root certificates.
func (d *document) checkCAFile(path, file string) {
	if _, err := certs.ReadRoots(file); err != nil {
		d.fail(path, "%v", err)
	}
}
