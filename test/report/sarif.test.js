import { createRequire } from 'node:module';
import Ajv from 'ajv-draft-04';
import addFormats from 'ajv-formats';
import t from 'tap';
import { rules } from '#lib/core/index.js';
import { renderSarif } from '#lib/report/sarif.js';
import { example, folderWith, gracekeeper } from '../support/cli.js';
import { exactLists } from '../support/lists.js';

const schema = createRequire(import.meta.url)('@microsoft/jest-sarif/lib/schemas/sarif-2.1.0-rtm.5.json');
const validate = addFormats(new Ajv({ strict: false, unicodeRegExp: false })).compile(schema);
const violations = (log) => (validate(log) ? [] : validate.errors);

async function sarifOf(args, options) {
  return JSON.parse((await gracekeeper(['check', '--format', 'sarif', ...args], options)).stdout);
}

t.test('the log of every kind of fault passes the schema, and its help comes from the rules', async (t) => {
  const log = await sarifOf(['test/cases']);
  t.strictSame(violations(log), []);
  const [{ tool, results }] = log.runs;
  t.ok(results.length >= 30);
  for (const { ruleId, ruleIndex } of results) t.equal(tool.driver.rules[ruleIndex].id, ruleId);
  t.match(
    tool.driver.rules,
    exactLists(
      rules.map(({ id, summary, fix }) => ({ id, shortDescription: { text: summary }, help: { markdown: fix } })),
    ),
  );
  results[0].level = 'fatal';
  t.strictNotSame(violations(log), [], 'the schema does refuse a wrong log');
});

t.test('odd paths, standard input and unreadable files pass it too', async (t) => {
  const cwd = folderWith(t, { '店 #1/a:b.yaml': example('slow-drain'), 'tab.yaml': 'kind:\n\tPod: 1' });
  const log = await sarifOf(['.', '-', 'gone.yaml'], { cwd, input: example('slow-drain') });
  t.strictSame(violations(log), []);
  t.match(log.runs[0].results[0].locations[0].physicalLocation, {
    artifactLocation: { uri: '%E5%BA%97%20%231/a%3Ab.yaml' },
    region: { startLine: 21 },
  });
  t.match(log.runs[0].invocations[0], { executionSuccessful: true, toolExecutionNotifications: { length: 2 } });
  t.strictSame(violations(await sarifOf([cwd])), []);
});

t.test('a workload from a pipe has a path all the same, and no line of the stream', async (t) => {
  const input = `${example('slow-drain')}---\n# Source: shop/templates/web.yaml\n${example('slow-drain')}`;
  const { results } = (await sarifOf(['-'], { input })).runs[0];
  t.strictSame(
    results.map(({ locations }) => locations[0].physicalLocation),
    ['standard-input/shop/Deployment/storefront', 'shop/templates/web.yaml'].map((uri) => ({
      artifactLocation: { uri },
      region: { startLine: 1 },
    })),
  );
});

t.test('a fingerprint survives a move down the file', async (t) => {
  const fingerprint = async (input) => (await sarifOf(['-'], { input })).runs[0].results[0].partialFingerprints;
  const original = await fingerprint(example('slow-drain'));
  t.strictSame(await fingerprint(`\n\n${example('slow-drain').replace('"45"', '"50"')}`), original);
  t.strictNotSame(await fingerprint(example('slow-drain').replace('name: storefront', 'name: other')), original);
});

t.test("an audit's findings have a path and a logical location, and a name is never a link", async (t) => {
  const finding = { rule: 'hook-failed', severity: 'warning', message: 'm.', fix: 'f.', path: [], pods: ['web-0'] };
  const workloads = [{ kind: 'Job', name: '[x](1)', namespace: 'shop', findings: [finding] }];
  const log = JSON.parse(renderSarif({ workloads, problems: [{ message: 'not scanned' }] }, rules));
  t.strictSame(violations(log), []);
  t.match(
    log.runs[0].results[0],
    exactLists({
      message: { text: 'Job shop/\\[x\\](1): m. f. Pods: web-0.' },
      locations: [
        {
          physicalLocation: { artifactLocation: { uri: 'cluster/shop/Job/%5Bx%5D(1)' } },
          logicalLocations: [{ fullyQualifiedName: 'shop/Job/[x](1)' }],
        },
      ],
    }),
  );
});
