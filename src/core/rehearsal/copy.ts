// The copy of a workload's pod that `rehearse` stops. It reaches neither the original's storage nor its node, and it
// gets no requests. What cannot be copied on those terms is refused.
import { GracekeeperError } from '../../base/errors.js';
import { labelSelectorSchema, matchesLabels, type Requirement } from '../../base/label-selector.js';
import { isRecord, valueAt } from '../../base/path.js';
import { quote } from '../../base/text.js';
import { podSkip } from '../injection/eligibility.js';
import { SKIP_REASONS } from '../injection/plan.js';
import { ruleIds } from '../rules/index.js';
import { applyEdits, insert, remove, set, type Edit } from '../workload/edit.js';
import * as keys from '../workload/keys.js';
import { specPath, type Container, type Labels, type Workload } from '../workload/workload.js';

const HOST_NAMESPACES = ['hostNetwork', 'hostPID', 'hostIPC'];
const KEPT_VOLUMES = ['configMap', 'secret', 'projected', 'downwardAPI', 'image', 'emptyDir'];
/** These fields tie a pod to its node or its name, or let it preempt others. */
const DROPPED_FIELDS = 'nodeName hostname subdomain priorityClassName priority preemptionPolicy ephemeralContainers';
/** A socket can be used through a read-only mount. The node keeps its own in these folders, and other pods' volumes too. */
const NODE_FOLDERS = ['/run/', '/var/run/', '/var/lib/kubelet/', '/dev/'];
const ANTI_AFFINITY = ['affinity', 'podAntiAffinity', 'requiredDuringSchedulingIgnoredDuringExecution'];

export function refuse(reason: string): never {
  throw new GracekeeperError('not-rehearsable', `cannot rehearse this workload safely: ${reason}`);
}

/** Why the owner of such a workload does not expect one more pod, if that is so. */
export function whyOneMoreIsHarmful(object: unknown): string | undefined {
  const kind = valueAt(object, ['kind']);
  if (kind === 'Job' || kind === 'CronJob') return `a copy would do the ${kind}'s work once more`;
  if (kind === 'StatefulSet') return "a copy would run beside the StatefulSet's own members";
  const isRecreated = valueAt(object, ['spec', 'strategy', 'type']) === 'Recreate';
  return isRecreated ? 'its strategy is Recreate, so two of its pods are not meant to run at once' : undefined;
}

/** Gives the first form of the copy, which admission has yet to see. `images` replaces those of some containers. */
export function draftCopy(workload: Workload, images: ReadonlyMap<string, string>): unknown {
  refuseAccessToNode(workload);
  const stranger = [...images.keys()].find((name) => !workload.containers.some((one) => one.name === name));
  if (stranger !== undefined) throw new GracekeeperError('usage', `the pod has no container ${quote(stranger)}`);
  const { labels, annotations } = workload.template.metadata;
  const metadata = {
    generateName: `${workload.name.slice(0, 40).replace(/[.-]+$/, '')}-rehearsal-`,
    labels,
    annotations: {
      ...annotations,
      [keys.REHEARSAL_ANNOTATION]: `${workload.kind}/${workload.name}`,
      // A faulty pod is the one most worth rehearsing, so mode `enforce` must let it in.
      [keys.IGNORE_ANNOTATION]: ruleIds.join(),
      [keys.IGNORE_REASON_ANNOTATION]: 'gracekeeper rehearse made this copy, and removes it.',
    },
  };
  return applyEdits({ apiVersion: 'v1', kind: 'Pod', metadata, spec: valueAt(workload.object, specPath(workload)) }, [
    remove(['metadata', 'annotations', keys.IGNORE_UNTIL_ANNOTATION]),
    remove(['metadata', 'annotations', keys.MIRROR_POD_ANNOTATION]),
    ...DROPPED_FIELDS.split(' ').map((field) => remove(['spec', field])),
    ...emptyVolumes(workload),
    ...ownAntiAffinity(workload)
      .toReversed()
      .map(({ index }) => remove(['spec', ...ANTI_AFFINITY, index])),
    ...workload.containers.flatMap(({ name, path, spec }) => {
      const at = path.slice(workload.templatePath.length);
      return [
        ...(images.has(name) ? [set([...at, 'image'], images.get(name))] : []),
        ...(spec.ports ?? []).map((_, index) => remove([...at, 'ports', index, 'hostPort'])),
        remove([...at, 'volumeDevices']),
      ];
    }),
  ]);
}

function refuseAccessToNode(workload: Workload): void {
  const namespace = HOST_NAMESPACES.find((field) => valueAt(workload.object, specPath(workload, field)) === true);
  if (namespace) refuse(`it sets ${namespace}, so a copy would share that with its node`);
  const skip = podSkip({ ...workload, template: { ...workload.template, metadata: { labels: {}, annotations: {} } } });
  if (skip === 'windows' || skip === 'architecture') refuse(SKIP_REASONS[skip]);
  for (const { name, path, hooks } of workload.containers) {
    if (valueAt(workload.object, [...path, 'securityContext', 'privileged']) === true)
      refuse(`container ${quote(name)} is privileged, so a copy could reach its node`);
    const sent = hooks.find(({ handler }) => handler.type === 'httpGet' && handler.request.host);
    if (sent) refuse(`the kubelet sends the ${sent.name} of ${quote(name)} to a host outside the pod`);
  }
}

function emptyVolumes(workload: Workload): Edit[] {
  const listAt = (...path: (string | number)[]): unknown[] => [valueAt(workload.object, path) ?? []].flat();
  const claims = listAt('spec', 'volumeClaimTemplates').map((claim) => valueAt(claim, ['metadata', 'name']));
  const volumes = listAt(...specPath(workload, 'volumes')).filter(isRecord);
  const emptied = volumes.flatMap((volume, index) =>
    isKept(volume, workload) ? [] : set(['spec', 'volumes', index], { name: volume['name'], emptyDir: {} }),
  );
  const added = claims.filter((name) => !volumes.some((volume) => volume['name'] === name));
  return [...emptied, ...added.map((name) => insert(['spec', 'volumes', 0], { name, emptyDir: {} }))];
}

function isKept(volume: Record<string, unknown>, workload: Workload): boolean {
  const path = valueAt(volume, ['hostPath', 'path']);
  if (typeof path !== 'string') return KEPT_VOLUMES.some((type) => volume[type]);
  const isWrittenBy = ({ spec, path: at }: Container): boolean =>
    (spec.volumeMounts ?? []).some(
      ({ name }, index) =>
        name === volume['name'] && valueAt(workload.object, [...at, 'volumeMounts', index, 'readOnly']) !== true,
    );
  const isReadOnly = !workload.containers.some(isWrittenBy);
  const folder = `/${path}/`.replace(/\/(?:\.?\/)+/g, '/');
  const mayHoldSocket =
    isReadOnly && NODE_FOLDERS.some((other) => other.startsWith(folder) || folder.startsWith(other));
  if (mayHoldSocket || valueAt(volume, ['hostPath', 'type']) === 'Socket' || /\.sock(?:et)?\/$/.test(folder))
    refuse(`it mounts ${quote(path)} of the host, through which a copy could use a socket of its node`);
  return isReadOnly;
}

/** An object in the copy's namespace that picks pods by their labels, such as `ReplicaSet web`. */
export interface Selector {
  readonly title: string;
  readonly requirements: readonly Requirement[];
}

/**
 * The terms that keep a workload's pods off each other's nodes. Under them a copy may find no node, or take the one that a
 * real pod needs.
 */
export function ownAntiAffinity(workload: Workload): (Selector & { readonly index: number })[] {
  const terms = [valueAt(workload.object, specPath(workload, ...ANTI_AFFINITY)) ?? []].flat();
  return terms.flatMap((term, index) => {
    const requirements = labelSelectorSchema.safeParse(valueAt(term, ['labelSelector'])).data;
    const isOwn = requirements && matchesLabels(requirements, workload.template.metadata.labels);
    return isOwn ? { title: 'its anti-affinity', requirements, index } : [];
  });
}

/** Each way to give up one label so that the selector picks them no more. */
function waysOutOf({ requirements }: Selector, labels: Labels): Labels[] {
  // Nothing but a controller goes by the hash of a template, so that is the first label to give up.
  const byChoice = requirements.toSorted((a, b) => Number(b.key.endsWith('-hash')) - Number(a.key.endsWith('-hash')));
  return byChoice
    .map(({ key }) => Object.fromEntries(Object.entries(labels).filter(([other]) => other !== key)))
    .filter((fewer) => !matchesLabels(requirements, fewer));
}

/**
 * The labels that the copy keeps. It loses as few as it takes for no `unwanted` selector to pick it, and none that a
 * NetworkPolicy goes by. On the same terms it escapes the `avoided` selectors, where it can.
 */
export function labelsOfCopy(
  original: Labels,
  unwanted: readonly Selector[],
  policies: readonly Selector[],
  avoided: readonly Selector[] = [],
): Labels {
  const lostPolicy = (labels: Labels): Selector | undefined =>
    policies.find(({ requirements }) => matchesLabels(requirements, original) && !matchesLabels(requirements, labels));
  const safeWayOutOf = (selector: Selector, labels: Labels): Labels | undefined =>
    waysOutOf(selector, labels).find((fewer) => !lostPolicy(fewer));
  const avoid = (labels: Labels, selector: Selector): Labels =>
    matchesLabels(selector.requirements, labels) ? (safeWayOutOf(selector, labels) ?? labels) : labels;
  const escape = (labels: Labels): Labels => {
    const selector = unwanted.find(({ requirements }) => matchesLabels(requirements, labels));
    if (!selector) return labels;
    const safeWay = safeWayOutOf(selector, labels);
    if (safeWay) return escape(safeWay);
    const [way] = waysOutOf(selector, labels);
    const policy = way && lostPolicy(way);
    const cost = policy ? `without the label that it goes by, ${policy.title} would not` : 'no label would prevent it';
    return refuse(`${selector.title} would select the copy, and ${cost}`);
  };
  return escape(avoided.reduce(avoid, original));
}
