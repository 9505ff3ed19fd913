import assert from 'node:assert/strict';
import fc from 'fast-check';
import jsonPatch from 'fast-json-patch';
import t from 'tap';
import { property } from '../support/property.js';
import { damaged, validPods } from './arbitraries.js';
import { patchOf, reviewOf } from './reviews.js';
import { appFor } from './serve.js';

const apps = ['warn', 'strict'].map((mode) => appFor(t, { policy: { mode } }));
const app = fc.nat(apps.length - 1);
const route = fc.constantFrom('/validate', '/mutate');

const asJob = ({ metadata, spec }) => ({
  apiVersion: 'batch/v1',
  kind: 'Job',
  metadata: { name: 'job' },
  spec: { activeDeadlineSeconds: 20, template: { metadata, spec } },
});
const objects = fc.oneof({ weight: 3, arbitrary: validPods }, validPods.map(asJob));
const reviews = fc.oneof(
  { weight: 3, arbitrary: objects.map((object) => reviewOf(object)) },
  fc.tuple(objects, objects).map(([object, oldObject]) => reviewOf(object, { operation: 'UPDATE', oldObject })),
);

function assertNoHarm({ logs }) {
  const lines = logs.splice(0);
  assert.equal(lines.length, 1);
  assert.notEqual(lines[0].outcome, 'error', JSON.stringify(lines[0]));
  assert.doesNotMatch(JSON.stringify(lines), /hunter2/);
  assert.deepEqual([...Object.keys(Object.prototype), ...Object.keys(Array.prototype)], []);
}

function assertWellFormed(response, request) {
  assert.equal(response.uid, request.uid);
  const lines = [...(response.warnings ?? []), ...(response.status?.message.split('\n') ?? [])];
  for (const line of lines) assert.match(line, /^[a-z-]+: [^\p{Cc}\p{Cs}\p{Zl}\p{Zp}]+$/u);
  for (const line of lines) assert.ok(line.length <= 256 && !line.includes('hunter2'), line);
  assert.ok((response.warnings ?? []).join('').length <= 4096);
  assert.equal(response.allowed, response.status === undefined);
  assert.equal(response.patch === undefined, response.patchType === undefined);
  if (response.patch) jsonPatch.applyPatch(request.object, patchOf(response), true, false);
}

property(
  t,
  'a review, however damaged, gets a well-formed answer or a 400, and does no harm',
  fc.asyncProperty(app, route, damaged(reviews), async (index, path, review) => {
    const answer = await apps[index].post(path, JSON.stringify(review));
    assertNoHarm(apps[index]);
    if (answer.statusCode === 400) assert.match(answer.json().error, /not an AdmissionReview/);
    else assertWellFormed(answer.json().response, review.request);
  }),
  { numRuns: 1000 },
);

property(
  t,
  'an update of an injected pod, however damaged, gets a patch that applies',
  fc.asyncProperty(validPods, fc.gen(), async (object, draw) => {
    const created = await apps[0].ask('/mutate', reviewOf(object));
    assertNoHarm(apps[0]);
    fc.pre(created.patch !== undefined);
    const injected = jsonPatch.applyPatch(object, patchOf(created), true, false).newDocument;
    const [before, after] = [draw(damaged, fc.constant(injected)), draw(damaged, fc.constantFrom(injected, object))];
    for (const review of [reviewOf(after), reviewOf(after, { operation: 'UPDATE', oldObject: before })]) {
      const response = await apps[0].ask('/mutate', JSON.stringify(review));
      assertNoHarm(apps[0]);
      assertWellFormed(response, review.request);
    }
  }),
);

property(
  t,
  'a review with bytes cut out or put in is answered, and never quoted',
  fc.asyncProperty(route, reviews, fc.nat(), fc.nat(9), fc.uint8Array(), async (path, review, at, cut, bytes) => {
    const whole = Buffer.from(JSON.stringify(review));
    const start = at % whole.length;
    const body = Buffer.concat([whole.subarray(0, start), bytes, whole.subarray(start + cut)]);
    const answer = await apps[0].post(path, body);
    assertNoHarm(apps[0]);
    assert.ok([200, 400].includes(answer.statusCode));
    assert.doesNotMatch(answer.body, /hunter2/);
  }),
);
