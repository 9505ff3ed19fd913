// Servers whose images bring a client, which calls the server in its own container unless it is told otherwise.

/** A well-known server. */
export interface Server {
  /** Matches the last part of its image's name, and the programs that start it. */
  readonly name: RegExp;
  /** Matches a client's command line that needs the server. */
  readonly client: RegExp;
  /** The variables that may send the client elsewhere. */
  readonly addressVariables: readonly string[];
}

function server(name: RegExp, client: RegExp, ...addressVariables: string[]): Server {
  return { name, client, addressVariables };
}

const SERVERS: readonly Server[] = [
  server(/^ollama$/, /^ollama (?:pull|push|run|create|list|ls|ps|show|cp|rm)\b/, 'OLLAMA_HOST'),
  server(/^(?:redis|valkey|keydb)(?:-stack)?(?:-server)?$/, /^(?:redis|valkey|keydb)-cli (?!--cluster)/),
  server(
    /^(?:postgres(?:ql)?|postgis|pgvector|timescaledb)$/,
    /^(?:psql|createdb|createuser|pg_restore(?! -l| --list))\b/,
    'PGHOST',
    'PGSERVICE',
  ),
  server(/^(?:mysqld?|mariadbd?|percona)(?:-server)?$/, /^(?:mysql|mariadb)(?:-?admin)?(?: |$)/, 'MYSQL_HOST'),
  server(/^mongo(?:db?)?$/, /^mongo(?:sh|import|restore)?(?:$| (?!--nodb|\S+:\d))/),
  server(/^rabbitmq(?:-server)?$/, /^rabbitmq(?:ctl|admin) (?!version|hash_password|encode|decode)/),
  server(/^(?:cassandra|scylla)$/, /^(?:cqlsh -|nodetool )/, 'CQLSH_HOST'),
  server(/^etcd$/, /^etcdctl (?!version|snapshot (?:status|restore))/, 'ETCDCTL_ENDPOINTS'),
  server(
    /^(?:vault|openbao|bao)$/,
    /^(?:vault|bao) (?:operator(?! diagnose)|secrets|auth|policy (?!fmt)|kv|write|read|login|status)\b/,
    'VAULT_ADDR',
    'BAO_ADDR',
  ),
  server(/^consul$/, /^consul (?:kv|acl|join|members|services|config|operator)\b/, 'CONSUL_HTTP_ADDR'),
  server(/^influxdb?$/, /^influx (?!version|config)/, 'INFLUX_HOST'),
  server(/^clickhouse(?:-server)?$/, /^clickhouse[- ]client\b/, 'CLICKHOUSE_HOST'),
  server(/^cockroach$/, /^cockroach (?:sql|init|node)\b/, 'COCKROACH_HOST', 'COCKROACH_URL'),
  server(/^solr$/, /^solr (?:create|create_core|create_collection|post)\b/, 'SOLR_HOST'),
  server(/^neo4j$/, /^cypher-shell\b/, 'NEO4J_ADDRESS', 'NEO4J_URI'),
];

/**
 * The ports on which well-known servers and proxies listen by default, by the name of the program or the image. Ports
 * that any app may use, such as 80 and 8080, say nothing of who listens, and are left out.
 */
export const DEFAULT_PORTS: readonly (readonly [name: RegExp, ports: readonly number[]])[] = [
  [/^(?:redis|valkey|keydb)(?:-stack)?(?:-server)?$/, [6379]],
  [/^(?:postgres(?:ql)?|postgis|pgvector|timescaledb|pgpool)$/, [5432]],
  [/^(?:pgbouncer|pgcat|pgdog|odyssey)$/, [6432, 5432]],
  [/^(?:mysqld?|mariadbd?|percona)(?:-server)?$/, [3306]],
  [/^proxysql$/, [6033]],
  [/^mongo(?:db?)?$/, [27017]],
  [/^memcached$/, [11211]],
  [/^rabbitmq(?:-server)?$/, [5672, 15672]],
  [/^nats(?:-server)?$/, [4222]],
  [/^(?:elasticsearch|opensearch)$/, [9200]],
  [/^(?:cassandra|scylla)$/, [9042]],
  [/^etcd$/, [2379]],
  [/^(?:vault|openbao|bao)$/, [8200]],
  [/^consul$/, [8500]],
  [/^ollama$/, [11434]],
  [/^daprd$/, [3500, 50001]],
  [/^opa$/, [8181]],
  [/^clam(?:av|d)$/, [3310]],
  [/^(?:opentelemetry-collector|otelcol|aws-otel-collector)/, [4317, 4318]],
];

/** The last part of an image's name, such as `redis` of `docker.io/library/redis:8`. */
export function imageName(image: string | null | undefined): string {
  const [reference = ''] = (image ?? '').split('@', 1);
  return reference.slice(reference.lastIndexOf('/') + 1).split(':', 1)[0] ?? '';
}

/** Whether a client tries again by itself until its server answers. */
export function retriesByItself(program: string, args: readonly string[]): boolean {
  if (program === 'cockroach') return args[0] === 'init';
  if (/^(?:mysql|mariadb-)admin$/.test(program) && args.some((arg) => /^-w\d*$/.test(arg))) return true;
  // RabbitMQ's await_startup makes one call, which fails if the Erlang node is not up yet.
  return [program, ...args].some(
    (word) =>
      (word === program || !word.includes('/')) &&
      /wait|retry|retries|^--tries/i.test(word) &&
      !word.startsWith('await_'),
  );
}

export function serverOfClient(program: string, args: readonly string[]): Server | undefined {
  if (args.includes('--version') || args.includes('--help')) return undefined;
  const line = [program, ...args.slice(0, 2)].join(' ');
  return SERVERS.find(({ client }) => client.test(line));
}
