const MIB = 1024 * 1024;

/** These limits are far above real use: the API server stores no object over 3 MiB, and a CRD's schema nests about 40 deep. */
export const MAX_FILE_BYTES = 64 * MIB;
export const MAX_DEPTH = 200;

/** The most values in one document, since a document is held in memory whole. */
export const MAX_VALUES = 4_000_000;

/** What a file's aliases may add to it when they are written out, each value counting as at least 16 bytes. */
export const MAX_ALIAS_BYTES = 16 * MIB;

/** How much more a file may grow, as aliases are written out and lines are indented. Its documents share one budget. */
export interface ExpansionBudget {
  aliasBytes: number;
  indentationBytes: number;
}

export function fullBudget(): ExpansionBudget {
  return { aliasBytes: MAX_ALIAS_BYTES, indentationBytes: MAX_FILE_BYTES };
}

export function inMebibytes(bytes: number): string {
  return `${bytes / MIB} MiB`;
}
