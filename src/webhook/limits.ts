const MIB = 1024 * 1024;

/** The API server takes objects of 3 MiB, and a review of an update holds two. */
export const MAX_BODY_BYTES = 8 * MIB;
/** A CronJob's managedFields, the deepest thing in a real review, reach about 20. */
export const MAX_DEPTH = 100;
/** Parsed, a value takes up to 30 times the room of its text, so bytes alone do not bound memory. */
export const MAX_VALUES = 1_000_000;
/** A longer body is reviewed on another thread, so that it holds up no other request. */
export const LARGE_BODY_BYTES = 256 * 1024;
/** What all large bodies together may hold, while they arrive, wait and are reviewed. */
export const LARGE_BODIES_BYTES = 32 * MIB;

/** Of that thread. It has room for any body within the limits above, and running out ends only the one review. */
export const LARGE_REVIEW_HEAP_MIB = 160;

/** For each route: the rollouts whose last pod is remembered, and the largest review of one. */
export const MAX_REMEMBERED_PODS = 32;
export const MAX_REMEMBERED_BODY_BYTES = 64 * 1024;

export const MAX_CONNECTIONS = 4096;
/** The longest `timeoutSeconds` that a webhook can have: after that, nobody is waiting for the answer. */
export const REQUEST_TIMEOUT_MS = 30_000;
/** Above the API server's 90 s. It does not send a review again if we close a connection just as it uses it. */
export const KEEP_ALIVE_MS = 120_000;

/** Past this total the API server cuts and drops warnings without saying so. */
export const MAX_WARNINGS_LENGTH = 4096;
/** Every audit annotation is stored with the request's audit event. */
export const MAX_ANNOTATION_LENGTH = 1024;
