import * as z from 'zod';
import { INJECTED_NAME, type Context, type LiveContainer, type Workload } from '../core/index.js';
import { postStartAllowances } from './poststart-allowance.js';
import { time } from './objects.js';

const stateSchema = z.object({
  waiting: z.object({ reason: z.string().optional() }).optional(),
  running: z.object({ startedAt: time.nullish() }).optional(),
  terminated: z.object({ exitCode: z.number(), startedAt: time.nullish(), finishedAt: time.nullish() }).optional(),
});

const statuses = z
  .array(
    z.object({
      name: z.string(),
      started: z.boolean().optional(),
      state: stateSchema.default({}),
      lastState: stateSchema.default({}),
    }),
  )
  .default([]);

const specs = z
  .array(z.object({ name: z.string(), imagePullPolicy: z.string().optional(), restartPolicy: z.string().optional() }))
  .default([]);

const detailSchema = z.object({
  spec: z.object({ containers: specs, initContainers: specs }),
  status: z.object({ containerStatuses: statuses, initContainerStatuses: statuses }),
});

type Status = z.infer<typeof statuses>[number];

/** In the order in which they start. The injected container is among them: the others wait for it too. */
export function liveContainers(item: object, workload: Workload, context: Context): LiveContainer[] {
  const { spec, status } = detailSchema.parse(item);
  const reported = [...status.initContainerStatuses, ...status.containerStatuses];
  const allowances = postStartAllowances(workload, context);
  const hasSidecar = spec.initContainers.some((one) => one.name === INJECTED_NAME && one.restartPolicy === 'Always');
  return [...spec.initContainers, ...spec.containers].map(({ name, imagePullPolicy }) => {
    const container = workload.containers.find((one) => one.name === name);
    const role = container?.role ?? (hasSidecar ? 'sidecar' : 'init');
    const postStart = container?.hooks.find((hook) => hook.name === 'postStart');
    const state = reported.find((one) => one.name === name);
    return {
      name,
      role,
      image: container?.spec.image ?? '',
      pullPolicy: imagePullPolicy,
      postStart: postStart && {
        handler: postStart.handler.type,
        allowedSeconds: allowances.get(name) ?? Infinity,
        releasable: hasSidecar && postStart.wrapping?.injected === true,
      },
      hasPreStop: container?.hooks.some((hook) => hook.name === 'preStop') ?? false,
      ...progressOf(state),
      letsNextStart: letsNextStart(state, role === 'sidecar', Boolean(container?.spec.startupProbe)),
    };
  });
}

function progressOf(
  status: Status | undefined,
): Pick<LiveContainer, 'waiting' | 'runningSince' | 'lastStartAt' | 'lastExitAt'> {
  const { state = {}, lastState = {} } = status ?? {};
  const ended = state.terminated ?? lastState.terminated;
  return {
    waiting: state.waiting?.reason,
    runningSince: state.running && (state.running.startedAt ?? 0),
    lastStartAt: ended?.startedAt ?? undefined,
    lastExitAt: ended?.finishedAt ?? undefined,
  };
}

function letsNextStart(status: Status | undefined, isSidecar: boolean, hasStartupProbe: boolean): boolean {
  if (!isSidecar) return status?.state.terminated?.exitCode === 0;
  return status?.state.running !== undefined && (!hasStartupProbe || status.started === true);
}
