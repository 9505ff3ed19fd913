// What can be told of a review from its text as that streams past, without parsing it or keeping it.
//
// The API server writes a review with no spaces, and its fields in a fixed order: the request's own, then `object`, then
// `oldObject`. It fills in a pod's grace period, which follows that of any probe. test/apiserver/tenant.test.js shows both.
import { IGNORE_ANNOTATION } from '../../core/index.js';
import { type AdmissionRequest, readRequest } from './admission-review.js';
import { BadRequest } from './bad-request.js';

/** What a skim has seen of the new object, or of the old one. */
export interface SkimmedObject {
  grace?: number;
  controlled?: true;
  ignoresGraceLimit?: true;
}

const HEAD_END = ',"object":{';
/** The request's own fields are short, but for the groups of a user who has many. */
const MAX_HEAD_BYTES = 64 * 1024;
const MAX_IGNORE_LENGTH = 1000;
/** A mark is shorter than this, so one that a chunk cuts in two is found with the next chunk. */
const OVERLAP = MAX_IGNORE_LENGTH + 100;
const MARKS = new RegExp(
  [
    String.raw`"(?<old>oldObject)":[{n]`,
    String.raw`"terminationGracePeriodSeconds":(?<grace>\d{1,19})(?=[,}])`,
    `"(?<controlled>controller)":true`,
    `"${IGNORE_ANNOTATION}":"[^"]{0,${MAX_IGNORE_LENGTH}}?(?<ignored>grace-over-limit)`,
  ].join('|'),
  'g',
);

/** Reads the fields that come before the object. It gives undefined for a body that does not begin as a review does. */
export function readHead(start: Buffer): AdmissionRequest | undefined {
  const end = start.subarray(0, MAX_HEAD_BYTES).indexOf(HEAD_END);
  if (end < 0) return undefined;
  try {
    return readRequest(Buffer.concat([start.subarray(0, end), Buffer.from('}}')]));
  } catch (error) {
    if (error instanceof BadRequest) return undefined;
    throw error;
  }
}

/** The skim of one body. */
export class Skim {
  /** The request without its objects, once that much has come. */
  head: AdmissionRequest | undefined;
  /** What came before the last `oldObject`. A key of that name inside an object comes before the object's spec. */
  object: SkimmedObject = {};
  /** What has come since. */
  oldObject: SkimmedObject = {};
  #start: Buffer | undefined = Buffer.alloc(0);
  #unread = '';

  write(chunk: Buffer): this {
    if (this.#start) {
      const start = Buffer.concat([this.#start, chunk.subarray(0, MAX_HEAD_BYTES)]);
      const isComplete = start.length >= MAX_HEAD_BYTES || start.includes(HEAD_END);
      if (isComplete) this.head = readHead(start);
      this.#start = isComplete ? undefined : start;
    }
    const text = this.#unread + chunk.toString('latin1');
    let readUpTo = 0;
    for (const { 0: mark, index, groups = {} } of text.matchAll(MARKS)) {
      if (groups['old']) [this.object, this.oldObject] = [{ ...this.object, ...this.oldObject }, {}];
      if (groups['grace']) this.oldObject.grace = Number(groups['grace']);
      if (groups['controlled']) this.oldObject.controlled = true;
      if (groups['ignored']) this.oldObject.ignoresGraceLimit = true;
      readUpTo = index + mark.length;
    }
    this.#unread = text.slice(Math.max(readUpTo, text.length - OVERLAP));
    return this;
  }
}
