const MULTIPLIERS = new Map([
  ['', 1],
  ['n', 1e-9],
  ['u', 1e-6],
  ['m', 1e-3],
  ...['k', 'M', 'G', 'T', 'P', 'E'].map((suffix, index) => [suffix, 1000 ** (index + 1)] as const),
  ...['Ki', 'Mi', 'Gi', 'Ti', 'Pi', 'Ei'].map((suffix, index) => [suffix, 1024 ** (index + 1)] as const),
]);

const QUANTITY = /^(\+?[\d.]{1,30}(?:[eE][-+]?\d{1,3})?)([a-zA-Z]{0,2})$/;

export const MEBIBYTE = 1024 ** 2;

/** A Kubernetes quantity in millicores for CPU and otherwise in whole units, rounded up as the API server rounds it. */
export function parseQuantity(resource: string, text: string | null | undefined): number | undefined {
  const match = text ? QUANTITY.exec(text) : null;
  if (!match) return undefined;
  const value = Number(match[1]) * (MULTIPLIERS.get(match[2] ?? '') ?? NaN) * (resource === 'cpu' ? 1000 : 1);
  // The small allowance keeps 0.3 cores from becoming 301 millicores.
  return Number.isFinite(value) ? Math.max(Math.ceil(value - 1e-9), 0) : undefined;
}

export function formatQuantity(resource: string, value: number): string {
  if (value === 0) return '0';
  if (resource === 'cpu') return `${value}m`;
  return value % MEBIBYTE === 0 ? `${value / MEBIBYTE}Mi` : BigInt(value).toString();
}
