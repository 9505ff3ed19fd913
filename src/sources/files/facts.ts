// The facts that the other objects of the input give about its workloads.
import * as z from 'zod';
import { groupBy } from '../../base/group-by.js';
import { valueAt } from '../../base/path.js';
import { configNames, readConfigData, readRouter, readService } from '../../core/index.js';
import { limitRangeSchema, resourceQuotaSchema, selects, toSelectingService } from '../../core/index.js';
import type { ConfigData, ConfigKind, ConfigLookup, Facts, Router, SelectingService } from '../../core/index.js';
import type { Service, Workload } from '../../core/index.js';
import type { FoundWorkload, KubernetesObject } from '../../manifests/read/objects.js';
import { FileBudgets } from './budgets.js';
import { Nearest, seekerAt, type Seeker } from './nearest.js';

/** The most Services that are kept for one workload. */
const MAX_SERVICES = 32;

/** The kinds that bear on every workload of their namespace. */
const NAMESPACE_KINDS = new Set(['LimitRange', 'ResourceQuota']);
const labelsSchema = z.record(z.string(), z.string());

/** A workload whose facts are being gathered. */
interface Subject extends Seeker {
  readonly workload: Workload;
  readonly services: SelectingService[];
}

/** Takes the input's objects one by one, and keeps only what a fact needs of each. */
export class FileFacts {
  readonly #configs = {
    ConfigMap: new Nearest<ConfigData | undefined>(),
    Secret: new Nearest<ConfigData | undefined>(),
  };
  /** By kind, the specs of the `NAMESPACE_KINDS`, and the labels of a Namespace. */
  readonly #ofNamespace = new Nearest<unknown>();
  readonly #budgets = new FileBudgets();
  readonly #services = new Nearest<Service>();
  /** By the name of the Service that they reach. */
  readonly #routers = new Nearest<Router>();
  /** One Service for each namespace, name and selector. Overlays often repeat those. */
  readonly #selectors = new Map<string, Service>();

  add(file: string, object: KubernetesObject): void {
    const { apiVersion, kind } = object;
    const [name = '', namespace] = ['name', 'namespace'].map((field) => {
      const value = valueAt(object, ['metadata', field]);
      return typeof value === 'string' || typeof value === 'number' ? String(value) : undefined;
    });
    if (apiVersion === 'v1' && (kind === 'ConfigMap' || kind === 'Secret')) {
      this.#configs[kind].add(file, namespace, name, readConfigData(object));
    } else if (apiVersion === 'v1' && kind === 'Namespace') {
      this.#ofNamespace.add(file, name, kind, valueAt(object, ['metadata', 'labels']));
    } else if (NAMESPACE_KINDS.has(kind)) {
      this.#ofNamespace.add(file, namespace, kind, { spec: object['spec'] });
    } else {
      this.#budgets.add(file, namespace, object);
      this.#addServiceOrRouter(file, object);
    }
  }

  #addServiceOrRouter(file: string, object: KubernetesObject): void {
    const service = object.kind === 'Service' && readService(object);
    if (service) {
      this.#services.add(file, service.namespace, service.name, service);
      this.#selectors.set(selectorKeyOf(service), service);
      return;
    }
    const router = readRouter(object);
    if (!router) return;
    for (const backends of groupBy(router.backends, (one) => `${one.namespace ?? ''}/${one.service}`).values()) {
      this.#routers.add(file, backends[0].namespace, backends[0].service, { ...router, backends });
    }
  }

  /** Gives each workload its facts. What belongs to one depends on the others, so they all come together. */
  about<Found extends FoundWorkload>(workloads: readonly Found[]): (Found & { facts: Facts })[] {
    const distances = new Map<string, Map<string, number>>();
    const subjects = workloads.map((found) => {
      const { workload, file } = found;
      const ofCopies = distances.get(identityOf(workload)) ?? new Map<string, number>();
      distances.set(identityOf(workload), ofCopies);
      const services: SelectingService[] = [];
      return { found, workload, services, ...seekerAt(file, workload.namespace, ofCopies) };
    });
    if (!this.#services.isEmpty) this.#findServices(subjects.filter(({ workload }) => mayServe(workload)));
    const budgets = this.#budgets.about(subjects);
    return subjects.map((subject) => ({
      ...subject.found,
      facts: { ...this.#factsOf(subject), disruptionBudgets: budgets.get(subject) },
    }));
  }

  #factsOf(subject: Subject): Facts {
    const { workload, services } = subject;
    const labels = workload.namespace ? this.#ofNamespace.one(subject, 'Namespace') : undefined;
    return {
      namespaceLabels: labels === undefined ? undefined : labelsSchema.safeParse(labels).data,
      limitRanges: this.#allOf(subject, 'LimitRange', limitRangeSchema),
      resourceQuotas: this.#allOf(subject, 'ResourceQuota', resourceQuotaSchema),
      configMaps: this.#configsOf(subject, 'ConfigMap'),
      secrets: this.#configsOf(subject, 'Secret'),
      services: services.length > 0 ? services.sort((a, b) => (a.name < b.name ? -1 : 1)) : undefined,
    };
  }

  #allOf<Value>(subject: Subject, kind: string, schema: z.ZodType<Value>): Value[] | undefined {
    const found = this.#ofNamespace.all(subject, kind).flatMap((each) => schema.safeParse(each).data ?? []);
    return found.length > 0 ? found : undefined;
  }

  #configsOf(subject: Subject, kind: ConfigKind): ConfigLookup | undefined {
    const configs = this.#configs[kind];
    const found = (configs.isEmpty ? [] : configNames(subject.workload, kind)).flatMap((name) => {
      const data = configs.one(subject, name);
      return data ? [[name, data] as const] : [];
    });
    return found.length > 0 ? new Map(found) : undefined;
  }

  #findServices(subjects: readonly Subject[]): void {
    const selectedBy = indexByLabel(subjects);
    for (const [key, { name, ...sample }] of this.#selectors) {
      const byService = groupBy(selectedBy(sample), (subject) => JSON.stringify(this.#services.one(subject, name)));
      for (const behind of byService.values()) {
        const service = this.#services.one(behind[0], name);
        if (!service || selectorKeyOf(service) !== key) continue;
        const owners = new Set(behind.flatMap(({ workload }) => (workload.controlled ? [] : identityOf(workload))));
        for (const subject of behind.filter(({ services }) => services.length < MAX_SERVICES)) {
          subject.services.push(
            toSelectingService(service, this.#routers.all(subject, name), subject.workload, owners.size > 1),
          );
        }
      }
    }
  }
}

/** A workload's copies in other overlays have the same identity. */
function identityOf({ kind, name }: Workload): string {
  return `${kind}/${name}`;
}

function selectorKeyOf({ namespace, name, selector }: Service): string {
  return JSON.stringify([namespace, name, selector]);
}

/** A chart's test or hook pod often carries the labels of the server that it calls, but it takes no requests. */
function mayServe({ kind, template, job, containers }: Workload): boolean {
  if (kind === 'Pod' && 'helm.sh/hook' in template.metadata.annotations) return false;
  // A Job's pods are not rolled, so only their postStart can depend on a Service.
  return !job || containers.some(({ hooks }) => hooks.some(({ name }) => name === 'postStart'));
}

/** Gives a quick way to find the workloads whose pods a selector matches: it tries those that have its rarest label. */
function indexByLabel(subjects: readonly Subject[]): (service: Pick<Service, 'namespace' | 'selector'>) => Subject[] {
  const labelled = subjects.flatMap((subject) =>
    Object.entries(subject.workload.template.metadata.labels).map((label) => ({ label, subject })),
  );
  const byLabel = groupBy(labelled, ({ label }) => label.join('='));
  return ({ namespace, selector }) => {
    const [rarest = []] = Object.entries(selector)
      .map((label) => byLabel.get(label.join('=')) ?? [])
      .sort((a, b) => a.length - b.length);
    const matches = ({ workload }: Subject): boolean =>
      (!namespace || !workload.namespace || namespace === workload.namespace) &&
      selects({ selector }, workload.template.metadata.labels);
    return rarest.map(({ subject }) => subject).filter(matches);
  };
}
