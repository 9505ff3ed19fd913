// The listing side. test/apiserver/admission.test.js covers the facts that informers bring.
import t from 'tap';
import { listFacts } from '#lib/kube/facts.js';

const object = (name, metadata, rest) => ({ metadata: { name, resourceVersion: '1', ...metadata }, ...rest });
const OBJECTS = {
  namespaces: [object('shop', { labels: { team: 'a' } }), object('bare')],
  limitranges: [object('caps', { namespace: 'shop' }, { spec: { limits: [] } })],
};

async function factsIn(namespace, keys, gaps = {}) {
  const factsFor = await listFacts('v1.34.3', async ({ plural }, visit) => {
    OBJECTS[plural]?.forEach(visit);
    return gaps[plural] ?? [];
  });
  return factsFor({ workload: { kind: 'Pod', namespace, name: 'web' }, keys });
}

t.test("a request gets the facts that it names, of its workload's namespace", async (t) => {
  t.strictSame(await factsIn('shop', ['namespaceLabels']), { namespaceLabels: { team: 'a' } });
  t.strictSame(await factsIn('shop', ['limitRanges']), { limitRanges: OBJECTS.limitranges });
  t.strictSame(await factsIn('bare', ['namespaceLabels', 'limitRanges']), { namespaceLabels: {}, limitRanges: [] });
  t.equal((await factsIn(undefined, ['kubernetesVersion'])).kubernetesVersion.minor, 34);
});

t.test('what could not be listed is unknown rather than empty', async (t) => {
  const limitRangesWith = async (gap) => (await factsIn('bare', ['limitRanges'], { limitranges: [gap] })).limitRanges;
  t.equal(await limitRangesWith({}), undefined);
  t.equal(await limitRangesWith({ namespace: 'bare' }), undefined);
  t.strictSame(await limitRangesWith({ namespace: 'other' }), []);
});
