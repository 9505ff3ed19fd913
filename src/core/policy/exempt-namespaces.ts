import type { Policy } from '../workload/policy.js';

/** In a pattern, `*` stands for any characters or none. A regular expression could take very long over several. */
function matches(pattern: string, name: string): boolean {
  const [first = '', ...middle] = pattern.split('*');
  const last = middle.pop();
  if (last === undefined) return name === first;
  let from = first.length;
  for (const part of middle) {
    const at = name.indexOf(part, from);
    if (at < 0) return false;
    from = at + part.length;
  }
  return name.startsWith(first) && name.slice(from).endsWith(last);
}

/** Whether a name or a pattern in the policy's `exemptions.namespaces` covers this namespace. */
export function isExemptNamespace(namespace: string | undefined, { exemptions }: Policy): boolean {
  return exemptions.namespaces.some((pattern) => matches(pattern, namespace ?? ''));
}
