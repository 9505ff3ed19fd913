// The verdict on stops that are hard to bring about on demand. test/kubelet/rehearse.test.js has the real programs.
import t from 'tap';
import { isStarting, judge } from '#lib/core/index.js';
import { exec, pod, read } from '../../support/workloads.js';

const [INT, QUIT, TERM] = [2, 3, 15];
const GRACE = 10;

/**
 * The events of a container whose processes each start the next. Each is `[program, signals caught, changes]`, where
 * `exitsAt` and `wakesAt` are times after the signal, and `catchesLater` is its mask from then on.
 */
function eventsOf(container, chain, { endsAt, signal = TERM, port, closesAt }) {
  const events = [{ type: 'signal', at: 0, signal }];
  chain.forEach(([program, catches, { exitsAt, catchesLater } = {}], index) => {
    const process = { type: 'process', pid: index + 1, parent: index, command: program.split(' '), blocks: [] };
    events.push({ ...process, at: -3, catches });
    if (catchesLater) events.push({ ...process, at: 0.1, catches: catchesLater });
    if (exitsAt !== undefined) events.push({ type: 'exit', at: exitsAt, pid: index + 1 });
  });
  for (let at = -3; at <= endsAt; at += 0.25) {
    const processes = chain.flatMap(([, , { exitsAt = Infinity, wakesAt = Infinity } = {}], index) =>
      at < exitsAt ? [[index + 1, { wakes: Number(at >= wakesAt), cpuSeconds: 0 }]] : [],
    );
    events.push({ type: 'tick', at, processes: Object.fromEntries(processes) });
  }
  if (port) events.push({ type: 'ports', at: -3, ports: [port] });
  if (closesAt !== undefined) events.push({ type: 'ports', at: closesAt, ports: [] });
  return events.map((event) => ({ ...event, container }));
}

function resultOf(containers, { more = [], fields, requestedPort } = {}) {
  const workload = read(pod({ grace: GRACE, others: containers.slice(1).map(({ name }) => ({ name })), ...fields }));
  const events = [
    ...containers.flatMap((one) => eventsOf(one.name, one.chain, one)),
    { type: 'network', at: -1 },
    ...more,
  ];
  const stopped = containers.map(({ name, exitCode, endsAt, statusSeconds = endsAt }) => {
    const outcome = [0, 143].includes(exitCode) ? 'clean' : exitCode === 137 ? 'killed' : 'failed';
    return { name, exitCode, outcome, seconds: statusSeconds, hooks: [] };
  });
  const stop = { graceSeconds: GRACE, containers: stopped };
  const sorted = events.toSorted((a, b) => a.at - b.at);
  const { verdict, findings } = judge({ original: workload, copy: workload, events: sorted, stop, requestedPort });
  return findings.map(({ rule }) => rule).join() || verdict;
}

const killed = { endsAt: GRACE, exitCode: 137 };
const atOnce = { endsAt: 0, exitCode: 0 };
const woke = { wakesAt: 0.1 };
const app = (chain, fields) => ({ name: 'web', chain, ...fields });

t.test('what became of the signal', async (t) => {
  const rows = [
    [
      'a trap behind a foreground command',
      'shell-swallows-sigterm',
      [
        ['bash', [TERM]],
        ['node', [TERM]],
      ],
      killed,
    ],
    [
      'a trap that passes it on to slow work',
      'killed-at-end-of-grace',
      [
        ['bash', [TERM]],
        ['node', [TERM], woke],
      ],
      killed,
    ],
    [
      'a trap that waits for the app',
      'clean',
      [
        ['sh', [TERM]],
        ['node', [TERM], woke],
      ],
      { endsAt: 2, exitCode: 143 },
    ],
    [
      'a trap that may not',
      'unknown',
      [
        ['sh', [TERM]],
        ['node', [TERM]],
      ],
      { endsAt: 2, exitCode: 0 },
    ],
    [
      'a script that only sleeps',
      'sigterm-unhandled',
      [
        ['sh', [INT]],
        ['sleep 9', []],
      ],
      killed,
    ],
    [
      'a loop of short commands',
      'sigterm-unhandled',
      [
        ['sh', [INT]],
        ['curl', [], { exitsAt: 1 }],
      ],
      killed,
    ],
    [
      'an init and a quick app',
      'clean',
      [
        ['tini', []],
        ['server', [TERM]],
      ],
      atOnce,
    ],
    [
      'npm whose shell has replaced itself',
      'clean',
      [
        ['npm start', [TERM]],
        ['node', [TERM]],
      ],
      { ...atOnce, endsAt: 1 },
    ],
    [
      'Yarn 1',
      'sigterm-lost',
      [
        ['node /opt/yarn.js', [TERM]],
        ['node', [TERM]],
      ],
      { endsAt: 0, exitCode: 1 },
    ],
    [
      "Node's process.once",
      'killed-at-end-of-grace',
      [['node', [TERM], { catchesLater: [] }]],
      { ...killed, port: 80, closesAt: 0.1 },
    ],
    ["Node's own handler", 'sigterm-unhandled', [['node', [TERM], { ...woke, catchesLater: [] }]], killed],
    ["the app's handler in Node", 'killed-at-end-of-grace', [['node', [TERM], woke]], killed],
    ['Node that was not seen to run either', 'unknown', [['node', [TERM]]], killed],
    ['a handler that came too late', 'unknown', [['python', [], { catchesLater: [TERM] }]], killed],
    [
      'nginx with a long download',
      'killed-at-end-of-grace',
      [['nginx: master', [TERM, QUIT]]],
      { ...killed, signal: QUIT },
    ],
    ["a JVM on nginx's signal", 'stop-signal-mismatch', [['java', [TERM, QUIT]]], { ...killed, signal: QUIT }],
    [
      "gunicorn on nginx's signal",
      'stop-signal-mismatch',
      [['python /bin/gunicorn', [TERM, QUIT]]],
      { ...atOnce, signal: QUIT },
    ],
    ['an app that stops well on SIGQUIT', 'clean', [['server', [TERM, QUIT]]], { ...atOnce, signal: QUIT }],
    ['slow work on SIGINT', 'killed-at-end-of-grace', [['python', [TERM, INT]]], { ...killed, signal: INT }],
    ['a kill that the observer outlives', 'sigterm-unhandled', [['python', [], { exitsAt: GRACE }]], killed],
    ['an observer that was lost', 'unknown', [['python', []]], { ...killed, endsAt: 1, statusSeconds: GRACE }],
  ];
  for (const [name, expected, chain, fields] of rows) t.equal(resultOf([app(chain, fields)]), expected, name);
});

t.test('a preStop that stops the app and ends with it has not failed', async (t) => {
  const more = [{ type: 'hook-start', at: 0, container: 'web', hook: 'preStop' }];
  const swallowing = app(
    [
      ['sh', [INT]],
      ['nginx', [TERM]],
    ],
    { endsAt: 2, exitCode: 0 },
  );
  t.equal(resultOf([swallowing], { more, fields: { preStop: exec('/stop') } }), 'clean');
});

t.test('a helper stops too early only if a connection is refused after it has', async (t) => {
  const containers = [
    app([['node', [TERM]]], { endsAt: 3, exitCode: 0 }),
    { name: 'proxy', chain: [['proxy', [TERM]]], port: 5432, ...atOnce },
  ];
  const refusal = (at) => ({ type: 'refusal', at });
  const poll = [
    { type: 'hook-start', at: 0, container: 'web', hook: 'preStop' },
    { type: 'hook-end', at: 1, container: 'web', hook: 'preStop', exitCode: 0, started: true, output: '' },
  ];
  t.equal(resultOf(containers), 'clean');
  t.equal(resultOf(containers, { more: [refusal(1)] }), 'sidecar-stops-first');
  t.equal(resultOf(containers, { more: [refusal(-0.8), refusal(1)] }), 'clean', 'some were refused before the stop');
  t.equal(resultOf(containers, { more: [...poll, refusal(1)] }), 'clean', 'a hook waited for it to go');
  const [client, proxy] = containers;
  const exported = [
    { ...proxy, name: 'web' },
    { ...client, name: 'exporter' },
  ];
  t.equal(resultOf(exported, { more: [refusal(1)] }), 'clean', 'the app went first, and its exporter missed it');
  const fields = { container: { readinessProbe: exec('curl', 'localhost') } };
  t.equal(resultOf(containers, { more: [refusal(1)], fields }), 'clean', 'the probe may be what was refused');
});

t.test('a cut request is a fault of its own, unless the app was killed', async (t) => {
  const request = (state, at) => ({ type: 'request', id: 1, state, at });
  const served = (fields, ...more) =>
    resultOf([app([['node', [TERM], woke]], { ...fields, port: 80 })], { more, requestedPort: 80 });
  t.equal(served(atOnce, request('accepted', -0.5), request('cut', 0)), 'requests-cut-at-stop');
  t.equal(served(atOnce, request('refused', 0)), 'clean');
  t.equal(served(killed, request('accepted', -0.5)), 'killed-at-end-of-grace');
});

t.test('a container is stopped only once it has settled', async (t) => {
  const starting = (seconds, cpuPerSecond, container) => {
    const ticks = Array.from({ length: seconds * 4 + 1 }, (_, index) => index / 4).map((at) => {
      const processes = { 1: { wakes: 0, cpuSeconds: at * cpuPerSecond, runnable: cpuPerSecond > 0 } };
      return { type: 'tick', container: 'web', at, processes };
    });
    return isStarting(read(pod({ container })).containers[0], ticks);
  };
  const ports = [{ containerPort: 80 }];
  t.strictSame([starting(0.5, 0), starting(1.5, 0)], [true, false], 'an idle one after a second');
  t.strictSame([starting(3, 1), starting(5, 1)], [true, false], 'a busy one once it has had its CPU time');
  t.equal(starting(30, 0.01), true, 'which takes longer on a busy node');
  t.strictSame([starting(9, 0, { ports }), starting(11, 0, { ports })], [true, false], 'a declared port is awaited');
});

t.test('a preStop that exits with 0 after a program was not found is not called clean', async (t) => {
  const hook = { container: 'web', hook: 'preStop' };
  const resultAfter = (output) =>
    resultOf([app([['webd', [TERM]]], { endsAt: 1, exitCode: 0 })], {
      fields: { preStop: exec('sh', '-c', 'curl localhost/drain; true') },
      more: [
        { ...hook, type: 'hook-start', at: 0 },
        { ...hook, type: 'hook-end', at: 0.5, started: true, exitCode: 0, output },
      ],
    });
  t.equal(resultAfter('sh: 1: curl: not found\n'), 'unknown');
  t.equal(resultAfter('/bin/bash: line 1: curl: command not found\n'), 'unknown');
  t.equal(resultAfter('session: not found\n'), 'clean');
});
