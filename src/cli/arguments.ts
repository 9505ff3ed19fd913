// Parsers of flag values that the cluster commands share.
import { InvalidArgumentError } from 'commander';
import { parseDuration } from '../base/duration.js';

/** Node takes an empty host, as from a shell variable that is not set, to mean every address. */
export function address(text: string): string {
  if (text === '') throw new InvalidArgumentError('It must be an address, such as 127.0.0.1, or 0.0.0.0 for all.');
  return text;
}

export function port(text: string): number {
  if (!/^\d{1,5}$/.test(text) || Number(text) > 65535) throw new InvalidArgumentError('It must be from 0 to 65535.');
  return Number(text);
}

export function duration(least: number, greatest: number): (text: string) => number {
  return (text) => {
    const seconds = parseDuration(text);
    if (seconds !== undefined && seconds >= least && seconds <= greatest) return seconds;
    throw new InvalidArgumentError(`It must be a duration from ${least}s to ${greatest / 3600}h, such as 30s or 5m.`);
  };
}

export function objectName(text: string): string {
  if (/^[a-z0-9]([a-z0-9.-]{0,251}[a-z0-9])?$/.test(text)) return text;
  throw new InvalidArgumentError('It must be a Kubernetes name: lower-case letters, digits, "-" and ".".');
}

/** A workload as the user typed it, such as `deploy` and `web`. */
export interface NamedWorkload {
  readonly type: string;
  readonly name: string;
}

export function namedWorkload(text: string): NamedWorkload {
  const [, type, name] = /^([a-z][a-z0-9.-]{0,252})\/([^/]+)$/i.exec(text) ?? [];
  if (type && name) return { type, name: objectName(name) };
  throw new InvalidArgumentError('Write it as KIND/NAME, such as deploy/web.');
}
