import { existsSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import t from 'tap';
import { example, folderWith, gracekeeper } from '../support/cli.js';

t.setTimeout(300_000);

const drain = example('slow-drain');
const policy = (severity) => `rules: {prestop-over-grace: ${severity}}\n`;
const BASELINE = `{
  "version": 1,
  "accepted": [
    { "file": "deploy/a.yaml", "workload": "Deployment shop/storefront", "container": "web", "rule": "prestop-over-grace", "field": "preStop", "severity": "error" },
    { "file": "deploy/b.yaml", "workload": "Deployment shop/storefront", "container": "web", "rule": "prestop-over-grace", "field": "preStop", "severity": "error" }
  ]
}
`;

async function against(cwd, ...args) {
  const { code, stdout } = await gracekeeper(['check', '--format=json', ...args], { cwd });
  const { findings, baseline } = JSON.parse(stdout);
  return [code, findings.map(({ file, workload }) => `${file} ${workload.name}`), baseline];
}

t.test('the file is the same in whatever order the paths are given, and writing it passes', async (t) => {
  const cwd = folderWith(t, { 'deploy/a.yaml': drain, 'deploy/b.yaml': drain });
  for (const paths of [['.'], ['deploy/b.yaml', join(cwd, 'deploy/a.yaml')]]) {
    const result = await gracekeeper(['check', ...paths, '--write-baseline', 'baseline.json'], { cwd });
    t.match(result, { code: 0, stdout: /^No new findings in 2 workloads\. 2 findings in the baseline\./m });
    t.equal(readFileSync(join(cwd, 'baseline.json'), 'utf8'), BASELINE);
  }
});

t.test('only new findings fail, wherever the lines have moved and the command runs', async (t) => {
  const moved = `# more\n\n${drain.replace('      containers:\n', '$&        - {name: first, image: first}\n')}`;
  const cwd = folderWith(t, {
    'baseline.json': BASELINE,
    'deploy/a.yaml': moved,
    'deploy/b.yaml': drain.replace('"45"', '"5"'),
  });
  const [code, , counts] = await against(join(cwd, 'deploy'), '.', '--baseline=../baseline.json');
  t.strictSame([code, counts], [0, { matched: 1, stale: 1 }]);

  writeFileSync(
    join(cwd, 'deploy/a.yaml'),
    [drain, drain, drain.replace('name: storefront', 'name: new')].join('---\n'),
  );
  writeFileSync(join(cwd, 'deploy/c.yaml'), drain);
  t.strictSame(await against(cwd, 'deploy/a.yaml', 'deploy/c.yaml', '--baseline=baseline.json'), [
    1,
    ['deploy/a.yaml storefront', 'deploy/a.yaml new', 'deploy/c.yaml storefront'],
    { matched: 1, stale: 0 },
  ]);
});

t.test('a finding that has become more severe is new, and one that has become milder is not', async (t) => {
  const cwd = folderWith(t, {
    'baseline.json': BASELINE.replaceAll('"error"', '"warning"'),
    'deploy/a.yaml': drain,
    'note.yaml': policy('note'),
  });
  const args = ['deploy', '--baseline=baseline.json', '--fail-on=note'];
  t.strictSame(await against(cwd, ...args), [1, ['deploy/a.yaml storefront'], { matched: 0, stale: 0 }]);
  t.strictSame(await against(cwd, ...args, '--policy=note.yaml'), [0, [], { matched: 1, stale: 0 }]);
});

t.test('a bad baseline is refused with its cause, and no other file is replaced by one', async (t) => {
  const cwd = folderWith(t, {
    'web.yaml': drain,
    'newer.json': '{"version": 2}',
    'typo.json': BASELINE.replace('"error"', '"fatal"'),
    'conflict.json': BASELINE.replace('    {', '<<<<<<< ours\n    {'),
  });
  const cases = [
    [['--baseline=gone.json'], /baseline gone.json: no such file/],
    [['--baseline=web.yaml'], /baseline web.yaml: is not a baseline/],
    [['--baseline=newer.json'], /has version 2, which needs a newer Gracekeeper/],
    [['--baseline=typo.json'], /accepted\[0\]\.severity: /],
    [['--baseline=conflict.json'], /line 4: an unresolved merge conflict/],
    [['--write-baseline=web.yaml'], /exists and is not a baseline/],
    [['--write-baseline=new.json', 'gone.yaml'], /No baseline was written/],
    [['--write-baseline=new.json', '--baseline=typo.json'], /cannot be used with/],
  ];
  for (const [args, stderr] of cases) {
    t.match(await gracekeeper(['check', 'web.yaml', ...args], { cwd }), { code: 2, stderr }, args.join(' '));
  }
  t.strictSame([readFileSync(join(cwd, 'web.yaml'), 'utf8'), existsSync(join(cwd, 'new.json'))], [drain, false]);
  t.match(await gracekeeper(['check', '.', '--write-baseline=conflict.json'], { cwd }), { code: 0 });
});

t.test('writing it for one folder keeps the entries of the files outside that folder', async (t) => {
  const cwd = folderWith(t, { 'a/web.yaml': drain, 'ab/web.yaml': drain, 'gone/web.yaml': drain });
  const filesAfterWriting = async (path) => {
    await gracekeeper(['check', path, '--write-baseline', 'baseline.json'], { cwd });
    return JSON.parse(readFileSync(join(cwd, 'baseline.json'))).accepted.map(({ file }) => file);
  };
  t.strictSame(await filesAfterWriting('.'), ['a/web.yaml', 'ab/web.yaml', 'gone/web.yaml']);
  writeFileSync(join(cwd, 'a/web.yaml'), example('graceful'));
  rmSync(join(cwd, 'gone'), { recursive: true });
  t.strictSame(await filesAfterWriting('a'), ['ab/web.yaml']);
});
