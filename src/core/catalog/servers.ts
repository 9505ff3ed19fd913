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
    /^(?:psql|createdb|createuser|pg_restore)\b/,
    'PGHOST',
    'PGSERVICE',
  ),
  server(/^(?:mysqld?|mariadbd?|percona)(?:-server)?$/, /^(?:mysql|mariadb)(?:-?admin)?(?: |$)/, 'MYSQL_HOST'),
  server(/^mongo(?:db?)?$/, /^mongo(?:sh|import|restore)?(?:$| (?!--nodb|\S+:\d))/),
  server(/^rabbitmq(?:-server)?$/, /^rabbitmq(?:ctl|admin) (?!version)/),
  server(/^(?:cassandra|scylla)$/, /^(?:cqlsh -|nodetool )/, 'CQLSH_HOST'),
  server(/^etcd$/, /^etcdctl (?!version)/, 'ETCDCTL_ENDPOINTS'),
  server(
    /^(?:vault|openbao|bao)$/,
    /^(?:vault|bao) (?:operator|secrets|auth|policy (?!fmt)|kv|write|read|login|status)\b/,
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

export function serverOfClient(program: string, args: readonly string[]): Server | undefined {
  if (args.includes('--version') || args.includes('--help')) return undefined;
  const line = [program, ...args.slice(0, 2)].join(' ');
  return SERVERS.find(({ client }) => client.test(line));
}
