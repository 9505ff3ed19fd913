// Recognises the calls of a hook that fail while a Service has no ready pod.
import type { SelectingService } from '../workload/services.js';
import { optionValues } from '../shell/declared-time.js';
import { HTTP_CLIENTS } from '../catalog/programs.js';
import type { FailingCalls } from '../shell/trace.js';
import { OWN_NAMESPACE } from '../shell/value.js';
import { NETCATS, RESOLVERS, DATABASE_CLIENTS } from '../catalog/clients.js';

/** These options send a request elsewhere than to the host of its URL. */
const REDIRECTS = /^(?:-x|--proxy|--resolve|--connect-to|--unix-socket)(?:=|$)/;
/** The value after one of these options is a file or data, and no host. */
const TAKES_VALUE = /^(?:-[a-zA-Z]*[oOdFHeuAT]|--(?:output|data|post|body|form|header|json|referer|user)[\w-]*)$/;
const DOMAINS = ['', '.svc', '.svc.cluster.local', '.svc.cluster.local.'];
const HOST = /^(?:https?:\/\/)?(?:[^/@]*@)?([^/:?]+)/;

function hostsOf(program: string, args: readonly string[], headless: boolean): readonly string[] {
  if (program === 'dig') return headless && args.includes('+short') ? args : [];
  if (RESOLVERS.has(program)) return headless && (program !== 'getent' || /hosts/.test(args[0] ?? '')) ? args : [];
  if (NETCATS.has(program)) return args.some((arg) => /^-[a-z]*[ul]/.test(arg)) ? [] : args;
  if (DATABASE_CLIENTS.has(program))
    return optionValues(args).flatMap(([name, value]) => (/^(?:-h|--host)$/.test(name) ? value : []));
  if (!HTTP_CLIENTS.has(program) || args.some((arg) => REDIRECTS.test(arg))) return [];
  return args.flatMap((arg, index) => (TAKES_VALUE.test(args[index - 1] ?? '') ? [] : (HOST.exec(arg)?.[1] ?? [])));
}

/** The calls that need a ready pod behind this Service, by any of its names in DNS. */
export function callsTo({ name, headless }: SelectingService, namespace: string | undefined): FailingCalls {
  const namespaces = namespace === undefined ? [OWN_NAMESPACE] : [OWN_NAMESPACE, namespace];
  const names = new Set([name, ...namespaces.flatMap((each) => DOMAINS.map((domain) => `${name}.${each}${domain}`))]);
  // A StatefulSet's pod has a name under its headless Service, such as `ring-0.ring`.
  const isOwn = (host: string): boolean =>
    names.has(host) || (headless && names.has(host.replace(/^[\w-]+-\d+\./, '')));
  return (program, args) => hostsOf(program, args, headless).some(isOwn);
}
