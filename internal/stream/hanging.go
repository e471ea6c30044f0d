package stream

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
)

// hangingTransactions ends the transactions that Kafka has left open for one partition's producers.
//
// A broker can finish a transaction without writing its marker to a partition that has no leader just
// then (KAFKA-20734). The records there hang until the producer's next marker, and take the outcome
// of that one: aborted effects would be billed, or committed ones lost. So before an owner writes
// anything, it ends such records in the way that their own transaction ended. An owner's own commit
// can lose a marker too, so each transaction begins with [producer.checkNothingHangs].
//
// It does nothing on a cluster that can't describe transactions.
type hangingTransactions struct {
	// last is kept from before the fencing, which makes Kafka forget it, until nothing hangs.
	last *lastTransaction
}

// transactionOutcome is how a transaction ended.
type transactionOutcome string

const (
	committed      transactionOutcome = "committed"
	aborted        transactionOutcome = "aborted"
	unknownOutcome transactionOutcome = "unknown"
)

// lastTransaction is what the coordinator says of a transactional id before it is fenced.
type lastTransaction struct {
	// state is the name of a transaction state in Kafka's protocol.
	state string
	epoch int16
}

// outcomeOf tells what became of the records written at an epoch. An owner goes on only after a
// commit, so none but its last transaction can have aborted.
func (last lastTransaction) outcomeOf(epoch int16, transactionsV2 bool) transactionOutcome {
	didCommit := last.state == "PrepareCommit" || last.state == "CompleteCommit"
	didAbort := last.state == "PrepareAbort" || last.state == "CompleteAbort"
	switch {
	case !transactionsV2: // All the transactions of one owner share one epoch.
		if didCommit && epoch == last.epoch {
			return committed
		}
	case didAbort && epoch == last.epoch-1: // Ending a transaction raises the epoch.
		return aborted
	case (didCommit || didAbort || last.state == "Ongoing") && epoch < last.epoch:
		return committed
	}
	return unknownOutcome
}

// prepare comes before the fencing, and asks the coordinator how the last transaction ended. It first
// waits until the producer's partitions have leaders, or the abort that fencing causes could lose its
// marker too.
func (h *hangingTransactions) prepare(ctx context.Context, p *producer) error {
	if !p.cluster.DescribesTransactions {
		return nil
	}
	return retryWhileBusy(ctx, func() error {
		if _, err := p.describeProducers(ctx, p.ownPartitions()); err != nil {
			return err
		}
		if h.last != nil {
			return nil
		}
		described, err := kadm.NewClient(p.writer.Own()).DescribeTransactions(ctx, p.transactionalID)
		last := described[p.transactionalID]
		err = errors.Join(err, last.Err)
		if err != nil && !errors.Is(err, kerr.TransactionalIDNotFound) {
			return err
		}
		h.last = &lastTransaction{state: last.State, epoch: last.ProducerEpoch}
		return nil
	})
}

// end comes after the fencing, so any transaction that is still open has lost its marker. It returns
// nil only if nothing hangs. Ending a transaction uses the producer up, so even that is an error, and
// the owner starts over.
func (h *hangingTransactions) end(ctx context.Context, p *producer) error {
	if !p.cluster.DescribesTransactions {
		return nil
	}
	producers, err := p.describeProducers(ctx, p.ownPartitions())
	if err != nil {
		return err
	}
	// A missing leader of another input partition must not hold this owner up. A forwarded record
	// that hangs there is only a copy of an event, which a later commit can safely release. After a
	// growth it can also carry a pass, which rests only on an adoption that has committed earlier.
	inputCtx, cancel := context.WithTimeout(ctx, requestTimeout/5)
	defer cancel()
	inputProducers, _ := p.describeProducers(inputCtx, kadm.TopicsSet{p.role.Input: nil})

	var toCommit, toAbort kadm.TopicsSet
	for _, open := range append(producers, inputProducers...) {
		// A transaction at this epoch or later is a successor's, and this producer is the fenced one.
		if open.ProducerID != p.id.ID || open.CurrentTxnStartOffset < 0 || open.ProducerEpoch >= p.id.Epoch {
			continue
		}
		outcome := h.last.outcomeOf(open.ProducerEpoch, p.cluster.TransactionsV2)
		switch {
		case outcome == aborted:
			toAbort.Add(open.Topic, open.Partition)
		case outcome == committed || open.Topic == p.role.Input:
			toCommit.Add(open.Topic, open.Partition)
		default:
			return fmt.Errorf("a transaction of %s at epoch %d hangs in partition %d of %s from offset %d, "+
				`and Kafka no longer tells whether it committed; see "Hanging transactions" in docs/runbook.md`,
				p.transactionalID, open.ProducerEpoch, open.Partition, open.Topic, open.CurrentTxnStartOffset)
		}
	}

	// Aborts go first, because a later commit would hide that there was an abort.
	partitions, outcome := toAbort, aborted
	if len(toAbort) == 0 {
		partitions, outcome = toCommit, committed
	}
	if len(partitions) == 0 {
		h.last = nil
		return nil
	}
	if err := p.writeMarkers(ctx, partitions, outcome); err != nil {
		return fmt.Errorf("end a transaction that hangs in %v: %w", partitions.Topics(), err)
	}
	return fmt.Errorf("a transaction that Kafka had left open was ended: %s in %v", outcome, partitions.Topics())
}

var errLostMarker = errors.New("the brokers have lost a marker of an earlier transaction")

// checkNothingHangs returns an error if an earlier transaction hangs in a partition that new records
// are for. If the records were written behind it and then aborted, their marker would abort that
// transaction too, although it has committed. After the error the owner starts over, and so ends it.
func (p *producer) checkNothingHangs(ctx context.Context, partitions kadm.TopicsSet) error {
	if !p.cluster.DescribesTransactions || p.committedAt.IsZero() {
		return nil // Before the first commit, [hangingTransactions.end] has just looked.
	}
	return retryWhileBusy(ctx, func() error {
		isOpen, err := p.hasOpenTransaction(ctx, partitions)
		if err != nil || !isOpen {
			return err
		}
		isCommitting, err := p.isCommitting(ctx)
		if err != nil {
			return err
		}
		if isCommitting {
			return kerr.ConcurrentTransactions // The marker may still come.
		}
		// The marker may have come between the two questions.
		isOpen, err = p.hasOpenTransaction(ctx, partitions)
		if err != nil || !isOpen {
			return err
		}
		return errLostMarker
	})
}

// hasOpenTransaction reports whether any of the partitions has records of this producer without a marker.
func (p *producer) hasOpenTransaction(ctx context.Context, partitions kadm.TopicsSet) (bool, error) {
	producers, err := p.describeProducers(ctx, partitions)
	isOwnAndOpen := func(other kadm.DescribedProducer) bool {
		return other.ProducerID == p.id.ID && other.CurrentTxnStartOffset >= 0
	}
	return slices.ContainsFunc(producers, isOwnAndOpen), err
}

// ownPartitions returns the producer's partition of the changelog and of each output.
func (p *producer) ownPartitions() kadm.TopicsSet {
	var own kadm.TopicsSet
	own.Add(p.role.Changelog, p.partition)
	for _, topic := range p.role.Outputs {
		own.Add(topic, p.partition)
	}
	return own
}

// describeProducers asks the partitions' leaders which producers have written there. Together with an
// error, it returns what the other leaders have told.
func (p *producer) describeProducers(ctx context.Context, partitions kadm.TopicsSet) ([]kadm.DescribedProducer, error) {
	described, err := kadm.NewClient(p.writer.Shared()).DescribeProducers(ctx, partitions)
	if shards, ok := errors.AsType[*kadm.ShardErrors](err); ok {
		err = shards.Errs[0].Err
	}
	described.EachPartition(func(partition kadm.DescribedProducersPartition) { err = errors.Join(err, partition.Err) })
	if err != nil {
		err = fmt.Errorf("describe the producers of %v: %w", partitions.Topics(), err)
	}
	return described.SortedProducers(), err
}

// writeMarkers has Kafka write a transaction marker to each partition, by ending a transaction that
// has those partitions and no records. Unlike writing markers directly, that needs no cluster rights.
func (p *producer) writeMarkers(ctx context.Context, partitions kadm.TopicsSet, outcome transactionOutcome) error {
	if err := p.addPartitions(ctx, partitions); err != nil {
		return err
	}
	return p.endTransaction(ctx, outcome)
}
