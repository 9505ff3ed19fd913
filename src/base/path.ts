/** The way from an object's root to one of its fields. */
export type FieldPath = readonly (string | number)[];

/** Writes a path as Kubernetes does: `spec.containers[0].lifecycle`, `metadata.labels[example.com/key]`. */
export function formatPath(path: FieldPath): string {
  return path
    .map((step, index) => {
      if (typeof step === 'number' || !/^[\w-]+$/.test(step)) return `[${step}]`;
      return index === 0 ? step : `.${step}`;
    })
    .join('');
}

export function toFieldPath(keys: readonly PropertyKey[]): FieldPath {
  return keys.map((key) => (typeof key === 'number' ? key : String(key)));
}

export function isRecord(value: unknown): value is Record<string, unknown> {
  return typeof value === 'object' && value !== null && !Array.isArray(value);
}

export function valueAt(root: unknown, path: FieldPath): unknown {
  let value = root;
  for (const step of path) {
    if (Array.isArray(value) && typeof step === 'number') value = value[step];
    else if (isRecord(value) && Object.hasOwn(value, step)) value = value[step];
    else return undefined;
  }
  return value;
}
