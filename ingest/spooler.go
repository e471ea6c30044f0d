package ingest

import (
	"errors"
	"io/fs"
	"log/slog"
	"os"
	"path/filepath"
	"slices"
	"sync/atomic"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/ringonce/ringonce/ingest/internal/spool"
	"github.com/ringonce/ringonce/internal/kafka"
)

const (
	// spoolAfter is how long a request waits for Kafka before its records go to the spool. It leaves
	// time to sync the spool and still answer within the target of 300 ms.
	spoolAfter = 200 * time.Millisecond
	// diskFailureMemory is how long after a failed write the spool counts as not ready. It must end
	// by itself: a gateway that is not ready gets no request that could show that the disk works.
	diskFailureMemory = 30 * time.Second

	// refetchAdvice tells the operator how to recover events that the spool has lost.
	refetchAdvice = "fetch the events of that period from the provider, and import them"
)

// spooler decides whether records go to Kafka or to the spool, and drains the spool (drain.go).
//
// A partition is diverted from when Kafka first fails to take one of its records until its queue in
// the spool has been drained. Meanwhile its new records go straight to the spool, so that they do
// not overtake the older records.
//
// The spooler counts partitions by kafka.partitions as it was at the start, so that a growth moves no call
// to another queue. After a growth, one queue therefore feeds a partition and its descendants.
type spooler struct {
	spool *spool.Spool
	// partitionOf returns the partition in whose queue a key's records wait.
	partitionOf func(key []byte) int32
	log         *slog.Logger
	logLimiter  *logLimiter
	capacity    int64 // gateway.spool_size
	maxBody     int64 // gateway.max_body

	isDiverted    []atomic.Bool // by partition
	divertedCount atomic.Int32
	// appended wakes drain.
	appended chan struct{}
	// diskFailedAt is when the disk last refused a write, in Unix seconds.
	diskFailedAt atomic.Int64
	// stopScrubbing must be called before the spool is closed.
	stopScrubbing func()
}

// openSpool opens the spool, and makes it available to requests. If gateway.spool is off, it still
// opens an existing file so that its records are drained, and otherwise returns nil.
func (g *Gateway) openSpool() (*spooler, error) {
	settings := g.cfg.Gateway
	path := filepath.Join(g.cfg.DataDir, "spool.db")
	if _, err := os.Stat(path); !settings.Spool && errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	}
	partitions := int32(g.cfg.Kafka.Partitions)
	partitionOf := func(key []byte) int32 { return kafka.HomeOf(key, partitions) }
	opened, err := spool.Open(path, int64(settings.SpoolSize), partitionOf)
	if err != nil {
		return nil, err
	}
	secret, err := opened.Secret(g.cfg.Name)
	if err != nil {
		return nil, errors.Join(err, opened.Close())
	}
	s := &spooler{
		spool:       opened,
		partitionOf: partitionOf,
		log:         g.log,
		logLimiter:  g.logLimiter,
		capacity:    int64(settings.SpoolSize),
		maxBody:     int64(settings.MaxBody),
		isDiverted:  make([]atomic.Bool, partitions),
		appended:    make(chan struct{}, 1),
	}
	if opened.Damage != "" {
		g.log.Error("the spool was damaged", "error", opened.Damage)
		notice := newNotice(nil, opened.Damage+"; "+refetchAdvice)
		if err := opened.Append([]*kgo.Record{notice}); err != nil {
			g.log.Warn("the spool can't be written", "error", err)
		}
	}
	for _, partition := range opened.Partitions() {
		s.divert(partition)
	}
	s.stopScrubbing = s.startScrubbing()
	// A request that has a Keyer expects a spooler, so the spooler must be set first.
	g.spooler.Store(s)
	if secret != nil && settings.Spool {
		g.keyers.setSecret(secret)
	}
	return s, nil
}

// spoolUsage returns what the spool holds, or zero if no spool is open.
func (g *Gateway) spoolUsage() spool.Usage {
	s := g.spooler.Load()
	if s == nil {
		return spool.Usage{}
	}
	usage, _ := s.spool.Usage() // it fails only once the spool is closed
	return usage
}

// canAppend reports whether the spool has space for the largest body, on a disk that works.
func (s *spooler) canAppend() bool {
	usage, err := s.spool.Usage()
	if err != nil || usage.Bytes+s.maxBody > s.capacity {
		return false
	}
	failedAt := time.Unix(s.diskFailedAt.Load(), 0)
	return time.Since(failedAt) > diskFailureMemory
}

// store returns nil once either Kafka or the spool has all of a request's records. p is nil while
// the gateway is not connected.
func (s *spooler) store(p *publisher, deadline time.Time, records []*kgo.Record) error {
	var kafkaErr error
	if !s.anyDiverted(records) {
		kafkaErr = p.publishBy(time.Now().Add(spoolAfter), records)
		if kafkaErr == nil {
			return nil
		}
	}
	for _, record := range records {
		isFirst := s.divert(s.partitionOf(record.Key))
		if isFirst && kafkaErr != nil {
			s.log.Warn("spooling until Kafka answers", "error", kafkaErr)
		}
	}
	spoolErr := s.spool.Append(records)
	if spoolErr != nil && !errors.Is(spoolErr, spool.ErrFull) {
		s.diskFailedAt.Store(time.Now().Unix())
	}
	select {
	case s.appended <- struct{}{}:
	default:
	}
	if spoolErr != nil {
		// Kafka may be back while the spool is still full. Storing the records out of order is
		// better than refusing them.
		if err := p.publishBy(deadline, records); err != nil {
			return spoolErr
		}
	}
	usage, _ := s.spool.Usage()
	if usage.Bytes > s.capacity/2 && s.logLimiter.allow(warningKind{message: "spool"}) {
		s.log.Warn("the spool is more than half full", "bytes", usage.Bytes, "capacity", s.capacity)
	}
	return nil
}

// anyDiverted reports whether any of the records belongs to a diverted partition.
func (s *spooler) anyDiverted(records []*kgo.Record) bool {
	if s.divertedCount.Load() == 0 {
		return false // the usual case, which needs no hashing of keys
	}
	return slices.ContainsFunc(records, func(record *kgo.Record) bool {
		return s.isDiverted[s.partitionOf(record.Key)].Load()
	})
}

// divert sends a partition's further records to the spool. isFirst reports whether no partition was
// diverted before, so that an outage is logged once.
func (s *spooler) divert(partition int32) (isFirst bool) {
	if !s.isDiverted[partition].CompareAndSwap(false, true) {
		return false
	}
	return s.divertedCount.Add(1) == 1
}

// stopDiverting lets a partition's records go straight to Kafka again.
func (s *spooler) stopDiverting(partition int32) {
	if !s.isDiverted[partition].CompareAndSwap(true, false) {
		return
	}
	if s.divertedCount.Add(-1) == 0 {
		s.log.Info("the spool has caught up")
	}
}

// close closes the spool, with a warning if records remain in it.
func (s *spooler) close() error {
	if usage, _ := s.spool.Usage(); usage.Records > 0 {
		s.log.Warn("the spool holds events that are nowhere else; keep data_dir, and start this gateway again",
			"records", usage.Records)
	}
	s.stopScrubbing()
	return s.spool.Close()
}
