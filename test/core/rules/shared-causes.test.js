// One cause gives one finding for the pod.
import t from 'tap';
import { applyEdits, explain, review } from '#lib/core/index.js';
import { applyBaseline, baselineOf } from '#lib/report/baseline.js';
import { asKind, contextOf, findingsOf, pod, read, sh } from '../../support/workloads.js';

const sleeper = (name, seconds = 45, image = 'web:1') => ({
  name,
  image,
  lifecycle: { preStop: sh(`sleep ${seconds}`) },
});
const podOf = (...containers) => pod({ spec: { containers } });
const of = (rule, object) => findingsOf(object).filter((finding) => finding.rule === rule);
const containersOf = ({ container, alsoIn = [] }) => [container, ...alsoIn.map((other) => other.container)];

t.test('containers with the same fault share a finding, which names them', async (t) => {
  const found = of('prestop-over-grace', podOf(sleeper('a'), sleeper('b'), sleeper('c', 50), sleeper('d')));
  t.strictSame(found.map(containersOf), [['a', 'b', 'd'], ['c']]);
  t.match(found[0].message, /^"a" sleeps 45s .* The same goes for "b" and "d"\.$/);
  const many = of('prestop-over-grace', podOf(...[...'abcdef'].map((name) => sleeper(name))));
  t.match(many[0].message, /The same goes for 5 other containers\.$/);
});

t.test('its remedy and its timeline cover every one of them', async (t) => {
  const object = podOf(sleeper('a', 5, 'distroless'), sleeper('b', 5, 'distroless'));
  const [{ remedy }, ...others] = of('hook-needs-missing-shell', object);
  t.strictSame(others, []);
  t.strictSame(findingsOf(applyEdits(object, remedy.edits)), []);
  t.strictSame(
    explain(read(object), contextOf()).plain.stops.map(({ preStop }) => preStop.failsAtOnce),
    [true, true],
  );
});

t.test('an update may keep it if any of the containers had it', async (t) => {
  const allows = (before, after) => {
    const [oldWorkload, workload] = [before, after].map((each) => read(asKind('Deployment', podOf(...each))));
    return review({ operation: 'UPDATE', workload, oldWorkload, user: {} }, contextOf({ policy: { mode: 'enforce' } }))
      .allowed;
  };
  t.equal(allows([sleeper('a'), sleeper('b')], [sleeper('b')]), true);
  t.equal(allows([sleeper('b')], [sleeper('a'), sleeper('b')]), true);
  t.equal(allows([sleeper('a'), sleeper('b')], [sleeper('c')]), false);
});

t.test("a baseline's entry for any of the containers accepts it, and none of theirs goes stale", async (t) => {
  const resultOf = (...names) => ({
    workloads: [{ kind: 'Pod', name: 'shop', findings: findingsOf(podOf(...names.map((name) => sleeper(name)))) }],
  });
  const applied = (accepted, found) => {
    const { workloads, baseline } = applyBaseline(resultOf(...found), baselineOf(resultOf(...accepted), '/'), '/');
    return [workloads[0].findings.length, baseline.stale];
  };
  t.strictSame(applied('ab', 'ab'), [0, 0]);
  t.strictSame(applied('b', 'ab'), [0, 0]);
  t.strictSame(applied('ab', 'b'), [0, 1]);
  t.strictSame(applied('c', 'ab'), [1, 1]);
});
