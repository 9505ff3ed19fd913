// Limits on input, each far above real use.

/** Containers in a pod, and init containers likewise. A pod with more is not read. */
export const MAX_CONTAINERS = 500;

/** Characters in a shell script. Of a longer one the answer is "cannot tell". */
export const MAX_SCRIPT_LENGTH = 64 * 1024;

/** Nested commands, calls and substitutions in a shell script. Of a deeper one the answer is "cannot tell". */
export const MAX_SCRIPT_DEPTH = 64;

/** The API server cuts a warning to this many characters once a response holds many. */
export const MAX_MESSAGE_LENGTH = 256;
