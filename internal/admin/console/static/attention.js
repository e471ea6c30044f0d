// The notices at the top of the overview. Each says what needs a person, and what to do next.

import {differenceKinds} from './books.js';
import {describeDays} from './days.js';
import {count, duration, h, notice, pageURL, plural, secondsSince, sum, words} from './dom.js';

const highLagRecords = 10_000;
const longWaitSeconds = 300;

// A finding is the tone and the content of a notice. The functions that list findings may put false
// in their lists, for a check that found nothing.
const bad = (...content) => ({tone: 'bad', content});
const warn = (...content) => ({tone: 'warn', content});
const pageLink = (page, text) => h('a', {href: '#/' + page}, text);

export const describeFault = fault => `${fault.topic}: ${fault.problem}. The way out: ${fault.fix}`;

// attentionNotices returns the notices, the worst first. status or history is undefined if its
// request failed. recent is the history's last minute, and p99Target is in seconds.
export function attentionNotices(status, history, recent, p99Target) {
  const findings = [
    history && processFindings(history),
    status && clusterFindings(status),
    status && partitionFindings(status),
    gatewayFindings(recent, p99Target),
    status && deliveryFindings(status),
    status?.reconciling?.flatMap(booksFindings),
  ].flat().filter(Boolean);
  if (findings.length === 0 && status && history) return notice('good', 'Nothing needs attention.');
  return ['bad', 'warn'].map(tone => findings.filter(finding => finding.tone === tone).map(finding => notice(tone, finding.content)));
}

function processFindings(history) {
  return history.processes.flatMap(process => (process.problems ?? []).map(problem => bad(`${process.address}: ${problem}`)));
}

function clusterFindings({faults = [], open_transactions = [], different_sources = [], unfinished_growth}) {
  return [
    ...faults.map(fault => bad(describeFault(fault))),
    ...open_transactions.map(transaction => bad(`${transaction.problem}. The way out: ${transaction.fix}.`)),
    ...different_sources.map(difference => bad(difference.problem)),
    ...(unfinished_growth ? [warn(unfinished_growth.problem)] : []),
  ];
}

function partitionFindings(status) {
  return [...Map.groupBy(status.partitions, partition => partition.role)].flatMap(([role, partitions]) => {
    const countIn = state => partitions.filter(partition => partition.state === state).length;
    const share = state => `${countIn(state)} of the ${role}'s ${partitions.length} partitions`;
    const why = status.unavailable?.find(partition => partition.role === role)?.error;
    const lag = sum(partitions.map(partition => partition.lag ?? 0));
    return [
      countIn('unavailable') > 0 && bad(
        `No process answers for ${share('unavailable')}: ${why}. Their work waits. `,
        pageLink('partitions', 'See the partitions')),
      countIn('stopped') > 0 && bad(
        `Work has stopped on ${share('stopped')}. For the cause and the fix, search the owner's log for “partition stopped”. `,
        pageLink('partitions', 'See the partitions')),
      countIn('restoring') > 0 && warn(
        `State is being restored for ${share('restoring')}. No action is needed. `,
        pageLink('partitions', 'See the progress')),
      lag >= highLagRecords && warn(`The ${role} is ${count(lag)} records behind. If that keeps rising, start more processes.`),
    ];
  });
}

function gatewayFindings(recent, p99Target) {
  const failures = sum(recent.map(point => point.gateway_failures));
  const isSlow = recent.some(point => point.gateway_p99_seconds > p99Target);
  return [
    failures > 0 && bad(`${plural(failures, 'request')} got a 5xx in the last minute, and the sender may not retry. ` +
      'The gateway\'s log says why. Most often, Kafka can\'t be reached.'),
    isSlow && warn(`The gateway's p99 latency was above ${1000 * p99Target} ms in the last minute. ` +
      'Look at the Kafka brokers, and at the gateways\' CPU.'),
  ];
}

function deliveryFindings(status) {
  return [
    ...status.destinations.map(destinationFinding),
    ...status.destinations.map(({name, lookup_problem}) => lookup_problem && bad(`At ${name}, ${lookup_problem}.`)),
    deadLetterFinding(status.dead_letters),
  ];
}

// booksFindings is about a source that the installation reconciles by itself.
function booksFindings({source, differences, days, failures, error, overdue}) {
  const booksLink = () => h('a', {href: pageURL('books', {source})}, 'See the books');
  const risk = 'so a lost webhook would not be found';
  return [
    days && bad(describeDifferences(source, differences, days), booksLink()),
    failures > 0 && bad(`Reconciling ${source} fails, ${risk}: ${error}. `, booksLink()),
    failures === 0 && overdue && bad(`Reconciling ${source} is overdue, ${risk}. `, booksLink()),
  ];
}

function describeDifferences(source, differences, days) {
  const kinds = Object.entries(differenceKinds).filter(([kind]) => differences[kind] > 0);
  const list = kinds.map(([kind, text]) => `${count(differences[kind])} ${text}`).join(', ');
  const calls = plural(sum(Object.values(differences)), 'call');
  return `${source} differs from its provider in ${calls} on ${describeDays(days[0].day, days.at(-1).day)}: ${list}. `;
}

// destinationFinding returns only the first finding that applies, since it explains the later ones.
function destinationFinding(destination) {
  const {name, paused} = destination;
  if (!destination.configured) {
    return bad(`Effects wait for ${name}, which is not in the configuration. Put it back to deliver them.`);
  }
  if (paused) {
    const why = paused.why ? ': ' + paused.why : '';
    return warn(`${name} was paused by ${paused.who} ${duration(secondsSince(paused.time))} ago${why}. Resume it below.`);
  }
  const failure = destination.last_failure ? `: ${destination.last_failure}` : '';
  if (destination.held) {
    return bad(`${name} is held${failure}. Its effects wait, and none becomes a dead letter. They go on by themselves once this is mended.`);
  }
  if (destination.breaker_open) {
    return bad(`${name} seems to be down${failure}. Its effects wait while the relay probes it. ` +
      'If the outage will be long, pause the destination, so that they do not become dead letters.');
  }
  if (destination.groups_backing_off) {
    return warn(`${name} keeps failing for ${plural(destination.groups_backing_off, 'group')} of deliveries${failure}. ` +
      'Those deliveries wait, and the other groups go on.');
  }
  if (failure) return warn(`${name} is failing${failure}. Its deliveries are being retried.`);
  const waited = destination.waiting_since ? secondsSince(destination.waiting_since) : 0;
  return waited > longWaitSeconds && warn(`An effect has waited ${duration(waited)} for ${name}.`);
}

function deadLetterFinding(countsByReason) {
  const counts = Object.entries(countsByReason).filter(([, number]) => number > 0);
  if (counts.length === 0) return false;
  const total = sum(counts.map(([, number]) => number));
  const list = counts.map(([reason, number]) => `${count(number)} ${words(reason)}`).join(', ');
  return bad(`${plural(total, 'dead letter')}: ${list}. `, pageLink('dead', 'Decide'));
}
