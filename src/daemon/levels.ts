/** The levels are kept apart from the logger, so that the command line can offer them without loading pino. */
export const LOG_LEVELS = ['debug', 'info', 'warn', 'error', 'silent'] as const;

/** The least severe kind of line that is logged. */
export type LogLevel = (typeof LOG_LEVELS)[number];
