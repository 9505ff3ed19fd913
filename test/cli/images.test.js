import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import t from 'tap';
import { folderWith, gracekeeper, ROOT } from '../support/cli.js';
import { Blobs, ELF, link, privateEnv, stubRegistry } from '../support/images.js';
import { run as runProgram } from '../support/processes.js';

const SECRET = 'hunter2';
const blobs = new Blobs();
const base = { 'bin/dash': ELF, 'bin/sh': link('dash'), 'bin/sleep': ELF };
const own = {
  'run.sh': `#!/bin/sh\necho starting\n/app --key ${SECRET}\n`,
  'drain.sh': '#!/bin/sh\nsleep 45\n',
  app: ELF,
};
const config = { Entrypoint: ['/run.sh'], Env: ['PATH=/bin', `KEY=${SECRET}`] };
const tags = {
  shell: await blobs.addImage([base, own], { config }),
  direct: await blobs.addImage([base, own], { config: { ...config, Entrypoint: ['/app'] } }),
};

const deployment = (name, image, more = '') => `---
apiVersion: apps/v1
kind: Deployment
metadata: { name: ${name} }
spec:
  template:
    spec:
      containers:
        - name: app
          image: ${image}
          ${more}
`;

function runIn(t, files) {
  const [cwd, env] = [folderWith(t, files), privateEnv(t)];
  return Object.assign((...args) => gracekeeper(args, { cwd, env }), { cwd });
}

const rulesIn = ({ stdout }) => JSON.parse(stdout).findings.map(({ workload, rule }) => `${workload.name} ${rule}`);

t.test('check asks a registry only with --images, and names each image that it cannot read once', async (t) => {
  const { host, requests } = await stubRegistry(t, { blobs, tags });
  const images = { web: 'web:shell', a: 'web:gone', b: 'web:gone', c: 'api:gone' };
  const run = runIn(t, {
    'all.yaml': Object.entries(images)
      .map(([name, image]) => deployment(name, `${host}/${image}`))
      .join(''),
  });
  t.strictSame([rulesIn(await run('check', '.', '--format=json')), requests], [[], []]);
  const result = await run('check', '.', '--format=json', '--images');
  t.strictSame(rulesIn(result), ['web shell-swallows-sigterm']);
  t.match(JSON.parse(result.stdout).findings[0].message, '/run.sh, line 3');
  t.notMatch(result.stdout, SECRET);
  t.equal(result.stderr, `Could not read 2 images (${host}/api:gone, ${host}/web:gone): ${host} does not have it.\n`);
  t.equal(result.code, 0);
  const { stdout } = await run('check', '.', '--images');
  t.match(stdout, /^The program is unknown for 3 containers, whose images could not be read\.$/m);
});

t.test("--fix makes room for a hook's script in the image", async (t) => {
  const { host } = await stubRegistry(t, { blobs, tags });
  const hook = 'lifecycle: { preStop: { exec: { command: [/drain.sh] } } }';
  const run = runIn(t, {
    'web.yaml': deployment('web', `${host}/web:direct`, hook) + deployment('api', `${host}/api`),
  });
  const { code, stderr } = await run('check', '.', '--fix', '--images');
  t.strictSame(stderr.split('\n'), [
    'web.yaml: Deployment web: fixed prestop-over-grace.',
    'Changed 1 file.',
    `Could not read the image ${host}/api: ${host} does not have it.`,
    '',
  ]);
  t.match(readFileSync(join(run.cwd, 'web.yaml'), 'utf8'), 'terminationGracePeriodSeconds: 55');
  t.equal(code, 0);
});

t.test('--image-archive works without --images, and then asks no registry', async (t) => {
  const { host, requests } = await stubRegistry(t, { blobs, tags });
  const manifests = deployment('web', `${host}/web:1`) + deployment('api', `${host}/api:direct`);
  const archive = folderWith(t, blobs.layout({ latest: tags.shell }));
  const run = runIn(t, { 'all.yaml': manifests, 'cut.tar': 'x' });
  const { code, stdout, stderr } = await run(
    'explain',
    '.',
    `--image-archive=${host}/web=${archive}`,
    '--image-archive=cut.tar',
  );
  t.match(stdout, 'run.sh');
  t.notMatch(stdout, SECRET);
  t.equal(stderr, 'Did not use the archive cut.tar: it is cut short, damaged, or not a tar archive.\n');
  t.strictSame([code, requests], [0, []]);
  const checked = await run('check', '.', `--image-archive=${host}/web=${archive}`);
  t.match(checked.stdout, 'for 1 container, whose image was not read (see --images).');
});

t.test('the example archive shows a fault that its manifest does not', async (t) => {
  const run = runIn(t);
  await runProgram([process.execPath, join(ROOT, 'examples/image/save.js'), 'accounts.tar'], { cwd: run.cwd });
  const result = await run(
    'check',
    join(ROOT, 'examples/graceful.yaml'),
    '--image-archive=accounts.tar',
    '--format=json',
  );
  t.strictSame([rulesIn(result), result.stderr], [['accounts shell-swallows-sigterm'], '']);
});

t.test('a flag that cannot work is bad usage', async (t) => {
  const run = runIn(t);
  for (const [args, message] of [
    [['check', '.', '--image-archive=web=typo.tar'], 'There is no such file or folder.'],
    [['check', '.', '--platform=arm64'], 'Write it like linux/arm64'],
    [['audit', '--images', '--interval=1h'], "cannot be used with option '--images'"],
  ]) {
    const { code, stderr } = await run(...args);
    t.equal(code, 2);
    t.match(stderr, message);
  }
});
