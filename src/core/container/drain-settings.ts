// The settings that say how long a program goes on working once it has been asked to stop.
import { optionValues, parseAnyDuration } from '../shell/declared-time.js';
import type { OpaqueCall } from '../shell/trace.js';

/** Every name that `drainSeconds` accepts has one of these words, so a text without them needs no closer look. */
export const MENTIONS_STOPPING = /shutdown|drain|grace|term/i;
const OWN_DRAIN =
  /(?:shutdown|graceful|sigterm|(?:termination|connection)drain|^drain|^term)(?:grace)?(?:timeout|period|delay|duration|wait)|gracetimeout$|timeoutpershutdown|timeoutgracefulshutdown/;
/**
 * Settings of much the same name say how to stop a node, a machine or another pod, when to shut down unasked, or how
 * long to allow for a start, a login or Envoy's hot restart.
 */
const NOT_ON_SIGTERM =
  /node|pod|evict|^vm|guest|instance|idle|auto|inactiv|cull|startup|login|session|parent|^drainduration$/;

function lettersOf(name: string): string {
  return name.toLowerCase().replace(/[^a-z]/g, '');
}

/** A setting's value in seconds. A bare number takes its unit from the setting's name. */
export function secondsOf(name: string, value: string): number | undefined {
  const seconds = parseAnyDuration(value);
  if (seconds === undefined || !/^\d+$/.test(value)) return seconds;
  if (/(?:ms|millis|milliseconds)$/.test(lettersOf(name))) return seconds / 1000;
  // With no unit anywhere, a large number is as likely to be milliseconds.
  return seconds < 1000 || /(?:secs?|seconds)$/.test(lettersOf(name)) ? seconds : undefined;
}

/** The drain that a flag or a variable declares, if it is named like `--shutdown-timeout`. */
export function drainSeconds(name: string, value: string): number | undefined {
  const letters = lettersOf(name);
  return OWN_DRAIN.test(letters) && !NOT_ON_SIGTERM.test(letters) ? secondsOf(name, value) : undefined;
}

/** In a file, a setting that only says "drain" is as often about connections or queues while the program runs. */
const ON_SHUTDOWN = /shutdown|graceful|sigterm/i;
const SETTING_LINE =
  /^([ \t]*)(?:export )?["']?([\w.-]{1,100})["']?[ \t]*[:= ][ \t]*["']?([\w.]{0,20})["']?[,;]?[ \t]*(?:#.*|\{)?\r?$/gm;

/**
 * The drains in a configuration file of lines such as `key: value`, `key = value` or `"key": value`, where the value or
 * the key gives the unit. A key such as `timeout` takes its meaning from the block that it is in.
 */
export function drainsInFile(text: string): [name: string, seconds: number | undefined][] {
  if (!ON_SHUTDOWN.test(text)) return [];
  let block = { name: '', indent: -1 };
  return [...text.matchAll(SETTING_LINE)].flatMap(([, { length: indent } = '', key = '', value = '']) => {
    if (value === '') block = { name: key, indent };
    const name = !ON_SHUTDOWN.test(key) && indent > block.indent && block.name ? `${block.name}.${key}` : key;
    const hasUnit = /\d.*[a-z]/i.test(value) || /(?:ms|millis|secs?|seconds)$/.test(lettersOf(key));
    return hasUnit && ON_SHUTDOWN.test(name) ? [[name, drainSeconds(name, value)]] : [];
  });
}

const DRAINS = /drain|graceful|shutdown|evacuate|decommission/i;
/** These act on other pods or nodes, whose work goes on when the hook is killed. */
const CLUSTER_CLIENTS = /^(?:kubectl|oc)$/;

/** The time by which a hook's own flags say that its drain is over, as in `appctl drain --timeout=120s`, or 0. */
export function hookDrainSeconds(calls: readonly OpaqueCall[]): number {
  let longest = 0;
  for (const { program, args, timeouts, leastBefore, inBackground } of calls) {
    if (inBackground || CLUSTER_CLIENTS.test(program) || ![program, ...args].some((word) => DRAINS.test(word)))
      continue;
    const named = optionValues(args).reduce((most, [name, value]) => Math.max(most, drainSeconds(name, value) ?? 0), 0);
    // An HTTP client's timeout guards against a hang, and says nothing of how long the drain takes.
    const seconds = named || (/^(?:curl|wget)$/.test(program) || timeouts.longest >= 1000 ? 0 : timeouts.longest);
    if (seconds > 0 && leastBefore < Infinity) longest = Math.max(longest, leastBefore + seconds);
  }
  return longest;
}
