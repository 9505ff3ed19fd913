import t from 'tap';
import { renderGithub } from '#lib/report/github.js';
import { example, folderWith, gracekeeper } from '../support/cli.js';
import { exactLists } from '../support/lists.js';

t.test('a finding annotates its line, by a path from the working folder', async (t) => {
  const ignored = example('slow-drain').replace(
    'metadata:\n',
    '$&  annotations: {gracekeeper.dev/ignore: prestop-over-grace}\n',
  );
  const cwd = folderWith(t, { 'deploy/web.yaml': example('slow-drain'), 'deploy/ignored.yaml': ignored });
  const { code, stdout } = await gracekeeper(['check', '--format=github', './deploy/'], { cwd });
  t.equal(code, 1);
  t.match(
    stdout.trimEnd().split('\n'),
    exactLists([
      /^::error file=deploy\/web.yaml,line=21,title=prestop-over-grace::Deployment shop\/storefront: .*%0AFix: /,
      '1 error, 0 warnings and 0 notes in 2 workloads. 1 finding ignored by an annotation or the policy.',
    ]),
  );
});

t.test("the most serious comes first, and users' text cannot end a command or start one", async (t) => {
  const finding = (severity) => ({
    severity,
    rule: 'r',
    message: '5%0A.',
    fix: 'f.',
    remedy: { kind: 'manual' },
    line: 3,
  });
  const workloads = [
    { kind: 'Job', name: 'piped', file: '<stdin>', findings: [finding('note')] },
    { kind: 'Job', name: 'x\n::stop', file: 'a,b::c%.yaml', findings: [finding('warning')] },
  ];
  const rest = '5%250A.%0AFix: f.%0ATo read more: gracekeeper rules r';
  t.strictSame(renderGithub({ workloads, problems: [{ file: 'bad.yaml', line: 2, message: 'a tab' }] }).split('\n'), [
    '::error file=bad.yaml,line=2,title=Gracekeeper could not read this::bad.yaml:2: a tab',
    `::warning file=a%2Cb%3A%3Ac%25.yaml,line=3,title=r::Job x\\u000a::stop: ${rest}`,
    `::notice title=r::Job piped: ${rest}`,
    '0 errors, 1 warning and 1 note in 2 workloads.',
    '',
  ]);
});
