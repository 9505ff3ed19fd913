// What the rules find once a container's image has been read.
import t from 'tap';
import { rules } from '#lib/core/index.js';
import { ALPINE, binaries, DEBIAN, imageOf, link, textFile, withImage } from '../../support/image-facts.js';
import { asKind, exec, pod, ruleTable, sh } from '../../support/workloads.js';
import {
  entrypoint,
  FPM,
  hooked,
  lines,
  onNode,
  PACKAGE,
  packageJson,
  script,
  shellForm,
  STOP,
  stopped,
  stopScript,
} from './pods-with-images.js';

const rows = (expected, table) => Object.entries(table).map(([name, input]) => [name, expected, ...input]);
const env = (values) => Object.entries(values).map(([name, value]) => ({ name, value }));
const volumeAt = (mountPath) => ({
  container: { volumeMounts: [{ name: 'v', mountPath }] },
  spec: { volumes: [{ name: 'v', emptyDir: {} }] },
});

const withPackage = (fields, ...cmd) => onNode({ ...DEBIAN, '/package.json': packageJson(fields) }, cmd);
const EXECS = { scripts: { start: 'exec node server.js', serve: 'migrate && PORT=80 exec next', work: 'node w.js' } };

ruleTable(t, 'shell-swallows-sigterm', [
  ...rows(['warning', /^a shell stays PID 1 .* See \/run\.sh, line 3, in the image\. Put exec before the last/], {
    'a program': entrypoint(['migrate', 'webd']),
    'its arguments': entrypoint(['migrate', '"$@"']),
    'a variable': entrypoint(['APP="webd $FLAGS"', '$APP']),
    'a variable that a branch sets': entrypoint(['if probe; then APP=webd; else APP=workd; fi', '$APP']),
    'a variable of the image': entrypoint(['migrate', '$APP'], { config: { env: { APP: 'webd' } } }),
    eval: entrypoint(['FLAGS=$(flags)', 'eval "webd $FLAGS"']),
    'a function': entrypoint(['main() {', '  webd', '}', 'main "$@"']),
    'before exit': entrypoint(['migrate', 'webd', 'exit $?']),
    'the branch that the args choose': entrypoint(['case $1 in web) exec webd ;;', 'work*) workd ;; esac'], {
      container: { args: ['worker'] },
    }),
    'the branch that env chooses': entrypoint(['if [ "$ROLE" = web ]; then exec webd; fi', 'workd'], {
      container: { env: env({ ROLE: 'worker' }) },
    }),
    "the pod's own command": entrypoint(['migrate', 'webd'], { container: { command: ['sh', 'run.sh'] } }),
    'after options': entrypoint(['set -Eeo pipefail', '"$@"']),
    'a trap on another signal': entrypoint(['trap reload QUIT', 'webd']),
  }),
  ...rows(['warning', /See \/app\/serve, line 2, in the image/], {
    'a script that the entrypoint execs': entrypoint(['cd /app', 'exec gosu web ./serve'], {
      files: { '/app/serve': script('webd') },
    }),
    'one that it finds on a PATH of its own': entrypoint(['PATH=/app:$PATH', 'exec serve'], {
      files: { '/app/serve': script('webd') },
    }),
    'a function of a sourced file': entrypoint(['. /app/serve', 'serve'], {
      files: { '/app/serve': lines('serve() {', 'webd', '}') },
    }),
  }),
  ...rows(['warning', /run\.sh, line 2, .* and \/serve, line 2, .* ends with exec too/], {
    'two scripts': entrypoint(['sh /serve'], { files: { '/serve': script('webd') } }),
  }),
  ...rows(['warning', /Replace yarn with/], { 'a package manager': entrypoint(['migrate', 'yarn start']) }),
  ...rows(['warning', /between tini and the app/], {
    'under an init': entrypoint(['webd'], { config: { entrypoint: ['/sbin/tini', '--', '/run.sh'] } }),
  }),
  ...rows(['warning', /only after the app has ended.*line 3/], {
    'a trap behind the app': entrypoint(['trap stop TERM', 'webd']),
  }),
  ...rows(['warning', /only between commands.*line 4/], {
    'a trap behind a sleep': entrypoint(['trap exit TERM', 'while :; do', 'sleep 60', 'check', 'done']),
  }),
  ...rows(['warning', /^a shell stays PID 1 in "web", so .* See CMD in the image\. .* last command of CMD\./], {
    'a shell-form CMD on dash': shellForm(DEBIAN, 'webd --port 80'),
    'behind an entrypoint': onNode(DEBIAN, ['/bin/sh', '-c', 'node server.js']),
  }),
  ...rows(['warning', /See ENTRYPOINT in the image/], {
    'a shell-form ENTRYPOINT': [pod(), withImage(DEBIAN, { entrypoint: ['/bin/sh', '-c', 'webd'], cmd: ['a', 'b'] })],
  }),
  ...rows(['note', /gracekeeper rehearse pod\/shop -n shop$/], {
    'an sh that is no link': shellForm(binaries('/bin/sh'), 'webd'),
    'a preStop that runs a binary': entrypoint(['webd'], { files: binaries('/ctl'), preStop: exec('/ctl') }),
  }),
  ...rows('warning', {
    'a preStop script that only sleeps': entrypoint(['webd'], {
      files: { '/stop.sh': script('sleep 5') },
      preStop: exec('/stop.sh'),
    }),
  }),
  ...rows(null, {
    exec: entrypoint(['migrate', 'exec "$@"']),
    'exec in a function': entrypoint(['main() { exec "$@"; }', 'main "$@"']),
    'eval exec': entrypoint(['eval exec webd "$(flags)"']),
    'exec in a loop': entrypoint(['while :; do ready && exec webd; sleep 1; done']),
    'a script that starts itself again': entrypoint(['[ "$(id -u)" = 0 ] && exec gosu web "$0" "$@"', 'exec "$@"']),
    'a branch that a Secret may choose': entrypoint(['if [ "$ROLE" = web ]; then exec webd; fi', 'workd'], {
      container: { envFrom: [{ secretRef: { name: 'keys' } }] },
    }),
    'the branch that a variable in args chooses': entrypoint(['case $1 in web) exec webd;; *) workd;; esac'], {
      container: { args: ['$(ROLE)'], env: env({ ROLE: 'web' }) },
    }),
    'a trap and wait': entrypoint(['trap "kill $pid" TERM', 'webd & pid=$!', 'wait $pid', 'cleanup']),
    'a trap and short sleeps': entrypoint(['trap exit TERM', 'while :; do check; sleep 5; done']),
    'a preStop script that signals the app': entrypoint(['webd'], {
      files: { '/end': script('kill $(cat /run/pid)', 'sleep 5') },
      preStop: exec('/end'),
    }),
    'a command that replaces the entrypoint': entrypoint(['webd'], { container: { command: ['webd'] } }),
    'a volume over the script': entrypoint(['webd'], volumeAt('/run.sh')),
    'a link into a volume': entrypoint([], {
      files: { '/run.sh': link('data/run'), '/data/run': script('webd') },
      ...volumeAt('/data'),
    }),
    'a loop of links': entrypoint([], { files: { '/run.sh': link('/other'), '/other': link('run.sh') } }),
    'scripts that exec each other': entrypoint(['exec /other'], { files: { '/other': script('exec /run.sh') } }),
    'a shell-form CMD on busybox': shellForm(ALPINE, 'migrate && webd'),
    'where busybox is a hard link': shellForm(
      { '/bin/sh': { ...binaries('a').a, hardLinks: ['/bin/sh', '/bin/busybox'] } },
      'webd',
    ),
    'a shell-form CMD on bash': shellForm({ ...DEBIAN, '/usr/bin/sh': link('bash') }, 'webd'),
    'a shell-form CMD with exec': shellForm(DEBIAN, 'exec webd'),
  }),
]);

ruleTable(t, 'sigterm-lost', [
  ...rows(['warning', /^yarn is PID 1 .* See CMD in the image and \/usr\/local\/bin\/start, line 3,/], {
    'yarn behind an entrypoint': onNode(ALPINE, ['yarn', 'start']),
  }),
  ...rows(['warning', /^npm is PID 1 in "web" and, since sh is dash/], {
    "the pod's args behind an entrypoint": onNode(DEBIAN, ['node'], { args: ['npm', 'start'] }),
  }),
  ...rows('warning', { 'yarn, which busybox execs': onNode(ALPINE, ['/bin/sh', '-c', 'yarn start']) }),
  ...rows('warning', {
    'npm run of a script with no exec, beside one with it': withPackage(EXECS, 'npm', 'run', 'work'),
    'npm start with no start script': withPackage({}, 'npm', 'start'),
    'Yarn 1, even if its script uses exec': withPackage({ ...EXECS, packageManager: 'yarn@1.22.22' }, 'yarn', 'start'),
  }),
  ...rows(['note', /since sh is dash, .*, unless its script uses exec\. .* gracekeeper rehearse/], {
    'a script of another package': withPackage(EXECS, 'npm', '--prefix', 'api', 'start'),
    'a package.json that is no JSON': onNode({ ...DEBIAN, '/package.json': textFile('{', 0o644) }, ['npm', 'start']),
  }),
  ...rows(null, {
    'npm start of a script that begins with exec': withPackage(EXECS, 'npm', 'start'),
    'npm run of a script that ends with exec': withPackage(EXECS, 'npm', 'run', '--silent', 'serve', '--', '-w'),
    'pnpm and a script with exec': entrypoint(['exec pnpm serve'], { files: { '/package.json': packageJson(EXECS) } }),
    'a script with exec in the folder that the entrypoint goes to': entrypoint(['cd /app', 'exec npm start'], {
      files: { ...PACKAGE, '/app/package.json': packageJson(EXECS) },
    }),
    'a later Yarn, by package.json': withPackage({ packageManager: 'yarn@4.5.0' }, 'yarn', 'start'),
    'a later Yarn, by its settings': onNode({ ...DEBIAN, '/.yarnrc.yml': textFile('', 0o644) }, ['yarn', 'start']),
    'npm where sh is busybox': onNode(ALPINE, ['npm', 'start']),
    'node itself': onNode(DEBIAN, ['server.js']),
    'dumb-init, which the image tells to spare the pool': [
      pod(),
      withImage(DEBIAN, { cmd: ['dumb-init', 'celery', 'worker'], env: { DUMB_INIT_SETSID: '0' } }),
    ],
  }),
]);

const worker = { container: { args: ['php', 'worker.php'] } };

ruleTable(t, 'stop-signal-mismatch', [
  ...rows(['warning', /SIGQUIT, which is meant for php-fpm\. .* See STOPSIGNAL in the image/], {
    "the pod's args": stopped(FPM, worker),
    "the pod's command": stopped(FPM, { container: { command: ['/app/consumer'] } }),
    "the image's own CMD": stopped({ ...FPM, cmd: ['php', 'worker.php'] }),
    'a number': stopped({ ...FPM, stopSignal: '3' }, worker),
  }),
  ...rows(['warning', /meant for nginx/], {
    'node on an image with nginx': stopped(
      { stopSignal: 'quit', cmd: ['node', 'a.js'] },
      {},
      binaries('/usr/sbin/nginx'),
    ),
  }),
  ...rows(['warning', /SIGWINCH, which is meant for Apache/], {
    'cron on Apache': stopped(
      { stopSignal: 'SIGWINCH', cmd: ['apache2-foreground'] },
      { container: { args: ['cron', '-f'] } },
    ),
  }),
  ...rows(['warning', /traps only SIGTERM/], {
    'a trap': entrypoint(['trap stop TERM', 'webd & wait'], { config: { stopSignal: 'SIGQUIT' } }),
  }),
  ...rows('note', {
    'a signal that may be chosen': stopped({ stopSignal: 'SIGQUIT', cmd: ['node', 'a.js'] }),
    'a pod that runs once': stopped(FPM, { ...worker, spec: { restartPolicy: 'Never' } }),
  }),
  ...rows(null, {
    'the server itself': stopped(FPM),
    'the server with other flags': stopped(FPM, { container: { command: ['/usr/sbin/php-fpm8.3', '-F'] } }),
    'nginx on the same image': stopped(FPM, { container: { args: ['nginx', '-g', 'daemon off;'] } }),
    'the server behind an unknown launcher': stopped(FPM, { container: { args: ['await-db', '--', 'php-fpm'] } }),
    'a script in a volume': stopped(FPM, {
      ...volumeAt('/s'),
      container: { ...volumeAt('/s').container, args: ['/s/a.sh'] },
    }),
    "a binary with its author's signal": stopped({ stopSignal: 'SIGQUIT' }),
    SIGINT: stopped({ stopSignal: 'SIGINT', cmd: ['python', 'a.py'] }),
    'a stopSignal of the pod': stopped(FPM, {
      container: { ...worker.container, lifecycle: { stopSignal: 'SIGTERM' } },
    }),
    'the preStop that the fix advises': stopped(FPM, {
      ...worker,
      preStop: sh('kill -TERM 1; while kill -0 1; do sleep 1; done'),
    }),
  }),
]);

ruleTable(t, 'hook-program-missing', [
  ...rows(['error', /runs "sh", which .* sleep: \{seconds: 8\}/], { 'no shell': hooked(sh('sleep 8'), {}) }),
  ...rows(['error', /runs "curl", which its image does not have/], {
    directly: hooked(exec('curl', 'localhost'), DEBIAN),
    'in a script': hooked(sh('sleep 5; curl localhost'), ALPINE),
    'behind a launcher': hooked(exec('env', 'A=1', 'curl', 'localhost'), DEBIAN),
    'with its failure ignored': hooked(sh('curl localhost || true'), DEBIAN),
    'in a wait': hooked(sh('until curl localhost; do sleep 1; done'), DEBIAN),
    'outside PATH': hooked(exec('curl'), binaries('/usr/bin/curl'), {}, { env: { PATH: '/app' } }),
  }),
  ...rows(['error', /runs "\/stop.sh"/], {
    'no such script': hooked(STOP, DEBIAN),
    'through its shell': hooked(exec('sh', '/stop.sh'), DEBIAN),
    'a link to nothing': hooked(STOP, { '/stop.sh': link('gone') }),
  }),
  ...rows(['error', /#! line names bash, .* See \/stop.sh, line 1, in the image/], {
    'an interpreter': hooked(STOP, { ...ALPINE, '/stop.sh': '#!/bin/bash\nsleep 5\n' }),
    'through env': hooked(STOP, { ...ALPINE, '/stop.sh': '#!/usr/bin/env bash\nsleep 5\n' }),
  }),
  ...rows(['error', /Unix line endings/], {
    CRLF: hooked(STOP, { ...ALPINE, '/stop.sh': '#!/bin/sh\r\nsleep 5\r\n' }),
  }),
  ...rows(['error', /runs a program that .* See \/stop.sh, line 3, in the image/], {
    'in a script of the image': hooked(STOP, { ...DEBIAN, '/stop.sh': script('echo bye', 'hunter2') }),
  }),
  ...rows(null, {
    'through a linked folder': hooked(exec('/bin/sleep', '5'), DEBIAN),
    'from the working folder': hooked(exec('./stop'), binaries('/app/stop'), {}, { workingDir: '/app' }),
    builtins: hooked(sh('echo bye; printf a; kill -USR1 1; true'), DEBIAN),
    "a tool of busybox's shell": hooked(sh('wget localhost'), ALPINE),
    'a fallback': hooked(sh('curl localhost || cat /fifo'), DEBIAN),
    'a question first': hooked(sh('command -v curl && curl localhost'), DEBIAN),
    'a volume': hooked(exec('/tools/stop'), DEBIAN, volumeAt('/tools')),
    'a volume on PATH': hooked(exec('stop'), DEBIAN, volumeAt('/usr/local/bin')),
    'a volume that is mounted through a link': hooked(exec('/usr/bin/stop'), DEBIAN, volumeAt('/bin/stop')),
    'a file in /tmp': hooked(exec('/tmp/stop'), DEBIAN),
    'one that the hook installs': hooked(sh('apt-get install curl; curl a'), {
      ...DEBIAN,
      ...binaries('/usr/bin/apt-get'),
    }),
    'one that the command writes': hooked(STOP, DEBIAN, {
      container: { command: ['sh', '-c', 'cat /a > /stop.sh; exec webd'] },
    }),
    'one that the entrypoint writes': entrypoint(['cp /a /stop.sh', 'exec "$@"'], { preStop: STOP }),
    'a login shell': hooked(exec('bash', '-lc', 'bundle exec stop'), DEBIAN),
    'a function of an unread file': hooked(sh('. /vault/env; stop_app'), DEBIAN),
    'an image that was not read': [pod({ preStop: STOP })],
  }),
]);

ruleTable(t, 'hook-malformed', [
  [
    'no execute bit',
    ['error', /See \/stop.sh in the image.*--chmod/],
    ...hooked(STOP, { '/stop.sh': textFile(script(), 0o644) }),
  ],
  [
    'after chmod',
    null,
    ...hooked(sh('chmod +x /stop.sh; /stop.sh'), { ...DEBIAN, '/stop.sh': textFile(script(), 0o644) }),
  ],
]);

ruleTable(t, 'prestop-over-grace', [
  ...rows(['error', /sleeps 90s .* See \/stop.sh, line 3, in the image\./], {
    'a sleep': stopScript(['touch /tmp/a', 'sleep 90']),
    'a variable of the image': stopScript(['', 'sleep $DELAY'], {}, { env: { DELAY: '90' } }),
    'the default of a variable that nothing sets': stopScript(['', 'sleep ${DELAY:-90}']),
    'a counted loop': stopScript(['', 'for i in $(seq 90); do', 'sleep 1', 'done']),
  }),
  ...rows(null, {
    "the pod's variable, which wins": stopScript(
      ['sleep $DELAY'],
      { container: { env: env({ DELAY: '5' }) } },
      { env: { DELAY: '90' } },
    ),
    'a variable that a Secret may set': stopScript(['sleep ${DELAY:-90}'], {
      container: { envFrom: [{ secretRef: { name: 'a' } }] },
    }),
  }),
]);

const WAIT = { ...DEBIAN, '/wait.sh': script('echo waiting', 'until [ -e /ready ]; do', 'sleep 1', 'done') };
ruleTable(t, 'poststart-unbounded', [
  ['a wait', ['error', /See \/wait.sh, line 3, in the image/], pod({ postStart: exec('/wait.sh') }), withImage(WAIT)],
]);

ruleTable(t, 'poststart-races-server', [
  [
    'a port that only the image gives',
    'warning',
    pod({ postStart: exec('curl', 'localhost:9000'), others: [{ name: 'b', image: 'b' }] }),
    withImage(binaries('/usr/bin/curl'), { ports: [9000] }),
  ],
]);

ruleTable(t, 'poststart-waits-for-later-container', [
  [
    "a port that only the later container's image gives",
    'error',
    pod({ postStart: sh('until curl localhost:9000; do sleep 1; done'), others: [{ name: 'b', image: 'b' }] }),
    { images: new Map([['b', imageOf({}, { ports: [9000] })]]) },
  ],
]);

const { facts: behindIngress } = rules.find(({ id }) => id === 'no-drain-delay').examples.given;
const serving = ([object, facts]) => {
  object.spec.containers[0].ports = [{ containerPort: 8080, name: 'http' }];
  return [asKind('Deployment', object, { replicas: 2 }), { ...facts, ...behindIngress }];
};
ruleTable(t, 'no-drain-delay', [
  ['a script that stops the server at once', 'warning', ...serving(stopScript(['kill 1', 'sleep 20']))],
  ['one that sleeps first', null, ...serving(stopScript(['sleep 20', 'kill 1']))],
  ['a server that never gets the signal', null, ...serving(entrypoint(['webd']))],
]);

ruleTable(t, 'drain-over-grace', [
  ['a flag in a script', ['warning', /line 2/], ...entrypoint(['exec gunicorn --graceful-timeout 60 shop'])],
]);
