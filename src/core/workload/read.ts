import type * as z from 'zod';
import { isRecord, toFieldPath, valueAt, type FieldPath } from '../../base/path.js';
import { readGraceRecord } from './grace-record.js';
import { INJECTED_NAME, WRAPPER_IMAGE_PATH, WRAPPER_PATH } from './keys.js';
import { workloadKindOf, type WorkloadKind } from './kinds.js';
import {
  bareTemplateSchema,
  jobSpecSchema,
  metadataSchema,
  podTemplateSchema,
  type ContainerSpec,
  type MetadataSpec,
  type PodSpec,
} from './schema.js';
import { HOOK_NAMES } from './settings.js';
import type { Container, Handler, Hook, Metadata, Role, Workload } from './workload.js';
import { toHandler, unwrap } from './wrapped-hook.js';

/** A field of a workload that has the wrong type, or is missing. */
export interface Problem {
  readonly path: FieldPath;
  /** Never quotes the value, which may be a hook's text. */
  readonly message: string;
}

/** What an object turned out to be: a workload, one of some other kind, or a workload that cannot be read. */
export type ReadResult =
  | { readonly type: 'workload'; readonly workload: Workload }
  | { readonly type: 'other' }
  | { readonly type: 'invalid'; readonly problems: readonly Problem[] };

const MAX_PROBLEMS = 10;

function describeType(value: unknown): string {
  if (Array.isArray(value)) return 'a list';
  return isRecord(value) ? 'a mapping' : `a ${typeof value}`;
}

function describeIssue(issue: z.core.$ZodIssue, value: unknown): string {
  if (issue.code !== 'invalid_type') return issue.message;
  if (value === undefined || value === null) return 'is missing';
  const names: Record<string, string> = { array: 'a list', object: 'a mapping', record: 'a mapping' };
  const mismatch = `expected ${names[issue.expected] ?? `a ${issue.expected}`}, found ${describeType(value)}`;
  if (issue.expected === 'number' && typeof value === 'string') return `${mismatch}: write a number without quotes`;
  return issue.expected === 'string' && typeof value !== 'object' ? `${mismatch}: put it in quotes` : mismatch;
}

/** zod would otherwise build an issue for each of a million bad list items. */
const FIRST_FAULT_ONLY: z.core.ParseContextInternal<z.core.$ZodIssue> = { abortEarly: true };

function parseAt<Value>(
  schema: z.ZodType<Value>,
  root: unknown,
  at: FieldPath,
  problems: Problem[],
): Value | undefined {
  const result = schema.safeParse(valueAt(root, at), FIRST_FAULT_ONLY);
  for (const issue of result.error?.issues.slice(0, MAX_PROBLEMS) ?? []) {
    const path = [...at, ...toFieldPath(issue.path)];
    problems.push({ path, message: describeIssue(issue, valueAt(root, path)) });
  }
  return result.data;
}

function toMetadata(metadata: MetadataSpec): Metadata {
  return { labels: metadata?.labels ?? {}, annotations: metadata?.annotations ?? {} };
}

/** A sleep as its author wrote it, before a drain delay was added. An app that had no preStop has just the delay. */
function withoutDelay(handler: Handler | undefined, role: Role, delay: number): Handler | undefined {
  if (handler?.type !== 'sleep' || delay === 0 || handler.seconds < delay) return handler;
  return handler.seconds === delay && role === 'app' ? undefined : { type: 'sleep', seconds: handler.seconds - delay };
}

function toContainer(spec: ContainerSpec, role: Role, path: FieldPath, delay: number): Container {
  const hooks: Hook[] = [];
  // Kubernetes refuses hooks on an ordinary init container.
  for (const name of role === 'init' ? [] : HOOK_NAMES) {
    const handler = withoutDelay(toHandler(spec.lifecycle?.[name] ?? {}), role, name === 'preStop' ? delay : 0);
    if (handler)
      hooks.push({ name, path: [...path, 'lifecycle', name], handler, wrapping: undefined, ...unwrap(handler) });
  }
  const awaitsPostStart = valueAt(spec.startupProbe?.exec, ['command', 0]) === WRAPPER_PATH;
  return { name: spec.name, role, path, spec, hooks, awaitsPostStart };
}

function readContainers(
  spec: PodSpec,
  templatePath: FieldPath,
  delay: number,
): Pick<Workload, 'containers' | 'injectedIndex'> {
  const containers: Container[] = [];
  let injectedIndex: number | undefined;
  spec.initContainers?.forEach((container, index) => {
    const role = container.restartPolicy === 'Always' ? 'sidecar' : 'init';
    if (container.name === INJECTED_NAME && container.command?.[0] === WRAPPER_IMAGE_PATH) injectedIndex = index;
    else containers.push(toContainer(container, role, [...templatePath, 'spec', 'initContainers', index], delay));
  });
  spec.containers.forEach((container, index) => {
    containers.push(toContainer(container, 'app', [...templatePath, 'spec', 'containers', index], delay));
  });
  return { containers, injectedIndex };
}

function readIdentity(
  metadata: MetadataSpec,
): Pick<Workload, 'name' | 'namespace' | 'uid' | 'metadata' | 'controlled'> {
  return {
    name: metadata?.name ?? metadata?.generateName ?? '',
    namespace: metadata?.namespace ?? undefined,
    uid: metadata?.uid ?? undefined,
    metadata: toMetadata(metadata),
    controlled: metadata?.ownerReferences?.some(({ controller }) => controller) ?? false,
  };
}

function readJobTemplate(
  object: unknown,
  { jobTemplate: path }: WorkloadKind,
  problems: Problem[],
): Workload['jobTemplate'] {
  return path && { path, metadata: toMetadata(parseAt(metadataSchema, object, [...path, 'metadata'], problems)) };
}

/** Reads any pod-bearing object. One that is already injected comes back as its original hooks and their timeouts. */
export function readWorkload(object: unknown): ReadResult {
  return readWith(podTemplateSchema, object);
}

/** Reads only the metadata and the grace period, of a workload that is too large or too malformed to check. */
export function readWithoutContainers(object: unknown): ReadResult {
  return readWith(bareTemplateSchema, object);
}

function readWith(templateSchema: z.ZodType<z.infer<typeof podTemplateSchema>>, object: unknown): ReadResult {
  if (!isRecord(object)) return { type: 'other' };
  const layout = workloadKindOf(object);
  if (!layout || (layout.templateIsOptional && !valueAt(object, [...layout.template, 'spec'])))
    return { type: 'other' };

  const problems: Problem[] = [];
  const template = parseAt(templateSchema, object, layout.template, problems);
  const isPod = layout.template.length === 0;
  const metadata = isPod ? template?.metadata : parseAt(metadataSchema, object, ['metadata'], problems);
  const jobSpec = template && layout.job && parseAt(jobSpecSchema, object, layout.job, problems);
  const jobTemplate = readJobTemplate(object, layout, problems);
  if (!template || problems.length > 0) return { type: 'invalid', problems };

  const templateMetadata = toMetadata(template.metadata);
  const graceRecord = readGraceRecord(templateMetadata.annotations);
  const workload: Workload = {
    object,
    kind: layout.kind,
    ...readIdentity(metadata),
    templatePath: layout.template,
    template: { metadata: templateMetadata, spec: template.spec },
    ...readContainers(template.spec, layout.template, graceRecord?.delay ?? 0),
    graceRecord,
    job: layout.job && jobSpec && { path: layout.job, spec: jobSpec },
    jobTemplate,
    hasClaimTemplates: valueAt(object, ['spec', 'volumeClaimTemplates', 0]) !== undefined,
  };
  return { type: 'workload', workload };
}
