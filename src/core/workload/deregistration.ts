import type { Labels } from './workload.js';

const TARGET_GROUP_ATTRIBUTE = /(?:^|,)\s*deregistration_delay\.timeout_seconds\s*=\s*(\d{1,9})\s*(?:,|$)/;
const SECONDS = /^(\d{1,9})$/;

/** The annotations of a Service or an Ingress that say for how long a load balancer drains a target that leaves. */
const DECLARATIONS: readonly (readonly [annotation: string, seconds: RegExp])[] = [
  ['alb.ingress.kubernetes.io/target-group-attributes', TARGET_GROUP_ATTRIBUTE],
  ['service.beta.kubernetes.io/aws-load-balancer-target-group-attributes', TARGET_GROUP_ATTRIBUTE],
  ['service.beta.kubernetes.io/aws-load-balancer-connection-draining-timeout', SECONDS],
  ['service.beta.kubernetes.io/alibaba-cloud-loadbalancer-connection-drain-timeout', SECONDS],
  ['appgw.ingress.kubernetes.io/connection-draining-timeout', SECONDS],
];

/** The deregistration time that these annotations declare, in seconds. */
export function declaredDeregistration(annotations: Labels): number | undefined {
  for (const [annotation, pattern] of DECLARATIONS) {
    const seconds = pattern.exec(annotations[annotation] ?? '')?.[1];
    if (seconds) return Number(seconds);
  }
  return undefined;
}
