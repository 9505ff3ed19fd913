import t from 'tap';
import { summarise } from '#lib/core/index.js';
import { analysisOf, container, exited, ofRule, pod, runningFor } from './pods.js';

const done = (seconds = 100, code = 0) => container('export', { status: exited(900, seconds, code) });
const runs = (name, fields) => container(name, { status: runningFor(900), ...fields });
const ofJob = { ownerReferences: [{ kind: 'Job', name: 'export' }] };

for (const [name, containers, expected, fields] of [
  ['a well-known proxy', [done(), runs('db', { image: 'cloud-sql-proxy:2' })], 'warning'],
  ['named as a helper, and listed first', [runs('log-shipper'), done()], 'warning'],
  ['one that serves a port', [done(), runs('cache', { ports: [{ containerPort: 80 }] })], 'warning'],
  ['an endless command', [done(), runs('idle', { command: ['sleep', 'infinity'] })], 'warning'],
  ['one that a webhook added', [done(), runs('mesh')], 'warning', { template: [done()] }],
  ['after work that failed for good', [done(100, 1), runs('proxy')], 'warning'],
  ['what may be a second worker', [done(), runs('import')], 'note'],
  ['only just', [done(30), runs('proxy')]],
  ['only just, to someone who asks', [done(3), runs('proxy')], 'warning', { asked: true }],
  ['work that will be tried again', [done(100, 1), runs('proxy')], undefined, { restartPolicy: 'OnFailure' }],
  ['a helper that ended first', [runs('export'), { ...done(), name: 'proxy' }]],
  ['the same, listed first', [{ ...done(), name: 'proxy' }, runs('export')]],
  ['a worker that serves metrics', [runs('import', { ports: [{ containerPort: 80 }] }), done()], 'note'],
  ['in a pod of no Job', [done(), runs('proxy')], undefined, { metadata: {} }],
]) {
  const { template = containers, metadata = ofJob, restartPolicy = 'Never', asked } = fields ?? {};
  const object = pod({ containers, metadata, spec: { restartPolicy }, phase: 'Running' });
  const templates = { inUse: [], last: summarise(analysisOf(pod({ containers: template }))) };
  const found = ofRule('job-held-by-helper', [object], { templates, owner: { asked } });
  t.strictSame(
    found.map(({ severity }) => severity),
    expected ? [expected] : [],
    name,
  );
}
