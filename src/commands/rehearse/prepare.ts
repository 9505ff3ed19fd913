// Finds the workload to rehearse, and makes the pod that is its copy. Nothing here changes the cluster.
import * as z from 'zod';
import { GracekeeperError } from '../../base/errors.js';
import { labelSelectorSchema } from '../../base/label-selector.js';
import { valueAt } from '../../base/path.js';
import { printable, quote } from '../../base/text.js';
import type { NamedWorkload } from '../../cli/arguments.js';
import {
  draftCopy,
  INJECT_LABEL,
  INJECTED_NAME,
  instrument,
  labelsOfCopy,
  ownAntiAffinity,
  readService,
} from '../../core/index.js';
import { applyEdits, readWorkload, set, whyOneMoreIsHarmful } from '../../core/index.js';
import { WORKLOAD_KINDS, workloadKindOf, type Selector, type Workload } from '../../core/index.js';
import type { Client } from '../../kube/client.js';
import { ApiError, hasStatus } from '../../kube/errors.js';
import { resolveType } from '../../kube/resource-types.js';
import { PODS, resourcePath, SERVICES, type Resource } from '../../kube/resources.js';
import { selectInputs } from '../../manifests/read/selection.js';
import { describeProblem } from '../../report/words.js';
import { gatherFacts } from '../../sources/cluster/gather.js';
import { readObject } from '../../sources/cluster/objects.js';
import { Owners } from '../../sources/cluster/owners.js';
import { readInput } from '../../sources/files/index.js';

const NETWORK_POLICIES = { apiVersion: 'networking.k8s.io/v1', kind: 'NetworkPolicy', plural: 'networkpolicies' };
/** A StatefulSet is not among these, since it adopts only pods that have the name of one of its members. */
const ADOPTERS = ['ReplicaSet', 'ReplicationController', 'DaemonSet', 'Job', 'CloneSet'];

const objectSchema = z.looseObject({ metadata: z.looseObject({ name: z.string() }) });

/** What the user asks of the copy. */
export interface CopyOptions {
  readonly namespace: string;
  readonly images: ReadonlyMap<string, string>;
  readonly wrapperImage: string | undefined;
  readonly startSeconds: number;
}

/** A copy that is ready to be created. */
export interface Copy {
  readonly original: Workload;
  /** The copy as admission would leave it, without the observer. */
  readonly admitted: Workload;
  readonly observed: Workload['containers'];
  readonly pod: unknown;
}

function asWorkload(object: unknown): Workload {
  const read = readWorkload(object);
  if (read.type === 'workload') return read.workload;
  throw new GracekeeperError('usage', 'that object has no pod template that can be read');
}

export async function getWorkload(client: Client, namespace: string, { type, name }: NamedWorkload): Promise<Workload> {
  const kind = await resolveType(client, type);
  if (!kind || !workloadKindOf(kind))
    throw new GracekeeperError('usage', `${quote(type)} is not a kind of workload, such as deploy`);
  return asWorkload(await client.get(resourcePath(kind, namespace, name), objectSchema));
}

/** The one workload in a file, or the one that is named. */
export async function readWorkloadIn(file: string, named: NamedWorkload | undefined): Promise<Workload> {
  const { workloads, problems } = await readInput(await selectInputs([file], {}));
  if (problems[0]) throw new GracekeeperError('usage', describeProblem(problems[0]));
  const all = workloads.map(({ workload }) => workload);
  const byName = all.filter(({ name }) => !named || name === named.name);
  const [first, other] =
    byName.length > 1 && named
      ? byName.filter(({ kind }) => kind.toLowerCase().startsWith(named.type.toLowerCase()))
      : byName;
  if (first && !other) return first;
  const titles = all.slice(0, 10).map(({ kind, name }) => `${kind.toLowerCase()}/${name}`);
  const choice = all.length > 0 ? `. Name one of these beside -f: ${titles.join(', ')}` : '';
  throw new GracekeeperError(
    'usage',
    `${printable(file)} has ${other ? 'several workloads' : `no ${named ? 'such ' : ''}workload`}${choice}`,
  );
}

/** Why one more pod could harm the workload, or any of its owners in the cluster. */
export async function sideEffectsOf(client: Client, workload: Workload): Promise<string | undefined> {
  const own = whyOneMoreIsHarmful(workload.object);
  const object = objectSchema.safeParse(workload.object).data;
  if (own || !workload.controlled || !object?.metadata['uid']) return own;
  const { chain, top } = await new Owners(client).ancestryOf(readObject(PODS, object));
  for (const owner of [...chain, top]) {
    const kind = workloadKindOf(owner);
    const reason =
      kind && whyOneMoreIsHarmful(await client.get(resourcePath(kind, owner.namespace, owner.name), objectSchema));
    if (reason) return reason;
  }
  return undefined;
}

export async function makeCopy(client: Client, original: Workload, options: CopyOptions): Promise<Copy> {
  const { namespace, images, startSeconds } = options;
  const draft = draftCopy(original, images);
  const [admitted, facts] = await Promise.all([
    dryRun(client, namespace, draft),
    gatherFacts(client, { namespace, facts: [] }),
  ]);
  const [wrapperImage, labels] = await Promise.all([
    options.wrapperImage ?? wrapperImageFor(client, namespace, admitted, draft),
    chooseLabels(client, namespace, admitted, original),
  ]);
  const observed = admitted.containers.filter(
    ({ name, role }) => role !== 'init' && original.containers.some((one) => one.name === name),
  );
  const instruments = { observed: observed.map(({ name }) => name), wrapperImage, labels, startSeconds };
  return { original, admitted, observed, pod: instrument(admitted, instruments, facts.contextOf(admitted)) };
}

export async function createPod(client: Client, namespace: string, pod: unknown, dryRun?: 'All'): Promise<unknown> {
  try {
    return await client.request('POST', resourcePath(PODS, namespace), z.unknown(), { body: pod, query: { dryRun } });
  } catch (error) {
    if (!(error instanceof ApiError)) throw error;
    throw new GracekeeperError('not-rehearsable', `the cluster refuses the copy: ${error.message}`);
  }
}

async function dryRun(client: Client, namespace: string, pod: unknown): Promise<Workload> {
  return asWorkload(await createPod(client, namespace, pod, 'All'));
}

/** The image that the webhook injects. Where the copy has no use for it, a pod that does is sent as a dry run. */
async function wrapperImageFor(client: Client, namespace: string, admitted: Workload, draft: unknown): Promise<string> {
  const imageIn = ({ template }: Workload): string | null | undefined =>
    template.spec.initContainers?.find(({ name }) => name === INJECTED_NAME)?.image;
  const hooked = applyEdits(draft, [
    set(['metadata', 'labels', INJECT_LABEL], 'enabled'),
    set(['metadata', 'annotations', 'gracekeeper.dev/poststart-timeout'], '60s'),
    set(['spec', 'containers', 0, 'lifecycle'], { postStart: { exec: { command: ['/hook'] } } }),
  ]);
  const image = imageIn(admitted) ?? imageIn(await dryRun(client, namespace, hooked));
  if (image) return image;
  throw new GracekeeperError(
    'usage',
    `no webhook injects pods in namespace ${namespace}, so name the image of gracekeeper-hook with --wrapper-image`,
  );
}

async function chooseLabels(
  client: Client,
  namespace: string,
  admitted: Workload,
  original: Workload,
): Promise<Workload['metadata']['labels']> {
  const list = async (resource: Resource, selectorOf: (item: unknown) => unknown): Promise<Selector[]> => {
    const selectors: Selector[] = [];
    for await (const { items } of client.list(resourcePath(resource, namespace), objectSchema)) {
      for (const item of items) {
        const requirements = labelSelectorSchema.safeParse(selectorOf(item)).data;
        if (requirements) selectors.push({ title: `${resource.kind} ${item.metadata.name}`, requirements });
      }
    }
    return selectors;
  };
  const adopters = WORKLOAD_KINDS.filter(({ kind }) => ADOPTERS.includes(kind)).map((kind) =>
    list(kind, (item) => {
      const selector = valueAt(item, ['spec', 'selector']);
      return kind.kind === 'ReplicationController' ? { matchLabels: selector } : selector;
    }).catch((error: unknown) => {
      if (kind.builtIn || !hasStatus(error, 403, 404)) throw error;
      return [];
    }),
  );
  // A load balancer that puts its own readiness gate on a pod sends it requests before it is ready.
  const hasGate = valueAt(admitted.object, ['spec', 'readinessGates', 0]) !== undefined;
  const services = list(SERVICES, (item) => {
    const service = readService(Object.assign({ apiVersion: 'v1', kind: 'Service' }, item));
    const reaches = service && (hasGate || service.publishesNotReady) && Object.keys(service.selector).length > 0;
    return reaches ? { matchLabels: service.selector } : undefined;
  });
  const policies = list(NETWORK_POLICIES, (item) => valueAt(item, ['spec', 'podSelector']) ?? {});
  const [wanted, ...unwanted] = await Promise.all([policies, services, ...adopters]);
  return labelsOfCopy(admitted.metadata.labels, unwanted.flat(), wanted, ownAntiAffinity(original));
}
