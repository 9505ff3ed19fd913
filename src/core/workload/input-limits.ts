// Limits on input, each far above real use.

/** The most containers in a pod, and likewise the most init containers. A pod with more is not read. */
export const MAX_CONTAINERS = 500;

/** The most characters in a shell script. For a longer one the answer is "cannot tell". */
export const MAX_SCRIPT_LENGTH = 64 * 1024;

/** How deeply commands, calls and substitutions may nest in a script. For a deeper one the answer is "cannot tell". */
export const MAX_SCRIPT_DEPTH = 64;

/** The API server cuts a warning to this many characters once a response holds many. */
export const MAX_MESSAGE_LENGTH = 256;
