// The pods that bench/timeline.js runs. Where the model gives a range, `edge` says which end this pod must hit:
// a hook that hangs or an app that ignores SIGTERM takes the greatest time, and one that obeys at once the least.
import { busybox } from '../../test/support/cluster.js';
import { flushing, stubborn } from '../../test/support/witness.js';

const exec = (...command) => ({ exec: { command } });
const shell = (script) => exec('sh', '-c', script);
const endless = 'until [ -e /tmp/never ]; do sleep 0.5; done';
const hung = shell(endless);
const silentServer = '(sleep 3600 | nc -l -p 8080 >/dev/null &)';

const container = (name, preStop, command = stubborn()) => ({
  name,
  image: busybox,
  command,
  ...(preStop && { lifecycle: { preStop } }),
});
const app = (preStop, command) => container('app', preStop, command);
const sidecar = (...args) => ({ ...container(...args), restartPolicy: 'Always' });
const limited = (timeout, action) => ({
  'gracekeeper.dev/prestop-timeout': timeout,
  'gracekeeper.dev/prestop-on-timeout': action,
});
const blocking = (timeout, action) => ({
  'gracekeeper.dev/poststart-timeout': timeout,
  'gracekeeper.dev/poststart-on-timeout': action,
  'gracekeeper.dev/poststart-hand-over': 'never',
});
const delayed = { 'gracekeeper.dev/drain-delay': '5s' };
const observed = { 'gracekeeper.dev/inject': 'observe' };

/** Gives a container a postStart that never ends. It ignores TERM, so that a kill takes all the time that it may. */
function hanging({ lifecycle, ...rest }) {
  const postStart = shell(`trap '' TERM; echo postStart >/witness/pipe; ${endless}`);
  return { ...rest, lifecycle: { ...lifecycle, postStart } };
}

// `since` is the first minor version of Kubernetes that can run the pod. `inject` holds the annotations of a pod that
// is injected. `deletedDuring` names the container in whose postStart the delete comes, and `timed` the containers
// that are still there for the delete to stop, if not all are.
export const shapes = [
  { name: 'no hook, default grace', containers: [app()] },
  { name: 'no hook, grace 10', grace: 10, containers: [app()] },
  { name: 'no hook, grace 1', grace: 1, containers: [app()] },
  { name: 'no hook, grace 0', grace: 0, containers: [app()] },
  { name: 'sleep 5, grace 12', grace: 12, containers: [app(exec('sleep', '5'))] },
  { name: 'sleep 9, grace 10', grace: 10, containers: [app(exec('sleep', '9'))] },
  { name: 'sleep 20, grace 8', grace: 8, containers: [app(shell('sleep 20'))] },
  { name: 'sleep 5, grace 0', grace: 0, containers: [app(exec('sleep', '5'))] },
  { name: 'counted loop, grace 15', grace: 15, containers: [app(shell('for i in $(seq 3); do sleep 2; done'))] },
  { name: 'hook fails after 4 s', grace: 12, containers: [app(shell('set -e; sleep 4; false; sleep 5'))] },
  { name: 'background child holds the output', grace: 12, containers: [app(shell('sleep 6 &'))] },
  { name: 'wait under timeout 4', grace: 12, containers: [app(exec('timeout', '4', 'sh', '-c', endless))] },
  { name: 'sleep handler 6, grace 12', since: 30, grace: 12, containers: [app({ sleep: { seconds: 6 } })] },
  { name: 'sleep handler 8, grace 8', since: 30, grace: 8, containers: [app({ sleep: { seconds: 8 } })] },
  { name: 'tcpSocket hook', grace: 8, containers: [app({ tcpSocket: { port: 8080 } })] },
  { name: 'hung exec, grace 10', grace: 10, containers: [app(hung)] },
  { name: 'hung exec, grace 1', grace: 1, containers: [app(hung)] },
  { name: 'hung httpGet, grace 9', grace: 9, containers: [app({ httpGet: { port: 8080 } }, stubborn(silentServer))] },
  { name: 'two containers', grace: 14, containers: [app(exec('sleep', '8')), container('proxy', exec('sleep', '3'))] },
  { name: 'sidecar, app ignores TERM', since: 29, grace: 10, initContainers: [sidecar('log')], containers: [app()] },
  {
    name: 'sidecar with a hung hook',
    since: 29,
    grace: 10,
    initContainers: [sidecar('log', hung)],
    containers: [app(undefined, flushing(0))],
  },
  {
    name: 'two sidecars, in reverse order',
    since: 29,
    grace: 20,
    edge: 'least',
    initContainers: [sidecar('first', exec('sleep', '1')), sidecar('second', exec('sleep', '9'), flushing(0))],
    containers: [app(exec('sleep', '4'), flushing(0))],
  },
  { name: 'pod deadline 15, grace 8', grace: 8, deadline: 'pod', containers: [app()] },
  {
    name: 'pod deadline 15, sleep 5, grace 12',
    grace: 12,
    deadline: 'pod',
    edge: 'least',
    containers: [app(exec('sleep', '5'))],
  },
  { name: 'Job deadline 15, sleep 4, grace 10', grace: 10, deadline: 'job', containers: [app(exec('sleep', '4'))] },
  { name: 'injected, hung, reserve added to grace 24', grace: 24, inject: {}, containers: [app(hung)] },
  { name: 'injected, hung, kill at 5', grace: 15, inject: limited('5s', 'kill'), containers: [app(hung)] },
  {
    name: 'injected, sleep 30, detach at 6',
    grace: 15,
    inject: limited('6s', 'detach'),
    containers: [app(exec('sleep', '30'))],
  },
  {
    name: 'injected, sleep 3, limit 10',
    grace: 15,
    inject: limited('10s', 'kill'),
    containers: [app(exec('sleep', '3'))],
  },
  {
    name: 'injected, background job of 6 s',
    grace: 12,
    inject: limited('10s', 'kill'),
    containers: [app(shell('sleep 6 &'))],
  },
  {
    name: 'injected, background job, detach at 5',
    grace: 12,
    inject: limited('5s', 'detach'),
    containers: [app(shell('sleep 30 &'))],
  },
  { name: 'observed, sleep 4', grace: 10, inject: {}, labels: observed, containers: [app(exec('sleep', '4'))] },
  { name: 'observed, hung, grace 20', grace: 20, inject: {}, labels: observed, containers: [app(hung)] },
  { name: 'delayed, no hook', grace: 6, inject: {}, labels: delayed, containers: [app()] },
  { name: 'delayed, wrapped sleep 3', grace: 8, inject: {}, labels: delayed, containers: [app(exec('sleep', '3'))] },
  { name: 'delayed, hung, with the reserve', grace: 20, inject: {}, labels: delayed, containers: [app(hung)] },
  {
    name: 'delayed, sidecar with a hook',
    since: 29,
    grace: 12,
    edge: 'least',
    inject: {},
    labels: delayed,
    initContainers: [sidecar('log', exec('sleep', '4'))],
    containers: [app(undefined, flushing(0))],
  },
  { name: 'handed over', since: 29, grace: 6, inject: {}, deletedDuring: 'app', containers: [hanging(app())] },
  {
    name: 'handed over, in a sidecar',
    since: 29,
    grace: 6,
    edge: 'least',
    inject: {},
    deletedDuring: 'log',
    timed: ['log'],
    initContainers: [hanging(sidecar('log'))],
    containers: [app()],
  },
  {
    name: 'blocks, kill at 6',
    grace: 5,
    inject: blocking('6s', 'kill'),
    deletedDuring: 'app',
    containers: [hanging(app())],
  },
  {
    name: 'blocks twice, detach at 5',
    grace: 5,
    inject: blocking('5s', 'detach'),
    deletedDuring: 'first',
    containers: [hanging(container('first')), hanging(app())],
  },
  {
    name: 'blocks, kill at 4, beside another container',
    grace: 5,
    inject: blocking('4s', 'kill'),
    deletedDuring: 'app',
    timed: ['proxy'],
    containers: [container('proxy'), hanging(app(hung))],
  },
  {
    name: 'blocks twice, kill at 4',
    grace: 4,
    inject: blocking('4s', 'kill'),
    deletedDuring: 'first',
    timed: ['proxy'],
    containers: [container('proxy'), hanging(container('first', hung)), hanging(app(hung))],
  },
  {
    name: 'blocks in a sidecar, detach at 6',
    since: 29,
    grace: 5,
    edge: 'least',
    inject: blocking('6s', 'detach'),
    deletedDuring: 'log',
    timed: ['log'],
    initContainers: [hanging(sidecar('log'))],
    containers: [app()],
  },
];

/** A shape as a Pod, or as a Job if that is what holds its deadline. */
export function manifestOf({ grace, deadline, inject, labels, initContainers, containers }, name) {
  const spec = { terminationGracePeriodSeconds: grace, initContainers, containers };
  if (deadline === undefined)
    return { apiVersion: 'v1', kind: 'Pod', metadata: { name, labels, annotations: inject }, spec };
  const limit = { activeDeadlineSeconds: 15 };
  spec.restartPolicy = 'Never';
  if (deadline === 'pod') return { apiVersion: 'v1', kind: 'Pod', metadata: { name }, spec: { ...spec, ...limit } };
  return { apiVersion: 'batch/v1', kind: 'Job', metadata: { name }, spec: { ...limit, template: { spec } } };
}
