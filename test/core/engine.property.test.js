import assert from 'node:assert/strict';
import fc from 'fast-check';
import t from 'tap';
import { formatDuration, parseDuration } from '#lib/base/duration.js';
import { defaultPolicy, explain, GracekeeperError, oneLine, parsePolicy, rules } from '#lib/index.js';
import { analyseCommand } from '#lib/core/hooks/command.js';
import { duration, faultyWorkload, script, workload } from '../support/arbitrary-pods.js';
import { property } from '../support/property.js';
import { contextOf, findingsOf, read } from '../support/workloads.js';

const isSpan = ({ least, greatest }) => least >= 0 && least <= greatest;

property(
  t,
  'any text is a script with sane bounds',
  fc.property(fc.constantFrom('sh', 'bash'), script, (shell, text) => {
    const { behaviour } = analyseCommand([shell, '-c', text], (name) => (name === 'x' ? '3' : undefined));
    assert.ok(isSpan(behaviour.duration) && isSpan(behaviour.untilOutputCloses));
    assert.ok(Number.isFinite(behaviour.declaredSeconds) && behaviour.leastBeforeSignal >= 0);
  }),
  { numRuns: 5000 },
);

t.test('every finding is one line of at most 256 characters, with a severity that its rule declares', async (t) => {
  const reached = new Set();
  const check = (object) => {
    for (const finding of findingsOf(object, { namespaceLabels: {} })) {
      reached.add(finding.rule);
      assert.match(oneLine(finding), /^[a-z-]+: \P{Cc}+$/u);
      assert.ok(oneLine(finding).length <= 256 && oneLine(finding).isWellFormed() && finding.fix !== '');
      assert.ok(rules.find(({ id }) => id === finding.rule).severities.includes(finding.severity));
    }
  };
  await property(t, 'in any workload', fc.property(fc.oneof(workload, faultyWorkload), check), { numRuns: 1000 });
  const missed = rules.filter(({ id, examples }) => examples && !reached.has(id)).map(({ id }) => id);
  t.strictSame(missed, [], 'the workloads that were drawn reach every static rule');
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
