// Rehearses the stop of correct programs many times over on a real kubelet, and counts the verdicts. It fails if one
// is called faulty. Needs root.
//
//   node bench/rehearse.js [RUNS [AT_ONCE [PROGRAM...]]]     20 runs of each, 4 at once, by default
import { WRAPPER_IMAGE } from '#lib/base/version.js';
import * as pods from '../test/kubelet/rehearse/programs.js';
import { startCluster } from '../test/support/cluster.js';
import { provide } from '../test/support/tools.js';
import { importWrapperImage } from '../test/support/webhook.js';
import { correctPrograms } from './rehearse/programs.js';

const [runs = 20, atOnce = 4] = process.argv.slice(2, 4).map(Number);
const chosen = process.argv.slice(4);

function manifestOf(name, { environment, port }) {
  const fields = { ports: port && [{ containerPort: port }], volumeMounts: [{ name: 'data', mountPath: '/data' }] };
  const spec = { containers: [pods.container(name, fields)], volumes: [{ name: 'data', emptyDir: {} }] };
  return pods.deployment(name, pods.withPrograms(spec, environment));
}

provide('nginx', ...pods.PROGRAM_TOOLS);
const cluster = await startCluster();
try {
  const all = Object.entries(await correctPrograms(cluster.folder));
  const programs = all.filter(([name]) => chosen.length === 0 || chosen.includes(name));
  await importWrapperImage(cluster);
  await pods.importImages(cluster, Object.fromEntries(programs.map(([name, { image }]) => [name, image])));

  const counts = Object.fromEntries(programs.map(([name]) => [name, { clean: 0, unknown: 0, faulty: 0 }]));
  await pods.inTurns(Array.from({ length: runs }, () => programs).flat(), atOnce, async ([name, program]) => {
    const args = ['rehearse', '--filename=-', '--yes', '--format=json', `--wrapper-image=${WRAPPER_IMAGE}`];
    if (program.request) args.push(`--request=${program.request}`);
    const { json, stdout, stderr } = await pods.gracekeeper(cluster, args, { input: manifestOf(name, program) });
    const verdict = json?.verdict ?? 'unknown';
    counts[name][verdict]++;
    console.error(`${name}: ${verdict}${verdict === 'clean' ? '' : `\n${stdout || stderr}`}`);
  });
  console.table(counts);
  if (Object.values(counts).some(({ faulty }) => faulty > 0)) process.exitCode = 1;
} finally {
  await cluster.stop();
}
