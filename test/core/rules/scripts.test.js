// What the rules find in the scripts and variables that ConfigMaps and Secrets provide.
import t from 'tap';
import { analysePod } from '#lib/core/container/pod.js';
import { analyse, explain, review } from '#lib/core/index.js';
import { asKind, contextOf, exec, findingsOf, KINDS, pod, read, ruleTable, sh } from '../../support/workloads.js';

const lookup = (objects) =>
  new Map(
    Object.entries(objects).map(([name, data]) => [name, data === 'missing' ? data : new Map(Object.entries(data))]),
  );
const configMaps = (objects) => ({ configMaps: lookup(objects) });
const script = (text) => `#!/bin/sh\n${text}\n`;
const LONG = script('sleep 120');
const EXECUTABLE = { configMap: { name: 'scripts', defaultMode: 0o755 } };
const PLAIN = { configMap: { name: 'scripts' } };
const STOP = exec('/scripts/stop.sh');

/** A pod with one volume at /scripts, and the facts in which the ConfigMap "scripts" holds `files`. */
function mounted(
  preStop,
  files = { 'stop.sh': LONG },
  { volume = EXECUTABLE, mount, mounts = [], container, facts, ...rest } = {},
) {
  const volumeMounts = [{ name: 'v', mountPath: '/scripts', ...mount }, ...mounts];
  const spec = {
    volumes: [
      { name: 'v', ...volume },
      { name: 'empty', emptyDir: {} },
    ],
  };
  return [
    pod({ preStop, container: { volumeMounts, ...container }, spec, ...rest }),
    facts ?? configMaps({ scripts: files }),
  ];
}
const stopScript = (text, files) => mounted(STOP, { 'stop.sh': text, ...files });
const rows = (expected, table) => Object.entries(table).map(([name, input]) => [name, expected, ...input]);
const projected = (...sources) => ({ projected: { defaultMode: 0o555, sources } });
const withEnv = (container, objects = { settings: { DELAY: '120' } }) => [
  pod({ preStop: sh('sleep $DELAY'), container }),
  configMaps(objects),
];
const from = (name, fields) => ({ configMapRef: { name }, ...fields });
const LIB = { 'lib.sh': 'drain() { sleep "$1"; }\nDELAY=120\n' };

ruleTable(t, 'prestop-over-grace', [
  ...rows(['error', /sleeps 120s .* See ConfigMap "scripts"\./], {
    'run directly': mounted(STOP),
    'through sh FILE': mounted(exec('sh', '-e', '/scripts/stop.sh'), undefined, { volume: PLAIN }),
    'through sh -c': mounted(sh('/scripts/stop.sh >/proc/1/fd/1 2>&1')),
    'through exec': mounted(sh('exec /scripts/stop.sh')),
    'under a launcher': mounted(exec('env', 'A=1', 'timeout', '300', '/scripts//./stop.sh')),
    sourced: mounted(sh('. /scripts/stop.sh'), undefined, { volume: PLAIN }),
    'after cd': mounted(sh('cd /scripts && ./stop.sh')),
    'from the working folder': mounted(exec('sh', 'stop.sh'), undefined, { container: { workingDir: '/scripts' } }),
    'with an argument': mounted(exec('/scripts/stop.sh', '120'), { 'stop.sh': script('sleep "$1"') }),
    'with env in its shebang': stopScript('#!/usr/bin/env bash\nsleep 120'),
    'with no shebang, from a shell': mounted(sh('/scripts/stop.sh'), { 'stop.sh': 'sleep 120' }),
    'from another script': stopScript(script('/scripts/wait.sh'), { 'wait.sh': LONG }),
    'in a sourced function': stopScript(script('. /scripts/lib.sh; drain $DELAY'), LIB),
    'beside $0': stopScript(script('. "$(dirname "$0")/lib.sh"; drain 120'), LIB),
    'beside ${0%/*}': stopScript(script('. "${0%/*}/lib.sh"; drain 120'), LIB),
    'beside BASH_SOURCE': stopScript(
      '#!/bin/bash\nDIR="$(cd -- "$(dirname -- "${BASH_SOURCE[0]}")" && pwd)"\nsource "$DIR/lib.sh"\ndrain 120',
      LIB,
    ),
    'after a sourced file returns': stopScript(script('. /scripts/lib.sh; sleep 120'), { 'lib.sh': 'return 0\nexit' }),
    'through subPath': mounted(exec('/stop'), undefined, { mount: { mountPath: '/stop', subPath: 'stop.sh' } }),
    'by its name alone': mounted(exec('drain'), undefined, {
      mount: { mountPath: '/usr/local/bin/drain', subPath: 'stop.sh' },
    }),
    'through items': mounted(exec('/scripts/bin/end'), undefined, {
      volume: { configMap: { name: 'scripts', items: [{ key: 'stop.sh', path: 'bin/end', mode: 0o500 }] } },
    }),
    'in a projected volume': mounted(STOP, undefined, {
      volume: projected({ configMap: { name: 'scripts' } }, { downwardAPI: {} }),
    }),
    'at a mount path with a final slash': mounted(STOP, undefined, { mount: { mountPath: '/scripts/' } }),
  }),
  ...rows(['error', /See Secret "keys"\./], {
    'in a Secret': mounted(STOP, undefined, {
      volume: { secret: { secretName: 'keys', defaultMode: 0o755 } },
      facts: { secrets: lookup({ keys: { 'stop.sh': LONG } }) },
    }),
  }),
  ...rows(['error', /See ConfigMap "settings"\./], {
    envFrom: withEnv({ envFrom: [from('unread'), from('settings')] }),
    'envFrom with a prefix': withEnv({ envFrom: [from('settings', { prefix: 'DE' })] }, { settings: { LAY: '120' } }),
    configMapKeyRef: withEnv({
      env: [{ name: 'DELAY', valueFrom: { configMapKeyRef: { name: 'settings', key: 'DELAY' } } }],
    }),
  }),
  ...rows(['error', /sleeps 75s in preStop/], {
    'beside a script that cannot be followed': mounted(sh('sleep 75; /scripts/stop.sh'), {
      'stop.sh': '#!/bin/bash\ncoproc a',
    }),
  }),
  ...rows(null, {
    'a short script': stopScript(script('sleep 5')),
    'a ConfigMap that is not in the facts': mounted(STOP, undefined, { facts: {} }),
    'another language': stopScript('#!/usr/bin/python3\nsleep 120'),
    'a script that is only checked': mounted(exec('sh', '-n', '/scripts/stop.sh')),
    'a script that may exit first': stopScript(script('is-primary || exit 0\nsleep 120')),
    'set -e in the shebang': stopScript('#!/bin/sh -e\nfalse\nsleep 120'),
    'a default that an unread file may replace': stopScript(script('DELAY=120\n. /etc/default/web\nsleep $DELAY')),
    'a script that runs itself': stopScript(script('/scripts/stop.sh; sleep 120')),
    'a script that sources itself': stopScript(script('. /scripts/stop.sh; sleep 120')),
    'a script that is too long': stopScript(script(`#${'x'.repeat(70_000)}\nsleep 120`)),
    'a deeper mount': mounted(STOP, undefined, { mounts: [{ name: 'empty', mountPath: '/scripts/stop.sh' }] }),
    subPathExpr: mounted(STOP, undefined, { mount: { subPathExpr: '$(POD)' } }),
    "the node's file system": mounted(exec('chroot', '/host', '/scripts/stop.sh')),
    'an unknown folder': mounted(sh('cd /scripts; cd "$APP"; ./stop.sh')),
    'env, which wins over envFrom': withEnv({ envFrom: [from('settings')], env: [{ name: 'DELAY', value: '5' }] }),
    'a later envFrom': withEnv({ envFrom: [from('a'), from('b')] }, { a: { DELAY: '120' }, b: { DELAY: '5' } }),
    'a later envFrom that cannot be read': withEnv({ envFrom: [from('settings'), { secretRef: { name: 'keys' } }] }),
  }),
]);

ruleTable(t, 'hook-malformed', [
  ...rows(['error', /no execute bit.* See ConfigMap "scripts"/], {
    'the default mode': mounted(STOP, undefined, { volume: PLAIN }),
    'from a shell': mounted(sh('/scripts/stop.sh && sleep 5'), undefined, { volume: PLAIN }),
    'after chmod on the read-only volume': mounted(sh('chmod +x /scripts/stop.sh; /scripts/stop.sh'), undefined, {
      volume: PLAIN,
    }),
    "an item's own mode": mounted(STOP, undefined, {
      volume: { configMap: { ...EXECUTABLE.configMap, items: [{ key: 'stop.sh', path: 'stop.sh', mode: 0o444 }] } },
    }),
    'through subPath': mounted(exec('/stop'), undefined, {
      volume: PLAIN,
      mount: { mountPath: '/stop', subPath: 'stop.sh' },
    }),
  }),
  ...rows(['error', /does not have\. See ConfigMap "scripts"/], {
    'another key': mounted(STOP, { 'pre-stop.sh': LONG }),
    'through sh FILE': mounted(exec('sh', '/scripts/end.sh')),
    'from another script': stopScript(script('. /scripts/lib.sh')),
    'left out of items': mounted(STOP, undefined, {
      volume: { configMap: { name: 'scripts', items: [{ key: 'stop.sh', path: 'end' }] } },
    }),
    'a subPath that is no key': mounted(exec('/stop'), undefined, { mount: { mountPath: '/stop', subPath: 'end.sh' } }),
    'an optional ConfigMap that is missing': mounted(STOP, 'missing', {
      volume: { configMap: { name: 'scripts', optional: true } },
    }),
  }),
  ...rows(['error', /does not start with #!/], {
    'no shebang': stopScript('sleep 1'),
    'a blank first line': stopScript(`\n${LONG}`),
  }),
  ...rows(['error', /syntax error\. See/], { 'a syntax error': stopScript(script('if true; then sleep 1')) }),
  ...rows(null, {
    'a mode that allows it': mounted(STOP),
    'a plain file given to a shell': mounted(exec('bash', '/scripts/stop.sh'), undefined, { volume: PLAIN }),
    'a copy': mounted(sh('cp /scripts/stop.sh /tmp/s; chmod +x /tmp/s; /tmp/s'), undefined, { volume: PLAIN }),
    'a fallback': mounted(sh('/scripts/stop.sh || sh /scripts/stop.sh'), undefined, { volume: PLAIN }),
    'a file that is tested for': mounted(sh('[ -x /scripts/extra.sh ] && /scripts/extra.sh')),
    'a file that is tested for in a loop': mounted(
      sh('for f in a b; do [ -f /scripts/$f ] || continue; /scripts/$f; done'),
    ),
    'a file after an early exit': mounted(sh('[ "$EXTRA" ] || exit 0; /scripts/extra.sh')),
    'a pattern': mounted(sh('for f in /scripts/*.sh; do "$f"; done')),
    'a key with no text': mounted(STOP, { 'stop.sh': undefined }),
    'a ConfigMap that is still to be made': mounted(STOP, 'missing'),
    'a projected source that cannot be read': mounted(exec('/scripts/end.sh'), undefined, {
      volume: projected({ configMap: { name: 'scripts' } }, { secret: { name: 'keys' } }),
    }),
    'a name that may be elsewhere on the path': mounted(exec('drain'), undefined, {
      mount: { mountPath: '/usr/local/bin' },
    }),
    'a folder of a similar name': mounted(exec('/scripts2/end.sh')),
    'further operands of sh -c in a script': stopScript(script('sh -c drain web now')),
    'carriage returns': stopScript('#!/bin/sh\r\nif true; then\r\n:\r\nfi\r\n'),
  }),
]);

const INJECTED = { labels: { 'gracekeeper.dev/inject': 'enabled' } };
const starting = (text, fields) => mounted(undefined, { 'stop.sh': script(text) }, { postStart: STOP, ...fields });

ruleTable(t, 'prestop-over-grace', [
  [
    'a script that its default limit cuts off',
    ['error', /sleeps 120s, but is cut off.* to 130/],
    ...mounted(STOP, undefined, INJECTED),
  ],
  ['a script within its default limit', null, ...mounted(STOP, undefined, { ...INJECTED, grace: 130 })],
]);

ruleTable(t, 'poststart-unbounded', [
  ['a wait in a script', ['error', /See ConfigMap "scripts"/], ...starting('until ready; do sleep 1; done')],
  ['a loop over arguments', 'warning', ...starting('shift; while :; do case $1 in -*) shift;; *) break;; esac; done')],
  [
    'a loop that an unread function may end',
    'warning',
    ...starting('. /opt/lib.sh; while :; do exit_if_up; sleep 1; done'),
  ],
  ['a short script', null, ...starting('sleep 5', INJECTED)],
  [
    'a script that needs more than the default limit',
    ['warning', /may need 900s, but gets .* 300s/],
    ...starting('sleep 900', INJECTED),
  ],
  ['the same with no limit', null, ...starting('sleep 900')],
]);

t.test('the limit that is offered for a script is above what it needs', async (t) => {
  const [{ remedy }] = findingsOf(...starting('sleep 900', INJECTED));
  t.strictSame(
    remedy.edits.map(({ value }) => value),
    ['960s'],
  );
});

const standing = (findings) => findings.map(({ rule, severity, since, restsOn }) => [rule, severity, since, restsOn]);

t.test('a fault that only a script shows rests on its ConfigMap, in every kind', async (t) => {
  const [object, facts] = mounted(STOP);
  for (const kind of KINDS)
    t.strictSame(
      standing(findingsOf(asKind(kind, object), facts)),
      [['prestop-over-grace', 'error', '0.1', 'configMaps']],
      kind,
    );
});

t.test('a ConfigMap neither causes a denial nor lifts one', async (t) => {
  const denials = (mode, [object, facts]) => {
    const context = contextOf({ policy: { mode, denyRulesUpTo: 'latest' }, ...facts });
    return standing(review({ operation: 'CREATE', workload: read(object), user: {} }, context).denials);
  };
  const overGrace = [['prestop-over-grace', 'error', '0.1', undefined]];
  const unbounded = [['poststart-unbounded', 'warning', '0.1', undefined]];
  t.strictSame(denials('strict', mounted(STOP)), []);
  t.strictSame(denials('enforce', starting('until ready; do sleep 1; done')), []);
  t.strictSame(denials('enforce', mounted(sh('sleep 75; /scripts/stop.sh'))), overGrace);
  t.strictSame(denials('enforce', mounted(sh('sleep 75; /scripts/end.sh'))), overGrace);
  t.strictSame(denials('strict', starting('until ready; do sleep 1; done')), unbounded);
  t.strictSame(denials('strict', starting('true')), unbounded);
});

t.test('injection, and what explain says of it, are the same whatever a script holds', async (t) => {
  for (const text of ['true', 'sleep 900', 'until ready; do sleep 1; done', 'if']) {
    const [object, facts] = mounted(
      STOP,
      { 'stop.sh': script(text) },
      { postStart: STOP, labels: { 'gracekeeper.dev/inject': 'enabled' } },
    );
    const workload = read(object);
    t.strictSame(analyse(workload, contextOf(facts)).edits, analyse(workload, contextOf()).edits, text);
    const { starts, stops } = explain(workload, contextOf(facts)).injected;
    const [{ postStart }, { preStop }] = [starts[0], stops[0]];
    t.strictSame([postStart.limit.seconds, postStart.handedOver, preStop.limit.seconds], [300, true, 30], text);
  }
});

t.test('a remembered command does not answer for other files', async (t) => {
  const found = (input) => findingsOf(...input).map(({ rule }) => rule);
  const nested = (text) => stopScript(script('/scripts/wait.sh'), { 'wait.sh': text });
  t.strictSame(found(nested(LONG)), ['prestop-over-grace']);
  t.strictSame(found(nested(script('sleep 1'))), []);
  t.strictSame(found(mounted(STOP)), ['prestop-over-grace']);
  t.strictSame(found(mounted(STOP, undefined, { volume: PLAIN })), ['hook-malformed']);
  t.strictSame(found(mounted(STOP, undefined, { facts: {} })), []);
  t.match(findingsOf(...mounted(STOP))[0].message, /See ConfigMap "scripts"/);
  t.match(findingsOf(...mounted(STOP))[0].message, /See ConfigMap "scripts"/, 'and still names what it rests on');
});

t.test("a rule can read a container's files and variables", async (t) => {
  const [object, facts] = mounted(
    undefined,
    { 'web.conf': 'drain 90', MODE: 'slow' },
    { container: { envFrom: [from('scripts')] } },
  );
  const [{ view }] = analysePod(read(object), facts).containers;
  t.strictSame(
    ['/scripts/web.conf', '/scripts/other', '/web.conf'].map((path) => view.textAt(path)),
    ['drain 90', undefined, undefined],
  );
  t.strictSame(
    [view.variables.names(), view.variable('MODE'), view.variable('HOME')],
    [['web.conf', 'MODE'], 'slow', undefined],
  );
});
