// The proxies and agents that are in a pod only to serve the app, those of service meshes included.
import { wordSet } from './programs.js';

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

export const MESH_PROGRAMS = ['linkerd-await', 'pilot-agent'];

export const MESH_CONTAINERS = wordSet('istio-proxy linkerd-proxy kuma-sidecar consul-dataplane');
