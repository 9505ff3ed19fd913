import { isIPv6 } from 'node:net';
import { relative } from 'node:path';
import { fileURLToPath } from 'node:url';

/** What a newcomer sees on `npm start`: a command to paste into another terminal, in whatever folder. */
export function exampleRequest(host: string, port: number, certificate: string): string {
  const example = fileURLToPath(new URL('examples/review.json', import.meta.resolve('gracekeeper/package.json')));
  const url = `https://${isIPv6(host) ? `[${host}]` : host}:${port}`;
  const command = ['curl', '--cacert', certificate, '--data-binary', `@${example}`, `${url}/validate`];
  return [
    `Gracekeeper is serving ${url}, with the certificate ${relative('.', certificate)}. Send it an example review:`,
    `  ${command.map(shellWord).join(' ')}`,
    'The same to /mutate returns the patch that injects the sidecar. Ctrl-C stops the server.',
  ].join('\n\n');
}

function shellWord(text: string): string {
  return /^[\w@/.:-]+$/.test(text) ? text : `'${text.replaceAll("'", `'\\''`)}'`;
}
