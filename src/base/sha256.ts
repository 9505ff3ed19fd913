/** Loads node:crypto on first use. It brings in Node's streams, which the default format has no other need of. */
export function sha256(text: string, encoding: 'hex' | 'base64'): string {
  // eslint-disable-next-line no-restricted-globals -- Hashing does no I/O, so the core may use it.
  return process.getBuiltinModule('node:crypto').createHash('sha256').update(text).digest(encoding);
}
