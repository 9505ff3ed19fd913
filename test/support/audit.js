import { join } from 'node:path';
import { scan } from '#lib/commands/audit/scan.js';
import { parsePolicy } from '#lib/index.js';
import { BIN, ROOT } from './cli.js';
import { waitFor } from './wait.js';

export const gracekeeper = [process.execPath, BIN];
export const chart = join(ROOT, 'charts/gracekeeper');
export const reportDefinitions = `${chart}/files/report-definitions`;

/** Runs `audit` against a cluster or an API server, and adds the parsed JSON to how it ended. */
export async function runAudit(target, args, kubeconfig = target.kubeconfig) {
  const argv = [...gracekeeper, 'audit', '--format=json', `--kubeconfig=${kubeconfig}`, ...args];
  const result = await target.run(argv, { mayFail: true });
  return { ...result, ...(result.stdout === '' ? {} : JSON.parse(result.stdout)) };
}

/** A scan in this process, as it would be `later` seconds from now, with each finding next to its workload. */
export async function scanWith(client, namespace, { later = 0, policy = {} } = {}) {
  const about = await client.about();
  client.about = async () => ({ ...about, time: new Date(about.time.getTime() + later * 1000) });
  const options = { namespace, policy: parsePolicy(policy), webhookExcludes: [] };
  const result = await scan(client, options).finally(() => client.close());
  const findings = result.workloads.flatMap((workload) => workload.findings.map((one) => ({ ...one, workload })));
  return { ...result, findings };
}

/** `Kind/name` of the workload of each finding of one rule. */
export function foundOn({ findings }, rule) {
  return findings.filter((one) => one.rule === rule).map(({ workload }) => `${workload.kind}/${workload.name}`);
}

export async function installReportApi(target) {
  await target.kubectl(['create', '--filename', reportDefinitions]);
  await waitFor('the report API', () => target.get('/apis/wgpolicyk8s.io/v1alpha2/policyreports'));
}

export async function reportsIn(target, namespace, resource = 'wgpolicyk8s.io/v1alpha2/policyreports') {
  const [group, version, plural] = resource.split('/');
  return (await target.get(`/apis/${group}/${version}${namespace ? `/namespaces/${namespace}` : ''}/${plural}`)).items;
}
