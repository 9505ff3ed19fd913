/** Loads node:crypto on first use. It brings in Node's streams, which the default format has no other need of. */
export function sha256(text: string, encoding: 'hex' | 'base64'): string {
  return process.getBuiltinModule('node:crypto').createHash('sha256').update(text).digest(encoding);
}
