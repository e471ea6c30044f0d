package ingest

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/ringonce/ringonce/ingest/internal/spool"
	"github.com/ringonce/ringonce/internal/base/timeutil"
	"github.com/ringonce/ringonce/internal/source"
)

const (
	// drainRetryPause is how long a partition waits after a batch that failed.
	drainRetryPause = 250 * time.Millisecond
	// drainRecords is the most records in one partition's batch.
	drainRecords = 2000
	// drainBytes is divided among the partitions' batches, but each batch may have minDrainBytes.
	drainBytes    = 8 << 20
	minDrainBytes = 32 << 10
)

// drain sends the spool's records to Kafka. Each partition sends one batch at a time, in a goroutine
// of its own, so that a partition which Kafka can't take holds back no other.
//
// drain returns once running has ended and the spool is empty. It gives up on the remaining records
// when finishing ends, which must not be before running ends.
func (s *spooler) drain(running, finishing context.Context, p *publisher) {
	underWay := map[int32]bool{}
	batchEnded := make(chan int32)
	stopping := running.Done()
	for {
		for _, partition := range s.spool.Partitions() {
			if underWay[partition] || finishing.Err() != nil {
				continue
			}
			underWay[partition] = true
			go func() {
				s.drainOrPause(finishing, p, partition)
				batchEnded <- partition
			}()
		}
		if len(underWay) == 0 && running.Err() != nil {
			return
		}
		select {
		case partition := <-batchEnded:
			delete(underWay, partition)
		case <-s.appended:
		case <-stopping:
			stopping = nil // a closed channel would keep this loop spinning
		}
	}
}

// drainOrPause sends one batch. If that fails, it logs the error and waits before it returns.
func (s *spooler) drainOrPause(ctx context.Context, p *publisher, partition int32) {
	err := s.drainBatch(ctx, p, partition)
	if err == nil {
		return
	}
	if s.logLimiter.allow(warningKind{message: "drain"}) {
		s.log.Warn("the spool can't drain", "partition", partition, "error", err)
	}
	timeutil.Sleep(ctx, drainRetryPause)
}

// drainBatch sends a partition's oldest records, and removes those that Kafka acknowledges. It sets
// aside at most one record that can never be sent, and the next batch goes on from there.
func (s *spooler) drainBatch(ctx context.Context, p *publisher, partition int32) error {
	limit := spool.Usage{
		Records: drainRecords,
		Bytes:   max(drainBytes/int64(len(s.isDiverted)), minDrainBytes),
	}
	entries, isAll, err := s.spool.Oldest(partition, limit)
	if err != nil {
		return err
	}
	records := make([]*kgo.Record, len(entries))
	for i, entry := range entries {
		if entry.Record == nil {
			return s.setAside(entry, "a spooled record failed its checksum, so its event is lost; "+refetchAdvice)
		}
		records[i] = entry.Record
	}

	var sent []spool.Entry
	var firstErr error
	for i, err := range p.publishEach(ctx, records) {
		// After a record has failed, no later record is retried, because it would overtake that one.
		if isPermanentRefusal(err) && firstErr == nil {
			err = s.retryAlone(ctx, p, entries[i])
		}
		if err == nil {
			sent = append(sent, entries[i])
		}
		firstErr = cmp.Or(firstErr, err)
	}
	if len(sent) > 0 {
		if err := s.spool.Remove(partition, sent); err != nil {
			return err
		}
	}
	if errors.Is(firstErr, errSetAside) {
		return nil
	}
	// Under load the queue is never empty, so it counts as drained once a batch has taken all that
	// it held. Records that were appended during that batch are only a few milliseconds behind.
	if firstErr == nil && isAll {
		s.stopDiverting(partition)
	}
	return firstErr
}

// errSetAside means that an entry was not sent, and must stay in the spool because it holds a notice.
var errSetAside = errors.New("the record was set aside, and a notice has taken its place")

// retryAlone sends a record in a batch of its own, because Kafka fails a whole batch for one bad
// record. If Kafka refuses this very record, retryAlone sets it aside and returns errSetAside.
func (s *spooler) retryAlone(ctx context.Context, p *publisher, entry spool.Entry) error {
	err := p.publishEach(ctx, []*kgo.Record{entry.Record})[0]
	// A notice is never set aside, since another notice would take its place without end.
	if !isPermanentRefusal(err) || source.IsNotice(entry.Record) {
		return err
	}
	refusal, _ := errors.AsType[*kerr.Error](err)
	problem := fmt.Sprintf("Kafka refuses a spooled record of %d bytes (%s); "+
		"correct its body, or raise gateway.max_body and the topics' max.message.bytes, and import it",
		len(entry.Record.Value), refusal.Message)
	if err := s.setAside(entry, problem); err != nil {
		return err
	}
	return errSetAside
}

// isPermanentRefusal reports whether Kafka would refuse the same batch again.
func isPermanentRefusal(err error) bool {
	return errors.Is(err, kerr.MessageTooLarge) || errors.Is(err, kerr.RecordListTooLarge) || errors.Is(err, kerr.InvalidRecord)
}

// setAside moves an entry to a file, and puts a notice of the problem in its place.
func (s *spooler) setAside(entry spool.Entry, problem string) error {
	path, err := s.spool.SetAside(entry, func(path string) *kgo.Record {
		return newNotice(entry.Record, problem+"; it is kept as "+path)
	})
	if err != nil {
		return err
	}
	s.log.Error("a spooled record was set aside", "error", problem, "file", path)
	return nil
}

// newNotice makes a record that the processor turns into a dead letter, which a gateway can't write
// itself. about may be nil. The notice names this host, since each gateway has a spool of its own.
func newNotice(about *kgo.Record, problem string) *kgo.Record {
	host, _ := os.Hostname() // the notice is useful even without the name
	return source.Notice(about, "at the gateway on "+host+", "+problem)
}
