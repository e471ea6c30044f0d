// The buttons with which an operator decides about dead letters, and the texts that explain them.

import {post} from './api.js';
import {askUser, h, id, notice, plural} from './dom.js';
import {standingList} from './standing.js';

// reasons says, for each reason of a dead letter, what happened and what an approval would do.
// A reason without onApproval can't be approved.
export const reasons = {
  key_conflict: {
    explanation: 'The same event came before, with other values. The new values count only if you approve them.',
    onApproval: 'The new values replace those that stand now, and a correction goes to the destinations.',
  },
  scope_conflict: {
    explanation: 'The call is already known under another tenant or account, so the configuration is probably wrong. ' +
      'The event is not applied unless you approve it.',
    onApproval: 'The event is applied under the second tenant or account too. If the call has ended under the first, it is billed twice.',
  },
  undecodable: {
    explanation: 'The body could not be decoded into an event.',
    onApproval: 'The body is decoded again, with the current configuration.',
  },
  beyond_window: {
    explanation: 'The event is older than dedup.window, so ringonce can’t tell whether it is a duplicate.',
    onApproval: 'The event is applied as a new one. First check your own records, to be sure that it has not been billed.',
  },
  destination_unavailable: {
    explanation: 'The destination was unavailable until the delivery ran out of attempts or reached its age limit. ' +
      'The call’s later effects wait for your decision.',
    onApproval: 'The delivery is tried again, with its full number of attempts.',
  },
  destination_rejected: {
    explanation: 'The destination rejected the request. The call’s later effects wait for your decision.',
    onApproval: 'The request is built again with the current configuration, and sent.',
  },
  outcome_unknown: {
    explanation: 'The destination may or may not have carried out the request. Look for it there: ' +
      'confirm if it happened, and approve if it did not.',
    onApproval: 'The request is sent again. If the destination has already carried it out, it may happen twice. ' +
      'In that case, confirm instead.',
  },
  aged_out: {
    explanation: 'Kafka deleted records before ringonce had read them. Discard this once you have made up for the loss.',
  },
};

const requestTo = (to, verb) => ({
  verb,
  done: 'requested',
  to,
  explain: () => `This asks another operator to ${to}. Nothing is applied, sent or closed yet.`,
});

// An action with `to` is a request that another operator take that action.
const actions = {
  request: requestTo('approve', 'Request to approve'),
  request_confirm: requestTo('confirm', 'Request to confirm'),
  request_discard: requestTo('discard', 'Request to discard'),
  approve: {
    verb: 'Approve',
    done: 'approved',
    explain: letters => reasons[letters[0].reason].onApproval + sameEventWarning(letters),
  },
  confirm: {
    verb: 'Confirm',
    done: 'confirmed',
    explain: () => 'This records that the destination has already carried out the request. Nothing is sent.',
  },
  discard: {
    verb: 'Discard',
    done: 'discarded',
    explain: () => 'This can’t be undone. Nothing is applied or sent, and a rewind will not bring it back.',
  },
};

// sameEventWarning warns if several of the dead letters are conflicts about one event.
function sameEventWarning(letters) {
  const keys = letters.filter(letter => letter.conflict).map(letter => letter.idempotency_key);
  if (new Set(keys).size === keys.length) return '';
  return ' Some of these are about the same event. Only the first of each event is approved, and the others are refused.';
}

const needsTwo = (action, me) => action === 'approve' ? me.second_approver : me.second_approver_for_all && !actions[action].to;

// isRequestedByAnother reports whether another operator has asked for an action on the dead letter as it
// stands now. A process of an earlier release does not say what stands, and knows only requests to approve.
function isRequestedByAnother(action, letter) {
  if (!letter.now) return action === 'approve' && letter.status !== 'open';
  return letter.now.requests?.some(request => request.to === action && !request.yours);
}

function isPossible(action, letter, me) {
  const {to} = actions[action];
  if (to) return (to === 'approve' || needsTwo(to, me)) && isPossible(to, letter, me);
  if (action === 'discard') return true;
  if (action === 'confirm') return Boolean(letter.destination);
  return Boolean(reasons[letter.reason]?.onApproval);
}

// decisionButtons returns the buttons that fit dead letters with the same cause as the example, or
// none for a viewer. selected() returns the dead letters that a click is for. Call each button's
// update() when that selection changes.
export function decisionButtons(example, selected, visit) {
  if (visit.me.role !== 'operator') return [];
  return Object.keys(actions).filter(action => isPossible(action, example, visit.me)).map(action => {
    const button = h('button', {'data-action': action, onclick: () => decide(action, selected(), visit)}, actions[action].verb);
    button.update = () => {
      const letters = selected();
      const lacksRequest = needsTwo(action, visit.me) && letters.some(letter => !isRequestedByAnother(action, letter));
      button.disabled = lacksRequest || letters.length === 0;
      button.title = lacksRequest ? 'One operator must request it, and another must then do it.' : '';
    };
    button.update();
    return button;
  });
}

// decide asks the user to confirm, sends the decision, and shows the results.
async function decide(action, letters, visit) {
  const {verb, done, to, explain} = actions[action];
  const fields = {why: 'Why'};
  if (action === 'confirm' && letters.length === 1) fields.remote_id = 'The destination’s id for it, if you have one';
  const title = `${verb} ${plural(letters.length, 'dead letter')}?`;
  const content = standingList(letters, (to ?? action) === 'approve');
  const values = await askUser({title, text: explain(letters), verb, fields, content});
  if (!values) return;
  try {
    // Send the rounds and the versions that the user saw, so that a dead letter which has changed since is refused.
    const refs = letters.map(letter => ({id: letter.id, round: letter.round, seen: letter.now?.version}));
    const answer = await post('dead/' + (to ? 'request' : action), {letters: refs, to, ...values});
    visit.notify(resultNotices(answer.rulings, done));
  } catch (problem) {
    visit.notify(notice('bad', problem.message));
  }
  scrollTo(0, 0);
  visit.refresh();
}

// resultNotices gives one notice for all the successes, and one for each distinct failure.
function resultNotices(results, done) {
  const failed = results.filter(result => !['done', 'unchanged'].includes(result.result));
  const succeeded = results.length - failed.length;
  const failures = [...Map.groupBy(failed, result => result.detail)].map(([detail, group]) => {
    const which = group.length === 1 ? id(group[0].id) : plural(group.length, 'dead letter');
    return notice('bad', which, ` not ${done}: ${detail}`);
  });
  return [succeeded > 0 && notice('good', `${plural(succeeded, 'dead letter')} ${done}.`), failures];
}
