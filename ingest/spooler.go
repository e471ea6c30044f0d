package ingest

import (
	"context"
	"errors"
	"io/fs"
	"log/slog"
	"os"
	"path/filepath"
	"sync/atomic"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/ringonce/ringonce/internal/cluster"
	"github.com/ringonce/ringonce/internal/spool"
)

const (
	// spoolAfter leaves time for a sync within the 300 ms that senders' users demand.
	spoolAfter = 200 * time.Millisecond
	drainPause = 250 * time.Millisecond
	// These bound one round of draining.
	drainRecords = 2000
	drainBytes   = 8 << 20
	// distrustFor ends by itself, since a gateway that is not ready gets no request that could show a mended disk.
	distrustFor = 30 * time.Second
)

// spooler sends records by way of the spool, from when Kafka first fails to
// answer until the spool has caught up, so that they keep their order.
type spooler struct {
	*spool.Spool
	log   *slog.Logger
	quiet *quieter
	// room is how full the spool may be and still take any body.
	room, capacity int64

	diverting atomic.Bool
	appended  chan struct{}
	// failedAt is when the disk last refused a write, in Unix seconds.
	failedAt atomic.Int64
}

// openSpool also opens one that has been turned off, to drain it. Otherwise it then returns nil.
func (g *Gateway) openSpool() (*spooler, error) {
	settings, path := g.cfg.Gateway, filepath.Join(g.cfg.DataDir, "spool.db")
	if _, err := os.Stat(path); !settings.Spool && errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	}
	queue, err := spool.Open(path, int64(settings.SpoolSize))
	if err != nil {
		return nil, err
	}
	usage, usageErr := queue.Usage()
	secret, secretErr := queue.Secret(g.cfg.Name)
	if err := errors.Join(usageErr, secretErr); err != nil {
		return nil, errors.Join(err, queue.Close())
	}
	s := &spooler{
		Spool: queue, log: g.log, quiet: g.quiet, appended: make(chan struct{}, 1),
		room: int64(settings.SpoolSize - settings.MaxBody), capacity: int64(settings.SpoolSize),
	}
	s.diverting.Store(usage.Records > 0)
	g.spooler.Store(s)
	if secret != nil && settings.Spool {
		g.keyers.learn(secret)
	}
	return s, nil
}

func (g *Gateway) spoolUsage() (usage spool.Usage) {
	if s := g.spooler.Load(); s != nil {
		usage, _ = s.Usage() // it fails only once the spool is closed
	}
	return usage
}

func (s *spooler) hasRoom() bool {
	usage, err := s.Usage()
	return err == nil && usage.Bytes <= s.room && time.Since(time.Unix(s.failedAt.Load(), 0)) > distrustFor
}

// store takes a publisher that is nil while Kafka has never answered.
func (s *spooler) store(p *publisher, deadline time.Time, records []*kgo.Record) error {
	if !s.diverting.Load() {
		err := p.publishBy(time.Now().Add(spoolAfter), records)
		if err == nil {
			return nil
		}
		if s.diverting.CompareAndSwap(false, true) {
			s.log.Warn("spooling until Kafka answers", "error", err)
		}
	}
	err := s.Append(records)
	if err != nil && !errors.Is(err, spool.ErrFull) {
		s.failedAt.Store(time.Now().Unix())
	}
	select {
	case s.appended <- struct{}{}:
	default:
	}
	// Kafka may be back, with the spool still full. Out of order is better than lost.
	if err != nil && p.publishBy(deadline, records) != nil {
		return err
	}
	if usage, _ := s.Usage(); usage.Bytes > s.capacity/2 && s.quiet.allows(warningKind{message: "spool"}) {
		s.log.Warn("the spool is more than half full", "bytes", usage.Bytes, "capacity", s.capacity)
	}
	return nil
}

// drain works until running has ended and the spool is empty, or until finishing ends.
func (s *spooler) drain(running, finishing context.Context, p *publisher) {
	for finishing.Err() == nil {
		count, err := s.drainOldest(finishing, p)
		switch {
		case err != nil:
			if s.quiet.allows(warningKind{message: "drain"}) {
				s.log.Warn("the spool can't drain", "error", err)
			}
			cluster.Pause(finishing, drainPause)
		case count > 0:
		case running.Err() != nil:
			return
		default:
			select {
			case <-s.appended:
			case <-running.Done():
			}
		}
	}
}

func (s *spooler) drainOldest(ctx context.Context, p *publisher) (int, error) {
	before, usageErr := s.Usage()
	records, err := s.Oldest(spool.Usage{Records: drainRecords, Bytes: drainBytes})
	if err = errors.Join(usageErr, err); err == nil && len(records) > 0 {
		if err = p.publish(ctx, records); err == nil {
			err = s.Remove(len(records))
		}
	}
	// Under load it is never empty. What came during this round is a few milliseconds behind.
	if err == nil && len(records) > 0 && int64(len(records)) >= before.Records && s.diverting.Swap(false) {
		s.log.Info("the spool has caught up")
	}
	return len(records), err
}

func (s *spooler) close() error {
	if usage, _ := s.Usage(); usage.Records > 0 {
		s.log.Warn("the spool holds events that are nowhere else; keep data_dir, and start this gateway again", "records", usage.Records)
	}
	return s.Close()
}
