// Small manifests and facts for the rules' examples.
import type { Facts } from '../workload/facts.js';
import type { ImageConfig } from '../workload/image.js';
import type { SelectingService } from '../workload/services.js';

/** A YAML key with these lines nested below it. */
function block(key: string, ...lines: string[]): string {
  return [key, ...lines.filter(Boolean).map((line) => line.replace(/^/gm, '  '))].join('\n');
}

/** A pod has one container, `web`. `container` holds its further fields, and `next` the containers after it. */
type PodFields = Partial<Record<'spec' | 'image' | 'container' | 'next', string>>;

function podSpec({ spec = '', image = 'web:1.0', container = '', next = '' }: PodFields, restartPolicy = ''): string {
  return block('spec:', restartPolicy, spec, 'containers:', block('- name: web', `image: ${image}`, container), next);
}

function manifest(apiVersion: string, kind: string, spec: string, metadata = ''): string {
  return `apiVersion: ${apiVersion}\nkind: ${kind}\n${block('metadata:', 'name: shop', metadata)}\n${spec}\n`;
}

export function pod(fields: PodFields & { metadata?: string }): string {
  return manifest('v1', 'Pod', podSpec(fields), fields.metadata);
}

/** `own` holds the fields of the workload's own spec. */
export function app(kind: 'Deployment' | 'StatefulSet', own: string, fields: PodFields = {}): string {
  const template = block('template:', 'metadata: {labels: {app: shop}}', podSpec(fields));
  return manifest('apps/v1', kind, block('spec:', own, 'selector: {matchLabels: {app: shop}}', template));
}

/** A Job with the fields `own` in its spec, or a CronJob that makes it if the fields of a `schedule` are given. */
export function job(own: string, fields: PodFields = {}, schedule = ''): string {
  const spec = block('spec:', own, block('template:', podSpec(fields, 'restartPolicy: Never')));
  if (!schedule) return manifest('batch/v1', 'Job', spec);
  return manifest('batch/v1', 'CronJob', block('spec:', schedule, block('jobTemplate:', spec)));
}

export function exec(hook: string, command: string): string {
  return `lifecycle:\n  ${hook}:\n    exec:\n      command: ${command}`;
}

export function script(hook: string, text: string): string {
  return exec(hook, `[sh, -c, '${text}']`);
}

/** The facts in which `web:1.0` is an image with this config and no files. */
export function imageOf(fields: Partial<ImageConfig>): Facts {
  const config = {
    entrypoint: [],
    cmd: [],
    env: new Map(),
    workingDir: '/',
    stopSignal: undefined,
    ports: [],
    ...fields,
  };
  return { images: new Map([['web:1.0', { config, entryAt: () => 'absent' }]]) };
}

/** The facts in which the Service `shop` selects the example's pods and no others. */
export function serviceOf(fields: Partial<SelectingService>): Facts {
  const usual = { name: 'shop', type: 'ClusterIP', ports: [], routes: [], headless: false, publishesNotReady: false };
  return { services: [{ ...usual, deregistrationSeconds: undefined, shared: false, ...fields }] };
}
