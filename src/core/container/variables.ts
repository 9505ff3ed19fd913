// A container's environment variables, from `env`, `envFrom` and its image.
import type { ContainerSpec } from '../workload/schema.js';
import { findSource, MAX_SOURCES, type ConfigFacts, type ConfigSource } from './config-source.js';
import { inImage, type NoteOrigin } from './origin.js';
import { OWN_NAMESPACE, UNKNOWN } from '../shell/value.js';

type Variable = NonNullable<ContainerSpec['env']>[number];

/** One item of `envFrom`. It has no source if we cannot tell what that holds. */
interface Import {
  readonly prefix: string;
  readonly source: ConfigSource | undefined;
}

/** What the runtime sets where the image does not. */
const DEFAULT_PATH = '/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin';
/** The runtime, the kubelet's links to Services, and the usual admission webhooks set these, which no manifest shows. */
const SET_BY_OTHERS =
  /^(?:HOME|HOSTNAME|TERM|(?:KUBERNETES|AWS|AZURE|OTEL|DD|DAPR|VAULT)_\w+)$|_SERVICE_(?:HOST|PORT)|_PORT(?:_|$)/;

function valueIn(source: ConfigSource | undefined, key: string, note: NoteOrigin): string {
  const value = source?.data.get(key);
  if (!source || !value) return UNKNOWN;
  note(source.origin);
  return value;
}

/** The variables of one container. Most commands read none, so they are gathered only at the first read. */
export class Variables {
  #listed: ReadonlyMap<string, Variable> | undefined;
  #imports: readonly Import[] | undefined;

  constructor(
    private readonly spec: ContainerSpec,
    private readonly facts: ConfigFacts,
    private readonly ofImage: ReadonlyMap<string, string> | undefined,
  ) {}

  private get listed(): ReadonlyMap<string, Variable> {
    return (this.#listed ??= new Map(this.spec.env?.map((variable) => [variable.name ?? '', variable])));
  }

  /** The items of `envFrom`, the one that wins first. */
  private get imports(): readonly Import[] {
    return (this.#imports ??= (this.spec.envFrom ?? [])
      .slice(-MAX_SOURCES)
      .reverse()
      .map(({ prefix, configMapRef, secretRef }) => ({
        prefix: prefix ?? '',
        source: findSource(this.facts, configMapRef ? 'configMaps' : 'secrets', configMapRef ?? secretRef ?? {}),
      })));
  }

  /** Whether `envFrom` names a ConfigMap or a Secret that we could not read, which may set any variable. */
  get hasUnreadSource(): boolean {
    return this.imports.some(({ source }) => !source);
  }

  /** The names of the variables that are known to be set. */
  names(): string[] {
    const imported = this.imports.flatMap(({ prefix, source }) =>
      [...(source?.data.keys() ?? [])].map((key) => prefix + key),
    );
    return [...new Set([...this.listed.keys(), ...imported, ...(this.ofImage?.keys() ?? [])])];
  }

  /** A variable's value: empty if it is not set, and a marker such as `UNKNOWN` if it is set to what cannot be told. */
  read(name: string, note: NoteOrigin): string | undefined {
    const variable = this.listed.get(name);
    if (!variable) return this.readImported(name, note);
    const { configMapKeyRef, secretKeyRef, fieldRef } = variable.valueFrom ?? {};
    if (fieldRef?.fieldPath === 'metadata.namespace') return OWN_NAMESPACE;
    const reference = configMapKeyRef ?? secretKeyRef;
    // Kubernetes builds a value with `$(NAME)` in it from other variables.
    if (!reference) return !variable.value || variable.value.includes('$(') ? UNKNOWN : variable.value;
    return valueIn(
      findSource(this.facts, configMapKeyRef ? 'configMaps' : 'secrets', reference),
      reference.key ?? '',
      note,
    );
  }

  private readImported(name: string, note: NoteOrigin): string | undefined {
    let mayBeOverridden = false;
    for (const { prefix, source } of this.imports) {
      if (!name.startsWith(prefix)) continue;
      const key = name.slice(prefix.length);
      if (source?.data.has(key)) {
        note(source.origin);
        return mayBeOverridden ? UNKNOWN : valueIn(source, key, note);
      }
      mayBeOverridden ||= !source;
    }
    return this.readFromImage(name, mayBeOverridden, note);
  }

  private readFromImage(name: string, mayBeOverridden: boolean, note: NoteOrigin): string | undefined {
    if (!this.ofImage) return undefined;
    const value = this.ofImage.get(name);
    // Nearly every command reads PATH, and settings in a Secret do not replace it.
    if (name === 'PATH') return value ?? DEFAULT_PATH;
    if (mayBeOverridden || (value === undefined && SET_BY_OTHERS.test(name))) return value ? UNKNOWN : undefined;
    note(inImage('ENV'));
    return value ?? '';
  }
}
