package relay

import (
	"fmt"
	"time"

	"github.com/ringonce/ringonce/internal/admin/peer"
	"github.com/ringonce/ringonce/internal/base/wire"
	"github.com/ringonce/ringonce/internal/event"
	"github.com/ringonce/ringonce/internal/kafka"
	"github.com/ringonce/ringonce/internal/relay/delivery"
	"github.com/ringonce/ringonce/internal/relay/operation"
)

// storedNow returns the time to the microsecond, as it is stored. So a caller who asks again gets the
// same times as in the first answer.
func (t *task) storedNow() time.Time { return t.tx.Now().UTC().Truncate(time.Microsecond) }

// operate handles a caller's request to start, read or cancel an operation. All requests with one key
// come to this goroutine in turn, which is what settles concurrent ones.
func (t *task) operate(asked peer.OperationRequest) (peer.OperationReply, error) {
	now := t.storedNow()
	op, err := t.operations.get(asked.KeyHash, now)
	if err != nil {
		return peer.OperationReply{}, err
	}
	if op != nil {
		return t.applyRequest(op, &asked)
	}
	alias, err := t.operations.getAlias(asked.KeyHash, now)
	if err != nil {
		return peer.OperationReply{}, err
	}
	if alias != nil {
		return referToShared(alias, &asked), nil
	}
	return t.operateOnMissingKey(&asked, now)
}

// operateOnMissingKey handles a request whose key has neither a record nor an alias in this partition.
func (t *task) operateOnMissingKey(asked *peer.OperationRequest, now time.Time) (peer.OperationReply, error) {
	forgottenUpTo, err := t.operations.forgottenUpTo()
	if err != nil {
		return peer.OperationReply{}, err
	}
	if asked.Referral.ForgottenUpTo.After(forgottenUpTo) {
		forgottenUpTo = asked.Referral.ForgottenUpTo
	}

	t.adoptOpenHistory()
	home := kafka.HomeOf(operation.ID(asked.KeyHash).KeyPart(), t.history.Last())
	if referral := operation.Refer(t.history, t.partition, home, asked.Referral, forgottenUpTo); referral != nil {
		return peer.OperationReply{Finding: peer.Referred, Referral: *referral}, nil
	}
	if t.operations.mayHaveForgotten(asked.Minted, forgottenUpTo, now) {
		return peer.OperationReply{Finding: peer.Forgotten}, nil
	}
	if asked.Verb == peer.Start && asked.ShareAs != (event.SubjectID{}) {
		alias := t.operations.addAlias(asked, now)
		return referToShared(alias, asked), nil
	}
	return t.applyRequest(nil, asked)
}

// applyRequest carries out a request for a key that has no alias. op is nil if it has no record either.
func (t *task) applyRequest(op *storedOperation, asked *peer.OperationRequest) (_ peer.OperationReply, err error) {
	starts := asked.Verb == peer.Start && op == nil && asked.Arguments != nil
	cancels := asked.Verb == peer.Cancel && (op == nil || op.Cancel == nil)
	q := t.queueOf(operation.DestinationOf(asked.Kind))
	switch {
	case op != nil && asked.Verb == peer.Start && !op.Accepts(asked.Fingerprint):
		return peer.OperationReply{Finding: peer.Mismatch}, nil
	case (starts || cancels) && (q == nil || q.sender == nil):
		return peer.OperationReply{Finding: peer.UnknownKind}, nil
	case starts:
		op, err = q.startOperation(asked)
	case cancels:
		op, err = q.cancelOperation(op, asked)
	case op == nil:
		return peer.OperationReply{Finding: peer.Absent}, nil
	}
	if err != nil {
		return peer.OperationReply{}, err
	}
	if op.NoteKey(asked.Minted) {
		t.operations.save(op)
	}
	shown, err := t.showOperation(op)
	if err != nil {
		return peer.OperationReply{}, err
	}
	return peer.OperationReply{Finding: peer.Found, Operation: shown}, nil
}

// newOperation makes the record for a key that has none. The caller must save it.
func (t *task) newOperation(asked *peer.OperationRequest, runID operation.ID) *storedOperation {
	op := &storedOperation{
		keyHash: asked.KeyHash,
		Record: &operation.Record{
			Tenant:  asked.Tenant,
			Kind:    asked.Kind,
			CallSID: asked.CallSID,
			Created: t.storedNow(),
			Minted:  asked.Minted,
			Run:     operation.Step{ID: runID},
		},
	}
	t.operations.linkToCall(op)
	return op
}

// startOperation makes the record for a new key, and queues the run.
func (q *queue) startOperation(asked *peer.OperationRequest) (*storedOperation, error) {
	op := q.task.newOperation(asked, asked.ID)
	op.Fingerprint = asked.Fingerprint
	if err := q.enqueueStep(op, &op.Run, &operation.Invocation{Arguments: asked.Arguments}); err != nil {
		return nil, err
	}
	q.task.traces.add(q.name, op.deliveryIDOf(&op.Run), asked.Trace)
	q.task.operations.save(op)
	return op, nil
}

// enqueueStep queues the delivery of a step. It completes the invocation from the record.
func (q *queue) enqueueStep(op *storedOperation, step *operation.Step, invocation *operation.Invocation) error {
	invocation.ID = step.ID
	invocation.Tenant = op.Tenant
	invocation.Kind = op.Kind
	invocation.CallSID = op.CallSID
	d := delivery.NewFor(step.ID, invocation.Type(), q.waitFrom(q.tx.Now()))
	return q.enqueue(&item{id: op.deliveryIDOf(step), Delivery: d, payload: invocationPayload{invocation}})
}

// cancelOperation adds a cancellation to an operation, and returns the record as it is afterwards. op is
// nil if the cancellation has overtaken its operation. The key then gets a record that is canceled from
// the start, so the operation never runs.
func (q *queue) cancelOperation(op *storedOperation, asked *peer.OperationRequest) (*storedOperation, error) {
	t := q.task
	if op == nil {
		op = t.newOperation(asked, operation.NewID(asked.KeyHash))
		t.endStep(op, &op.Run, operation.End{State: operation.Canceled}, response{})
	}
	op.Cancel = &operation.Step{ID: asked.ID}

	mayHaveRun := op.Run.State == operation.Succeeded
	if !op.Run.HasEnded() {
		run, err := q.get(op.deliveryIDOf(&op.Run))
		if err != nil {
			return nil, err
		}
		if run.IsUntouched() {
			// The run can simply be dropped. updateOperation does that, on a copy of the saved record.
			t.operations.save(op)
			if err := q.followUp(run, response{}); err != nil {
				return nil, err
			}
			return t.operations.read(op.keyHash)
		}
		mayHaveRun = true
	}
	if mayHaveRun && !q.sender.tool.CanCancel {
		const tooLate = "it is too late: the tool has been asked, and its kind has no cancel_url"
		t.endStep(op, op.Cancel, operation.End{State: operation.Failed, Problem: tooLate}, response{})
	}
	if err := q.advanceCancellation(op); err != nil {
		return nil, err
	}
	if op.AwaitsCancel() {
		t.traces.add(q.name, op.deliveryIDOf(op.Cancel), asked.Trace)
	}
	t.operations.save(op)
	return op, nil
}

// advanceCancellation acts on a waiting cancellation once its run has ended. A run that succeeded is
// undone by a request to the tool. After any other end there is nothing to undo.
func (q *queue) advanceCancellation(op *storedOperation) error {
	if !op.AwaitsCancel() || !op.Run.HasEnded() {
		return nil
	}
	if op.Run.State == operation.Succeeded {
		return q.enqueueStep(op, op.Cancel, &operation.Invocation{Cancels: op.Run.ID, ResultID: op.Run.ResultID})
	}
	q.task.endStep(op, op.Cancel, operation.End{State: operation.Succeeded}, response{})
	return q.task.traces.remove(q.name, op.deliveryIDOf(op.Cancel))
}

// endStep sets how a step has ended, and stores the tool's answer if got has one. The caller must save
// the record.
func (t *task) endStep(op *storedOperation, step *operation.Step, end operation.End, got response) {
	end.Time = t.storedNow()
	step.End = end
	if got.result != nil && !t.erasures.Covers(t.keyer, op.CallSID, op.Created) {
		t.operations.saveResult(op, step, got.result)
	}
	t.logStep(op, step, end.State, end.Attempts, got)
}

// operationOf returns the record and the step that an unfinished delivery belongs to.
func (q *queue) operationOf(it *item) (*storedOperation, *operation.Step, error) {
	op, err := q.task.operations.read(it.id.subject)
	if err != nil {
		return nil, nil, err
	}
	if op != nil {
		for _, step := range op.Steps() {
			if step.ID == operation.ID(it.Effect) {
				return op, step, nil
			}
		}
	}
	return nil, nil, fmt.Errorf("%w: a delivery to %s has no operation", wire.ErrUnreadable, q.name)
}

// updateOperation carries a change of a delivery over to its operation. If that ends the step, it also
// finishes the delivery, so that no dead letter is filed for it.
func (q *queue) updateOperation(it *item, got response) error {
	op, step, err := q.operationOf(it)
	if err != nil {
		return err
	}
	now := q.waitFrom(q.tx.Now())
	// A caller must not be told "failed" while a request may have been carried out.
	it.KeepDoubt(q.rules.policyOf(it), now)
	if step == &op.Run && got.Result == delivery.Absent && !it.HasLetter {
		// The age limit was extended only to find out what happened. Sending again must keep to the old one.
		it.Wait.Since = it.Received
	}

	end, hasEnded := q.endOf(op, step, it)
	if !hasEnded {
		if got.Result != delivery.Withdrawn || it.MayHaveArrived() || it.NeedsPerson() {
			q.task.logStep(op, step, stateOfUnfinished(it.Delivery), it.Requests, got)
		}
		return nil
	}
	if end.State == operation.Canceled {
		got.result = nil // The answer to a failed attempt is not the result of a canceled operation.
	}
	if !it.IsFinished() {
		it.Settle(delivery.Discarded, now, "")
		if it.HasLetter {
			if _, err := q.task.deadLetters.Resolve(q.deadLetterID(it.id), "its operation is "+string(end.State)); err != nil {
				return err
			}
		}
	}
	q.task.endStep(op, step, end, got)
	if err := q.advanceCancellation(op); err != nil {
		return err
	}
	q.task.operations.save(op)
	return nil
}

// endOf says whether the state of its delivery ends a step, and how. Where an effect would wait for a
// person, a run that certainly did not happen fails instead, because its caller decides what follows.
func (q *queue) endOf(op *storedOperation, step *operation.Step, it *item) (end operation.End, hasEnded bool) {
	isRun := step == &op.Run
	isDiscarded := it.State == delivery.Discarded
	end = operation.End{State: operation.Failed, Attempts: it.Requests}
	switch {
	case it.State == delivery.Delivered:
		end.State = operation.Succeeded
		end.ResultID = it.RemoteID
	case it.WasRefused():
		end.Problem = "the tool refused it: " + lastRequestSummary(it.Delivery)
	case isRun && op.Cancel != nil && (isDiscarded || it.IsUntouched()):
		end.State = operation.Canceled
	case isDiscarded:
		end.Problem = "a person has given it up"
	case isRun && it.State == delivery.Dead:
		end.Problem = "it was not carried out: " + q.explain(it)
	default:
		return operation.End{}, false
	}
	return end, true
}

// stateOfUnfinished returns the state of a step whose delivery is unfinished.
func stateOfUnfinished(d *delivery.Delivery) operation.State {
	switch {
	case d.MayHaveArrived():
		return operation.Unknown
	case d.State == delivery.Sending, d.State == delivery.RetryWait:
		return operation.Running
	default:
		return operation.Pending
	}
}
