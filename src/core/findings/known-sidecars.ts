// The proxies and agents that are in a pod only to serve the app, and the remedy that makes one a native sidecar.
import { move, set } from '../workload/edit.js';
import { isBefore } from '../workload/kubernetes-version.js';
import { specPath, type Container } from '../workload/workload.js';
import { choice, manual, type Remedy } from './remedy.js';
import type { RuleInput } from './rule.js';

export const DATABASE_PROXY = /cloud-?sql-proxy|gce-proxy|alloydb-auth-proxy/;

/** The images whose own entrypoint runs until it is signalled. */
export const RUNS_UNTIL_SIGNALLED: readonly RegExp[] = [
  DATABASE_PROXY,
  /(?:^|\/)proxyv2\b|linkerd[\w./-]{0,80}\/proxy\b|envoyproxy\/envoy\b|consul-dataplane|kuma-dp/,
  /(?:^|\/)(?:pgbouncer|proxysql|oauth2-proxy|kube-rbac-proxy|aws-sigv4-proxy)(?:[:@]|$)/,
  /(?:^|\/)(?:fluent-bit|fluentd|filebeat|promtail|jaeger-agent|aws-xray-daemon|statsd-exporter)(?:[:@]|$)/,
  /opentelemetry-collector|aws-otel-collector|aws-for-fluent-bit|cloudwatch-agent/,
  /(?:datadog(?:hq)?\/(?:agent|dogstatsd)|timberio\/vector|grafana\/(?:alloy|agent)|tailscale\/tailscale)(?:[:@]|$)/,
];

/** The container becomes the last init container, so it still starts after the others. `purpose` follows "so that". */
export function makeNative({ path }: Container, purpose: string, { workload, context }: RuleInput): Remedy {
  const advice = `Move it to initContainers with restartPolicy: Always, so that ${purpose}.`;
  if (isBefore(context.kubernetesVersion, 29)) return manual(`${advice} That takes Kubernetes 1.29.`);
  const end = workload.template.spec.initContainers?.length ?? 0;
  return choice(
    advice,
    set([...path, 'restartPolicy'], 'Always'),
    move(path, specPath(workload, 'initContainers', end)),
  );
}
