// Where well-known servers are told how long to drain.

/** A well-known server whose drain has a name that does not say what it is, or is set in a file. */
interface DrainingServer {
  /** Matches its program, and the last part of its image's name. */
  readonly name: RegExp;
  readonly flag?: RegExp;
  /** Matches the name of its configuration file. */
  readonly file?: RegExp;
  /** Matches a line of that file, and captures the setting and its value. */
  readonly line?: RegExp;
  /** What a number with no unit counts in that file, if not seconds. */
  readonly unit?: 'ms';
}

/** A server is listed only if the setting applies on SIGTERM, or on the signal that its own image is stopped with. */
export const DRAINING_SERVERS: readonly DrainingServer[] = [
  {
    name: /^sidekiq(?:swarm)?$/,
    flag: /^(?:-t|--timeout)$/,
    file: /^sidekiq\.ya?ml$/,
    line: /^:?(timeout): +(\d+) *$/m,
  },
  { name: /^gunicorn$/, file: /^gunicorn[\w.-]*\.py$/, line: /^(graceful_timeout) *= *(\d+) *(?:#|$)/m },
  {
    name: /^(?:nginx|openresty)(?:-unprivileged)?$/,
    file: /^nginx\.conf$/,
    line: /^ *(worker_shutdown_timeout) +(\w+) *;/m,
  },
  { name: /^haproxy$/, file: /^haproxy\.cfg$/, line: /^[ \t]*(hard-stop-after)[ \t]+(\w+)/m, unit: 'ms' },
  { name: /^coredns$/, file: /^Corefile$/, line: /^[ \t]*(lameduck) +(\w+)/m },
  { name: /^fluent-bit$/, file: /^fluent-bit\.conf$/, line: /^[ \t]*(grace) +(\d+) *$/im },
  { name: /^traefik$/, file: /^traefik\.(?:ya?ml|toml)$/, line: /^ *(graceTimeOut) *[:=] *["']?(\w+)/m },
  { name: /^pgdog$/, file: /^pgdog\.toml$/, line: /^ *(shutdown_timeout) *= *([\d_]+)/m, unit: 'ms' },
  { name: /^pgcat$/, file: /^pgcat\.toml$/, line: /^ *(shutdown_timeout) *= *([\d_]+)/m, unit: 'ms' },
  // Spring Boot has no program or image of its own, and its setting's name says enough.
  {
    name: /^/,
    file: /^application\.(?:ya?ml|properties)$/,
    line: /^ *(?:spring\.)?(?:lifecycle\.)?(timeout-per-shutdown-phase) *[:=] *["']?(\w+)/m,
    unit: 'ms',
  },
];
