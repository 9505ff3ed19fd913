// Says in a finding which ConfigMap, Secret or part of an image it depends on.
import { printable, quote, truncate } from '../../base/text.js';
import type { Origin } from '../container/origin.js';
import type { AnalysedPod } from '../container/pod.js';
import type { Finding } from './finding.js';

/** These rules are about the time that a hook takes, so they point to its slowest line. */
const ABOUT_TIME = ['prestop-over-grace', 'poststart-unbounded', 'limit-too-short'];
const MAX_NAMED = 3;
const MAX_PATH_LENGTH = 120;

export function describeOrigin({ fact, name, line }: Origin): string {
  if (fact !== 'images') return `${fact === 'secrets' ? 'Secret' : 'ConfigMap'} ${quote(name)}`;
  return `${truncate(printable(name), MAX_PATH_LENGTH)}${line === undefined ? '' : `, line ${line},`} in the image`;
}

/** A fault at a hook that gives no origins of its own depends on whatever was read for that hook. */
export function withOrigins(finding: Finding, { hooks }: AnalysedPod): Finding {
  const { rule, container, path } = finding;
  const hook = hooks.find((each) => each.container.name === container && each.name === path.at(-1));
  const origins = finding.origins ?? (ABOUT_TIME.includes(rule) ? hook?.originsOfTime : hook?.origins);
  const [first] = origins ?? [];
  if (!origins || !first) return finding;
  const names = [...new Set(origins.map(describeOrigin))];
  const more = names.length > MAX_NAMED ? ` and ${names.length - MAX_NAMED} more` : '';
  const message = `${finding.message} See ${names.slice(0, MAX_NAMED).join(' and ')}${more}.`;
  return { ...finding, message, origins, restsOn: finding.restsOn ?? first.fact };
}
