import { type DestinationStream, destination, type Logger, pino, stdTimeFunctions } from 'pino';
import type { LogLevel } from './levels.js';

export type { Logger };

const BATCH_LENGTH = 32 * 1024;
const BATCH_MS = 100;
const MAX_UNWRITTEN_BYTES = 4 * 1024 * 1024;

/** One JSON line for each event, on standard output unless another stream is given. */
export function createLogger(level: LogLevel = 'info', stream: DestinationStream = bufferedStandardOutput()): Logger {
  return pino(
    {
      level,
      base: null,
      timestamp: stdTimeFunctions.isoTime,
      formatters: { level: (label) => ({ level: label }) },
    },
    stream,
  );
}

// A write for each line would cost more than a review does. If the reader stalls, lines past `maxLength` are dropped
// rather than stall or grow the process. pino flushes the rest at exit.
function bufferedStandardOutput(): DestinationStream {
  const output = destination({ dest: 1, sync: false, maxWrite: 2 * BATCH_LENGTH, maxLength: MAX_UNWRITTEN_BYTES });
  let batch = '';
  const flush = (): void => {
    if (batch !== '') output.write(batch);
    batch = '';
  };
  setInterval(flush, BATCH_MS).unref();
  process.on('beforeExit', flush).prependListener('exit', flush);
  return {
    write(line) {
      batch += line;
      if (batch.length >= BATCH_LENGTH) flush();
    },
  };
}
