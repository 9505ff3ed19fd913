// Finds the network calls of a hook that go to a port of its own pod.
import { optionValues } from '../shell/declared-time.js';
import { HTTP_CLIENTS } from '../catalog/programs.js';
import { retriesByItself, serverOfClient, type Server } from '../catalog/servers.js';
import type { FailingCalls, OpaqueCall } from '../shell/trace.js';
import { isKnown } from '../shell/value.js';
import { CLIENT_PORTS, NETCATS, RUNS_ELSEWHERE, CALLS_NO_SERVER } from '../catalog/clients.js';

const LOOPBACK = String.raw`localhost|127\.0\.0\.1|0\.0\.0\.0|\[::1\]`;
const IS_LOOPBACK = new RegExp(`^(?:${LOOPBACK}|::1)$`);
const HAS_LOOPBACK = new RegExp(`${LOOPBACK}|^::1$`);
const LOOPBACK_PORT = new RegExp(String.raw`(?<![\w.-])(?:${LOOPBACK}):\d{1,5}(?!\w)`, 'g');
const LOOPBACK_URL = new RegExp(`^(?:(https?)://)?(?:${LOOPBACK})(?:/|$)`);

/** An address after one of these options, or given to one of these commands, is passed on rather than called. */
const SENDS_DATA = /^(?:-[dFHe]|--(?:data|post-data|body|form|header|json|referer)[\w-]*)(?:=|$)/;
const CONFIGURES = /^--?[\w.-]{0,40}(?:listen|bind|upstream|backend|forward|proxy)/i;
const ANNOUNCES = /regist|advertis|announc|^(?:add|join|set|config|configure)$/i;

export const SOME_PORT = 0;

/** A hook's call to a port on localhost, such as `curl localhost:8080/drain`. */
export interface LocalCall {
  /** It is `SOME_PORT` where the call names the local host and no port. */
  readonly port: number;
  /** The port is only a client's default, so the call may be meant for no container of the pod. */
  readonly assumed: boolean;
  /** The call is repeated, or waits, until the port answers. */
  readonly waits: boolean;
  /** The script cannot get on without an answer. */
  readonly needed: boolean;
  /** At most a fixed sleep comes before the call. */
  readonly immediate: boolean;
  /** The script goes on to something else if the call fails. */
  readonly mayFail: boolean;
}

export function isLoopback(host: string): boolean {
  return IS_LOOPBACK.test(host);
}

export function mentionsLoopback(text: string): boolean {
  return HAS_LOOPBACK.test(text);
}

export function loopbackPortsIn(text: string): number[] {
  return text.match(LOOPBACK_PORT)?.map((address) => Number(address.slice(address.lastIndexOf(':') + 1))) ?? [];
}

type Target = Pick<LocalCall, 'port' | 'assumed'>;
type Invocation = Pick<OpaqueCall, 'program' | 'args'>;

function portOfClient({ program, args }: Invocation): Target | undefined {
  const options = optionValues(args);
  const value = (name: RegExp): string | undefined => options.find(([option]) => name.test(option))?.[1];
  const host = args.find((arg) => /^-h./.test(arg))?.slice(2) ?? value(/^(?:-h|--host(?:name)?)$/);
  const remote = host !== undefined && !isLoopback(host);
  if (remote || args.some((arg) => arg.includes('://'))) return undefined;
  const given = Number(value(program.startsWith('m') ? /^(?:-P|--port)$/ : /^(?:-p|--port)$/));
  const port = given || CLIENT_PORTS.get(program);
  if (port === undefined || (!CLIENT_PORTS.has(program) && !isLoopback(host ?? ''))) return undefined;
  return { port, assumed: host === undefined && !(given && program.endsWith('-cli')) };
}

function passesOn(option: string): boolean {
  return SENDS_DATA.test(option) || CONFIGURES.test(option);
}

function namesLocalHost(program: string, addresses: readonly string[]): boolean {
  return !CALLS_NO_SERVER.has(program) && addresses.some((arg) => isLocalAddress(arg.replace(/^--?\w[\w-]*=|^-h/, '')));
}

function targetOf(call: Invocation): Target | undefined {
  const { program, args } = call;
  const url = HTTP_CLIENTS.has(program) ? args.map((arg) => LOOPBACK_URL.exec(arg)).find(Boolean) : undefined;
  const afterHost = NETCATS.has(program) && args.some(isLoopback) ? Number(args[args.findIndex(isLoopback) + 1]) : 0;
  if (!HTTP_CLIENTS.has(program) && [program, ...args].some((word) => ANNOUNCES.test(word))) return undefined;
  const addresses = args.filter((arg, index) => !passesOn(arg) && !passesOn(args[index - 1] ?? ''));
  const port = loopbackPortsIn(addresses.join(' '))[0] ?? (url ? (url[1] === 'https' ? 443 : 80) : afterHost);
  if (port) return { port, assumed: false };
  return portOfClient(call) ?? (namesLocalHost(program, addresses) ? { port: SOME_PORT, assumed: false } : undefined);
}

/** Picks out the calls that go to one local port. */
export function callsToPort(port: number): FailingCalls {
  return (program, args) => targetOf({ program, args })?.port === port;
}

/** A call of a known server's own client that names no other host, such as `ollama pull`. */
export interface ClientCall extends Pick<LocalCall, 'waits' | 'immediate' | 'mayFail'> {
  readonly server: Server;
}

const ADDRESS_OPTION =
  /^(?:-[hHn]|--?(?:host|hostname|addr|address|http-addr|endpoints?|url|uri|server|node|context))$/;
/** These clients take an address as an operand, or after an option that means something else to the others. */
const TAKES_ADDRESS = /^(?:psql|pg_restore|mongo|mongosh|cqlsh|cypher-shell)$/;

function isLocalAddress(address: string): boolean {
  return LOOPBACK_URL.test(address) || loopbackPortsIn(address).length > 0;
}

function mayCallElsewhere({ program, args }: OpaqueCall): boolean {
  const mayBeAddress = (arg: string, index: number): boolean => {
    if (arg.includes('://') || /^-h[^=]|\bhost=/.test(arg)) return !isLocalAddress(arg.replace(/^-h/, ''));
    const before = args[index - 1] ?? '';
    if (isKnown(arg.slice(0, 1))) return false;
    if (index === 0 || (program.endsWith('-cli') && before === '-u')) return true;
    return TAKES_ADDRESS.test(program) && !/^(?:-[Uupcf]|--(?:user|username|password|eval))$/.test(before);
  };
  return (
    args.some(mayBeAddress) ||
    optionValues(args).some(([name, value]) => ADDRESS_OPTION.test(name) && !isLocalAddress(value))
  );
}

/** The foreground calls of known clients. `exported` names the variables that the script sets for its programs. */
export function clientCalls(calls: readonly OpaqueCall[], exported: ReadonlySet<string>): ClientCall[] {
  return calls.flatMap((call) => {
    const { program, args, inLoop, inBackground, immediate, mayFail } = call;
    const server = inBackground ? undefined : serverOfClient(program, args);
    if (!server || server.addressVariables.some((name) => exported.has(name)) || mayCallElsewhere(call)) return [];
    return { server, waits: inLoop || retriesByItself(program, args), immediate, mayFail };
  });
}

/** The foreground calls that go to a port of the pod. */
export function localCalls(calls: Iterable<OpaqueCall>): LocalCall[] {
  const found: LocalCall[] = [];
  const asked = new Set<number>();
  for (const call of calls) {
    const target = call.inBackground || RUNS_ELSEWHERE.has(call.program) ? undefined : targetOf(call);
    if (!target) continue;
    const { program, args, inLoop, immediate, tested, mayFail } = call;
    const saysWait = retriesByItself(program, args);
    const isClient = [HTTP_CLIENTS, NETCATS, CLIENT_PORTS].some((clients) => clients.has(program));
    // A script that first asks whether the port answers can do without it.
    const optional = call.optional || asked.has(target.port);
    if (tested && !inLoop) asked.add(target.port);
    // A client of PostgreSQL or MySQL that names no host uses a socket file, which another container does not share.
    const usesPort = !target.assumed || program.endsWith('-cli');
    const needed = usesPort && (saysWait || (tested ? inLoop : isClient && !optional));
    found.push({ port: target.port, assumed: target.assumed, waits: inLoop || saysWait, needed, immediate, mayFail });
  }
  return found;
}
