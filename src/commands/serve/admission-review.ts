// Reads and writes the AdmissionReview of admission.k8s.io/v1.
import * as z from 'zod';
import { GracekeeperError } from '../../base/errors.js';
import { extentOf } from '../../base/json.js';
import type { GiveUpReason } from './decision.js';

const API_VERSION = 'admission.k8s.io/v1';
const KIND = 'AdmissionReview';
/** A CronJob's managedFields, the deepest thing in a real review, reach about 20. */
const MAX_DEPTH = 100;
/** A parsed value takes up to 30 times the room of its text, so a limit on bytes alone does not bound memory. */
const MAX_VALUES = 1_000_000;
/** The API server stores every audit annotation with the request's audit event, so ours are kept short. */
export const MAX_ANNOTATION_LENGTH = 1024;

// z.array() would build an issue for every wrong item, however many there are.
const strings = z.custom<string[]>(
  (value) => Array.isArray(value) && value.every((item) => typeof item === 'string'),
  'expected a list of strings',
);

const requestSchema = z.object({
  uid: z.string().min(1).max(256),
  operation: z.enum(['CREATE', 'UPDATE', 'DELETE', 'CONNECT']),
  kind: z.object({ kind: z.string() }).optional(),
  subResource: z.string().optional(),
  name: z.string().optional(),
  namespace: z.string().optional(),
  userInfo: z.object({ username: z.string().optional(), groups: strings.optional() }).optional(),
  object: z.unknown().optional(),
  oldObject: z.unknown().optional(),
  dryRun: z.boolean().nullish(),
});
const reviewSchema = z.compile(
  z.object({ apiVersion: z.literal(API_VERSION), kind: z.literal(KIND), request: requestSchema }),
);

/** The fields of the API server's request that the webhook reads, and the number of JSON values in all of it. */
export type AdmissionRequest = z.infer<typeof requestSchema> & { values: number };

/** The response to the API server, without the `uid` that it echoes. */
export interface AdmissionResponse {
  allowed: boolean;
  status?: { code: number; reason: string; message: string };
  warnings?: string[];
  auditAnnotations?: Record<string, string>;
  patchType?: 'JSONPatch';
  /** The JSON Patch, in base64. */
  patch?: string;
}

/** A request that gets an HTTP error in place of a review. Its message never quotes the body, so it is safe to log. */
export class BadRequest extends GracekeeperError {
  constructor(
    readonly statusCode: number,
    message: string,
    /** This is set where the request may be a sound review, and we are the ones who cannot take it. */
    readonly gaveUp?: GiveUpReason,
  ) {
    super('refused', message);
  }
}

export function readRequest(body: Buffer): AdmissionRequest {
  const { values, depth } = extentOf(body);
  if (depth > MAX_DEPTH) throw new BadRequest(400, `the body is nested more than ${MAX_DEPTH} deep`, 'too-large');
  if (values > MAX_VALUES) throw new BadRequest(413, `the body holds more than ${MAX_VALUES} values`, 'too-large');
  const { data, error } = reviewSchema.safeParse(parseBody(body));
  if (data) return { values, ...data.request };
  // Neither the paths nor the messages of this schema hold anything of the input.
  const causes = error.issues.slice(0, 3).map(({ path, message }) => `${path.join('.') || 'top level'}: ${message}`);
  throw new BadRequest(400, `the body is not an ${KIND} request of ${API_VERSION}: ${causes.join('; ')}`);
}

export function writeResponse(uid: string, response: AdmissionResponse): string {
  return JSON.stringify({ apiVersion: API_VERSION, kind: KIND, response: { uid, ...response } });
}

function parseBody(body: Buffer): unknown {
  if (body.length === 0) throw new BadRequest(400, 'the body is empty');
  try {
    return JSON.parse(body.toString());
  } catch (error) {
    // V8's message quotes the text around the error, which may be an env value. Only its position is passed on.
    const position = error instanceof SyntaxError ? / at position (\d+)[^"]*$/.exec(error.message)?.[1] : undefined;
    throw new BadRequest(400, `the body is not JSON${position ? ` (at character ${position})` : ''}`);
  }
}
