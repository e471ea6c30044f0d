package kafka

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/ringonce/ringonce/internal/base/timeutil"
	"github.com/ringonce/ringonce/internal/partitioning"
)

// Severity says how much a finding matters.
type Severity string

// An error stops a role from starting, unless it is about added partitions. A warning is only logged.
const (
	SeverityError   Severity = "error"
	SeverityWarning Severity = "warning"
)

// Finding is one way in which the cluster differs from what the guarantees need.
type Finding struct {
	Severity Severity `json:"severity"`
	// Topic is empty if the finding is about the whole cluster or the configuration.
	Topic string `json:"topic,omitempty"`
	// Problem says what is wrong and why that matters, and Fix tells the operator what to do.
	Problem string `json:"problem"`
	Fix     string `json:"fix"`
	// Replaced says that a topic that the state depends on was deleted, and another has taken its name.
	Replaced bool `json:"-"`
	// hasAddedPartitions says that the topic has more partitions than the installation uses. That stops no
	// start, because a process of an older release must be replaced before `topics grow` can mend it.
	hasAddedPartitions bool
}

// String gives the finding as one line for an operator.
func (f Finding) String() string {
	if f.Topic == "" {
		return f.Problem + "; " + f.Fix
	}
	return f.Topic + ": " + f.Problem + "; " + f.Fix
}

func (f Finding) refusal() error { return refusal(f.String()) }

// Report is the result of [Cluster.Check].
type Report struct {
	Findings []Finding
	// installation is what the check has learned. Its meta is nil if there is no meta record.
	installation *Installation
	// metaRecords is the whole meta topic, as the check read it.
	metaRecords []*kgo.Record
	// partitions is how many partitions each topic but the meta topic should have.
	partitions int32
}

// Errors lists the findings that are more than warnings.
func (r *Report) Errors() []Finding {
	return slices.DeleteFunc(slices.Clone(r.Findings), func(f Finding) bool { return f.Severity != SeverityError })
}

// Failed reports whether any finding is an error.
func (r *Report) Failed() bool { return len(r.Errors()) > 0 }

func (r *Report) add(severity Severity, topic, problem, fix string) {
	r.Findings = append(r.Findings, Finding{Severity: severity, Topic: topic, Problem: problem, Fix: fix})
}

// Check compares the cluster with what the guarantees need. It changes nothing. Its error means that
// the check could not be made.
func (c *Cluster) Check(ctx context.Context) (report *Report, err error) {
	err = c.withClient(ctx, func(ctx context.Context, client *kgo.Client) error {
		report = &Report{installation: &Installation{Cluster: c}}
		if err := c.check(ctx, client, report); err != nil || !report.Failed() {
			return err
		}
		// A broker may not have heard yet of a topic that was just created, so a failure counts only
		// if a second look confirms it.
		if !timeutil.Sleep(ctx, time.Second) {
			return nil
		}
		report = &Report{installation: &Installation{Cluster: c}}
		return c.check(ctx, client, report)
	})
	return report, err
}

// check looks at the cluster once, and fills in the report.
func (c *Cluster) check(ctx context.Context, client *kgo.Client, report *Report) error {
	found, err := c.takeInventory(ctx, client)
	if err != nil {
		return err
	}
	report.installation.meta = found.meta
	report.metaRecords = found.metaRecords
	report.partitions = c.Partitions()
	if found.meta != nil {
		report.Findings = append(report.Findings, c.configMismatches(found.meta)...)
		c.checkEarlierCount(found.meta, report)
	} else {
		evidence, err := c.evidenceOfUse(ctx, client, found.metadata)
		if err != nil {
			return err
		}
		if evidence != "" {
			report.Findings = append(report.Findings, c.lostSecret(evidence, found.metadata))
			return nil
		}
		report.add(SeverityError, c.Topics.Meta, "there is no installation under this name",
			"run `ringonce topics create`, or give the first `ringonce run` a few seconds")
	}
	if len(found.metadata.Topics) == 0 {
		return nil
	}
	if err := c.checkTopics(ctx, kadm.NewClient(client), found.metadata, report); err != nil {
		return err
	}
	c.checkTopicIDs(found.metadata.Topics, report)
	return checkTransactions(ctx, client, report)
}

// Recheck checks the topics again while the installation is running, and returns the findings that
// are errors. If it fails partway, it returns the findings so far together with its error.
func (in *Installation) Recheck(ctx context.Context, client *kgo.Client) ([]Finding, error) {
	// The counts are read before the topics are described, because a growth changes the topics first.
	// If the meta topic can't be read, the known counts do, and the check below says what is wrong with it.
	counts, err := in.ReadCounts(ctx, client)
	if err != nil {
		counts = in.Counts()
	}
	admin := kadm.NewClient(client)
	metadata, err := in.describe(ctx, admin)
	if err != nil {
		return nil, err
	}
	report := &Report{installation: in, partitions: counts.All.Last()}
	err = in.checkTopics(ctx, admin, metadata, report)
	return report.Errors(), err
}

// configMismatches returns an error finding for each setting that contradicts the meta topic.
func (c *Cluster) configMismatches(m *meta) []Finding {
	var findings []Finding
	if !slices.Contains(m.counts.All, int32(c.cfg.Kafka.Partitions)) {
		findings = append(findings, UnknownCount(int32(c.cfg.Kafka.Partitions), m.counts))
	}
	if m.bucket() != c.cfg.Dedup.Bucket.Truncate(time.Microsecond) {
		findings = append(findings, Finding{
			Severity: SeverityError,
			Problem: fmt.Sprintf("dedup.bucket is %s, but this installation was made with %s, and keys would change",
				timeutil.Format(c.cfg.Dedup.Bucket), timeutil.Format(m.bucket())),
			Fix: "set it back to " + timeutil.Format(m.bucket()),
		})
	}
	return findings
}

// UnknownCount returns the finding for a kafka.partitions that the installation has never had.
func UnknownCount(configured int32, counts Counts) Finding {
	current := counts.All.Last()
	finding := Finding{
		Severity: SeverityError,
		Problem:  fmt.Sprintf("kafka.partitions is %d, but this installation has %d, and editing the file does not change that", configured, current),
		Fix:      fmt.Sprintf("set it back to %d", current),
	}
	switch grown := partitioning.MultipleFrom(current, configured); {
	case configured > current && grown == configured:
		finding.Fix += ", or run " + GrowCommand(grown)
	case configured > current:
		finding.Fix += ", or grow to a multiple of that, as with " + GrowCommand(grown)
	}
	return finding
}

// checkEarlierCount warns of a kafka.partitions that the installation has outgrown.
func (c *Cluster) checkEarlierCount(m *meta, report *Report) {
	configured, current := int32(c.cfg.Kafka.Partitions), m.counts.Open.Last()
	if configured < current && slices.Contains(m.counts.Open, configured) {
		report.add(SeverityWarning, "",
			fmt.Sprintf("kafka.partitions is %d, but this installation has grown to %d, which is the count in use", configured, current),
			fmt.Sprintf("set it to %d", current))
	}
}

// requireMatchingConfig returns the first of configMismatches as a refusal, or nil if there is none.
func (c *Cluster) requireMatchingConfig(m *meta) error {
	if mismatches := c.configMismatches(m); len(mismatches) > 0 {
		return mismatches[0].refusal()
	}
	return nil
}

// checkTransactions notes in the report's installation what the brokers can do with transactions.
func checkTransactions(ctx context.Context, client *kgo.Client, report *Report) error {
	request := kmsg.NewPtrApiVersionsRequest()
	request.ClientSoftwareName = "ringonce"
	request.ClientSoftwareVersion = "1"
	response, err := request.RequestWith(ctx, client)
	if err != nil {
		return fmt.Errorf("ask for the cluster's features: %w", err)
	}
	in := report.installation
	offers := func(wanted kmsg.Key) bool {
		return slices.ContainsFunc(response.ApiKeys, func(key kmsg.ApiVersionsResponseApiKey) bool { return kmsg.Key(key.ApiKey) == wanted })
	}
	if !offers(kmsg.EndTxn) {
		report.add(SeverityError, "", "the brokers have no transactions, so effects would be repeated or lost",
			"use a cluster that has transactions")
		return nil
	}
	in.DescribesTransactions = offers(kmsg.DescribeTransactions) && offers(kmsg.DescribeProducers)
	if !in.DescribesTransactions {
		report.add(SeverityWarning, "", "the brokers lack DescribeTransactions or DescribeProducers, so a hanging transaction is not repaired",
			`see "Hanging transactions" in docs/runbook.md`)
	}
	in.TransactionsV2 = slices.ContainsFunc(response.FinalizedFeatures, func(f kmsg.ApiVersionsResponseFinalizedFeature) bool {
		return f.Name == "transaction.version" && f.MaxVersionLevel >= 2
	})
	if !in.TransactionsV2 {
		report.add(SeverityWarning, "", "transaction.version is below 2, so a delayed commit request can end the wrong transaction",
			"use Kafka 4.0 or later, and run kafka-features.sh --bootstrap-server BROKER upgrade --feature transaction.version=2")
	}
	return nil
}
