// Adds the observer to a copy that admission has seen, so that the copy stops as the real pods do, injection included.
import { valueAt } from '../../base/path.js';
import { securityContext, volume } from '../injection/sidecar-container.js';
import { sidecarResources } from '../injection/sidecar-resources.js';
import { applyEdits, insert, remove, set, type Edit } from '../workload/edit.js';
import type { Context } from '../workload/facts.js';
import { INJECT_LABEL, WRAPPER_IMAGE_PATH, WRAPPER_NAME } from '../workload/keys.js';
import type { Container, Hook, Labels, Workload } from '../workload/workload.js';
import { asCommand } from '../workload/wrapped-hook.js';

/** The name of the observer's volume, and of the init container that fills it. */
export const OBSERVER_NAME = 'gracekeeper-observer';
const OBSERVER_FOLDER = `/.${OBSERVER_NAME}`;
const OBSERVER_PATH = `${OBSERVER_FOLDER}/${WRAPPER_NAME}`;
const WITNESS_PREFIX = 'gracekeeper-witness-';
const MOUNT = { name: OBSERVER_NAME, mountPath: OBSERVER_FOLDER };
/** The copy's deadline comes this long after the rehearsal would have given up on its start. */
const DEADLINE_MARGIN_SECONDS = 10;

/** What a rehearsal decides about its copy. */
export interface Instruments {
  /** The names of the containers to observe. Those that a webhook has added are left as they are. */
  readonly observed: readonly string[];
  readonly wrapperImage: string;
  readonly labels: Labels;
  readonly startSeconds: number;
}

export function observerCommand(...args: string[]): string[] {
  return [OBSERVER_PATH, 'observe', ...args];
}

export function witnessName(index: number): string {
  return `${WITNESS_PREFIX}${index}`;
}

export function isInstrument(container: string): boolean {
  return container === OBSERVER_NAME || container.startsWith(WITNESS_PREFIX);
}

export function instrument(admitted: Workload, instruments: Instruments, context: Context): unknown {
  const { wrapperImage, labels, startSeconds } = instruments;
  const observed = admitted.containers.filter(({ name }) => instruments.observed.includes(name));
  // Where the sidecar's size is not allowed, that of the first container is.
  const resources = sidecarResources(admitted, context, true) ?? observed[0]?.spec.resources;
  const installer = {
    name: OBSERVER_NAME,
    image: wrapperImage,
    imagePullPolicy: 'IfNotPresent',
    command: [WRAPPER_IMAGE_PATH, 'observe', 'install', '--dir', OBSERVER_FOLDER],
    securityContext: securityContext(admitted, context, observed),
  };
  const witnesses = observed.map(({ name, path, spec }, index) => ({
    name: witnessName(index),
    image: spec.image,
    imagePullPolicy: valueAt(admitted.object, [...path, 'imagePullPolicy']),
    command: observerCommand('witness', '--container', name),
    securityContext: valueAt(admitted.object, [...path, 'securityContext']),
    ...(spec.lifecycle?.stopSignal && { lifecycle: { stopSignal: spec.lifecycle.stopSignal } }),
  }));
  const common = { resources, volumeMounts: [MOUNT] };
  const metadata = {
    name: admitted.name,
    annotations: admitted.metadata.annotations,
    // The copy has had its injection. A second one would take the witnesses for a change of the pod.
    labels: { ...labels, [INJECT_LABEL]: 'disabled' },
  };
  return applyEdits({ apiVersion: 'v1', kind: 'Pod', metadata, spec: valueAt(admitted.object, ['spec']) }, [
    ...observed.flatMap((container) => observe(container, startSeconds)),
    ...witnesses.map((witness) => insert(['spec', 'containers', Infinity], { ...witness, ...common })),
    insert(['spec', 'initContainers', 0], { ...installer, ...common }),
    insert(['spec', 'volumes', 0], { ...volume(), name: OBSERVER_NAME }),
    // Nothing sets this condition, so the copy is never ready for a Service.
    set(['spec', 'readinessGates'], [{ conditionType: 'gracekeeper.dev/never-ready' }]),
    set(['spec', 'restartPolicy'], 'Never'),
    set(['spec', 'activeDeadlineSeconds'], Math.ceil(startSeconds) + DEADLINE_MARGIN_SECONDS),
  ]);
}

function observe(container: Container, startSeconds: number): Edit[] {
  const { path, hooks, awaitsPostStart } = container;
  const hookEdits = hooks.flatMap((hook) => {
    const command = commandOf(hook, container);
    const timeout = hook.name === 'postStart' ? ['--timeout', `${startSeconds}s`] : [];
    const prefix = observerCommand('hook', '--container', container.name, '--hook', hook.name, ...timeout, '--');
    return command ? set(hook.path, { exec: { command: [...prefix, ...command] } }) : [];
  });
  return [
    ...hookEdits,
    ...(awaitsPostStart ? [remove([...path, 'startupProbe'])] : []),
    insert([...path, 'volumeMounts', Infinity], MOUNT),
  ];
}

/** The command by which a hook is observed. A sleep needs none. A postStart is not handed over, so its end is seen. */
function commandOf({ name, handler, wrapping }: Hook, container: Container): readonly string[] | undefined {
  if (!wrapping && handler.type === 'httpGet') return asCommand(handler, container)?.with(0, OBSERVER_PATH);
  const command = container.spec.lifecycle?.[name]?.exec?.command;
  if (!command?.length || (!wrapping && handler.type === 'sleep')) return undefined;
  return wrapping?.handedOver ? command.toSpliced(command.indexOf('--hand-over'), 1) : command;
}
