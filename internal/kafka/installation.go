package kafka

import (
	"context"
	"log/slog"
	"strings"
	"sync/atomic"
	"time"

	"github.com/ringonce/ringonce/internal/base/timeutil"
	"github.com/ringonce/ringonce/internal/event"
)

// Installation is a cluster whose meta record has been read, so that its secret is known. A role
// gets one from [Cluster.Await], and a command from [Cluster.Existing] or [Cluster.Known].
type Installation struct {
	*Cluster
	// TransactionsV2 says that the cluster's transaction.version is 2 or more, so that the brokers
	// add partitions to a transaction themselves.
	TransactionsV2 bool
	// DescribesTransactions says that the brokers can tell which transactions are open, and how a
	// producer's last transaction ended.
	DescribesTransactions bool

	meta *meta
	// starts has each destination's first offsets in the outbox. It is nil until they are read.
	starts atomic.Pointer[map[string][]int64]
}

// NewKeyer returns a Keyer with the installation's secret.
func (in *Installation) NewKeyer() *event.Keyer {
	return event.NewKeyer(in.meta.Secret, in.meta.bucket())
}

// Secret returns the installation's secret. A gateway saves it in its spool, so that it can derive
// keys while Kafka is away.
func (in *Installation) Secret() []byte { return in.meta.Secret }

// Began returns when the installation was made.
func (in *Installation) Began() time.Time { return in.meta.Began }

// Await returns the installation for a role that is starting, and creates it if there is none. It
// keeps trying for as long as Kafka is away. An error means that the guarantees can't hold on this
// cluster. If ctx ends first, both results are nil.
func (c *Cluster) Await(ctx context.Context, log *slog.Logger) (*Installation, error) {
	var lastLogged time.Time
	for {
		installation, err := c.openOrInstall(ctx, log)
		if err == nil || isRefusal(err) {
			return installation, err
		}
		if ctx.Err() == nil && time.Since(lastLogged) > 10*time.Second {
			lastLogged = time.Now()
			log.Warn("waiting for Kafka", "error", err)
		}
		if !timeutil.Sleep(ctx, retryPause) {
			return nil, nil
		}
	}
}

// openOrInstall makes one attempt at what a role must do before it starts to work.
func (c *Cluster) openOrInstall(ctx context.Context, log *slog.Logger) (*Installation, error) {
	// This check must stay out of Install: `ringonce topics create` is how an operator starts a new
	// installation on purpose.
	if err := c.checkNotAllLost(ctx); err != nil {
		return nil, err
	}
	created, err := c.Install(ctx)
	if len(created) > 0 {
		log.Info("created topics", "topics", strings.Join(created, ","))
	}
	if err != nil {
		return nil, err
	}
	report, err := c.requirePassingCheck(ctx, log)
	if err != nil {
		return nil, err
	}
	installation := report.installation
	if len(c.cfg.Destinations) == 0 {
		return installation, nil
	}
	// The check has just read the meta topic, so Kafka is asked again only for a new destination.
	if err := installation.parseStarts(report.metaRecords); err != nil {
		return nil, err
	}
	if err := installation.FindStarts(ctx, c.cfg, log); err != nil {
		return nil, err
	}
	return installation, nil
}

// Existing returns the installation if a role could start on it. It creates nothing, and does not
// wait for Kafka to come back.
func (c *Cluster) Existing(ctx context.Context) (*Installation, error) {
	report, err := c.requirePassingCheck(ctx, slog.New(slog.DiscardHandler))
	if err != nil {
		return nil, err
	}
	return report.installation, nil
}

// Known returns the installation even if its topics fail [Cluster.Check], so that an operator can
// still look into it. The meta record must exist and match the configuration, or keys and partitions
// would be computed wrongly.
func (c *Cluster) Known(ctx context.Context) (*Installation, error) {
	report, err := c.Check(ctx)
	if err != nil {
		return nil, err
	}
	if report.installation.meta == nil {
		return nil, report.Errors()[0].refusal() // this finding says why there is no meta record
	}
	if err := c.requireMatchingConfig(report.installation.meta); err != nil {
		return nil, err
	}
	return report.installation, nil
}

// AwaitKnown is [Cluster.Known] for a task that runs beside a role. The role creates the installation,
// or refuses to start and says why, so AwaitKnown only waits. It returns nil if ctx ends first.
func (c *Cluster) AwaitKnown(ctx context.Context) *Installation {
	for {
		if installation, err := c.Known(ctx); err == nil {
			return installation
		}
		if !timeutil.Sleep(ctx, retryPause) {
			return nil
		}
	}
}

// requirePassingCheck runs [Cluster.Check], and turns the findings that stop a start into one refusal.
// It logs the others.
func (c *Cluster) requirePassingCheck(ctx context.Context, log *slog.Logger) (*Report, error) {
	report, err := c.Check(ctx)
	if err != nil {
		return nil, err
	}
	var problems []string
	for _, finding := range report.Findings {
		switch {
		case finding.Severity == SeverityWarning:
			log.Warn(finding.String())
		case finding.hasAddedPartitions:
			log.Error(finding.String())
		default:
			problems = append(problems, finding.String())
		}
	}
	if len(problems) > 0 {
		return nil, refusal(strings.Join(problems, "\n"))
	}
	return report, nil
}
