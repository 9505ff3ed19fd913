// The listing side. test/apiserver/admission.test.js covers the facts that informers bring.
import t from 'tap';
import { ReviewConfigMaps } from '#lib/sources/cluster/config-maps.js';
import { listFacts } from '#lib/sources/cluster/facts.js';

const object = (name, metadata, rest) => ({ metadata: { name, resourceVersion: '1', ...metadata }, ...rest });
const OBJECTS = {
  namespaces: [object('shop', { labels: { team: 'a' } }), object('bare')],
  limitranges: [object('caps', { namespace: 'shop' }, { spec: { limits: [] } })],
};

async function factsIn(namespace, gaps = {}) {
  const factsFor = await listFacts('v1.34.3', async ({ plural }, visit) => {
    OBJECTS[plural]?.forEach(visit);
    return gaps[plural] ?? [];
  });
  return factsFor({ namespace });
}

t.test('a workload gets the facts of its own namespace', async (t) => {
  const some = ({ namespaceLabels, limitRanges, kubernetesVersion }) => [
    namespaceLabels,
    limitRanges,
    kubernetesVersion.minor,
  ];
  t.strictSame(some(await factsIn('shop')), [{ team: 'a' }, OBJECTS.limitranges, 34]);
  t.strictSame(some(await factsIn('bare')), [{}, [], 34]);
  t.strictSame(some(await factsIn(undefined)), [undefined, undefined, 34]);
});

t.test('what could not be listed is unknown rather than empty', async (t) => {
  const limitRangesWith = async (gap) => (await factsIn('bare', { limitranges: [gap] })).limitRanges;
  t.equal(await limitRangesWith({}), undefined);
  t.equal(await limitRangesWith({ namespace: 'bare' }), undefined);
  t.strictSame(await limitRangesWith({ namespace: 'other' }), []);
});

t.test('Services are listed only if they are chosen, and routers only if Services can be', async (t) => {
  async function listedWith(chosen, forbidden) {
    const listed = [];
    await listFacts('v1.34.3', async ({ plural }) => (listed.push(plural), plural === forbidden ? [{}] : []), chosen);
    return listed.filter((plural) => /services|ingresses|routes/.test(plural));
  }
  t.strictSame(await listedWith(['configMaps']), []);
  t.strictSame(await listedWith(['services'], 'services'), ['services']);
  t.equal((await listedWith(['services'], 'ingresses')).length, 10);
});

t.test("a Service is a workload's own only if it asks for all of the workload's selector", async (t) => {
  const service = (name, selector) => object(name, { namespace: 'shop' }, { spec: { selector } });
  const labels = { app: 'web', track: 'stable' };
  const services = [service('own', labels), service('wide', { app: 'web' }), service('other', { app: 'db' })];
  const list = async ({ plural }, visit) => (plural === 'services' && services.forEach(visit), []);
  const factsFor = await listFacts('v1.34.3', list, ['services']);
  const facts = factsFor({
    kind: 'Deployment',
    namespace: 'shop',
    object: { spec: { selector: { matchLabels: labels } } },
    template: { metadata: { labels } },
  });
  t.strictSame(Object.fromEntries(facts.services.map(({ name, shared }) => [name, shared])), {
    own: false,
    wide: undefined,
  });
});

t.test("a review's ConfigMaps are bounded in calls and in time", async (t) => {
  const asked = [];
  const get = (path) => {
    asked.push(path.split('/').at(-1));
    return path.endsWith('/hung') ? new Promise(() => {}) : Promise.resolve({ kind: 'ConfigMap', data: {} });
  };
  // The deadline's timer does not keep a process alive, as a real call would.
  const alive = setInterval(() => {}, 1000);
  t.teardown(() => clearInterval(alive));
  const found = await new ReviewConfigMaps({ get }).get('shop', ['a', 'hung', '..', 'b']);
  t.strictSame(
    [[...found.keys()], asked.splice(0)],
    [
      ['a', 'b'],
      ['a', 'hung', 'b'],
    ],
  );

  const busy = new ReviewConfigMaps({ get });
  await Promise.all(Array.from({ length: 100 }, () => busy.get('shop', ['a', 'b', 'c'])));
  t.equal(asked.length, 50);
});
