// Objects that are costly to review, each in its own way. The tests and `bench/tenant.js` share them.
import { deployment, shell } from './reviews.js';

const TEN = '1 2 3 4 5 6 7 8 9 10';
const times = (count, make) => Array.from({ length: Math.floor(count) }, (_, index) => make(index));
const container = (name, fields) => ({ name, image: 'example.invalid/web:1', ...fields });

export const withPreStop = (name, script) => container(name, { lifecycle: { preStop: shell(script) } });

/** A script that uses nearly all of a command's steps. Its comment makes it too long to be remembered. */
export function costlyScript(salt, length = 8200) {
  const call = 'curl -m 1 localhost:80$a/$b$c$d$e';
  const loops = [...'abcde'].reduce((body, name) => `for ${name} in ${TEN}; do ${body}; done`, call);
  return `${loops} #${salt.padEnd(length, '.')}`;
}

export function deploymentOf(spec, name = 'costly') {
  const object = deployment(undefined, name);
  object.spec.replicas = 0;
  object.spec.template.spec = spec;
  return object;
}

/** A Deployment of 26 KB with one error, and three scripts that use up its pod's budget. */
export function costlyDeployment({ salt = '', length, name, ...spec } = {}) {
  const costly = [...'abc'].map((each) => withPreStop(each, costlyScript(each + salt, length)));
  return deploymentOf({ containers: [withPreStop('faulty', 'sleep 45'), ...costly], ...spec }, name);
}

const FAULTY = { preStop: shell('sleep 45'), postStart: shell('until curl localhost:80; do sleep 1; done') };
const one = (fields, spec) => ({ containers: [container('web', { lifecycle: FAULTY, ...fields })], ...spec });
const main = (script) => one({ command: ['sh', '-c', script] });
const hook = (script) => one({ lifecycle: { postStart: shell(script) } });
const filled = (bytes, text) => text.repeat(bytes / text.length);

/** Each gives a pod spec of about this many bytes. */
export const SHAPES = {
  'nested loops': (bytes) => ({
    containers: times(Math.min(bytes / 8400 + 1, 500), (index) => withPreStop(`c${index}`, costlyScript(`${index}`))),
  }),
  'many containers': (bytes) => ({ containers: times(Math.min(bytes / 16, 500), (index) => ({ name: `c${index}` })) }),
  'many hooks and findings': (bytes) => {
    const half = (prefix, fields) =>
      times(Math.min(bytes / 560, 500), (index) =>
        container(`${prefix}${index}`, { lifecycle: FAULTY, ports: [{ containerPort: 80 + index }], ...fields }),
      );
    return { containers: half('c'), initContainers: half('s', { restartPolicy: 'Always' }) };
  },
  'many calls and ports': (bytes) =>
    one({
      lifecycle: { preStop: shell(times(bytes / 50, (port) => `curl localhost:${port + 1}`).join(';')) },
      ports: times(bytes / 50, (port) => ({ containerPort: port + 1 })),
    }),
  'a long script': (bytes) => hook(filled(bytes, 'if test -e /a; then sleep 1; fi; ')),
  'a long word': (bytes) => hook(`curl ${filled(bytes, 'a-1.')}`),
  'unclosed substitutions': (bytes) => main(`npm ${filled(bytes, '$((')}`),
  'a long main command': (bytes) => main(`${filled(bytes, 'a|b;')} npm start`),
  'a repeated word': (bytes) => one({ command: ['tini', '-g', filled(bytes, 'celery ')] }),
  'many arguments': (bytes) => one({ command: ['sleep'], args: times(bytes / 4, () => '1') }),
  'a huge env': (bytes) => one({ env: times(bytes / 30, (index) => ({ name: `V${index}`, value: '1' })) }),
  'a long variable': (bytes) => ({
    containers: [
      container('web', { env: [{ name: 'JAVA_OPTS', value: filled(bytes, '-Dshutdown=localhost:80 ') }] }),
      container('proxy', { ports: [{ containerPort: 80 }] }),
    ],
  }),
  'many mounts': (bytes) =>
    one(
      {
        lifecycle: { preStop: shell(times(200, (index) => `/m${index}/run`).join(';')) },
        volumeMounts: times(bytes / 80, (index) => ({ name: `v${index}`, mountPath: `/m${index}` })),
      },
      { volumes: times(bytes / 80, (index) => ({ name: `v${index}`, configMap: { name: `m${index}` } })) },
    ),
  'many keys': (bytes) => one({}, { nodeSelector: Object.fromEntries(times(bytes / 12, (key) => [`k${key}`, ''])) }),
  'many keys and findings': (bytes) => ({
    ...SHAPES['many keys'](bytes),
    ...SHAPES['many hooks and findings'](bytes / 5),
  }),
  'unknown fields': (bytes) => one(Object.fromEntries(times(bytes / 16, (key) => [`lifecycl${key}`, 0]))),
  'deep JSON': (bytes) => one({}, { extra: times(bytes / 160, () => JSON.parse('['.repeat(80) + ']'.repeat(80))) }),
};
