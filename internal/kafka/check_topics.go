package kafka

import (
	"cmp"
	"context"
	"fmt"
	"math"
	"strconv"

	"github.com/twmb/franz-go/pkg/kadm"

	"github.com/ringonce/ringonce/internal/base/timeutil"
	"github.com/ringonce/ringonce/internal/partitioning"
)

// checkTopics adds to the report each topic that is lost, and each partition count or setting that
// is wrong.
func (c *Cluster) checkTopics(ctx context.Context, admin *kadm.Client, metadata kadm.Metadata, report *Report) error {
	configs, err := admin.DescribeTopicConfigs(ctx, metadata.Topics.Names()...)
	if err != nil {
		return fmt.Errorf("describe the topics' settings: %w", err)
	}
	m := report.installation.meta
	for _, spec := range c.specs() {
		exists := metadata.Topics.Has(spec.name)
		// Without a meta record, a missing topic has just not been created yet.
		if m != nil && (!exists || m.replaced(metadata.Topics[spec.name])) {
			finding := c.deletedTopic(m, spec.name)
			finding.Replaced = exists
			report.Findings = append(report.Findings, finding)
		}
		if !exists {
			continue
		}
		described, err := configs.On(spec.name, nil)
		if err = cmp.Or(err, described.Err); err != nil {
			return fmt.Errorf("describe the settings of %s: %w", spec.name, err)
		}
		topic := topicCheck{report: report, spec: spec, configs: described.Configs}
		partitions := metadata.Topics[spec.name].Partitions
		c.checkPartitionCount(topic, int32(len(partitions)))
		topic.checkReplicas(partitions, len(metadata.Brokers))
		c.checkSettings(topic)
	}
	return nil
}

// deletedTopic returns the finding for a topic that the installation had and that was deleted.
func (c *Cluster) deletedTopic(m *meta, topic string) Finding {
	finding := Finding{Severity: SeverityError, Topic: topic}
	_, pinned := m.TopicIDs[topic]
	switch {
	case pinned:
		finding.Problem = "it was deleted, and with any other topic in its place effects would be repeated or lost"
		finding.Fix = Restoring
	case topic == c.Topics.Meta:
		finding.Problem = "it was deleted, and no process can start without its secret"
		finding.Fix = "run `ringonce topics restore FILE` with a backup"
	default:
		finding.Problem = "it was deleted, and what it held is not written again"
		finding.Fix = "run `ringonce topics restore`"
	}
	return finding
}

// topicCheck is one topic that is being checked: what it should be like, the settings that it has,
// and the report that takes the findings.
type topicCheck struct {
	report  *Report
	spec    topicSpec
	configs []kadm.Config
}

// setting returns the value of one of the topic's settings, or "" if Kafka has not told it.
func (t topicCheck) setting(key string) string {
	for _, setting := range t.configs {
		if setting.Key == key {
			return setting.MaybeValue()
		}
	}
	return ""
}

// unlimited stands for a numeric setting that is absent, or is -1, by which Kafka means no limit.
const unlimited = math.MaxInt64

func (t topicCheck) number(key string) int64 {
	value, err := strconv.ParseInt(t.setting(key), 10, 64)
	if err != nil || value < 0 {
		return unlimited
	}
	return value
}

// reportSetting adds a finding about a wrong setting, with the command that sets the wanted value.
func (t topicCheck) reportSetting(severity Severity, key, consequence, want string) {
	problem := fmt.Sprintf("%s is %s, so %s", key, t.setting(key), consequence)
	fix := fmt.Sprintf("run kafka-configs.sh --bootstrap-server BROKER --alter --topic %s --add-config %s=%s", t.spec.name, key, want)
	t.report.add(severity, t.spec.name, problem, fix)
}

// checkPartitionCount compares a topic's number of partitions with the installation's count.
func (c *Cluster) checkPartitionCount(t topicCheck, count int32) {
	want := t.report.partitions
	switch {
	case t.spec.name == c.Topics.Meta:
		if count > 1 {
			t.report.add(SeverityWarning, t.spec.name, fmt.Sprintf("it has %d partitions, and only the first is used", count), "leave the others empty")
		}
	case count != want && t.report.installation.meta == nil:
		t.report.add(SeverityError, t.spec.name, fmt.Sprintf("it has %d partitions, and kafka.partitions is %d", count, want), "make them equal")
	case count < want:
		t.report.add(SeverityError, t.spec.name, fmt.Sprintf("it has %d partitions and must have %d", count, want),
			fmt.Sprintf("run kafka-topics.sh --bootstrap-server BROKER --alter --topic %s --partitions %d", t.spec.name, want))
	case count > want:
		t.report.Findings = append(t.report.Findings, Finding{
			Severity: SeverityError,
			Topic:    t.spec.name,
			Problem:  fmt.Sprintf("it has %d partitions and the installation uses %d, so no record in the others is handled", count, want),
			Fix:      "Kafka can't remove partitions, so put them to use with " + GrowCommand(partitioning.MultipleFrom(want, count)),
			// This is also what a `topics grow` leaves if it is killed early.
			hasAddedPartitions: true,
		})
	}
}

// checkReplicas checks how many replicas a topic has, and how many must have a record.
func (t topicCheck) checkReplicas(partitions kadm.PartitionDetails, brokers int) {
	switch replicas := partitions.NumReplicas(); {
	case replicas < min(3, brokers):
		t.report.add(SeverityWarning, t.spec.name, fmt.Sprintf("it has %d replicas on a cluster of %d brokers", replicas, brokers),
			"add replicas with kafka-reassign-partitions.sh")
	case replicas >= 3 && t.number("min.insync.replicas") < 2:
		t.reportSetting(SeverityWarning, "min.insync.replicas", "a record may be acknowledged when only one replica has it", "2")
	}
}

func (c *Cluster) checkSettings(t topicCheck) {
	if t.number("max.message.bytes") < int64(c.MaxRecordBytes()) {
		t.reportSetting(SeverityError, "max.message.bytes", "a body that gateway.max_body allows may not fit",
			strconv.Itoa(c.MaxRecordBytes()))
	}
	if t.setting("unclean.leader.election.enable") == "true" {
		t.reportSetting(SeverityError, "unclean.leader.election.enable", "committed records can vanish", "false")
	}
	if t.spec.needsLogAppendTime && t.setting("message.timestamp.type") != "LogAppendTime" {
		t.reportSetting(SeverityError, "message.timestamp.type", "one producer's wrong clock could move the window", "LogAppendTime")
	}
	if t.spec.isCompacted() {
		c.checkCompaction(t)
	} else {
		c.checkRetention(t)
	}
	if c.holdsPersonalData(t.spec) {
		t.checkErasure()
	}
}

// checkCompaction checks a topic that must keep the last record of each key for ever.
func (c *Cluster) checkCompaction(t topicCheck) {
	if t.setting("cleanup.policy") != "compact" {
		t.reportSetting(SeverityError, "cleanup.policy", "state will be deleted", "compact")
	}
	switch {
	case t.spec.name == c.Topics.Meta:
		// Nothing is ever deleted from it.
	case t.setting("delete.retention.ms") == "":
		t.report.add(SeverityWarning, t.spec.name, "Kafka does not tell its delete.retention.ms, so a returning process might miss deletions",
			"make sure that the service keeps tombstones for at least "+timeutil.Format(TombstoneLife))
	case t.number("delete.retention.ms") < TombstoneLife.Milliseconds():
		t.reportSetting(SeverityError, "delete.retention.ms", "a returning process could miss deletions", millis(TombstoneLife))
	}
}

// checkRetention checks a topic that must keep every record for the configured time.
func (c *Cluster) checkRetention(t topicCheck) {
	if t.setting("cleanup.policy") != "delete" {
		t.reportSetting(SeverityError, "cleanup.policy", "all but a call's last record will be removed", "delete")
	}
	if t.number("retention.bytes") != unlimited {
		t.reportSetting(SeverityWarning, "retention.bytes", "records may be deleted before retention.ms has passed", "-1")
	}
	switch retention := t.number("retention.ms"); {
	case t.spec.name == c.Topics.Events && retention > c.cfg.Dedup.Window.Milliseconds():
		t.reportSetting(SeverityError, "retention.ms", "records outlive dedup.window", millis(t.spec.retention))
	case retention != t.spec.retention.Milliseconds():
		t.reportSetting(SeverityWarning, "retention.ms", t.spec.retentionKey+" is not in force", millis(t.spec.retention))
	}
}
