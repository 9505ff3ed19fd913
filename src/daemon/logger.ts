import { type DestinationStream, destination, type Logger, pino, stdTimeFunctions } from 'pino';
import type { LogLevel } from './levels.js';

export type { Logger };

/** Lines are written in batches. If the reader stalls, lines past `maxLength` are dropped rather than hold us up. */
const STANDARD_OUTPUT = { dest: 1, sync: false, minLength: 4096, periodicFlush: 100, maxLength: 4 * 1024 * 1024 };

/** One JSON line for each event, on standard output unless another stream is given. */
export function createLogger(level: LogLevel = 'info', to: DestinationStream = destination(STANDARD_OUTPUT)): Logger {
  const formatters = { level: (label: string) => ({ level: label }) };
  return pino({ level, base: null, timestamp: stdTimeFunctions.isoTime, formatters }, to);
}
