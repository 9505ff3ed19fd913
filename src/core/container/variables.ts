// A container's environment variables, from `env` and `envFrom`.
import type { ContainerSpec } from '../workload/schema.js';
import { findSource, MAX_SOURCES, type ConfigFacts, type ConfigSource, type NoteSource } from './config-source.js';
import { OWN_NAMESPACE, UNKNOWN } from '../shell/value.js';

type Variable = NonNullable<ContainerSpec['env']>[number];

/** One item of `envFrom`. It has no source if we cannot tell what that holds. */
interface Import {
  readonly prefix: string;
  readonly source: ConfigSource | undefined;
}

function valueIn(source: ConfigSource | undefined, key: string, note: NoteSource): string {
  const value = source?.data.get(key);
  if (!source || !value) return UNKNOWN;
  note(source);
  return value;
}

/** The variables of one container. Most commands read none, so they are gathered only at the first read. */
export class Variables {
  #listed: ReadonlyMap<string, Variable> | undefined;
  #imports: readonly Import[] | undefined;

  constructor(
    private readonly spec: ContainerSpec,
    private readonly facts: ConfigFacts,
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

  /** The names of the variables that the pod is known to set. */
  names(): string[] {
    const imported = this.imports.flatMap(({ prefix, source }) =>
      [...(source?.data.keys() ?? [])].map((key) => prefix + key),
    );
    return [...new Set([...this.listed.keys(), ...imported])];
  }

  /** A variable's value. It is a marker such as `UNKNOWN` if the variable is set to something that cannot be told. */
  read(name: string, note: NoteSource): string | undefined {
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

  private readImported(name: string, note: NoteSource): string | undefined {
    let mayBeOverridden = false;
    for (const { prefix, source } of this.imports) {
      if (!name.startsWith(prefix)) continue;
      const key = name.slice(prefix.length);
      if (source?.data.has(key)) {
        note(source);
        return mayBeOverridden ? UNKNOWN : valueIn(source, key, note);
      }
      mayBeOverridden ||= !source;
    }
    return undefined;
  }
}
