// The AdmissionReview of admission.k8s.io/v1, in both directions.
import * as z from 'zod';
import { parseBody } from './json.js';
import { Refusal } from './refusal.js';

const API_VERSION = 'admission.k8s.io/v1';
const KIND = 'AdmissionReview';

// Not z.array(), which builds an issue for every wrong item, however many there are.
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
const reviewSchema = z.object({ apiVersion: z.literal(API_VERSION), kind: z.literal(KIND), request: requestSchema });

export type AdmissionRequest = z.infer<typeof requestSchema>;

export interface AdmissionResponse {
  allowed: boolean;
  status?: { code: number; reason: string; message: string };
  warnings?: string[];
  auditAnnotations?: Record<string, string>;
  patchType?: 'JSONPatch';
  /** Base64. */
  patch?: string;
}

export function readRequest(body: Buffer): AdmissionRequest {
  const { data, error } = reviewSchema.safeParse(parseBody(body));
  if (data) return data.request;
  // Neither the paths nor the messages of this schema hold anything of the input.
  const causes = error.issues.slice(0, 3).map(({ path, message }) => `${path.join('.') || 'top level'}: ${message}`);
  throw new Refusal(400, `the body is not an ${KIND} request of ${API_VERSION}: ${causes.join('; ')}`);
}

/** The JSON of the answer, for any `uid`. */
export function writeResponse(response: AdmissionResponse): (uid: string) => string {
  const members = JSON.stringify(response).slice(1);
  return (uid) =>
    `{"apiVersion":"${API_VERSION}","kind":"${KIND}","response":{"uid":${JSON.stringify(uid)},${members}}`;
}
