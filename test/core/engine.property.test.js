import assert from 'node:assert/strict';
import fc from 'fast-check';
import t from 'tap';
import { formatDuration, parseDuration } from '#lib/base/duration.js';
import { explain, oneLine, parsePolicy } from '#lib/index.js';
import { GracekeeperError } from '#lib/base/errors.js';
import { analyseCommand } from '#lib/core/container/command.js';
import { analyse, defaultPolicy, diagnose, observePod, podStateSchema, rules, summarise } from '#lib/core/index.js';
import { duration, faultyWorkload, pod, script, workload } from '../support/arbitrary-pods.js';
import { endings, inState, NOW, podState } from '../support/arbitrary-states.js';
import { property } from '../support/property.js';
import { stopsOf } from '../support/stop-history.js';
import { contextOf, findingsOf, injected, pod as podWith, read, sh } from '../support/workloads.js';
import { container, exited, findings, pod as podInState, runningFor } from './rules/live/pods.js';

const isSpan = ({ least, greatest }) => least >= 0 && least <= greatest;

property(
  t,
  'any text is a script with sane bounds',
  fc.property(fc.constantFrom('sh', 'bash'), script, (shell, text) => {
    const { behaviour } = analyseCommand([shell, '-c', text], { readEnv: (name) => (name === 'x' ? '3' : undefined) });
    assert.ok(isSpan(behaviour.duration) && isSpan(behaviour.untilOutputCloses));
    assert.ok(Number.isFinite(behaviour.declaredSeconds) && behaviour.leastBeforeSignal >= 0);
  }),
  { numRuns: 5000 },
);

/** A pod in which every live rule can find something. */
const hooked = podWith({ postStart: sh('warm'), preStop: sh('drain'), spec: { activeDeadlineSeconds: 3000 } });

/** The audit's findings on a pod that asks for injection, and that has or has not been given it. */
function diagnosed(bare, isInjected, state, ended, asked) {
  const context = contextOf({ policy: { injection: { everywhere: true } }, namespaceLabels: {}, live: true });
  const object = inState(isInjected ? injected(bare) : bare, state);
  const analysis = analyse(read(object), context);
  const seen = observePod({
    pod: podStateSchema.parse(object),
    now: NOW,
    behindWebhook: true,
    asked,
    analysis: () => analysis,
  });
  return diagnose(
    { inUse: [], last: summarise(analysis) },
    {
      ...{ apiVersion: 'v1', kind: 'Pod', name: 'a', namespace: 'shop', now: NOW, policy: context.policy, asked },
      ...{ ignores: [], ignoresBelow: [], hookFailures: [], stops: stopsOf(bare, ended, NOW) },
      pods: seen ? [{ ...seen, events: [], node: { state: state.node, images: [] } }] : [],
    },
  ).findings;
}

t.test('every finding is one line of at most 256 characters, with a severity that its rule declares', async (t) => {
  const reached = new Set();
  const check = (findings) => {
    for (const finding of findings) {
      reached.add(finding.rule);
      assert.match(oneLine(finding), /^[a-z-]+: \P{Cc}+$/u);
      assert.ok(oneLine(finding).length <= 256 && oneLine(finding).isWellFormed() && finding.fix !== '');
      assert.ok(rules.find(({ id }) => id === finding.rule).severities.includes(finding.severity));
    }
  };
  const inWorkload = fc.property(fc.oneof(fc.tuple(workload), faultyWorkload), endings, ([object, facts], ended) =>
    check(findingsOf(object, { namespaceLabels: {}, ...facts, stops: stopsOf(object, ended) })),
  );
  const inPod = fc.property(fc.oneof(pod, fc.constant(hooked)), fc.boolean(), podState, endings, (...input) =>
    check([false, true].flatMap((asked) => diagnosed(...input, asked))),
  );
  await property(t, 'in any workload', inWorkload, { numRuns: 1000 });
  await property(t, 'in any running pod', inPod, { numRuns: 400 });
  const containers = [
    container('work', { status: exited(900, 100, 0) }),
    container('proxy', { status: runningFor(900) }),
  ];
  check(findings([podInState({ containers, metadata: { ownerReferences: [{ kind: 'Job', name: 'a' }] } })]));
  const missed = rules.filter(({ id, onlyRehearsed }) => !onlyRehearsed && !reached.has(id)).map(({ id }) => id);
  t.strictSame(missed, [], 'what was drawn reaches every rule');
});

property(
  t,
  'no container is killed before it is signalled, nor signalled after grace',
  fc.property(workload, (object) => {
    const { plain, injected = plain } = explain(read(object), contextOf());
    for (const { grace, stops } of [plain, injected]) {
      for (const { sigterm, sigkill, exits } of stops) {
        assert.ok([sigterm, sigkill, exits].every(isSpan));
        assert.ok(sigterm.least <= sigkill.least && sigterm.greatest <= Math.max(grace, 1));
      }
    }
  }),
);

property(
  t,
  'a duration that is read can be written and read again',
  fc.property(duration, (text) => {
    const seconds = parseDuration(text);
    if (seconds !== undefined) assert.ok(Math.abs(parseDuration(formatDuration(seconds)) - seconds) < 0.001);
  }),
  { numRuns: 2000 },
);

const key = fc.constantFrom(
  ...[defaultPolicy, defaultPolicy.exemptions, defaultPolicy.injection].flatMap(Object.keys),
  '__proto__',
  'constructor',
  'polluted',
);
const policyFile = fc.anything({ key, values: [fc.constantFrom('warn', 'error', '5m', 1, true, null), fc.string()] });

property(
  t,
  'a policy file is read or refused with a reason, and pollutes nothing',
  fc.property(policyFile, (value) => {
    try {
      const policy = parsePolicy(JSON.parse(JSON.stringify(value)));
      assert.deepEqual(parsePolicy(policy), policy);
    } catch (error) {
      if (!(error instanceof GracekeeperError)) throw error;
      assert.match(error.message, /^\P{Cc}+$/u);
    }
    assert.deepEqual(Object.keys(Object.prototype), []);
  }),
  { numRuns: 500 },
);
