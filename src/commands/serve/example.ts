import { isIPv6 } from 'node:net';
import { relative } from 'node:path';
import { fileURLToPath } from 'node:url';
import { quote } from 'shell-quote';

/** What a newcomer sees on `npm start`: a command to paste into another terminal, in whatever folder. */
export function exampleRequest(host: string, port: number, certificate: string): string {
  const example = fileURLToPath(new URL('examples/review.json', import.meta.resolve('gracekeeper/package.json')));
  const url = `https://${isIPv6(host) ? `[${host}]` : host}:${port}`;
  return [
    `Gracekeeper is serving ${url}, with the certificate ${relative('.', certificate)}. Send it an example review:`,
    `  curl --cacert ${quote([certificate])} --data-binary @${quote([example])} ${isIPv6(host) ? `'${url}/validate'` : `${url}/validate`}`,
    'The same to /mutate returns the patch that injects the sidecar. Ctrl-C stops the server.',
  ].join('\n\n');
}
