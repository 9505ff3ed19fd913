// Small manifests for the rules' examples.
import type { Facts } from '../workload/facts.js';
import type { ImageConfig } from '../workload/image.js';

function indent(text: string, spaces: number): string {
  return text.replace(/^(?=.)/gm, ' '.repeat(spaces));
}

/** A manifest from a template literal that is indented by four spaces. */
export function manifest(yaml: string): string {
  return `${yaml.replace(/^ {4}/gm, '').trim()}\n`;
}

/** A Pod with a container, `web`. `container` holds its further fields, and `next` the containers after it. */
export function pod({ metadata = '', spec = '', image = 'web:1.0', container = '', next = '' }): string {
  const lines = [
    'apiVersion: v1\nkind: Pod\nmetadata:\n  name: shop',
    indent(metadata, 2),
    'spec:',
    indent(spec, 2),
    `  containers:\n  - name: web\n    image: ${image}`,
    indent(container, 4),
    indent(next, 2),
  ];
  return `${lines.filter((line) => line !== '').join('\n')}\n`;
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
