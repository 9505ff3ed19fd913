export const KEY_PREFIX = 'gracekeeper.dev/';

export const MODE_LABEL = `${KEY_PREFIX}mode`;
export const INJECT_LABEL = `${KEY_PREFIX}inject`;
export const IGNORE_ANNOTATION = `${KEY_PREFIX}ignore`;
export const IGNORE_REASON_ANNOTATION = `${KEY_PREFIX}ignore-reason`;
export const IGNORE_UNTIL_ANNOTATION = `${KEY_PREFIX}ignore-until`;
export const HOOK_OUTPUT_ANNOTATION = `${KEY_PREFIX}hook-output`;
export const DRAIN_DELAY_LABEL = `${KEY_PREFIX}drain-delay`;
export const HAND_OVER_ANNOTATION = `${KEY_PREFIX}poststart-hand-over`;
/** Marks the copy of a pod that `rehearse` makes, and names the workload that it is a copy of. */
export const REHEARSAL_ANNOTATION = `${KEY_PREFIX}rehearsal`;
export const TIMEOUT_ANNOTATIONS = {
  postStart: `${KEY_PREFIX}poststart-timeout`,
  preStop: `${KEY_PREFIX}prestop-timeout`,
} as const;
export const ON_TIMEOUT_ANNOTATIONS = {
  postStart: `${KEY_PREFIX}poststart-on-timeout`,
  preStop: `${KEY_PREFIX}prestop-on-timeout`,
} as const;

export const GRACE_FIELD = 'terminationGracePeriodSeconds';
export const DEADLINE_FIELD = 'activeDeadlineSeconds';
export const MIRROR_POD_ANNOTATION = 'kubernetes.io/config.mirror';
export const SERVICE_ACCOUNT_PATH = '/var/run/secrets/kubernetes.io/serviceaccount';

// Running pods carry the names below, so every later version has to go on reading them.

/** The record of added grace. It has a prefix of its own, since 0.1 takes an unknown setting for a typing error. */
export const GRACE_RECORD_ANNOTATION = `injected.${KEY_PREFIX}grace`;
/** Why the webhook left the sidecar out of a pod that asked for it. */
export const SKIPPED_ANNOTATION = `injected.${KEY_PREFIX}skipped`;
/** The name of both the injected container and the injected volume. */
export const INJECTED_NAME = 'gracekeeper';
export const MOUNT_PATH = '/.gracekeeper';
export const WRAPPER_NAME = 'gracekeeper-hook';
/** The wrapper as a hooked container sees it. */
export const WRAPPER_PATH = `${MOUNT_PATH}/${WRAPPER_NAME}`;
/** The wrapper in its own image, where the sidecar runs. */
export const WRAPPER_IMAGE_PATH = `/${WRAPPER_NAME}`;
