const MIB = 1024 * 1024;

/** Far above real use: the API server stores no object over 3 MiB, and a CRD's schema nests about 40 deep. */
export const MAX_FILE_BYTES = 64 * MIB;
export const MAX_DEPTH = 200;

/** In one document, which is held in memory whole. */
export const MAX_VALUES = 4_000_000;

/** What a file's aliases may add to it when they are written out, each value counting as at least 16 bytes. */
export const MAX_ALIAS_BYTES = 16 * MIB;

/** Work that a short text can multiply. The documents of a file share it, so many small ones gain nothing. */
export interface Budget {
  aliasBytes: number;
  reparsedCharacters: number;
}

export function fullBudget(): Budget {
  return { aliasBytes: MAX_ALIAS_BYTES, reparsedCharacters: 32 * MIB };
}

export function inMebibytes(bytes: number): string {
  return `${bytes / MIB} MiB`;
}
