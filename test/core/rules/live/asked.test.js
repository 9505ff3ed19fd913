// What the live rules say to someone who asks about one pod, as `why` does.
import t from 'tap';
import { ago, app, container, event, exec, exited, injected, node, ofRule, pod } from './pods.js';
import { runningFor, table, terminated, unready, waiting } from './pods.js';

const started = [event('Started')];
const down = node('Unknown');
const deleted = (late, rest) => ({ deletionTimestamp: ago(late), deletionGracePeriodSeconds: 30, ...rest });
const finalizers = ['batch.kubernetes.io/job-tracking'];
const stopped = (seconds) => ({ phase: 'Succeeded', containers: [app({ status: exited(900, seconds) })] });
const stopping = [container('app', { lifecycle: { preStop: exec('/drain') }, status: runningFor(900) })];

t.test('a deleted pod that its sidecar should have freed says that the watcher gave no answer', async (t) => {
  const said = (seconds) => {
    const object = pod({ metadata: deleted(seconds - 30), containers: [app({ startupProbe: exec('true') })] });
    const facts = { watcher: { address: '10.0.0.1:9443', publicKey: 'a2V5' } };
    const [found] = ofRule('stuck-terminating', [injected(object, { facts })], { events: started, asked: true });
    return `${found.severity}: ${found.message}`;
  };
  t.match(said(3), /^note: Pod web-0 is stopping: .* Its sidecar should end the hook within seconds\.$/);
  t.match(said(20), /^error: .* has had no answer from Gracekeeper's watcher, as when a NetworkPolicy denies egress/);
});

const asked = (fields) => ({ ...fields, asked: true });
const verdict = ({ severity, properties }) => `${severity} ${properties.cause}`;
const ownFinalizer = { finalizers: ['a/b'] };

table('stuck-terminating', verdict, [
  ['asked, within its grace period', asked({ metadata: deleted(-27, { finalizers }), containers: stopping })],
  ['asked, held by a postStart', asked({ metadata: deleted(-27), events: started }), 'error postStart'],
  [
    'asked, with a finalizer to come',
    asked({ metadata: deleted(-27, ownFinalizer), containers: stopping }),
    'note finalizer',
  ],
  ['asked, with only that left', asked({ metadata: deleted(-27, ownFinalizer), ...stopped(1) }), 'error finalizer'],
  ['asked, on a node that is down', asked({ metadata: deleted(-27), onNode: down }), 'error node'],
]);

const sleeping = (seconds) =>
  asked({ containers: [app({ lifecycle: { postStart: exec('sleep', '60') } })], events: [event('Started', seconds)] });

table('stuck-in-poststart', verdict, [
  ['asked, in a hook that may take any time', asked({ events: [event('Started', 3)] }), 'warning hook'],
  ['asked, within the time that it takes', sleeping(30), 'note hook'],
  ['asked, past that time', sleeping(90), 'warning hook'],
]);

const plain = (status) =>
  asked({ containers: [container('app', { status })], phase: 'Running', spec: { restartPolicy: 'Always' } });

table('stuck-starting', verdict, [
  ['in an audit', { containers: [app({ status: waiting('ImagePullBackOff') })] }],
  ['ready', plain(runningFor(900))],
  ['with no image', plain(waiting('ImagePullBackOff')), 'error image'],
  ['with a Secret missing', plain(waiting('CreateContainerConfigError')), 'error create'],
  ['crashing', plain(waiting('CrashLoopBackOff', { lastState: terminated(20, 10) })), 'error crash'],
  ['probed for a moment', plain(unready(5).status), 'note probe'],
  ['probed for long', plain(unready(500).status), 'warning probe'],
  ['pulling', asked({ events: [event('Pulling')] }), 'note pull'],
  ['in its postStart', asked({ events: started })],
  ['ready, on a node that is down', { ...plain(runningFor(900)), onNode: down }, 'error node'],
]);
