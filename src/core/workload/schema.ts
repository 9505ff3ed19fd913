// The fields that the core reads, and no others. Helm and kubectl write `null` for an empty field, so any may be null.
import * as z from 'zod';
import { MAX_CONTAINERS } from './input-limits.js';

/** A text field that is read leniently. If it holds a number or a boolean, we leave it to the API server to refuse that. */
const scalar = z.coerce.string();
export const scalars = z.record(z.string(), scalar).nullish();
/** Kubernetes allows seconds of 64 bits, which z.int() would refuse as no safe integer. */
const seconds = z.number().refine(Number.isInteger, 'expected a whole number of seconds').nullish();
const named = z.object({ name: scalar.nullish() });

const httpGetSchema = z.looseObject({
  port: z.union([z.number(), z.string()], 'expected a port number or name').nullish(),
  path: z.string().nullish(),
  host: z.string().nullish(),
  scheme: z.string().nullish(),
});

export const handlerSchema = z.object({
  exec: z.object({ command: z.array(z.string()).nullish() }).nullish(),
  httpGet: httpGetSchema.nullish(),
  sleep: z.object({ seconds }).nullish(),
  tcpSocket: z.object({}).nullish(),
});

export const HANDLER_FIELDS: readonly string[] = handlerSchema.keyof().options;

const quantities = z
  .object({ cpu: scalar.nullish(), memory: scalar.nullish(), 'ephemeral-storage': scalar.nullish() })
  .nullish();
const resources = z.object({ requests: quantities, limits: quantities }).nullish();
const probe = z.object({ terminationGracePeriodSeconds: seconds }).nullish();
const seccompProfile = z.object({}).nullish();

/** A field that we can do without. One of the wrong shape counts as absent, and we leave it to the API server to refuse. */
const lenient = <Schema extends z.ZodType>(schema: Schema): z.ZodCatch<z.ZodOptional<z.ZodNullable<Schema>>> =>
  schema.nullish().catch(undefined);
const reference = named.extend({ optional: z.boolean().nullish() });
const keyReference = reference.extend({ key: scalar.nullish() });
const fileMode = z.number().nullish();
const items = z.array(z.object({ key: scalar.nullish(), path: scalar.nullish(), mode: fileMode })).nullish();
const projection = reference.extend({ items });

const envVar = z.object({
  name: scalar.nullish(),
  value: scalar.nullish(),
  valueFrom: lenient(
    z.object({
      configMapKeyRef: keyReference.nullish(),
      secretKeyRef: keyReference.nullish(),
      fieldRef: z.object({ fieldPath: z.string() }).nullish(),
    }),
  ),
});
const envSource = z.object({
  prefix: scalar.nullish(),
  configMapRef: reference.nullish(),
  secretRef: reference.nullish(),
});
const volumeMount = z.object({
  name: scalar.nullish(),
  mountPath: scalar.nullish(),
  subPath: scalar.nullish(),
  subPathExpr: scalar.nullish(),
});

const containerSchema = z.object({
  name: z.string(),
  image: scalar.nullish(),
  command: z.array(scalar).nullish(),
  args: z.array(scalar).nullish(),
  workingDir: scalar.nullish(),
  env: z.array(envVar).nullish(),
  envFrom: lenient(z.array(envSource)),
  ports: z
    .array(
      z.object({
        name: scalar.nullish(),
        containerPort: z.coerce.number().nullish(),
        hostPort: lenient(z.number()),
        protocol: scalar.nullish(),
      }),
    )
    .nullish(),
  resources,
  restartPolicy: scalar.nullish(),
  lifecycle: z
    .object({ postStart: handlerSchema.nullish(), preStop: handlerSchema.nullish(), stopSignal: scalar.nullish() })
    .nullish(),
  livenessProbe: probe,
  startupProbe: z.object({ terminationGracePeriodSeconds: seconds, exec: z.unknown().optional() }).nullish(),
  volumeMounts: z.array(volumeMount).nullish(),
  securityContext: z
    .object({
      seccompProfile,
      seLinuxOptions: lenient(z.object({ level: z.string().nullish() })),
      runAsUser: lenient(z.number()),
      runAsGroup: lenient(z.number()),
    })
    .nullish(),
});

// The length is checked first, so that too long a list is refused without being read.
const containers = z
  .array(z.unknown())
  .max(MAX_CONTAINERS, `more than ${MAX_CONTAINERS} containers`)
  .pipe(z.array(containerSchema));

const nodeSelectorTerm = z.object({
  matchExpressions: z
    .array(z.object({ key: scalar.nullish(), operator: scalar.nullish(), values: z.array(scalar).nullish() }))
    .nullish(),
});
const nodeAffinity = z.object({
  requiredDuringSchedulingIgnoredDuringExecution: z
    .object({ nodeSelectorTerms: z.array(nodeSelectorTerm).nullish() })
    .nullish(),
});

const disk = z.object({ readOnly: z.boolean().nullish() }).nullish();
const disks = z.object({
  persistentVolumeClaim: disk,
  nfs: disk,
  iscsi: disk,
  awsElasticBlockStore: disk,
  gcePersistentDisk: disk,
  azureDisk: disk,
  azureFile: disk,
  cephfs: disk,
  cinder: disk,
  fc: disk,
  glusterfs: disk,
  portworxVolume: disk,
  rbd: disk,
  vsphereVolume: disk,
});
/** The kinds of volume whose data outlives the pod. */
export const DISK_SOURCES = disks.keyof().options;
const volume = disks.extend({
  name: scalar.nullish(),
  emptyDir: z.object({}).nullish(),
  configMap: lenient(projection.extend({ defaultMode: fileMode })),
  secret: lenient(
    z.object({ secretName: scalar.nullish(), optional: z.boolean().nullish(), items, defaultMode: fileMode }),
  ),
  projected: lenient(
    z.object({
      defaultMode: fileMode,
      sources: z.array(z.object({ configMap: projection.nullish(), secret: projection.nullish() })).nullish(),
    }),
  ),
});

const podSpecSchema = z.object({
  containers,
  initContainers: containers.nullish(),
  volumes: z.array(volume).nullish(),
  imagePullSecrets: z.array(named).nullish(),
  terminationGracePeriodSeconds: seconds,
  activeDeadlineSeconds: seconds,
  restartPolicy: scalar.nullish(),
  hostNetwork: z.boolean().nullish(),
  hostPID: z.boolean().nullish(),
  shareProcessNamespace: z.boolean().nullish(),
  priorityClassName: scalar.nullish(),
  os: named.nullish(),
  nodeSelector: scalars,
  affinity: z.object({ nodeAffinity: nodeAffinity.nullish() }).nullish(),
  resources,
  securityContext: z.object({ runAsUser: z.number().nullish(), windowsOptions: z.object({}).nullish() }).nullish(),
});

export const metadataSchema = z
  .object({
    name: scalar.nullish(),
    generateName: scalar.nullish(),
    namespace: scalar.nullish(),
    uid: scalar.nullish(),
    labels: scalars,
    annotations: scalars,
    ownerReferences: z.array(z.object({ controller: z.boolean().nullish() })).nullish(),
  })
  .nullish();

/** An object's namespace. A template may leave it empty, which to Kubernetes is the same as unset. */
export function namespaceOf(metadata: MetadataSpec): string | undefined {
  return metadata?.namespace === '' ? undefined : (metadata?.namespace ?? undefined);
}

export const podTemplateSchema = z.object({ metadata: metadataSchema, spec: podSpecSchema });

const leftOut = z
  .unknown()
  .optional()
  .transform((): ContainerSpec[] => []);

/** A pod template as if its spec had nothing but a grace period. */
export const bareTemplateSchema = podTemplateSchema.extend({
  spec: z.object({ containers: leftOut, terminationGracePeriodSeconds: seconds }),
});

export const jobSpecSchema = z.object({
  activeDeadlineSeconds: seconds,
  backoffLimit: z.number().nullish(),
  suspend: z.boolean().nullish(),
});

/** The `httpGet` of a lifecycle hook. */
export type HttpGet = z.infer<typeof httpGetSchema>;
/** A `postStart` or `preStop` as the object has it. */
export type HandlerSpec = z.infer<typeof handlerSchema>;
/** The fields that we read of a container. */
export type ContainerSpec = z.infer<typeof containerSchema>;
/** The fields that we read of a pod's volume. */
export type Volume = z.infer<typeof volume>;
/** The fields that we read of a pod's spec. */
export type PodSpec = z.infer<typeof podSpecSchema>;
/** The fields that we read of an object's `metadata`. */
export type MetadataSpec = z.infer<typeof metadataSchema>;
/** The fields that we read of a Job's spec. */
export type JobSpec = z.infer<typeof jobSpecSchema>;
