// Looks at a pod's hooks from inside it, by exec: through our sidecar, or else in the hook's own container.
import { setTimeout as sleep } from 'node:timers/promises';
import { GracekeeperError, messageOf } from '../../base/errors.js';
import { groupBy } from '../../base/group-by.js';
import { parseJson } from '../../base/json.js';
import {
  blockingPostStart,
  INJECTED_NAME,
  isReported,
  sidecarStatusSchema,
  stopBeginsAt,
  WRAPPER_IMAGE_PATH,
} from '../../core/index.js';
import type { HookName, HookRunSeen, ObservedPod } from '../../core/index.js';
import type { Client } from '../../kube/client.js';

/** A node that has only just died accepts no connection, and must not hold up the answer. */
const WAIT_SECONDS = 3;
/** A hook starts this soon after its container or its pod's stop. A later process is a probe, or someone's shell. */
const START_SLACK_SECONDS = 15;
const TICKS_PER_SECOND = 100;

/**
 * Prints the shell's own PID and the uptime, and then for each process whether its output is a pipe, its `stat` and its
 * command line. It needs no program but `sh`, and gives up where PID 1 belongs to another container or to the node.
 */
const LIST_PROCESSES = `read -r a </proc/1/cgroup; read -r b </proc/self/cgroup; [ "$a" = "$b" ] || exit 1
read -r up idle </proc/uptime; echo "$$ $up"
for p in /proc/[0-9]*; do
  read -r stat <$p/stat || continue
  [ -p $p/fd/1 ] || [ -p $p/fd/2 ]; echo "$? $stat	$(tr '\\0\\n' '  ' <$p/cmdline)"
done 2>/dev/null`;

/** What was seen in a pod, and a sentence on each thing that could not be. */
export interface Sighting {
  readonly hookRuns: readonly HookRunSeen[];
  readonly unseen: readonly string[];
  /** Why the sidecar's last question to the watcher got no answer. */
  readonly watcherError?: string | undefined;
}

/** It never rejects. */
export async function lookInside(client: Client, pod: ObservedPod, now: number): Promise<Sighting> {
  const hasSidecar = pod.injected?.role === 'sidecar';
  if (pod.finished || !pod.hasHooks || !isReported(pod.node)) return { hookRuns: [], unseen: [] };
  const looks = [
    ...(hasSidecar && pod.injected?.status?.state.terminated === undefined ? [askSidecar(client, pod)] : []),
    ...unwrappedHooks(pod, now).map((hook) => findProcesses(client, pod, hook)),
  ];
  const sightings = await Promise.all(
    looks.map((look) => look.catch((error: unknown): Sighting => ({ hookRuns: [], unseen: [messageOf(error)] }))),
  );
  const [hookRuns, unseen] = [sightings.flatMap((one) => one.hookRuns), sightings.flatMap((one) => one.unseen)];
  return { hookRuns, unseen, watcherError: sightings[0]?.watcherError };
}

async function run(
  client: Client,
  { namespace, name: pod }: ObservedPod,
  container: string,
  command: readonly string[],
): Promise<string | undefined> {
  // The client library is slow to load, and most pods need no look.
  const { exec } = await import('../../kube/exec.js');
  const late = sleep(WAIT_SECONDS * 1000, undefined, { ref: false });
  const result = await Promise.race([exec(client, { namespace, pod, container }, command), late]);
  if (!result) throw new GracekeeperError('exec', `its node gave no answer within ${WAIT_SECONDS}s`);
  return result.succeeded ? result.stdout : undefined;
}

async function askSidecar(client: Client, pod: ObservedPod): Promise<Sighting> {
  const output = await run(client, pod, INJECTED_NAME, [WRAPPER_IMAGE_PATH, 'status', '--json']);
  const status = sidecarStatusSchema.safeParse(parseJson(output ?? '')).data;
  if (!status) throw new GracekeeperError('exec', 'its sidecar gave no status, as one from before 0.3 cannot');
  return { hookRuns: status.hooks, unseen: [], watcherError: status.watcherError };
}

/** A hook that may be running. `since` is how long ago a preStop was due to start. */
interface Expected {
  readonly container: string;
  readonly hook: HookName;
  readonly since?: number;
}

function unwrappedHooks(pod: ObservedPod, now: number): Expected[] {
  const blocking = blockingPostStart(pod);
  if (blocking)
    return blocking.hook.handler === 'exec' && !blocking.hook.releasable
      ? [{ container: blocking.container, hook: 'postStart' }]
      : [];
  const since = now - stopBeginsAt(pod);
  if (pod.injected || since < -1) return [];
  return pod.containers.flatMap(({ spec, status }) =>
    spec.lifecycle?.preStop?.exec && status?.state.running ? { container: spec.name, hook: 'preStop', since } : [],
  );
}

/**
 * The runtime starts a hook in a session of its own, with no parent in the container. If its first process has exited,
 * the hook goes on for as long as one of the others holds its output.
 */
async function findProcesses(
  client: Client,
  pod: ObservedPod,
  { container, hook, since }: Expected,
): Promise<Sighting> {
  const output = await run(client, pod, container, ['sh', '-c', LIST_PROCESSES]);
  if (!output)
    throw new GracekeeperError('exec', `container ${container} has no shell, or shares its processes with others`);
  const [first = '', ...lines] = output.split('\n');
  const [self, uptime = 0] = first.split(' ').map(Number);
  const processes = lines.flatMap((line) => {
    const [, pipe, pid, name = '', rest = '', command = ''] =
      /^([01]) (\d+) \((.*?)\) ([^\t()]*)\t(.*)$/.exec(line) ?? [];
    const [state, parent, group, session, ...fields] = rest.split(' ');
    const age = uptime - Number(fields[15]) / TICKS_PER_SECOND;
    const numbers = { pid: Number(pid), parent: Number(parent), group: Number(group), session: Number(session), age };
    return pid && state !== 'Z' ? { ...numbers, hasPipe: pipe === '0', command: command.trim() || name } : [];
  });
  const init = processes.find(({ pid }) => pid === 1);
  const others = processes.filter(({ session }) => session > 1 && session !== self && session !== init?.session);
  const members = [
    ...groupBy(
      others.sort((a, b) => b.age - a.age),
      ({ session }) => String(session),
    ).values(),
  ].find((session) => {
    const leader = session.find(({ pid, session: id }) => pid === id);
    const isFromRuntime = leader ? leader.parent === 0 : session.some(({ hasPipe }) => hasPipe);
    return isFromRuntime && Math.abs(session[0].age - (since ?? init?.age ?? 0)) <= START_SLACK_SECONDS;
  });
  if (!members) return { hookRuns: [], unseen: [] };
  const groups = [...new Set(members.map(({ group }) => group))].filter((group) => group > 1);
  return {
    hookRuns: [{ container, hook, outcome: 'running', seconds: members[0].age, processes: members, groups }],
    unseen: [],
  };
}
