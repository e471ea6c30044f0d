package backup

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/ringonce/ringonce/config"
	"github.com/ringonce/ringonce/internal/base/timeutil"
	"github.com/ringonce/ringonce/internal/kafka"
	"github.com/ringonce/ringonce/internal/relay"
)

// Restored says what a restore has done.
type Restored struct {
	// Topics are the topics that were lost.
	Topics []LostTopic
	// Saved is when the backup was taken, and zero if there was none.
	Saved time.Time
}

// LostTopic is a topic that a restore has brought back.
type LostTopic struct {
	Name string
	// Consequence tells the operator what the loss means, and what to do.
	Consequence string
}

// restorer is one run of a restore.
type restorer struct {
	*kafka.Restoration
	cfg    *config.Config
	writer *Writer
	reader topicReader
	// path is empty, and head zero, if there is no backup.
	path  string
	head  header
	began time.Time
}

// Restore brings back the topics that are lost, and leaves the others alone. path names the backup.
// It may be empty unless the meta topic is lost.
func Restore(ctx context.Context, cfg *config.Config, path string) (Restored, error) {
	cluster, err := kafka.New(cfg)
	if err != nil {
		return Restored{}, err
	}
	r := &restorer{cfg: cfg, path: path, began: time.Now()}
	savedMeta, err := r.checkFile(cluster.Topics.Meta)
	if err != nil {
		return Restored{}, err
	}
	if r.writer, err = NewWriter(cluster); err != nil {
		return Restored{}, err
	}
	defer r.writer.Close()
	r.reader = r.writer.reader
	if savedMeta, err = r.addLaterGrowths(ctx, savedMeta); err != nil {
		return Restored{}, err
	}
	installed := cmp.Or(r.head.Began, r.head.Time)
	if r.Restoration, err = cluster.PlanRestore(ctx, savedMeta, installed); err != nil || len(r.Lost) == 0 {
		return Restored{}, err
	}

	steps := []func(context.Context) error{
		r.awaitStopped,
		r.CreateTopics,
		r.restoreChangelogs,
		r.continueOffsets,
		r.restoreAdoptions,
		r.markRecovery,
		r.Commit,
	}
	for _, step := range steps {
		if err := step(ctx); err != nil {
			return Restored{}, err
		}
	}
	restored := Restored{Saved: r.head.Time}
	for _, topic := range r.Lost {
		restored.Topics = append(restored.Topics, LostTopic{Name: topic, Consequence: r.consequenceOf(topic)})
	}
	return restored, nil
}

// checkFile reads the whole backup before anything is changed, and returns its records of the meta topic.
func (r *restorer) checkFile(metaTopic string) (savedMeta []*kgo.Record, err error) {
	if r.path == "" {
		return nil, nil
	}
	r.head, err = readFile(r.path, func(record *kgo.Record) error {
		if record.Topic == metaTopic {
			savedMeta = append(savedMeta, record)
		}
		return nil
	})
	if err != nil {
		return nil, err
	}
	if r.head.Name != r.cfg.Name {
		return nil, fmt.Errorf("%s is a backup of the installation %q, and `name` is %q", r.path, r.head.Name, r.cfg.Name)
	}
	return savedMeta, nil
}

func (r *restorer) isLost(topic string) bool { return slices.Contains(r.Lost, topic) }

// awaitStopped checks that no process is running, unless only the meta topic or the dead topic is lost.
// It waits for two session timeouts, because a group still lists a process that was just killed.
func (r *restorer) awaitStopped(ctx context.Context) error {
	if !slices.ContainsFunc(r.Lost, func(topic string) bool { return topic != r.Topics.Meta && topic != r.Topics.Dead }) {
		return nil
	}
	deadline := time.Now().Add(2 * r.cfg.Kafka.SessionTimeout)
	for _, role := range []string{kafka.Processor, kafka.Relay, kafka.Gateway} {
		for {
			members, err := r.Members(ctx, r.reader.client, role)
			if err != nil {
				return err
			}
			if len(members) == 0 {
				break
			}
			if time.Now().After(deadline) || !timeutil.Sleep(ctx, 250*time.Millisecond) {
				return fmt.Errorf("a %s is running at %s; stop every process, and then run this again", role, members[0].Address)
			}
		}
	}
	return nil
}

// restoreChangelogs writes the backup's records of each lost changelog. A delivery that was unfinished
// at the backup may have been sent since, so it comes back as one whose outcome is unknown.
func (r *restorer) restoreChangelogs(ctx context.Context) error {
	if r.path == "" || (!r.isLost(r.Topics.Changelog) && !r.isLost(r.Topics.RelayChangelog)) {
		return nil
	}
	_, err := readFile(r.path, func(record *kgo.Record) (err error) {
		if record.Topic == r.Topics.Meta || !r.isLost(record.Topic) {
			return nil
		}
		if record.Topic == r.Topics.RelayChangelog {
			if record.Value, err = relay.InDoubt(record.Key, record.Value, r.began); err != nil {
				return err
			}
		}
		return r.writer.Write(ctx, record)
	})
	if err != nil {
		return err
	}
	return r.writer.Flush(ctx)
}

// lateDestinations returns a warning about the destinations whose start in the outbox is not in the
// backup, or "" if there are none.
func (r *restorer) lateDestinations() string {
	late := slices.DeleteFunc(slices.Sorted(maps.Keys(r.cfg.Destinations)), r.HasStarted)
	if len(late) == 0 {
		return ""
	}
	return " These destinations are newer than the backup, and start from now: " + strings.Join(late, ", ") +
		". Compare their records with the outbox, and use `ringonce resend` for the effects that they lack."
}

// consequenceOf tells the operator what the loss of a topic means.
func (r *restorer) consequenceOf(topic string) string {
	since := "the backup"
	if r.path == "" {
		since = "the installation began"
	}
	switch topic {
	case r.Topics.Meta:
		return "The secret is back." + r.describeGrowths() + r.lateDestinations()
	case r.Topics.Dead:
		return "Its records are gone. The dead letters themselves are in the state, and `dead list` still shows them."
	case r.Topics.Events:
		return "Its events are gone. Import those that had not been processed from the provider; " +
			"the others are recognised as duplicates."
	case r.Topics.Outbox:
		return "Its effects are gone. Those that the relay had not read reach no destination, so settle those calls by hand."
	case r.Topics.Changelog:
		return "The processors read the events again that came since " + since + ", and publish no effect twice. " +
			"Dead letters that were discarded since then are open again."
	default: // the relay's changelog
		return "What was delivered since " + since + " is not known. Each such effect is sent again only where that is safe, " +
			"and is otherwise looked up or becomes an outcome_unknown dead letter. Operations since then are forgotten."
	}
}
