import t from 'tap';
import { MAX_SCRIPT_DEPTH, MAX_SCRIPT_LENGTH } from '#lib/core/workload/input-limits.js';
import { analyseCommand } from '#lib/core/container/command.js';

const behaviourOf = (command, env = {}) => analyseCommand(command, { readEnv: (name) => env[name] }).behaviour;
const bash = (script) => ['bash', '-c', script];
const EVER = Infinity;

function table(name, toCommand, rows) {
  t.test(name, async (t) => {
    for (const [input, least, greatest, risk = 'none'] of rows) {
      const { duration, risk: found, mistake } = behaviourOf(toCommand(input), { DELAY: '20', TRIES: '3' });
      t.strictSame({ ...duration, risk: found, mistake }, { least, greatest, risk, mistake: undefined }, String(input));
    }
  });
}

table('a command is seen through its launchers', (command) => command, [
  [['sleep', '75'], 75, 75],
  [['/usr/bin/sleep', '1m', '30s'], 90, 90],
  [['/bin/busybox', 'sleep', '0.5'], 0.5, 0.5],
  [['/usr/bin/env', 'A=7', 'bash', '-c', 'sleep $A'], 7, 7],
  [['/bin/ash', '-ec', 'sleep 2m'], 120, 120],
  [['bash', '-euo', 'pipefail', '-c', 'false; sleep 9'], 0, 0],
  [['bash', '--login', '-c', '--', 'sleep 9'], 9, 9],
  [['sh', '-c', 'sleep "$1"', 'sh', '12'], 12, 12],
  [['gosu', 'app', 'nice', '-n', '5', 'sleep', '3'], 3, 3],
  [['timeout', '-s', 'TERM', '-k', '2', '10', 'drain'], 0, 12],
  [['timeout', '-t', '10', 'sleep', '60'], 10, 10],
  [['timeout', '60', 'sleep', '10'], 10, 10],
  [['timeout', '0', 'drain'], 0, EVER, 'opaque'],
  [['timeout', 'infinity', 'drain'], 0, EVER, 'opaque'],
  [['sh', '/stop.sh'], 0, EVER, 'opaque'],
  [['drain', '--timeout=2m'], 0, EVER],
  [['curl', '-fsSm', '5', 'http://a'], 0, 5],
  [['curl', '--connect-timeout', '5', 'http://a'], 0, EVER, 'opaque'],
  [['wget', '-t', '5', 'http://a'], 0, EVER, 'opaque'],
  [['drain', '--timeout=0'], 0, EVER, 'opaque'],
]);

const SIGNALS = ['kill -TERM 1', 'pkill -f java', 'killall -SIGWINCH httpd', '/usr/sbin/nginx -s quit'];

table('a hook that only sends a signal ends by itself, unless it waits', (command) => command, [
  ...SIGNALS.flatMap((line) => [line.split(' '), ['sh', '-c', line]]).map((command) => [command, 0, 0]),
  [['sh', '-c', 'kill $(cat /run/x.pid)'], 0, 0],
  [['sh', '-c', 'kill -QUIT $(pidof x) || true'], 0, 0],
  [['killall', '-w', 'x'], 0, EVER, 'opaque'],
  [['killall', '-qw', 'x'], 0, EVER, 'opaque'],
  [['kill', '--timeout', '9000', 'KILL', '1'], 0, EVER],
  [['find', '/run/x.pid', '-exec', 'killall', '--wait', 'x', ';'], 0, EVER, 'opaque'],
  [['sh', '-c', 'kill 1; while kill -0 1; do sleep 1; done'], 0, EVER, 'wait'],
]);

table('straight-line scripts', bash, [
  ['echo a > /tmp/a\ncp a b\nsleep 5\nsleep 6', 11, 11],
  ['sleep $DELAY; sleep "${DELAY}s"; sleep $((DELAY * 2))', 80, 80],
  ['d=4; sleep ${d:-9}; d=; sleep ${d:-9}', 13, 13],
  ['sleep ${FROM_THE_IMAGE:-9}', 0, EVER],
  ['if [ -f /a ]; then sleep 3; elif [ -f /b ]; then sleep 4; else sleep 8; fi', 3, 8],
  ['if [ "$DELAY" -gt 10 ]; then sleep 3; else sleep 8; fi', 3, 3],
  ['if [[ $DELAY == 20 && ! -z $TRIES ]]; then sleep 3; fi', 3, 3],
  ['case $DELAY in 10) sleep 1;; 20|30) sleep 2;; *) sleep 3;; esac', 2, 2],
  ['case $(hostname) in a*) sleep 1;; *) sleep 3;; esac', 1, 3],
  ['true || sleep 9; false && sleep 9; ! true || sleep 1', 1, 1],
  ['[ -f /a ] && exit 0; sleep 9', 0, 9],
  ['set -e; false; sleep 9', 0, 0],
  ['set -e; if false; then :; fi; false || true; sleep 9', 9, 9],
  ['(exit 1); sleep 2; exec sleep 3; sleep 9', 5, 5],
  ['pause() { local n=$1; sleep $n; return; sleep 9; }; n=1; pause 2; sleep $n', 3, 3],
  ['x=$(sleep 4); eval "sleep 1"; command sleep 1', 6, 6],
  ['f() { i=1; local i=2; }; i=5; f; sleep $i', 1, 1],
  ['f() { shift; }; f; sleep 1', 0, 1],
  ['sleep $((DELAY > 10 ? ($(expr 1 + 2)) : 9)); [[ ( $DELAY -gt 10 ) ]] && sleep 1', 4, 4],
  ['f() { sleep $(($1 * 2)); }; f 4', 8, 8],
  ['n=5; printf -v n %d 50; sleep $n', 0, EVER],
  ['select a in b; do sleep 9; done', 0, EVER, 'opaque'],
  ['sleep 5 | cat', 5, 5],
  ['sleep 5 & sleep 3 & wait', 5, 5],
  ['sleep 5 >/dev/null 2>&1 &', 0, 0],
  ['trap "sleep 4" EXIT; sleep 1', 1, 5],
  ["export A=2; B=3; sh -c 'sleep $A'", 2, 2],
  ['find /tmp -exec rm {} +', 0, 0],
  ['ls /a | xargs rm -f', 0, 0],
  ['ls /a | xargs sleep', 0, EVER, 'opaque'],
  ['nsenter -t 1 -m -- warm', 0, EVER, 'opaque'],
  ['find /tmp -exec upload {} +', 0, EVER, 'opaque'],
  ['. /env.sh; sleep 5', 5, EVER, 'opaque'],
]);

table('a loop with a count or a clock has a limit', bash, [
  ['for i in 1 2 3; do sleep $i; done', 6, 6],
  ['for i in $(seq 1 30); do [ -e /a ] && break; sleep 2; done', 0, 60],
  ['for i in `seq $TRIES`; do sleep 1; done', 3, 3],
  ['for i in {1..10}; do sleep 1; done', 10, 10],
  ['for ((i = 0; i < 5; i++)); do sleep 2; done', 10, 10],
  ['for i in 1 2; do for j in 1 2; do sleep 1; continue 2; done; sleep 9; done', 2, 2],
  ['i=0; while [ $i -lt 10 ]; do sleep 1; i=$((i + 1)); done', 10, 10],
  ['i=0; while [ $i -lt 3600 ]; do sleep 2; i=$((i + 1)); done', 7200, 7200],
  ['i=100; while [ $i -gt 0 ]; do sleep 1; i=$((i - 7)); done; sleep $((0 - i))', 20, 20],
  [
    'i=0; while [ $i -lt 50 ]; do i=$((i + 1)); [ $i -eq 20 ] && sleep 100; [ -e /a ] && { sleep 7; break; }; sleep 1; done',
    7,
    156,
  ],
  ['i=0; while [ $i -lt 50 ]; do sleep $i; i=$((i + 1)); done', 1225, 1225],
  ['i=0; while [ $i -lt 50 ]; do sleep $((i += 1)); done', 1275, 1275],
  ['i=0; while [ $i -lt 50 ] && (( i++ < 9 )); do sleep 1; done', 9, 9],
  ['i=-9; while [ $i -lt 50 ] && (( ++i )); do sleep 1; done', 8, 8],
  ['i=0; while [ $i -lt 50 ]; do case $i in 9) break;; esac; sleep 1; i=$((i + 1)); done', 9, 9],
  ['i=0; while [ $i -lt 50 ] && [ 2 -gt $i ]; do sleep 1; i=$((i + 1)); done', 2, 2],
  ['i=0; while [ $i -lt 50 ]; do sleep 1; i=$((3 * i / 2 + 1)); done', 9, 9],
  ['i=3; until [ $i -eq 0 ]; do sleep 1; i=`expr $i - 1`; done', 3, 3],
  ['i=0; while (( i++ < 4 )); do sleep 1; done; let i+=1; sleep $i', 10, 10],
  ['n=0; until [ -e /a ] || [ $n -ge 5 ]; do n=$((n+1)); sleep 1; done', 0, 5],
  ['n=0; while :; do n=$((n+1)); [ $n -gt 3600 ] && exit 1; sleep 1; done', 3600, 3600],
  ['for i in $(seq 30); do probe && break; sleep 1; done', 0, EVER],
  ['for i in $(seq $FROM_THE_IMAGE); do probe && break; sleep 1; done', 0, EVER],
  ['n=0; until probe; do n=$((n+1)); [ $n -ge "$MAX" ] && exit 1; sleep 1; done', 0, EVER],
  ['until probe; do ((tries++ > 30)) && break; sleep 1; done', 0, EVER],
  ['until probe || [[ tries -gt 30 ]]; do tries=$((tries+1)); sleep 1; done', 0, EVER],
  ['while [ $SECONDS -lt 60 ]; do probe && break; sleep 1; done', 0, EVER],
  ['end=$(($(date +%s) + 60)); while [ "$(date +%s)" -lt $end ]; do sleep 1; done', 0, EVER],
  ['over=no; until [ -e /a ] || [ $over = yes ]; do [ $SECONDS -gt 60 ] && over=yes; sleep 1; done', 0, EVER],
  ['fail() { exit 1; }; until probe; do [ $SECONDS -gt 60 ] && fail; sleep 1; done', 0, EVER],
  ['while read -r line; do echo "$line"; done < /etc/hosts', 0, 0],
  ['declare -i n=0; until probe; do n+=1; ((n > 5)) && exit 1; sleep 1; done', 0, EVER],
  ['until probe; do n=$(echo "$n + 1" | bc); [ $n -gt 5 ] && exit 1; sleep 1; done', 0, EVER],
  ['until probe || [ ${#dots} -gt 5 ]; do dots+=.; sleep 1; done', 0, EVER],
  ['IFS=,; n=0; until probe; do n=$((n+1)); [ $n -gt 9 ] && exit 1; done', 0, EVER, 'opaque'],
  ["IFS=$'\\n\\t'; for ((i = 0; ; i++)); do probe && break; [ $i -gt 9 ] && exit 1; sleep 1; done", 0, EVER],
  ['IFS= read -r a < /a; n=0; until probe || [ $n -gt 9 ]; do n=$((n+1)); sleep 1; done', 0, EVER],
  ['until probe; do n=$(echo "$n + 0.5" | bc); [ ${n%.*} -gt 5 ] && exit 1; sleep 1; done', 0, EVER],
  ['set -- 1 2 4; until probe; do sleep $1; shift || exit 1; done', 0, EVER],
  ['until probe; do printf -v now "%(%s)T"; [ $now -gt $END ] && exit 1; sleep 1; done', 0, EVER],
  ['sleep 60 & clock=$!; while kill -0 $clock; do probe && break; sleep 1; done', 0, EVER],
  ['for f in /conf/*.tpl; do cp $f /etc; done', 0, 0],
  ['for f in /conf/*; do upload $f; done', 0, EVER, 'opaque'],
  ['timeout 60 sh -c "until probe; do sleep 1; done"', 0, 60],
]);

table('any other loop is a wait with no limit', bash, [
  ['until [ -e /a ]; do sleep 1; done', 0, EVER, 'wait'],
  ['until [ -e /a ]; do :; done', 0, EVER, 'wait'],
  ['while ! curl -m 2 http://a; do sleep 1; done', 0, EVER, 'wait'],
  ['while true; do probe && break; sleep 1; done', 0, EVER, 'wait'],
  ['while :; do sleep 1; done', EVER, EVER, 'wait'],
  ['for ((;;)); do sleep 1; done', EVER, EVER, 'wait'],
  ['log() { echo; return 0; }; while :; do log; sleep 1; done', EVER, EVER, 'wait'],
  ['n=0; until probe; do n=$((n+1)); echo "try $n"; sleep 1; done', 0, EVER, 'wait'],
  ['n=0; while :; do n=$((n+1)); [ $((n % 10)) = 0 ] && echo slow; probe && break; done', 0, EVER, 'wait'],
  ['ready=0; while [ $ready -eq 0 ]; do probe && ready=1; sleep 1; done', 1, EVER, 'wait'],
  ['retry() { until "$@"; do sleep 1; done; }; retry probe now', 0, EVER, 'wait'],
  ['until echo > /dev/tcp/db/5432; do sleep 1; done', 0, EVER, 'wait'],
  ['(until probe; do sleep 1; done) & wait', 0, EVER, 'wait'],
  ['sleep infinity', EVER, EVER, 'wait'],
  ['while :; do read state < /a; [ "$state" = ok ] && break; sleep 1; done', 0, EVER, 'wait'],
  ['while ! probe; do :; done', 0, EVER, 'wait'],
  ['su - postgres -c "until pg_isready; do sleep 1; done"', 0, EVER, 'wait'],
  ['tail -f /log | grep -q ready', 0, EVER, 'wait'],
]);

table('what may be its own limit is not called endless', bash, [
  ['while ip rule del table 100; do :; done', 0, EVER, 'opaque'],
  ['until probe; do i=$((i+1)); [ $i -gt 30 ] && die late; sleep 1; done', 0, EVER, 'opaque'],
  ['(until probe; do sleep 1; done) & job=$!; (sleep 30; kill $job) & wait $job', 0, EVER, 'opaque'],
  ['rest=$LIST; while [ -n "$rest" ]; do rest=${rest#*,}; done', 0, EVER, 'opaque'],
]);

table('the bounds allow for what real shells do at the edges', bash, [
  ['until [ "$i" = 0 ]; do i=1; sleep 1; done', 0, EVER, 'wait'],
  ['i=0; while [ $i -lt 1 ]; do sleep 1; continue 2; i=1; done', 0, EVER, 'opaque'],
  ['f() { break; }; for i in 1 2; do f; sleep 1; done', 0, EVER, 'opaque'],
  ['for i in 1; do (break; sleep 1); done', 0, EVER, 'opaque'],
  ['f() { for j in 1 2; do sleep 1; break; done; }; for i in 1 2; do f; done', 2, 2],
  ['return 1; sleep 1', 0, 1],
  ['f() { (return; sleep 9); sleep 1; }; f', 1, 1],
  ['set -e; { { false; sleep 9; } & wait; } && :', 0, 9],
  ['n=$(cat /n); sleep 1; n=$((n + 1)); sleep 2', 1, 3],
  ['set -u; sleep 1; echo $FROM_THE_IMAGE; sleep 2', 1, 3],
  ['set -u; echo $DELAY ${FROM_THE_IMAGE:-}; sleep 2', 2, 2],
  [': ${FROM_THE_IMAGE:?}; sleep 2', 0, 2],
]);

t.test('a time that a hook states, in whatever form, is declared', async (t) => {
  const commands = [
    [bash('TIMEOUT=600 ./init.sh'), 600],
    [bash('sleep 5; WAIT_TIMEOUT=10m ./init.sh; ./report.sh'), 605],
    [bash('TIMEOUT=${TIMEOUT:-600} sh -c ./init.sh'), 600],
    [bash('export MAX_WAIT=600; sleep 5; ./init.sh'), 605],
    [bash('TIMEOUT_MS=600000; export TIMEOUT_MS; ./init.sh'), 600],
    [bash('TIMEOUT=600 ./init.sh --timeout 600'), 600],
    [['env', 'TIMEOUT=PT10M', './init.sh'], 600],
    [['init', '--timeout=PT1H2M3.5S'], 3723.5],
    [['java', '-Dinit.timeout=P1D', 'Init'], 86400],
    [bash('read -t 600 line < /run/ready'), 600],
    [bash('read -rt 300 line; read -t300 line'), 600],
    [bash('TIMEOUT=600; ./init.sh'), 0],
    [bash('TIMEOUT=600 echo; PORT=600 IDLE_TIMEOUT=600 ./init.sh'), 0],
    [bash('TIMEOUT=600 timeout 10 ./init.sh'), 10],
    [['init', '--older-than=P30D'], 0],
  ];
  for (const [command, seconds] of commands) t.equal(behaviourOf(command).declaredSeconds, seconds, command.join(' '));
});

t.test('an error that may end the script early does not excuse its sleeps', async (t) => {
  const commands = [
    [bash('set -euo pipefail; echo $HOSTNAME; sleep 75'), 75],
    [['sh', '-uc', 'echo $HOSTNAME; sleep 75'], 75],
    [bash('n=$((n + 1)); sleep 75'), 75],
    [bash('set -e; cp a b; while :; do sleep 1; done'), EVER],
  ];
  for (const [command, leastBeforeSignal] of commands) {
    t.hasStrict(behaviourOf(command), { duration: { least: 0 }, leastBeforeSignal }, command.at(-1));
  }
});

t.test('a million passes that are alike are added up, and not followed', async (t) => {
  const script = 'i=0; while [ $i -lt 1000000 ]; do sleep 1; i=$((i + 1)); done';
  const { duration, risk, declaredSeconds } = behaviourOf(bash(script));
  t.strictSame([duration, risk, declaredSeconds], [{ least: 1e6, greatest: 1e6 }, 'none', 1e6]);
});

t.test('passes are not added up where one of them differs', async (t) => {
  for (const [script, seconds] of [
    ['i=0; while ((i++ < 20)); do case $i in 15) sleep 100;; esac; sleep 1; done', 120],
    ['i=0; while [ $i -lt 20 ]; do ((i++)); [ $i = 15 ] && sleep 100; sleep 1; done', 120],
    ['for ((i = 0; i < 20; i++)); do [ $i -eq 15 ] && sleep 100; echo $i; sleep 1; done', 120],
    ['for ((i = 0; i < 20; i++)); do [ 1$i -gt 115 ] && sleep 1; done', 4],
    ['for ((i = 0; i < 20; i++)); do sleep $((i / 10)); done', 10],
    ['for i in {1..20}; do echo "$(sleep $((i / 10)))"; done', 12],
    ['f() { [ $i -gt 18 ] && sleep 50; }; for i in {1..20}; do f; sleep 1; done', 120],
    ['set -e; i=5; while [ $i -gt -20 ]; do sleep 1; i=$(expr $i - 1) || exit; done', undefined],
  ]) {
    const { least, greatest } = behaviourOf(bash(script)).duration;
    t.strictSame([least, greatest], seconds ? [seconds, seconds] : [5, 25], script);
  }
});

t.test('a known test in a loop over unknown items does not multiply its time', async (t) => {
  const declared = (body) => behaviourOf(bash(`for f in /conf/*; do ${body}; done`)).declaredSeconds;
  t.equal(declared('[ 1 = 1 ] && sleep 5'), declared('sleep 5'));
});

t.test('to a shell other than bash a brace range may be one word', async (t) => {
  t.strictSame(behaviourOf(['sh', '-c', 'for i in {1..10}; do sleep 1; done']).duration, { least: 1, greatest: 10 });
});

t.test('a remembered script is worked out again for other variables', async (t) => {
  t.equal(behaviourOf(bash('sleep $N'), { N: '1' }).duration.least, 1);
  t.equal(behaviourOf(bash('sleep $N'), { N: '2' }).duration.least, 2);
  t.equal(behaviourOf(bash('sleep $N')).duration.least, 0);
  t.equal(behaviourOf(['drain', '$n']).unexpandedVariable, undefined);
  t.equal(behaviourOf(['drain', '$n'], { n: '1' }).unexpandedVariable, 'no-shell');
});

t.test('past a limit the answer is "cannot tell"', async (t) => {
  const nested = (open, close, times) => `${open.repeat(times)} sleep 99; ${close.repeat(times)}`;
  const numbered = (length, item) => Array.from({ length }, (_, n) => item(n)).join(' ');
  const scripts = {
    long: `sleep 99\n#${'x'.repeat(MAX_SCRIPT_LENGTH)}`,
    deep: nested('{ ', '} ', MAX_SCRIPT_DEPTH + 1),
    'deeper than the parser goes': nested('( ', ') ', 10_000),
    'deep substitutions': nested('echo $(', ')', 2000),
    'deep arithmetic': `sleep $((${'('.repeat(5000)}1${')'.repeat(5000)}))`,
    'deep launchers': `${'nice timeout 5 '.repeat(2000)} sleep 99`,
    'deep builtins': `${'command '.repeat(5000)} sleep 99`,
    'deep defaults': `sleep 99; echo ${'${a:-'.repeat(100)}1${'}'.repeat(100)}`,
    recursive: 'f() { f; f; }; sleep 99; f',
    'eval of itself': `x='eval "$x"'; sleep 99; eval "$x"`,
    'unclosed substitutions': '$('.repeat(2000),
    'a vast brace range': 'for i in {1..1000000}; do sleep 99; exit; done',
    'many copies of its output': `sleep 99; exec ${numbered(20, (n) => `${n + 3}>&1`)}`,
    'many assignments among many variables': `${numbered(200, (n) => `v${n}=1`)}; ${'v0=2 '.repeat(3000)}; sleep 99`,
    'much work': nested('for i in 1 2 3 4 5 6 7 8 9; do ', 'done; ', 20),
  };
  for (const [name, script] of Object.entries(scripts)) {
    t.hasStrict(
      behaviourOf(bash(script)),
      { duration: { least: 0, greatest: EVER }, risk: 'opaque', mistake: undefined },
      name,
    );
  }
});
